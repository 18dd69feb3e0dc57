"""Pitch and aperiodicity by YIN (de Cheveigné and Kawahara 2002), with voicing decided along a whole path."""

from __future__ import annotations

import numpy as np

from ....acquisition.errors import InputError

RATE_HZ = 16_000
FRAME_S = 0.005
HOP = round(FRAME_S * RATE_HZ)
"""Frame i is centred on sample i·HOP."""
PITCH_RANGE_HZ = (50.0, 600.0)
_PAD, _BLOCK = 1600, 10
_TAPER = np.hanning(6)[1:-1].astype(np.float32)
_OCTAVE_COST, _JUMP_COST, _SWITCH_COST = 0.05, 1.6, 0.6
_NOISE_APERIODICITY = 0.3


def track_pitch(samples: np.ndarray, range_hz: tuple[float, float] = PITCH_RANGE_HZ) -> tuple[np.ndarray, np.ndarray]:
    """Pitch in Hz, NaN where unvoiced, and aperiodicity from 0 to 1, every 5 ms of mono `samples` at 16 kHz."""
    from scipy.ndimage import gaussian_filter1d

    from .filtering import band_passed
    from .yin import CANDIDATES, best_path, dips

    if not 40 <= range_hz[0] < range_hz[1] <= 1200:
        raise InputError("Give the lowest and then the highest pitch to look for, between 40 and 1200 Hz.")
    count = -(-len(samples) // HOP)
    padded = np.pad(samples - samples.mean(), (_PAD, _PAD + -len(samples) % HOP))
    low = band_passed(padded, RATE_HZ, range_hz[0], max(600, range_hz[1]))[::2].reshape(-1, _BLOCK)
    power = np.einsum("ij,ij->i", low, low) / _BLOCK + 1e-18
    gain = np.interp(np.arange(low.size), (np.arange(len(low)) + 0.5) * _BLOCK, gaussian_filter1d(power, 6) ** -0.5)
    lags = int(RATE_HZ / 2 / range_hz[1]), int(np.ceil(RATE_HZ / 2 / range_hz[0]))
    steady, first = (low.ravel() * gain).astype(np.float32), (_PAD - len(_TAPER) * HOP // 2) // 2
    periods, aperiodicities = dips(steady, first, count, HOP // 2, _TAPER, lags, _OCTAVE_COST)

    frames, octaves = np.arange(count), np.log2(RATE_HZ / 2 / periods)
    whole = padded.reshape(-1, 2 * _BLOCK)
    low_db, whole_db = (
        10 * np.log10(gaussian_filter1d(blocks, 2.5)[_PAD // (2 * _BLOCK) :: HOP // (2 * _BLOCK)][:count])
        for blocks in (power, np.einsum("ij,ij->i", whole, whole).astype(float) / (2 * _BLOCK) + 1e-18)
    )
    unvoiced = _cost_of_no_voice(low_db, whole_db)
    costs = aperiodicities + _OCTAVE_COST * (octaves[frames, aperiodicities.argmin(1)][:, None] - octaves)
    path = best_path(octaves, costs, unvoiced, _JUMP_COST, _SWITCH_COST)
    if (voiced := path < CANDIDATES).any():
        # A second pass doubts pitches far from the usual, unless they are very clear. Voices leap up more than down.
        above = octaves - np.median(octaves[voiced, path[voiced]])
        doubt = (0.35 * np.maximum(-above - 0.5, 0) + 0.2 * np.maximum(above - 0.9, 0)) * np.minimum(
            10 * aperiodicities, 1
        )
        path = best_path(octaves, costs + doubt, unvoiced, _JUMP_COST, _SWITCH_COST)
    voiced = path < CANDIDATES
    chosen = frames, np.where(voiced, path, aperiodicities.argmin(1))
    aperiodicity = np.minimum(aperiodicities[chosen], 1)
    for start, stop in runs(voiced):
        voiced[start:stop] = np.sort(aperiodicity[start:stop])[(stop - start) // 3] < _NOISE_APERIODICITY
    return np.where(voiced, 2 ** octaves[chosen], np.nan).astype(np.float32), aperiodicity.astype(np.float32)


def runs(flags: np.ndarray) -> np.ndarray:
    """(run, 2): where each run of true values starts, and where it has stopped."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def _cost_of_no_voice(low_db: np.ndarray, whole_db: np.ndarray) -> np.ndarray:
    """How aperiodic a frame may be and still be voiced: more if it is loud at low frequencies, less in a burst."""
    from scipy.ndimage import maximum_filter1d

    below_speech, below_syllable = (maximum_filter1d(low_db, frames) - low_db for frames in (600, 21))
    rise = np.gradient(low_db).clip(-6, 6) if len(low_db) > 1 else 0
    hiss = np.minimum(whole_db - low_db, 20)
    allowed = np.minimum(0.92 - 0.025 * below_speech - 0.018 * below_syllable - 0.005 * hiss - 0.048 * rise, 0.7)
    # Mains hum is as periodic as any voice, but never rises above the background.
    held_db, top_db = maximum_filter1d(low_db, 5), np.percentile(low_db, 97)
    background_db = np.percentile(held_db[held_db > top_db - 80], 3)
    humming = (held_db < background_db + 4) & (background_db < top_db - 15)
    return np.where(humming, np.minimum(allowed, -0.2), allowed)
