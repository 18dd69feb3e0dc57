"""Checking a schedule against the spikes. Every format with spike times passes through here."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..choices import Choices, NeedsChoices
from ..errors import InputError, some
from ..formats import clocks
from ..formats.contents import Contents, unknown_times
from ..trials import EDGE_S
from .coverage import around, needed_s, trial_lengths_s
from .schedule import Schedule

_LONGEST_REACH_S = 10.0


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
