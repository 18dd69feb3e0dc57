"""Means and counts by label, for many cells at once."""

import numpy as np


def rooted(counts: np.ndarray) -> np.ndarray:
    """Square roots, whose noise depends little on the rate. Amplitudes of both signs stay as they are."""
    return counts if (counts < 0).any() else np.sqrt(counts)


def group_means(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(cell, group, ...) means of (cell, item, ...) `values`. Each item's `group` is from 0 up, with none empty."""
    from scipy import sparse

    averaging = sparse.csr_array((1 / np.bincount(group)[group], (group, np.arange(len(group)))))
    if values.ndim < 3:
        return (averaging @ values.T).T
    return np.stack([averaging @ cell.reshape(len(group), -1) for cell in values]).reshape(
        len(values), -1, *values.shape[2:]
    )


def centred(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(cell, item, ...) `values`, less the mean of each item's `group`. What is constant becomes exactly 0."""
    values = values - values[:, :1]
    return values - group_means(values, group)[:, group]


def occurrences(labels: np.ndarray) -> np.ndarray:
    """How many times each of a sequence of labels had come before."""
    order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
    found = np.empty(len(labels), int)
    found[order] = np.arange(len(labels)) - (np.cumsum(sizes) - sizes)[labels[order]]
    return found
