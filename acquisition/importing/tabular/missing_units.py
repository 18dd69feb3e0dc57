"""A folder's table of the trials in which a unit was not recorded."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ...choices import Choices
from ...errors import InputError
from ...formats.contents import positions_in
from ...formats.unit_columns import known_ids
from ...tables.reading import check_filled, find_table, read_table
from ...tables.values import whole_numbers
from ..coverage import check_size
from ..schedule import Schedule
from .trials import read_trials


def with_missing_units(schedule: Schedule, folder: Path, units: tuple[str, ...], choices: Choices) -> Schedule:
    """With units missing where the table says so. It names the folder's own trials, whichever are loaded."""
    path, trials_path = find_table(folder, "missing"), find_table(folder, "trials")
    if path is None:
        return schedule
    rows, names = schedule.number - 1, _row_numbers(int(schedule.number.max()))
    if trials_path:
        loaded = choices.trials == str(trials_path)
        trials = read_trials(trials_path, choices if loaded else Choices())
        names = trials["trial"].tolist() if "trial" in trials else _row_numbers(len(trials))
        rows = rows if loaded else positions_in(trials["onset_s"].tolist(), schedule.onset_s.tolist())
        if (rows[np.isfinite(schedule.onset_s)] < 0).any():
            raise InputError(
                f"{path} names the trials of {trials_path.name}, and these trials have other onsets. "
                "Put them in a folder with their own table of missing units."
            )
    return replace(schedule, recorded=_not_missing(path, units, names)[rows])


def _row_numbers(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]


def _not_missing(path: Path, units: tuple[str, ...], trials: list[str]) -> np.ndarray:
    """(trial, unit), for trials of these names. Names that repeat tell nothing apart, so then rows are counted."""
    table = read_table(path, ["unit", "trial"], text=["unit", "trial"])
    check_filled(table, ["unit", "trial"], path)
    check_size(len(trials), len(units))
    trials = whole_numbers(trials)
    trials = trials if len(set(trials)) == len(trials) else _row_numbers(len(trials))
    unit = positions_in(units, known_ids(table, units))
    trial = positions_in(trials, whole_numbers(table["trial"].cat.categories))[table["trial"].cat.codes.to_numpy()]
    if (unit < 0).any():
        line = table.index[unit < 0][0]
        raise InputError(
            f"{path}, line {line}: there is no unit {table['unit'][line]!r}. Correct it, or list it in units.csv."
        )
    if (trial < 0).any():
        raise InputError(
            f"{path}, line {table.index[trial < 0][0]}: trial must be one of those in trials.csv, "
            f"which run from {trials[0]} to {trials[-1]}. Correct it, or delete the row."
        )
    present = np.ones((len(trials), len(units)), bool)
    present[trial, unit] = False
    return present
