"""A cell's learned metric."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .feature_maps import FeatureMap
from .regression import Fit, apply


@dataclass(frozen=True, eq=False)
class Metric:
    """d(x, y) = (φx − φy)ᵀ A (φx − φy), with A = WWᵀ, so A is positive semi-definite by construction."""

    maps: Sequence[FeatureMap]
    fit: Fit
    """Of this one cell."""
    response: np.ndarray
    """(row, bin) the fitted response, on the scale that it was fitted on."""
    scale: float = 1.0
    """Brings the distances to the scale of χ²."""
    rates: Metric | None = None
    """The fit of the cell's own response, where this one's dimensions are not response bins."""

    @classmethod
    def of(cls, maps: Sequence[FeatureMap], fit: Fit, rates: Metric | None = None) -> Metric:
        """From one cell's fit."""
        return cls(maps, fit, fit.predict(maps)[0], rates=rates)

    @cached_property
    def coordinates(self) -> np.ndarray:
        """(row, bin) whose squared Euclidean distances are the learned ones: φW, centred."""
        return (self.response - self.response.mean(0)) * (self.scale * bool(self.fit.weights))

    @property
    def features(self) -> np.ndarray:
        """φ, (row, feature): the maps that the cell's data gave any weight to, side by side."""
        rows = len(self.response)
        return np.hstack([np.empty((rows, 0)), *(self.maps[k].values.reshape(rows, -1) for k in self.fit.weights)])

    @property
    def weights(self) -> np.ndarray:
        """W, (feature, bin). A tied filter stands once for each bin."""
        bins = self.response.shape[1]
        blocks = [np.kron(np.eye(bins), w[0][:, None]) if w.ndim == 2 else w[0] for w in self.fit.weights.values()]
        return np.vstack([np.empty((0, bins)), *blocks]) * self.scale

    @property
    def matrix(self) -> np.ndarray:
        """A, (feature, feature)."""
        return (weights := self.weights) @ weights.T

    @property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """A's non-zero eigenvalues, descending, and its eigenvectors as the columns of a (feature, axis) array."""
        vectors, singular, _ = np.linalg.svd(self.weights, full_matrices=False)
        kept = singular > 1e-8 * singular.max(initial=0)
        return singular[kept] ** 2, vectors[:, kept]

    @cached_property
    def shares(self) -> dict[int, float]:
        """Each map's share of the fitted variance, by its position."""
        parts = {
            position: apply(self.maps[position].values, weights)[0] for position, weights in self.fit.weights.items()
        }
        shares = {position: max(float(np.vdot(part, self.coordinates)), 0) for position, part in parts.items()}
        return {position: share / sum(shares.values()) for position, share in shares.items() if share}
