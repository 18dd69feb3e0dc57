"""The base of the panels that draw the selected cell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from ...charts import Chart, Pictures, Points
from ...charts.embeddings import places_of
from ...charts.trust import TONES, Level, Trust, trust_of
from ...live import messages as m
from ...ui import Elided, Empty, Panel, Plot, Session, one_shot
from ..options import Hover, Options, options, pick_rows
from .card import Card

if TYPE_CHECKING:
    from ....analysis.snapshot import CellSnapshot, Partition

_PATIENCE_MS = 150


def show_charts(plots: Sequence[Plot], charts: Sequence[Chart]) -> None:
    """Each chart in a plot of its own, with the spare plots hidden."""
    for plot, chart in zip_longest(plots, charts[: len(plots)]):
        plot.setVisible(chart is not None)
        plot.show_chart(chart or Chart())


class CellPanel(Panel):
    """Draws a snapshot under its own cell's name.

    When another cell is selected, the last stays on show with its name for a moment, to spare the eye a blank flash.
    """

    watches = (m.Shown, m.Scores, m.Catalogue, Options)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.caution = Elided()
        """For `metric_level`. A panel that uses it adds it."""
        self._card: Card | None = None
        self._patience = one_shot(self, super().redraw)

    def draw(self, snapshot: CellSnapshot) -> None:
        """Draw the selected cell, or raise `Empty`."""
        raise NotImplementedError

    def ready(self) -> bool:
        """Whether what it draws of the selected cell has come."""
        shown = self.session.get(m.Shown)
        return bool(shown and (not shown.snapshot or self.partition_name() in shown.snapshot.partitions))

    def partition_name(self) -> str:
        """That of the partition which the user chose."""
        return options(self.session).partition

    def refresh(self) -> None:
        method = self.session.method
        self.set_subject(self.session.cells.name + (f" by {method}" if method else ""))
        snapshot = self.session.snapshot()
        if len(snapshot.rows) != len(self.session.need(m.Catalogue).rows) or not self.ready():
            raise Empty("Fitting…")
        self.draw(snapshot)

    def redraw(self) -> None:
        waiting = self.session.status and self.session.cells.units and not self.ready()
        if not waiting or not self.isVisible() or self.empty.text():
            self._patience.stop()
            super().redraw()
        elif not self._patience.isActive():
            self._patience.start(_PATIENCE_MS)

    def trust(self) -> Trust:
        """How far the selected cells' metric can be trusted."""
        trust = trust_of([self.session.scores(unit) for unit in self.session.cells.units])
        status = self.session.need(m.Status)
        if status.excluded_units.issuperset(self.session.cells.units):
            return Trust("chance", "Excluded, and so not scored.")
        if self.session.method:
            return Trust(trust.level, f"{self.session.method}, fitted to all trials. The online model: {trust.text}")
        return trust

    def metric_level(self) -> Level:
        """For a picture that rests on the metric alone: warn if it is unproven, and raise `Empty` if it is chance."""
        trust = self.trust()
        if trust.level == "chance" and not options(self.session).draw_chance:
            raise Empty(f"{trust.text}\nThis picture may show only noise. View > Draw cells at chance shows it anyway.")
        self.caution.say(trust.text, TONES[trust.level])
        self.caution.setVisible(trust.level != "shown")
        return trust.level

    def partition(self, snapshot: CellSnapshot) -> Partition:
        """The partition that the user chose."""
        return snapshot.partitions[self.partition_name()]

    def row_plot(self, name: str, lasso: bool = False, zoom: str = "xy") -> Plot:
        """A plot whose marks are rows: hovering shows one, and a click or a lasso selects."""
        plot = Plot(name, lasso, zoom)
        plot.picked.connect(self._pick)
        plot.hovered.connect(self._hover)
        return plot

    def marked(self, chart: Chart) -> Chart:
        """A chart of rows, with the selected ones ringed, or framed if they are pictures."""
        rows = self.session.selection.rows
        if not rows or not chart.layers:
            return chart
        x, y = places_of(chart, rows)
        size = max((layer.size for layer in chart.layers if isinstance(layer, Points)), default=7) + (
            9 if len(x) < 4 else 3
        )
        layers = [layer for layer in chart.layers if not isinstance(layer, Pictures)]
        layers.append(Points(x, y, symbol="ring", size=size, colour="ink"))
        for layer in chart.layers:
            if isinstance(layer, Pictures) and layer.ids is not None:
                frames = ["ink" if chosen else layer.frame(i) for i, chosen in enumerate(np.isin(layer.ids, rows))]
                layers.append(replace(layer, frames=frames))
        return replace(chart, layers=layers)

    def _pick(self, rows: list[int]) -> None:
        pick_rows(self.session, rows)

    def _hover(self, row: int | None) -> None:
        self._card = self._card or Card(self)
        self._card.show_row(self.session, row)
        self.session.publish(Hover(row))
