"""The response over two parameters, with its contours."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ....charts.contours import Parameter, contour_chart, quantities
from ....live import messages as m
from ....ui import Chart, Choice, Empty, Label, Number, Selection, Session, plain_tip, row
from ....wording import listed
from ..answers import Answer
from ..base import CellPanel, show_charts

if TYPE_CHECKING:
    from .....acquisition import Stimuli
    from .....analysis.snapshot import CellSnapshot

_JOB = "isoresponse.app.live.workers.response_maps:response_maps"
_MOST_PLOTS = 3
_SLICE = {"slice": "One contour, with its bounds"}
_AVERAGES = {"predicted": "Predicted response", "measured": "Measured response", "distance": "Distance from selected"}
_SLICED = "Dashed lines bound it (95%), and dots are trials at any other values."


class ResponseMapPanel(CellPanel):
    id = "response-map"
    title = "Response map"
    help = "Along a white line the response stays the same."
    watches = (*CellPanel.watches, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._goal_level: float | None = None
        session.changed.connect(self._follow_goal)
        self.level = Number(0, 0, 1e9, decimals=1, step=1, blank="The goal's level")
        self.level.setToolTip(plain_tip("The response to draw the contour at. With no level, half way to the peak."))
        self.view, self.across, self.up, self.words = Choice(), Choice(), Choice(), Label(tone="muted", wrap=True)
        for control in (self.view, self.level, self.across, self.up):
            control.changed.connect(self.redraw)
        self.plots = [self.row_plot(f"response map {place + 1}", lasso=not place) for place in range(_MOST_PLOTS)]
        self._controls = row(self.view, self.level, "over", self.across, "and", self.up, None)
        self.add_controls(self._controls)
        self.add(self.caution)
        self.add(row(*self.plots), 1)
        self.add(self.words)
        self._slices = Answer(self, _JOB)

    def refresh(self) -> None:
        catalogue = self.session.get(m.Catalogue)
        self._controls.setVisible(bool(catalogue and self._offer(catalogue.stimuli)))
        super().refresh()

    def draw(self, snapshot: CellSnapshot) -> None:
        stimuli = self.session.need(m.Catalogue).stimuli
        if not self.view.count():
            raise Empty("A map needs stimuli whose parameters vary. In a space, two of them must have ranges.")
        self.caution.hide()
        charts, words = self._sliced(snapshot) if self.view.get() in _SLICE else self._averaged(snapshot, stimuli)
        self.words.say(words)
        self.words.setVisible(bool(words))
        show_charts(self.plots, charts)

    def _offer(self, stimuli: Stimuli) -> bool:
        """Guidance crowds a space's points where the cell responds, so there no parameter is averaged over."""
        varied = quantities(stimuli)
        ranges = {name: quantity for name, quantity in varied.items() if not quantity.parameter.levels}
        sliced = _SLICE if len(ranges) > 1 else {}
        averaged = _AVERAGES if varied and (len(varied) <= 2 or not stimuli.space) else {}
        self.view.offer(sliced | averaged if stimuli.space else averaged | sliced)
        self.view.setVisible(self.view.count() > 1)
        self.level.setVisible(slicing := self.view.get() in _SLICE)
        names = {name: quantity.title for name, quantity in (ranges if slicing else varied).items()}
        self.across.offer(names)
        names.pop(self.across.get(), None)
        self.up.offer(names if slicing or (stimuli.space and names) else names | {"": "nothing else"})
        return bool(sliced or averaged)

    def _averaged(self, snapshot: CellSnapshot, stimuli: Stimuli) -> tuple[list[Chart], str]:
        kind, rows, shown = self.view.get(), self.session.selection.rows, (self.across.get(), self.up.get())
        if kind != "measured":
            self.metric_level()
        if kind != "distance":
            values, name = getattr(snapshot, kind).mean(axis=1), f"{kind.capitalize()} ({snapshot.response_unit})"
        elif rows:
            values = np.linalg.norm(snapshot.coordinates - snapshot.coordinates[list(rows)].mean(axis=0), axis=1)
            name = "Learned distance (a.u.)"
        else:
            raise Empty("Select a stimulus to measure the learned distance from.")
        across = Parameter.of(shown[0], stimuli, snapshot.rows)
        up = Parameter.of(shown[1], stimuli, snapshot.rows) if shown[1] else None
        others = [quantity.name for name, quantity in quantities(stimuli).items() if name not in shown]
        chart = self.marked(contour_chart(across, up, values, snapshot.repeats > 0, name))
        return [chart], f"Averaged over {listed(others)}." if others else ""

    def _sliced(self, snapshot: CellSnapshot) -> tuple[list[Chart], str]:
        status = self.session.need(m.Status)
        if len(snapshot.units) != 1:
            raise Empty("This contour is of one cell. Select just one.")
        if not (demo := status.mode == "demo"):  # the demo shows the truth beside it
            self.metric_level()
        level, plane = self.level.get() or status.guidance.level, (self.across.get(), self.up.get())
        made = self._slices.get(snapshot.units, snapshot.units[0], level, plane, demo, question=(level, plane))
        charts, words = made or ([], "Mapping…")
        if not charts:
            raise Empty(words)
        return charts, f"{words} {_SLICED}"

    def _follow_goal(self, kind: type) -> None:
        if kind is m.Status and (status := self.session.status) and status.guidance.level != self._goal_level:
            self._goal_level = status.guidance.level
            self.redraw()
