"""The trials rearranged by unit, so that one cell's spikes can be had without going through all the others'."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...acquisition.trials import EDGE_S, Span, Trial

_PAGE = 128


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
    values: np.ndarray
    """(unit, trial) NaN where not recorded."""
    firsts: np.ndarray
    spike_trial: np.ndarray
    spike_time_s: np.ndarray


class TrialIndex:
    """Made when first asked for, a page of trials at a time. Full pages are never made again."""

    def __init__(self, trials: Sequence[Trial], columns: Callable[[Trial], np.ndarray], span_s: Span) -> None:
        self._trials, self._columns, self.span_s = trials, columns, span_s
        self._pages: list[_Page] = []
        self._indexed = 0

    def unit(self, column: int, wanted: np.ndarray) -> UnitTrials:
        """One unit's trials among those that a (trial,) mask marks."""
        self._catch_up()
        values, owners, times_s = [np.empty(0)], [np.empty(0, int)], [np.empty(0)]
        for number, page in enumerate(self._pages):
            if column >= len(page.values):
                values.append(np.full(page.values.shape[1], np.nan))
                continue
            spikes_of_unit = slice(page.firsts[column], page.firsts[column + 1])
            values.append(page.values[column])
            owners.append(page.spike_trial[spikes_of_unit].astype(int) + number * _PAGE)
            times_s.append(page.spike_time_s[spikes_of_unit])
        values, owners = np.concatenate(values), np.concatenate(owners)
        kept = np.isfinite(values) & wanted
        spikes = kept[owners]
        return UnitTrials(
            np.flatnonzero(kept), values[kept], (np.cumsum(kept) - 1)[owners[spikes]], np.concatenate(times_s)[spikes]
        )

    def _catch_up(self) -> None:
        if self._indexed < len(self._trials):
            del self._pages[self._indexed // _PAGE :]
            for first in range(len(self._pages) * _PAGE, len(self._trials), _PAGE):
                self._pages.append(self._page(self._trials[first : first + _PAGE]))
            self._indexed = len(self._trials)

    def _page(self, trials: Sequence[Trial]) -> _Page:
        columns = [self._columns(trial) for trial in trials]
        units = max(places.max(initial=-1) for places in columns) + 1
        values = np.full((units, len(trials)), np.nan, float if trials[0].spikes is None else np.float16)
        unit, times_s = [], []
        for position, (trial, places) in enumerate(zip(trials, columns, strict=True)):
            found = 0 if trial.values is None else trial.values
            values[places, position] = found if trial.recorded is None else np.where(trial.recorded, found, np.nan)
            spikes = None if trial.spikes is None else trial.between(*self.span_s)
            unit.append(places[spikes.unit].astype(np.uint16) if spikes else np.empty(0, np.uint16))
            times_s.append(spikes.times_s if spikes else np.empty(0))
        owners = np.repeat(np.arange(len(trials), dtype=np.uint8), [len(spikes) for spikes in unit])
        order = np.argsort(unit := np.concatenate(unit), kind="stable")
        firsts = np.r_[0, np.cumsum(np.bincount(unit, minlength=units))]
        return _Page(values, firsts, owners[order], np.concatenate(times_s)[order])
