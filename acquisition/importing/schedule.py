"""What was played when, and the trials that this makes of a recording's spikes."""

from __future__ import annotations

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError
from ..tables.reading import check_filled, read_table
from ..trials import Spikes, Trial

if TYPE_CHECKING:
    import pandas as pd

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
        return Schedule(*(getattr(self, column.name)[rows] for column in fields(self)))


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
    known = optional_columns(table, path)
    if any(name in table for name in spans):
        start, stop = (seen := table.reindex(columns=spans).to_numpy(float)).T
        if (wrong := ~((start < stop) & np.isfinite(seen).all(1) | np.isnan(seen).all(1))).any():
            raise InputError(
                f"{path}, line {table.index[wrong][0]}: give both observed_start_s and a later observed_stop_s, "
                "in seconds from onset, or neither."
            )
        known["observed_s"] = seen
    return Schedule.of(table["stimulus"].to_numpy(object), table["onset_s"].to_numpy(), **known)


def optional_columns(table: pd.DataFrame, path: Path | str) -> dict[str, np.ndarray]:
    """Those of ``duration_s``, ``random`` and ``excluded`` that a table has."""
    known = {
        name: np.array([cell.casefold() in _YES for cell in table[name]], bool)
        for name in ("random", "excluded")
        if name in table
    }
    if "duration_s" in table:
        known["duration_s"] = table["duration_s"].to_numpy()
        if (wrong := (known["duration_s"] < 0) | np.isinf(known["duration_s"])).any():
            raise InputError(f"{path}, line {table.index[wrong][0]}: duration_s must be a positive number. Correct it.")
    return known


def trials_of(
    schedule: Schedule, units: tuple[str, ...], spikes: Spikes, recorded: np.ndarray | None = None
) -> list[Trial]:
    """The trials of a settled schedule, all sharing `units` and `spikes`. `recorded` is (trial, unit)."""
    partial = np.zeros(len(schedule), bool) if recorded is None else ~np.asarray(recorded.all(1))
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
        )
        for stimulus, responses, recorded, whole, length_s, random in zip(*columns, strict=True)
    ]
