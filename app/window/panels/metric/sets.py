"""A gallery and the mean response of each iso-response set."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ....charts.responses import sets_chart
from ....charts.sets import checks_chart, checks_text, gallery_chart
from ....ui import Elided, Plot, Selection, Session, plain_tip, row, split
from ...options import gallery
from ..base import CellPanel
from .embeddings import SetsChoice

if TYPE_CHECKING:
    from .....analysis.snapshot import CellSnapshot


class SetsPanel(CellPanel):
    id = "sets"
    title = "Sets"
    help = "Whether the cell treats a set's members alike, in held-out trials."
    watches = (*CellPanel.watches, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.gallery, self.means = self.row_plot("sets", lasso=True, zoom=""), Plot("mean response of sets")
        self.checks, self.finding, self.sets = Plot("held-out distances"), Elided(), SetsChoice(session)
        self.means.shows_legend = False  # the gallery beside it names the colours
        self.gallery.resized.connect(self.redraw)
        self.add(self.caution)
        self.add(split(self.gallery, self.means, self.checks, shares=(3, 2, 2)), 1)
        self.add(row(self.finding, self.sets))

    def draw(self, snapshot: CellSnapshot) -> None:
        self.metric_level()
        partition = self.partition(snapshot)
        chart = gallery_chart(snapshot, partition, gallery(self.session), self._room())
        self.gallery.show_chart(self.marked(chart))
        self.means.show_chart(sets_chart(snapshot, partition))
        self.checks.show_chart(checks_chart(partition))
        self.finding.say((text := checks_text(partition)).partition(" In brackets")[0])
        self.finding.setToolTip(plain_tip(text))
        self.sets.sync()

    def _room(self) -> tuple[float, float]:
        return self.gallery.width() - 100, self.gallery.height() - 24
