"""Features of stereo sounds: the differences in level and in time between the ears."""

from __future__ import annotations

import numpy as np

from ...acquisition.sounds import Sound

STEP_S = 0.02
_EDGES_HZ = 125 * 2 ** (np.arange(1, 20) / 2.5)
"""Between 20 bands. The first starts at 0 Hz, and the last has no end."""
_LAGS_S = np.array([-1000, -700, -450, -300, -180, -100, -40, 40, 100, 180, 300, 450, 700, 1000]) * 1e-6
_BANDS = len(_EDGES_HZ) + 1
_FULL_DIFFERENCE_DB = 40.0
COLUMNS = {"interaural level": slice(0, _BANDS + 1), "interaural time": slice(_BANDS + 1, None)}
"""Where each feature set stands in what `differences` gives."""
WIDTH = 3 * _BANDS + 1 + len(_LAGS_S)


def differences(sound: Sound) -> np.ndarray:
    """(step, `WIDTH`) between the first two channels. It is 0 where they are alike, and has no steps for mono.

    Level differences, over all and in each band, are followed by the cross-correlation at some lags and by each band's
    complex coherence, both less what equal channels would give. Bands count by their share of the amplitude.
    """
    samples = sound.channels()[:, :2].astype(np.float32, copy=False)
    if samples.shape[1] < 2 or np.array_equal(samples[:, 0], samples[:, 1]):
        return np.zeros((0, WIDTH), np.float16)
    from scipy import fft

    length = max(round(2 * STEP_S * sound.rate_hz), 4)
    starts = np.rint(np.arange(0, sound.duration_s, STEP_S) * sound.rate_hz).astype(int)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(samples, ((length // 4, length), (0, 0))), length, 0)
    hz = fft.rfftfreq(length, 1 / sound.rate_hz)
    bands = (_EDGES_HZ.searchsorted(hz)[:, None] == np.arange(_BANDS)).astype(np.float32)
    delays = np.exp(2j * np.pi * hz[:, None] * _LAGS_S).astype(np.complex64)
    parts = []
    for first in range(0, len(starts), 500):
        spectra = np.asarray(fft.rfft(windows[starts[first : first + 500]] * np.hanning(length).astype(np.float32)))
        cross = spectra[:, 0] * spectra[:, 1].conj()
        cross -= np.abs(cross)
        parts.append((np.abs(spectra) ** 2 @ bands, cross @ bands, cross @ delays))
    power, cross, lagged = (np.concatenate(part) for part in zip(*parts, strict=True))
    both = power.sum(1)
    whole = both.sum(1, keepdims=True) + 1e-4 * both.sum(1).max() + 1e-30  # near silence says nothing
    weights = np.sqrt(both / whole)
    power = power + 1e-30
    level = (10 * (np.log10(power[:, 0]) - np.log10(power[:, 1])) / _FULL_DIFFERENCE_DB).clip(-1, 1)
    coherence = cross / (both / 2 + 1e-30) * weights
    columns = [(level * weights**2).sum(1), level * weights, np.real(lagged) / whole, coherence.real, coherence.imag]
    return np.column_stack(columns).astype(np.float16)
