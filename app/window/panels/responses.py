"""Raster and PSTH."""

from ....acquisition import Stimuli
from ...charts.responses import ResponseCharts, orders, window_marks
from ...live import messages as m
from ...ui import Check, Choice, Empty, Plot, Selection, Session, plain_tip, row, split
from .base import CellPanel

_VIEWS = {"raster": "Raster", "heat": "PSTH by stimulus", "tuning": "Response by stimulus"}


class ResponsesPanel(CellPanel):
    id = "responses"
    title = "Responses"
    help = "Click to select a stimulus. Drag a blue handle to refit."
    watches = (m.Responses, m.Shown, m.Catalogue, Selection)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.trials, self.psth = Plot("responses"), Plot("psth", zoom="x")
        self.view, self.order, self.only = Choice(_VIEWS), Choice(), Check("Selected only")
        self.only.setToolTip(plain_tip("Show only the trials of the selected stimuli."))
        for control in (self.view, self.order, self.only):
            control.changed.connect(self.redraw)
        for plot in (self.trials, self.psth):
            plot.span_moved.connect(self._move_window)
        self.trials.clicked.connect(self._click)
        self.add(split(self.trials, self.psth, shares=(3, 2)), 1)
        self.add(row(self.view, "by", self.order, self.only, None))
        self._ordered: Stimuli | None = None
        self._charts: ResponseCharts | None = None

    def ready(self) -> bool:
        return bool(self.session.get(m.Responses) or self.session.get(m.Shown))

    def refresh(self) -> None:
        session = self.session
        self.set_subject(session.cells.name)
        raster, catalogue, selection = session.raster(), session.need(m.Catalogue), session.selection
        stimuli, timed = catalogue.stimuli, raster.span_s is not None
        if raster.stimulus.max(initial=0) >= len(stimuli):  # a space has grown, and its catalogue follows
            raise Empty("Fitting…")
        self.view.offer(_VIEWS if timed else {"tuning": _VIEWS["tuning"]})
        if stimuli is not self._ordered:
            fresh, self._ordered = not self._ordered or self._ordered.ids[0] != stimuli.ids[0], stimuli
            self.order.offer(ways := orders(stimuli))
            if fresh:  # means that are in no order look like noise
                self.order.put(next(iter(ways)) if timed or stimuli.parameters else "response")
        chosen, cells = [stimuli.positions[stimulus] for stimulus in selection.stimuli], len(session.cells.units)
        charts = self._charts = ResponseCharts(raster, stimuli, self.order.get(), chosen, self.only.get(), cells)
        marks = window_marks(catalogue.rows, session.need(m.Status).settings.get("window"), selection.rows)
        views = {"raster": lambda: charts.raster(marks), "heat": charts.heat_map, "tuning": charts.tuning}
        self.trials.show_chart(views[self.view.get()]())
        self.psth.setVisible(timed)
        if timed:
            self.psth.show_chart(charts.psth(marks))

    def _click(self, x: float, y: float) -> None:
        if not self._charts:
            return
        view = self.view.get()
        lines = self._charts.lines if view == "raster" else self._charts.played
        if 0 <= (line := round(x if view == "tuning" else y)) < len(lines):
            stimulus = self.session.need(m.Catalogue).stimuli.ids[lines[line]]
            self.session.select_stimuli([] if self.session.selection.stimuli == (stimulus,) else [stimulus])

    def _move_window(self, start_s: float, stop_s: float) -> None:
        """Move the edge that was dragged to a whole number of bins from the other."""
        if not (status := self.session.status) or not (window := status.settings.get("window")):
            return
        step = status.settings.get("bin_width") or 0.001
        first, last = status.observed_s or (start_s, stop_s)
        if start_s in window:
            stop_s = start_s + step * max(1, min(round((stop_s - start_s) / step), int((last - start_s) / step + 1e-6)))
        else:
            start_s = stop_s - step * max(1, min(round((stop_s - start_s) / step), int((stop_s - first) / step + 1e-6)))
        if (moved := (round(start_s, 6), round(stop_s, 6))) != tuple(window):
            self.session.send(m.ChangeSettings({"window": moved}))
