"""The linear receptive field that the thesis compares itself with (Kliper 2013, section 3.3.5)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np

from ..features.design import Design
from ..responses.distances import as_squared, mean_distances
from .base import Method, Target, choices, inner_folds

PENALTY_GRID = tuple(np.logspace(-5, 1, 13).tolist())


class ReceptiveField(Method):
    """Ridge regression from stimulus to response, scored through the distances between its predicted responses.

    For sounds it is one spectrotemporal filter, applied to the spectrogram before each response bin. Otherwise each
    bin has its own weights on the raw features. `distance` names the response distance. `penalty`, in units of the
    features' total sum of squares, is a number or several to choose among by the error on five inner folds.

    Attributes
    ----------
    coef_, intercept_
        (feature, output) and (output,): one output for sounds, else one for each bin.
    penalty_
        The chosen penalty.
    """

    coef_: np.ndarray
    intercept_: np.ndarray
    penalty_: float
    tied_: bool
    floor_: float

    def __init__(self, distance: str = "chi2", penalty: float | Sequence[float] = PENALTY_GRID, seed: int = 0) -> None:
        self.distance = distance
        self.penalty = penalty
        self.seed = seed

    def predict_responses(self, x: Design | np.ndarray) -> np.ndarray:
        """(stimulus, bin) in the units of the responses learned from, and not below 0 unless some of those were."""
        return self._responses(self._inputs(Design.of(x)))

    def _inputs(self, x: Design) -> np.ndarray:
        lagged = x.lagged if self.tied_ else None
        return x.raw if lagged is None else lagged

    def _responses(self, inputs: np.ndarray) -> np.ndarray:
        linear = inputs.reshape(-1, inputs.shape[-1]) @ self.coef_.astype(np.result_type(inputs, np.float32))
        return np.maximum((linear + self.intercept_).reshape(len(inputs), -1), self.floor_)

    def _learn(self, models: Sequence[Self], x: Design, targets: Sequence[Target], groups: np.ndarray) -> None:
        penalties = np.array(sorted(choices("penalty", self.penalty), reverse=True))
        y = np.stack([target.y for target in targets], 1)
        fold, inputs = inner_folds(groups, np.random.default_rng(self.seed)), x.raw
        lagged = x.lagged
        tied = lagged is not None and lagged.shape[1] == y.shape[2]
        if lagged is not None and tied:
            fold, inputs = np.repeat(fold, y.shape[2]), lagged.reshape(-1, lagged.shape[2])
            y = y.swapaxes(1, 2).reshape(-1, len(targets), 1)
        centre = inputs.mean(0, dtype=float)
        inputs, basis = inputs - centre, None
        if inputs.shape[1] > len(inputs):
            basis = np.linalg.qr(inputs.T)[0]
            inputs = inputs @ basis
        ridges = penalties * max((inputs**2).sum(), 1e-12 * (centre**2).sum(), 1e-100)
        flat, scatter = y.reshape(len(y), -1), inputs.T @ inputs
        errors = np.zeros((len(penalties), len(targets)))
        for number in np.unique(fold):
            held = fold == number
            known, asked = inputs[~held], inputs[held]
            shift, level = known.mean(0), flat[~held].mean(0)
            values, vectors = np.linalg.eigh(scatter - asked.T @ asked - len(known) * np.outer(shift, shift))
            along, asked = vectors.T @ (known.T @ (flat[~held] - level)), (asked - shift) @ vectors
            for position, ridge in enumerate(ridges):
                missed = asked @ (along / (np.maximum(values, 0) + ridge)[:, None]) + level - flat[held]
                errors[position] += (missed**2).sum(0).reshape(len(targets), -1).sum(1)
        values, vectors = np.linalg.eigh(scatter)
        along = (vectors.T @ (inputs.T @ (flat - flat.mean(0)))).reshape(len(values), len(targets), -1)
        for cell, (model, best) in enumerate(zip(models, errors.argmin(0), strict=True)):
            weights = vectors @ (along[:, cell] / (np.maximum(values, 0) + ridges[best])[:, None])
            model.coef_ = weights if basis is None else basis @ weights
            model.intercept_ = y[:, cell].mean(0) - centre @ model.coef_
            model.penalty_, model.tied_ = float(penalties[best]), tied
            model.floor_ = 0.0 if y[:, cell].min() >= 0 else -np.inf

    def _between(self, models: Sequence[Self], a: Design, b: Design) -> list[np.ndarray]:
        left, right = self._inputs(a), self._inputs(b)
        return [model._distances(model._responses(left), model._responses(right)) for model in models]

    def _distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        name = "euclidean" if self.distance == "chi2" and self.floor_ < 0 else self.distance
        return as_squared(name, mean_distances(name, a, b))
