"""Spikes and events in plain tables and lists."""

import re
from pathlib import Path

import numpy as np

from ..choices import Choices
from ..errors import InputError
from ..tables.reading import check_filled, find_table, read_table
from ..tables.values import as_label, is_number, name_key
from .arrays import read_column
from .contents import QUALITY, Contents, Events, from_spikes, look_up, positions_in, unit_ids

_TIME_COLUMNS = (r".*onset.*", r"start.*", r"(time|timestamp|sample|samplenumber)s?(s|ms|us|sec|seconds)?")
"""Names for a column of onsets, the likeliest first."""


def read_spikes(folder: Path, choices: Choices) -> list[Contents]:
    """The ``spikes`` and ``units`` tables of a folder."""
    path = find_table(folder, "spikes") or folder / "spikes.csv"
    table = read_table(path, ["unit", "time_s"], text=["unit"], numbers=["time_s"])
    check_filled(table, ["unit"], path)
    listed, labels = read_units(folder)
    names = table["unit"].cat.categories
    units = unit_ids({*names, *listed} - {""})
    unit = look_up(positions_in(units, names), table["unit"].cat.codes.to_numpy())
    return [from_spikes(units, table["time_s"].to_numpy(), unit, unit_labels=labels)]


def read_units(folder: Path) -> tuple[list[str], dict[str, dict[str, str]]]:
    """The units that a folder's ``units`` table lists, and their labels."""
    path = find_table(folder, "units")
    if path is None:
        return [], {}
    inferred = read_table(path, ["unit"])
    table = read_table(path, ["unit"], text=[str(name) for name in inferred.columns])
    for name, column in inferred.drop(columns="unit").items():
        if column.dtype.kind == "f" and any("," in cell or not cell.isascii() for cell in table[name]):
            table[name] = column.map(as_label)  # labels stay as typed, but for decimal commas
    check_filled(table, ["unit"], path)
    units = table.pop("unit")
    if (twice := units.duplicated().to_numpy()).any():
        raise InputError(f"{path}, line {units.index[twice][0]}: the unit is listed twice. Keep one row for each.")
    labels = {
        QUALITY if name_key(str(name)) == QUALITY else str(name): {
            u: as_label(v) for u, v in zip(units, column, strict=True) if v
        }
        for name, column in table.items()
    }
    return list(units), labels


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
    columns = {str(name): column.to_numpy() for name, column in read_table(path, timed, numbers=timed[:1]).items()}
    timed = [name for name in timed if columns[name].dtype.kind == "f"]
    lengths = next((n for n, v in columns.items() if name_key(n).startswith("duration") and v.dtype.kind == "f"), "")
    rest = {name: values for name, values in columns.items() if name not in (*timed, lengths)}
    views = {name: Events(np.asarray(columns[name]), rest, kind="table") for name in timed if name != timed[0]}
    return [Contents(events={"events": Events(columns[timed[0]], rest, columns.get(lengths), views, "table")})]
