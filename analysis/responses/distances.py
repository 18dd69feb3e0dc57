"""Distances between a cell's responses to two stimuli."""

from __future__ import annotations

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ..scores import chi_square
from .cell import CellResponses

DISTANCES = ("chi2", "cohen", "rate", "victor-purpura", "van-rossum", "euclidean", "correlation")

SQUARED = frozenset({"chi2", "victor-purpura", "correlation"})
"""These behave as squared Euclidean distances already. Square the others before classical scaling or regression."""

SPIKE_METRICS = frozenset({"victor-purpura", "van-rossum"})
"""These need spike times, and their first call in a process loads compiled code."""

MOST_ROWS = 10_000
"""The most played rows that a full matrix is made for: 800 MB."""


def check_distance(name: str, *, spikes: bool = True, bins: int = 2) -> None:
    """Refuse a distance that is unknown, or undefined for responses without `spikes` or with so few `bins`."""
    check_choice("distance", name, DISTANCES)
    if name in SPIKE_METRICS and not spikes:
        raise InputError(f"The {name} distance needs spike times, and these responses are amplitudes. Use euclidean.")
    if name == "correlation" and bins < 2:
        raise InputError(
            "The correlation distance needs two or more values in a response, and these have one. "
            "Use narrower bins, several cells together, or euclidean."
        )


def raw_distances(name: str, responses: CellResponses, timescale_s: float | None = None) -> np.ndarray:
    """One of `DISTANCES` between all of a cell's played rows: (played, played), symmetric, 0 on the diagonal.

    chi2
        ½ Σ (a − b)² / (a + b) over the bins of two mean responses (Kliper 2013, chapter 3).
    cohen
        |Cohen's d| between the single presentations' totals (section 2.1.3).
    rate
        The absolute difference of the means, in spikes/s or as an amplitude.
    victor-purpura
        Victor and Purpura (1996), where moving a spike by `timescale_s` costs as much as deleting it: the mean
        between two rows' trains, less half the mean within each row. With one repeat it is the plain metric.
    van-rossum
        van Rossum (2001) between the rows' mean trains, smoothed with the time constant `timescale_s`.
    euclidean, correlation
        The Euclidean distance, and 1 − Pearson's r, between two mean responses.

    `timescale_s` is by default the width of a bin.
    """
    counts, rows = responses.counts, len(responses.rows)
    check_distance(name, spikes=responses.spike_time_s is not None, bins=counts.shape[1])
    if rows > MOST_ROWS:
        raise InputError(f"Distances among {rows:,} stimuli would not fit in memory. Use at most {MOST_ROWS:,}.")
    if rows < 2:
        return np.zeros((rows, rows))
    if name in SPIKE_METRICS:
        return _spike_distances(name, responses, timescale_s)
    if name == "cohen":
        return _cohen(responses)
    found = mean_distances(name, responses.mean)
    return found / (responses.duration_s or 1.0) if name == "rate" else found


def mean_distances(name: str, a: np.ndarray, b: np.ndarray | None = None) -> np.ndarray:
    """Distances, (m, n), between mean responses shaped (m, bin) and (n, bin), such as a model predicts.

    Those that need single trials are replaced by their nearest kin: cohen by the difference of totals, and the
    spike metrics by the Euclidean distance. χ² is undefined for negative amplitudes, which get squared differences.
    """
    from scipy.spatial.distance import cdist

    check_distance(name, bins=a.shape[1])
    b = a if b is None else b
    if name == "chi2" and (a >= 0).all() and (b >= 0).all():
        return chi_square(a, b)
    if name in ("rate", "cohen"):
        return np.abs(a.sum(1)[:, None] - b.sum(1))
    if name == "correlation":
        return cdist(_shapes(a), _shapes(b), "sqeuclidean") / 2
    return cdist(a, b, "sqeuclidean" if name in SQUARED else "euclidean")


def as_squared(name: str, distances: np.ndarray) -> np.ndarray:
    """Distances of the kind `name` on the squared scale, on which the models learn and predict."""
    return distances if name in SQUARED else distances**2


def total_spread(responses: CellResponses) -> np.ndarray:
    """(played,) the standard deviation of single presentations' totals; the cell's own where a row has none."""
    squares, borrowed = _scatter(responses)
    return np.sqrt(np.where(squares > 0, squares / np.maximum(responses.repeats - 1, 1), borrowed))


def _shapes(means: np.ndarray) -> np.ndarray:
    """Unit vectors whose products are correlations. Flat responses share an axis of their own."""
    centred = means - means.mean(1, keepdims=True)
    length = np.linalg.norm(centred, axis=1, keepdims=True)
    flat = length <= 1e-12 * np.abs(means).max(1, keepdims=True)
    return np.hstack([centred / np.where(flat, np.inf, length), flat])


def _cohen(responses: CellResponses) -> np.ndarray:
    means, freedom, (squares, borrowed) = responses.mean.sum(1), responses.repeats - 1, _scatter(responses)
    pooled = (squares[:, None] + squares) / np.maximum(freedom[:, None] + freedom, 1)
    return np.abs(means[:, None] - means) / np.sqrt(np.where(pooled > 0, pooled, borrowed))


def _scatter(responses: CellResponses) -> tuple[np.ndarray, float]:
    """Each row's sum of squares about its mean total, and the variance that is borrowed where there is none.

    That is the cell's pooled variance or, with no repeats at all, the variance among the rows.
    """
    means = responses.mean.sum(1)
    squares = np.bincount(responses.row, (responses.counts.sum(1) - means[responses.row]) ** 2, len(means))
    squares[squares <= (1e-12 * means) ** 2] = 0
    return squares, squares.sum() / max(len(responses.row) - len(means), 1) or means.var() or 1.0


def _spike_distances(name: str, responses: CellResponses, timescale_s: float | None) -> np.ndarray:
    from .. import spike_metrics

    assert responses.spike_time_s is not None and responses.spike_presentation is not None
    bin_s = (responses.duration_s or 1.0) / responses.counts.shape[1]
    metric = spike_metrics.victor_purpura_rows if name == "victor-purpura" else spike_metrics.van_rossum_rows
    return metric(
        responses.spike_time_s,
        responses.spike_presentation,
        responses.row,
        bin_s if timescale_s is None else timescale_s,
    )
