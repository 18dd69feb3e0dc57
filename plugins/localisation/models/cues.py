"""What the models beyond the thesis's measure in each step: spectral shape at each ear, and how the ears differ."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...audio.spectra import periodic_hann, power, spectra
from .frames import SPAN, STEP, log_power, sliding_mean, step_count

SIZE = 256
BINS = SIZE // 2 + 1
SURE_BINS = 108
"""Above these, from 6.75 kHz, a spectrum depends on the resamplers and recorders that the sound went through."""
_PER_STEP = 8
_HOP = STEP // _PER_STEP
EMPHASES = (0.0, -1.2)
"""Frames are weighted by their level to these powers."""
_DEAD_POWER = 1e-8
"""Frames this far below the mean power are digital silence, which has passed through no head."""


@dataclass(frozen=True, eq=False)
class Cues:
    """Sums for each step, from which any averaging time follows."""

    shapes: np.ndarray
    """(step, ear, emphasis, bin): log spectra summed evenly, and with quiet frames counting most."""
    weights: np.ndarray
    """(step, ear, emphasis, 1): the weights in those sums."""
    covariance: np.ndarray
    """(step, bin, 4): left power, right power, and the real and imaginary cross power. Empty for one ear."""

    @classmethod
    def of(cls, ears: np.ndarray) -> Cues:
        """From (ear, time) at 16 kHz, for one ear or two."""
        count, window = step_count(ears.shape[1]), periodic_hann(SIZE)
        ears = (ears / (ears.std() or 1)).astype(np.float32)[:, (SPAN - STEP - SIZE + _HOP) // 2 :]
        shapes = np.empty((count, len(ears), len(EMPHASES), BINS), np.float32)
        weights = np.empty((count, len(ears), len(EMPHASES), 1), np.float32)
        covariance = np.empty((count, BINS, 4 if len(ears) == 2 else 0), np.float32)
        for first in range(0, count, 64):
            steps = slice(first, min(first + 64, count))
            values = spectra(ears[:, first * STEP : steps.stop * STEP + SIZE - _HOP], window, _HOP)
            values = values.reshape(len(ears), -1, _PER_STEP, BINS)
            powers, logs = power(values), log_power(values)
            alive = powers.mean(-1) > _DEAD_POWER * SIZE
            level = logs.mean(-1).clip(-30)
            shares = np.stack([alive * np.exp(emphasis * level) for emphasis in EMPHASES], -2)
            shapes[steps], weights[steps, ..., 0] = (shares @ logs).swapaxes(0, 1), shares.sum(-1).swapaxes(0, 1)
            if len(ears) == 2:
                cross = (values[0] * values[1].conj()).sum(1)
                covariance[steps] = np.stack([*powers.sum(2), cross.real, cross.imag], -1)
        return cls(shapes, weights, covariance)

    def mean_shapes(self, steps: int, stride: int = 1) -> np.ndarray:
        """(window, ear, emphasis, bin): the mean log spectra in a sliding window, less the ear's level."""
        means = sliding_mean(self.shapes, steps, stride) / (sliding_mean(self.weights, steps, stride) + 1e-30)
        return means - means[:, :, :1, :SURE_BINS].mean(-1, keepdims=True)

    def heard(self, steps: int) -> np.ndarray:
        """(window,): whether there is any sound, at every ear, in a tenth of the window."""
        return sliding_mean(self.weights[:, :, 0, 0], steps).min(1) >= _PER_STEP / 10
