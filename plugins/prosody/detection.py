"""Where there is speech, by a rule that gives the same answer with noise as without.

The threshold follows the speech's own level and not the noise's, and lies high enough to stay clear of noise. Faint
starts and ends, which noise would hide, are inferred from how the level falls.
"""

from __future__ import annotations

import numpy as np

from .tracking.bands import EDGES
from .tracking.pitch import FRAME_S, runs
from .tracking.tracks import Tracks

_BELOW_PEAKS_DB = 19.0
_FAINTEST_DB = 24.0
"""Speech whose peaks are further below the recording's is judged as if they were not."""
_NOISE_SPREADS = 2.5
_ABRUPT_S, _LONGEST_TAIL_S, _SMEAR_S = 0.035, 0.05, 0.02
_NEAR_VOICE_S, _LEAST_VOICE_S = 0.3, 0.04
_MOST_APERIODICITY = 0.4
_BEEP_PITCH_STEP, _BEEP_POWER_STEP = 5e-4, 0.03
"""A beep's pitch, and the power in its band, usually change by less than these shares from one value to the next."""
_VOICE_HZ, _VOICE_BANDS = 375, 3
"""Most voices have their pitch, and some of their power, below this frequency: in so many bands."""
_LEAST_BEEP, _BEEP_EDGE = 12, 4
"""In frames."""
_MAINS_HZ, _MAINS_SLACK, _LEAST_HUM_S = np.array([50, 60, 100, 120, 150, 180]), 0.005, 3.0


def speech_spans(tracks: Tracks, hangover_s: float) -> np.ndarray:
    """(stretch, 2) in seconds. Pauses under `hangover_s` are bridged, and sounds with no voice in them left out."""
    from scipy.ndimage import maximum_filter1d, uniform_filter1d

    level, wanted, noise = speech_level(tracks)
    threshold = np.maximum(wanted, noise)
    # In noise the pitch tracker gives up on syllables that are still plainly periodic.
    periodic = np.isfinite(tracks.pitch_hz) | (uniform_filter1d(tracks.aperiodicity, 9) < _MOST_APERIODICITY)
    if (beeping := _beeps(tracks, level > 2 * threshold)).any():
        level, wanted, noise = speech_level(tracks, np.flatnonzero(beeping[::2]))
        threshold = np.maximum(wanted, noise)
    voiced = periodic & (level > 2 * threshold)
    above = runs((level > threshold) & maximum_filter1d(voiced, _frames(2 * _NEAR_VOICE_S)).astype(bool))
    above = above[[(level[start:stop] > 3 * wanted[start:stop]).any() for start, stop in above]].reshape(-1, 2)
    spans = (above - 0.5) * FRAME_S + _tail_s(level, above) * np.array([-1, 1])
    spans = _bridged(spans.clip(0, tracks.audio.duration_s), hangover_s)
    voice_s = np.diff(np.r_[0, np.cumsum(voiced)][(spans / FRAME_S).astype(int)])[:, 0] * FRAME_S
    return spans[(voice_s >= _LEAST_VOICE_S) & (not _only_hum(tracks.pitch_hz))].round(6)


def _beeps(tracks: Tracks, loud: np.ndarray) -> np.ndarray:
    """(frame,) where a `loud` stretch is a tone that is steadier than any voice, and higher than most."""
    found = np.zeros(len(loud), bool)
    for start, stop in runs(loud):
        if stop - start >= _LEAST_BEEP and _is_beep(tracks.bands[start // 2 : stop // 2], tracks.pitch_hz[start:stop]):
            found[max(start - _BEEP_EDGE, 0) : stop + _BEEP_EDGE] = True
    return found


def _is_beep(bands: np.ndarray, pitch_hz: np.ndarray) -> bool:
    def step(values: np.ndarray) -> float:
        return float(np.median(np.abs(np.diff(np.log(values + 1e-30)))))

    shares, pitch_hz = bands.sum(0) / (bands.sum() + 1e-30), pitch_hz[np.isfinite(pitch_hz)]
    if shares[:_VOICE_BANDS].sum() > 0.02 or step(bands[:, shares.argmax()]) > _BEEP_POWER_STEP:
        return False
    pure = (shares[1:] + shares[:-1]).max() > 0.95  # the tracker gives a high tone no pitch, or a fraction of its own
    return len(pitch_hz) < 2 or bool(step(pitch_hz) < _BEEP_PITCH_STEP and (pure or np.median(pitch_hz) > _VOICE_HZ))


def _only_hum(pitch_hz: np.ndarray) -> bool:
    """Whether the pitch stays on a harmonic of the mains throughout, as when a microphone is not plugged in."""
    held = (np.abs(pitch_hz[:, None] / _MAINS_HZ - 1) < _MAINS_SLACK).sum(0).max()
    return bool(held > 0.9 * len(pitch_hz) and len(pitch_hz) * FRAME_S > _LEAST_HUM_S)


def speech_level(tracks: Tracks, muted: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By frame, on one scale: the speech's power, the threshold that its peaks set, and what the noise alone reaches.

    Each band counts by how well it would show this speech in the noise that there is, plus pink and white noise
    10 dB down, so that the bands count much alike with and without noise. The `muted` steps count as background.
    """
    from scipy.ndimage import grey_closing, maximum_filter1d, uniform_filter1d

    bands, voiced = tracks.bands, np.isfinite(tracks.pitch_hz[::2])
    if muted is not None:
        bands, voiced[muted] = bands.copy(), False
        for part in tracks.backgrounds:
            bands[np.intersect1d(np.arange(len(bands))[part.steps], muted)] = part.noise
    speech = np.sum([(bands[part.steps] - part.noise).sum(0) for part in tracks.backgrounds], 0) / len(bands)
    speech = np.maximum(speech, 0.02 * bands.mean(0, dtype=float)) + 1e-30
    mask = (np.diff(np.log(EDGES)) / 60 + np.diff(EDGES) / 2560) * speech.sum()
    level, noise = np.empty((2, len(bands)))
    for part in tracks.backgrounds:
        masking = part.noise + mask
        weights = np.diff(EDGES) * speech / masking / (speech + masking)
        weights /= speech @ weights
        level[part.steps] = (bands[part.steps] - part.noise) @ weights
        noise[part.steps] = _NOISE_SPREADS * uniform_filter1d(part.pauses @ weights, 3).std()
    syllables = uniform_filter1d(level, 15)
    top = np.percentile(syllables[voiced], 90) if voiced.any() else syllables.max()
    # Where a quieter voice holds the floor, its peaks count. Those of a pause do not.
    peaks = 4 * maximum_filter1d(grey_closing(syllables, 150), 51)
    talking = uniform_filter1d(1.0 * (voiced & (level > peaks / 20)), 70) > 0.3
    peaks = np.where(maximum_filter1d(talking, 71), peaks.clip(top * 10 ** (-_FAINTEST_DB / 10), top), top)
    wanted = np.maximum(peaks * 10 ** (-_BELOW_PEAKS_DB / 10), 1e-30)
    steps, frames = np.arange(len(bands)), np.arange(len(tracks.power)) / 2
    level, wanted, noise = (np.interp(frames, steps, track) for track in (uniform_filter1d(level, 3), wanted, noise))
    return level, wanted, noise


def _tail_s(level: np.ndarray, above: np.ndarray) -> float:
    """How far speech goes on below the threshold, from how slowly it usually falls to it. Negative if it stops dead."""
    ends = (level[start:stop][::-1] for start, stop in above)
    falls_s = [(end > end.max() / 2).argmax() * FRAME_S for end in ends]
    usual_s = np.percentile(falls_s, 75) if falls_s else np.inf
    return float(np.clip(2 * (usual_s - _ABRUPT_S) - _SMEAR_S, -_SMEAR_S, _LONGEST_TAIL_S))


def _bridged(spans: np.ndarray, pause_s: float) -> np.ndarray:
    apart = np.flatnonzero(spans[1:, 0] - spans[:-1, 1] >= max(pause_s, FRAME_S))
    return np.column_stack([spans[np.r_[0, apart + 1], 0], spans[np.r_[apart, -1], 1]]) if len(spans) else spans


def _frames(duration_s: float) -> int:
    return round(duration_s / FRAME_S) + 1
