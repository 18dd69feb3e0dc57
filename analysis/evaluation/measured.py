"""The measured side of every score."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..embedding import squared_distances
from ..model import priors
from ..responses.cell import CellResponses
from ..responses.distances import as_squared, raw_distances
from ..responses.grouping import centred, group_means, rooted
from .folds import held_together

_LEAST_SPARE = 20
"""With fewer repeated trials, an amplitude's noise is taken to be the same at every size."""


def scored_distances(distance: str, responses: CellResponses) -> np.ndarray:
    """(played, played) the squared distances that a pair score is taken against.

    For χ² they are Euclidean, between the means of rooted counts. Noise then adds an amount for each row, which
    the pair score removes, so rows with one repeat and with sixty stand on one scale.
    """
    if distance != "chi2":
        return as_squared(distance, raw_distances(distance, responses))
    return squared_distances(responses.summed(rooted(responses.counts)) / responses.repeats[:, None])


class Measured:
    """The rooted responses of cells that saw the same trials. `stimulus_of_row` covers all the model's rows."""

    def __init__(self, responses: Sequence[CellResponses], stimulus_of_row: np.ndarray) -> None:
        self.responses = responses
        self.rows, self.row, self.repeats = responses[0].rows, responses[0].row, responses[0].repeats
        self.stimulus = held_together(stimulus_of_row[self.rows])
        """(played,) numbered among the played stimuli, or among the blocks of time of a few long ones."""
        self.place = np.arange(len(self.rows)) - self.stimulus.searchsorted(self.stimulus)
        """(played,) which segment of its sound each row is."""
        in_blocks = self.stimulus[-1] >= len(np.unique(stimulus_of_row[self.rows]))
        self.elapsed = self.rows - stimulus_of_row.searchsorted(stimulus_of_row[self.rows]) if in_blocks else None
        """(played,) the segments since onset, where blocks of time stand in for stimuli."""
        firsts = self.place[self.row] == 0
        self.trials, self.played = responses[0].trial[firsts], self.stimulus[self.row[firsts]]
        """(trial,) positions among all the trials, and each one's `stimulus`."""
        self.singles = np.stack([rooted(cell.counts) for cell in responses])
        """(cell, presentation, bin)."""
        self.means = group_means(self.singles, self.row)
        """(cell, played, bin)."""

    @cached_property
    def tuning(self) -> np.ndarray:
        """(cell, played, bin) `means`, less the time course that all stimuli share."""
        return centred(self.means, self.place)

    @cached_property
    def noisiness(self) -> np.ndarray:
        """(cell, played) each row's noise relative to the others'.

        A rooted count varies less where spikes are rare. How an amplitude's noise grows with its size is measured.
        """
        from scipy.optimize import nnls

        found = np.ones(self.means.shape[:2])
        for position, cell in enumerate(self.responses):
            counts = cell.counts
            if counts.any() and counts.min() >= 0 and (counts == np.rint(counts)).all():
                level = (self.repeats * cell.mean.mean(1) + counts.mean()) / (self.repeats + 1)
                found[position] = -np.expm1(-3 * level)
            elif (spare := self.repeats - 1).sum() >= _LEAST_SPARE and np.ptp(self.singles[position]):
                squares = ((self.singles[position] - self.means[position, self.row]) ** 2).sum(1)
                scatter, size = np.bincount(self.row, squares), np.linalg.norm(self.means[position], axis=1)
                powers = (size[:, None] / (size.max() + 1e-300)) ** np.arange(3)
                for _ in range(2):
                    weights = 1 / (found[position] * np.sqrt(spare.clip(1)) * (squares.mean() + 1e-300))
                    fitted = powers @ nnls(powers * (spare * weights * squares.mean())[:, None], scatter * weights)[0]
                    found[position] = fitted + 0.02 * fitted.mean() + 1e-9
        return found

    @cached_property
    def noise(self) -> np.ndarray:
        """(cell, bin, bin) the covariance of one presentation about its row's mean, at a `noisiness` of 1.

        Drift counts only as far as it differs between the rows' means. In shuffled blocks it hardly does.
        """
        again = np.flatnonzero(self.repeats[self.row] > 1)
        row, stretch = self.row[again], np.arange(len(again)) * max(len(again) // priors.STEADY_TRIALS, 1) // len(again)
        residuals = self.singles[:, again] - self.means[:, row]
        drift = group_means(residuals, stretch)[:, stretch]
        residuals -= drift
        repeated, row = np.unique(row, return_inverse=True)
        drift = group_means(drift, row)
        drift -= drift.mean(1, keepdims=True)
        quick, slow = (
            part.swapaxes(1, 2) @ part / (self.noisiness[:, repeated] @ weights)[:, None, None]
            for part, weights in ((residuals, self.repeats[repeated] - 1), (drift, 1 / self.repeats[repeated]))
        )
        return quick + slow
