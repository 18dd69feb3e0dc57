"""The Victor-Purpura and van Rossum distances, compiled, between single trains or rows of repeated trains."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit

from ..acquisition.errors import InputError
from ..acquisition.trials import seconds

_LANES = 64
"""How many trains one train is aligned with at once, so that the innermost loop is vectorised."""


def victor_purpura(trains: Sequence[Any], timescale_s: float) -> np.ndarray:
    """Victor and Purpura's (1996) distances, (train, train), among trains of times in seconds or `quantities`.

    Adding or deleting a spike costs 1, and so does moving it by `timescale_s`: their q is 1 / `timescale_s`.
    """
    return victor_purpura_rows(*_flat(trains), timescale_s)


def van_rossum(trains: Sequence[Any], timescale_s: float) -> np.ndarray:
    """van Rossum's (2001) distances, (train, train), scaled so that one spike is 1 from an empty train."""
    return van_rossum_rows(*_flat(trains), timescale_s)


def victor_purpura_rows(times_s: np.ndarray, train: np.ndarray, row: np.ndarray, timescale_s: float) -> np.ndarray:
    """(row, row) the mean distance between two rows' trains, less half the mean within each: an energy distance.

    `times_s` and `train` are (spike,), sorted by train and then time. `row` is (train,), counting from 0.
    """
    times, repeats = _scaled(times_s, timescale_s), np.bincount(row)
    lengths = np.bincount(train, minlength=len(row))
    order = np.flatnonzero(lengths)
    order = order[np.argsort(lengths[order], kind="stable")]
    starts = np.cumsum(lengths) - lengths
    half = _savings(times, starts[order], lengths[order], row[order].astype(np.int64), len(repeats))
    return _from_products((half + half.T) / (2 * np.outer(repeats, repeats)))


def van_rossum_rows(times_s: np.ndarray, train: np.ndarray, row: np.ndarray, timescale_s: float) -> np.ndarray:
    """(row, row) the distance between two rows' mean trains. The arguments are those of `victor_purpura_rows`."""
    order, repeats = np.argsort(times_s), np.bincount(row)
    half = _overlaps(_scaled(times_s[order], timescale_s), row[train[order]].astype(np.int64), len(repeats))
    return np.sqrt(_from_products((half + half.T) / np.outer(repeats, repeats)))


def _flat(trains: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    times = [np.sort(np.asarray(seconds(train), float)) for train in trains]
    row = np.arange(len(times))
    return np.concatenate([np.empty(0), *times]), np.repeat(row, [len(train) for train in times]), row


def _scaled(times_s: np.ndarray, timescale_s: float) -> np.ndarray:
    timescale_s = float(seconds(timescale_s))
    if not timescale_s > 0:
        raise InputError(f"The timescale of a spike distance must be above 0 s; it is {timescale_s}.")
    if not np.isfinite(times_s).all():
        raise InputError("A spike time is not a finite number. Leave it out.")
    return np.asarray(times_s, float) / timescale_s


def _from_products(products: np.ndarray) -> np.ndarray:
    """a·a + b·b − 2 a·b, with what is only rounding error made 0."""
    squares = np.diag(products)
    total = squares[:, None] + squares
    found = total - 2 * products
    found[found <= 1e-12 * total] = 0
    return found


@njit(cache=True, nogil=True, fastmath=True)
def _savings(times: np.ndarray, starts: np.ndarray, lengths: np.ndarray, row: np.ndarray, rows: int) -> np.ndarray:
    """Sum, by rows and each pair once, what the best alignment saves over deleting and adding every spike.

    The distance is the two counts less this saving. Trains come shortest first; padding is too far away to match.
    """
    total = np.zeros((rows, rows))
    for first in range(0, len(starts), _LANES):
        lanes = min(_LANES, len(starts) - first)
        longest = lengths[first + lanes - 1]
        block = np.empty((longest, _LANES))
        block[:] = 1e30
        for lane in range(lanes):
            for j in range(lengths[first + lane]):
                block[j, lane] = times[starts[first + lane] + j]
        old, new = np.zeros((longest + 1, _LANES)), np.zeros((longest + 1, _LANES))
        for other_train in range(first + lanes):
            old[:] = 0.0
            for i in range(lengths[other_train]):
                time = times[starts[other_train] + i]
                for j in range(longest):
                    for lane in range(_LANES):
                        moved = old[j, lane] + 2.0 - abs(time - block[j, lane])
                        new[j + 1, lane] = max(moved, max(old[j + 1, lane], new[j, lane]))
                old, new = new, old
            for lane in range(max(other_train + 1 - first, 0), lanes):
                total[row[other_train], row[first + lane]] += old[longest, lane]
            if other_train >= first:
                total[row[other_train], row[other_train]] += lengths[other_train]
    return total


@njit(cache=True, nogil=True, fastmath=True)
def _overlaps(times: np.ndarray, row: np.ndarray, rows: int) -> np.ndarray:
    """Sum exp(−|t − t′|) by rows, each pair of spikes once, in one sweep that carries every row's trace."""
    total, trace = np.zeros((rows, rows)), np.zeros(rows)
    for spike in range(len(times)):
        spike_row = row[spike]
        decay = np.exp(times[max(spike - 1, 0)] - times[spike])
        for other in range(rows):
            kept = trace[other] * decay
            trace[other] = kept if kept > 1e-100 else 0.0  # subnormal numbers are slow
            total[spike_row, other] += trace[other]
        total[spike_row, spike_row] += 0.5
        trace[spike_row] += 1.0
    return total
