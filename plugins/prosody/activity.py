"""Who speaks when: voice activity detection with hangover, and telling the interviewer by level (section 6.2.4)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ...acquisition.errors import InputError, check_choice
from .tracking.pitch import FRAME_S, runs
from .tracking.tracks import Tracks

SUBJECT, INTERVIEWER, SILENCE = LABELS = ("subject", "interviewer", "silence")
HANGOVER_S = 0.2
_NOISE_BLOCK_S = 10.0
_LEAST_CONTRAST_DB = 9.0


class Turn(NamedTuple):
    """A stretch of speech by the subject or the interviewer."""

    start_s: float
    stop_s: float
    who: str = SUBJECT


def find_turns(tracks: Tracks, hangover_s: float = HANGOVER_S, interviewer_db: float | None = None) -> list[Turn]:
    """The stretches of speech, in order.

    Speech starts well above the running noise level and lasts while it stays a little above. The hangover carries it
    over pauses shorter than `hangover_s`, without lengthening its end. A stretch is the interviewer's if it lies more
    than `interviewer_db` below the subject's usual level. By default that limit is found from the levels, and nobody
    is left out unless they fall into two clear groups; infinity leaves nobody out.
    """
    if not 0 <= hangover_s <= 3 or (interviewer_db is not None and not interviewer_db > 0):
        raise InputError("Give a hangover from 0 to 3 s, and an interviewer's level above 0 dB.")
    if tracks.levels.silent:
        return []
    level_db, voiced = 10 * np.log10(tracks.smooth_power(3)), np.isfinite(tracks.pitch_hz)
    smooth_db = tracks.power_db
    top_db = float(
        np.percentile(smooth_db[voiced & (smooth_db > smooth_db.max() - 40)].tolist() or smooth_db.max(), 90)
    )
    noise_db = _noise_db(smooth_db, voiced, top_db)
    clear = smooth_db > np.maximum(noise_db + 9, top_db - 38)
    weak = runs(level_db > np.maximum(noise_db + 5, top_db - 45))
    spans = _bridged(weak[[clear[start:stop].sum() >= 4 for start, stop in weak]].reshape(-1, 2), hangover_s / FRAME_S)
    spans = np.array([_sharpened(tracks.power, start, stop) for start, stop in spans], int).reshape(-1, 2)
    loudness = np.array([np.percentile(smooth_db[start:stop], 90) for start, stop in spans])
    voicing = np.array([voiced[start:stop].sum() * FRAME_S for start, stop in spans])
    no_breath = (voicing >= 0.05) | (loudness > top_db - 12)
    spans, loudness = spans[no_breath], loudness[no_breath]
    times = ((spans - 0.5) * FRAME_S).round(6).clip(0, tracks.audio.duration_s)
    limit = _interviewer_limit(loudness, np.diff(times)[:, 0], interviewer_db)
    return [
        Turn(start, stop, INTERVIEWER if level < limit else SUBJECT)
        for (start, stop), level in zip(times.tolist(), loudness, strict=True)
    ]


def relabelled(turns: Iterable[Turn], start_s: float, stop_s: float, who: str) -> list[Turn]:
    """The turns after giving a span to the subject, the interviewer or silence."""
    check_choice("label", who, LABELS)
    if not 0 <= start_s < stop_s < np.inf:
        raise InputError(f"The span from {start_s:g} to {stop_s:g} s is empty. Let it stop after it starts.")
    changed = [] if who == SILENCE else [Turn(start_s, stop_s, who)]
    for turn in turns:
        changed += [turn._replace(stop_s=min(turn.stop_s, start_s)), turn._replace(start_s=max(turn.start_s, stop_s))]
    return tidied(changed)


def tidied(turns: Iterable[Turn]) -> list[Turn]:
    """In order, without empty turns, and with one speaker's touching turns joined. Overlaps are refused."""
    tidy: list[Turn] = []
    for turn in sorted(given for given in turns if given.stop_s > given.start_s):
        check_choice("speaker", turn.who, (SUBJECT, INTERVIEWER))
        pause_s = turn.start_s - tidy[-1].stop_s if tidy else np.inf
        if pause_s < -1e-6:
            raise InputError(f"Two turns overlap at {turn.start_s:g} s. Let one stop before the next starts.")
        if pause_s < 1e-6 and tidy[-1].who == turn.who:
            turn = tidy.pop()._replace(stop_s=turn.stop_s)
        tidy.append(turn)
    return tidy


def _noise_db(level_db: np.ndarray, voiced: np.ndarray, top_db: float) -> np.ndarray:
    """The noise level at each frame, from the quietest frames in the half minute around it."""
    from scipy.ndimage import minimum_filter1d

    blocks = np.array_split(np.arange(len(level_db)), max(round(len(level_db) * FRAME_S / _NOISE_BLOCK_S), 1))
    floors = []
    for block in blocks:
        live = block[level_db[block] > top_db - 90]
        if len(live) < 0.9 * len(block):
            floors.append(_floor_beside_digital_silence(level_db[live], voiced[live], top_db))
            continue
        floor = np.percentile(level_db[live], 3)
        unbroken_voice = floor > top_db - 20 and voiced[live][level_db[live] <= floor + 3].mean() > 0.5
        floors.append(top_db - 40 if unbroken_voice else floor)
    return np.interp(np.arange(len(level_db)), [block.mean() for block in blocks], minimum_filter1d(floors, 3))


def _floor_beside_digital_silence(level_db: np.ndarray, voiced: np.ndarray, top_db: float) -> float:
    """Where a recording was padded or paused, its noise shows as many quiet, unvoiced frames at one level."""
    counts, edges = np.histogram(level_db[~voiced], np.arange(top_db - 90, top_db - 15, 3))
    return edges[counts.argmax()] if counts.max() * FRAME_S > 0.4 else top_db - 90


def _bridged(spans: np.ndarray, frames: float) -> np.ndarray:
    apart = np.flatnonzero(spans[1:, 0] - spans[:-1, 1] >= frames)
    return np.column_stack([spans[np.r_[0, apart + 1], 0], spans[np.r_[apart, -1], 1]]) if len(spans) else spans


def _sharpened(power: np.ndarray, start: int, stop: int) -> tuple[int, int]:
    """Take back what smoothing added to an abrupt start or end: frames 20 dB below one that is within 25 ms."""
    reach = min(5, (stop - start) // 2)
    head, tail = power[start : start + reach], power[stop - reach : stop][::-1]
    return start + int(np.argmax(head >= head.max() / 100)), stop - int(np.argmax(tail >= tail.max() / 100))


def _interviewer_limit(loudness_db: np.ndarray, durations_s: np.ndarray, below_db: float | None) -> float:
    """The level below which a stretch is not the subject's. Short stretches are quieter anyway, and have no say."""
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
