"""The thesis's model: amplitude modulation spectra and a linear SVM for each ear (Kliper 2013, section 5.2)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....acquisition.progress import Progress, no_progress
from ...audio.spectra import spectra
from ...audio.svm import fit_svms, margins
from .frames import SPAN, STEP, log_power, sliding_mean, step_count

BANDS, MODULATIONS = 256, 9
COST_PER_EXAMPLE = 0.25
"""The SVM's C is this over the number of examples, on standardised features. The thesis gives none."""
_HOP, _FRAMES, _STEPS_AT_ONCE = 32, 50, 16


def modulation_spectra(samples: np.ndarray) -> np.ndarray:
    """(step, 256, 9) log energies from one ear at 16 kHz: bands from 31 Hz to 8 kHz, modulations from 20 to 100 Hz.

    A 32 ms Hamming window every 2 ms gives log energies; a 100 ms Hamming window every 50 ms analyses each band's.
    """
    samples = (samples / (samples.std() or 1)).astype(np.float32)
    turns = np.arange(2, 2 + MODULATIONS)[:, None] * np.arange(_FRAMES) / _FRAMES
    basis = np.exp(-2j * np.pi * turns) * _hamming(_FRAMES)
    basis, window = np.concatenate([np.real(basis), np.imag(basis)]).astype(np.float32), _hamming(2 * BANDS)
    patterns = np.empty((step_count(len(samples)), BANDS, MODULATIONS), np.float32)
    for first in range(0, len(patterns), _STEPS_AT_ONCE):
        span = samples[first * STEP : (first + _STEPS_AT_ONCE - 1) * STEP + SPAN]
        envelopes = log_power(spectra(span, window, _HOP))[:, 1:]
        windows = np.lib.stride_tricks.sliding_window_view(envelopes, _FRAMES, 0)[:: STEP // _HOP]
        parts = np.square(basis @ windows.transpose(0, 2, 1))
        energy = parts[:, :MODULATIONS] + parts[:, MODULATIONS:] + 1e-6
        patterns[first : first + _STEPS_AT_ONCE] = np.log(energy).transpose(0, 2, 1)
    return patterns


@dataclass(frozen=True, eq=False)
class EarSvm:
    """One ear's machines: each direction against all others."""

    weights: np.ndarray
    """(direction, 256·9 + 1), on unscaled patterns, with the intercept last."""

    @classmethod
    def fit(cls, patterns: Sequence[np.ndarray], steps: int, progress: Progress = no_progress) -> EarSvm:
        """Train on each direction's `modulation_spectra`, averaged over a sliding window of `steps`."""
        counts = [len(spectra) - steps + 1 for spectra in patterns]
        x = np.empty((sum(counts), BANDS * MODULATIONS), np.float32)
        for rows, stream in zip(np.split(x, np.cumsum(counts)[:-1]), patterns, strict=True):
            rows[:] = sliding_mean(stream.reshape(len(stream), -1), steps)
        mean = x.mean(0, dtype=float).astype(np.float32)
        x -= mean
        scale = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x)) + 1e-6
        x /= scale
        two_way = len(patterns) == 2
        positive = np.repeat(np.eye(len(patterns), dtype=bool), counts, 1)[: 1 if two_way else None]
        # Neighbouring windows overlap, so a thinned set has nearly the same solution and is a cheap place to start.
        start, thinning = None, steps // 3
        if thinning > 1:
            few = np.ascontiguousarray(x[::thinning])
            start = fit_svms(few, positive[:, ::thinning], COST_PER_EXAMPLE / len(few), tolerance=0.02)
        weights = fit_svms(x, positive, COST_PER_EXAMPLE / len(x), start=start, tolerance=0.02, progress=progress)
        weights[:, :-1] /= scale
        weights[:, -1] -= weights[:, :-1] @ mean
        return cls(np.concatenate([weights, -weights]) if two_way else weights)

    def margins(self, patterns: np.ndarray, steps: int) -> np.ndarray:
        """(window, direction): the decision values for the sliding average of `patterns`."""
        return sliding_mean(margins(self.weights, patterns.reshape(len(patterns), -1)).T, steps)


def winner_take_all(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each window, the (window, direction) margins of the ear whose best margin is the larger."""
    return np.where(left.max(1, keepdims=True) >= right.max(1, keepdims=True), left, right)


def _hamming(length: int) -> np.ndarray:
    return np.hamming(length + 1)[:-1]
