"""The learning curve, and every score with the reason for any that is empty."""

from __future__ import annotations

from statistics import median
from typing import TYPE_CHECKING

from PyQt6.QtCore import Qt

from ...charts import Colour
from ...charts.trust import FIELDS, TONES, curve_chart, trust_of
from ...live import messages as m
from ...ui import Cells, Column, Elided, Empty, Panel, Plot, Session, Table, split

if TYPE_CHECKING:
    from ....analysis.snapshot import CellScores


class TrustPanel(Panel):
    id = "trust"
    title = "Trust"
    help = "How well the cell is predicted as trials add up."
    watches = (Cells, m.Scores, m.Catalogue)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.verdict, self.curve, self.table = Elided(), Plot("learning curve"), Table("scores", sortable=False)
        self.table.setSelectionMode(Table.SelectionMode.NoSelection)
        self.table.setWordWrap(True)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.header.sectionResized.connect(lambda: self.table.resizeRowsToContents())
        self.add(self.verdict)
        self.add(split(self.curve, self.table), 1)

    def refresh(self) -> None:
        selected = self.session.cells
        self.set_subject(selected.name)
        status = self.session.need(m.Status)
        found = [self.session.scores(unit) for unit in self.session.selected_units()]
        if not (cells := [cell for cell in found if cell]):
            excluded = status.excluded_units.issuperset(selected.units)
            raise Empty("Excluded, and so not scored." if excluded else "Not scored yet. Scores follow in a moment.")
        trust = trust_of(found)
        self.verdict.say(trust.text, TONES[trust.level])
        self.curve.show_chart(curve_chart(cells))
        texts, colours = zip(*(_summary(cells, name) for name in FIELDS), strict=True)
        names = Column(
            "Score", [field.title for field in FIELDS.values()], tips=[field.help for field in FIELDS.values()]
        )
        self.table.fill([names, Column("Median" if len(cells) > 1 else "Value", texts, colours=colours)])
        self.table.setColumnWidth(1, 40)
        self.table.header.setSectionResizeMode(1, self.table.header.ResizeMode.Stretch)
        self.table.resizeRowsToContents()


def _summary(cells: list[CellScores], name: str) -> tuple[str, Colour | None]:
    """The median of a score, or why there is none, with the colour of that text."""
    if values := [value for cell in cells if (value := getattr(cell, name)) is not None]:
        return FIELDS[name].text(median(values)), None
    return cells[0].reasons.get(name, "–"), "muted"
