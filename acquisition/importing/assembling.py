"""From what a file holds and what the user chose to a `Recording`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..choices import Choices, NeedsChoices
from ..errors import InputError, some
from ..formats.contents import Contents, Events, positions_in
from ..recording import Recording
from ..stimuli import Stimuli
from ..tables.reading import check_filled, find_table, read_table
from .checking import settle
from .coverage import check_size, with_unit_spans
from .matching import schedule_from_events
from .naming import invent_stimuli, unknown_stimuli
from .schedule import Schedule, read_schedule, trials_of


def with_files_in(folder: object, choices: Choices) -> Choices:
    """The choices, with a folder's own stimuli and trials where none were given."""
    if not isinstance(folder, Path) or not folder.is_dir():
        return choices
    if not choices.stimuli and (find_table(folder, "stimuli") or (folder / "stimuli").is_dir()):
        choices = replace(choices, stimuli=str(folder if find_table(folder, "stimuli") else folder / "stimuli"))
    if not (choices.trials or choices.onset or choices.events) and (trials := find_table(folder, "trials")):
        choices = replace(choices, trials=str(trials))
    return choices


def assemble(
    contents: Contents,
    events: Contents,
    stimuli: Stimuli | None,
    choices: Choices,
    name: str,
    folder: Path | None = None,
) -> Recording:
    """Make trials of `contents`, with onsets from `events` or a table. `folder` may hold a table of missing units."""
    remarks = list(dict.fromkeys((*contents.remarks, *events.remarks)))
    if not len(contents.spikes.times_s):
        raise InputError(f"{name} holds no spikes. Open the sorted spikes instead, and give this as --events.")
    if contents.clock == "invented" and (choices.trials or events is not contents):
        raise NeedsChoices(
            f"The clock of {name} restarts, so onsets from another file cannot be placed on it. "
            "Choose one part with --part, or use the recording's own events."
        )
    if choices.trials:
        schedule = read_schedule(choices.trials)
        if stimuli is None:
            stimuli = invent_stimuli({"stimulus": schedule.stimulus}, {})[1]
        elif unknown := [played for played in dict.fromkeys(schedule.stimulus) if played not in stimuli.positions]:
            raise unknown_stimuli(unknown, stimuli, choices.trials)
    else:
        channels = _aligned(contents, events, choices, remarks)
        labelled = events.format in ("neo", "NIX", "MATLAB")
        schedule, stimuli = schedule_from_events(channels, stimuli, choices, remarks, labelled=labelled)

    present = _present(folder, schedule, contents.units, choices) if folder else None
    every_unit = contents.units
    schedule = settle(schedule, contents, choices, remarks)
    if (noise := contents.noise()) and not choices.keep_noise:
        if len(noise) == len(contents.units):
            raise NeedsChoices(f"Every unit in {name} is labelled as noise. Use them anyway with --keep-noise.")
        remarks.append(f"Units labelled as noise were left out: {some(noise)}. --keep-noise keeps them.")
        contents = contents.without(noise)
    schedule, recorded = with_unit_spans(schedule, contents.units, contents.unit_spans_s, remarks)
    if present is not None:
        present = present[schedule.number - 1][:, positions_in(every_unit, contents.units)]
        recorded = present if recorded is None else recorded & present
    trials = trials_of(schedule, contents.units, contents.spikes, recorded)
    excluded = frozenset(np.flatnonzero(schedule.excluded).tolist())
    return Recording(
        stimuli, contents.units, trials, name, contents.unit_labels, excluded_trials=excluded, remarks=tuple(remarks)
    )


def _aligned(contents: Contents, events: Contents, choices: Choices, remarks: list[str]) -> Mapping[str, Events]:
    """The event channels on the spikes' clock. A sorter counts from the first saved sample; Open Ephys does not."""
    if events is contents:
        return contents.channels()
    if events.clock == "invented" or (events.parts > 1 and contents.clock == "sorter"):
        raise NeedsChoices(
            f"{choices.events} has {events.parts} parts, and the spikes do not say which they belong to. "
            "Choose one with --part; if the parts were sorted together, give its start in the sorted data as --offset."
        )
    if contents.clock != "sorter" or not events.format.startswith("Open Ephys"):
        if contents.clock == "sorter" and events.format == "Neuralynx" and choices.offset is None:
            raise NeedsChoices(
                "Neuralynx counts time from when it was switched on, and the sorter from the first sample. "
                "Give minus the time of the first sample, in seconds, with --offset."
            )
        return events.channels()
    origins_s = {name: channel.origin_s for name, channel in events.events.items()}
    if np.isnan(list(origins_s.values())).all():
        if choices.offset is None:
            raise NeedsChoices(
                f"{choices.events} does not show which sample was saved first, and the sorter counts from there. "
                "Give minus that sample's time, in seconds, with --offset."
            )
        return events.channels()
    remarks.append("Events were counted from the first saved sample of their stream, as the sorter counts spikes.")
    moved = {
        name: channel.shifted(-channel.origin_s)
        for name, channel in events.events.items()
        if np.isfinite(channel.origin_s)
    }
    return replace(events, events=moved).channels()


def _present(folder: Path, schedule: Schedule, units: tuple[str, ...], choices: Choices) -> np.ndarray | None:
    """(trial number, unit) from a folder's table of missing units, whose rows count the folder's own trials."""
    path, trials_path = find_table(folder, "missing"), find_table(folder, "trials")
    if path is None:
        return None
    if trials_path is None or choices.trials == str(trials_path):
        return _not_missing(path, units, int(schedule.number.max()))
    onsets_s = read_schedule(trials_path).onset_s.tolist()
    rows = {onset_s: row for row, onset_s in enumerate(onsets_s)}
    timed = schedule[np.isfinite(schedule.onset_s)]
    if not rows.keys() >= set(timed.onset_s.tolist()):
        raise InputError(
            f"{path} counts the rows of {trials_path.name}, and these trials have other onsets. "
            "Put them in a folder with their own table of missing units."
        )
    present = np.ones((int(schedule.number.max()), len(units)), bool)
    present[timed.number - 1] = _not_missing(path, units, len(onsets_s))[[rows[t] for t in timed.onset_s.tolist()]]
    return present


def _not_missing(path: Path, units: tuple[str, ...], trials: int) -> np.ndarray:
    """(trial, unit) False where the table says that a unit was not recorded."""
    table = read_table(path, ["unit", "trial"], text=["unit"], numbers=["trial"])
    check_filled(table, ["unit", "trial"], path)
    check_size(trials, len(units))
    unit = positions_in(units, table["unit"].cat.categories)[table["unit"].cat.codes.to_numpy()]
    numbers = table["trial"].to_numpy()
    if (unit < 0).any():
        line = table.index[unit < 0][0]
        raise InputError(
            f"{path}, line {line}: there is no unit {table['unit'][line]!r}. Correct it, or list it in units.csv."
        )
    if (wrong := (numbers % 1 != 0) | (numbers < 1) | (numbers > trials)).any():
        raise InputError(
            f"{path}, line {table.index[wrong][0]}: trial must be a row of trials.csv, from 1 to {trials}."
        )
    present = np.ones((trials, len(units)), bool)
    present[numbers.astype(int) - 1, unit] = False
    return present
