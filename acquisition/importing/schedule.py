"""From a list of onsets and stimuli to checked trials. Every format with spike times ends here."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from ..errors import InputError, some
from ..tables import check_filled, read_table
from ..trials import EDGE_S, Span, Spikes, Trial
from . import clocks
from .choices import Choices, NeedsChoices

_YES = ("1", "1.0", "true", "yes", "y", "x")


@dataclass(frozen=True, eq=False)
class Schedule:
    """What was played when. Every field has one row for each trial."""

    stimulus: np.ndarray
    onset_s: np.ndarray
    duration_s: np.ndarray
    """NaN where unknown."""
    observed_s: np.ndarray
    """(trial, 2) from onset; NaN where the recording is continuous."""
    random: np.ndarray
    excluded: np.ndarray
    number: np.ndarray
    """The trial's place in its table or channel, from 1."""

    @classmethod
    def of(cls, stimulus: np.ndarray, onset_s: np.ndarray, **known: np.ndarray | None) -> Schedule:
        count = len(onset_s)
        defaults = {
            "duration_s": np.full(count, np.nan),
            "observed_s": np.full((count, 2), np.nan),
            "random": np.zeros(count, bool),
            "excluded": np.zeros(count, bool),
            "number": np.arange(1, count + 1),
        }
        return cls(
            np.asarray(stimulus, object), onset_s, **defaults | {k: v for k, v in known.items() if v is not None}
        )

    def __len__(self) -> int:
        return len(self.onset_s)

    def __getitem__(self, rows: np.ndarray) -> Schedule:
        return Schedule(*(getattr(self, one.name)[rows] for one in fields(self)))


def read_schedule(path: Path | str) -> Schedule:
    """Read a table of trials."""
    spans = ["observed_start_s", "observed_stop_s"]
    table = read_table(
        path,
        ["stimulus", "onset_s"],
        text=["stimulus", "random", "excluded"],
        numbers=["onset_s", "duration_s", *spans],
    )
    if table.empty:
        raise InputError(f"{path} lists no trials. Give one row for each.")
    check_filled(table, ["stimulus"], path)
    known = {name: is_yes(table[name].to_numpy(object)) for name in ("random", "excluded") if name in table}
    if "duration_s" in table:
        known["duration_s"] = table["duration_s"].to_numpy()
        if (wrong := (known["duration_s"] < 0) | np.isinf(known["duration_s"])).any():
            raise InputError(f"{path}, line {table.index[wrong][0]}: duration_s must be a positive number. Correct it.")
    if any(name in table for name in spans):
        start, stop = (seen := table.reindex(columns=spans).to_numpy(float)).T
        if (wrong := ~((start < stop) & np.isfinite(seen).all(1) | np.isnan(seen).all(1))).any():
            raise InputError(
                f"{path}, line {table.index[wrong][0]}: give both observed_start_s and a later observed_stop_s, "
                "in seconds from onset, or neither."
            )
        known["observed_s"] = seen
    return Schedule.of(table["stimulus"].to_numpy(object), table["onset_s"].to_numpy(), **known)


def is_yes(cells: np.ndarray) -> np.ndarray:
    """Which cells of a yes-or-no column say yes."""
    return np.array([str(cell).casefold() in _YES for cell in cells], bool)


def settle(
    schedule: Schedule, spikes: Spikes, units: int, choices: Choices, remarks: list[str], stated: Span | None = None
) -> Schedule:
    """Put trials in order of onset, leave out what cannot be a trial, and fill in the span that each observed.

    `stated` is the recording's extent, if the file gives one. What was left out is appended to `remarks`.
    """
    times_s = spikes.times_s
    if not len(times_s):
        raise InputError("The recording holds no spikes. Give the sorted spikes, and this file as --events.")
    schedule = _in_seconds(_timed(schedule, remarks), choices)
    schedule = _once_each(schedule[np.argsort(schedule.onset_s, kind="stable")], remarks)
    onsets_s, continuous = schedule.onset_s, np.isnan(schedule.observed_s[:, 0])
    if not (choices.time_unit or choices.spike_unit) and continuous.all():
        clocks.check_units(times_s, onsets_s, units, choices.sample_rate)

    lengths_s = np.nan_to_num(schedule.duration_s)
    reach_s = np.maximum(lengths_s, max(min(clocks.pace_s(onsets_s), 10.0), 1.0))
    spans_s = np.where(continuous[:, None], np.c_[np.zeros(len(schedule)), reach_s], schedule.observed_s)
    if not np.diff(times_s.searchsorted(onsets_s[:, None] + spans_s - EDGE_S)).any():
        raise clocks.mismatch("The trials overlap no spikes.", times_s, onsets_s, choices.sample_rate)
    start, stop = clocks.plausible_span(times_s, onsets_s)
    if stated:
        start, stop = max(start, stated[0] - EDGE_S), min(stop, stated[1])
    outside = continuous & ((onsets_s < start) | (onsets_s >= stop))
    if stated:
        outside |= continuous & (onsets_s + lengths_s > stated[1] + EDGE_S)
    if outside.any():
        problem = f"{outside.sum()} of {len(schedule)} trials lie outside the time in which spikes were recorded"
        if outside.mean() > 0.1 and outside.sum() > 1 and choices.offset is None or outside.all():
            error = clocks.mismatch(f"{problem}.", times_s, onsets_s, choices.sample_rate)
            raise NeedsChoices(f"{error} If the clocks do agree, --offset 0 leaves those trials out.")
        remarks.append(f"{problem}, and were left out: {some(schedule.number[outside].tolist())}.")
        schedule, continuous, lengths_s = schedule[~outside], continuous[~outside], lengths_s[~outside]
    onsets_s = schedule.onset_s
    whole_s = np.array(stated or clocks.extent(times_s, onsets_s, onsets_s + lengths_s))
    return replace(schedule, observed_s=np.where(continuous[:, None], whole_s - onsets_s[:, None], schedule.observed_s))


def trials_of(
    schedule: Schedule, units: tuple[str, ...], spikes: Spikes, recorded: np.ndarray | None = None
) -> list[Trial]:
    """The trials of a settled schedule, all sharing `units` and `spikes`. `recorded` is (trial, unit)."""
    partial = np.zeros(len(schedule), bool) if recorded is None else ~recorded.all(1)
    columns = (schedule.stimulus, schedule.onset_s, schedule.observed_s, schedule.duration_s, schedule.random)
    return [
        Trial(
            stimulus,
            units,
            spikes,
            recorded=recorded[row] if recorded is not None and partial[row] else None,
            onset_s=onset_s,
            observed_s=(start_s, stop_s),
            duration_s=duration_s if duration_s > 0 else None,
            random=random,
        )
        for row, (stimulus, onset_s, (start_s, stop_s), duration_s, random) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    ]


def _timed(schedule: Schedule, remarks: list[str]) -> Schedule:
    """Without the trials whose onset is NaN, or the -1 that rigs write for an unknown time."""
    onsets = schedule.onset_s
    unknown = ~np.isfinite(onsets)
    if not ((onsets < 0) & (onsets != -1)).any():
        unknown |= onsets == -1
    if unknown.all():
        raise InputError("No trial has an onset: all are empty, NaN or -1. Choose another channel or column.")
    if unknown.any():
        numbers = some(schedule.number[unknown].tolist())
        remarks.append(f"Trials whose onset is empty, NaN or -1 were left out: {numbers}.")
    return schedule[~unknown]


def _in_seconds(schedule: Schedule, choices: Choices) -> Schedule:
    rate = clocks.per_second(choices.time_unit, choices.sample_rate)
    return replace(
        schedule,
        onset_s=schedule.onset_s / rate + (choices.offset or 0.0),
        duration_s=np.full(len(schedule), choices.duration) if choices.duration else schedule.duration_s / rate,
        observed_s=schedule.observed_s / rate,
    )


def _once_each(schedule: Schedule, remarks: list[str]) -> Schedule:
    again = np.r_[False, np.diff(schedule.onset_s) == 0]
    if not again.any():
        return schedule
    if len(clash := np.flatnonzero(again & (schedule.stimulus != np.roll(schedule.stimulus, 1)))):
        pair = schedule[np.array([clash[0] - 1, clash[0]])]
        raise InputError(
            f"Trials {pair.number[0]} and {pair.number[1]} both start at {pair.onset_s[0]:.9g} s, with the stimuli "
            f"{pair.stimulus[0]!r} and {pair.stimulus[1]!r}. Give all onsets on one running clock."
        )
    remarks.append(f"Trials that repeat another's onset were counted once: {some(schedule.number[again].tolist())}.")
    return schedule[~again]
