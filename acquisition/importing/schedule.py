"""What was played when, and the trials that this makes of a recording's spikes."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields

import numpy as np

from ..conditions import Conditions
from ..trials import Spikes, Trial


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
    conditions: np.ndarray
    """Of `Conditions`."""
    original_onset_s: np.ndarray
    """NaN unless an export moved the trial."""

    @classmethod
    def of(cls, stimulus: np.ndarray, onset_s: np.ndarray, **known: np.ndarray | None) -> Schedule:
        count = len(onset_s)
        defaults = {
            "duration_s": np.full(count, np.nan),
            "observed_s": np.full((count, 2), np.nan),
            "random": np.zeros(count, bool),
            "excluded": np.zeros(count, bool),
            "number": np.arange(1, count + 1),
            "conditions": np.full(count, Conditions(), object),
            "original_onset_s": np.full(count, np.nan),
        }
        return cls(
            np.asarray(stimulus, object), onset_s, **defaults | {k: v for k, v in known.items() if v is not None}
        )

    def __len__(self) -> int:
        return len(self.onset_s)

    def __getitem__(self, rows: np.ndarray) -> Schedule:
        return Schedule(*(getattr(self, column.name)[rows] for column in fields(self)))


def trials_of(
    schedule: Schedule, units: tuple[str, ...], spikes: Spikes, recorded: np.ndarray | None = None
) -> list[Trial]:
    """The trials of a settled schedule, all sharing `units` and `spikes`. `recorded` is (trial, unit)."""
    partial = np.zeros(len(schedule), bool) if recorded is None else ~np.asarray(recorded.all(1))
    columns = (schedule.stimulus, schedule.onset_s, schedule.observed_s, schedule.duration_s, schedule.random)
    columns += (schedule.conditions, schedule.original_onset_s)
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
            conditions=conditions,
            original_onset_s=None if math.isnan(original_s) or original_s == onset_s else original_s,
        )
        for row, (stimulus, onset_s, (start_s, stop_s), duration_s, random, conditions, original_s) in enumerate(
            zip(*(column.tolist() for column in columns), strict=True)
        )
    ]


def value_trials(schedule: Schedule, units: tuple[str, ...], values: np.ndarray) -> list[Trial]:
    """Trials from (trial, unit) counts or amplitudes, with NaN where a unit was not recorded."""
    seen = np.isfinite(values)
    columns = (
        schedule.stimulus,
        values,
        seen,
        map(np.all, seen),
        schedule.duration_s.tolist(),
        schedule.random.tolist(),
        schedule.conditions,
        schedule.onset_s.tolist(),
    )
    return [
        Trial(
            stimulus,
            units,
            None,
            responses,
            None if whole else recorded,
            duration_s=length_s if length_s > 0 else None,
            random=random,
            conditions=conditions,
            onset_s=onset_s,
        )
        for stimulus, responses, recorded, whole, length_s, random, conditions, onset_s in zip(*columns, strict=True)
    ]
