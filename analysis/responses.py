"""One cell's responses, a presentation at a time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np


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

    @cached_property
    def repeats(self) -> np.ndarray:
        """(played,) presentations of each."""
        return np.bincount(self.row, minlength=len(self.rows))

    @cached_property
    def mean(self) -> np.ndarray:
        """(played, bin) the mean counts."""
        sums = np.zeros((len(self.rows), self.counts.shape[1]))
        np.add.at(sums, self.row, self.counts)
        return sums / self.repeats[:, None]
