"""Tones and band noise with AM and FM, and moving ripples. Every noise is frozen, so a repeat is exact."""

from __future__ import annotations

import numpy as np

from ..sounds import Sound
from ..space import Parameter
from .base import ReadyMade, Values, fixed

LEVEL_CONVENTION = (
    "level_db is the RMS level between the raised-cosine ramps, on a scale where a full-scale sine has full_scale_db: "
    "leave that at 0 for dB re full scale, or give the dB SPL that such a sine makes on your rig."
)
SILENT = {"level_db": -np.inf}
_OVERSAMPLING = 4


def sound_parameters(duration_ms: float = 100, rate_hz: int = 96_000) -> tuple[Parameter, ...]:
    """Those that `sample_times` and `finished` read, besides `level_db`."""
    return (
        fixed("duration_ms", duration_ms, "ms"),
        fixed("ramp_ms", 5, "ms"),
        fixed("full_scale_db", 0, "dB"),
        fixed("sample_rate_hz", rate_hz, "Hz"),
    )


def sound_limits(headroom_db: float) -> dict[str, str]:
    """Those of `sound_parameters`, for a sound whose peaks lie up to `headroom_db` above a sine's of its level."""
    return {
        f"level_db > full_scale_db - {headroom_db:g}": "could clip",
        "ramp_ms < 1": "would click",
        "2 * ramp_ms > duration_ms": "is shorter than its two ramps",
        "duration_ms > 10000": "lasts over 10 s",
        "sample_rate_hz < 8000 or sample_rate_hz > 1000000": "has a sample rate outside 8 kHz to 1 MHz",
    }


def sample_times(values: Values) -> np.ndarray:
    """(time,) in seconds."""
    rate_hz = round(values["sample_rate_hz"])
    return np.arange(round(values["duration_ms"] * rate_hz / 1000)) / rate_hz


def finished(wave: np.ndarray, values: Values) -> Sound:
    """A (time,) wave whose RMS is 1, at its level and with its ramps."""
    time_s = sample_times(values)
    ramps = np.sin(np.pi / 2 * (np.minimum(time_s, time_s[::-1]) / values["ramp_ms"] * 1000).clip(0, 1)) ** 2
    rms = 10 ** ((values["level_db"] - values["full_scale_db"]) / 20) / np.sqrt(2)
    return Sound(wave * ramps * rms, round(values["sample_rate_hz"]))


def noise_spectrum(values: Values, low_hz: float, high_hz: float, pink: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The (bin,) frequencies and spectrum, for `numpy.fft.irfft`, of a band of noise with an RMS of 1."""
    count = len(sample_times(values))
    hz = np.fft.rfftfreq(count, 1 / round(values["sample_rate_hz"]))
    inside = ((low_hz <= hz) & (hz <= high_hz)).astype(float)
    inside[1 + np.abs(hz[1:] - np.sqrt(low_hz * high_hz)).argmin()] = 1
    sizes = inside / np.sqrt(hz.clip(hz[1])) if pink else inside
    phases = np.exp(2j * np.pi * np.random.default_rng(0).random(len(hz)))
    return hz, sizes * phases * count / np.sqrt(2 * (sizes**2).sum())


def _warped_times(values: Values) -> np.ndarray:
    """A clock that runs fast and slow. A carrier that follows it has all its frequencies moved by the same octaves."""
    time_s = sample_times(values)
    pace = 2 ** (values["fm_depth_oct"] * np.sin(2 * np.pi * values["fm_hz"] * time_s))
    return (pace.cumsum() - pace[0]) * time_s[1]


def _modulated(carrier: np.ndarray, values: Values) -> Sound:
    depth = values["am_depth"]
    envelope = 1 - depth * np.cos(2 * np.pi * values["am_hz"] * sample_times(values))
    return finished(carrier * envelope / np.sqrt(1 + depth**2 / 2), values)


def _tone(values: Values) -> Sound:
    return _modulated(np.sqrt(2) * np.sin(2 * np.pi * values["hz"] * _warped_times(values)), values)


def _noise(values: Values) -> Sound:
    from scipy.ndimage import map_coordinates

    reach, time_s = 2 ** (values["bandwidth_oct"] / 2), _warped_times(values)
    spectrum = noise_spectrum(values, values["hz"] / reach, values["hz"] * reach)[1]
    fine = np.fft.irfft(spectrum, _OVERSAMPLING * len(time_s)) * _OVERSAMPLING
    places = time_s * round(values["sample_rate_hz"]) * _OVERSAMPLING
    return _modulated(map_coordinates(fine, places[None], order=5, mode="grid-wrap"), values)


def _ripple(values: Values) -> Sound:
    """sin(a + b) is split into its two products, so three transforms stand for an envelope at every frequency."""
    time_s, depth = sample_times(values), values["depth"]
    hz, spectrum = noise_spectrum(values, values["low_hz"], values["high_hz"], pink=True)
    across = 2 * np.pi * values["density_cpo"] * np.log2(hz.clip(hz[1]) / values["low_hz"])
    along = 2 * np.pi * values["velocity_hz"] * time_s + np.radians(values["phase_deg"])
    flat, cosine, sine = np.fft.irfft(spectrum * [np.ones(len(hz)), np.cos(across), np.sin(across)], len(time_s))
    wave = flat + depth * (np.sin(along) * cosine + np.cos(along) * sine)
    return finished(wave / np.sqrt(1 + depth**2 / 2), values)


_LEVEL = Parameter("level_db", -70, -20, unit="dB")
_MODULATION = (
    fixed("am_hz", 40, "Hz"),
    fixed("am_depth", 0),
    fixed("fm_hz", 20, "Hz"),
    fixed("fm_depth_oct", 0, "octaves"),
)
_MODULATED = "am_depth is from 0 to 1, and the frequency swings fm_depth_oct to each side."
_MODULATION_LIMITS = {
    "am_depth < 0 or am_depth > 1": "is overmodulated",
    "hz <= 0 or min(min(am_hz, fm_hz), fm_depth_oct) < 0": "has a frequency or depth below 0",
}

TONE = ReadyMade(
    "tone",
    f"Tones, with sinusoidal AM and FM. {_MODULATED} {LEVEL_CONVENTION}",
    (Parameter("hz", 500, 32_000, "log", "Hz"), _LEVEL, *_MODULATION, *sound_parameters()),
    _tone,
    SILENT,
    {"hz * 2^fm_depth_oct + am_hz + fm_hz > 0.48 * sample_rate_hz": "would alias"}
    | _MODULATION_LIMITS
    | sound_limits(5),
)
NOISE = ReadyMade(
    "noise",
    f"Bands of flat noise centred on hz, with sinusoidal AM and FM. {_MODULATED} {LEVEL_CONVENTION}",
    (
        Parameter("hz", 1000, 22_000, "log", "Hz"),
        _LEVEL,
        Parameter("bandwidth_oct", 0.1, 2, "log", "octaves"),
        *_MODULATION,
        *sound_parameters(),
    ),
    _noise,
    SILENT,
    {
        "hz * 2^(bandwidth_oct / 2 + fm_depth_oct) + am_hz + fm_hz > 0.48 * sample_rate_hz": "would alias",
        "bandwidth_oct <= 0": "has no width",
    }
    | _MODULATION_LIMITS
    | sound_limits(20),
)
RIPPLE = ReadyMade(
    "ripple",
    "Moving ripples: pink noise from low_hz to high_hz under the envelope 1 + depth sin(2π (velocity_hz t + "
    f"density_cpo x) + phase_deg), at x octaves above low_hz. A positive velocity moves down. {LEVEL_CONVENTION}",
    (
        Parameter("velocity_hz", -48, 48, unit="Hz"),
        Parameter("density_cpo", 0, 2, unit="cycles/octave"),
        fixed("depth", 0.9),
        fixed("phase_deg", 0, "°"),
        fixed("level_db", -30, "dB"),
        fixed("low_hz", 1000, "Hz"),
        fixed("high_hz", 32_000, "Hz"),
        *sound_parameters(250),
    ),
    _ripple,
    SILENT,
    {
        "high_hz + abs(velocity_hz) > 0.48 * sample_rate_hz": "would alias",
        "low_hz <= 0 or high_hz <= low_hz": "has no band",
        "depth < 0 or depth > 1": "is overmodulated",
    }
    | sound_limits(20),
)
