"""A gallery and the mean response of each iso-response set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....charts.responses import sets_chart
from ....charts.sets import gallery_chart
from ....ui import Elided, Plot, Selection, Session, row, split
from ...options import gallery
from ..base import CellPanel
from .embeddings import SetsChoice

if TYPE_CHECKING:
    from ....analysis.snapshot import CellSnapshot


class SetsPanel(CellPanel):
    id = "sets"
    title = "Sets"
    help = "Each iso-response set holds stimuli that the cell treats alike, played or not."
    watches = (*CellPanel.watches, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.gallery, self.means = self.row_plot("sets", lasso=True, zoom=""), Plot("mean response of sets")
        self.stability, self.sets = Elided(tone="muted"), SetsChoice(session)
        self.gallery.resized.connect(self.redraw)
        self.add(self.caution)
        self.add(split(self.gallery, self.means, shares=(3, 2)), 1)
        self.add(row(self.stability, self.sets))

    def draw(self, snapshot: CellSnapshot) -> None:
        self.metric_level()
        partition = self.partition(snapshot)
        chart = gallery_chart(snapshot, partition, gallery(self.session), self._room())
        self.gallery.show_chart(self.marked(chart))
        self.means.show_chart(sets_chart(snapshot, partition))
        stability = "not known yet" if partition.stability is None else f"{partition.stability:.2f} of 1"
        self.stability.say(f"Stability of the sets: {stability}")
        self.sets.sync()

    def _room(self) -> tuple[float, float]:
        return self.gallery.width() - 100, self.gallery.height() - 24
