"""What the thesis's methods have in common: checked inputs, and fitting many cells to the same stimuli at once."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from ...acquisition.errors import InputError
from ..estimator import DistanceModel
from ..features.design import Design
from ..responses.distances import mean_distances

INNER_FOLDS = 5

Model = TypeVar("Model", bound=DistanceModel)


@dataclass(frozen=True, eq=False)
class Target:
    """What one cell gives a model to learn from: the arguments of `DistanceModel.fit`."""

    y: np.ndarray
    distances: np.ndarray | None = None
    repeats: np.ndarray | None = None
    default: bool = False
    """`distances` are the default ones, given only to save time. The online model then works from `y` instead."""

    @cached_property
    def measured(self) -> np.ndarray:
        """(stimulus, stimulus) the distances given, or else the default ones."""
        return mean_distances("chi2", self.y) if self.distances is None else self.distances


class Method(DistanceModel):
    """A distance model whose work on the stimuli alone is done once for any number of cells."""

    n_features_in_: int

    def fit(
        self,
        x: Design | np.ndarray,
        y: np.ndarray,
        *,
        distances: np.ndarray | None = None,
        repeats: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        self._fit_all([self], Design.of(x), [Target(y, distances, repeats)], groups)
        return self

    def predict(self, x: Design | np.ndarray, other: Design | np.ndarray | None = None) -> np.ndarray:
        return predict_cells([self], x, other)[0]

    def _fit_all(self, models: Sequence[Self], x: Design, targets: Sequence[Target], groups: np.ndarray | None) -> None:
        groups = np.arange(len(x)) if groups is None else np.asarray(groups)
        if len(x) < 2 or groups.shape != (len(x),):
            raise InputError(f"Give two or more stimuli and one group for each, not {len(x)} and {groups.size}.")
        self._learn(models, x, [_checked(target, len(x)) for target in targets], groups)
        for model in models:
            model.n_features_in_ = x.raw.shape[1]

    @abstractmethod
    def _learn(self, models: Sequence[Any], x: Design, targets: Sequence[Target], groups: np.ndarray) -> None:
        """Set the learned attributes of each of `models`, which have this one's settings, from its target."""

    @abstractmethod
    def _between(self, models: Sequence[Any], a: Design, b: Design) -> Sequence[np.ndarray] | np.ndarray:
        """The distances, (len(a), len(b)), of each of `models`, which were fitted together. `b` may be `a` itself."""


def fit_cells(
    model: Model, x: Design | np.ndarray, targets: Sequence[Target], groups: np.ndarray | None = None
) -> list[Model]:
    """A fitted copy of `model` for each cell: what `fit` gives, to its tolerance, sharing the work on the stimuli.

    Parameters
    ----------
    model : DistanceModel
        The unfitted estimator, which is left as it is.
    x : Design or ndarray, shape (stimulus, feature)
        The stimuli that all the cells saw.
    targets : sequence of Target
        Each cell's mean responses, (stimulus, bin).
    groups : ndarray, shape (stimulus,), optional
        Rows with equal groups, the segments of one sound, stay together in any inner folds.

    Returns
    -------
    list of DistanceModel
        One for each target.
    """
    x = Design.of(x)
    models: list = [clone(model) for _ in targets]
    if isinstance(model, Method):
        model._fit_all(models, x, targets, groups)
    else:
        for copy, target in zip(models, targets, strict=True):
            distances = None if target.default else target.distances
            copy.fit(x, target.y, distances=distances, repeats=target.repeats, groups=groups)
    return models


def predict_cells(
    models: Sequence[DistanceModel], x: Design | np.ndarray, other: Design | np.ndarray | None = None
) -> np.ndarray:
    """(cell, len(x), len(other)) the predictions of models from one call of `fit_cells`."""
    first, a = models[0], Design.of(x)
    b = None if other is None else Design.of(other)
    if not isinstance(first, Method):
        return np.array([model.predict(a, b) for model in models])
    check_is_fitted(first)
    for side in (a, a if b is None else b):
        if side.raw.shape[1] != first.n_features_in_:
            raise InputError(
                f"The model learned from {first.n_features_in_} features; give those, not {side.raw.shape[1]}."
            )
    found = np.asarray(first._between(models, a, a if b is None else b), float)
    if b is None:
        found = (found + found.swapaxes(1, 2)) / 2
        found[:, np.arange(len(a)), np.arange(len(a))] = 0
    return found


def inner_folds(groups: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(stimulus,) the fold, of up to five, in which each is held out for tuning. Equal `groups` stay together."""
    names, group = np.unique(groups, return_inverse=True)
    if len(names) < 2:
        return (
            np.arange(len(groups)) * INNER_FOLDS // len(groups)
        )  # one long sound: neighbouring segments stay together
    return (rng.permutation(len(names)) % INNER_FOLDS)[group]


def choices(name: str, values: float | Sequence[float], zero: bool = False) -> tuple[float, ...]:
    """A setting given as one number or several to tune among, all above 0, or at least 0 if `zero` is allowed."""
    found = np.atleast_1d(np.asarray(values, float))
    if not found.size or not np.isfinite(found).all() or (found < 0).any() or not (zero or found.all()):
        raise InputError(f"{name} must be one or more numbers {'from' if zero else 'above'} 0; it is {values!r}.")
    return tuple(found.tolist())


@dataclass(frozen=True, eq=False)
class Scaling:
    """Centres the features and scales them all alike, so that two training stimuli are on average 1 apart."""

    centre: np.ndarray
    size: float

    @classmethod
    def of(cls, x: np.ndarray) -> Scaling:
        size = float(np.sqrt(2 * x.var(0, dtype=float).sum()))
        return cls(x.mean(0, dtype=float), size if size > 1e-12 * np.abs(x).max(initial=0) else 1.0)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.centre) / self.size


def _checked(target: Target, count: int) -> Target:
    y = np.asarray(target.y, float)
    y = y[:, None] if y.ndim == 1 else y
    if y.ndim != 2 or len(y) != count or not np.isfinite(y).all():
        raise InputError(f"Give finite responses shaped ({count}, bin), a row for each stimulus; these are {y.shape}.")
    distances = None if target.distances is None else np.asarray(target.distances, float)
    if distances is not None and (distances.shape != (count, count) or not np.isfinite(distances).all()):
        raise InputError(f"Give finite distances shaped ({count}, {count}); these are {distances.shape}.")
    return Target(y, distances, target.repeats, target.default)
