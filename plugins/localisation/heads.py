"""A measured head, and its impulse response from any direction. Azimuth is in degrees, 0 ahead and +90 on the right."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...acquisition.errors import InputError

_FURTHEST_DEG = 23.0
_TOLERANCE_DEG = 0.5


@dataclass(frozen=True, eq=False)
class Head:
    """Head-related impulse responses, (direction, ear, tap), with the left ear first."""

    name: str
    responses: np.ndarray
    rate_hz: int
    azimuths_deg: np.ndarray
    elevations_deg: np.ndarray

    def response(self, azimuth_deg: float, elevation_deg: float = 0.0) -> np.ndarray:
        """The (ear, tap) response from one direction. Between measured ones, shapes and delays are blended apart."""
        if not (np.isfinite(azimuth_deg) and abs(elevation_deg) <= 90):
            raise InputError("Give the azimuth as a number of degrees, and an elevation between -90 and 90.")
        neighbours, shares = self._neighbours(azimuth_deg, elevation_deg)
        if len(neighbours) == 1:
            return self.responses[neighbours[0]]
        taps, finer = self.responses.shape[-1], 16
        spectra = np.fft.rfft(self.responses[neighbours], 2 * taps)
        lags = np.fft.irfft(spectra * spectra[0].conj(), 2 * taps * finer).argmax(-1) / finer
        lags = (lags + taps) % (2 * taps) - taps
        turns = (lags - shares @ lags)[..., None] * np.fft.rfftfreq(2 * taps)
        return np.fft.irfft(np.tensordot(shares, spectra * np.exp(2j * np.pi * turns), 1))[:, :taps]

    def ring(self, azimuths_deg: np.ndarray) -> Head:
        """This head with just these directions, in the horizontal plane."""
        responses = np.array([self.response(azimuth) for azimuth in azimuths_deg])
        return Head(self.name, responses, self.rate_hz, np.asarray(azimuths_deg, float), np.zeros(len(responses)))

    def resampled(self, rate_hz: int) -> Head:
        """The same gain at each frequency up to 94% of the lower Nyquist frequency, at another sample rate.

        An ordinary resampler would fold in cues from above that frequency, which no recording at this rate has.
        """
        if rate_hz == self.rate_hz:
            return self
        from scipy.signal import czt

        delay_s = 0.004
        taps = int(np.ceil((self.responses.shape[-1] / self.rate_hz + 2 * delay_s) * rate_hz))
        hz, nyquist_hz = np.fft.rfftfreq(taps, 1 / rate_hz), min(rate_hz, self.rate_hz) / 2
        gains = czt(self.responses, len(hz), np.exp(-2j * np.pi * hz[1] / self.rate_hz))
        taper = np.sin(np.pi / 2 * ((1 - hz / nyquist_hz) / 0.06).clip(0, 1)) ** 2
        responses = np.fft.irfft(gains * taper * np.exp(-2j * np.pi * hz * delay_s), taps)
        return replace(self, responses=responses, rate_hz=rate_hz)

    def trimmed(self, length_s: float | None = None) -> Head:
        """Without the delay that all directions and both ears share, but for 2 ms, and ending `length_s` after it."""
        envelope = np.abs(self.responses).max((0, 1))
        onset = int(np.argmax(envelope > 0.02 * envelope.max()))
        start = max(onset - round(0.002 * self.rate_hz), 0)
        stop = None if length_s is None else onset + round(length_s * self.rate_hz)
        return replace(self, responses=self.responses[..., start:stop])

    def horizontal(self) -> Head:
        """The measured directions that lie nearest to the horizontal plane."""
        heights = np.abs(self.elevations_deg)
        return self.only(heights <= heights.min() + 4)

    def only(self, kept: np.ndarray) -> Head:
        """The directions that a mask keeps."""
        return Head(self.name, self.responses[kept], self.rate_hz, self.azimuths_deg[kept], self.elevations_deg[kept])

    def angles_from(self, azimuth_deg: float, elevation_deg: float = 0.0) -> np.ndarray:
        """How many degrees each measured direction lies from this one."""
        cosines = unit_vectors(self.azimuths_deg, self.elevations_deg) @ unit_vectors(azimuth_deg, elevation_deg)
        return np.degrees(np.arccos(cosines.clip(-1, 1)))

    def _neighbours(self, azimuth_deg: float, elevation_deg: float) -> tuple[np.ndarray, np.ndarray]:
        """The fewest near directions that enclose this one, and their shares."""
        from scipy.optimize import nnls

        angles = self.angles_from(azimuth_deg, elevation_deg)
        nearest = np.argsort(angles, kind="stable")[:12]
        vectors = unit_vectors(self.azimuths_deg[nearest], self.elevations_deg[nearest])
        for count in range(1, len(nearest) + 1 if angles.min() <= _FURTHEST_DEG else 0):
            shares, miss = nnls(vectors[:count].T, unit_vectors(azimuth_deg, elevation_deg))
            if np.degrees(miss) <= _TOLERANCE_DEG:
                return nearest[:count][shares > 0], shares[shares > 0] / shares.sum()
        raise InputError(
            f"{self.name} was not measured around azimuth {azimuth_deg:g}°, elevation {elevation_deg:g}°: the nearest "
            f"is {self.azimuths_deg[nearest[0]]:g}°, {self.elevations_deg[nearest[0]]:g}°. "
            "Choose another direction or head."
        )


def wrapped(azimuths_deg: Any) -> np.ndarray:
    """The same directions, from -180 up to 180."""
    return (np.asarray(azimuths_deg, float) + 180) % 360 - 180


def circle(count: int) -> np.ndarray:
    """From 2 to 72 evenly spaced azimuths, in degrees, that include straight ahead and rise from -180."""
    if not 2 <= count <= 72:
        raise InputError(f"{count} directions cannot be used. Choose from 2 to 72.")
    return evenly(count)


def evenly(count: int) -> np.ndarray:
    """A `circle` of any number of azimuths."""
    return np.sort(wrapped(np.arange(count) * 360 / count))


def unit_vectors(azimuth_deg: Any, elevation_deg: Any) -> np.ndarray:
    """Directions as (..., 3): ahead, towards +90° and up."""
    around, up = np.radians(azimuth_deg), np.radians(elevation_deg)
    return np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], -1)
