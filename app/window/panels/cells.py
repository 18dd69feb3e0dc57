"""The table of cells."""

from __future__ import annotations

from typing import TYPE_CHECKING

from PyQt6.QtCore import QModelIndex

from ...charts import Colour
from ...charts.trust import FIELDS, LEVELS, TONES, Level
from ...live import messages as m
from ...ui import Cells, Column, FilterBox, Panel, Session, Table, one_shot

if TYPE_CHECKING:
    from ....analysis.snapshot import CellScores

_DWELL_MS = 40
_SHORT = {"no better than chance": "chance", "still improving": "improving", "selective, not predicted": "selective"}
_VERDICTS = (
    "Done: more trials will teach little. Improving: they will. Selective: it tells the stimuli apart, but the model "
    "cannot predict it. Chance: a useful effect is ruled out."
)


class CellsPanel(Panel):
    id = "cells"
    title = "Cells"
    help = "Ctrl+click for a group."
    watches = (m.Status, m.Scores, m.Tunings, m.Catalogue, Cells)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table = Table("cells")
        self.table.chosen.connect(self._choose)
        self.table.setMouseTracking(True)
        self.table.entered.connect(self._point)
        self._pointed = ""
        self._dwell = one_shot(self, lambda: session.expect_cell(self._pointed))
        self.filter = FilterBox(self.table, "Filter, as in: pair > 0.2")
        self.add(self.filter)
        self.add(self.table, 1)
        self._drawn: tuple[object, ...] = ()

    def refresh(self) -> None:
        status = self.session.need(m.Status)
        state = (self.session.units(), status.excluded_units, self.session.get(m.Scores), self.session.get(m.Catalogue))
        state += (self.session.get(m.Tunings),)
        if state != self._drawn:
            self._drawn = state
            self.table.fill(self._columns(status), status.units)
            self.filter.count()
        if set(self.table.selected()) != set(self.session.cells.units):
            self.table.select(self.session.cells.units)

    def step(self, by: int) -> None:
        """Select the cell so many lines below the selected one, as the table is sorted and filtered."""
        status, selected = self.session.status, self.session.cells.units
        units = self.table.shown() or list(status.units if status else ())
        if units:
            place = units.index(selected[0]) + by if selected and selected[0] in units else 0
            self._choose([units[min(max(place, 0), len(units) - 1)]])

    def _point(self, index: QModelIndex) -> None:
        """A cell on which the pointer rests is fitted before the click comes."""
        if (unit := self.table.shown()[index.row()]) != self._pointed:
            self._pointed = unit
            self._dwell.start(_DWELL_MS)

    def _choose(self, units: list[str]) -> None:
        self._dwell.stop()
        shown = self.table.shown()
        place = shown.index(units[0]) if len(units) == 1 and units[0] in shown else None
        ahead = () if place is None else (*shown[place + 1 : place + 2], *shown[max(place - 1, 0) : place])
        self.session.select_cells(units, ahead=ahead)

    def _columns(self, status: m.Status) -> list[Column]:
        units, catalogue = status.units, self.session.get(m.Catalogue)
        excluded = [unit in status.excluded_units for unit in units]
        cells = [None if out else self.session.scores(unit) for unit, out in zip(units, excluded, strict=True)]
        unscored = ["excluded" if out else "not scored" for out in excluded]
        levels: list[Level | None] = [LEVELS[cell.verdict] if cell else None for cell in cells]
        dim: list[Colour | None] = [None if level == "shown" else "muted" for level in levels]

        def scores(name: str) -> Column:
            values = [getattr(cell, name) if cell else None for cell in cells]
            tips = [_why(cell, name) if cell else why for cell, why in zip(cells, unscored, strict=True)]
            field = FIELDS[name]
            return Column(
                field.title + (field.unit and f" ({field.unit})"), values, field.format, field.help, tips, dim
            )

        verdicts = Column(
            "Verdict",
            [
                _SHORT.get(cell.verdict, cell.verdict) if cell else why
                for cell, why in zip(cells, unscored, strict=True)
            ],
            help=_VERDICTS,
            tips=[cell.verdict if cell else "" for cell in cells],
            colours=[TONES[level] if level and level != "chance" else "muted" for level in levels],
        )
        numbers = [scores(name) for name in FIELDS]
        described = [self.session.tuning(unit) if cell else None for unit, cell in zip(units, cells, strict=True)]
        gists = [cell.headline if cell and cell.tuned else "" for cell in described]
        sentences = [cell.sentence if cell else "" for cell in described]
        labels = catalogue.unit_labels.items() if catalogue else ()
        return [
            Column("Cell", units, colours=["faint" if out else None for out in excluded]),
            verdicts,
            Column("Tuned to", gists, help="The gist. Hover for the whole sentence.", tips=sentences, colours=dim),
            *numbers,
            *(Column(name, [texts.get(unit, "") for unit in units]) for name, texts in labels),
        ]


def _why(cell: CellScores, name: str) -> str:
    return cell.reasons.get(name, "")
