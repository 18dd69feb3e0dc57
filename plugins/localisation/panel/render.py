"""Hearing a sound from any direction, and making stimuli of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ....acquisition.errors import InputError
from ....acquisition.progress import Progress, part
from ....acquisition.stimuli import Stimuli
from ....app.plugin.panel import PluginPanel
from ....app.ui import (
    Chart,
    Form,
    JobBar,
    Number,
    Plot,
    Rule,
    Session,
    ask_empty_folder,
    button,
    row,
    run_job,
    split,
    tell,
)
from ...audio import Audio, AudioSource, example_speech, open_audio
from ...audio.widgets import SoundPicker, SoundView
from ..charts import condition, head_chart
from ..heads import circle
from ..models.localiser import EARS
from ..rendering import render_stimuli, write_stimuli
from ..sofa import read_head
from . import fields

_PREVIEW_S = 20.0


class RenderTab(PluginPanel):
    """The first sound is previewed from one direction; the set has every sound from every direction."""

    def __init__(self, session: Session, head: Callable[[], Path | None]) -> None:
        super().__init__(session)
        self._head = head
        self.picker = SoundPicker("Sounds", example=lambda: example_speech(2, 2.0))
        self.form = Form(
            across=True,
            azimuth=("Azimuth", Number(60, -180, 180, "°", 1, 5), "0° is ahead and +90° on the right."),
            elevation=("Elevation", Number(0, -90, 90, "°", 1, 5), "The built-in head has only 0°."),
            snr_db=fields.snr(),
        )
        self.set_form = Form(across=True, directions=fields.directions())
        self.view = SoundView(lanes=EARS, empty="Choose a sound to hear it from this direction, over headphones.")
        self.ears = Plot("left ear"), Plot("right ear")
        self.send_button = button("Send to the experiment", self.send, "Add every sound from every direction.", True)
        self.add(self.picker)
        self.add(row(self.form, None))
        self.add(split(self.view, split(*self.ears, vertical=True), shares=(4, 3)), 1)
        self.add(row(self.set_form, None, button("Save the set…", self.save), self.send_button))
        self.picker.changed.connect(self.preview)
        self.form.changed.connect(self.preview)
        for plot in self.ears:
            plot.clicked.connect(lambda azimuth, _: self.form.fields["azimuth"].put(5 * round(azimuth / 5)))
        self.previewing = JobBar()
        self.add(self.previewing)

    def refresh(self) -> None:
        self.preview()

    def preview(self) -> None:
        """Draw the head, and render the start of the first sound."""
        job = run_job(
            "Rendering", _preview, self.picker.sources[:1], self._head(), **self.form.values(), done=self._show
        )
        self.previewing.follow(job).failed.connect(lambda _: self.view.clear())

    def send(self) -> None:
        """Add the set to the open experiment."""
        if self.stimuli is None:
            raise InputError("There is no experiment to add to. Open one first, or save the set to start one from it.")
        self._render_set(None, self._send)

    def save(self) -> None:
        """Write the set as a folder that an experiment can start from."""
        self._check_sounds()
        if folder := ask_empty_folder(self, "Save the rendered set", "rendered set"):
            self._render_set(folder, lambda stimuli: tell(f"Saved {len(stimuli)} stimuli to {folder}."))

    def _send(self, stimuli: Stimuli) -> None:
        self.add_stimuli(stimuli)
        tell(f"Sent {len(stimuli)} stimuli to the experiment. Save the set too, for the rig to play.")

    def _render_set(self, folder: Path | None, done: Callable[[Stimuli], object]) -> None:
        self._check_sounds()
        settings = self.set_form["directions"], self.form["elevation"], self.form["snr_db"]
        self.run("Rendering", _rendered_set, list(self.picker.sources), self._head(), *settings, folder, done=done)

    def _check_sounds(self) -> None:
        if not self.picker.sources:
            raise InputError("Choose the sounds to render, or try the example.")

    def _show(self, result: tuple[list[Chart], Audio | None]) -> None:
        drawn, sound = result
        for plot, chart in zip(self.ears, drawn, strict=True):
            plot.show_chart(replace(chart, layers=[*chart.layers, Rule(x=self.form["azimuth"], colour="ink")]))
        self.view.show_sound(sound) if sound else self.view.clear()


def _preview(
    sounds: Sequence[AudioSource], path: Path | None, azimuth: float, elevation: float, snr_db: float | None
) -> tuple[list[Chart], Audio | None]:
    head = read_head(path)
    drawn = [head_chart(head, ear) for ear in (0, 1)]
    if not sounds:
        return drawn, None
    audio = open_audio(sounds[0])
    start = open_audio(audio.read(0, _PREVIEW_S), name=audio.name)
    sound = render_stimuli([start], [azimuth], head, elevation_deg=elevation, snr_db=snr_db).sound(0)
    return drawn, open_audio(sound, name=f"{Path(audio.name).stem} from {azimuth:.0f}°, {condition(snr_db)}")


def _rendered_set(
    sounds: Sequence[AudioSource],
    path: Path | None,
    directions: int,
    elevation: float,
    snr_db: float | None,
    folder: Path | None,
    progress: Progress,
) -> Stimuli:
    stimuli = render_stimuli(
        sounds,
        circle(directions),
        read_head(path),
        elevation_deg=elevation,
        snr_db=snr_db,
        progress=part(progress, 0, 0.7),
    )
    if folder:
        write_stimuli(stimuli, folder, part(progress, 0.7, 1))
    return stimuli
