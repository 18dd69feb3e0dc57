"""Training or opening a model, and applying it to the user's recording."""

from collections.abc import Callable
from pathlib import Path

from ....acquisition.errors import InputError
from ....acquisition.files.saving import write_csv
from ....app.plugin.panel import PluginPanel
from ....app.ui import (
    Choice,
    Elided,
    Form,
    JobBar,
    Label,
    Plot,
    Session,
    ask_open,
    ask_save,
    button,
    row,
    run_job,
    split,
)
from ...audio import SYNTHESISED
from ...audio.widgets import SoundPicker, SoundView, tell_saved
from .. import examples
from ..charts import bearing_charts
from ..locating import Bearings, locate
from ..models.localiser import EARS, Localiser
from ..models.training import train
from . import fields

_EARS = {None: "both (stereo)", "left": "left", "right": "right"}


class LocateTab(PluginPanel):
    """The recording is located again whenever it, the model or the ear changes."""

    def __init__(self, session: Session, head: Callable[[], Path | None]) -> None:
        super().__init__(session)
        self.model: Localiser | None = None
        self.bearings: Bearings | None = None
        self._head = head
        self.speech = SoundPicker("Training speech", example=examples.training_voices)
        self.form = Form(across=True, directions=fields.directions(), averaging_s=fields.averaging())
        self.about, self.remarks = Elided("No model yet.", "muted"), Label(tone="warning", wrap=True)
        self.recording = SoundPicker("Recording", many=False, example=examples.moving_voice)
        self.how = Form(
            across=True,
            ear=("Ear", Choice(_EARS), "For a mono recording, say which ear it is."),
            thesis=("Model", Choice({False: "the best", True: "the thesis's"})),
        )
        self.view = SoundView(
            spectrogram=False, lanes=EARS, empty="Choose a recording that was made through the model's head."
        )
        self.directions, self.confidence = Plot("direction", zoom="x"), Plot("confidence", zoom="x")
        self.train_button = button("Train", self.train, "Learn this head, clean and in noise.", primary=True)
        self.save_button, self.export_button = button("Save…", self.save), button("Export CSV…", self.export)
        self.applying, self.answer = JobBar(), Label(wrap=True)
        self.add(self.speech)
        self.add(row(self.form, self.train_button, self.about, self.save_button, button("Open…", self._ask_model)))
        self.add(self.recording)
        self.add(row(self.how, None, self.export_button))
        self.add(self.answer)
        self.add(split(self.view, self.directions, self.confidence, vertical=True, shares=(4, 5, 2)), 1)
        self.add(self.remarks)
        self.add(self.applying)
        self.view.share_time(self.directions, self.confidence)
        self.save_button.setEnabled(False)
        self.recording.changed.connect(self._recording_chosen)
        self.how.changed.connect(self.apply)
        self.apply()

    def train(self) -> None:
        """Train a model for the chosen head."""
        if not self.speech.sources:
            raise InputError("Choose speech to train on, or try the example.")
        note = f" Trained on {SYNTHESISED.lower()}." if self.speech.synthesised else ""
        work = list(self.speech.sources), self._head()

        def trained(model: Localiser) -> None:
            self.use(model, note)
            self.unsaved = "" if note else "the trained localisation model"

        if self.may_discard():
            self.run("Training", train, *work, **self.form.values(), done=trained)

    def open(self, path: Path) -> None:
        """Use a saved model."""
        if self.may_discard():
            self.run("Opening", Localiser.load, path, done=self.use)

    def use(self, model: Localiser, note: str = "") -> None:
        """Make this the model, and apply it."""
        self.model, self.unsaved = model, ""
        count = len(model.directions_of("best"))
        reach = "every degree" if count == 360 else f"{count} directions"
        facts = f"{model.head}, {reach}, {model.averaging_s:g} s.{note}"
        self.about.say(facts, "warning" if note else "")
        self.save_button.setEnabled(True)
        self.apply()

    def apply(self) -> None:
        """Locate the recording, if there is one and a model."""
        self.bearings = None
        self.applying.cancel()
        self.export_button.setEnabled(False)
        self.remarks.hide()
        self.answer.say(" ")
        self.directions.say(" " if self.model else "Train a model, or open one.")
        self.confidence.say(" ")
        if self.model and self.recording.sources:
            ear = self.how["ear"]
            method = (ear or "winner-take-all") if self.how["thesis"] else None
            work = self.model, self.recording.sources[0]
            self.applying.follow(run_job("Locating", locate, *work, ear=ear, method=method, done=self._show))

    def save(self) -> None:
        if (model := self.model) and (path := ask_save(self, "Save the model", "localiser.npz")):

            def saved(result: None) -> None:
                self.unsaved = "" if model is self.model else self.unsaved
                tell_saved(path)(result)

            run_job("Saving", model.save, path, done=saved)

    def export(self) -> None:
        if (found := self.bearings) and (path := ask_save(self, "Export the directions", "directions.csv")):
            run_job("Exporting", lambda: write_csv(found.table(), path), done=tell_saved(path))

    def _ask_model(self) -> None:
        if path := ask_open(self, "Open a model", "Models (*.npz)"):
            self.open(path)

    def _recording_chosen(self) -> None:
        self.view.show_sound(self.recording.sources[0]) if self.recording.sources else self.view.clear()
        for plot in (self.view.waveform, self.directions, self.confidence):
            plot.set_view()
        self.apply()

    def _show(self, bearings: Bearings) -> None:
        self.bearings = bearings
        self.answer.say(bearings.summary)
        self.export_button.setEnabled(True)
        for plot, chart in zip((self.directions, self.confidence), bearing_charts(bearings), strict=True):
            plot.show_chart(chart)
        self.remarks.say(f"Note: {'; '.join(bearings.remarks)}.")
        self.remarks.setVisible(bool(bearings.remarks))
