"""The overview of all cells."""

from __future__ import annotations

from collections import deque
from itertools import pairwise
from typing import TYPE_CHECKING

from PyQt6.QtCore import QEvent, QObject, QPointF, Qt
from PyQt6.QtGui import QHelpEvent, QMouseEvent, QWheelEvent
from PyQt6.QtWidgets import QApplication, QFrame, QScrollBar, QToolTip

from ....charts.cell.overview import (
    MOST_DONE,
    PICTURES,
    TILE,
    Grid,
    depths,
    leading_view,
    overview_chart,
    strength,
    tally,
)
from ....live import messages as m
from ....ui import Cells, Choice, Elided, Panel, Plot, Session, one_shot, plain_tip, row
from ...options import gallery

if TYPE_CHECKING:
    from ....charts.stimuli import Gallery

_DWELL_MS = 40
_MARGINS = 18, 11
"""What a plot without axes leaves free, across and down."""
_PACE_TRIALS = 50
_TALLY = f"The time left is until {MOST_DONE:.0%} of the tuned cells are done, at the present pace."


class OverviewPanel(Panel):
    """Draws only the tiles in view, and only when they change, so neither many cells nor a new selection costs much."""

    id = "overview"
    title = "Overview"
    help = "Click a cell. Ctrl+click for a group."
    watches = (m.Status, m.Scores, m.Tunings, m.Catalogue, Cells)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.tally, self.order, self.view = Elided(tone="heading"), Choice(), Choice()
        self.plot, self.bar = Plot("overview", zoom=""), QScrollBar()
        (policy := self.bar.sizePolicy()).setRetainSizeWhenHidden(True)
        self.bar.setSizePolicy(policy)
        self.units: list[str] = []
        """In the order of the tiles."""
        self._frames: list[QFrame] = []
        self._sorted_for = self._counted_for = self._drawn_for = self._revealed = self._pointed = None
        self._view_chosen = False
        self._arrivals: deque[tuple[int, float]] = deque(maxlen=_PACE_TRIALS)
        self._dwell = one_shot(self, lambda: self._pointed and session.expect_cell(self._pointed))
        for signal in (self.order.changed, self.view.changed, self.plot.resized):
            signal.connect(self.redraw)
        self.bar.valueChanged.connect(self.redraw)
        self.view.activated.connect(lambda: setattr(self, "_view_chosen", True))
        self.plot.clicked.connect(self._click)
        if viewport := self.plot.viewport():
            viewport.installEventFilter(self)
        self.add(self.tally)
        self.add(row(self.plot, self.bar), 1)
        self.add(row(self.view, self.order, None))

    def refresh(self) -> None:
        status, pictures = self.session.need(m.Status), gallery(self.session)
        scores, tunings = self.session.get(m.Scores), self.session.get(m.Tunings)
        state = (self.session.units(), status.excluded_units, scores, tunings, pictures, self.order.get())
        if state != self._sorted_for:
            self._sorted_for = state
            self._sort(status, pictures)
        if (state := (status, scores)) != self._counted_for:
            self._counted_for = state
            self.tally.say(self._tally(status, scores) if scores else "Scoring the cells…")
            self.tally.setToolTip(plain_tip(f"{self.tally.text()}. {_TALLY}"))
        grid, height = self._grid(), max(self.plot.height() - _MARGINS[1], 10)
        whole = max(height // TILE[1], 1)
        self.bar.setRange(0, max(grid.lines(len(self.units)) - whole, 0))
        self.bar.setPageStep(whole)
        self.bar.setVisible(self.bar.maximum() > 0)
        selected = self.session.cells.units
        if (selected, self.order.get()) != self._revealed and len(selected) == 1 and selected[0] in self.units:
            line = self.units.index(selected[0]) // grid.columns
            self.bar.setValue(min(max(self.bar.value(), line + 1 - whole), line))
        self._revealed = selected, self.order.get()
        shown = self.units[self.bar.value() * grid.columns :][: (whole + 1) * grid.columns]
        cells = {unit: cell for unit in shown if (cell := self.session.tuning(unit))}
        if (state := (shown, cells, pictures, self.view.get(), grid, height)) != self._drawn_for:
            self._drawn_for = state
            self.plot.show_chart(overview_chart(shown, cells, self.view.get(), pictures, grid, height))
        self._frame_tiles([place for place, unit in enumerate(shown) if unit in selected])

    def step(self, by: int) -> None:
        """Select the cell so many tiles after the selected one."""
        selected = self.session.cells.units
        if self.units:
            place = self.units.index(selected[0]) + by if selected and selected[0] in self.units else 0
            self._choose(min(max(place, 0), len(self.units) - 1))

    def eventFilter(self, a0: QObject | None, a1: QEvent | None) -> bool:
        if isinstance(a1, QWheelEvent):
            self.bar.setValue(
                self.bar.value() - round(a1.angleDelta().y() / 120 + (0.49 if a1.angleDelta().y() > 0 else -0.49))
            )
            return True
        if isinstance(a1, QHelpEvent):
            unit = self._unit_at(*self.plot.projection().value(QPointF(a1.pos())))
            cell = self.session.tuning(unit) if unit else None
            QToolTip.showText(a1.globalPos(), plain_tip(f"{unit}: {cell.sentence}" if cell else unit or ""), self.plot)
            return True
        if (
            isinstance(a1, QMouseEvent)
            and (unit := self._unit_at(*self.plot.projection().value(a1.position()))) != self._pointed
        ):
            self._pointed = unit  # a cell on which the pointer rests is fitted before the click comes
            self._dwell.start(_DWELL_MS)
        return False

    def _sort(self, status: m.Status, pictures: Gallery) -> None:
        depth, tunings = depths(self.session.need(m.Catalogue).unit_labels), self.session.get(m.Tunings)
        self.order.offer({"best": "Best first"} | ({"depth": "By depth"} if depth else {}) | {"listed": "As listed"})
        self.units = [unit for unit in status.units if unit not in status.excluded_units]
        if self.order.get() == "best":
            self.units.sort(key=lambda unit: strength(self.session.scores(unit)), reverse=True)
        elif self.order.get() == "depth":
            self.units.sort(key=lambda unit: (unit not in depth, depth.get(unit, ("", 0.0))))
        views = {name: quantity.title for name, quantity in pictures.quantities.items()}
        if pictures.has_pictures or not views:
            fields = tunings and any(cell.receptive_field for cell in tunings.cells.values())
            views[PICTURES] = "Field and best stimulus" if fields else "Best stimuli"
        self.view.offer(views)
        if tunings and not self._view_chosen:
            self.view.put(leading_view(list(tunings.cells.values()), pictures.has_pictures))

    def _tally(self, status: m.Status, scores: m.Scores) -> str:
        scored = [cell for cell in scores.cells if cell.unit not in status.excluded_units]
        return tally(scored, len(self.units), self._pace(status), status.trials - scores.trials)

    def _pace(self, status: m.Status) -> float | None:
        """Trials a second, from the gaps between the latest ones, without the pauses."""
        if status.mode != "rig" or status.last_trial_time is None:
            return status.trials_per_s
        if not self._arrivals or self._arrivals[-1][0] != status.trials:
            self._arrivals.append((status.trials, status.last_trial_time))
        gaps = sorted((now[1] - then[1]) / (now[0] - then[0]) for then, now in pairwise(self._arrivals))
        return 1 / gaps[len(gaps) // 2] if gaps and gaps[len(gaps) // 2] > 0 else None

    def _grid(self) -> Grid:
        return Grid(max(self.plot.width() - _MARGINS[0], 10))

    def _frame_tiles(self, places: list[int]) -> None:
        grid, to = self._grid(), self.plot.projection()
        while len(self._frames) < len(places):
            self._frames.append(frame := QFrame(self.plot))
            frame.setObjectName("chosen")
            frame.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        for frame, place in zip(self._frames, places, strict=False):
            left, top = grid.corner(place)
            frame.setGeometry(round(to.x(left)[0]), round(to.y(top)[0]), round(grid.step), TILE[1])
        for number, frame in enumerate(self._frames):
            frame.setVisible(number < len(places))

    def _unit_at(self, x: float, y: float) -> str | None:
        grid = self._grid()
        place = (self.bar.value() + int(y // TILE[1])) * grid.columns + int(x // grid.step)
        return self.units[place] if 0 <= x < grid.width and y >= 0 and place < len(self.units) else None

    def _click(self, x: float, y: float) -> None:
        if (unit := self._unit_at(x, y)) is None:
            return
        if QApplication.keyboardModifiers() & Qt.KeyboardModifier.ControlModifier:
            selected = self.session.cells.units
            self.session.select_cells([other for other in selected if other != unit] + [unit] * (unit not in selected))
        else:
            self._choose(self.units.index(unit))

    def _choose(self, place: int) -> None:
        self._dwell.stop()
        ahead = (*self.units[place + 1 : place + 2], *self.units[max(place - 1, 0) : place])
        self.session.select_cells([self.units[place]], ahead=ahead)
