"""The rows of the model: stimuli, or the segments of long sounds."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows of the model: the stimuli, or where long sounds are cut up, their segments."""

    ids: tuple[str, ...]
    stimulus: np.ndarray
    """(row,) positions in the stimuli's ids, ascending."""
    start_s: np.ndarray
    """(row,) where each segment starts in its sound; 0 for whole stimuli."""
    segmented: bool
    segment_s: float = 0.0
    """The length of a segment; 0 for whole stimuli."""

    def __len__(self) -> int:
        return len(self.ids)

    def by_stimulus(self, values: np.ndarray, mean: bool = True) -> np.ndarray:
        """(stimulus, ...) the means of (row, ...) values over each stimulus's segments, or else their sums."""
        if not self.segmented:
            return values
        firsts = np.flatnonzero(np.diff(self.stimulus, prepend=-1))
        return (np.add.reduceat(values, firsts).T / (np.diff(firsts, append=len(self)) if mean else 1)).T

    def of_stimuli(self, first: int, stop: int) -> Rows:
        """The rows of the stimuli from `first` up to `stop`, as if there were no others."""
        chosen = slice(*self.stimulus.searchsorted([first, stop]))
        return replace(self, ids=self.ids[chosen], stimulus=self.stimulus[chosen] - first, start_s=self.start_s[chosen])
