"""How predicted distances are compared with measured ones."""

from typing import Any

import numpy as np

LEAST_HELD_OUT = 8
"""A pair score needs at least this many held-out stimuli."""


def chi_square(a: np.ndarray, b: np.ndarray | None = None) -> np.ndarray:
    """χ² distances, (..., m, n), between mean responses shaped (..., m, bin) and (..., n, bin)."""
    b = a if b is None else b
    total = np.zeros((*a.shape[:-1], b.shape[-2]))
    for slot in range(a.shape[-1]):
        x, y = a[..., :, None, slot], b[..., None, :, slot]
        total += (x - y) ** 2 / np.maximum(x + y, 1e-12)
    return total / 2


def unit_ranks(values: np.ndarray) -> np.ndarray:
    """Ranks along the last axis, centred and scaled to length 1, so a dot product is Spearman's correlation."""
    size = values.shape[-1]
    if not values.size:
        return np.zeros(values.shape)
    lines = values.reshape(-1, size)
    order = (lines.argsort(1) + size * np.arange(len(lines))[:, None]).ravel()  # ties share a rank: any order will do
    ordered, fresh = lines.ravel()[order], np.ones(values.size + 1, bool)
    np.not_equal(ordered[1:], ordered[:-1], out=fresh[1:-1])
    fresh[::size] = True
    places = np.tile(np.arange(size) - (size - 1) / 2, len(lines))
    if not fresh.all():
        edges = np.flatnonzero(fresh)
        runs = np.diff(edges)
        places = np.repeat(places[edges[:-1]] + (runs - 1) / 2, runs)
    ranks = np.empty(values.shape)
    ranks.ravel()[order] = places
    return ranks / np.maximum(np.sqrt(np.einsum("...i,...i", ranks, ranks)), 1e-12)[..., None]


def row_score(predicted: np.ndarray, measured: np.ndarray) -> float:
    """The thesis's score: Spearman's correlation along each held-out row, averaged. A constant row counts 0."""
    return float((unit_ranks(predicted) * unit_ranks(measured)).sum(-1).mean())


def u_centred(distances: np.ndarray) -> np.ndarray:
    """Square distance matrices without their row and column effects, unbiased by the zero diagonal."""
    n = distances.shape[-1]
    off_diagonal = 1 - np.eye(n)
    distances = distances * off_diagonal
    sums = distances.sum(-1, keepdims=True)
    centred = distances - (sums + sums.swapaxes(-1, -2)) / (n - 2) + sums.sum(-2, keepdims=True) / ((n - 1) * (n - 2))
    scale = np.abs(distances).max((-2, -1), keepdims=True) + 1e-300
    return np.round(centred * off_diagonal / scale, 10) * scale  # rounding error must not be ranked as structure


class HeldOutPairs:
    """The pairs among some held-out rows, given each row's `stimulus`, ascending.

    Only rows of different stimuli are paired, since the segments of one sound share their noise.
    """

    def __init__(self, stimulus: np.ndarray) -> None:
        self._owner = np.unique(stimulus, return_inverse=True)[1]
        self._apart = self._owner != self._owner[:, None]
        a, b = np.nonzero(np.triu(self._apart))
        place = np.arange(len(stimulus)) - self._owner.searchsorted(self._owner)
        places = np.minimum(place[a], place[b]) * len(stimulus) + np.maximum(place[a], place[b])
        order = np.argsort(places, kind="stable")
        self._pairs, self._alike = (a[order], b[order]), np.unique(places, return_counts=True)[1]
        self._effects = np.linalg.inv(np.diag(self._apart.sum(1) + 1e-9) + self._apart)

    def ranks(self, distances: np.ndarray) -> np.ndarray:
        """(..., pair) from (..., row, row) squared distances. The dot product of two such is their pair score.

        Each row's own effect is removed first, which is U-centring over these pairs. So is what two places in a sound
        have in common, such as both being its start, because that needs no knowledge of the sound.
        """
        a, b = self._pairs
        if not len(a):
            return np.zeros((*distances.shape[:-2], 0))
        effects = (distances * self._apart).sum(-1, dtype=float) @ self._effects
        scale = np.abs(distances).max((-2, -1)).astype(float)[..., None] + 1e-300
        ranks = unit_ranks(np.round((distances[..., a, b] - effects[..., a] - effects[..., b]) / scale, 7))
        if len(self._alike) > 1:
            means = np.add.reduceat(ranks, np.cumsum(self._alike) - self._alike, -1) / self._alike
            ranks -= np.repeat(means, self._alike, -1)
            ranks /= np.linalg.norm(ranks, axis=-1, keepdims=True).clip(1e-6)
        return ranks

    def influence(self, predicted: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """(..., stimulus) how each moves the score between two sets of `ranks`. The squares sum to its variance."""
        stimuli = np.arange(self._owner.max() + 1)
        a, b = (self._owner[side, None] == stimuli for side in self._pairs)
        products = predicted * measured
        shares = (products - products.sum(-1, keepdims=True) * (predicted**2 + measured**2) / 2) @ (a | b).astype(float)
        return shares * np.sqrt(len(stimuli) / max(len(stimuli) - 2, 1))


def pair_score(predicted: np.ndarray, measured: np.ndarray, stimulus: np.ndarray | None = None) -> Any:
    """Spearman's correlation of distances among held-out rows, after U-centring. A blind predictor scores 0.

    Parameters
    ----------
    predicted, measured : numpy.ndarray
        (..., row, row) squared distances.
    stimulus : numpy.ndarray, optional
        (row,) ascending, where rows are the segments of sounds. By default each row is a stimulus.

    Returns
    -------
    float or numpy.ndarray
        One score for each pair of matrices.
    """
    pairs = HeldOutPairs(np.arange(measured.shape[-1]) if stimulus is None else stimulus)
    return (pairs.ranks(predicted) * pairs.ranks(measured)).sum(-1)
