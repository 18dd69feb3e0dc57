"""Batched gradient ascent on temporal coherence, with symmetric orthogonalisation after every step."""

from collections.abc import Iterator

import numpy as np

from ...acquisition.progress import Progress, no_progress
from .objective import coherence_gradient, pair_weight
from .whitening import inverse_root

STEP = 2.5
"""The objective is a quartic that grows in every direction, so long steps are safe, and converge soonest."""


def ascend(
    patches: np.ndarray,
    runs: np.ndarray,
    weights: np.ndarray,
    lags: int,
    passes: int,
    batch: int,
    progress: Progress = no_progress,
) -> Iterator[tuple[np.ndarray, float]]:
    """After each pass, yield orthonormal weights (dimension, filter) and the objective as the pass's batches met it.

    `patches` must be white, so that orthonormal weights satisfy equation 6; see `coherence` for the runs. Each step
    follows the sum of every batch's latest gradient, which keeps one batch's few voices from undoing the others' work.
    """
    batches = batches_of(runs, batch)
    shares = np.array([pair_weight(part, lags) for part in batches]) / pair_weight(runs, lags)
    latest = np.zeros((len(batches), *weights.shape), patches.dtype)
    gradient = np.zeros(weights.shape)
    weights = orthogonalised(weights).astype(patches.dtype)
    for done in range(passes):
        objective = 0.0
        for index, (part, share) in enumerate(zip(batches, shares.tolist(), strict=True)):
            progress((done + index / len(batches)) / passes, f"Pass {done + 1} of {passes}")
            value, new = coherence_gradient(patches[part[0, 0] : part[-1, 1]], part - part[0, 0], weights, lags)
            gradient -= latest[index]
            latest[index] = share * new
            gradient += latest[index]
            weights = orthogonalised(weights + STEP * gradient).astype(patches.dtype)
            objective += share * value
        yield weights, objective


def orthogonalised(weights: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal columns, W (WᵀW)^-½, which favours no filter over another."""
    weights = weights.astype(float, copy=False)
    return weights @ inverse_root(weights.T @ weights)


def batches_of(runs: np.ndarray, size: int) -> list[np.ndarray]:
    """Successive whole runs, in groups of about `size` patches."""
    count = max(round(runs[-1, 1] / size), 1)
    group = runs.sum(1) * count // (2 * runs[-1, 1])
    return np.split(runs, np.flatnonzero(np.diff(group)) + 1)
