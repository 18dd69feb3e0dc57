"""Neurodata Without Borders, read as plain HDF5 so that one odd object cannot make the whole file unreadable."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from ..choices import Choices
from ..errors import InputError
from ..tables.values import as_label
from .arrays import damaged
from .contents import QUALITY, Contents, Events, from_trains
from .hdf5 import open_hdf5, values_of

_UNIT_NAMES = ("unit_name", "unit_id", "id")
_QUALITIES = ("group", "KSLabel", "label")
_LONGEST_SESSION_S = 7 * 86400


def read(path: Path, choices: Choices) -> list[Contents]:
    with open_hdf5(path) as file:
        if "nwb_version" not in file.attrs:
            raise InputError(f"{path} is HDF5, but not NWB 2. Convert it, or export its spikes and trials as tables.")
        events, remarks = {}, []
        for group in ("intervals", "events"):
            for name, table in file.get(group, {}).items():
                events[name] = _intervals(columns_of(table, path), name, path)
        for name, table in events.items():
            if len(table) and np.nanmax(np.r_[0, table.times_s]) > _LONGEST_SESSION_S and not choices.time_unit:
                remarks.append(
                    f"The times in {name} start at {table.times_s[0]:.10g}, and look like sample numbers although "
                    "NWB requires seconds. If they are, give --time-unit samples and --sample-rate."
                )
        invalid = events.pop("invalid_times", None)
        trains, labels, spans = _units(file["units"], path) if "units" in file else ({}, {}, {})
    if invalid is not None and len(invalid) and invalid.durations_s is not None:
        spans = {unit: _outside(spans.get(unit), invalid.times_s, invalid.durations_s) for unit in trains}
    return [from_trains(trains, events=events, unit_labels=labels, unit_spans_s=spans, remarks=remarks)]


def columns_of(table: Any, path: Path) -> dict[str, np.ndarray]:
    """The columns of a table that have one number or text in each row."""
    columns, rows = {}, len(table["id"])
    for name in [*map(as_label, table.attrs.get("colnames", [])), "id"]:
        column = table[name]
        if f"{name}_index" in table or column.ndim != 1 or "table" in column.attrs:
            continue
        text = column.dtype.kind == "S" or (column.dtype.metadata or {}).get("vlen") in (str, bytes)
        if text or column.dtype.kind in "fiub":
            if len(column) != rows:
                raise damaged(path, f"{column.name} has {len(column)} rows in a table of {rows}")
            values = values_of(column)
            columns[name] = np.array([as_label(value) for value in values], object) if text else values
    return columns


def ragged(table: Any, name: str, path: Path) -> list[np.ndarray]:
    """Each row's piece of a column whose rows differ in length."""
    ends, size = values_of(table[f"{name}_index"]).astype(np.int64), len(table[name])
    if len(ends) != len(table["id"]) or (np.diff(ends, prepend=0) < 0).any():
        raise damaged(path, f"{name}_index does not give one ascending end for each row of {table.name}")
    if len(ends) and ends[-1] != size:
        raise damaged(path, f"{name}_index runs to {ends[-1]}, while {name} holds {size} values")
    return np.split(values_of(table[name]).astype(float, copy=False), ends[:-1]) if len(ends) else []


def _intervals(columns: dict[str, np.ndarray], name: str, path: Path) -> Events:
    del columns["id"]
    onsets = columns.pop("start_time" if "start_time" in columns else "timestamp", None)
    if onsets is None:
        raise damaged(path, f"the table {name} has no start_time")
    times_s = onsets.astype(float)
    durations_s = columns.pop("duration", None) if "stop_time" not in columns else columns["stop_time"] - times_s
    clocks = {
        key: columns.pop(key).astype(float)
        for key in list(columns)
        if key.lower().endswith(("_time", "_times", "onset")) and columns[key].dtype.kind == "f"
    }
    views = {key: Events(other_s, columns, kind="table") for key, other_s in clocks.items()}
    return Events(times_s, columns, durations_s, views, "table")


def _units(table: Any, path: Path) -> tuple[dict[str, np.ndarray], dict[str, dict[str, str]], dict[str, np.ndarray]]:
    columns = {name: [as_label(value) for value in values] for name, values in columns_of(table, path).items()}
    key = next(
        (k for k in _UNIT_NAMES if k in columns and all(columns[k]) and len(set(columns[k])) == len(columns[k])), None
    )
    units = columns.pop(key) if key else [str(row) for row in range(len(columns["id"]))]
    columns.pop("id", None)
    if QUALITY not in columns and (other := next((k for k in _QUALITIES if "noise" in columns.get(k, ())), None)):
        columns[QUALITY] = columns[other]
    labels = {name: dict(zip(units, values, strict=True)) for name, values in columns.items()}
    if "spike_times" not in table:
        return {}, {}, {}
    trains = dict(zip(units, ragged(table, "spike_times", path), strict=True))
    spans = zip(units, ragged(table, "obs_intervals", path), strict=True) if "obs_intervals" in table else ()
    return trains, labels, {unit: touching_joined(bounds.reshape(-1, 2)) for unit, bounds in spans if len(bounds)}


def touching_joined(spans_s: np.ndarray) -> np.ndarray:
    """(span, 2) in order, with those that touch or overlap made one."""
    spans_s = spans_s[np.argsort(spans_s[:, 0])]
    stops = np.maximum.accumulate(spans_s[:, 1])
    first = np.r_[True, spans_s[1:, 0] > stops[:-1]]
    return np.c_[spans_s[first, 0], stops[np.r_[first[1:], True]]]


def _outside(spans_s: np.ndarray | None, starts_s: np.ndarray, durations_s: np.ndarray) -> np.ndarray:
    """What is left of a unit's spans without the times that the file marks invalid."""
    seen = np.array([[-np.inf, np.inf]]) if spans_s is None else spans_s
    unseen = np.r_[-np.inf, seen.ravel(), np.inf].reshape(-1, 2)
    return touching_joined(np.r_[unseen, np.c_[starts_s, starts_s + durations_s]]).ravel()[1:-1].reshape(-1, 2)
