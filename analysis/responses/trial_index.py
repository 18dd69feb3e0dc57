"""The trials rearranged by unit, so that one cell's spikes can be had without going through all the others'."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, repeat

import numpy as np

from ...acquisition.trials import EDGE_S, Span, Trial, spikes_between

_PAGE = 256
_LEAST_PAGE = 32


@dataclass(frozen=True, eq=False)
class UnitTrials:
    """The trials in which a unit was recorded."""

    trial: np.ndarray
    """(trial,) positions among all the trials, ascending."""
    values: np.ndarray
    """(trial,) amplitudes; 0 for spikes."""
    spike_trial: np.ndarray
    """(spike,) positions in `trial`, ascending."""
    spike_time_s: np.ndarray
    """(spike,) from onset, ascending within a trial."""

    def counts(self, start_s: np.ndarray | float, stop_s: np.ndarray | float) -> np.ndarray:
        """(trial,) the spikes in a span, which may differ between trials."""
        start_s, stop_s = (np.broadcast_to(edge, self.trial.shape)[self.spike_trial] for edge in (start_s, stop_s))
        inside = (self.spike_time_s >= start_s - EDGE_S) & (self.spike_time_s < stop_s - EDGE_S)
        return np.bincount(self.spike_trial[inside], minlength=len(self.trial))


@dataclass(frozen=True, eq=False)
class _Page:
    start: int
    """The position of its first trial."""
    values: np.ndarray
    """(unit, trial) NaN where not recorded."""
    firsts: np.ndarray
    spike_trial: np.ndarray
    spike_time_s: np.ndarray


class TrialIndex:
    """Made when first asked for, a page of trials at a time. Only a very short last page is made again."""

    def __init__(self, trials: Sequence[Trial], columns: Callable[[Trial], np.ndarray], span_s: Span) -> None:
        self._trials, self._columns, self.span_s = trials, columns, span_s
        self._pages: list[_Page] = []
        self._indexed = 0

    def unit(self, column: int, wanted: np.ndarray) -> UnitTrials:
        """One unit's trials among those that a (trial,) mask marks."""
        self._catch_up()
        values, owners, times_s = [np.empty(0)], [np.empty(0, np.uint8)], [np.empty(0)]
        starts = [0]
        for page in self._pages:
            if column >= len(page.values):
                values.append(np.full(page.values.shape[1], np.nan))
                continue
            spikes_of_unit = slice(page.firsts[column], page.firsts[column + 1])
            values.append(page.values[column])
            owners.append(page.spike_trial[spikes_of_unit])
            starts.append(page.start)
            times_s.append(page.spike_time_s[spikes_of_unit])
        values, owners = (
            np.concatenate(values),
            np.concatenate(owners) + np.repeat(starts, [len(part) for part in owners]),
        )
        kept = np.isfinite(values) & wanted
        spikes = kept[owners]
        return UnitTrials(
            np.flatnonzero(kept), values[kept], (np.cumsum(kept) - 1)[owners[spikes]], np.concatenate(times_s)[spikes]
        )

    def _catch_up(self) -> None:
        if self._indexed < len(self._trials):
            short = self._pages and self._indexed - self._pages[-1].start < _LEAST_PAGE
            for start in range(self._pages.pop().start if short else self._indexed, len(self._trials), _PAGE):
                self._pages.append(self._page(start, self._trials[start : start + _PAGE]))
            self._indexed = len(self._trials)

    def _page(self, start: int, trials: Sequence[Trial]) -> _Page:
        runs = [
            (self._columns(run[0]), run) for run in (list(alike) for _, alike in groupby(trials, lambda t: t.units))
        ]
        units, timed = max(columns.max(initial=-1) for columns, _ in runs) + 1, trials[0].spikes is not None
        values, position = np.full((len(trials), units), np.nan, np.float32 if timed else float), 0
        start_s, stop_s = self.span_s
        parts = [(np.empty(0, np.uint8), np.empty(0), np.empty(0, np.uint16))]
        for columns, run in runs:
            if (spiking := np.flatnonzero([trial.spikes is not None for trial in run])).size:
                owner, times_s, unit = spikes_between([run[at] for at in spiking], start_s, repeat(stop_s))
                parts.append(((position + spiking).astype(np.uint8)[owner], times_s, columns.astype(np.uint16)[unit]))
            values[position : position + len(run), columns] = 0
            for trial in run:
                if trial.values is not None:
                    values[position, columns] = trial.values
                if trial.recorded is not None:
                    values[position, columns[~trial.recorded]] = np.nan
                position += 1
        owners, times_s, unit = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(unit, kind="stable")
        firsts = unit.take(order).searchsorted(np.arange(units + 1, dtype=np.uint16))
        return _Page(start, values.T, firsts, owners.take(order), times_s.take(order))
