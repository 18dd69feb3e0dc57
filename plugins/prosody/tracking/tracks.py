"""One pass over a recording of any length, which keeps all that the features need."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ....acquisition.errors import InputError
from ....acquisition.progress import Progress, no_progress, part
from ...audio import Audio, AudioSource, Levels, measure_levels, open_audio
from ...audio.levels import CLIPPED_SHARE
from .bands import BAND_HOP, Background, backgrounds, band_power
from .pitch import FRAME_S, HOP, PITCH_RANGE_HZ, RATE_HZ, runs, track_pitch

_PIECE_S, _MARGIN_S = 30.0, 1.5
_PROBED_S = 60
_ONE_VOICE = 0.1
"""A crowd has a pitch too, but is less periodic than this."""
CYCLE = np.dtype([(name, float) for name in ("start_s", "period_s", "energy", "correlation")])
"""Energy is NaN where the cycle is clipped. Correlation is with the next cycle."""


@dataclass(frozen=True, eq=False)
class Tracks:
    """A recording's tracks, every 5 ms from 0 s, and its glottal cycles."""

    audio: Audio
    channel: int | None
    levels: Levels
    power: np.ndarray
    """The mean square above 60 Hz, with full scale at 1, unsmoothed."""
    pitch_hz: np.ndarray
    """NaN where unvoiced."""
    aperiodicity: np.ndarray
    cycles: np.ndarray
    """Records of `CYCLE`, in order."""
    bands: np.ndarray
    """(step, band): the power in 18 bands, at every second frame."""

    @property
    def times_s(self) -> np.ndarray:
        return np.arange(len(self.power)) * FRAME_S

    def smooth_power(self, frames: int = 7) -> np.ndarray:
        """The power under a Hann window. The default, 40 ms long, hides the pulses of a low voice."""
        from scipy.ndimage import convolve1d

        window = np.hanning(frames + 2)[1:-1]
        return convolve1d(self.power.astype(float), window / window.sum()) + 1e-20

    @cached_property
    def power_db(self) -> np.ndarray:
        """The smoothed power in dB of full scale."""
        return 10 * np.log10(self.smooth_power())

    @cached_property
    def backgrounds(self) -> list[Background]:
        """The noise, block by block."""
        return backgrounds(self.bands, np.isfinite(self.pitch_hz[::2]) & (self.aperiodicity[::2] < _ONE_VOICE))

    def samples(self, start: int, stop: int) -> np.ndarray:
        """The analysed channel between two samples at 16 kHz."""
        return _one_channel(self.audio.samples(start, stop), self.channel)


def track(
    source: AudioSource,
    *,
    channel: int | None = None,
    pitch_range_hz: tuple[float, float] = PITCH_RANGE_HZ,
    progress: Progress = no_progress,
) -> Tracks:
    """Track power, pitch and cycles, in pieces of 30 s.

    `channel` counts from 1. By default it is their mean or, if they cancel, as when one is inverted, the loudest.
    """
    from .filtering import band_passed

    channel = _uncancelled(open_audio(source, mono=False)) if channel is None else channel
    audio = open_audio(source, RATE_HZ, mono=channel is None)
    if channel is not None and not 1 <= channel <= audio.source_channels:
        raise InputError(f"{audio.name} has no channel {channel}. Choose from 1 to {audio.source_channels}.")
    levels, parts = measure_levels(audio, part(progress, 0, 0.1)), []
    for piece in audio.pieces(_PIECE_S, _MARGIN_S):
        samples = _one_channel(piece.sound.samples, channel).astype(float)
        samples -= samples.mean()
        pitch_hz, aperiodicity = track_pitch(samples, pitch_range_hz)
        blocks = band_passed(np.pad(samples, (HOP // 2, HOP)), RATE_HZ, 60)[: len(pitch_hz) * HOP].reshape(-1, HOP)
        power = (np.einsum("ij,ij->i", blocks, blocks) / HOP).astype(np.float32)
        cycles = _cycles(samples, pitch_hz, levels.clipped_share >= CLIPPED_SHARE)
        cycles = cycles[slice(*np.searchsorted(cycles["start_s"] * RATE_HZ, (piece.core.start, piece.core.stop)))]
        cycles["start_s"] += piece.start / RATE_HZ
        core = slice(piece.core.start // HOP, -(-piece.core.stop // HOP))
        steps = slice(piece.core.start // BAND_HOP, -(-piece.core.stop // BAND_HOP))
        parts.append((power[core], pitch_hz[core], aperiodicity[core], cycles, band_power(samples)[steps]))
        progress(0.1 + 0.9 * piece.done, f"Analysing {audio.name}")
    return Tracks(audio, channel, levels, *map(np.concatenate, zip(*parts, strict=True)))


def _uncancelled(audio: Audio) -> int | None:
    """The loudest channel, if the channels' sum has under half the power that unrelated ones would give."""
    if audio.source_channels == 1:
        return None
    starts_s = np.linspace(0, max(audio.duration_s - 1, 0), min(int(audio.duration_s) + 1, _PROBED_S))
    covariance = np.sum([np.cov(audio.read(at, at + 1).samples.T, bias=True) for at in starts_s.tolist()], 0)
    return int(covariance.diagonal().argmax()) + 1 if covariance.sum() < covariance.trace() / 2 else None


def _cycles(samples: np.ndarray, pitch_hz: np.ndarray, clipped: bool) -> np.ndarray:
    from .cycles import MARGIN, follow_cycles

    periods = np.pad(RATE_HZ / pitch_hz.astype(float), MARGIN // HOP)
    stretches = runs(np.isfinite(pitch_hz)) * HOP + MARGIN
    padded = np.pad(samples, (MARGIN + HOP // 2, 2 * MARGIN))
    start, period, energy, peak, correlation = follow_cycles(padded, stretches, periods, HOP).T
    cycles = np.empty(len(start), CYCLE)
    cycles["start_s"], cycles["period_s"] = (start - MARGIN - HOP // 2) / RATE_HZ, period / RATE_HZ
    flat_top = 0.9 * min(samples.max(), -samples.min()) if clipped else np.inf
    cycles["energy"], cycles["correlation"] = np.where(peak < flat_top, energy / RATE_HZ, np.nan), correlation
    return cycles


def _one_channel(samples: np.ndarray, channel: int | None) -> np.ndarray:
    return samples if channel is None else samples[:, channel - 1]
