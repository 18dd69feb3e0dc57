"""Time and level differences between the ears, matched to a head's in each frequency band."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .cues import BINS, SIZE, Cues
from .frames import sliding_mean

_SENSOR_NOISE = 0.01
_MISMATCH = 0.02


@dataclass(frozen=True, eq=False)
class InterauralModel:
    """The likelihood of one source, of any spectrum, in diffuse noise of any level.

    Once the diffuse field is whitened, a source puts its power along one complex vector, which holds both the time and
    the level difference, and noise puts equal power along and across it.
    """

    forms: np.ndarray
    """(bin, 4, direction + 1): from `Cues.covariance` to the power along each direction and, last, the total."""

    @classmethod
    def of(cls, responses: np.ndarray, field: np.ndarray) -> InterauralModel:
        """From (direction, ear, tap) responses at 16 kHz and the (bin, 2, 2) covariance of the diffuse field."""
        gains = np.fft.rfft(responses, SIZE).transpose(2, 1, 0)
        power = np.trace(field, axis1=1, axis2=2).real[:, None, None] + 1e-20
        inverse = np.linalg.inv(field / power + _SENSOR_NOISE * np.eye(2))
        beams = inverse @ gains
        beams /= np.sqrt((gains.conj() * beams).sum(1, keepdims=True).real + 1e-30)
        matrices = np.concatenate([beams[:, :, None] * beams[:, None].conj(), inverse[..., None]], -1)
        left, right, cross = matrices[:, 0, 0], matrices[:, 1, 1], 2 * matrices[:, 0, 1]
        return cls(np.real(np.stack([left, right, cross, -1j * cross], 1)).astype(np.float32))

    def scores(self, cues: Cues, steps: int) -> np.ndarray:
        """(window, direction): log likelihoods up to a factor, summed over frequency."""
        covariance = sliding_mean(cues.covariance, steps)
        total = np.zeros((len(covariance), self.forms.shape[2] - 1), np.float32)
        for band in range(1, BINS - 1):
            powers = covariance[:, band] @ self.forms[band]
            along = (powers[:, :-1] / (powers[:, -1:] + 1e-9)).clip(0.5, 1)
            total -= np.log(4 * along * (1 - along) + _MISMATCH)
        return total
