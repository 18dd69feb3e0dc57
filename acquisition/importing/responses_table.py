"""The table format's other half: one value for each unit and trial, in place of spike times."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..formats.contents import positions_in, unit_ids
from ..formats.plain import read_units
from ..recording import Recording
from ..stimuli import Stimuli
from ..tables.reading import check_filled, find_table, read_table
from ..tables.values import natural_key
from .coverage import check_size
from .naming import invent_stimuli, unknown_stimuli
from .schedule import Schedule, optional_columns, value_trials

_KEYS = ["unit", "stimulus", "trial"]


def read_responses(folder: Path, stimuli: Stimuli | None) -> Recording:
    """Read a folder's ``responses`` table. `trial` may count each stimulus's repeats, or all trials."""
    path = find_table(folder, "responses") or folder / "responses.csv"
    table = read_table(path, [*_KEYS, "value"], text=[*_KEYS, "random", "excluded"], numbers=["value", "duration_s"])
    if table.empty:
        raise InputError(f"{path} lists no responses. Give one row for each unit in each trial.")
    check_filled(table, _KEYS, path)
    played = [name for name in table["stimulus"].cat.categories if name]
    stimuli = stimuli or invent_stimuli({"stimulus": np.array(played, object)}, {})[1]
    if unknown := [name for name in played if name not in stimuli.positions]:
        raise unknown_stimuli(unknown, stimuli, path)
    listed, labels = read_units(folder)
    units = unit_ids({*table["unit"].cat.categories, *listed} - {""})
    repeats = sorted(table["trial"].cat.categories, key=natural_key)
    unit, stimulus, repeat = (
        positions_in(names, table[key].cat.categories)[table[key].cat.codes.to_numpy()].astype(np.int64)
        for key, names in zip(_KEYS, (units, stimuli.ids, repeats), strict=True)
    )
    _, first, trial = np.unique(repeat * len(stimuli) + stimulus, return_index=True, return_inverse=True)
    check_size(len(first), len(units))
    rows = np.full((len(first), len(units)), -1, np.int32)
    rows[trial, unit] = np.arange(len(table))
    if (twice := rows[trial, unit] != np.arange(len(table))).any():
        raise InputError(
            f"{path}, line {table.index[twice][0]}: this unit, stimulus and trial come again further down. "
            "Give each repeat its own trial number."
        )
    values = np.r_[table["value"].to_numpy(), np.nan][rows]
    if np.isinf(values).any():
        raise InputError(f"{path} holds an infinite value. Leave the cell empty where a unit was not recorded.")
    if missing := find_table(folder, "missing"):
        raise InputError(f"{missing} goes with spike times. In {path.name}, leave out the rows that were not recorded.")

    heads = table.iloc[first]
    schedule = Schedule.of(heads["stimulus"].to_numpy(object), np.zeros(len(first)), **optional_columns(heads, path))
    trials, excluded = value_trials(schedule, units, values), frozenset(np.flatnonzero(schedule.excluded).tolist())
    return Recording(stimuli, units, trials, folder.resolve().name, labels, excluded_trials=excluded)
