"""The two baselines, which learn nothing about what the stimuli do to the cell."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from ..features.design import Design
from .base import Method, Target


class Euclidean(Method):
    """The squared distance between the raw features: the thesis's "naive" distance."""

    def _learn(self, models: Sequence[Self], x: Design, targets: Sequence[Target], groups: np.ndarray) -> None:
        """There is nothing to learn."""

    def _between(self, models: Sequence[Self], a: Design, b: Design) -> list[np.ndarray]:
        return [cdist(a.raw, b.raw, "sqeuclidean")] * len(models)


class Blind(Method):
    """Ignores a new stimulus: its distance to a training stimulus is that one's mean distance to the others.

    Training stimuli are recognised by their features. The prediction is a term for one stimulus plus a term for the
    other, so the pair score is 0, while the thesis's row score can be high.
    """

    positions_: dict[bytes, int]
    shares_: np.ndarray

    def _learn(self, models: Sequence[Self], x: Design, targets: Sequence[Target], groups: np.ndarray) -> None:
        positions: dict[bytes, int] = {}
        where = [positions.setdefault(key, len(positions)) for key in _keys(x)]
        for model, target in zip(models, targets, strict=True):
            means = target.measured.sum(1) / (len(x) - 1)
            known = np.bincount(where, means) / np.bincount(where)
            model.positions_, model.shares_ = positions, np.append(known, means.mean()) - means.mean() / 2

    def _between(self, models: Sequence[Self], a: Design, b: Design) -> list[np.ndarray]:
        left, right = ([self.positions_.get(key, -1) for key in _keys(side)] for side in (a, b))
        return [model.shares_[left][:, None] + model.shares_[right] for model in models]


def _keys(x: Design) -> list[bytes]:
    return [row.tobytes() for row in np.asarray(x.raw, float)]
