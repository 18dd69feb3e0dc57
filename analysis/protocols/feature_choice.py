"""Giving every method the feature sets that the online model has.

The thesis's methods take one vector of features, and cannot weigh sets against each other as that model does. So each
cell's training stimuli choose one for them: a single set, a single parameter, or all sets together.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..estimator import DistanceModel
from ..features.design import Design
from ..mahalanobis import MahalanobisRegression
from ..methods.base import Scaling, Target
from ..methods.baselines import Blind, Euclidean

TOGETHER = "all sets"
_OF_THE_SOUND = {"cepstrum", "spectrogram"}
_MOST_COMPONENTS, _MOST_ROWS, _MOST_PARAMETERS = 64, 500, 6
_PENALTIES = np.logspace(-3, 1.5, 10)


@dataclass(frozen=True, eq=False)
class Offer:
    """Features for some of a batch's cells."""

    name: str
    cells: np.ndarray
    design: Design
    """Of all the rows."""


class FeatureChoice:
    """What each method is given, for cells with these `targets` on the `train` rows of `x`."""

    def __init__(self, x: Design, train: np.ndarray, targets: Sequence[Target], thesis: bool) -> None:
        cells, sets = np.arange(len(targets)), {} if thesis else _varying_sets(x, train)
        self._whole = [Offer(TOGETHER, cells, x)]
        self.plain = Offer(next(iter(x.feature_sets)), cells, x)
        """What needs no choice, for baselines that are to learn nothing."""
        self._chosen = [self.plain]
        if not sets:
            return
        candidates = dict(sets)
        if len(sets) > 1:
            candidates[TOGETHER] = np.hstack(list(sets.values()))
        self.plain = Offer(list(candidates)[-1], cells, Design({"features": list(candidates.values())[-1]}))
        if "parameters" in sets and 1 < len(names := dict.fromkeys(x.parameters)) <= _MOST_PARAMETERS:
            candidates |= {f"parameter {name}": sets["parameters"][:, np.array(x.parameters) == name] for name in names}
        few = np.arange(len(train))[:: -(-len(train) // _MOST_ROWS)]
        responses = np.stack([np.reshape(target.y, (len(train), -1))[few] for target in targets])
        errors = [_held_out_errors(values[train[few]], responses) for values in candidates.values()]
        best, self._chosen = np.array(list(candidates))[np.argmin(errors, 0)], []
        for name in dict.fromkeys(best.tolist()):
            # For a sound's own sets, the receptive field has a better form: one filter that slides along the sound.
            cues = x.cues if _OF_THE_SOUND.issuperset(sets if name == TOGETHER else [name]) else None
            design = Design({name: _reduced(candidates[name], train[few])}, cues)
            self._chosen.append(Offer(name, cells[best == name], design))

    def offers(self, model: DistanceModel) -> list[Offer]:
        """Between them they cover every cell."""
        if isinstance(model, MahalanobisRegression):
            return self._whole
        return [self.plain] if isinstance(model, Blind | Euclidean) else self._chosen


def _varying_sets(x: Design, train: np.ndarray) -> Mapping[str, np.ndarray]:
    """Each on one scale. Those that are alike for all the training rows teach nothing."""
    sets = dict(x.feature_sets) | ({} if x.earlier is None else {"earlier cells": x.earlier.reshape(len(x), -1)})
    return {name: Scaling.of(values[train])(values) for name, values in sets.items() if np.ptp(values[train], 0).any()}


def _held_out_errors(features: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """(cell,) the least leave-one-out error of linear or Gaussian ridge regression on (cell, row, bin) responses."""
    rooted = np.where(responses.min((1, 2), keepdims=True) < 0, responses, np.sqrt(np.abs(responses)))
    y, features = np.hstack(list(rooted - rooted.mean(1, keepdims=True))), Scaling.of(features)(features)
    products, errors = features @ features.T, []
    squared = np.diag(products)[:, None] + np.diag(products) - 2 * products
    for kernel in (products, np.exp(-1.5 * squared)):
        values, vectors = np.linalg.eigh(kernel + 1)
        along = vectors.T @ y
        for penalty in _PENALTIES:
            scaled = vectors / (np.maximum(values, 0) + penalty)
            missed = scaled @ along / (scaled * vectors).sum(1, keepdims=True)
            errors.append(np.square(missed).sum(0).reshape(len(responses), -1).sum(1))
    return np.min(errors, 0)


def _reduced(features: np.ndarray, train: np.ndarray) -> np.ndarray:
    """The training rows' leading principal components, where there are many features."""
    if features.shape[1] <= _MOST_COMPONENTS:
        return features
    known = features[train] - features[train].mean(0)
    values, vectors = np.linalg.eigh(known @ known.T)
    kept = np.flatnonzero(values > 1e-9 * values[-1])[::-1][:_MOST_COMPONENTS]
    return features @ (known.T @ vectors[:, kept] / np.sqrt(values[kept]))
