"""Measured heads: reading SOFA files, and the impulse response from any direction.

Azimuth is in degrees, 0 ahead and +90 on the right, as in the thesis. SOFA counts +90 as left; the reader converts.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...acquisition.errors import InputError
from ..audio.files import RATES_HZ

KEMAR = Path(__file__).with_name("mit-kemar.sofa")
KEMAR_CREDIT = "MIT KEMAR (Gardner and Martin, MIT Media Lab, 1994)"
MOST_VALUES = 50_000_000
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
        level = heights <= heights.min() + 4
        return Head(
            self.name, self.responses[level], self.rate_hz, self.azimuths_deg[level], self.elevations_deg[level]
        )

    def angles_from(self, azimuth_deg: float, elevation_deg: float = 0.0) -> np.ndarray:
        """How many degrees each measured direction lies from this one."""
        cosines = _unit(self.azimuths_deg, self.elevations_deg) @ _unit(azimuth_deg, elevation_deg)
        return np.degrees(np.arccos(cosines.clip(-1, 1)))

    def _neighbours(self, azimuth_deg: float, elevation_deg: float) -> tuple[np.ndarray, np.ndarray]:
        """The fewest near directions that enclose this one, and their shares."""
        from scipy.optimize import nnls

        angles = self.angles_from(azimuth_deg, elevation_deg)
        nearest = np.argsort(angles, kind="stable")[:12]
        vectors = _unit(self.azimuths_deg[nearest], self.elevations_deg[nearest])
        for count in range(1, len(nearest) + 1 if angles.min() <= _FURTHEST_DEG else 0):
            shares, miss = nnls(vectors[:count].T, _unit(azimuth_deg, elevation_deg))
            if np.degrees(miss) <= _TOLERANCE_DEG:
                return nearest[:count][shares > 0], shares[shares > 0] / shares.sum()
        raise InputError(
            f"{self.name} was not measured around azimuth {azimuth_deg:g}°, elevation {elevation_deg:g}°: the nearest "
            f"is {self.azimuths_deg[nearest[0]]:g}°, {self.elevations_deg[nearest[0]]:g}°. "
            "Choose another direction or head."
        )


def read_head(path: Path | str | Head | None = None) -> Head:
    """Read a SOFA file of two-eared impulse responses (SimpleFreeFieldHRIR). With no path, the built-in MIT KEMAR.

    Where the file holds several distances, the furthest is used.
    """
    import h5py

    if isinstance(path, Head):
        return path
    name, path = ("MIT KEMAR", KEMAR) if path is None else (Path(path).name, Path(path))
    if not path.is_file():
        raise InputError(f"There is no SOFA file at {path}. Check the name and the folder.")
    try:
        with h5py.File(path, "r") as file:
            return _head(file, name)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, TypeError, IndexError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path} cannot be read as SOFA ({error}). Use a SimpleFreeFieldHRIR file.") from error


def wrapped(azimuths_deg: Any) -> np.ndarray:
    """The same directions, from -180 up to 180."""
    return (np.asarray(azimuths_deg, float) + 180) % 360 - 180


def circle(count: int) -> np.ndarray:
    """`count` evenly spaced azimuths that include straight ahead, rising from -180."""
    if not 2 <= count <= 72:
        raise InputError(f"{count} directions cannot be used. Choose from 2 to 72.")
    return np.sort(wrapped(np.arange(count) * 360 / count))


def _head(file: Any, name: str) -> Head:
    if "Data.IR" not in file:
        raise InputError(f"{name} holds no impulse responses (Data.IR). Convert it to SimpleFreeFieldHRIR.")
    responses, rate_hz = _numbers(file, "Data.IR"), round(_numbers(file, "Data.SamplingRate").flat[0])
    if responses.ndim != 3 or responses.shape[1] != 2 or not responses.any():
        raise InputError(f"{name} has responses shaped {responses.shape}, or only zeros. Use one with two ears.")
    if not RATES_HZ[0] <= rate_hz <= RATES_HZ[1]:
        raise InputError(f"{name} gives a sample rate of {rate_hz} Hz. Correct its Data.SamplingRate.")
    if "Data.Delay" in file:
        responses = _delayed(responses, np.broadcast_to(_numbers(file, "Data.Delay"), responses.shape[:2]))
    if "ReceiverPosition" in file:
        sides = _positions(file, "ReceiverPosition", _numbers(file, "ReceiverPosition").reshape(2, 3, -1)[..., 0])[:, 1]
        responses = responses[:, ::-1] if sides[0] < sides[1] else responses
    x, y, z = np.broadcast_to(_positions(file, "SourcePosition"), (len(responses), 3)).T
    ahead = _positions(file, "ListenerView").T if "ListenerView" in file else (1, 0)
    azimuths = wrapped(np.degrees(np.arctan2(ahead[1], ahead[0]) - np.arctan2(y, x)).round(6))
    elevations = np.degrees(np.arctan2(z, np.hypot(x, y))).round(6)
    distances = np.sqrt(x**2 + y**2 + z**2)
    far = distances >= 0.9 * distances.max()
    return Head(name, responses[far], rate_hz, azimuths[far], elevations[far])


def _numbers(file: Any, key: str) -> np.ndarray:
    if file[key].size > MOST_VALUES:
        raise InputError(f"The head's {key} has over {MOST_VALUES:,} values. Keep fewer directions or taps.")
    values = np.asarray(file[key], float)
    if not np.isfinite(values).all():
        raise InputError(f"The head's {key} holds values that are not numbers. Export it again.")
    return values


def _positions(file: Any, key: str, values: np.ndarray | None = None) -> np.ndarray:
    """(n, 3) in SOFA's Cartesian axes: ahead, left, up."""
    values = _numbers(file, key).reshape(-1, 3) if values is None else values
    if "spherical" not in str(file[key].attrs.get("Type", "")).lower():
        return values
    return _unit(values[:, 0], values[:, 1]) * np.maximum(values[:, 2:], 1e-6)


def _delayed(responses: np.ndarray, delays: np.ndarray) -> np.ndarray:
    """Put each response's own delay, in samples, back into it."""
    if not (delays := delays - delays.min()).any():
        return responses
    taps = responses.shape[-1] + int(delays.max()) + 16
    if taps * delays.size > MOST_VALUES:
        raise InputError("The head's Data.Delay is far too long. Give it in samples.")
    return np.fft.irfft(
        np.fft.rfft(responses, taps) * np.exp(-2j * np.pi * delays[..., None] * np.fft.rfftfreq(taps)), taps
    )


def _unit(azimuth_deg: Any, elevation_deg: Any) -> np.ndarray:
    around, up = np.radians(azimuth_deg), np.radians(elevation_deg)
    return np.stack([np.cos(around) * np.cos(up), np.sin(around) * np.cos(up), np.sin(up)], -1)
