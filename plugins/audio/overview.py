"""A waveform and a spectrogram of any span of a sound, at about the resolution of a screen."""

from dataclasses import dataclass

import numpy as np

from ...acquisition.progress import Progress, no_progress
from .files import Audio
from .spectra import framed, power, transform

COLUMNS = 1500
_WINDOW_S = 0.025
_FRAMES_PER_COLUMN = 4
_PIECE_SAMPLES = 1 << 21


@dataclass(frozen=True, eq=False)
class Overview:
    """Columns of equal length that cover a span."""

    span_s: tuple[float, float]
    times_s: np.ndarray
    low: np.ndarray
    high: np.ndarray
    """With `low`, (channel, column): the extremes of every sample in each column."""
    levels_db: np.ndarray
    """(frequency, column), from 0 Hz to the Nyquist frequency. A full-scale tone reads 0 dB."""
    top_hz: float


def overview(audio: Audio, start_s: float, stop_s: float, progress: Progress = no_progress) -> Overview:
    """Summarise a span of a sound, reading it in pieces. Channels' powers are averaged."""
    from scipy.fft import next_fast_len

    start = min(max(round(start_s * audio.rate_hz), 0), len(audio) - 1)
    stop = min(max(round(stop_s * audio.rate_hz), start + 1), len(audio))
    width = -(-(stop - start) // COLUMNS)
    window = np.hanning(next_fast_len(min(round(_WINDOW_S * audio.rate_hz), 2048), real=True) or 1).astype(np.float32)
    count = min(-(-2 * width // len(window)), _FRAMES_PER_COLUMN)
    centres = ((np.arange(count) + 0.5) * width / count).astype(int)
    step = width * max(_PIECE_SAMPLES // (max(width, len(window)) * audio.source_channels), 1)
    low, high, powers = [], [], []
    for first in range(start, stop, step):
        progress((first - start) / (stop - start), f"Drawing {audio.name}")
        length, lead = min(step, stop - first), min(first, len(window) // 2)
        samples = audio.samples(first - lead, first + length + len(window))
        samples = samples.reshape(len(samples), -1).T
        edges = np.arange(0, length, width)
        low.append(np.minimum.reduceat(samples[:, lead : lead + length], edges, axis=1))
        high.append(np.maximum.reduceat(samples[:, lead : lead + length], edges, axis=1))
        padded = np.pad(samples, ((0, 0), (len(window) // 2 - lead, width + len(window))))
        frames = framed(padded, len(window))[:, edges[:, None] + centres]
        powers.append(power(transform(frames, window)).mean((0, 2)))
    levels_db = 10 * np.log10(np.concatenate(powers).T * (2 / window.sum()) ** 2 + 1e-20)
    columns = levels_db.shape[1]
    times_s = (start + np.arange(columns) * width + (width - 1) / 2) / audio.rate_hz
    span_s = start / audio.rate_hz, (start + columns * width) / audio.rate_hz
    return Overview(span_s, times_s, np.hstack(low), np.hstack(high), levels_db, audio.rate_hz / 2)
