"""Time and level differences between the ears, matched to a head's in each frequency band."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .cues import SIZE, Cues
from .frames import sliding_mean

_SENSOR_NOISE = 0.01
_MISMATCH = 0.02
_BANDS_AT_ONCE = 12
"""So many bands' likelihoods are multiplied before one logarithm is taken, within the range of single precision."""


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

    def scores(self, cues: Cues, steps: int, stride: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """(window, direction) log likelihoods up to a factor, summed over frequency, and (window,) their ceiling.

        The ceiling is what a source would score that matched the sound in every band.
        """
        covariance = sliding_mean(cues.covariance, steps, stride)[:, 1:-1].swapaxes(0, 1)
        forms = self.forms[1:-1]
        covariance = covariance / (covariance @ forms[..., -1:] + 1e-9)
        total = np.zeros((covariance.shape[1], forms.shape[2] - 1), np.float32)
        for first in range(0, len(forms), _BANDS_AT_ONCE):
            product = np.ones_like(total)
            for band in range(first, min(first + _BANDS_AT_ONCE, len(forms))):
                along = covariance[band] @ forms[band, :, :-1]
                along -= 0.5
                np.clip(along, 0, 0.5, out=along)
                along *= along
                product *= (0.25 + _MISMATCH / 4) - along
            total -= np.log(product)
        left, right, real, imaginary = np.moveaxis(covariance, 2, 0)
        inverse = forms[..., -1]
        volume = inverse[:, 0] * inverse[:, 1] - np.square(inverse[:, 2:]).sum(1) / 4
        spread = (4 * volume[:, None] * (left * right - real**2 - imaginary**2)).clip(0, 1)
        return total - np.float32(len(forms) * np.log(4)), -np.log(spread + _MISMATCH).sum(0)
