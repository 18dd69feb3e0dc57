"""Short-time spectra that invert exactly, and the bands that summarise them."""

import numpy as np
from scipy import fft

from ..audio.spectra import framed, transform

_KNEE_HZ = 300.0
"""Bands are evenly spaced below this frequency, and logarithmically above."""
_BAND_SPACING = np.log1p(8000 / _KNEE_HZ) / 31


def hop_at(rate_hz: int, hop_s: float) -> int:
    """An even number of samples near `hop_s`, whose multiples transform quickly."""
    return 2 * int(fft.next_fast_len(round(rate_hz * hop_s / 2), real=True) or 1)


class Frames:
    """A float32 short-time Fourier transform, with one frame centred on every `hop` samples.

    A frame spans `overlap` hops under a sine window raised to `taper` (2 is Hann). White noise of variance v has a
    mean power of v in every bin. Inversion is exact, except within half a frame of either end.
    """

    def __init__(self, hop: int, overlap: int, taper: float) -> None:
        self.hop, self.overlap, self.length = hop, overlap, hop * overlap
        window = np.sin(np.pi * (np.arange(self.length) + 0.5) / self.length) ** taper
        window /= np.linalg.norm(window)
        self.window = window.astype(np.float32)
        coverage = np.square(window).reshape(overlap, hop).sum(0)
        self._inverse_window = (window / np.tile(coverage, overlap)).astype(np.float32)
        self._edge = (self.length - hop) // 2

    def frequencies_hz(self, rate_hz: int) -> np.ndarray:
        return np.arange(self.length // 2 + 1) * rate_hz / self.length

    def cut(self, samples: np.ndarray) -> np.ndarray:
        """The frames before windowing, as a view: (frame, sample)."""
        return framed(np.pad(samples, self._edge), self.length, self.hop)

    def transform(self, frames: np.ndarray) -> np.ndarray:
        """The spectra of some rows of `cut`."""
        return transform(frames, self.window)

    def spectra(self, samples: np.ndarray) -> np.ndarray:
        """Complex spectra, (frame, bin), of at least one hop of samples."""
        return self.transform(self.cut(samples))

    def samples(self, spectra: np.ndarray) -> np.ndarray:
        """The samples whose spectra are nearest to `spectra`."""
        frames = np.asarray(fft.irfft(spectra))
        frames *= self._inverse_window
        count = len(frames)
        hops = np.zeros((count + self.overlap - 1, self.hop), np.float32)
        for shift in range(self.overlap):
            hops[shift : shift + count] += frames[:, shift * self.hop : (shift + 1) * self.hop]
        return hops.ravel()[self._edge : self._edge + count * self.hop]


class Bands:
    """Overlapping triangles, 32 of them up to 8 kHz. `power @ gather` averages bins; `bands @ spread` interpolates."""

    def __init__(self, frequencies_hz: np.ndarray) -> None:
        place = np.log1p(frequencies_hz / _KNEE_HZ) / _BAND_SPACING
        count = round(place[-1]) + 1
        place *= (count - 1) / place[-1]
        triangles = np.maximum(1 - np.abs(place - np.arange(count)[:, None]), 0)
        self.spread = triangles.astype(np.float32)
        self.gather = np.ascontiguousarray((triangles / triangles.sum(1, keepdims=True)).T, np.float32)
        self.centres_hz = frequencies_hz @ self.gather
