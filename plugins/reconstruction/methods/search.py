"""Exact nearest neighbours among patches of successive frames."""

import numpy as np

_QUERIES, _KEYS = 250, 512
"""A block of distances of this size stays in the processor's cache."""


def nearest(queries: np.ndarray, keys: np.ndarray, context: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each patch of `context` rows of `queries`, the `count` nearest patches of `keys`: (first rows, distances).

    A squared distance is the mean of the rows' squared distances under binomial weights, which approximate a
    Gaussian. So rows are compared once, and neighbours along each diagonal are summed `context` − 1 times. Of equally
    near patches, the first wins.
    """
    extra = context - 1
    patches = len(queries) - extra
    found = np.zeros((patches, count), np.intp)
    least = np.full((patches, count), np.inf, np.float32)
    centre = queries.mean(0)
    left = _extended(queries - centre)
    left[:, :-2] *= -2
    left[:, -2:] = left[:, :-3:-1].copy()
    buffers = np.zeros((2, (_QUERIES + context) * (_KEYS + context)), np.float32)
    for first_key in range(0, len(keys) - extra, _KEYS):
        right = np.ascontiguousarray(_extended(keys[first_key : first_key + _KEYS + extra] - centre).T)
        for first in range(0, patches, _QUERIES):
            block = _patch_distances(left[first : first + _QUERIES + extra], right, extra, buffers)
            span = slice(first, first + len(block))
            _keep_nearest(block, first_key, found[span], least[span])
    return found, np.sqrt(np.maximum(least, 0) / 2**extra)


def _extended(rows: np.ndarray) -> np.ndarray:
    """Append each row's squared length and a 1, so that one product gives squared distances."""
    return np.column_stack([rows, np.einsum("ij,ij->i", rows, rows), np.ones(len(rows), np.float32)])


def _patch_distances(left: np.ndarray, right: np.ndarray, extra: int, buffers: np.ndarray) -> np.ndarray:
    rows, columns = len(left), right.shape[1]
    sums, spare = buffers
    np.matmul(left, right, out=sums[: rows * columns].reshape(rows, columns))
    size, diagonal = rows * columns, columns + 1
    for _ in range(extra):
        size -= diagonal
        np.add(sums[:size], sums[diagonal : diagonal + size], out=spare[:size])
        sums, spare = spare, sums
    return sums[: (rows - extra) * columns].reshape(-1, columns)[:, : columns - extra]


def _keep_nearest(block: np.ndarray, first_key: int, found: np.ndarray, least: np.ndarray) -> None:
    """Merge a block's distances into each query's nearest so far, in place."""
    rows = np.flatnonzero(block.min(1) < least[:, -1])
    if not len(rows):
        return
    count, each = least.shape[1], np.arange(len(rows))
    distances, earlier = np.hstack([least[rows], block[rows]]), found[rows]
    for rank in range(count):
        best = distances.argmin(1)
        found[rows, rank] = np.where(best < count, earlier[each, np.minimum(best, count - 1)], first_key + best - count)
        least[rows, rank] = distances[each, best]
        distances[each, best] = np.inf
