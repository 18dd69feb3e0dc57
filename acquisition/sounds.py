"""Sounds in memory, and reading them from files."""

from __future__ import annotations

import os
from dataclasses import dataclass
from math import gcd
from pathlib import Path

import numpy as np

from .errors import InputError

SOUND_ENDINGS = (".wav", ".flac", ".aif", ".aiff", ".ogg", ".mp3")


@dataclass(frozen=True, eq=False)
class Sound:
    """Samples with full scale at ±1, shaped (time,) or (time, channel)."""

    samples: np.ndarray
    rate_hz: int

    @property
    def duration_s(self) -> float:
        return len(self.samples) / self.rate_hz

    def channels(self) -> np.ndarray:
        """The samples as (time, channel), however many channels there are."""
        return self.samples if self.samples.ndim == 2 else self.samples[:, None]

    def mono(self) -> Sound:
        """The mean of the channels."""
        return self if self.samples.ndim == 1 else Sound(self.samples.mean(1), self.rate_hz)

    def resampled(self, rate_hz: int) -> Sound:
        """The same sound, at the same level, at another sample rate."""
        if rate_hz == self.rate_hz:
            return self
        from scipy.signal import resample_poly

        common = gcd(rate_hz, self.rate_hz)
        return Sound(resample_poly(self.samples, rate_hz // common, self.rate_hz // common), rate_hz)


def read_sound(path: Path | str) -> Sound:
    """Read a whole sound file as float32, at its own rate and level."""
    import soundfile

    if not os.path.isfile(path):  # noqa: PTH113 (a pool can have tens of thousands, and a `Path` takes long to make)
        raise InputError(f"The sound {path} does not exist. Check the name and the folder.")
    try:
        with soundfile.SoundFile(os.fspath(path)) as file:
            samples, rate_hz = file.read(file.frames, "float32"), file.samplerate
    except soundfile.SoundFileError as error:
        raise InputError(f"{path} cannot be read as a sound ({error}). Save it as WAV or FLAC.") from error
    if not len(samples) or not np.isfinite(samples).all():
        raise InputError(f"{path} has no samples, or some that are not numbers. Export it again.")
    return Sound(samples, rate_hz)
