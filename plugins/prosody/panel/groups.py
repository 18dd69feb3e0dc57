"""Groups of speakers: plots and tests, correlations, reliability and classification."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PyQt6.QtWidgets import QGridLayout, QSizePolicy, QWidget

from ....acquisition.errors import InputError
from ....acquisition.progress import Progress
from ....app.plugin import ReportSection
from ....app.plugin.panel import PluginPanel
from ....app.ui import (
    Choice,
    Column,
    Empty,
    Form,
    Label,
    Number,
    PathField,
    Plot,
    Session,
    Table,
    ask_empty_folder,
    button,
    column,
    row,
    split,
)
from ...audio.widgets import tabs, tell_saved
from .. import charts
from ..classification import MOST_PERMUTATIONS, PERMUTATIONS
from ..examples import example_study
from ..exporting import comparison_charts, write_comparison
from ..features import FEATURES
from ..measuring import Settings
from ..statistics import ALL_GROUPS, TESTS
from ..study import Comparison, compare_groups

if TYPE_CHECKING:
    import pandas as pd

_RESEARCH = "For research on your own groups: nothing here assesses a person."
_PLOTS = "Dots are speakers, beside the mean and its standard error. p is corrected; a bar joins groups that differ."
_VARIANCES = "Mean squares over segments. A ratio near 1 means that the speaker, or the task, adds no variance."
_VOTES = "Linear SVMs, leaving one speaker out. Chance comes from shuffling the groups."
_REPORTED = {
    "effects": "The main effect of group",
    "pairs": "Pairs of groups",
    "variances": "Mean squares within and between speakers and tasks",
    "classification": "Classification, leaving one speaker out",
}
_CAPTIONS = {name: f"{title}, by group." for name, title in FEATURES.items()} | {
    "correlations": "Rank correlations among the features, over speakers.",
    "ratings": "Rank correlations with the ratings, over all speakers.",
    "classification": _VOTES,
}


class GroupsTab(PluginPanel):
    """Runs `compare_groups` on the user's table, or on the synthesised example."""

    def __init__(self, session: Session, settings: Callable[[], Settings]) -> None:
        super().__init__(session)
        self.comparison: Comparison | None = None
        self._settings, self._synthesised = settings, False
        self._changes = self._shown_at = 0
        self.path = PathField(
            "file", "Tables (*.csv *.tsv *.xlsx);;All files (*)", "A table of file, speaker and group"
        )
        self.form = Form(
            across=True,
            test=("Test", Choice(TESTS), "By normality: ANOVA, unless the residuals are not normal."),
            permutations=("Permutations", Number(PERMUTATIONS, 1, MOST_PERMUTATIONS, step=100)),
        )
        self.remarks = Label(wrap=True)
        self.plots = {feature: Plot(feature) for feature in FEATURES}
        self.among, self.against, self.votes = Plot("correlations"), Plot("ratings"), Plot("classification")
        self.rated_group = Choice()
        names = "effects", "pairs", "variances", "classification", "speakers", "segments"
        self.tables = {name: Table(f"prosody-{name}") for name in names}
        gallery = QWidget()
        grid = QGridLayout(gallery)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, plot in enumerate(self.plots.values()):
            grid.addWidget(plot, *divmod(place, 4))
        pages = {
            "Plots": _explained(gallery, _PLOTS),
            "Tests": split(self.tables["effects"], self.tables["pairs"], vertical=True, shares=(6, 5)),
            "Correlations": self.among,
            "Ratings": column(row("Within", self.rated_group, None), self.against),
            "Reliability": _explained(self.tables["variances"], _VARIANCES),
            "Classification": _explained(split(self.votes, self.tables["classification"], vertical=True), _VOTES),
            "Speakers": self.tables["speakers"],
            "Segments": self.tables["segments"],
        }
        self.tabs = tabs(pages)
        self.compare_button = button("Compare", self.compare, primary=True)
        self.add_controls(
            row("Study", self.path, button("Try an example", self.try_example, "Use synthesised voices."))
        )
        self.outputs = row(
            button("Export…", self.export, "Write all tables and figures."), button("Add to report", self.report)
        )
        self.add_controls(row(self.form, self.compare_button, None, self.outputs))
        self.add(self.remarks)
        self.add(self.tabs, 1)
        self.outputs.setEnabled(False)
        self.path.changed.connect(self._path_changed)
        self.form.changed.connect(self.outdate)
        self.rated_group.changed.connect(self.redraw)

    def compare(self) -> None:
        """Measure the study's recordings, and compare its groups."""
        if not (self._synthesised or self.path.get()):
            raise InputError("Choose a table with the columns file, speaker and group, or try the example.")
        work, changes = (self.path.get(), self._settings()), self._changes
        self.run(
            "Comparing groups", _compare, *work, **self.form.values(), done=lambda result: self._show(result, changes)
        )

    def try_example(self) -> None:
        self.path.put(None)
        self._synthesised = True
        self.compare()

    def outdate(self) -> None:
        """Say that the results on show no longer match the settings or the turns."""
        self._changes += 1
        self.redraw()

    def export(self) -> None:
        if self.comparison and (folder := ask_empty_folder(self, "Export the tables and figures", "prosody")):
            self.run("Exporting", write_comparison, self.comparison, folder, done=tell_saved(folder))

    def report(self) -> None:
        if result := self.comparison:
            tables = {caption: result.tables[name] for name, caption in _REPORTED.items()}
            drawn = {_CAPTIONS[name]: chart for name, chart in comparison_charts(result).items()}
            self.add_to_report(ReportSection("Speech prosody", (*result.remarks, _RESEARCH, _PLOTS), drawn, tables))

    def refresh(self) -> None:
        if (result := self.comparison) is None:
            raise Empty(
                "Choose a table with a row for each recording: file, speaker, group, and optionally task and ratings.\n"
                + _RESEARCH
            )
        stale = ("Settings or turns have changed: compare again.",) if self._changes != self._shown_at else ()
        self.remarks.say(
            " ".join((*stale, *result.remarks)) or _RESEARCH, "warning" if stale or result.remarks else "muted"
        )
        self.against.show_chart(charts.rating_chart(result, self.rated_group.get()))

    def _path_changed(self) -> None:
        self._synthesised = False
        if self.path.get():
            self.compare()

    def _show(self, result: Comparison, changes: int) -> None:
        self.comparison, self._shown_at = result, changes
        self.outputs.setEnabled(True)
        self.rated_group.offer(dict.fromkeys([ALL_GROUPS, *result.tables["ratings"]["group"]]).keys())
        for feature, plot in self.plots.items():
            plot.show_chart(charts.group_chart(result, feature))
        self.among.show_chart(charts.feature_correlation_chart(result))
        self.votes.show_chart(charts.classification_chart(result))
        for name, table in self.tables.items():
            table.fill(_columns(result.tables[name]))
        self.redraw()


def _compare(path: Path | None, settings: Settings, test: str, permutations: int, progress: Progress) -> Comparison:
    return compare_groups(path or example_study(), settings, test=test, permutations=permutations, progress=progress)


def _explained(widget: QWidget, text: str) -> QWidget:
    label = Label(text, "muted", wrap=True)
    label.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)
    return column(widget, label)


def _columns(table: pd.DataFrame) -> list[Column]:
    formats = {"f": ".4g", "i": ".0f"}
    return [
        Column(str(name), ["yes" if value else "no" for value in values])
        if values.dtype.kind == "b"
        else Column(str(name), values.to_numpy(), formats.get(values.dtype.kind, ""))
        for name, values in table.items()
    ]
