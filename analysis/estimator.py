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
        """Learn from stimuli and their mean responses.

        Parameters
        ----------
        x : Design or ndarray, shape (stimulus, feature)
            The stimuli.
        y : ndarray, shape (stimulus, bin)
            Mean spike counts, or amplitudes.
        distances : ndarray, shape (stimulus, stimulus), optional
            The measured distances: by default χ² between the rows of `y`, or squared differences where some are
            negative.
        repeats : ndarray, shape (stimulus,), optional
            The trials behind each mean.
        groups : ndarray, shape (stimulus,), optional
            Rows with equal groups, the segments of one sound, stay together in any inner folds.

        Returns
        -------
        self
            Fitted.
        """

    @abstractmethod
    def predict(self, x: Design | np.ndarray, other: Design | np.ndarray | None = None) -> np.ndarray:
        """The distances between the responses to two sets of stimuli.

        Parameters
        ----------
        x : Design or ndarray, shape (stimulus, feature)
            The stimuli of the rows.
        other : Design or ndarray, shape (stimulus, feature), optional
            The stimuli of the columns; by default `x`.

        Returns
        -------
        ndarray, shape (len(x), len(other))
            On the squared scale.
        """
