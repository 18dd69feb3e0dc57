"""Checking a schedule against the spikes. Every format with spike times passes through here."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..choices import Choices, NeedsChoices
from ..errors import InputError, some
from ..formats import clocks
from ..formats.contents import STEP, Contents, count_each, rows_by_key, unknown_times
from ..trials import EDGE_S, Spikes
from .coverage import MOST_CELLS, around, needed_s, trial_lengths_s
from .schedule import Schedule

_LONGEST_REACH_S = 10.0
_SHORTEST_DROPOUT, _FEWEST_MISSED, _MOST_DROPOUTS = 4, 50, 100
"""In trials; in spikes; and how many of the longest silences are looked at."""
_LEAST_SURPRISE = 25.0
"""Minus the log of the chance of such a silence, for cells that are sometimes silent elsewhere too."""


def settle(schedule: Schedule, contents: Contents, choices: Choices, remarks: list[str]) -> Schedule:
    """Put trials in order of onset, leave out what cannot be a trial, and fill in the span that each observed."""
    schedule = _in_seconds(_timed(schedule, remarks), choices)
    _check_running(schedule)
    schedule = _once_each(schedule[np.argsort(schedule.onset_s, kind="stable")], remarks)
    _check_durations(schedule, choices)
    continuous = np.isnan(schedule.observed_s[:, 0])
    times_s, onsets_s = contents.spikes.times_s, schedule.onset_s
    if continuous.all():
        times_s = clocks.without_strays(times_s)
        if strays := len(contents.spikes.times_s) - len(times_s):
            remarks.append(f"Spikes far outside the rest of the recording were ignored: {strays}.")
        if not (choices.time_unit or choices.spike_unit) and contents.clock != "invented":
            clocks.check_units(times_s, onsets_s, len(contents.units), choices.sample_rate)
    reach_s = np.fmax(schedule.duration_s, np.clip(clocks.pace_s(onsets_s), 1.0, _LONGEST_REACH_S))
    spans_s = np.where(continuous[:, None], np.c_[np.zeros(len(schedule)), reach_s], schedule.observed_s)
    if not np.diff(times_s.searchsorted(onsets_s[:, None] + spans_s - EDGE_S)).any():
        raise clocks.mismatch("The trials overlap no spikes.", times_s, onsets_s, choices.sample_rate)
    if not continuous.any():
        return schedule

    if contents.spans_s is None:
        inside = clocks.among_spikes(times_s, onsets_s, trial_lengths_s(schedule)) | ~continuous
        if contents.unit_spans_s.keys() >= set(contents.units):  # these say where each unit ends, so nothing is guessed
            inside |= onsets_s >= times_s[0]
        kept = schedule[inside | ~inside.any()]
        extent_s = clocks.extent(times_s, kept.onset_s, kept.onset_s + np.fmax(kept.duration_s, 0))
        seen_s = np.array(extent_s) - onsets_s[:, None]
    else:
        seen_s = around(contents.spans_s, onsets_s)
        inside = (seen_s[:, 1] >= needed_s(schedule, seen_s)) | ~continuous
    if not inside.all():
        problem = f"{(~inside).sum()} of {len(schedule)} trials lie outside the time that was recorded"
        if not inside.any() or ((~inside).sum() > max(1, 0.1 * len(schedule)) and choices.offset is None):
            error = clocks.mismatch(f"{problem}.", times_s, onsets_s, choices.sample_rate)
            raise NeedsChoices(f"{error} If the clocks do agree, --offset 0 leaves those trials out.")
        remarks.append(f"{problem}, and were left out: {some(schedule.number[~inside].tolist())}.")
    return replace(schedule, observed_s=np.where(continuous[:, None], seen_s, schedule.observed_s))[inside]


def without_dropouts(schedule: Schedule, spikes: Spikes, remarks: list[str]) -> Schedule:
    """A settled schedule, less each stretch of trials without any spike in which there should have been many.

    That is judged from the other repeats of the same stimuli, so a block that silences the cells stays.
    The trial on either side goes too, since the spikes may stop or start again in the middle of it.
    """
    counts = np.diff(spikes.times_s.searchsorted(_spans_s(schedule))).ravel()
    runs = np.flatnonzero(np.diff(np.r_[0, counts == 0, 0])).reshape(-1, 2)
    runs = runs[runs[:, 1] - runs[:, 0] >= _SHORTEST_DROPOUT]
    if not len(runs):
        return schedule
    kind, kept = _kinds(schedule), np.ones(len(counts), bool)
    for start, stop in runs[np.argsort(runs[:, 0] - runs[:, 1])[:_MOST_DROPOUTS]].tolist():
        varied = len(set(kind[start:stop].tolist())) >= 10  # so those that were played only here are like the rest
        if _is_dropout(counts, kind, start, stop, varied):
            kept[stretch := slice(max(start - 1, 0), stop + 1)] = False
            remarks.append(
                f"No unit has a spike from {schedule.onset_s[start]:.9g} to {schedule.onset_s[stop - 1]:.9g} s, where "
                "those stimuli otherwise draw many. It counts as not recorded, and trials "
                f"{schedule.number[stretch][0]} to {schedule.number[stretch][-1]} were left out. "
                "--keep-silent keeps them."
            )
    return schedule[kept] if kept.any() else schedule


def without_lost_units(
    schedule: Schedule, units: tuple[str, ...], spikes: Spikes, recorded: np.ndarray | None, remarks: list[str]
) -> np.ndarray | None:
    """(trial, unit) `recorded`, less any dropout before a unit's first spike or after its last."""
    spans_s, count = _spans_s(schedule), len(schedule)
    if count <= 2 * _SHORTEST_DROPOUT or count * len(units) > MOST_CELLS:
        return recorded
    starts = spans_s[:, 0].searchsorted(_first_spikes_s(spikes.times_s, spikes.unit, len(units)), "right") - 1
    stops = spans_s[:, 0].searchsorted(_first_spikes_s(spikes.times_s[::-1], spikes.unit[::-1], len(units)), "right")
    silent = np.maximum(starts, count - stops)
    if not (suspect := (silent >= _SHORTEST_DROPOUT) & (stops > starts + 1)).any():
        return recorded
    suspect &= count_each(spikes.unit, len(units)) * silent >= _FEWEST_MISSED / 2 * (stops - starts)
    rows, kind, lost = np.flatnonzero(suspect[spikes.unit]), _kinds(schedule), []
    present = np.ones((count, len(units)), bool) if recorded is None else recorded.copy()
    for unit, its_rows in rows_by_key(spikes.unit[rows]).items():
        counts = np.diff(spikes.times_s[rows[its_rows]].searchsorted(spans_s)).ravel()
        start, stop = max(int(starts[unit]), 0), int(stops[unit])
        if present[:start, unit].any() and _is_dropout(counts[:stop], kind[:stop], 0, start):
            present[: start + 1, unit] = False
            lost.append(f"{units[unit]} until trial {schedule.number[start]}")
        if present[stop:, unit].any() and _is_dropout(counts[start:], kind[start:], stop - start, count - start):
            present[stop - 1 :, unit] = False
            lost.append(f"{units[unit]} from trial {schedule.number[stop - 1]}")
    if not lost:
        return recorded
    remarks.append(
        "These units have no spike at one end of the recording, where those stimuli otherwise draw many from them, and "
        f"count as missing there: {some(lost)}. --keep-silent counts them as silent."
    )
    return present


def _first_spikes_s(times_s: np.ndarray, unit: np.ndarray, units: int) -> np.ndarray:
    """Each unit's first time, or NaN. Most are found in the first few spikes, so the rest are seldom read."""
    first_s = np.full(units, np.nan)
    for start in range(0, len(unit), STEP):
        if not (unseen := np.isnan(first_s)).any():
            break
        rows = start + np.flatnonzero(unseen[unit[start : start + STEP]])[::-1]
        first_s[unit[rows]] = times_s[rows]
    return first_s


def _spans_s(schedule: Schedule) -> np.ndarray:
    """(trial, 2) from each onset to about the next."""
    stops_s = np.minimum(np.fmax(schedule.duration_s, clocks.pace_s(schedule.onset_s)), schedule.observed_s[:, 1])
    return np.c_[schedule.onset_s, schedule.onset_s + stops_s] - EDGE_S


def _kinds(schedule: Schedule) -> np.ndarray:
    """(trial,) numbers from 0, equal for repeats of one stimulus under the same conditions."""
    kinds: dict[tuple[str, int], int] = {}
    played = zip(schedule.stimulus, map(id, schedule.conditions), strict=True)
    return np.array([kinds.setdefault(key, len(kinds)) for key in played])


def _is_dropout(counts: np.ndarray, kind: np.ndarray, start: int, stop: int, varied: bool = False) -> bool:
    """Whether these silent trials should have had many spikes. If `varied`, one with no repeat is like the rest."""
    others = np.r_[:start, stop : len(counts)]
    sums = np.array([np.bincount(kind[others], w, kind.max() + 1) for w in (counts[others] == 0, counts[others], None)])
    silences, totals, repeats = np.where(sums[2] > 0, sums, sums.sum(1, keepdims=True) * varied)[:, kind[start:stop]]
    surprise = -np.log((silences + 1) / (repeats + 1)).sum()
    usually_answered = surprise >= (stop - start) / 4 and (surprise >= _LEAST_SURPRISE or not silences.any())
    missed = (totals / np.maximum(repeats, 1)).sum()
    return bool(stop - start >= _SHORTEST_DROPOUT and usually_answered and missed >= _FEWEST_MISSED)


def _check_durations(schedule: Schedule, choices: Choices) -> None:
    known_s, pace_s = schedule.duration_s[schedule.duration_s > 0], clocks.pace_s(schedule.onset_s)
    if len(known_s) > 3 and not choices.duration and (usual_s := np.median(known_s)) >= max(10.0, 20 * pace_s):
        raise NeedsChoices(
            f"The trials are said to last {usual_s:g} s, but start every {pace_s:.3g} s. If those are milliseconds, "
            "correct the column, or give the seconds with --duration."
        )


def _timed(schedule: Schedule, remarks: list[str]) -> Schedule:
    unknown = unknown_times(schedule.onset_s)
    if unknown.all():
        raise InputError("No trial has an onset: all are empty, NaN or -1. Choose another channel or column.")
    if unknown.any():
        numbers = some(schedule.number[unknown].tolist())
        remarks.append(f"Trials whose onset is empty, NaN or -1 were left out: {numbers}.")
    return schedule[~unknown]


def _in_seconds(schedule: Schedule, choices: Choices) -> Schedule:
    rate = clocks.per_second(choices.time_unit, choices.sample_rate)
    durations_s = np.where(np.isfinite(schedule.duration_s), schedule.duration_s / rate, np.nan)
    return replace(
        schedule,
        onset_s=schedule.onset_s / rate + (choices.offset or 0.0),
        duration_s=np.full(len(schedule), choices.duration) if choices.duration else durations_s,
        observed_s=schedule.observed_s / rate,
    )


def _check_running(schedule: Schedule) -> None:
    """Tell a clock that restarts from rows that are merely shuffled, or sorted by stimulus.

    After a restart, long runs of different stimuli overlap in time, and fall closer together than trials ever do.
    """
    steps_s = np.diff(schedule.onset_s)
    back, forward = np.flatnonzero(steps_s < 0), steps_s > 0
    if not len(back) or 5 * len(back) > forward.sum():
        return
    mixed = (schedule.stimulus[1:] != schedule.stimulus[:-1])[forward].any()
    gaps_s = np.diff(np.unique(schedule.onset_s))
    if mixed and (gaps_s < 0.45 * steps_s[forward].min()).sum() > 2 * len(back):
        raise clocks.reset(f"trial {schedule.number[back[0] + 1]}", *schedule.onset_s[back[0] : back[0] + 2])


def _once_each(schedule: Schedule, remarks: list[str]) -> Schedule:
    again = np.r_[False, np.diff(schedule.onset_s) == 0]
    if not again.any():
        return schedule
    differ = (schedule.stimulus != np.roll(schedule.stimulus, 1)) | (
        schedule.conditions != np.roll(schedule.conditions, 1)
    )
    if len(clash := np.flatnonzero(again & differ)):
        pair = schedule[np.array([clash[0] - 1, clash[0]])]
        raise InputError(
            f"Trials {pair.number[0]} and {pair.number[1]} both start at {pair.onset_s[0]:.9g} s, with the stimuli "
            f"{pair.stimulus[0]!r} and {pair.stimulus[1]!r}, or different conditions. "
            "Give all onsets on one clock that never resets."
        )
    remarks.append(f"Trials that repeat another's onset were counted once: {some(schedule.number[again].tolist())}.")
    return replace(schedule[~again], excluded=np.logical_or.reduceat(schedule.excluded, np.flatnonzero(~again)))
