"""Short-time spectra, in single precision."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def periodic_hann(length: int) -> np.ndarray:
    """A Hann window whose copies, half its length apart, add up to 1."""
    return np.hanning(length + 1)[:-1]


def framed(samples: np.ndarray, length: int, hop: int = 1) -> np.ndarray:
    """The whole frames along the last axis, as a view: (..., frame, sample)."""
    return sliding_window_view(samples, length, -1)[..., ::hop, :]


def transform(frames: np.ndarray, window: np.ndarray) -> np.ndarray:
    """The complex spectra of windowed frames: (..., frequency)."""
    from scipy import fft

    return np.asarray(fft.rfft(frames * window.astype(np.float32, copy=False)))


def spectra(samples: np.ndarray, window: np.ndarray, hop: int) -> np.ndarray:
    """The short-time Fourier transform along the last axis: (..., frame, frequency)."""
    return transform(framed(samples, len(window), hop), window)


def power(values: np.ndarray) -> np.ndarray:
    """Squared magnitude."""
    magnitude = np.abs(values)
    magnitude *= magnitude
    return magnitude
