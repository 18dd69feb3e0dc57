"""From what a file holds and what the user chose to a `Recording`."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..choices import Choices, NeedsChoices
from ..errors import InputError
from ..formats.contents import AMPLITUDES, Contents, noise_units, positions_in
from ..formats.doubled import counted_once
from ..formats.streams import TimeMap, nearest
from ..recording import Recording
from ..stimuli import Stimuli
from ..tables.reading import find_table
from .checking import settle
from .coverage import with_unit_spans
from .frame_rates import with_own_trace
from .idle_choices import check_apply, only
from .matching import schedule_from_events
from .schedule import Schedule
from .silences import with_lost_units, with_silences, without_dropouts
from .tabular.missing_units import with_missing_units
from .tabular.trials import schedule_from_table

_FOR_VALUES = ("stimuli", "onset", "stimulus", "codes", "playlist", "duration", "variable", "axes")
_COPIED_S = 0.0006
"""An onset that was copied from an edge may have been rounded to milliseconds."""


def with_files_in(folder: object, choices: Choices) -> Choices:
    """The choices, with a folder's own stimuli and trials where none were given."""
    if not isinstance(folder, Path) or not folder.is_dir():
        return choices
    if not choices.stimuli and (find_table(folder, "stimuli") or (folder / "stimuli").is_dir()):
        choices = replace(choices, stimuli=str(folder if find_table(folder, "stimuli") else folder / "stimuli"))
    own_events = choices.events or (choices.onset and not find_table(folder, "spikes"))
    if not (choices.trials or own_events) and (trials := find_table(folder, "trials")):
        choices = replace(choices, trials=str(trials))
    return choices


def assemble(
    contents: Contents,
    events: Contents,
    stimuli: Stimuli | None,
    choices: Choices,
    name: str,
    folder: Path | None = None,
    exported: Collection[str] | None = None,
) -> Recording:
    """Make trials of `contents`, with onsets from `events` or a table.

    `folder` may hold a table of missing units. If it is an export, `exported` names its columns of conditions.
    """
    if contents.format == "tables" and exported is None:
        once = counted_once(contents)
        contents, events = once, once if events is contents else events
    remarks = list(dict.fromkeys((*contents.remarks, *events.remarks)))
    if contents.values is not None:
        return _from_values(contents, contents.values, stimuli, choices, name)
    if not len(contents.spikes.times_s):
        advice = [remark for remark in remarks if AMPLITUDES in remark] or [
            "Open the sorted spikes instead, and give this as --events."
        ]
        raise InputError(f"{name} holds no spikes. {advice[0]}")
    if contents.clock == "invented" and (choices.trials or events is not contents):
        raise NeedsChoices(
            f"The clock of {name} restarts, so onsets from another file cannot be placed on it. "
            "Choose one part with --part, or use the recording's own events."
        )
    check_apply(choices, contents, events)
    if choices.trials:
        schedule, stimuli = schedule_from_table(choices.trials, stimuli, choices, remarks, exported or ())
    else:
        schedule, stimuli = schedule_from_events(contents, events, stimuli, choices, remarks)

    if contents.moved_by and (choices.trials or not events.streams):
        schedule = _from_own_edges(schedule, contents, contents.moved_by, remarks)
    if folder:
        schedule = with_missing_units(schedule, folder, contents.units, choices)
    if guessing := exported is None and not choices.keep_silent:
        contents = with_silences(contents, remarks)
    schedule, every = settle(schedule, contents, choices, remarks), contents
    if not choices.keep_noise and (noise := noise_units(every.units, every.unit_labels, name, remarks)):
        contents = every.without(noise)
        if schedule.recorded.shape[1] > 1:
            schedule = replace(schedule, recorded=schedule.recorded[:, positions_in(every.units, contents.units)])
    units, spikes = contents.units, contents.spikes
    schedule = with_unit_spans(schedule, units, contents.unit_spans_s, remarks)
    if guessing:  # after the files' own word on what was recorded, which is more exact
        schedule = with_lost_units(without_dropouts(schedule, every.spikes, remarks), units, spikes, remarks)
    stimuli = with_own_trace(stimuli, contents.traces, schedule.duration_s, choices, remarks)
    trials, excluded = schedule.trials(units, spikes), schedule.excluded_trials
    return Recording(stimuli, units, trials, name, contents.unit_labels, {}, excluded, remarks=tuple(remarks))


def _from_values(
    contents: Contents, values: np.ndarray, stimuli: Stimuli | None, choices: Choices, name: str
) -> Recording:
    """From (trial, unit) counts or amplitudes, with a row for each of the contents' events."""
    only(choices, _FOR_VALUES, f"{name} has one value for each trial, and no clock")
    remarks = list(contents.remarks)
    schedule, stimuli = schedule_from_events(contents, contents, stimuli, choices, remarks)
    schedule.onset_s[:], schedule.duration_s[:] = 0, choices.duration or np.nan
    trials, excluded = schedule.trials(contents.units, values[schedule.number - 1]), schedule.excluded_trials
    return Recording(stimuli, contents.units, trials, name, contents.unit_labels, {}, excluded, remarks=tuple(remarks))


def _from_own_edges(schedule: Schedule, contents: Contents, moved_by: TimeMap, remarks: list[str]) -> Schedule:
    """The schedule on the sorted probe's clock, if its onsets were copied from the recording's edges on another."""
    moved_s = moved_by(schedule.onset_s)
    for name, channel in contents.channels().items():
        edges_s = np.sort(channel.times_s)
        moved, unmoved = (np.mean(np.abs(nearest(edges_s, t) - t) < _COPIED_S) for t in (moved_s, schedule.onset_s))
        if moved > max(unmoved, 0.8):
            remarks.append(f"The onsets are the edges of {name} on their own clock, and were put on the probe's too.")
            return replace(schedule, onset_s=moved_s)
    return schedule
