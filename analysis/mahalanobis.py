"""The online model on its own, as a scikit-learn style estimator."""

from __future__ import annotations

from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..acquisition.errors import InputError
from .embedding import squared_distances
from .estimator import DistanceModel
from .features.design import Design
from .model.feature_maps import FeatureMap, FeatureMaps
from .model.fitting import distance_maps, regress_distances
from .model.metric import Metric
from .model.regression import Regression

_BANKS: WeakKeyDictionary[Design, FeatureMaps] = WeakKeyDictionary()
_REGRESSIONS: WeakKeyDictionary[Design, tuple[np.ndarray, Regression]] = WeakKeyDictionary()
_MAPS: WeakKeyDictionary[Design, tuple[FeatureMaps, list[FeatureMap]]] = WeakKeyDictionary()


class MahalanobisRegression(DistanceModel):
    """d(x, y) = (φx − φy)ᵀA(φx − φy), with features, kernel and penalty chosen from the data. It has no settings.

    After `fit`, `metric_` holds φ of the training stimuli, A and its axes. Fits to one `Design` share their maps.
    """

    def fit(
        self,
        x: Design | np.ndarray,
        y: np.ndarray,
        *,
        distances: np.ndarray | None = None,
        repeats: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        """See `DistanceModel.fit`. Nothing is tuned by folds, so `groups` is not used."""
        design = Design.of(x)
        y = np.asarray(y, float).reshape(len(y), -1)
        if len(y) != len(design) or len(y) < 2 or not np.isfinite(y).all():
            raise InputError(f"Give finite responses to two or more stimuli; there are {len(y)} for {len(design)}.")
        if design.cues is not None and design.cues.shape[1] != y.shape[1]:
            design = Design(design.feature_sets, parameters=design.parameters)
        if design not in _BANKS:
            _BANKS[design] = FeatureMaps(design)
        self.bank_ = _BANKS[design]
        rows, repeats = np.arange(len(y)), np.ones(len(y)) if repeats is None else np.asarray(repeats, float)
        if not np.array_equal(_REGRESSIONS.get(design, ((),))[0], repeats):
            _REGRESSIONS[design] = repeats, Regression(self.bank_.maps, rows, repeats)
        fit = _REGRESSIONS[design][1].fit((y if (y < 0).any() else np.sqrt(y))[None])
        self.metric_ = Metric.of(self.bank_.maps, fit)
        if distances is not None:
            self.metric_ = Metric.of(*regress_distances(distances, rows, repeats, self.metric_), rates=self.metric_)
        return self

    def transform(self, x: Design | np.ndarray) -> np.ndarray:
        """(stimulus, dimension) coordinates, whose squared Euclidean distances are the predicted ones."""
        check_is_fitted(self)
        design = Design.of(x)
        if _BANKS.get(design) is not self.bank_ and _MAPS.get(design, (None,))[0] is not self.bank_:
            _MAPS[design] = self.bank_, self.bank_.transform(design)
        maps = self.bank_.maps if _BANKS.get(design) is self.bank_ else _MAPS[design][1]
        if (rates := self.metric_.rates) is not None:
            maps = distance_maps(maps, rates.fit.predict(maps)[0], rates)
        return self.metric_.fit.predict(maps)[0]

    def predict(self, x: Design | np.ndarray, other: Design | np.ndarray | None = None) -> np.ndarray:
        return squared_distances(self.transform(x), None if other is None else self.transform(other))
