"""The simulated cells' own front end, which shares nothing with the features that models learn from."""

from collections.abc import Sequence

import numpy as np

from ..sounds import Sound

STEP_S = 0.001
STEPS = 160
"""The steps from onset in which a cell can differ from its spontaneous rate."""

CENTRES_HZ = np.geomspace(700, 9000, 23)
_HALF_SATURATION = 0.12


def nerve(sounds: Sequence[Sound]) -> np.ndarray:
    """Drive from 0 to 1, (step, sound, channel): gammatone envelopes (Glasberg and Moore's widths) that saturate."""
    rate_hz = sounds[0].rate_hz
    size = round(STEPS * STEP_S * rate_hz)
    spectra = np.fft.rfft(np.stack([sound.samples for sound in sounds]), size).astype(np.complex64)
    frequency_hz = np.fft.rfftfreq(size, 1 / rate_hz)
    width = 2 * STEPS  # each channel is shifted down to 0 Hz and kept at twice the step rate
    taper = np.sin(np.pi / 2 * np.clip(np.minimum(np.arange(width), np.arange(width)[::-1]) / (width / 4), 0, 1)) ** 2
    envelopes = np.empty((STEPS, len(sounds), len(CENTRES_HZ)), np.float32)
    for channel, centre_hz in enumerate(CENTRES_HZ):
        first = max(int(frequency_hz.searchsorted(centre_hz)) - width // 2, 0)
        band = slice(first, first + width)
        gain = (1 + 1j * (frequency_hz[band] - centre_hz) / (1.019 * (24.7 + 0.108 * centre_hz))) ** -4
        gain *= taper
        envelopes[..., channel] = np.abs(np.fft.ifft(spectra[:, band] * gain.astype(np.complex64)))[:, ::2].T
    level = (envelopes * (2 * width / size / _HALF_SATURATION)) ** 0.7
    return level / (1 + level)


def band(drive: np.ndarray, centre_hz: float, width_octaves: float) -> np.ndarray:
    """(step, sound) the mean drive around a frequency."""
    weights = np.exp(-0.5 * (np.log2(CENTRES_HZ / centre_hz) / width_octaves) ** 2)
    return drive @ (weights / weights.sum()).astype(drive.dtype)


def smoothed(signal: np.ndarray, time_constant_s: float) -> np.ndarray:
    """A leaky integral along the steps, with a gain of 1."""
    keep = np.exp(-STEP_S / time_constant_s)
    lag = np.subtract.outer(np.arange(STEPS), np.arange(STEPS))
    return np.tril((1 - keep) * keep ** np.abs(lag)).astype(signal.dtype) @ signal


def delayed(signal: np.ndarray, delay_s: float) -> np.ndarray:
    """The signal later, with silence before it."""
    steps = round(delay_s / STEP_S)
    return np.concatenate([np.zeros_like(signal[:steps]), signal[: STEPS - steps]])
