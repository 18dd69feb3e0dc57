"""How predicted distances are compared with measured ones."""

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


def pair_score(predicted: np.ndarray, measured: np.ndarray) -> float:
    """Spearman's correlation of two square matrices among held-out stimuli, after U-centring. Blind scores 0."""
    upper = np.triu_indices(len(measured), 1)
    return row_score(u_centred(predicted)[upper], u_centred(measured)[upper])
