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
    recorded: np.ndarray
    """(trial, unit) False where a unit is missing; (trial, 1) until one is."""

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
            "recorded": np.ones((count, 1), bool),
        }
        return cls(
            np.asarray(stimulus, object), onset_s, **defaults | {k: v for k, v in known.items() if v is not None}
        )

    def __len__(self) -> int:
        return len(self.onset_s)

    def __getitem__(self, rows: np.ndarray) -> Schedule:
        return Schedule(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def excluded_trials(self) -> frozenset[int]:
        return frozenset(np.flatnonzero(self.excluded).tolist())

    def trials(self, units: tuple[str, ...], responses: Spikes | np.ndarray) -> list[Trial]:
        """From spikes, which all the trials then share, or from (trial, unit) values with NaN for a missing unit."""
        spikes, values = (responses, None) if isinstance(responses, Spikes) else (None, responses)
        recorded = self.recorded if values is None else np.isfinite(values)
        columns = (self.stimulus, self.onset_s, self.observed_s, self.duration_s, self.random, self.conditions)
        columns += (self.original_onset_s, np.asarray(recorded.all(1)))
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [
            Trial(
                stimulus,
                units,
                spikes,
                None if values is None else values[row],
                None if whole else recorded[row],
                onset_s,
                None if math.isnan(seen_s[0]) else tuple(seen_s),
                duration_s if duration_s > 0 else None,
                random,
                conditions,
                None if math.isnan(original_s) or original_s == onset_s else original_s,
            )
            for row, (stimulus, onset_s, seen_s, duration_s, random, conditions, original_s, whole) in enumerate(rows)
        ]
