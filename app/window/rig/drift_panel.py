"""Baseline and gain over time, the cells that drifted or were lost, and the exclusion of trials and cells."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...charts import Colour, Layer
from ...live import messages as m
from ...ui import (
    Area,
    Cells,
    Column,
    Elided,
    Empty,
    Form,
    Line,
    Number,
    Panel,
    Plot,
    Points,
    Rule,
    Session,
    Span,
    Table,
    button,
    column,
    plain_tip,
    row,
    split,
)
from .keys import exclude_cells

if TYPE_CHECKING:
    from ....analysis.drift import Flag, TrialRates
    from ....analysis.snapshot import Raster

_TONES: dict[str, Colour] = {"lost": "bad", "drift": "warning", "unrecorded": "muted", "excluded": "muted"}


class StabilityPanel(Panel):
    id = "stability"
    title = "Stability"
    help = "Gain compares repeats of the same stimuli. Drag the shaded stretch over trials to exclude them."
    watches = (m.Status, Cells, m.Shown)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.table, self.verdict = Table("stability"), Elided()
        self.table.chosen.connect(session.select_cells)
        self.baseline, self.gain = Plot("baseline", zoom="x"), Plot("gain", zoom="x")
        for plot in (self.baseline, self.gain):
            plot.span_moved.connect(self._dragged)
        self.trials = Form(across=True, first=("Trials", Number(1, 1, 1)), last=("to", Number(1, 1, 1)))
        self.trials.changed.connect(self._typed)
        self.exclude = button("Exclude", lambda: self._exclude(True), "Leave these trials out, for every cell.")
        self.include = button("Include", lambda: self._exclude(False), "Take these trials back.")
        self.cell = button("Exclude cell", lambda: exclude_cells(session), "Leave it out of guidance and scores (X).")
        self.undo = button("Undo", lambda: session.send(m.Undo()))
        plots = column(self.verdict, split(self.baseline, self.gain))
        self.add(row(self.trials, self.exclude, self.include, None, self.cell, self.undo))
        self.add(split(self.table, plots, shares=(2, 7)), 1)
        self._stretch: tuple[int, int] | None = None
        """The trials that the user marked, from 1."""
        self._drawn: tuple[object, ...] = ()
        self._listed: tuple[object, ...] = ()

    def refresh(self) -> None:
        if not self.session.status:
            self._stretch, self._drawn, self._listed = None, (), ()
        status, units = self.session.need(m.Status), self.session.cells.units
        if not status.trials:
            raise Empty("No trials yet.")
        self.set_subject(self.session.cells.name)
        self.cell.setText("Include cell" if units and status.excluded_units.issuperset(units) else "Exclude cell")
        self.cell.setEnabled(bool(units))
        self.undo.setEnabled(bool(status.undo))
        self.undo.setToolTip(plain_tip(status.undo))
        if (listed := (status.flags, status.units, status.excluded_units)) != self._listed:
            self._listed = listed
            self._list(status)
        shown = self.session.get(m.Shown)
        raster = shown.snapshot.raster if shown and shown.snapshot and shown.snapshot.units == units else None
        if (drawn := (raster, units, self._stretch, status.flags, status.excluded_trials)) != self._drawn:
            self._drawn = drawn
            self.table.select(units)
            self._draw_cells(status, units, raster)

    def _list(self, status: m.Status) -> None:
        units = sorted(status.units, key=lambda unit: unit not in status.flags)
        flags = [None if unit in status.excluded_units else status.flags.get(unit) for unit in units]
        states = [
            "excluded" if unit in status.excluded_units else flag.kind if flag else ""
            for unit, flag in zip(units, flags, strict=True)
        ]
        tips = [flag.text if flag else "" for flag in flags]
        self.table.fill(
            [Column("Flag", states, tips=tips, colours=[*map(_TONES.get, states)]), Column("Cell", units)], units
        )

    def _draw_cells(self, status: m.Status, units: tuple[str, ...], raster: Raster | None) -> None:
        from ....analysis.drift import time_course

        count = status.trials
        flag = next((status.flags[unit] for unit in units if unit in status.flags), None)
        first, last = self._stretch or (flag.trial + 1 if flag else count, count)
        self._show_stretch(first, last, count)
        if raster is None:
            self.verdict.say("Counting spikes…" if units else "Select a cell.", "muted")
            self.baseline.say("")
            self.gain.say("")
            return
        self.verdict.say(*((flag.text, "bad" if flag.kind == "lost" else "warning") if flag else ("No flag.", "muted")))
        course = time_course(rates := _rates(raster), rates.units)
        trial = course.trial + 1

        def draw(plot: Plot, name: str, values: np.ndarray, least: float, *more: Layer) -> None:
            top = 1.1 * np.nanmax(values, initial=least)
            marks = [*_marks(status.excluded_trials, flag, top), Span(first - 0.5, last + 0.5, movable=True), *more]
            ranges = {"x_range": (0.5 - count / 50, 0.5 + count * 1.02), "y_range": (-top / 30, top)}
            plot.draw(*marks, Line(trial, values), Points(trial, values, size=5), x="Trial", y=name, **ranges)

        if np.isfinite(course.baseline_hz).any():
            draw(self.baseline, "Baseline (spikes/s)", course.baseline_hz, 1)
        else:
            unit = "spikes/s" if rates.spikes else "amplitude"
            draw(self.baseline, f"Mean response ({unit})", course.response, 1e-9)
        if np.isfinite(course.gain).any():
            draw(self.gain, "Gain (1 = usual)", course.gain, 1.5, Rule(y=1))
        else:
            self.gain.say("Gain needs stimuli that were played again later, and a response to them.")

    def _show_stretch(self, first: int, last: int, count: int) -> None:
        self.trials.blockSignals(True)
        for field, value in zip(self.trials.fields.values(), (first, last), strict=True):
            if not field.hasFocus():
                field.setMaximum(count)
                field.put(value)
        self.trials.blockSignals(False)

    def _dragged(self, start: float, stop: float) -> None:
        if status := self.session.status:
            first, last = np.clip([round(start + 0.5), round(stop - 0.5)], 1, status.trials).tolist()
            self._stretch, self._drawn = (first, max(first, last)), ()
            for field in self.trials.fields.values():
                field.clearFocus()
            self.redraw()

    def _typed(self) -> None:
        self._stretch = self.trials["first"], self.trials["last"]
        self.redraw()

    def _exclude(self, excluded: bool) -> None:
        first, last = sorted(self.trials.values().values())
        self._stretch = first, last
        self.session.send(m.Exclude(tuple(range(first - 1, last)), excluded=excluded))


def _rates(raster: Raster) -> TrialRates:
    """The selection as one unit, unrecorded in the trials that its raster leaves out."""
    from ....analysis.drift import TrialRates

    stimulus = np.zeros(raster.trial.max(initial=0) + 1, int)
    response, baseline_hz = np.full((2, len(stimulus), 1), np.nan)
    stimulus[raster.trial] = raster.stimulus
    response[raster.trial, 0], baseline_hz[raster.trial, 0] = raster.response.clip(0), raster.baseline_hz
    return TrialRates(0, ("selected",), stimulus, response, baseline_hz, spikes=raster.span_s is not None)


def _marks(excluded: frozenset[int], flag: Flag | None, top: float) -> list[Layer]:
    """The excluded stretches, and the trial from which a flag holds."""
    marks: list[Layer] = [Rule(x=flag.trial + 0.5, colour="warning")] if flag else []
    if excluded:
        trials = np.array(sorted(excluded)) + 1
        breaks = np.diff(trials) > 1
        starts, stops = trials[np.r_[True, breaks]] - 0.5, trials[np.r_[breaks, True]] + 0.5
        x = np.column_stack([starts, starts, stops, stops, starts * np.nan]).ravel()
        y = np.tile([-top, top, top, -top, np.nan], len(starts))
        marks.append(Area(x, y, name="excluded", colour="bad", opacity=0.2))
    return marks
