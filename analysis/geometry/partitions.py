"""Dividing stimuli: into the thesis's high and low (Kliper 2013, section 2.2.3), or by the learned distance."""

from __future__ import annotations

import numpy as np

from ..embedding import principal_coordinates, squared_distances
from ..model import priors

MOST_FOUND = 8
_LEAST_SHARE = 0.03
_SAMPLE = 400


def threshold(level: np.ndarray) -> float:
    """The level that best splits the values in two: the exact two-means cut."""
    ordered = np.sort(level) - level.mean()
    below = np.arange(1, len(level))
    if not len(below) or ordered[-1] - ordered[0] <= 1e-12 * abs(level).max():
        return np.inf
    cut = int((np.cumsum(ordered)[:-1] ** 2 / (below * below[::-1])).argmax())
    return float(ordered[cut : cut + 2].mean() + level.mean())


def high_low(level: np.ndarray) -> np.ndarray:
    """(row,) 1 for a high response and 0 for a low one."""
    return (level > threshold(level)).astype(int)


def k_sets(coordinates: np.ndarray, level: np.ndarray, count: int) -> np.ndarray:
    """(row,) labels by k-means, numbered by rising mean `level`. There are fewer sets where rows coincide."""
    points = principal_coordinates(coordinates, 12)[0]
    if not points.shape[1]:
        return np.zeros(len(points), int)
    sample = points[:: len(points) // 2000 + 1]
    labels = np.zeros(len(sample), int)
    centres = sample.mean(0, keepdims=True)
    for new in range(1, count):  # split the widest set along its own first axis, then settle all the sets
        widest = np.bincount(labels, ((sample - centres[labels]) ** 2).sum(1)).argmax()
        along = principal_coordinates(sample[labels == widest], 1)[0]
        if not along.shape[1]:
            break
        labels[np.flatnonzero(labels == widest)[along[:, 0] > 0]] = new
        for _ in range(25):
            members = labels == np.arange(new + 1)[:, None]
            centres = members @ sample / members.sum(1, keepdims=True).clip(1)
            before, labels = labels, squared_distances(sample, centres).argmin(1)
            if (before == labels).all():
                break
    labels = np.unique(squared_distances(points, centres).argmin(1), return_inverse=True)[1]
    return np.argsort(np.argsort(np.bincount(labels, level) / np.bincount(labels)))[labels]


def tight_sets(coordinates: np.ndarray, scatter: np.ndarray, level: np.ndarray, noise: float) -> np.ndarray:
    """(row,) labels of the groups that surely lie close together, numbered by rising mean `level`; -1 for the rest.

    `scatter` is (row,) the expected squared error of the `coordinates`, and `noise` the variance of one trial's.
    """
    labels = np.full(len(coordinates), -1)
    if not np.isfinite(scatter).all() or not np.ptp(coordinates, axis=0).any():
        return labels
    spread = coordinates.var(0).sum() + scatter.mean()
    room = np.clip(priors.SET_NOISE_REACH * noise, priors.SET_LEAST_REACH * spread, priors.SET_REACH * spread) - scatter
    sure = np.flatnonzero(room > 0)
    if len(sure) < 2:
        return labels
    sample = coordinates[sure[:: len(sure) // _SAMPLE + 1]]
    near = (squared_distances(sample) <= room[sure[:: len(sure) // _SAMPLE + 1]]).astype(np.float32)
    left, found = np.ones(len(sample), np.float32), 0
    while found < MOST_FOUND and left.any():
        best = near[((near @ left) * left).argmax()] * left > 0
        inside = ((coordinates[sure] - sample[best].mean(0)) ** 2).sum(1) <= room[sure]
        members, sure_left = sure[inside & (labels[sure] < 0)], ~inside[:: len(sure) // _SAMPLE + 1]
        if len(members) < max(2 + (len(labels) > 20), _LEAST_SHARE * len(sure)):
            break
        labels[members], found, left = found, found + 1, left * sure_left
    placed = labels >= 0
    ranks = (
        np.argsort(np.argsort(np.bincount(labels[placed], level[placed]) / np.bincount(labels[placed])))
        if found
        else []
    )
    return np.r_[ranks, -1].astype(int)[labels]


def adjusted_rand(a: np.ndarray, b: np.ndarray) -> float:
    """Agreement between two labellings over what chance gives; 0 where either has a single set."""
    return rand_indices(a, b)[1] if np.ptp(a) and np.ptp(b) else 0.0


def rand_indices(a: np.ndarray, b: np.ndarray, skipped: int = 0) -> tuple[float, float]:
    """The Rand index of two labellings, plain and adjusted for chance, without the pairs among the first `skipped`."""

    def together(labels: np.ndarray) -> float:
        whole, left_out = np.bincount(labels), np.bincount(labels[:skipped])
        return float(whole @ (whole - 1) - left_out @ (left_out - 1))

    pairs, in_a, in_b, in_both = map(together, (0 * a, a, b, a * (b.max() + 1) + b))
    chance = in_a * in_b / pairs
    room = (in_a + in_b) / 2 - chance
    return 1 - (in_a + in_b - 2 * in_both) / pairs, (in_both - chance) / room if room else 1.0
