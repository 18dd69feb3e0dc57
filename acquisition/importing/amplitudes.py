"""Trials from an array that has one count or amplitude for each unit and trial."""

from __future__ import annotations

import numpy as np

from ..choices import Choices
from ..formats.contents import Contents
from ..recording import Recording
from ..stimuli import Stimuli
from .idle_choices import only
from .matching import schedule_from_events
from .schedule import value_trials

_USABLE = ("stimuli", "onset", "stimulus", "codes", "playlist", "duration", "variable", "axes")


def from_values(
    contents: Contents, values: np.ndarray, stimuli: Stimuli | None, choices: Choices, name: str
) -> Recording:
    """`values` are (trial, unit), with a row for each of the contents' events."""
    only(choices, _USABLE, f"{name} has one value for each trial, and no clock")
    remarks = list(contents.remarks)
    schedule, stimuli = schedule_from_events(contents.channels(), contents, contents, stimuli, choices, remarks)
    schedule.onset_s[:] = 0
    schedule.duration_s[:] = choices.duration or np.nan
    trials = value_trials(schedule, contents.units, values[schedule.number - 1])
    excluded = frozenset(np.flatnonzero(schedule.excluded).tolist())
    return Recording(stimuli, contents.units, trials, name, excluded_trials=excluded, remarks=tuple(remarks))
