"""A ready-made space of directions: bursts of noise as the two ears of MIT KEMAR receive them."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ...acquisition.ready_made import ReadyMade
from ...acquisition.ready_made.base import Values, fixed
from ...acquisition.ready_made.sounds import (
    LEVEL_CONVENTION,
    SILENT,
    finished,
    noise_spectrum,
    sample_times,
    sound_limits,
    sound_parameters,
)
from ...acquisition.sounds import Sound
from ...acquisition.space import Parameter
from .heads import Head
from .rendering import filtered
from .sofa import read_head


@lru_cache(2)
def _head(rate_hz: int) -> Head:
    return read_head(None).resampled(rate_hz).trimmed()


def _render(values: Values) -> Sound:
    count, spectrum = len(sample_times(values)), noise_spectrum(values, values["low_hz"], values["high_hz"])[1]
    noise = np.fft.irfft(spectrum, count)
    source = finished(noise, values)
    head = _head(source.rate_hz)
    ahead = filtered(noise[None], head.response(0.0)[:, None])
    ears = filtered(source.samples[None], head.response(values["azimuth_deg"])[:, None])
    return Sound(ears.T / np.sqrt((ahead**2).sum() / 2 / count), source.rate_hz)


AZIMUTH = ReadyMade(
    "azimuth",
    "Bursts of flat noise from azimuth_deg, where +90 is on the right, through the ears of MIT KEMAR, for earphones. "
    f"Levels are those at the ears for a source straight ahead. {LEVEL_CONVENTION}",
    (
        Parameter("azimuth_deg", -180, 180, "circular", "°"),
        Parameter("level_db", -70, -30, unit="dB"),
        fixed("low_hz", 500, "Hz"),
        fixed("high_hz", 16_000, "Hz"),
        *sound_parameters(rate_hz=44_100),
    ),
    _render,
    SILENT,
    {
        "high_hz > min(20000, 0.48 * sample_rate_hz)": "lies above what the head's measurements or the rate can carry",
        "low_hz < 100 or high_hz < 2 * low_hz": "is under an octave wide, or starts below 100 Hz",
    }
    | sound_limits(30),
)
