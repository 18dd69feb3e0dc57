"""General pairwise relations (Kliper 2013, equations 3.22 to 3.24)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from ...acquisition.errors import check_choice
from ..features.design import Design
from .pair_regression import KERNELS, PairRegression
from .pairs import Pairs


class PairwiseRelations(PairRegression):
    """s(a, b) = Σ (νᵢ − ν̂ᵢ) k(a, xᵢ₁) k(b, xᵢ₂): a similarity that depends on where a pair is, not only on a − b.

    It learns the inner products that the measured distances imply, −½ JDJ, from each pair in both orders, and
    predicts the distance s(a, a) + s(b, b) − 2 s(a, b). The kernels and settings are those of `DistanceRegression`.
    """

    _rbf_gammas = (0.4, 1.6, 6.4)  # its kernel is on stimuli, not differences, and is not squared

    def similarity(self, x: Design | np.ndarray, other: Design | np.ndarray | None = None) -> np.ndarray:
        """(len(x), len(other)) equation 3.24."""
        a, b = (self._towards(Design.of(side), self.gamma_) for side in (x, x if other is None else other))
        return self._weighed(a, self.dual_coef_ * self.target_scale_) @ b.T

    def _sample(self, groups: np.ndarray) -> Pairs:
        check_choice("kernel", self.kernel, KERNELS)
        return Pairs.sample(groups, self.most_pairs, self.seed, selves=True)

    def _values(self, distances: np.ndarray, pairs: Pairs) -> np.ndarray:
        means = distances.mean(1)
        return (means[pairs.first] + means[pairs.second] - means.mean() - distances[pairs.first, pairs.second]) / 2

    def _gram(self, x: np.ndarray, pairs: Pairs, gamma: float) -> np.ndarray:
        used, where = np.unique([pairs.first, pairs.second], return_inverse=True)
        first, second = where.reshape(2, -1)
        k = self._kernel(x[used], x[used], gamma)
        crossed = k[first].take(second, 1)
        return (k[first].take(first, 1) * k[second].take(second, 1) + crossed * crossed.T) / 2

    def _kernel(self, a: np.ndarray, b: np.ndarray, gamma: float) -> np.ndarray:
        if self.kernel == "rbf":
            return np.exp(-np.minimum(gamma * cdist(a, b, "sqeuclidean"), 20))  # subnormal numbers are slow
        return a @ b.T if self.kernel == "linear" else (1 + gamma * a @ b.T) ** 2

    def _towards(self, x: Design, gamma: float) -> np.ndarray:
        return self._kernel(self.scaling_(x.raw), self.stimuli_, gamma)

    def _weighed(self, kernel: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """`kernel` times the symmetric matrix that has each pair's weight shared between its two orders."""
        first, second = self.pairs_.first, self.pairs_.second
        where = np.concatenate([first, second]), np.concatenate([second, first])
        return kernel @ csr_array((np.tile(weights / 2, 2), where), shape=(len(self.stimuli_),) * 2)

    def _between(self, models: Sequence[Self], a: Design, b: Design) -> np.ndarray:
        found = np.empty((len(models), len(a), len(b)))
        for gamma, cells, weights in self._by_width(models):
            left, right = self._towards(a, gamma), self._towards(b, gamma)
            selves = [weights @ (k[:, self.pairs_.first] * k[:, self.pairs_.second]).T for k in (left, right)]
            for cell, cell_weights, self_left, self_right in zip(cells, weights, *selves, strict=True):
                found[cell] = self_left[:, None] + self_right - 2 * self._weighed(left, cell_weights) @ right.T
        return found
