"""Compiled loops for pitch: YIN's normalised difference function, and the best path through its dips."""

import numpy as np
from numba import njit

CANDIDATES = 5


@njit(cache=True, nogil=True, fastmath=True)
def dips(
    samples: np.ndarray, first: int, count: int, hop: int, taper: np.ndarray, lags: tuple[int, int], octave_cost: float
) -> tuple[np.ndarray, np.ndarray]:
    """The periods in samples and the aperiodicities, each (frame, candidate), of the most promising dips.

    Frame i sums the blocks of `hop` samples that start at `first + i·hop`, weighted by `taper`. Each lag compares
    samples on both sides of the block, so that low voices are measured at the same moment as high ones.
    """
    shortest, longest = lags
    blocks = np.zeros((len(taper), longest + 2), np.float32)
    periods = np.full((count, CANDIDATES), float(longest))
    aperiodicities = np.full((count, CANDIDATES), 9.0)
    difference, normalised, costs = np.empty(longest + 2, np.float32), np.ones(longest + 2), np.empty(CANDIDATES)
    for block in range(count + len(taper) - 1):
        for lag in range(1, longest + 2):
            start = first + block * hop - lag // 2
            early, late, total = samples[start : start + hop], samples[start + lag : start + lag + hop], np.float32(0)
            for i in range(hop):
                total += (early[i] - late[i]) * (early[i] - late[i])
            blocks[block % len(taper), lag] = total
        frame = block - len(taper) + 1
        if frame < 0:
            continue
        difference[:] = 0
        for k in range(len(taper)):
            row = blocks[(frame + k) % len(taper)]
            for lag in range(longest + 2):
                difference[lag] += taper[k] * row[lag]
        running = 0.0
        for lag in range(1, longest + 2):
            running += difference[lag]
            normalised[lag] = (difference[lag] * lag + 1e-12) / (running + 1e-12)
        costs[:] = 9.0
        for lag in range(shortest, longest + 1):
            before, here, after = difference[lag - 1], difference[lag], difference[lag + 1]
            if here < before and here <= after and normalised[lag] < 1:
                shift = 0.5 * (before - after) / (before - 2 * here + after)
                depth = max(here - 0.25 * (before - after) * shift, 0.0) / (here + 1e-20) * normalised[lag]
                cost, worst = depth + octave_cost * np.log2(lag), costs.argmax()
                if cost < costs[worst]:
                    costs[worst], periods[frame, worst], aperiodicities[frame, worst] = cost, lag + shift, depth
    return periods, aperiodicities


@njit(cache=True, nogil=True)
def best_path(
    octaves: np.ndarray, costs: np.ndarray, unvoiced: np.ndarray, jump_cost: float, switch_cost: float
) -> np.ndarray:
    """For each frame the candidate on the cheapest path (Viterbi), or `CANDIDATES` where it is unvoiced."""
    count = len(costs)
    origins = np.zeros((count, CANDIDATES + 1), np.int64)
    totals, updated = np.zeros(CANDIDATES + 1), np.zeros(CANDIDATES + 1)
    for frame in range(count):
        for state in range(CANDIDATES + 1):
            least = np.inf
            for origin in range(CANDIDATES + 1):
                if state == CANDIDATES or origin == CANDIDATES:
                    step = 0.0 if state == origin else switch_cost
                else:
                    step = jump_cost * abs(octaves[frame, state] - octaves[max(frame - 1, 0), origin])
                if totals[origin] + step < least:
                    least, origins[frame, state] = totals[origin] + step, origin
            updated[state] = least + (unvoiced[frame] if state == CANDIDATES else costs[frame, state])
        totals, updated = updated, totals
    path, state = np.empty(count, np.int64), totals.argmin()
    for frame in range(count - 1, -1, -1):
        path[frame] = state
        state = origins[frame, state]
    return path
