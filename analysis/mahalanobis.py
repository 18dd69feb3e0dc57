"""The online model on its own, as a scikit-learn style estimator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..acquisition.errors import InputError
from ..acquisition.stimuli import Stimuli
from .embedding import squared_distances
from .features import rows_of
from .features.design import Design
from .features.extraction import Features
from .features.rows import Rows
from .methods.base import Method, Target
from .model.feature_maps import FeatureMaps
from .model.metric import DistanceMetric, Metric
from .model.observed import Observed
from .model.posterior import Inputs, Posterior
from .model.regression import Regression


class MahalanobisRegression(Method):
    """d(x, y) = (φx − φy)ᵀA(φx − φy), with features, kernel and penalty chosen from the data. It has no settings.

    It is the model of an `Experiment`, for one cell without borrowing. The columns of a plain array are parameters.
    A row that equals one training row is that stimulus, and has its own part.

    Attributes
    ----------
    metric_ : Metric
        φ of the training stimuli, A and its axes.
    """

    metric_: Metric

    def transform(self, x: Design | np.ndarray) -> np.ndarray:
        """Points whose squared Euclidean distances are the predicted ones.

        Parameters
        ----------
        x : Design or ndarray, shape (stimulus, feature)

        Returns
        -------
        ndarray, shape (stimulus, dimension)
        """
        check_is_fitted(self)
        if (columns := (design := Design.of(x)).raw.shape[1]) != self.n_features_in_:
            raise InputError(f"The model learned from {self.n_features_in_} features; give those, not {columns}.")
        return self._placed([self], design)[0]

    def _learn(self, models: Sequence[Any], x: Design, targets: Sequence[Target], groups: np.ndarray) -> None:
        if x.cues is not None and x.cues.shape[1] != targets[0].y.shape[1]:
            x = replace(x, cues=None)
        keys, features = _keys(x), Features.fit(*_as_stimuli(x), None) if x.shares is None and x.parameters else None
        x = features.transform(*_as_stimuli(x)) if features else x
        feature_maps, regressions = FeatureMaps(x), {}
        inputs, known = Inputs.of(x, feature_maps.maps), {}
        for row, key in enumerate(keys):
            known[key] = -1 if key in known else row
        for model, target in zip(models, targets, strict=True):
            repeats = np.ones(len(x)) if target.repeats is None else np.asarray(target.repeats, float)
            if repeats.shape != (len(x),) or not (repeats >= 1).all():
                raise InputError(f"Give the repeats of each of the {len(x)} stimuli, as numbers from 1.")
            observed = Observed.of_means(target.y, repeats)
            if (key := repeats.tobytes()) not in regressions:
                regressions[key] = Regression(inputs.maps, observed.rows, repeats)
            posterior = Posterior(observed, inputs, regressions[key].fit(observed.roots[None]))
            by_rates = target.distances is None or target.default
            model.metric_ = (
                Metric(posterior) if by_rates else DistanceMetric(posterior, partial(np.asarray, target.measured))
            )
            model._features, model._feature_maps, model._known = features, feature_maps, known

    def _between(self, models: Sequence[Any], a: Design, b: Design) -> Sequence[np.ndarray]:
        firsts = self._placed(models, a)
        return list(map(squared_distances, firsts, firsts if b is a else self._placed(models, b)))

    def _placed(self, models: Sequence[Any], x: Design) -> list[np.ndarray]:
        first = models[0]
        rows = np.array([first._known.get(key, -1) for key in _keys(x)], int)
        x = first._features.transform(*_as_stimuli(x)) if first._features else x
        inputs = Inputs.of(x, first._feature_maps.transform(x))
        places = [model.metric_.placement.coordinates(inputs.maps, inputs.points) for model in models]
        for model, points in zip(models, places, strict=True):
            points[rows >= 0] = model.metric_.coordinates[rows[rows >= 0]]
        return places


def _as_stimuli(x: Design) -> tuple[Stimuli, Rows]:
    """Those whose parameters are the columns of a plain array."""
    stimuli = Stimuli(tuple(map(str, range(len(x)))), parameters=dict(zip(x.parameters, x.raw.T, strict=True)))
    return stimuli, rows_of(stimuli, 0)


def _keys(x: Design) -> list[bytes]:
    """What tells each row from any other stimulus."""
    return [row.tobytes() for row in np.hstack([values[:, :256] for values in x.feature_sets.values()])]
