"""The tab that restores one sound, and shows it clean, degraded and restored."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from PyQt6.QtWidgets import QSizePolicy

from ....acquisition.errors import InputError
from ....acquisition.progress import Progress, part
from ....app.plugin.panel import PluginPanel
from ....app.ui import (
    Choice,
    Elided,
    Form,
    Number,
    Plot,
    Session,
    ask_open,
    ask_save,
    button,
    column,
    row,
    split,
    tell,
)
from ...audio import AudioSource
from ...audio.widgets import SoundPicker, SoundView
from .. import examples
from ..charts import difference_chart
from ..codebook import Codebook
from ..comparison import Comparison, compare
from ..degradation import BITS, Degradation
from ..methods import BASELINES, METHODS
from ..storage import ENDING, load_codebook, save_codebook

_DAMAGE = {"found": "degraded already", "bits": "clean: quantise it", "level": "clean: clip it"}
_EMPTY = {
    "clean": "Shown when you degrade a clean sound here.",
    "degraded": "Choose a sound and good recordings, or try the example.",
    "restored": "Press Restore.",
}
_TOP_DB = -10


class RestoreTab(PluginPanel):
    """The codebook is built at the first Restore, and kept with what it learns until other recordings are chosen."""

    @property
    def unsaved(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        learned = self.codebook and len(self.codebook.fits) > self._saved_fits and not self.good.synthesised
        return "the trained codebook" if learned else ""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._saved_fits = 0
        self.codebook: Codebook | None = None
        self.comparison: Comparison | None = None
        self.sound = SoundPicker("Sound", many=False, example=examples.utterance)
        self.good = SoundPicker("Good recordings", empty="none chosen: up to ten minutes of a similar voice")
        self.form = Form(
            across=True,
            damage=("The sound is", Choice(_DAMAGE), "Damage that is there already is read from the samples."),
            bits=("to", Number(4, BITS[0], BITS[-1], "bits")),
            level=("at", Number(10, 1, 99, "% of its peak")),
            method=("Method", Choice(METHODS), "The first is the best for its time; the second takes 8 times as long."),
        )
        self.status = Elided(tone="muted")
        self.restore_button = button("Restore", self.restore, primary=True)
        self.views = {state: SoundView(state.capitalize(), empty=empty) for state, empty in _EMPTY.items()}
        self.scores = {state: Elided() for state in _EMPTY}
        self.differences = {state: Plot(f"{state} difference", zoom="x") for state in _EMPTY}
        load = button("Load codebook…", self._ask_load, "Use a saved codebook in place of good recordings.")
        save = button("Save codebook…", self._ask_save, "Keep the good recordings, and all that was learned from them.")
        self.add(self.sound)
        self.add(row(self.good, load, save))
        self.add(row(self.form, self.restore_button, self.status))
        stacks = {
            state: split(self.views[state], self.differences[state], vertical=True, shares=(2, 1)) for state in _EMPTY
        }
        columns = split(*(column(stacks[state], self.scores[state]) for state in _EMPTY))
        columns.setHandleWidth(14)
        self.add(columns, 1)
        for view in self.views.values():
            view.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
            view.drawn.connect(self._draw_differences)
        self.views["clean"].share_time(self.views["degraded"], self.views["restored"], *self.differences.values())
        self.sound.changed.connect(self._sound_chosen)
        self.good.changed.connect(self._recordings_chosen)
        self.form.changed.connect(self._reveal)
        self._reveal()

    def restore(self) -> None:
        """Restore the chosen sound in the background."""
        damage, degradation = self.form["damage"], None
        if damage == "bits":
            degradation = Degradation.quantisation(self.form["bits"])
        elif damage == "level":
            degradation = Degradation.clipping(self.form["level"] / 100)
        method = self.form["method"]
        work = self.sound.sources, self.codebook or self.good.sources, degradation, method
        self.run("Restoring", _restore, *work, done=lambda result: self._show(method, *result))

    def load(self, path: Path) -> None:
        """Use a saved codebook."""

        def loaded(codebook: Codebook) -> None:
            self.good.put([], f"{path.name}: {codebook}")
            self.codebook, self._saved_fits = codebook, len(codebook.fits)

        if self.may_discard():
            self.run("Loading the codebook", load_codebook, path, done=loaded)

    def save(self, path: Path) -> None:
        """Save the codebook, building it if need be."""

        def saved(codebook: Codebook) -> None:
            self.codebook, self._saved_fits = codebook, len(codebook.fits)
            tell(f"Saved {path}: {codebook}.")

        self.run("Saving the codebook", _save, self.codebook or self.good.sources, path, done=saved)

    def _ask_load(self) -> None:
        if path := ask_open(self, "Load a codebook", f"Codebooks (*{ENDING})"):
            self.load(path)

    def _ask_save(self) -> None:
        if path := ask_save(self, "Save the codebook", f"speech{ENDING}"):
            self.save(path)

    def _reveal(self) -> None:
        self.form.reveal(bits=self.form["damage"] == "bits", level=self.form["damage"] == "level")
        self.good.setEnabled(self.form["method"] not in BASELINES)
        if not self.comparison:
            self._show_input()

    def _recordings_chosen(self) -> None:
        self.job_bar.cancel()
        self.codebook, self._saved_fits = None, 0
        if self.good.synthesised:
            self.restore()

    def _sound_chosen(self) -> None:
        """The example brings its own good recordings, unless the user has some; they go when it does."""
        self.job_bar.cancel()
        self.comparison = None
        if self.sound.synthesised and self.form["damage"] == "found":
            self.form.put(damage="bits")
        self._reveal()
        if not self.sound.synthesised:
            if self.good.synthesised:
                self.good.put([])
        elif self.codebook or self.good.sources:
            self.restore()
        else:
            self.good.try_example(examples.one_voice)

    def _draw_differences(self) -> None:
        """Each sound against the clean one or, if there is none, the restored against the degraded."""
        against = "clean" if self.comparison and "clean" in self.comparison.sounds else "degraded"
        reference = self.views[against].shown
        for state, plot in self.differences.items():
            shown = self.views[state].shown
            if not (self.comparison and shown and reference) or state == against:
                plot.say(" ")
            elif shown.span_s == reference.span_s:
                gain = self.comparison.gain if state == "restored" else 1.0
                chart = difference_chart(shown, reference, f"{state.capitalize()} minus {against}", gain)
                plot.show_chart(replace(chart, x_range=(0.0, self.comparison.sounds[state].duration_s)))

    def _show_input(self) -> None:
        self.status.say("")
        for state, view in self.views.items():
            view.clear("Press Restore." if self.sound.sources and state == "degraded" else "")
            self.scores[state].say(" ")
        if self.sound.sources:
            view = self.views["degraded" if self.form["damage"] == "found" else "clean"]
            view.show_sound(self.sound.sources[0], top_db=_TOP_DB)

    def _show(self, method: str, codebook: Codebook | None, comparison: Comparison) -> None:
        self.codebook, self.comparison = codebook or self.codebook, comparison
        for state, view in self.views.items():
            if state in comparison.sounds:
                view.show_sound(comparison.sounds[state], top_db=_TOP_DB)
            else:
                view.clear()
            scores = comparison.scores.get(state)
            self.scores[state].say(str(scores) if scores else " ")
        notes = [*comparison.notes, *(codebook.notes if codebook else ())]
        text = " ".join([*notes, f"{METHODS[method]}; the sound was {comparison.degradation}."])
        self.status.say(text, "warning" if comparison.notes else "muted")


def _built(good: Codebook | list[AudioSource], progress: Progress) -> Codebook:
    if not good:
        raise InputError("Choose good recordings or load a codebook first.")
    return good if isinstance(good, Codebook) else Codebook.of(good, progress=progress)


def _restore(
    sounds: list[AudioSource],
    good: Codebook | list[AudioSource],
    degradation: Degradation | None,
    method: str,
    progress: Progress,
) -> tuple[Codebook | None, Comparison]:
    if not sounds:
        raise InputError("Choose a sound first, or try the example.")
    codebook = None if method in BASELINES else _built(good, part(progress, 0, 0.1))
    return codebook, compare(sounds[0], codebook, degradation, method, part(progress, 0.1, 1))


def _save(good: Codebook | list[AudioSource], path: Path, progress: Progress) -> Codebook:
    codebook = _built(good, progress)
    save_codebook(codebook, path)
    return codebook
