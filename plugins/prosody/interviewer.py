"""Telling an interviewer from the subject: speech that is clearly quieter, and in another voice."""

from __future__ import annotations

import numpy as np

from .tracking.bands import EDGES
from .tracking.pitch import FRAME_S
from .tracking.tracks import Tracks

_LEAST_CONTRAST_DB = 9.0
_LEAST_STEPS = 30
_OTHER_VOICE = 1.9
"""Two long samples of one reader seldom lie further apart than this, and those of two readers mostly do."""


def quieter(tracks: Tracks, spans: np.ndarray, below_db: float | None = None) -> np.ndarray:
    """Which of the (stretch, 2) spans, in seconds, lie `below_db` under the usual level.

    By default the limit is found from the levels, and none is quieter unless they fall into two clear groups.
    """
    frames = (spans / FRAME_S).astype(int)
    loudness_db = np.array([np.percentile(tracks.power_db[start : stop + 1], 90) for start, stop in frames])
    return loudness_db < _limit_db(loudness_db, spans[:, 1] - spans[:, 0], below_db)


def other_voice(tracks: Tracks, spans: np.ndarray, quiet: np.ndarray) -> np.ndarray:
    """Which of the `quiet` spans are not in the voice of the loud ones.

    They must differ as a group. One that is long enough to judge alone, and like the loud voice, is still kept.
    """
    voices = [_voice(tracks, *span) for span in spans] if quiet.any() else []
    if not voices:
        return quiet
    subject, others = (np.concatenate([voices[at] for at in np.flatnonzero(side)]) for side in (~quiet, quiet))
    if not _unlikeness(subject, others) > 1:
        return np.zeros_like(quiet)
    alike = [faint and _unlikeness(subject, voice) < 0.7 for faint, voice in zip(quiet, voices, strict=True)]
    return quiet & ~np.array(alike)


def _voice(tracks: Tracks, start_s: float, stop_s: float) -> np.ndarray:
    """(step, 12) for the louder voiced steps: pitch in semitones, then the cepstrum without level and tilt.

    Distance from the microphone changes just those, so they are no evidence of another voice.
    """
    from scipy.fft import dct

    steps = slice(int(start_s / FRAME_S / 2), int(stop_s / FRAME_S / 2))
    noise = next(part for part in tracks.backgrounds if part.steps.stop > steps.start).noise
    bands, pitch_hz = np.maximum(tracks.bands[steps] - noise, 0), tracks.pitch_hz[::2][steps]
    total, kept = bands.sum(1), np.isfinite(pitch_hz)
    if not kept.any():
        return np.empty((0, 12))
    kept &= total > np.percentile(total[kept], 30)
    logs = np.log(bands[kept] + 1e-4 * np.outer(total[kept], np.diff(EDGES)))
    return np.column_stack([12 * np.log2(pitch_hz[kept]), np.asarray(dct(logs, norm="ortho"))[:, 3:14]])


def _unlikeness(first: np.ndarray, second: np.ndarray) -> float:
    """Above 1 if two samples differ more than one speaker's would. NaN if either is too short to say."""
    fewest = min(len(first), len(second))
    if fewest < _LEAST_STEPS:
        return np.nan
    shift = first[:, 1:].mean(0) - second[:, 1:].mean(0)
    spread = (np.cov(first[:, 1:].T) + np.cov(second[:, 1:].T)) / 2 + 0.02 * np.eye(len(shift))
    semitones = min(abs(np.median(first[:, 0]) - np.median(second[:, 0])), 10)
    return float((np.sqrt(shift @ np.linalg.solve(spread, shift)) + 0.15 * semitones) / (_OTHER_VOICE + 60 / fewest))


def _limit_db(loudness_db: np.ndarray, durations_s: np.ndarray, below_db: float | None) -> float:
    """The level below which a stretch is quieter. Short stretches are quieter anyway, and have no say."""
    order = np.argsort(loudness_db)
    order = order[durations_s[order] >= 0.5]
    if not len(order):
        return -np.inf
    levels, weights = loudness_db[order], durations_s[order]
    if below_db is not None:
        return float(levels[np.searchsorted(np.cumsum(weights), 0.8 * weights.sum())] - below_db)
    if len(order) < 2:
        return -np.inf
    share, centred = np.cumsum(weights)[:-1] / weights.sum(), levels - np.average(levels, weights=weights)
    contrast = -np.cumsum(weights * centred)[:-1] / weights.sum() / (share * (1 - share))
    between = share * (1 - share) * contrast**2
    cut = int(between.argmax())
    spread = np.sqrt(max(np.average(centred**2, weights=weights) - between[cut], 0))
    if contrast[cut] < max(_LEAST_CONTRAST_DB, 4 * spread) or min(share[cut], 1 - share[cut]) < 0.03:
        return -np.inf
    return float(np.average(levels[cut + 1 :], weights=weights[cut + 1 :]) - contrast[cut] / 2)
