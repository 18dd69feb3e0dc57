"""The table format's other half: one value for each unit and trial, in place of spike times."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

import numpy as np

from ...choices import Choices
from ...errors import InputError
from ...formats.contents import noise_units, positions_in
from ...formats.unit_columns import table_units
from ...recording import Recording
from ...stimuli import Stimuli
from ...tables.reading import check_filled, find_table, read_table
from ...tables.values import natural_key, whole_numbers
from ..channels import labels_of, naming_columns
from ..coverage import check_size
from ..naming import named_stimuli
from ..schedule import Schedule
from .columns import MARKS, describing, trial_details


def read_responses(
    folder: Path, stimuli: Stimuli | None, choices: Choices, conditions: Collection[str] = ()
) -> Recording:
    """Read a folder's ``responses`` table. `trial` may count all trials, or the repeats of each stimulus.

    `conditions` are columns that are known to be conditions.
    """
    import pandas as pd

    path = find_table(folder, "responses") or folder / "responses.csv"
    required = ["unit", *([] if choices.stimulus else ["stimulus"]), "trial", "value"]
    text, numbers = ["unit", "stimulus", "trial", *MARKS, *conditions], ["value", "duration_s", "onset_s"]
    table = read_table(path, required, text=text, numbers=numbers)
    if table.empty:
        raise InputError(f"{path} lists no responses. Give one row for each unit in each trial.")
    if missing := find_table(folder, "missing"):
        raise InputError(f"{missing} goes with spike times. In {path.name}, leave out the rows that were not recorded.")
    naming = naming_columns(choices.stimulus or "stimulus", [str(name) for name in table.columns], path)
    check_filled(table, ["trial", *naming * (len(naming) == 1)], path)
    units = table_units(table, path, [*text, *numbers, *naming])
    remarks = units.remarks
    if find_table(folder, "trials"):
        remarks.append(f"The table of trials was not used, since {path.name} holds its own. Put any columns there.")

    # Rows that agree in all but unit and value are described once.
    described = table.drop(columns=[*{*units.used, "value"}])
    kind = described.groupby(list(described.columns), dropna=False, observed=True, sort=False).ngroup().to_numpy()
    heads = described.iloc[np.unique(kind, return_index=True)[1]]
    columns = {str(name): np.asarray(column) for name, column in heads.items()}
    texts = {name: labels_of(columns.pop(name)) for name in naming}
    repeats, onsets_s = whole_numbers(columns.pop("trial")), columns.pop("onset_s", np.zeros(len(heads)))
    others = {name: column for name, column in describing(columns).items() if name not in conditions}
    ids, stimuli = named_stimuli(texts, others, stimuli, remarks, path)
    details = trial_details(
        columns,
        ids,
        lambda row: f"{path}, line {heads.index[row]}",
        remarks,
        parameters=stimuli.parameters,
        conditions=conditions,
    )
    if choices.duration:
        details["duration_s"] = np.full(len(heads), choices.duration)
    kinds = Schedule.of(ids, np.nan_to_num(onsets_s), **details)

    keys = (
        positions_in(sorted(set(repeats), key=natural_key), repeats),
        positions_in(stimuli.ids, ids),
        pd.factorize(np.array([id(levels) for levels in kinds.conditions]))[0],
        np.nan_to_num(kinds.duration_s),
        kinds.random,
    )
    _, first, trial = np.unique(np.stack(keys, 1), axis=0, return_index=True, return_inverse=True)
    trial = trial.ravel()[kind]
    check_size(len(first), len(units.ids))
    rows = np.full((len(first), len(units.ids)), -1, np.int32)
    rows[trial, units.rows] = np.arange(len(table))
    if (twice := rows[trial, units.rows] != np.arange(len(table))).any():
        raise InputError(
            f"{path}, line {table.index[twice][0]}: this unit, stimulus and trial come again further down. "
            "Give each repeat its own trial number."
        )
    values = np.r_[table["value"].to_numpy(), np.nan][rows]
    if np.isinf(values).any():
        raise InputError(f"{path} holds an infinite value. Leave the cell empty where a unit was not recorded.")
    marked = np.r_[kinds.excluded[kind], False][rows]
    whole = (marked | (rows < 0)).all(1)
    if (alone := marked & ~whole[:, None]).any():
        values[alone] = np.nan
        remarks.append(f"Rows that are excluded for only some of a trial's units count as missing: {alone.sum()}.")

    noise = [] if choices.keep_noise else noise_units(units.ids, units.labels, folder, remarks)
    kept = tuple(unit for unit in units.ids if unit not in noise)
    return Recording(
        stimuli,
        kept,
        kinds[first].trials(kept, values[:, positions_in(units.ids, kept)] if noise else values),
        folder.resolve().name,
        {name: {unit: texts[unit] for unit in kept if unit in texts} for name, texts in units.labels.items()},
        excluded_trials=frozenset(np.flatnonzero(whole).tolist()),
        remarks=tuple(remarks),
    )
