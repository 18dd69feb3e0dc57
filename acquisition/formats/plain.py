"""Spikes and events in plain tables and lists."""

import re
from pathlib import Path

import numpy as np

from ..choices import Choices
from ..errors import InputError, some
from ..tables.reading import find_table, read_table
from ..tables.values import as_numbers, is_number, name_key
from .arrays import read_column
from .contents import Contents, Events, from_spikes
from .unit_columns import table_units

_SHEET_ROWS = 2**20
_STOPS = ("stoptime", "offsets")
_TIME_COLUMNS = (r".*onset.*", r"start.*", r"(time|timestamp|sample|samplenumber)s?(s|ms|us|sec|seconds)?")
"""Names for a column of onsets, the likeliest first."""


def read_spikes(folder: Path, choices: Choices) -> list[Contents]:
    """The ``spikes`` and ``units`` tables of a folder."""
    path = find_table(folder, "spikes") or folder / "spikes.csv"
    table = read_table(path, ["unit", "time_s"], text=["unit"], numbers=["time_s"])
    if len(table) and table.index[-1] == _SHEET_ROWS:
        raise InputError(
            f"{path} ends at line {table.index[-1]:,}, where a spreadsheet cuts a table short. "
            "Export the spikes again without opening them in one. If it is whole, add an empty line above the header."
        )
    units = table_units(table, path, ["time_s"])
    if unused := [str(name) for name in table.columns if name not in (*units.used, "time_s")]:
        units.remarks.append(f"These columns of {path.name} were not used: {some(unused)}.")
    times_s = table["time_s"].to_numpy()
    return [from_spikes(units.ids, times_s, units.rows, unit_labels=units.labels, remarks=units.remarks)]


def read_events(path: Path, choices: Choices) -> list[Contents]:
    """A bare list of times, or a table with a column of times and any others."""
    if path.suffix.lower() == ".npy":
        return [Contents(events={"events": Events(read_column(path).astype(float))})]
    names = [str(name) for name in read_table(path).columns]
    if all(map(is_number, names)):
        if len(names) > 1:
            raise InputError(
                f"{path} has no header, and either several columns or decimal commas. "
                "Name each column in a first row, or give one time a line with a decimal point."
            )
        return [Contents(events={"events": Events(read_table(path, header=False, numbers=["1"])["1"].to_numpy())})]
    timed = list(dict.fromkeys(n for pattern in _TIME_COLUMNS for n in names if re.fullmatch(pattern, name_key(n))))
    if not timed:
        raise InputError(f"{path} has no column of times. Name one onset_s or time_s, or give a bare list of times.")
    table = read_table(path, timed, numbers=timed[:1])
    columns = {str(name): column.to_numpy() for name, column in table.items()}
    timed = [name for name in timed if columns[name].dtype.kind == "f"]
    lengths = next((n for n, v in columns.items() if name_key(n).startswith("duration") and v.dtype.kind == "f"), "")
    if not lengths and (stop := next((name for name in columns if name_key(name) in _STOPS), "")):
        columns[lengths := stop] = as_numbers(table.pop(stop), stop, path, comma=False) - columns[timed[0]]
    rest = {name: values for name, values in columns.items() if name not in (*timed, lengths)}
    views = {name: Events(np.asarray(columns[name]), rest, kind="table") for name in timed if name != timed[0]}
    return [Contents(events={"events": Events(columns[timed[0]], rest, columns.get(lengths), views, "table")})]
