"""The table format: a folder with stimuli, and either trials and spikes or one value for each response."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from .cells import natural_key
from .errors import InputError, some
from .importing import clocks
from .importing.choices import Choices
from .importing.schedule import read_schedule, settle, trials_of
from .recording import Recording
from .stimuli import Stimuli
from .stimulus_files import load_stimuli
from .tables import check_filled, find_table, read_table
from .trials import Spikes, Trial

if TYPE_CHECKING:
    import pandas as pd


def read_tables(folder: Path, choices: Choices) -> Recording:
    stimuli = load_stimuli(choices.stimuli or folder, choices.features)
    remarks = []
    if path := find_table(folder, "spikes"):
        table = read_table(path, ["unit", "time_s"], text=["unit"], numbers=["time_s"])
        units = tuple(sorted(table["unit"].unique(), key=natural_key))
        spikes = Spikes.sorted(table["time_s"].to_numpy(), _positions(table["unit"], units))
        schedule = settle(read_schedule(choices.trials or folder / "trials.csv"), spikes, len(units), choices, remarks)
        trials = trials_of(schedule, units, spikes)
    else:
        path = find_table(folder, "responses")
        table = read_table(
            path, ["unit", "stimulus", "trial", "value"], text=["unit", "stimulus", "trial"], numbers=["value"]
        )
        units = tuple(sorted(table["unit"].unique(), key=natural_key))
        repeats = sorted(table["trial"].unique(), key=natural_key)
        keys, row = np.unique(
            _positions(table["trial"], repeats).astype(int) * len(stimuli) + _positions(table["stimulus"], stimuli.ids),
            return_inverse=True,
        )
        values = np.full((len(keys), len(units)), np.nan)
        values[row, _positions(table["unit"], units)] = table["value"].to_numpy()
        seen = np.isfinite(values)
        trials = [
            Trial(stimuli.ids[k % len(stimuli)], units, values=v, recorded=None if s.all() else s)
            for k, v, s in zip(keys, values, seen, strict=True)
        ]
    for trial in trials:
        stimuli.index(trial.stimulus)
    return Recording(stimuli, units, trials, folder.absolute().name, remarks=tuple(remarks))


def _positions(column: pd.Series, names) -> np.ndarray:
    places = {name: place for place, name in enumerate(names)}
    return np.array([places.get(name, -1) for name in column.cat.categories], np.int32)[column.cat.codes.to_numpy()]
