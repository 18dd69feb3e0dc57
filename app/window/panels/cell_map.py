"""The map of cells: which have similar metrics."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...charts import Colour, Layer
from ...charts.trust import LEVELS
from ...live import messages as m
from ...ui import Cells, Choice, Column, Elided, Empty, Labels, Panel, Plot, Points, Session, Table, button, row, split

if TYPE_CHECKING:
    from ....analysis.protocols.cell_map import CellMap

_MAKE = "isoresponse.analysis.protocols.cell_map:cell_map"
_MOST_NAMED = 30
_MOST_GROUPS = 8
_COMPARED = {
    "between": ("Between", ".2f", "The mean similarity of a cell in one group to a cell in the other."),
    "within_a": ("In first", ".2f", "The mean similarity among the first group's cells."),
    "within_b": ("In second", ".2f", "The mean similarity among the second group's cells."),
    "p_value": ("p", ".2g", "The chance of such a difference with the labels shuffled among clusters of cells."),
}


class CellMapPanel(Panel):
    id = "cell-map"
    title = "Map of cells"
    help = "Cells that lie close have similar metrics. Click one, or lasso a group."
    watches = (m.Catalogue, m.Scores, Cells)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plot, self.table = Plot("map of cells", lasso=True), Table("groups of cells")
        self.plot.picked.connect(self._pick)
        self.plot.hovered.connect(self._hover)
        self.label, self.note = Choice(), Elided(tone="muted")
        self.label.activated.connect(self.make)
        self.update_button = button("Update", self.make, "Make the map again from all trials so far.")
        self.add_controls(row(self.note, self.label, self.update_button))
        self.add(split(self.plot, self.table, shares=(5, 5)), 1)
        self.map: CellMap | None = None
        self._made_for: object = None
        self._about = ""

    def make(self) -> None:
        """Work the map out anew."""
        if status := self.session.status:
            self._made_for, trials = self.session.loop, status.trials
            self.compute("Mapping the cells", _MAKE, label=self.label.get(), done=lambda made: self._take(made, trials))

    def refresh(self) -> None:
        if self._made_for is not self.session.loop:
            self.map, self._made_for = None, None
            self.note.say("")
        catalogue = self.session.get(m.Catalogue)
        self.label.offer({name: f"Colour by {name}" for name in (catalogue.unit_labels if catalogue else ())})
        self.label.setVisible(self.label.count() > 0)
        self.update_button.setEnabled(bool(catalogue))
        self.session.need(m.Catalogue)
        if self._made_for is None and self.session.need(m.Status).trials:
            self.make()
        if not self.map:
            raise Empty("No map yet. It takes a moment, and three cells with trials.")
        self.plot.draw(*self._layers(self.map), x="Dimension 1 (a.u.)", y="Dimension 2 (a.u.)", equal=True)
        groups = self.map.comparison
        self.table.setVisible(len(groups) > 0)
        pairs = [f"{a} / {b}" for a, b in zip(groups["group_a"], groups["group_b"], strict=True)]
        numbers = [Column(title, groups[name].tolist(), form, tip) for name, (title, form, tip) in _COMPARED.items()]
        self.table.fill([Column("Groups", pairs), *numbers])

    def _layers(self, made: CellMap) -> list[Layer]:
        units, groups, (x, y) = np.array(made.units), np.array(made.groups), made.coordinates.T
        proven = np.array(
            [bool(cell := self.session.scores(u)) and LEVELS[cell.verdict] == "shown" for u in made.units]
        )
        names = np.unique(groups)
        kinds: list[tuple[str, np.ndarray, Colour]] = [("tuned", proven, 0)]
        if 1 < len(names) <= _MOST_GROUPS:
            kinds = [(str(name) or "no label", proven & (groups == name), i) for i, name in enumerate(names)]
        doubtful, size = ~proven, 9 if len(units) < 100 else 6
        layers: list[Layer] = [
            Points(x[k], y[k], name=name, colour=c, size=size, ids=units[k]) for name, k, c in kinds if k.any()
        ]
        if doubtful.any():
            name, ids = "not shown to be tuned", units[doubtful]
            layers.insert(0, Points(x[doubtful], y[doubtful], name=name, colour="muted", symbol="ring", ids=ids))
        if len(units) <= _MOST_NAMED:
            layers.append(Labels(x, y, made.units, colour="muted"))
        chosen = np.isin(units, self.session.cells.units)
        return [*layers, Points(x[chosen], y[chosen], symbol="ring", size=size + 7, colour="ink")]

    def _take(self, made: CellMap, trials: int) -> None:
        self.map, self._about = made, " ".join((f"After {trials} trials.", *made.notes))
        self.label.put(made.label)
        self.note.say(self._about)
        self.redraw()

    def _pick(self, units: list[str]) -> None:
        if units:
            self.session.select_cells(units)

    def _hover(self, unit: str | None) -> None:
        self.note.say(unit or self._about)
