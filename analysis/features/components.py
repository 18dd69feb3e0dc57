"""Principal components that other stimuli can be projected on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..embedding import principal_coordinates


@dataclass(frozen=True, eq=False)
class Components:
    """The mean of some arrays, and the leading ways in which they vary."""

    mean: np.ndarray
    patterns: np.ndarray
    """(component, ...) of unit length, each shaped as `mean`."""

    @classmethod
    def fit(cls, values: np.ndarray, count: int) -> Components:
        """At most `count`, from (row, ...) values."""
        flat = values.reshape(len(values), -1)
        scores = principal_coordinates(flat, count)[0]
        patterns = (scores / (scores**2).sum(0)).T @ (flat - flat.mean(0))
        return cls(values.mean(0), patterns.reshape(len(patterns), *values.shape[1:]))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """(row, component)."""
        return (values - self.mean).reshape(len(values), -1) @ self.patterns.reshape(-1, self.mean.size).T
