"""Measured distances that few repeats do not inflate."""

from __future__ import annotations

import numpy as np

from ...acquisition.errors import InputError
from .cell import CellResponses
from .distances import MOST_ROWS, as_squared, raw_distances
from .sums import Sums


def dispersion(responses: CellResponses) -> float:
    """One trial's variance: over its mean for counts and positive amplitudes, and as it is for signed ones.

    Without repeats, whole numbers are taken as Poisson counts and other amplitudes as free of noise.
    """
    counts, freedom = responses.counts, responses.repeats - 1
    signed = bool((counts < 0).any())
    scale = float(freedom.sum() if signed else freedom @ responses.mean.sum(1))
    if not scale:
        return float(not signed and (counts == np.rint(counts)).all())
    return float(((counts - responses.mean[responses.row]) ** 2).sum()) / scale


def corrected_chi_square(
    means: np.ndarray, repeats: np.ndarray, noise: np.ndarray, signed: np.ndarray, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """(cell, a, b) χ² less what noise adds to it, from (cell, row, bin) `means` and each cell's `dispersion`.

    Two rows with the same true rate score 0 on average, whatever their repeats. Signed cells get squared differences.
    """
    of_a, of_b = repeats[a, None].astype(np.float32), repeats[b].astype(np.float32)
    size = np.abs(means).max((1, 2), keepdims=True)
    size[size == 0] = 1  # dividing by it lets single precision serve, whatever the amplitudes' unit
    means = ((means - signed[:, None, None] * means.mean(1, keepdims=True)) / size).astype(np.float32)
    unit = np.where(signed[:, None, None], size**2, size)
    bias = (noise[:, None, None] / unit * (1 / of_a + 1 / of_b)).astype(np.float32)
    share = of_a / (of_a + of_b)
    total = np.zeros((len(means), len(a), len(b)), np.float32)
    for slot in range(means.shape[2]):
        x, y = means[:, :, slot][:, a, None], means[:, :, slot][:, None, b]
        apart = x - y
        pooled = y + share * apart
        pooled[signed] = 1
        total += (apart * apart / np.maximum(pooled, 1e-12) - bias) * (pooled > 0)
    return total * (a[:, None] != b) * np.where(signed[:, None, None], unit, unit / 4)


def measured_matrix(distance: str, responses: CellResponses, rows: int) -> np.ndarray:
    """(row, row) squared distances over all the model's `rows`, NaN for those not played."""
    if rows > MOST_ROWS:
        raise InputError(f"Distances among {rows:,} stimuli would not fit in memory. Use at most {MOST_ROWS:,}.")
    matrix, every = np.full((rows, rows), np.nan), np.arange(len(responses.rows))
    if distance != "chi2":
        matrix[np.ix_(responses.rows, responses.rows)] = as_squared(distance, raw_distances(distance, responses))
    elif len(every):
        noise, signed = np.array([dispersion(responses)]), np.array([(responses.counts < 0).any()])
        found = corrected_chi_square(responses.mean[None], responses.repeats, noise, signed, every, every)[0]
        matrix[np.ix_(responses.rows, responses.rows)] = (found + found.T) / 2
    return matrix


def measured_coordinates(sums: Sums, cell: int) -> tuple[np.ndarray, np.ndarray]:
    """The played rows, and their (played, bin) responses drawn in until those with few repeats spread no wider."""
    rows = np.flatnonzero(sums.repeats[:, cell])
    points = sums.means(rows, [cell])[0]
    if not len(rows):
        return rows, points
    points -= points.mean(0)
    noise, total = (sums.noise(cell) or 0.0) / sums.repeats[rows, cell].astype(float), (points**2).sum(1).mean()
    signal = max(total - noise.mean(), 0.05 * total, 1e-300)
    return rows, points * np.sqrt(signal / (signal + noise))[:, None]
