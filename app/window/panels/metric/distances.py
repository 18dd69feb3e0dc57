"""Measured against learned distances."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ....charts.distances import distance_charts, distance_rows
from ....charts.trust import TONES
from ....ui import Empty, Plot, Session, row
from ..base import CellPanel

if TYPE_CHECKING:
    from .....analysis.snapshot import CellSnapshot


class DistancesPanel(CellPanel):
    id = "distances"
    title = "Distances"
    help = (
        "The model was fitted to these pairs, so they flatter it: judge it by the pair score. Click to select a pair."
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.plots = [Plot(name) for name in ("measured distances", "learned distances", "measured against learned")]
        for matrix in self.plots[:2]:
            matrix.clicked.connect(self._click)
        self._rows = np.empty(0, int)
        self.add(self.caution)
        self.add(row(*self.plots), 1)

    def draw(self, snapshot: CellSnapshot) -> None:
        self._rows = distance_rows(snapshot, self.partition(snapshot))
        if len(self._rows) < 3:
            raise Empty("Distances appear once three stimuli have been played.")
        trust = self.trust()
        self.caution.say(trust.text, TONES[trust.level])
        for plot, chart in zip(self.plots, distance_charts(snapshot, self._rows), strict=True):
            plot.show_chart(chart)

    def _click(self, x: float, y: float) -> None:
        self.session.select_rows({self._rows[round(place)] for place in (x, y) if 0 <= round(place) < len(self._rows)})
