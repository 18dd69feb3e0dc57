"""The import dialog: choices on the left, and on the right what they make of the file."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PyQt6.QtCore import Qt
from PyQt6.QtWidgets import QDialog, QVBoxLayout, QWidget

from ....acquisition import Choices, InputError, save_choices
from ....acquisition.importing.saved_choices import read_choices
from ...ui import (
    Check,
    Column,
    Elided,
    Job,
    Label,
    Line,
    Plot,
    Rule,
    Table,
    ask_open,
    ask_save,
    button,
    column,
    one_shot,
    row,
    run_job,
    scrolled,
    split,
)
from .form import ChoicesForm
from .preview import Preview, Previewer, remember, remembered
from .readings import Readings

_PAUSE_MS = 200


class ImportDialog(QDialog):
    """Asks how a recording's events become trials. Once accepted, ``load(path, **dialog.choices())`` reads it."""

    def __init__(self, path: Path | str, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.path = Path(path)
        self.preview: Preview | None = None
        """What is on show, or None while it is out of date."""
        self._previewer = Previewer(self.path)
        self._job: Job | None = None
        self._recalled = remembered(self.path)
        self._pause = one_shot(self, self._look)
        self.setWindowTitle(f"Import {self.path.name}")
        self._build()
        self.form.show_choices(self._recalled)
        self.form.changed.connect(self._outdated)
        self.status.say("Reading the recording…", "muted")
        self._look()

    def choices(self) -> dict[str, Any]:
        """The choices that are on show, as picklable keywords for `load`."""
        return self.form.choices().given()

    def accept(self) -> None:
        if self.preview and not self.preview.problem:
            remember(self.preview.choices, self.path)
            super().accept()

    def done(self, a0: int) -> None:
        self._pause.stop()
        if self._job:
            self._job.cancel()
        self._previewer = Previewer(self.path)  # lets go of the spikes
        super().done(a0)

    def _build(self) -> None:
        self.form, self.channels, self.counts = ChoicesForm(), Table("events"), Table("trials")
        self.psth, self._heading = Plot("population PSTH"), Elided(self.path.name, "heading")
        self.status, self.notes = Label(wrap=True), Label(tone="muted", wrap=True)
        for label in (self.status, self.notes):
            label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.status.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.more = Check("Show all choices")
        self.more.toggled.connect(self.form.show_everything)
        self.channels.setSelectionMode(Table.SelectionMode.SingleSelection)
        self.channels.chosen.connect(lambda names: names and self.form.fields["onset"].put(names[0]))
        self.import_button = button("Import", self.accept, primary=True)
        self._save_button = button("Save choices…", self._save, "For the next recording, or for --choices.")
        self._events = column("Events found. Click the channel whose events start a trial.", self.channels)
        made = split(self.counts, self.psth, shares=(1, 2))
        self.arrays, self.readings = Table("arrays"), Readings()
        self.readings.chosen.connect(lambda reading: self._take(replace(self.form.choices(), **reading)))
        self._tree = column("Arrays found", self.arrays)
        self._trials = split(self._events, made, vertical=True, shares=(2, 3))
        right = QWidget()
        either = QVBoxLayout(right)
        either.setContentsMargins(0, 0, 0, 0)
        either.addWidget(self._trials, 1)
        either.addWidget(self.readings, 1)
        layout = QVBoxLayout(self)
        layout.addWidget(self._heading)
        layout.addWidget(self.status)
        left = column(self.form, self.more, self.notes, None)
        left.setContentsMargins(0, 0, 12, 0)
        asked = split(scrolled(left), self._tree, vertical=True, shares=(3, 2))
        layout.addWidget(split(asked, right, shares=(2, 3)), 1)
        self._tree.hide()
        self.readings.hide()
        others = (
            button("Load choices…", self._load),
            self._save_button,
            button("Start afresh", lambda: self._take(Choices())),
        )
        layout.addWidget(row(*others, None, button("Cancel", self.reject), self.import_button))
        self._ready(False)
        self.resize(1140, 650)

    def _ready(self, ready: bool) -> None:
        self.import_button.setEnabled(ready)
        self._save_button.setEnabled(ready)

    def _outdated(self) -> None:
        self.preview = None
        self._ready(False)
        self.status.say("Finding the trials…", "muted")
        self._pause.start(_PAUSE_MS)

    def _look(self) -> None:
        """Work out a preview. One job runs at a time, and its end starts the next if the form has moved on."""
        if self._job and self._job.active:
            return
        try:
            choices = self.form.choices()
        except InputError as error:
            self.status.say(str(error), "bad")
            return
        self._job = run_job("Reading the recording", self._previewer, choices, done=self._arrived)
        self._job.failed.connect(lambda text: self.status.say(text, "bad"))

    def _arrived(self, preview: Preview) -> None:
        try:
            current = self.form.choices() == preview.choices
        except InputError:
            current = False
        if current and preview.choices == self._recalled and preview.of_another_layout():
            self._recalled = Choices()
            self._take(Choices())
        elif current:
            self._pause.stop()
            self._show(preview)
        else:
            self._look()

    def _show(self, preview: Preview) -> None:
        self.form.show_preview(preview)
        self.preview = preview
        self._ready(not preview.problem)
        self._heading.say(f"{self.path.name}: {preview.heading}" if preview.heading else self.path.name)
        if preview.arrays:  # the tree stays while a mistyped choice is put right
            self.arrays.fill([Column("array", list(preview.arrays)), Column("shape", list(preview.arrays.values()))])
            self._tree.show()
        self.readings.show_readings(preview.readings)
        self.readings.setVisible(bool(preview.readings))
        self._trials.setVisible(not preview.readings)
        self._events.setVisible(bool(preview.channels))
        self.counts.setVisible(bool(preview.repeats))
        channels = preview.channels.values()
        self.channels.fill(
            [
                Column("channel", list(preview.channels)),
                Column("events", [channel.count for channel in channels], ".0f"),
                Column("first (s)", [channel.first_s for channel in channels], ".3f"),
                Column("last (s)", [channel.last_s for channel in channels], ".3f"),
                Column(
                    "codes and columns",
                    [
                        ", ".join(channel.columns) if len(channel.columns) > 1 else channel.values
                        for channel in channels
                    ],
                    tips=[channel.values for channel in channels],
                ),
            ],
            list(preview.channels),
        )
        self.channels.setColumnWidth(4, 100)  # it stretches
        self.channels.select([self.form["onset"] or preview.evident_onset])
        repeats = preview.repeats
        self.counts.fill([Column("trials", list(repeats.values()), ".0f"), Column("stimulus", list(repeats))])
        if preview.psth:
            edges_s, rates = preview.psth
            curve = Line.steps(edges_s, rates)
            self.psth.draw(Rule(x=0), curve, x="Time from onset (s)", y="Mean rate (spikes/s)", title="Population PSTH")
        else:
            self.psth.say(
                "The responses show here once there are trials." if preview.problem else "There are no spike times."
            )
        if preview.problem:
            self.status.say(self.form.in_own_words(preview.problem), "warning")
        else:
            played = np.array([count for count in repeats.values() if count])
            each = " to ".join(map(str, np.unique([played.min(), played.max()]))) if len(played) else "none"
            self.status.say(f"{played.sum():,} trials of {len(played):,} stimuli, {each} of each.", "good")
        recalled = ["These are the choices from your last import."] * (preview.choices == self._recalled != Choices())
        self.notes.say("\n".join([*recalled, *map(self.form.in_own_words, preview.remarks)]))

    def _take(self, choices: Choices) -> None:
        self.form.show_choices(choices)
        self._outdated()

    def _load(self) -> None:
        if path := ask_open(self, "Load import choices", "Import choices (*.json)"):
            try:
                self._take(read_choices(path, self.path))
            except InputError as error:
                self.status.say(str(error), "bad")

    def _save(self) -> None:
        if self.preview and (path := ask_save(self, "Save import choices", "import choices.json")):
            try:
                save_choices(self.preview.choices, self.path, path)
            except InputError as error:
                self.status.say(str(error), "bad")
