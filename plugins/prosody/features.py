"""The nine features of the thesis's section 6.2.4, and mean pitch, for each two-minute segment."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from ...acquisition.errors import InputError
from .activity import SUBJECT, Turn
from .detection import speech_level
from .noise import TOLERANCES, drowned, snr_db
from .tracking.pitch import FRAME_S
from .tracking.tracks import Tracks

FEATURES = {
    "spoken_ratio": "Spoken ratio",
    "utterance_s": "Utterance duration (s)",
    "gap_s": "Gap duration (s)",
    "pitch_range": "Pitch range (of mean)",
    "pitch_std": "Pitch SD (of mean)",
    "power_std": "Power SD (of mean)",
    "mwc": "Waveform correlation",
    "jitter_pct": "Jitter (%)",
    "shimmer_pct": "Shimmer (%)",
    "pitch_mean_hz": "Mean pitch (Hz)",
}
SEGMENT_S = 120.0
SHORTEST_UTTERANCE_S, LONGEST_GAP_S = 0.5, 3.0
LOCALITY = 5
MOST_APERIODICITY = 0.1
_LEAST_VOICED_FRAMES, _LEAST_TERMS, _MOST_CLIPPED_SHARE = 10, 3, 0.01


def utterances(turns: Iterable[Turn]) -> np.ndarray:
    """(utterance, 2) in seconds: the subject's turns of over half a second."""
    spans = [(start, stop) for start, stop, who in turns if who == SUBJECT and stop - start > SHORTEST_UTTERANCE_S]
    return np.array(spans, float).reshape(-1, 2)


def gaps(turns: Sequence[Turn]) -> np.ndarray:
    """(gap, 2) in seconds: pauses of up to 3 s between two utterances, in which the interviewer does not speak."""
    kept = [turn for turn in turns if turn.who != SUBJECT or turn.stop_s - turn.start_s > SHORTEST_UTTERANCE_S]
    spans = [(before.stop_s, after.start_s) for before, after in pairwise(kept) if before.who == after.who == SUBJECT]
    return np.array([span for span in spans if span[1] - span[0] <= LONGEST_GAP_S], float).reshape(-1, 2)


def perturbations(values: np.ndarray) -> np.ndarray:
    """The N − K + 1 terms of equation 6.1, in percent: how far each value lies from the mean of the five around it."""
    if len(values) < LOCALITY:
        return np.empty(0)
    local = np.convolve(values, np.full(LOCALITY, 1 / LOCALITY), "valid")
    return 100 * np.abs(values[LOCALITY // 2 : -(LOCALITY // 2)] / local - 1)


def steady(cycles: np.ndarray) -> np.ndarray:
    """For each term of `perturbations`, whether its five cycles follow one another and are periodic enough.

    Aperiodicity is here one minus the correlation of aligned cycles, which is YIN's measure over a single period. Over
    a longer window jitter itself would count as aperiodicity, and shut out the very cycles that show it.
    """
    if len(cycles) < LOCALITY:
        return np.empty(0, bool)
    joined = np.abs(np.diff(cycles["start_s"]) - cycles["period_s"][:-1]) < 1e-7
    unbroken = np.convolve(joined, np.ones(LOCALITY - 1), "valid") == LOCALITY - 1
    return unbroken & (
        np.convolve(1 - cycles["correlation"], np.ones(LOCALITY), "valid") <= LOCALITY * MOST_APERIODICITY
    )


def segment_edges(turns: Sequence[Turn], duration_s: float, segment_s: float = SEGMENT_S) -> list[float]:
    """Segments cover the recording, less up to 3 s of silence at either end, and any there that hold no speech.

    A remainder under a quarter of a segment joins the one before.
    """
    if not 1 <= segment_s < np.inf:
        raise InputError(f"Segments of {segment_s:g} s cannot be used. Choose at least 1 s.")
    begun, ended = (turns[0].start_s, turns[-1].stop_s) if turns else (0.0, duration_s)
    first, last = min(begun, LONGEST_GAP_S), max(ended, duration_s - LONGEST_GAP_S)
    edges = np.r_[first + segment_s * np.arange(max(int((last - first) / segment_s + 0.75), 1)), last]
    return edges[edges.searchsorted(begun, "right") - 1 : edges.searchsorted(ended) + 1].tolist()


def segment_features(tracks: Tracks, turns: Sequence[Turn], edges: Sequence[float]) -> list[dict]:
    """A row for each segment: its features, NaN where one cannot be measured, its span, SNR and `note`."""
    spoken, pauses, power, rows = utterances(turns), gaps(turns), tracks.smooth_power(), []
    starts_s = np.ascontiguousarray(tracks.cycles["start_s"])
    asked = np.reshape([turn[:2] for turn in turns if turn.who != SUBJECT], (-1, 2))
    level = speech_level(tracks) if len(spoken) else ()
    for start, stop in pairwise(edges):
        spans = spoken[(spoken[:, 1] > start) & (spoken[:, 0] < stop)].clip(start, stop)
        row = dict.fromkeys(FEATURES, np.nan)
        if len(spans):
            frames = [slice(*bounds) for bounds in np.ceil(spans / FRAME_S).astype(int)]
            cycles = np.concatenate([tracks.cycles[slice(*bounds)] for bounds in np.searchsorted(starts_s, spans)])
            row |= {"utterance_s": _mean_length(spoken, start, stop), "gap_s": _mean_length(pauses, start, stop)}
            row |= _pitch_features([tracks.pitch_hz[span] for span in frames]) | _cycle_features(cycles)
            if tracks.levels.clipped_share < _MOST_CLIPPED_SHARE:
                row["power_std"] = _power_std([power[span] for span in frames])
        if len(spoken):
            row["spoken_ratio"] = float(np.diff(spans).sum() / (stop - start))
        notes = [tracks.levels.remark, _why_empty(row, bool(turns), bool(len(spans)))]
        snr = snr_db(tracks, spans) if len(spans) else np.nan
        if len(spans) and drowned(tracks, level, start, stop):
            row = dict.fromkeys(FEATURES, np.nan)
            notes.append("the background is as unsteady as other voices, and too loud to tell from the speech")
        elif lost := [name for name in FEATURES if snr < TOLERANCES[name].least_db]:
            row |= dict.fromkeys(lost, np.nan)
            notes.append(f"too noisy for {'any feature' if len(lost) == len(FEATURES) else ', '.join(lost)}")
        if removed_s := round(float(np.diff(asked.clip(start, stop)).sum()), 3):
            notes.append(f"{removed_s:.1f} s left out as the interviewer's")
        span = {"start_s": round(start, 6), "stop_s": round(stop, 6)}
        rows.append(row | span | {"note": "; ".join(filter(None, notes)), "snr_db": snr, "interviewer_s": removed_s})
    return rows


def _mean_length(spans: np.ndarray, start: float, stop: float) -> float:
    middles = spans.mean(1)
    return _mean(np.diff(spans)[(middles >= start) & (middles < stop), 0])


def _pitch_features(pitches: list[np.ndarray]) -> dict[str, float]:
    pitches = [track[np.isfinite(track)].astype(float) for track in pitches]
    pooled = np.concatenate(pitches)
    if len(pooled) < _LEAST_VOICED_FRAMES:
        return {}
    low, high = np.percentile(pooled, (2.5, 97.5))
    spreads = [track.std() / track.mean() for track in pitches if len(track) >= _LEAST_VOICED_FRAMES]
    return {
        "pitch_range": float((high - low) / pooled.mean()),
        "pitch_std": _mean(np.array(spreads)),
        "pitch_mean_hz": float(pooled.mean()),
    }


def _power_std(powers: list[np.ndarray]) -> float:
    spreads = np.array([track.std() for track in powers if len(track) >= _LEAST_VOICED_FRAMES])
    return _mean(spreads) / _mean(np.concatenate(powers))


def _cycle_features(cycles: np.ndarray) -> dict[str, float]:
    usable = steady(cycles)
    jitter, shimmer = perturbations(cycles["period_s"])[usable], perturbations(cycles["energy"])[usable]
    return {
        "mwc": _mean(cycles["correlation"], _LEAST_TERMS),
        "jitter_pct": _mean(jitter, _LEAST_TERMS),
        "shimmer_pct": _mean(shimmer[np.isfinite(shimmer)], max(_LEAST_TERMS, len(shimmer) // 10)),
    }


def _mean(values: np.ndarray, least: int = 1) -> float:
    return float(values.mean()) if len(values) >= least else np.nan


def _why_empty(row: dict[str, float], speech: bool, spoken: bool) -> str:
    if not spoken:
        return "no utterance of over 0.5 s by the subject" if speech else "no speech found"
    reasons = {
        "utterance_s": "its utterances lie mostly in other segments",
        "gap_s": "no gap of up to 3 s between utterances",
        "pitch_std": "too little voiced speech",
        "jitter_pct": "too few steady cycles",
    }
    return "; ".join(reason for name, reason in reasons.items() if np.isnan(row[name]))
