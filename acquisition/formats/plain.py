"""Spikes and events in plain tables and lists."""

from pathlib import Path

import numpy as np

from ..cells import as_label, is_number, name_key, natural_key
from ..errors import InputError
from ..importing.choices import Choices
from ..tables import check_filled, find_table, read_table
from .arrays import read_column
from .contents import Contents, Events, from_spikes, look_up, positions_in


def read_spikes(folder: Path, choices: Choices) -> list[Contents]:
    """The ``spikes`` and ``units`` tables of a folder."""
    path = find_table(folder, "spikes") or folder / "spikes.csv"
    table = read_table(path, ["unit", "time_s"], text=["unit"], numbers=["time_s"])
    check_filled(table, ["unit"], path)
    listed, labels = read_units(folder)
    names = table["unit"].cat.categories
    units = tuple(sorted({*names, *listed} - {""}, key=natural_key))
    unit = look_up(positions_in(units, names), table["unit"].cat.codes.to_numpy())
    return [from_spikes(units, table["time_s"].to_numpy(), unit, unit_labels=labels)]


def read_units(folder: Path) -> tuple[list[str], dict[str, dict[str, str]]]:
    """The units that a folder's ``units`` table lists, and their labels."""
    path = find_table(folder, "units")
    if path is None:
        return [], {}
    names = [str(name) for name in read_table(path, ["unit"]).columns]
    table = read_table(path, ["unit"], text=names)
    check_filled(table, ["unit"], path)
    units = table.pop("unit")
    if (twice := units.duplicated()).any():
        raise InputError(f"{path}, line {units.index[twice][0]}: the unit is listed twice. Keep one row for each.")
    labels = {
        "quality" if name_key(str(name)) == "quality" else str(name): {
            u: as_label(v) for u, v in zip(units, column, strict=True) if v
        }
        for name, column in table.items()
    }
    return list(units), labels


def read_events(path: Path, choices: Choices) -> list[Contents]:
    """A bare list of times, or a table with a column of times and any others."""
    if path.suffix.lower() == ".npy":
        return [Contents(events={"events": Events(read_column(path).astype(float))})]
    table = read_table(path)
    if all(is_number(name) for name in table.columns):
        table = read_table(path, header=False, numbers=["1"])
        times_s = table.pop("1").to_numpy()
        return [Contents(events={"events": Events(times_s, {f"column {n}": c.to_numpy() for n, c in table.items()})})]
    columns = {str(name): column.to_numpy() for name, column in table.items()}
    timed = [
        name
        for word in ("onset", "start", "time", "sample")
        for name, values in columns.items()
        if word in name_key(name) and values.dtype.kind == "f"
    ]
    if not timed:
        raise InputError(f"{path} has no column of times. Name one onset_s or time_s, or give a bare list of times.")
    lengths = next((n for n, v in columns.items() if name_key(n).startswith("duration") and v.dtype.kind == "f"), "")
    rest = {name: values for name, values in columns.items() if name not in (*timed, lengths)}
    views = {name: Events(np.asarray(columns[name]), rest, kind="table") for name in timed if name != timed[0]}
    return [Contents(events={"events": Events(columns[timed[0]], rest, columns.get(lengths), views, "table")})]
