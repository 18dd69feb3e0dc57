"""Every trial's total response of every unit, from which guidance can fit any number of leading trials."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..model.growth import SpareRows
from ..model.parametric import Kind, PointSums
from ..model.slow_gain import slow_gains
from ..responses.data import ResponseData
from . import constants


@dataclass(frozen=True, eq=False)
class History:
    """Some leading trials. It never changes, so another thread may work on it."""

    rows: np.ndarray
    """(trial,) the position of each trial's stimulus."""
    totals: np.ndarray
    """(trial, unit) counts in the window, or amplitudes; NaN where the unit was not recorded."""
    usable: np.ndarray
    """(trial,) whether the trial counts."""

    def __len__(self) -> int:
        return len(self.rows)

    def first(self, count: int) -> History:
        return History(self.rows[:count], self.totals[:count], self.usable[:count])

    def present(self, cells: Sequence[int]) -> np.ndarray:
        """(cell,) false for one that has lately responded, or been recorded, far less often than it used to."""
        answered, lately = (np.abs(self.totals) > 0)[self.usable][:, list(cells)], constants.LOST_RESPONSES
        lost, total = np.zeros(len(cells), bool), answered.sum(0)
        while lately < len(answered):
            found = answered[-lately:].sum(0)
            expected = (total - found) * lately / (len(answered) - lately)
            lost |= (expected >= constants.LOST_RESPONSES) & (found < constants.LOST_SHARE * expected)
            lately += lately // 2
        return ~lost

    def sums(self, blend: Blend, points: np.ndarray) -> tuple[PointSums, Kind]:
        """What a fit needs, given the (stimulus, parameter) shares."""
        values = blend.of(self.totals)
        counted = self.usable & np.isfinite(values)
        rows, values = self.rows[counted], values[counted]
        kind = "signed" if (values < 0).any() else "amplitudes" if (values % 1).any() else "counts"
        gains = np.ones(len(rows)) if kind == "signed" else slow_gains(rows, np.flatnonzero(counted), values)
        sums = (np.bincount(rows, weights, len(points)) for weights in (values, values**2 / gains, None, gains))
        return PointSums(points, *sums), kind


@dataclass(frozen=True)
class Blend:
    """One cell's response, or a weighted mean of several cells'."""

    cells: tuple[int, ...]
    weights: tuple[float, ...] = (1.0,)

    def of(self, totals: np.ndarray) -> np.ndarray:
        """(trial,) from (trial, unit). It is NaN where under half of the weight was recorded."""
        if len(self.cells) == 1:
            return totals[:, self.cells[0]].astype(float)
        values, weights = totals[:, self.cells], np.array(self.weights)
        recorded = np.isfinite(values) @ weights / weights.sum()
        return np.nan_to_num(values) @ weights / np.where(recorded >= 0.5, recorded, np.nan)


class HistoryKeeper:
    """Counts each trial once, when guidance first needs it."""

    def __init__(self, data: ResponseData) -> None:
        self._data, self._spare = data, SpareRows()
        self._history = History(np.empty(0, int), np.empty((0, 0), np.float32), np.empty(0, bool))
        self._usable = self.usable

    @property
    def usable(self) -> tuple[frozenset[int], object]:
        """What decides which trials count: the exclusions, and the reference levels of the conditions."""
        return self._data.excluded_trials, self._data.conditions.reference

    def current(self) -> History:
        data, (rows, totals, usable) = self._data, vars(self._history).values()
        if (more_units := len(data.units) - totals.shape[1]) > 0:
            totals = np.pad(totals, ((0, 0), (0, more_units)), constant_values=np.nan)
        if self._usable != self.usable:
            self._usable, usable = self.usable, usable[:0]
        if new := data.trials[len(rows) :]:
            more = np.full((len(new), len(data.units)), np.nan, np.float32)
            for row, trial in zip(more, new, strict=True):
                if trial.values is not None:
                    values = trial.values
                else:
                    start_s, stop_s = data.span_s(trial.stimulus)  # of a sound that is cut up, the mean segment counts
                    values = np.bincount(trial.between(start_s, stop_s).unit, minlength=len(trial.units))
                    values = values * ((data.settings.span_s[1] - start_s) / (stop_s - start_s))
                row[data.columns(trial)] = (
                    values if trial.recorded is None else np.where(trial.recorded, values, np.nan)
                )
            totals = self._spare.joined("totals", totals, more)
            rows = self._spare.joined("rows", rows, np.array([data.stimuli.positions[t.stimulus] for t in new]))
        counted = [data.counts(position) for position in range(len(usable), len(rows))]
        self._history = History(rows, totals, self._spare.joined("usable", usable, np.array(counted, bool)))
        return self._history
