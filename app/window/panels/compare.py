"""The Compare panel."""

from __future__ import annotations

from functools import partial
from typing import Any

from ....analysis.methods import DEFAULT_PAIRS, METHODS, MOST_PAIRS
from ....analysis.protocols import PROTOCOLS, Comparison
from ....analysis.responses.distances import DISTANCES
from ....analysis.snapshot import CellSnapshot
from ...charts.comparison import VIEWS, Focus, write_comparison
from ...live import messages as m
from ...ui import (
    Cells,
    Choice,
    Column,
    Empty,
    Form,
    Number,
    Panel,
    Plot,
    Session,
    Table,
    ask_empty_folder,
    button,
    row,
    run_job,
    tell,
)
from ...ui.checklist import Checklist
from ...ui.widgets import Lines
from .base import show_charts

_COMPARE = "isoresponse.analysis.protocols:compare"
_SNAPSHOT = "isoresponse.analysis.protocols.views:method_snapshot"
_CELLS = {
    "all": "All cells",
    "selective": "Selective cells",
    "selected": "Selected cells",
    "together": "Selected, as one",
}
_SELECTIVE_P = 0.01
_TABLE = {
    "pair_score": (
        "Pair score",
        "Spearman's ρ among held-out stimuli, without row and column effects. Blind scores 0.",
    ),
    "pair_score_sd": ("± s.d.", "Over cells."),
    "row_score": ("Row score", "The thesis's score: ρ from a held-out stimulus to the training stimuli."),
    "row_score_sd": ("± s.d. ", "Over cells."),
    "row_blind": ("Blind", "The row score of ignoring the held-out stimulus."),
    "train_score": ("Training", "The row score among the training stimuli."),
    "rand_index": ("Rand", "Agreement between clusters of learned and of measured distances."),
    "neighbour_error": ("Error", "Of the nearest training stimulus's response, in standard deviations."),
}


class ComparePanel(Panel):
    """Runs `compare` in a worker, and publishes the `Comparison` in the session, where a report finds it."""

    id = "compare"
    title = "Compare"
    help = "Scores every method on held-out stimuli. Trust the pair score: a row score counts only above the blind one."
    watches = (Comparison, Cells, m.Catalogue)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.methods = Checklist("methods", {name: name for name in METHODS}, METHODS)
        self.protocols = Checklist("protocols", PROTOCOLS, ("folds",))
        self.options = Form(
            across=True,
            cells=("", Choice(_CELLS), f"Selective cells pass an ANOVA across stimuli at p < {_SELECTIVE_P}."),
            distance=("Distance", Choice({None: "as online"} | {name: name for name in DISTANCES})),
            thesis_features=(
                "Features",
                Choice({False: "all", True: "the thesis's"}),
                "What the thesis's methods learn from. The online model always has all.",
            ),
            most_pairs=(
                "Pairs",
                Number(DEFAULT_PAIRS, 100, MOST_PAIRS, step=500),
                "The most that a method learns from.",
            ),
            group_by=("Groups", Choice(), "What divides the stimuli. Numbers are split at their median."),
        )
        self.start_button = button("Compare", self.start, "Runs beside the experiment, on the trials so far.", True)
        self.add_controls(row(self.methods, self.protocols, self.options, self.start_button, None))
        self.view = Choice(
            {"table": "Table of methods (thesis table 3.1)"} | {n: view.title for n, view in VIEWS.items()}
        )
        self.method, self.protocol = Choice(), Choice()
        tip = "Fit this method to the selected cell, and show it in the embedding and partition panels."
        self.show_button = button("Show in embedding", self.show_method, tip)
        self.save_button = button("Save…", self.save, "Write the tables and figures to a folder.")
        self.add(row(self.view, self.method, self.protocol, None, self.show_button, self.save_button))
        self.table = Table("methods")
        self.table.header.setStretchLastSection(False)
        self.plots = [Plot("comparison") for _ in range(3)]
        self.add(row(self.table, *self.plots), 1)
        self.notes = Lines(2)
        self.add(self.notes)
        for choice in (self.view, self.method, self.protocol):
            choice.changed.connect(self.redraw)
        for plot in self.plots:
            plot.picked.connect(self._picked)
        self.table.chosen.connect(lambda keys: keys and self.method.put(keys[0][1]))
        self.protocols.entries["groups"].toggled.connect(self.redraw)

    def start(self) -> None:
        """Compare as the controls say."""
        options = self.options.values()
        cells = options.pop("cells")
        units = self.session.cells.units if cells in ("selected", "together") else None
        if units == () or not self.methods.get() or not self.protocols.get():
            self.job_bar.show_error("Select a cell in the table." if units == () else "Tick a method and a protocol.")
            return
        options |= {
            "units": units,
            "together": cells == "together",
            "selective": _SELECTIVE_P if cells == "selective" else None,
        }
        options |= {"methods": self.methods.get(), "protocols": self.protocols.get()}
        job = self.compute("Comparing", _COMPARE, done=self.session.publish, jobs=1, **options)
        for disabled in (self.start_button, self.show_button):
            disabled.setEnabled(False)
        job.ended.connect(self.redraw)

    def show_method(self) -> None:
        """Put the chosen method's view of the selected cells into the embedding and partition panels."""
        method, cells, comparison = self.method.get(), self.session.cells, self.session.get(Comparison)
        if comparison and cells.units:
            done, distance = partial(self._fitted, method), comparison.plan.distance
            self.compute(
                f"Fitting {method}",
                _SNAPSHOT,
                cells.units,
                method,
                distance,
                cells.sets,
                thesis_features=comparison.plan.thesis_features,
                done=done,
            ).ended.connect(self.redraw)

    def save(self) -> None:
        """Write the tables and figures of `isoresponse compare` into an empty or new folder."""
        comparison = self.session.get(Comparison)
        if comparison and (folder := ask_empty_folder(self, "Save the comparison in", "comparison")):
            run_job("Saving", write_comparison, comparison, folder, done=lambda _: tell(f"Saved in {folder}."))

    def refresh(self) -> None:
        catalogue, busy = self.session.get(m.Catalogue), bool(self.job_bar.job and self.job_bar.job.active)
        groups: dict[str | None, str] = {None: "group column"} if catalogue and catalogue.stimuli.groups else {}
        self.options.fields["group_by"].offer(
            groups | {n: n for n in (catalogue.stimuli.parameters if catalogue else ())}
        )
        self.options.reveal(group_by="groups" in self.protocols.get())
        self.start_button.setEnabled(catalogue is not None and not busy)
        self.show_button.setEnabled(bool(self.session.cells.units) and not busy)
        self.session.need(m.Catalogue)
        if not (comparison := self.session.get(Comparison)):
            raise Empty("Press Compare to score the methods side by side on your cells.")
        self.method.offer(comparison.plan.methods)
        self.protocol.offer({name: PROTOCOLS[name] for name in comparison.plan.protocols})
        view = VIEWS.get(self.view.get())
        self.protocol.setVisible(len(comparison.plan.protocols) > 1 and (not view or view.by_protocol))
        focus = Focus.of(comparison, self.protocol.get(), self.method.get(), next(iter(self.session.cells.units), ""))
        charts = view.charts(focus) if view else []
        self.table.setVisible(not view)
        if not view:
            self._fill(focus.rows("summary", "protocol"))
        show_charts(self.plots, charts)
        for place, plot in enumerate(self.plots, 1):
            plot.setAccessibleName(f"methods-{self.view.get()}-{place}")
        self.notes.say(" ".join([f"{comparison.trials:,} trials, {comparison.plan.distance}.", *comparison.notes]))

    def _fitted(self, method: str, snapshot: CellSnapshot) -> None:
        self.session.show_method(method, snapshot)
        catalogue = self.session.get(m.Catalogue)
        if not catalogue or snapshot.rows.ids != catalogue.rows.ids:
            self.session.show_method(None)
            self.job_bar.show_error(f"The stimuli changed while {method} was fitted. Show it again.")
        elif self.session.method == method:
            self.session.wanted.emit("embeddings")
            tell(f"The embeddings and sets now show {method}, until you select another cell.")

    def _fill(self, rows: Any) -> None:
        columns = [Column("Method", rows["method"].tolist())]
        columns.append(Column("Features", rows["features"].tolist()))
        if rows["cell_group"].nunique() > 1:
            columns.append(Column("Group", rows["cell_group"].tolist()))
        columns.append(Column("Cells", rows["cells"].tolist(), ".0f"))
        columns += [Column(title, rows[name].tolist(), ".3f", text) for name, (title, text) in _TABLE.items()]
        self.table.fill(columns, list(zip(rows["cell_group"], rows["method"], strict=True)))

    def _picked(self, ids: list[str]) -> None:
        status = self.session.status
        if self.view.get() == "stimuli":
            self.session.select_stimuli(ids)
        elif status and (units := [key for key in dict.fromkeys(ids) if key in status.units]):
            self.session.select_cells(units)
