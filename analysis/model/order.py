"""The order in which stimuli were played, and what it could pass off as tuning."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from ..embedding import principal_coordinates
from ..responses.grouping import group_means, occurrences
from . import priors

_MOST_AXES = 6


class Order:
    """A sequence of presentations. A run is one stimulus played once, or several times on end.

    `stimulus` is (presentation,), numbered from 0 with none missing, and `features` is (stimulus, feature).
    """

    def __init__(self, stimulus: np.ndarray, features: np.ndarray) -> None:
        self.stimulus, self._features = stimulus, features
        self.starts = np.flatnonzero(np.diff(stimulus, prepend=-1))
        """(run,) the first presentation of each."""
        self.lengths = np.diff(self.starts, append=len(stimulus))
        self.run_stimulus = stimulus[self.starts]
        self.earlier = occurrences(self.run_stimulus)
        """(run,) how many runs of the same stimulus came before."""

    def first(self, count: int) -> Order:
        """That of the first presentations."""
        if count >= len(self.stimulus):
            return self
        played, stimulus = np.unique(self.stimulus[:count], return_inverse=True)
        return Order(stimulus, self._features[played])

    @cached_property
    def blocked(self) -> bool:
        """Most stimuli had all their repeats on end."""
        return bool(np.median(self.lengths) >= 2 and np.median(np.bincount(self.run_stimulus)) < 2)

    @cached_property
    def confounded(self) -> bool:
        """The stimuli were blocked, or played once in the order of a feature, so drift looks like tuning."""
        if self.blocked or len(self.starts) < 8 or np.median(np.bincount(self.run_stimulus)) >= 2:
            return self.blocked
        features = self._features[self.run_stimulus, : 2 * _MOST_AXES]
        return bool(
            ((np.diff(features, axis=0) ** 2).mean(0) < 0.3 * features.var(0))[np.ptp(features, axis=0) > 0].any()
        )

    @cached_property
    def cyclic(self) -> bool:
        """The stimuli came round again and again in one order."""
        before, after = self.run_stimulus[:-1], self.run_stimulus[1:]
        successor = np.zeros(self.stimulus.max() + 1, int)
        successor[before] = after
        return bool(len(self.starts) >= 2 * len(successor) > 2 and (successor[before] == after).mean() >= 0.9)

    def run_means(self, values: np.ndarray) -> np.ndarray:
        """(cell, run, ...) from (cell, presentation, ...)."""
        if len(self.starts) == len(self.stimulus):
            return values
        return group_means(values, np.repeat(np.arange(len(self.starts)), self.lengths))

    @cached_property
    def exposures(self) -> np.ndarray:
        """(run, kind) how much of the same stimulus, and of similar ones, came just before: from 0 towards 1."""
        features = self._features[:, np.ptp(self._features, axis=0) > 0].astype(float)
        if features.shape[1] > 2 * _MOST_AXES:
            features = principal_coordinates(features, _MOST_AXES)[0]
        points = ((features - features.mean(0)) / features.std(0))[self.stimulus].astype(np.float32)
        found = np.zeros(
            (len(points), 1 + len(priors.ADAPTATION_WIDTHS) * (points.shape[1] + 1), len(priors.ADAPTATION_DECAYS)),
            np.float32,
        )
        for lag in range(1, min(priors.ADAPTATION_TRIALS + 1, len(points))):
            apart = (points[lag:] - points[:-lag]) ** 2
            apart = np.column_stack([apart, apart.sum(1) / max(points.shape[1], 1)])
            same = self.stimulus[lag:] == self.stimulus[:-lag]
            near = np.column_stack([same, *(np.exp(apart / (-2 * width**2)) for width in priors.ADAPTATION_WIDTHS)])
            found[lag:] += near[:, :, None] * (priors.ADAPTATION_DECAYS ** (lag - 1)).astype(np.float32)
        return self.run_means(-np.expm1(-0.3 * found.reshape(1, len(points), -1)))[0].astype(float)
