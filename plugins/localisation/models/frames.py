"""The time grid that all the localisation models share."""

import numpy as np

from ....acquisition.errors import InputError

RATE_HZ = 16_000
STEP_S = 0.05
"""Models decide once a step, on the average of as many steps as the averaging time holds."""
STEP = round(STEP_S * RATE_HZ)
SPAN = 2080
"""The samples that one step looks at: 50 spectra of 32 ms, 2 ms apart."""


def step_count(length: int) -> int:
    """How many steps fit in `length` samples."""
    return max((length - SPAN) // STEP + 1, 0)


def steps_in(averaging_s: float) -> int:
    """How many steps an averaging time holds. With no averaging it is one."""
    if not 0 <= averaging_s <= 10:
        raise InputError(f"An averaging time of {averaging_s:g} s cannot be used. Choose from 0 to 10 s.")
    return max(round(averaging_s / STEP_S), 1)


def sliding_mean(steps: np.ndarray, count: int, stride: int = 1) -> np.ndarray:
    """The means of `count` successive rows, for every `stride`-th window that fits."""
    windows = np.lib.stride_tricks.sliding_window_view(steps, count, 0)[::stride]
    means = np.empty(windows.shape[:-1], steps.dtype)
    # A banded matrix does the sums: faster than cumulative sums, and a loud passage cannot round away a quiet one.
    offsets = np.arange(63 * stride + count) - stride * np.arange(64)[:, None]
    band = (((offsets >= 0) & (offsets < count)) / count).astype(steps.dtype)
    flat, out = steps.reshape(len(steps), -1), means.reshape(len(means), -1)
    for first in range(0, len(means), 64):
        rows = flat[first * stride : first * stride + band.shape[1]]
        out[first : first + 64] = band[: len(means) - first, : len(rows)] @ rows
    return means


def log_power(values: np.ndarray) -> np.ndarray:
    """The natural logarithm of squared magnitude, with a floor far below any recording's noise."""
    magnitude = np.abs(values)
    magnitude += 1e-10
    np.log(magnitude, out=magnitude)
    magnitude *= 2
    return magnitude
