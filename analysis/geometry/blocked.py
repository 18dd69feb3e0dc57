"""Parameters that were played one value after another, so that drift may pass for their effect."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..model import priors
from ..model.base import ResponseModel
from ..model.order import Order
from ..snapshot import Direction
from .parameter_effects import kind_of


def blocked_parameters(model: ResponseModel) -> np.ndarray:
    """(parameter,) whether each had its values in blocks, or in one sweep, among the trials that count."""
    data, found = model.data, np.zeros(len(model.basis.parameters), bool)
    rows = data.rows.stimulus.searchsorted(data.played()[data.counted()])
    for position, shares in enumerate(model.basis.shares[rows].T if len(found) else ()):
        values, played = np.unique(shares[np.isfinite(shares)], return_inverse=True)
        found[position] = len(values) > 1 and Order(played, values[:, None]).confounded
    return found


def allowing_for_drift(direction: Direction, blocked: np.ndarray) -> Direction:
    """With the lower bound of its effect less what drift could have made, if it moves a `blocked` parameter."""
    if not (effect := direction.effect) or not direction.pattern[blocked].any():
        return direction
    effect = replace(effect, low=min(effect.low, max(1 - (1 - effect.low) * priors.UNSEEN_DRIFT, 0)))
    if direction.kind != "sensitive" or kind_of(effect) == "sensitive":
        return replace(direction, effect=effect)
    curve = direction.curve and replace(direction.curve, best=None, width=None)
    return replace(direction, kind="untested", effect=effect, curve=curve)
