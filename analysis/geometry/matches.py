"""The stimuli that a cell is expected to treat as it does a reference, and how sure that is."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...acquisition.errors import InputError
from ..features.rows import Rows
from ..model.base import ResponseModel
from ..model.metric import Metric


@dataclass(frozen=True)
class Match:
    """A stimulus that is expected to lie near a reference in response.

    Attributes
    ----------
    stimulus : str
    distance : float
        The root of the expected squared distance to the reference, as a share of that of all the allowed stimuli.
    low, high : float
        The 95% interval of the true distance, on the same scale.
    """

    stimulus: str
    distance: float
    low: float
    high: float


def expected_distances(metrics: Sequence[Metric], rows: Rows, reference: int) -> tuple[np.ndarray, np.ndarray]:
    """(stimulus,) the squared distance of each posterior mean from a stimulus's, and what uncertainty adds to it.

    Their sum is the expected squared distance. Segmented sounds are compared segment by segment, as far as both last.
    """
    firsts = np.flatnonzero(np.diff(rows.stimulus, prepend=-1))
    segment = np.arange(len(rows)) - firsts[rows.stimulus]
    compared = np.flatnonzero(segment < np.count_nonzero(rows.stimulus == reference))
    against, owner = firsts[reference] + segment[compared], rows.stimulus[compared]
    apart, doubt = np.zeros((2, len(compared)))
    for metric in metrics:
        apart += ((metric.coordinates[compared] - metric.coordinates[against]) ** 2).sum(1)
        doubt += metric.scatter[compared] + metric.scatter[against]
    doubt[owner == reference] = 0
    return np.bincount(owner, apart) / np.bincount(owner), np.bincount(owner, doubt) / np.bincount(owner)


def matches(model: ResponseModel, cells: Sequence[int], reference: int, count: int, choices: np.ndarray) -> list[Match]:
    """The `count` nearest of the stimuli at the positions `choices`, nearest first. The reference is never one."""
    from scipy.special import chndtrix

    choices, ids = np.setdiff1d(choices, reference), model.data.stimuli.ids
    if not 1 <= count <= len(choices):
        raise InputError(
            f"{count} matches cannot be chosen from {len(choices)} other stimuli. Ask for 1 or more, or allow more."
        )
    metrics = model.metrics(cells)
    apart, doubt = (part[choices] for part in expected_distances(metrics, model.data.rows, reference))
    if not np.isfinite(typical := (apart + doubt).mean()):
        raise InputError("Too few stimuli were played to predict matches. Play at least three different ones first.")
    if typical < 1e-30:
        raise InputError(
            "The responses have never differed, so no stimulus is nearer than another. Choose another cell."
        )
    best = np.argsort(apart + doubt, kind="stable")[:count]
    spread = np.concatenate([metric.coordinates.var(0) for metric in metrics]) + 1e-150
    dimensions = spread.sum() ** 2 / (spread @ spread)
    each = np.maximum(doubt[best], 1e-6 * apart[best] + 1e-150) / dimensions
    low, high = np.sqrt(chndtrix([[0.025], [0.975]], dimensions, apart[best] / each) * each / typical)
    if dimensions < 2:  # along one axis, two responses may truly be the same
        low[apart[best] < 1.96**2 * each] = 0
    distances = np.sqrt((apart + doubt)[best] / typical)
    return [Match(ids[k], *map(float, values)) for k, *values in zip(choices[best], distances, low, high, strict=True)]
