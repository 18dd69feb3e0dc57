"""A cell's expected response to any stimulus that it has not seen."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import priors
from .observed import Kind, Observed, as_counts
from .parametric import Tuning


@dataclass(frozen=True, eq=False)
class Predictor:
    """From what the regression gives for any stimuli, to their expected responses without their own parts."""

    kind: Kind
    intercept: float
    slope: float
    """These turn the regression's totals into those that held-out stimuli had."""
    least: float
    course: np.ndarray
    """(bin,) the cell's mean response."""
    tuning: Tuning | None = None
    tuning_share: float = 0.0
    """The weight of `tuning` in the totals, beside that of the regression."""

    @classmethod
    def fit(cls, observed: Observed, held_out: np.ndarray) -> Predictor:
        """From the regression's (played, bin) held-out predictions, as counts."""
        signed, bins = observed.kind == "signed", observed.counts.shape[1]
        if not len(observed.rows):
            return cls(observed.kind, 0.0, 0.0, 0.0, np.zeros(bins))
        weights = observed.exposure / (1 + priors.MISFIT * observed.exposure)
        weights /= weights.mean()
        course, guessed = weights @ observed.counts / len(weights), _summed(held_out)
        level, guessed_level = float(course.sum()), float(weights @ guessed) / len(weights)
        slope = 1.0 if signed else min(level / (guessed_level + 1e-100), 4.0)
        x, error = guessed - guessed_level, observed.totals - level - slope * (guessed - guessed_level)
        penalty = weights @ error**2 / len(x) / (priors.SLOPE_DOUBT * slope + 1e-100) ** 2
        slope = max(slope + float((weights * x) @ error / (weights @ x**2 + penalty + 1e-300)), 0.0)
        least = -np.inf if signed else 0.3 * priors.FLOOR * level
        return cls(observed.kind, level - slope * guessed_level, slope, max(least, -1e300), course)

    def regressed(self, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The regression's (row, bin) responses as counts, and the (row,) totals that they lead one to expect."""
        return self.with_totals(as_counts(self.kind, roots))

    def with_totals(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same, from responses that are counts already."""
        return counts, np.maximum(self.intercept + self.slope * _summed(counts), self.least)

    def spread_over(self, counts: np.ndarray, totals: np.ndarray, floor: float = priors.FLOOR / 2) -> np.ndarray:
        """(row, bin) with the time courses of `counts` and these `totals`. A `floor` of the mean course is mixed in."""
        if self.kind == "signed" or counts.shape[1] == 1:
            return counts + ((totals - counts.sum(1)) / counts.shape[1])[:, None]
        counts = counts + (floor * self.course + 1e-100)
        return counts * (totals / _summed(counts))[:, None]

    def tuning_shares(self, points: np.ndarray) -> np.ndarray:
        """(row,) `tuning_share`, or 0 for a stimulus that lacks a parameter."""
        return np.where(np.isfinite(points).all(1), self.tuning_share, 0.0)

    def counts(self, roots: np.ndarray, points: np.ndarray) -> np.ndarray:
        """(row, bin) from the regression's responses and the stimuli's (row, parameter) shares."""
        counts, totals = self.regressed(roots)
        if self.tuning and (placed := np.flatnonzero(self.tuning_shares(points))).size:
            totals[placed] += self.tuning_share * (self.tuning.as_fitted(points[placed])[0] - totals[placed])
        return self.spread_over(counts, totals)


def _summed(counts: np.ndarray) -> np.ndarray:
    """Over the bins. For so short an axis, a product is several times as quick as a sum."""
    return counts @ np.ones(counts.shape[1])
