"""How noisy a segment is, and which features that still allows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .tracking.bands import EDGES
from .tracking.pitch import FRAME_S
from .tracking.tracks import Tracks

MOST_SNR_DB = 80.0
_UNSTEADY = 2.2
"""The bands of steady noise score about 1.3, and those of six voices 2.3 or more."""
_NEAR_THRESHOLD, _DEEPEST = 0.3, 1e-3


class Tolerance(NamedTuple):
    """What noise a feature bears."""

    least_db: float
    """Below this SNR it is more than about 10% off, and is left empty."""
    safe_db: float
    """Above this SNR noise does not move it. Statistics control for the shortfall below it."""


TOLERANCES = {
    **dict.fromkeys(("spoken_ratio", "utterance_s", "gap_s"), Tolerance(3, 15)),
    **dict.fromkeys(("pitch_range", "pitch_std", "pitch_mean_hz"), Tolerance(3, 15)),
    "power_std": Tolerance(8, 20),
    **dict.fromkeys(("mwc", "jitter_pct", "shimmer_pct"), Tolerance(14, 30)),
}


def snr_db(tracks: Tracks, spans: np.ndarray) -> float:
    """The speech's power within the (span, 2) seconds over the background's, both above 60 Hz."""
    inside = np.zeros(len(tracks.bands), bool)
    for start, stop in (spans / FRAME_S / 2).astype(int):
        inside[start : stop + 1] = True
    heard = tracks.bands[inside].sum(dtype=float)
    noise = sum(inside[part.steps].sum() * part.noise.sum() for part in tracks.backgrounds)
    ratio = np.clip(heard / (noise + 1e-30) - 1, 10 ** (-MOST_SNR_DB / 10), 10 ** (MOST_SNR_DB / 10))
    return round(float(10 * np.log10(ratio)), 1)


def drowned(tracks: Tracks, track: tuple[np.ndarray, ...], start_s: float, stop_s: float) -> bool:
    """Whether the background swells and fades, as other voices do, close enough to the speech to pass for it.

    `track` is the recording's `speech_level`.
    """
    first, last = int(start_s / FRAME_S), int(stop_s / FRAME_S) + 1
    level, wanted, reach = (values[first:last] for values in track)
    near = [part for part in tracks.backgrounds if 2 * part.steps.stop > first and 2 * part.steps.start < last]
    swings = [np.median((part.pauses.var(0) / (part.noise**2 + 1e-60) * np.diff(EDGES))[2:12]) for part in near]
    # One fluent talker has no steady pauses either, but falls silent for a moment at every stop consonant.
    vowels = tracks.bands[first // 2 : last // 2 + 1, 2:9].sum(1)
    vowels = vowels[vowels >= 1e-9 * vowels.max()]
    if np.percentile(vowels, 5) < _DEEPEST * vowels.mean():
        return False
    loud = level > 4 * wanted
    return bool(loud.any() and np.median(swings) > _UNSTEADY**2 and np.median((reach / wanted)[loud]) > _NEAR_THRESHOLD)


def shortfall_db(snrs_db: np.ndarray, feature: str) -> np.ndarray:
    """How far each SNR lies below the one at which noise leaves a feature alone."""
    return np.nan_to_num(np.maximum(TOLERANCES[feature].safe_db - np.asarray(snrs_db, float), 0))
