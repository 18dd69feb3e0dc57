"""A Bayesian linear model with a fixed map and penalty. It needs no choosing, so guidance can use it every trial."""

from __future__ import annotations

import numpy as np

from .feature_maps import FeatureMap
from .regression import precision

_INTERCEPT = 3.0
_FEW = 2048


class Surrogate:
    """Its state is the repeats of each row, so it keeps none of its own. Variances are in units of the noise's.

    `gain` is the variance assumed of the tuning, over that of one trial's noise.
    """

    def __init__(self, general: FeatureMap, gain: float = 1.0) -> None:
        values = general.values.reshape(len(general.values), -1, general.values.shape[-1])
        values = values - values.mean((0, 1))
        self._values = np.concatenate([values, np.full((*values.shape[:2], 1), _INTERCEPT)], 2, dtype=np.float32)
        self._flat = self._values.reshape(-1, self._values.shape[2])
        self._means = self._values.mean(1)
        self._spread = self._flat.var(0)  # the features are principal components, so this is all their covariance
        self._prior = np.eye(self._flat.shape[1]) / gain

    def covariance(self, repeats: np.ndarray) -> np.ndarray:
        """That of the weights, after so many (row,) repeats."""
        rows = slice(None) if len(self._flat) <= _FEW else np.flatnonzero(repeats)
        weighted = self._values[rows] * np.sqrt(precision(repeats[rows]))[:, None, None]
        weighted = weighted.reshape(-1, self._flat.shape[1])
        return np.linalg.inv(weighted.T @ weighted + self._prior).astype(np.float32)

    def shared(self, covariance: np.ndarray, rows: slice) -> np.ndarray:
        """(row,) the covariance of each row's mean over bins with that of some `rows`, without the intercept's."""
        weights = covariance[:, :-1] @ self._means[rows, :-1].sum(0) / (rows.stop - rows.start)
        weights[-1] = 0
        return self._means @ weights.astype(np.float32)

    def variance_removed(self, covariance: np.ndarray, repeats: np.ndarray) -> np.ndarray:
        """(row,) how far one more trial of each would lower the mean variance of all responses."""
        moved = self._flat @ covariance
        variance = np.einsum("ij,ij->i", moved, self._flat).reshape(len(repeats), -1).sum(1)
        removed = (np.square(moved, out=moved) @ self._spread).reshape(len(repeats), -1).sum(1)
        return removed / (1 / (precision(repeats + 1) - precision(repeats) + 1e-9) + variance)
