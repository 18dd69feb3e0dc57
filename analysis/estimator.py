"""The interface that every distance model has."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from .features.design import Design


class DistanceModel(BaseEstimator, ABC):
    """A scikit-learn style estimator of the distance between the responses to two stimuli."""

    @abstractmethod
    def fit(
        self,
        x: Design | np.ndarray,
        y: np.ndarray,
        *,
        distances: np.ndarray | None = None,
        repeats: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        """Learn from the stimuli `x` and their mean responses `y`, shaped (stimulus, bin).

        `distances` are the measured ones, (stimulus, stimulus): by default χ² between the rows of `y`, or squared
        differences where some are negative. `repeats` are the trials behind each mean. Rows with equal `groups`,
        the segments of one sound, stay together in any inner folds.
        """

    @abstractmethod
    def predict(self, x: Design | np.ndarray, other: Design | np.ndarray | None = None) -> np.ndarray:
        """Distances, (len(x), len(other)), from `x` to `other`, which is by default `x` itself."""
