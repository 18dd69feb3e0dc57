"""The response over two parameters, with the contour that the goal "boundary" traces."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ....charts.contours import quantities
from ....live import messages as m
from ....ui import Chart, Choice, Empty, Job, Label, Number, Plot, Session, plain_tip, row
from ..base import CellPanel

if TYPE_CHECKING:
    from .....analysis.snapshot import CellSnapshot

_JOB = "isoresponse.app.live.workers.response_maps:response_maps"
_MOST_PLOTS = 3


class ResponseMapPanel(CellPanel):
    """Asks for a new map once for each snapshot, and so keeps the worker's pace."""

    id = "response-map"
    title = "Response map"
    help = "The solid line is the contour, and the dashed ones bound it (95%). Dots are trials, at any other values."

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._goal_level: float | None = None
        session.changed.connect(self._follow_goal)
        self.level = Number(0, 0, 1e9, decimals=1, step=1, blank="The goal's level")
        self.level.setToolTip(plain_tip("The response to draw the contour at. With no level, half way to the peak."))
        self.across, self.up, self.words = Choice(), Choice(), Label(tone="muted", wrap=True)
        for control in (self.level, self.across, self.up):
            control.changed.connect(self.redraw)
        self.plots = [Plot(f"response map {place + 1}") for place in range(_MOST_PLOTS)]
        self.add(row(self.level, "over", self.across, "and", self.up, None))
        self.add(self.caution)
        self.add(row(*self.plots), 1)
        self.add(self.words)
        self._job: Job | None = None
        self._asked: object = None
        self._made: tuple[object, list[Chart], str] = None, [], ""
        """For which cell of which run, the charts, and the line about them."""

    def draw(self, snapshot: CellSnapshot) -> None:
        session, status = self.session, self.session.need(m.Status)
        stimuli = session.need(m.Catalogue).stimuli
        names = {name: q.title for name, q in quantities(stimuli).items() if not q.parameter.levels}
        if len(names) < 2:
            raise Empty("A map needs two parameters with ranges. For one, see Tuning.")
        if len(snapshot.units) != 1:
            raise Empty("A map is of one cell. Select just one.")
        self.across.offer(names)
        self.up.offer({name: title for name, title in names.items() if name != self.across.get()})
        self.caution.hide()
        if not (demo := status.mode == "demo"):  # the demo shows the truth beside it
            self.metric_level()
        level, plane = self.level.get() or status.guidance.level, (self.across.get(), self.up.get())
        subject, wanted = (session.loop_started, snapshot.units), (snapshot, level, plane)
        if wanted != self._asked and not (self._job and self._job.active):
            self._asked, done = wanted, partial(self._take, subject)
            self._job = session.compute("Mapping", _JOB, snapshot.units[0], level, plane, demo, done=done, brief=True)
        if self._made[0] != subject:
            raise Empty("Mapping…")
        if not (charts := self._made[1]):
            raise Empty(self._made[2])
        self.words.say(self._made[2])
        for place, plot in enumerate(self.plots):
            plot.setVisible(place < len(charts))
        for plot, chart in zip(self.plots, charts, strict=False):
            plot.show_chart(chart)

    def _follow_goal(self, kind: type) -> None:
        if kind is m.Status and (status := self.session.status) and status.guidance.level != self._goal_level:
            self._goal_level = status.guidance.level
            self.redraw()

    def _take(self, subject: object, result: tuple[list[Chart], str]) -> None:
        self._made = subject, *result
        self.redraw()
