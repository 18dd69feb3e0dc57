"""Telling silent, clipped and too short sounds from usable ones."""

from dataclasses import dataclass

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress
from .files import Audio, AudioSource, open_audio

SILENT_SWING = 1e-6
"""Samples that span less than this share of full scale hold no sound: a 16-bit step is thirty times as large."""
CLIPPED_SHARE = 1e-3


@dataclass(frozen=True)
class Levels:
    """A sound's levels over all its channels, with full scale at 1."""

    peak: float
    rms: float
    clipped_share: float
    """The share of samples that lie in flat runs at the highest or lowest value."""
    silent: bool

    @property
    def remark(self) -> str:
        """What the user should know about the sound, if anything."""
        if self.silent:
            return "silent"
        return f"{self.clipped_share:.1%} of samples are clipped" if self.clipped_share >= CLIPPED_SHARE else ""


def measure_levels(source: AudioSource, progress: Progress = no_progress) -> Levels:
    """Measure a sound of any length, in pieces, at its own sample rate."""
    audio = open_audio(source, mono=False)
    rows, energy = [], 0.0
    for piece in audio.pieces(2e6 / (audio.rate_hz * audio.source_channels)):
        channels = np.ascontiguousarray(piece.sound.samples.T)
        low, high = channels.min(1), channels.max(1)
        rows.append((low, high, _flat_samples(channels, low), _flat_samples(channels, high)))
        energy += float(np.square(channels).sum(dtype=float))
        progress(piece.done, f"Checking {audio.name}")
    low, high, flat_low, flat_high = np.array(rows).transpose(1, 0, 2)
    sounding = high.max(0) - low.min(0) >= SILENT_SWING
    flat = (flat_low * (low == low.min(0)) + flat_high * (high == high.max(0))).sum(0) @ sounding
    count = len(audio) * audio.source_channels
    peak = float(max(high.max(), -low.min()))
    return Levels(peak, (energy / count) ** 0.5, float(flat / count), not sounding.any())


def check_audio(source: AudioSource, shortest_s: float, progress: Progress = no_progress) -> Levels:
    """Refuse a sound that is silent or shorter than `shortest_s`; otherwise return its levels.

    Parameters
    ----------
    source : path, Sound or Audio
        A sound file, or a sound in memory.
    shortest_s : float
        The least duration.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    Levels
        Peak and RMS with full scale at 1, and the share of clipped samples.
    """
    audio = open_audio(source)
    check_duration(audio, shortest_s)
    levels = measure_levels(audio, progress)
    if levels.silent:
        raise InputError(f"{audio.name} is silent. Check the recording, or leave it out.")
    return levels


def check_duration(audio: Audio, shortest_s: float) -> None:
    """Refuse a sound that is shorter than `shortest_s`."""
    if audio.duration_s < shortest_s:
        raise InputError(f"{audio.name} lasts {audio.duration_s:.3g} s. Use a sound of at least {shortest_s:g} s.")


def _flat_samples(channels: np.ndarray, extremes: np.ndarray) -> np.ndarray:
    at = (channels == extremes[:, None]) & (extremes[:, None] != 0)
    held = at[:, 1:] & at[:, :-1]
    return held.sum(1) + (held[:, 1:] & ~held[:, :-1]).sum(1)
