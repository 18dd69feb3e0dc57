"""Distance regression (Kliper 2013, equations 3.14 to 3.21)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np

from ...acquisition.errors import check_choice
from ..embedding import squared_distances
from ..features.design import Design
from .pair_regression import KERNELS, PairRegression
from .pairs import Pairs

_FEW_FEATURES = 200
_FEW_CELLS = 6
_LARGEST_EXPONENT = 300
_CHUNK = 64_000
"""Kernel values made at a time: what fits in a processor's cache."""


class DistanceRegression(PairRegression):
    """d(a, b) = Σ (νᵢ − ν̂ᵢ) k(a − b, zᵢ)², over the differences zᵢ of training pairs, with no bias term.

    The `kernel` k is "linear" (z·z′), "poly" ((1 + γ z·z′)²) or "rbf" (exp(−γ‖z − z′‖²)). Its square is averaged
    over z and −z, which makes d symmetric and equals training on each pair in both orders. As in the thesis,
    nothing keeps a prediction from being negative. See `PairRegression` for the settings and learned attributes.
    """

    @property
    def matrix_(self) -> np.ndarray:
        """(feature, feature) the linear kernel's A (equation 3.11), so that d = zᵀAz in the features' own units."""
        if self.kernel != "linear":
            raise AttributeError("Only the linear kernel has a matrix A.")
        z = _differences(self.stimuli_, self.pairs_) / self.scaling_.size
        return (z.T * self.dual_coef_) @ z * self.target_scale_

    @property
    def psd_matrix_(self) -> np.ndarray:
        """(feature, feature) the positive semi-definite matrix nearest to A: its negative eigenvalues made 0."""
        values, vectors = np.linalg.eigh(self.matrix_)
        return (vectors * np.maximum(values, 0)) @ vectors.T

    def _sample(self, groups: np.ndarray) -> Pairs:
        check_choice("kernel", self.kernel, KERNELS)
        return Pairs.sample(groups, self.most_pairs, self.seed)

    def _values(self, distances: np.ndarray, pairs: Pairs) -> np.ndarray:
        return distances[pairs.first, pairs.second]

    def _gram(self, x: np.ndarray, pairs: Pairs, gamma: float) -> np.ndarray:
        z = _differences(x, pairs)
        lengths = (z**2).sum(1)
        return self._squared_kernel(z @ z.T, lengths, lengths, gamma)

    def _squared_kernel(self, products: np.ndarray, left: np.ndarray, right: np.ndarray, gamma: float) -> np.ndarray:
        """½ k(z, z′)² + ½ k(−z, z′)² from z·z′, which is overwritten, and the squared lengths of z and z′."""
        if self.kernel == "linear":
            return np.square(products, out=products)
        if self.kernel == "poly":
            products *= gamma
            np.square(products, out=products)
            products += 3
            np.square(products, out=products)
            return np.subtract(products, 8, out=products)  # 1 + 6t² + t⁴, the even terms of (1 + t)⁴
        products *= 4 * gamma
        base = (-2 * gamma * left - np.log(2, dtype=left.dtype))[:, None] - 2 * gamma * right
        near, far = base + products, np.subtract(base, products, out=base)
        for exponent in (near, far):
            np.exp(np.maximum(exponent, -30, out=exponent), out=exponent)  # subnormal numbers are slow
        return np.add(near, far, out=near)

    def _between(self, models: Sequence[Self], a: Design, b: Design) -> np.ndarray:
        left, right = self.scaling_(a.raw), self.scaling_(b.raw)
        kind = np.float32 if self.tolerance >= 1e-3 else np.float64
        z = _differences(self.stimuli_, self.pairs_)
        along, lengths, apart = (left @ z.T, right @ z.T), (z**2).sum(1), squared_distances(left, right)
        found = np.empty((len(models), len(left), len(right)))
        step = max(_CHUNK // len(z), 1)
        for gamma, cells, weights in self._by_width(models):
            if self.kernel == "linear" and z.shape[1] <= _FEW_FEATURES:  # aᵀAa + bᵀAb − 2 aᵀAb needs no kernel values
                for cell, cell_weights in zip(cells, weights, strict=True):
                    pulled_left, pulled_right = (side @ (z.T * cell_weights @ z) for side in (left, right))
                    diagonal = (pulled_left * left).sum(1)[:, None] + (pulled_right * right).sum(1)
                    found[cell] = diagonal - 2 * pulled_left @ right.T
                continue
            largest = 4 * gamma * max(np.abs(side).max(initial=0) for side in along)
            if len(cells) <= _FEW_CELLS and (self.kernel != "rbf" or largest < _LARGEST_EXPONENT):
                for cell, cell_weights in zip(cells, weights, strict=True):
                    found[cell] = self._factored(*along, apart, lengths, gamma, cell_weights)
                continue
            scales = np.abs(weights).max(1, keepdims=True) + 1e-300
            weights, p, q, between, own = (x.astype(kind) for x in (weights / scales, *along, apart, lengths))
            for row in range(len(left)):
                for start in range(0, len(right), step):
                    part = slice(start, start + step)
                    kernel = self._squared_kernel(p[row] - q[part], between[row, part], own, gamma)
                    found[cells, row, part] = weights @ kernel.T * scales
        return found

    def _factored(
        self, p: np.ndarray, q: np.ndarray, apart: np.ndarray, lengths: np.ndarray, gamma: float, weights: np.ndarray
    ) -> np.ndarray:
        """(a, b) one cell's sum of `_squared_kernel` over the pairs, from a·z and b·z, each (stimulus, pair).

        The kernel of p − q is a short sum of terms in p times terms in q, so its values need never be listed.
        """
        if self.kernel == "rbf":
            p, q, weights = np.exp(4 * gamma * p), np.exp(4 * gamma * q), weights * np.exp(-2 * gamma * lengths) / 2
            return np.exp(-2 * gamma * apart) * ((p * weights) @ (1 / q).T + (weights / p) @ q.T)
        if self.kernel == "linear":
            return (p**2 @ weights)[:, None] + q**2 @ weights - 2 * (p * weights) @ q.T
        p, q = gamma * p, gamma * q
        p2, q2 = p**2, q**2
        ends = ((1 + p2 * (6 + p2)) @ weights)[:, None] + (q2 * (6 + q2)) @ weights
        return ends - 4 * (p * (3 + p2) * weights) @ q.T + 6 * (p2 * weights) @ q2.T - 4 * (p * weights) @ (q * q2).T


def _differences(x: np.ndarray, pairs: Pairs) -> np.ndarray:
    return x[pairs.first] - x[pairs.second]
