"""Temporal coherence (equation 4 of Carlin and Elhilali) and its gradient, at a cost that ignores the lag count."""

from collections.abc import Callable
from functools import cache

import numpy as np


def coherence(responses: np.ndarray, runs: np.ndarray, lags: int) -> np.ndarray:
    """Each filter's term of equation 4, from responses shaped (patch, filter).

    `runs` is (run, 2): the starts and stops of unbroken stretches that cover the patches. No lag crosses from one run
    into the next. Lag τ has the weight `lags` + 1 − τ, and the sum is divided by `pair_weight`, so unit-variance
    responses with no memory score 1.
    """
    return _terms_and_pulls(responses, runs, lags)[0]


def coherence_gradient(
    patches: np.ndarray, runs: np.ndarray, weights: np.ndarray, lags: int
) -> tuple[float, np.ndarray]:
    """Equation 4 for the responses `patches @ weights`, and its gradient, shaped like `weights`."""
    terms, pulls = _terms_and_pulls(patches @ weights, runs, lags)
    return float(terms.sum()), patches.T @ pulls


def pair_weight(runs: np.ndarray, lags: int) -> float:
    """The summed weight of all pairs of times that equation 4 multiplies."""
    lag = np.arange(1, lags + 1)
    return float(np.maximum(np.diff(runs) - lag, 0).sum(0) @ (lags + 1 - lag))


def _terms_and_pulls(responses: np.ndarray, runs: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    runs, responses = np.ascontiguousarray(runs, np.int64), np.ascontiguousarray(responses)
    if (
        runs[0, 0] != 0
        or runs[-1, 1] != len(responses)
        or (runs[1:, 0] != runs[:-1, 1]).any()
        or np.diff(runs).min() < 0
    ):
        raise ValueError("The runs must cover the patches, in order.")
    pulls, total = np.empty_like(responses), pair_weight(runs, lags) or 1.0
    return _compiled_pulls()(responses, runs, lags, 2 / total, pulls) / (2 * total), pulls


@cache
def _compiled_pulls() -> Callable[..., np.ndarray]:
    import numba

    return numba.njit(_pulls, cache=True, nogil=True)


def _pulls(responses: np.ndarray, runs: np.ndarray, lags: int, scale: float, pulls: np.ndarray) -> np.ndarray:
    """Fill `pulls` with each response times the weighted energy around it, and sum energy times that energy.

    The weights form a triangle, whose second difference has only three terms: two running sums convolve with it.
    """
    count, reach = responses.shape[1], lags + 1
    sums, silence = np.zeros(count), np.zeros(count, responses.dtype)
    for start, stop in runs:
        slope, triangle = np.zeros(count), np.zeros(count)
        for time in range(start - reach, stop):
            ahead = responses[time + reach] if time + reach < stop else silence
            here = responses[time] if time >= start else silence
            behind = responses[time - reach] if time - reach >= start else silence
            if time >= start:
                pull = pulls[time]
                for k in range(count):
                    around = triangle[k] - reach * np.float64(here[k]) ** 2
                    pull[k] = scale * here[k] * around
                    sums[k] += np.float64(here[k]) ** 2 * around
            for k in range(count):
                slope[k] += np.float64(ahead[k]) ** 2 - 2 * np.float64(here[k]) ** 2 + np.float64(behind[k]) ** 2
                triangle[k] += slope[k]
    return sums
