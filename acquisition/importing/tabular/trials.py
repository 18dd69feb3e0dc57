"""A table with a row for each trial: its onset, what names its stimulus, and whatever else is known of it."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...choices import Choices, NeedsChoices
from ...errors import InputError, some
from ...formats.layouts.events import labels
from ...stimuli import Stimuli
from ...tables.reading import NoHeader, check_filled, read_table
from ...tables.values import name_key
from ..channels import labels_of, naming_columns, picked
from ..naming import named_stimuli
from ..schedule import Schedule
from .columns import MARKS, describing, trial_details

if TYPE_CHECKING:
    import pandas as pd

_SPANS = ["observed_start_s", "observed_stop_s"]
_STOPS = ["stop_time", "offset_s"]
ORIGINAL = "original_onset_s"
RESERVED = ("stimulus", "trial", "onset_s", "start_time", "duration_s", ORIGINAL, *_STOPS, *_SPANS, *MARKS)


def read_trials(path: Path | str, choices: Choices, text: Collection[str] = ()) -> pd.DataFrame:
    """The table, with the column of onsets that the choices name as ``onset_s``."""
    chosen = (choices.onset or "").rpartition(":")[2]
    onsets = ["onset_s", "start_time"] if name_key(chosen) in ("", "trials", name_key(Path(path).stem)) else [chosen]
    naming = (choices.stimulus or "stimulus").partition("+")[0].strip()
    for required in [[naming, onset] for onset in onsets] + [[onset] for onset in onsets]:
        numbers = [required[-1], "duration_s", ORIGINAL, *_STOPS, *_SPANS]
        try:
            table = read_table(path, required, text=["stimulus", "trial", *MARKS, *text], numbers=numbers)
        except NoHeader:
            continue
        if table.empty:
            raise InputError(f"{path} lists no trials. Give one row for each.")
        if required[-1] != "onset_s":
            table["onset_s"] = table.pop(required[-1])
        return table
    raise NeedsChoices(
        f"{path} has no header row with the columns {naming}, {onsets[0]}. Put the column names in the first row, "
        "or say which column holds the onsets with --onset."
    )


def schedule_from_table(
    path: Path | str, stimuli: Stimuli | None, choices: Choices, remarks: list[str], conditions: Collection[str] = ()
) -> tuple[Schedule, Stimuli]:
    """The trials of a table. `conditions` are columns that are known to be conditions."""
    table = read_trials(path, choices, conditions)
    wanted = choices.stimulus or "stimulus"
    rest = [str(name) for name in table.columns if name not in RESERVED[1:]]
    lone = not choices.stimulus and len(rest) == 1 and name_key(rest[0]) != "stimulus"
    if lone and labels({rest[0]: labels_of(np.asarray(table[rest[0]]))}, len(table)):
        remarks.append(f"{rest[0]} is the only column that could name the stimulus, and was read so.")
        wanted = rest[0]
    naming = naming_columns(wanted, rest, path)
    if len(naming) == 1:
        check_filled(table, naming, path)
        texts = {naming[0]: picked(np.asarray(table[naming[0]]), choices.codes)}
    else:
        texts = {name: labels_of(np.asarray(table[name])) for name in naming}
    named = np.any([text != "" for text in texts.values()], axis=0)
    if not named.any():
        raise NeedsChoices(f"No row of {path} has a stimulus in {wanted}. Check --stimulus and --codes.")
    if not named.all():
        remarks.append(f"Trials with no stimulus were left out: {some((np.flatnonzero(~named) + 1).tolist())}.")
    table, texts = table.loc[named], {name: text[named] for name, text in texts.items()}
    columns = {str(name): np.asarray(column) for name, column in table.items() if name not in (*naming, "trial")}

    def where(row: int) -> str:
        return f"{path}, line {table.index[row]}"

    onsets_s = columns.pop("onset_s")
    known = {"number": np.flatnonzero(named) + 1, "original_onset_s": columns.pop(ORIGINAL, None)}
    if "duration_s" not in columns and (stop := next((name for name in _STOPS if name in columns), None)):
        columns["duration_s"] = columns.pop(stop) - onsets_s
    if any(name in columns for name in _SPANS):
        seen = known["observed_s"] = np.stack([columns.pop(name, onsets_s * np.nan) for name in _SPANS], 1)
        if (wrong := ~((seen[:, 0] < seen[:, 1]) & np.isfinite(seen).all(1) | np.isnan(seen).all(1))).any():
            raise InputError(
                f"{where(int(wrong.argmax()))}: give both observed_start_s and a later observed_stop_s, "
                "in seconds from onset, or neither."
            )
    others = {name: column for name, column in describing(columns).items() if name not in conditions}
    ids, stimuli = named_stimuli(texts, others, stimuli, remarks, path)
    details = trial_details(columns, ids, where, remarks, parameters=stimuli.parameters, conditions=conditions)
    return Schedule.of(ids, onsets_s, **known | details), stimuli
