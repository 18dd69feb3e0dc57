"""Cells kept side by side."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from ....charts import Chart
from ....charts.cell.tuning import curve_chart, extremes_chart, field_chart
from ....charts.embeddings import embedding_chart
from ....charts.responses import ResponseCharts, response_title
from ....charts.trust import trust_of
from ....live import messages as m
from ....ui import Check, Choice, Empty, Panel, Plot, Session, button, column, row, tell
from ....ui.plot.axes import Key
from ....ui.widgets import Lines
from ...options import gallery
from ..answers import Answer

if TYPE_CHECKING:
    from .....analysis.tuning.curves import Curves
    from .....analysis.tuning.summary import CellTuning

MOST_PINNED = 6
_SNAPSHOTS = "isoresponse.app.window.export_jobs:snapshots"
_OF_SNAPSHOTS = {"psth": "PSTH", "raster": "Raster", "learned": "Learned embedding"}


@dataclass(frozen=True)
class Pinned:
    """The cells that stay on show whichever is selected."""

    units: tuple[str, ...] = ()


def pin(session: Session, units: Iterable[str]) -> None:
    """Add cells, dropping the oldest if there are too many. The panel comes to the front once there are two."""
    pinned = tuple(dict.fromkeys((*(session.get(Pinned) or Pinned()).units, *units)))[-MOST_PINNED:]
    session.publish(Pinned(pinned))
    if len(pinned) > 1:
        session.wanted.emit(PinnedPanel.id)
    elif pinned:
        tell(f"{pinned[0]} is pinned. The Pinned panel shows it beside others that you pin.")


class PinnedPanel(Panel):
    id = "pinned"
    title = "Pinned"
    help = f"Up to {MOST_PINNED} cells side by side."
    watches = (Pinned, m.Scores, m.Tunings, m.Catalogue)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.view, self.same = Choice(), Check("Same scale", True)
        self.plots = [Plot(f"pinned cell {place + 1}") for place in range(MOST_PINNED)]
        self.sentences, self.key = [Lines(3) for _ in self.plots], Key()
        for plot in self.plots:
            plot.shows_legend = False
        self._columns = [
            column(plot, row(sentence, button("Unpin", partial(self._unpin, place))))
            for place, (plot, sentence) in enumerate(zip(self.plots, self.sentences, strict=True))
        ]
        for control in (self.view, self.same):
            control.changed.connect(self.redraw)
        self.add_controls(
            row(
                button("Pin the selected cell", lambda: pin(session, session.cells.units)),
                self.view,
                self.same,
                self.key,
            )
        )
        self.add(row(*self._columns), 1)
        self._snapshots = Answer(self, _SNAPSHOTS)

    def refresh(self) -> None:
        session, pictures = self.session, gallery(self.session)
        timed = session.need(m.Status).settings.get("window") is not None
        views = {f"parameter {name}": quantity.title for name, quantity in pictures.quantities.items()}
        views |= {"field": "Receptive field"} if pictures.has_pictures else {}
        views |= {"extremes": "Best and worst stimuli"}
        self.view.offer(views | {name: title for name, title in _OF_SNAPSHOTS.items() if timed or name == "learned"})
        if not (units := (session.get(Pinned) or Pinned()).units):
            raise Empty("Pin cells to compare them here. They stay as you select others.")
        cells = [session.tuning(unit) for unit in units]
        room = self.width() / len(units), self.height() - 90
        charts = [self._chart(unit, cell, response_title(timed), room) for unit, cell in zip(units, cells, strict=True)]
        scaled = [chart for chart in charts if chart.y.startswith(("Rate", "Response"))]
        polar = [chart for chart in charts if chart.equal and not chart.x and chart.x_range]
        if polar and self.same.get():
            widest = max(polar, key=lambda chart: chart.view("x")[1])
            charts = [replace(c, x_range=widest.x_range, y_range=widest.y_range) if c in polar else c for c in charts]
        self.same.setVisible(bool(scaled or polar))
        ends = [end for chart in scaled for end in chart.view("y")]
        self.key.show_chart(replace(charts[0], title=""))
        for place, holder in enumerate(self._columns):
            holder.setVisible(place < len(units))
        for unit, cell, chart, plot, sentence in zip(units, cells, charts, self.plots, self.sentences, strict=False):
            y_range = (min(ends), max(ends)) if chart in scaled and self.same.get() else chart.y_range
            held = [curves.held for curves in (cell.curves if cell else ()) if self._shows(curves) and curves.held]
            plot.show_chart(replace(chart, title=" ".join([unit, *held]), y_range=y_range))
            sentence.say(cell.sentence if cell else "")

    def _chart(self, unit: str, cell: CellTuning | None, response: str, room: tuple[float, float]) -> Chart:
        view, pictures = self.view.get(), gallery(self.session)
        if view in _OF_SNAPSHOTS:
            units = self.session.need(Pinned).units
            snapshots = self._snapshots.get(
                pictures.rows.segment_s, units, data=(units, *map(self.session.tuning, units))
            )
            if not (snapshot := snapshots and snapshots.get(unit)) or len(snapshot.rows) > len(pictures.rows):
                return Chart(message="Fitting…")
            if view == "learned":
                level = trust_of([self.session.scores(unit)]).level
                return embedding_chart(snapshot, view, snapshot.partitions["high-low"], level)
            return getattr(ResponseCharts(snapshot.raster, pictures.stimuli), view)()
        if not cell:
            return Chart(message="Not scored.")
        for curves in cell.curves:
            if self._shows(curves):
                return curve_chart(curves, response, cell.tuned)
        if view == "field" and cell.receptive_field:
            return field_chart(cell.receptive_field)
        if view == "extremes" and cell.best_rows:
            return extremes_chart(cell, pictures, response, room)
        return Chart(
            message="No linear filter predicts this cell." if cell.tuned and view == "field" else cell.sentence
        )

    def _shows(self, curves: Curves) -> bool:
        return self.view.get() == f"parameter {curves.quantity.parameter.name}"

    def _unpin(self, place: int) -> None:
        units = self.session.need(Pinned).units
        self.session.publish(Pinned(units[:place] + units[place + 1 :]))
