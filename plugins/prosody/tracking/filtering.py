"""Zero-phase filtering. It is compiled because scipy's `sosfiltfilt` took a third of the whole analysis."""

import numpy as np
from numba import njit


def band_passed(samples: np.ndarray, rate_hz: int, low_hz: float, high_hz: float | None = None) -> np.ndarray:
    """`samples` through second-order Butterworth filters, forwards and then backwards, starting from rest."""
    result, sections = samples.astype(float), _sections(rate_hz, low_hz, high_hz)
    _filter(result, sections, 0, 1)
    _filter(result, sections, len(result) - 1, -1)
    return result


def _sections(rate_hz: int, low_hz: float, high_hz: float | None) -> np.ndarray:
    from scipy.signal import butter

    low_pass = butter(2, high_hz, fs=rate_hz, output="sos") if high_hz else [[1, 0, 0, 1, 0, 0]]
    return np.array([butter(2, low_hz, "high", fs=rate_hz, output="sos"), low_pass], float).reshape(2, 6)


@njit(cache=True, nogil=True, fastmath=True)
def _filter(samples: np.ndarray, sections: np.ndarray, at: int, step: int) -> None:
    b0, b1, b2, _, a1, a2 = sections[0]
    d0, d1, d2, _, c1, c2 = sections[1]
    first = second = third = fourth = 0.0
    for _ in range(len(samples)):
        # The trace of a tone keeps the state out of denormal numbers, which are slow, in digital silence.
        sample = samples[at] + 1e-15 * (at & 1)
        high = b0 * sample + first
        first, second = b1 * sample + second - a1 * high, b2 * sample - a2 * high
        band = d0 * high + third
        third, fourth = d1 * high + fourth - c1 * band, d2 * high - c2 * band
        samples[at] = band
        at += step
