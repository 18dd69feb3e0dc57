"""One cell's responses, a presentation at a time."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ..features.rows import Rows
from .sums import binned
from .trial_index import UnitTrials


@dataclass(frozen=True, eq=False)
class CellResponses:
    """A presentation is one showing of one row of the model: a trial, or one segment of a trial."""

    rows: np.ndarray
    """(played,) the played rows of the model, ascending. Measured distances and `mean` follow this order."""
    row: np.ndarray
    """(presentation,) positions in `rows`, in the order played."""
    counts: np.ndarray
    """(presentation, bin) spike counts, or amplitudes in one bin."""
    spike_presentation: np.ndarray | None = None
    """(spike,) ascending. None for amplitudes."""
    spike_time_s: np.ndarray | None = None
    """(spike,) from the start of the response window, ascending within a presentation."""
    duration_s: float | None = None
    """The length of the response window."""
    trial: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    """(presentation,) positions among all the experiment's trials, ascending. Empty if they have none."""

    @cached_property
    def repeats(self) -> np.ndarray:
        """(played,) presentations of each."""
        return np.bincount(self.row, minlength=len(self.rows))

    @cached_property
    def mean(self) -> np.ndarray:
        """(played, bin) the mean counts."""
        return self.summed(self.counts) / self.repeats[:, None]

    def summed(self, values: np.ndarray) -> np.ndarray:
        """(played, bin) sums of (presentation, bin) values."""
        bins = values.shape[1]
        slots = (self.row[:, None] * bins + np.arange(bins)).ravel()
        return np.bincount(slots, values.ravel(), len(self.rows) * bins).reshape(-1, bins)

    def only(self, kept: np.ndarray) -> CellResponses:
        """The presentations marked in a (presentation,) mask."""
        rows, row = np.unique(self.rows[self.row[kept]], return_inverse=True)
        trial = self.trial[kept] if len(self.trial) else self.trial
        if self.spike_presentation is None or self.spike_time_s is None:
            return CellResponses(rows, row, self.counts[kept], trial=trial)
        spikes = kept[self.spike_presentation]
        owners = (np.cumsum(kept) - 1)[self.spike_presentation[spikes]]
        return CellResponses(rows, row, self.counts[kept], owners, self.spike_time_s[spikes], self.duration_s, trial)


def responses_of(trials: UnitTrials, played: np.ndarray, rows: Rows, edges_s: np.ndarray | None) -> CellResponses:
    """A unit's trials as presentations, given every trial's stimulus. `edges_s` is None for amplitudes."""
    first, last = (rows.stimulus.searchsorted(played[trials.trial], side) for side in ("left", "right"))
    segments = last - first
    ends = np.cumsum(segments)
    found, row = np.unique(np.arange(segments.sum()) + np.repeat(last - ends, segments), return_inverse=True)
    if edges_s is None:
        return CellResponses(found, row, trials.values[:, None], trial=trials.trial)
    starts_s, bins = np.unique(rows.start_s), len(edges_s) - 1
    spike, segment, slot = binned(trials.spike_time_s, starts_s, edges_s)
    trial = trials.spike_trial[spike]
    presentation = (ends - segments)[trial] + segment
    kept = np.flatnonzero(segment < segments[trial])
    kept = kept[np.argsort(presentation[kept], kind="stable")]
    counts = np.bincount(presentation[kept] * bins + slot[kept], minlength=len(row) * bins).reshape(-1, bins)
    times_s = (trials.spike_time_s[spike[kept]] - starts_s[segment[kept]] - edges_s[0]).clip(0)
    duration_s, shown = float(edges_s[-1] - edges_s[0]), np.repeat(trials.trial, segments)
    return CellResponses(found, row, counts.astype(float), presentation[kept], times_s, duration_s, shown)
