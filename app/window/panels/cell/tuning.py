"""The selected cell in one sentence, with what the sentence rests on."""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np
from PyQt6.QtGui import QResizeEvent

from ....charts.cell.tuning import cell_charts, figures_of
from ....charts.responses import response_title
from ....charts.trust import TONES
from ....live import messages as m
from ....ui import Cells, Chart, Choice, Empty, Label, Session, button, plain_tip, row
from ....ui.widgets import Lines
from ...options import gallery
from ..answers import Answer
from ..base import CellPanel, show_charts
from .pinned import pin

if TYPE_CHECKING:
    from .....analysis.tuning.summary import CellTuning
    from ....charts.stimuli import Gallery

_CURVES = "isoresponse.analysis.tuning.summary:curves_at"
_NO_CHARTS = Chart(message="Only a single cell that is shown to be tuned has a receptive field and best stimuli.")
_PLOT_WIDTH, _MOST_PLOTS, _MOST_HELD, _MOST_VALUES = 240, 4, 4, 32
_UNBROKEN = str.maketrans({" ": "\N{NO-BREAK SPACE}", "-": "\N{NON-BREAKING HYPHEN}"})


class TuningPanel(CellPanel):
    """Draws at once from the `Tunings`, and asks for new curves after more trials or for another slice."""

    id = "tuning"
    title = "Tuning"
    help = "What the cell responds to. Ranges in brackets are 95% intervals."
    watches = (Cells, m.Tunings, m.Scores, m.Catalogue, m.Shown)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.sentence, self.figures = Label(tone="heading", wrap=True), Lines(2)
        self.plots = [self.row_plot(f"tuning {place + 1}") for place in range(_MOST_PLOTS)]
        self.held, self.page = [Choice() for _ in range(_MOST_HELD)], Choice()
        for choice in (*self.held, self.page):
            choice.changed.connect(self.redraw)
        for choice in self.held:
            choice.setToolTip(plain_tip("The value at which this parameter is held in the other parameters' curves."))
        self.pin = button("Pin", lambda: pin(session, session.cells.units), "Keep the selected cells side by side.")
        self.add(self.sentence)
        self.add(row(self.caution, *self.held, self.page, self.pin))
        self.add(row(*self.plots), 1)
        self.add(self.figures)
        self._offered: object = None
        self._curves = Answer(self, _CURVES)
        self._drawn: object = None

    def ready(self) -> bool:
        return True

    def refresh(self) -> None:
        session = self.session
        self.set_subject(session.cells.name)
        units, status, pictures = session.selected_units(), session.need(m.Status), gallery(session)
        trust, tunings = self.trust(), session.get(m.Tunings)
        self.caution.say(trust.text, TONES[trust.level])
        cell = session.tuning(units[0]) if len(units) == 1 else None
        if len(units) == 1 and (not cell or units[0] in status.excluded_units):
            raise Empty(trust.text if units[0] in status.excluded_units else "Scoring this cell…")
        self._offer_slices(pictures, cell)
        if not tunings or not cell:
            self.sentence.say("Tuning is of one cell. Pin these to see them side by side.")
            self.figures.say("")
            self._drawn = None
            show_charts(self.plots, [_NO_CHARTS])
            return
        cell = self._with_fresh_curves(cell, status, tunings.trials)
        if (state := (session.tuning(cell.unit), cell.curves, pictures, self.size(), self.page.get())) == self._drawn:
            return
        self._drawn, count = state, int(np.clip(self.width() // _PLOT_WIDTH, 1, _MOST_PLOTS))
        self.sentence.say(cell.sentence)
        self.figures.say("  ·  ".join(" ".join(figure).translate(_UNBROKEN) for figure in figures_of(cell)))
        shown = min(count, max(len(cell.curves) + bool(cell.receptive_field) + pictures.has_pictures, 1))
        room = (self.width() - 16) / shown, self.height() - 115
        charts = cell_charts(cell, pictures, response_title(status.settings.get("window") is not None), room)
        self.page.offer({first: f"Plots from {first + 1}" for first in range(0, len(charts), count)})
        self.page.setVisible(len(charts) > count)
        show_charts(self.plots, charts[self.page.get() or 0 :][:count] or [_NO_CHARTS])

    def resizeEvent(self, a0: QResizeEvent | None) -> None:
        self.redraw()

    def _offer_slices(self, pictures: Gallery, cell: CellTuning | None) -> None:
        quantities = list(pictures.quantities.values())[:_MOST_HELD] if len(pictures.quantities) > 1 else []
        for place, choice in enumerate(self.held):
            choice.setVisible(place < len(quantities) and bool(cell and cell.tuned))
        if self._offered is pictures:
            return
        self._offered = pictures
        for choice, quantity in zip_longest(self.held, quantities):
            options: dict[Any, str] = {}
            if quantity and not choice.is_open():
                parameter, played = quantity.parameter, pictures.stimuli.parameters[quantity.parameter.name]
                values = parameter.levels or np.unique(played[np.isfinite(quantity.shown(played))]).tolist()
                values = (
                    values
                    if parameter.levels or len(values) <= _MOST_VALUES
                    else parameter.playable(np.arange(9) / 8).tolist()
                )
                options = {None: f"Best {quantity.name}"} | {(parameter.name, v): quantity.text(v, 3) for v in values}
            if not choice.is_open():
                choice.offer(options)

    def _with_fresh_curves(self, cell: CellTuning, status: m.Status, trials: int) -> CellTuning:
        chosen = tuple(held for choice in self.held if (held := choice.get())) if cell.tuned else ()
        if not cell.curves or (not chosen and trials == status.trials):
            return cell
        ignored = {t.quantity.parameter.name for t in cell.parameters if t.kind == "invariant"} - dict(chosen).keys()
        values = dict(cell.through) | dict(chosen) if cell.tuned else None
        curves = self._curves.get((cell.unit, cell.tuned, chosen), cell.unit, values, ignored, question=values)
        return replace(cell, curves=tuple(curves)) if curves else cell
