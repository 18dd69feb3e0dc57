"""The thesis's three experiments, with the better models beside its own."""

from __future__ import annotations

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PyQt6.QtWidgets import QStackedWidget

from ....acquisition.errors import InputError
from ....acquisition.files.saving import write_csv
from ....app.plugin import ReportSection
from ....app.plugin.panel import PluginPanel
from ....app.ui import Choice, Empty, Form, Label, Plot, Session, ask_save, button, row, split, tell
from ...audio import SYNTHESISED
from ...audio.widgets import SoundPicker
from .. import charts, examples, experiments
from ..models.localiser import METHODS
from . import fields

if TYPE_CHECKING:
    import pandas as pd

_KINDS = {"confusions": "Accuracy and confusions", "sweep": "SNR and averaging time", "angles": "Minimum audible angle"}
_RUNS = {"confusions": experiments.evaluate, "sweep": experiments.sweep, "angles": experiments.audible_angles}
_USES = {
    "confusions": ("directions", "snr_db", "averaging_s"),
    "sweep": ("directions",),
    "angles": ("snr_db", "averaging_s"),
}
_ABOUT = {
    "confusions": "left, right and winner-take-all are the thesis's model; best uses both ears together.",
    "sweep": "Every point is trained and tested anew.",
    "angles": "The radius is how well the thesis's model tells the target (thick line) from each direction.",
}


class ExperimentsTab(PluginPanel):
    """Keeps the last result of each experiment, with a line on what it was run on."""

    def __init__(self, session: Session, head: Callable[[], Path | None]) -> None:
        super().__init__(session)
        self.results: dict[str, tuple[Any, str]] = {}
        self._head = head
        self.train = SoundPicker("Training speech", example=examples.training_voices)
        self.test = SoundPicker("Test speech", empty="other speakers, or none to hold some out by speakers.csv")
        self.kind = Choice(_KINDS)
        self.form = Form(
            across=True, directions=fields.directions(), snr_db=fields.snr(), averaging_s=fields.averaging()
        )
        self.shown = Form(
            across=True,
            method=("Confusions of", Choice(METHODS, "winner-take-all")),
            averaging_s=(
                "Left: at",
                Choice({seconds: f"{seconds:g} s" for seconds in experiments.SWEEP_AVERAGING_S}, 1.0),
            ),
            snr_db=(
                "Right: with",
                Choice({snr_db: charts.condition(snr_db) for snr_db in experiments.SWEEP_SNRS_DB[::-1]}),
            ),
        )
        self.plots = {
            "confusions": [Plot("accuracy"), Plot("confusions")],
            "sweep": [Plot("accuracy by SNR"), Plot("accuracy by averaging time")],
            "angles": [Plot(f"target {target:g}") for target in experiments.TARGETS_DEG],
        }
        self._stack, self.caption = QStackedWidget(), Label(wrap=True)
        for plots in self.plots.values():
            self._stack.addWidget(split(*plots))
        self.run_button = button("Run", self.start, primary=True)
        for widget in (self.train, self.test, row(self.kind, self.form, self.run_button, None)):
            self.add_controls(widget)
        self.add(self._stack, 1)
        self.add(self.caption)
        self.add(row(self.shown, None, button("Export CSV…", self.export), button("Add to report", self.report)))
        self.train.changed.connect(self._match_example)
        self.kind.changed.connect(self.redraw)
        self.shown.changed.connect(self.redraw)

    def start(self) -> None:
        """Run the chosen experiment."""
        if not self.train.sources:
            raise InputError("Choose speech to train on, or try the example.")
        kind, head = self.kind.get(), self._head()
        settings = {name: self.form[name] for name in _USES[kind]}
        facts = [head.name if head else "MIT KEMAR"]
        facts += [SYNTHESISED.lower()] if self.train.synthesised or self.test.synthesised else []
        facts += (
            [charts.condition(settings["snr_db"]), f"{settings['averaging_s']:g} s"] if "snr_db" in settings else []
        )

        def done(result: Any) -> None:
            self.results[kind] = result, f"{', '.join(facts)}; tested on other speakers."
            self.redraw()

        self.run(
            _KINDS[kind],
            _RUNS[kind],
            list(self.train.sources),
            list(self.test.sources) or None,
            head,
            **settings,
            done=done,
        )

    def refresh(self) -> None:
        kind = self.kind.get()
        self.form.reveal(**{name: name in _USES[kind] for name in self.form.fields})
        self.shown.reveal(method=kind == "confusions", averaging_s=kind == "sweep", snr_db=kind == "sweep")
        if kind not in self.results:
            raise Empty("Choose speech from several speakers, or try the example, and press Run.")
        (result, facts), least = self.results[kind], ""
        if kind == "confusions":
            drawn = [charts.accuracy_chart(result), charts.confusion_chart(result, self.shown["method"])]
        elif kind == "sweep":
            drawn = [
                charts.snr_chart(result, self.shown["averaging_s"]),
                charts.averaging_chart(result, self.shown["snr_db"]),
            ]
        else:
            drawn, least = [charts.polar_chart(result, target) for target in experiments.TARGETS_DEG], _least(result)
        for plot, chart in zip(self.plots[kind], drawn, strict=True):
            plot.show_chart(chart)
        self._stack.setCurrentIndex(list(_KINDS).index(kind))
        self.caption.say(f"{facts} {_ABOUT[kind]}{least}", "warning" if SYNTHESISED.lower() in facts else "muted")

    def export(self) -> None:
        if path := ask_save(self, "Export the results", f"localisation-{self.kind.get()}.csv"):
            kind = self.kind.get()
            tables = {"confusions": experiments.Evaluation.table, "sweep": experiments.accuracy_table}
            result = self.results[kind][0]
            write_csv(tables[kind](result) if kind in tables else result, path)
            tell(f"Saved {path}.")

    def report(self) -> None:
        drawn = {plot.chart.title: plot.chart for plot in self.plots[self.kind.get()]}
        self.add_to_report(ReportSection(f"Localisation: {self.kind.currentText()}", [self.caption.text()], drawn))

    def _match_example(self) -> None:
        if self.train.synthesised:
            self.test.try_example(examples.other_voices)
        elif self.test.synthesised:
            self.test.put([])


def _least(angles: pd.DataFrame) -> str:
    least = experiments.minimum_angles(angles).to_numpy()
    words = {(target, ear): "none" if math.isnan(angle) else f"{angle:g}°" for target, ear, angle in least}
    pairs = [
        f"{words[target, 'left']} and {words[target, 'right']} at {target:g}°" for target in experiments.TARGETS_DEG
    ]
    return f" Least angle with 75% correct, left and right ear: {'; '.join(pairs)}."
