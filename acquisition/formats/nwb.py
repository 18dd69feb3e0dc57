"""Neurodata Without Borders, read as plain HDF5 so that one odd object cannot make the whole file unreadable."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..choices import Choices
from ..errors import InputError, some
from ..sites import Site, site_labels
from ..tables.values import as_label
from .arrays import damaged, open_hdf5, values_of
from .contents import AMPLITUDES, QUALITY, Contents, Events, from_trains, rows_by_key, spans_without, touching_joined
from .nwb_images import presentations

_UNIT_NAMES = ("unit_name", "unit_id", "id")
_QUALITIES = ("group", "KSLabel", "label")
_ELECTRODES = "general/extracellular_ephys/electrodes"
_POSITIONS = (("rel_x", "probe_horizontal_position"), ("rel_y", "probe_vertical_position"))
"""Columns of micrometres on the probe. Those named x, y and z are places in the brain."""
_LONGEST_SESSION_S = 7 * 86400


def read(path: Path, choices: Choices) -> list[Contents]:
    with open_hdf5(path) as file:
        if "nwb_version" not in file.attrs:
            raise InputError(f"{path} is HDF5, but not NWB 2. Convert it, or export its spikes and trials as tables.")
        events, remarks = {}, []
        for group in ("intervals", "events"):
            for name, table in file.get(group, {}).items():
                events[name] = _intervals(columns_of(table, path), name, path)
        shown, images = presentations(file, path)
        events |= {name: table for name, table in shown.items() if name not in events}
        images = {name: read for name, read in images.items() if events[name] is shown[name]}
        for name, table in events.items():
            if len(table) and np.nanmax(np.r_[0, table.times_s]) > _LONGEST_SESSION_S and not choices.time_unit:
                remarks.append(
                    f"The times in {name} start at {table.times_s[0]:.10g}, and look like sample numbers although "
                    "NWB requires seconds. If they are, give --time-unit samples and --sample-rate."
                )
        invalid = events.pop("invalid_times", None)
        trains, labels, spans = _all_units(file, path, remarks)
        if not trains and "processing/ophys" in file:
            remarks.append(f"{path.name} holds calcium traces, which are not spike times. {AMPLITUDES}")
    if invalid is not None and len(invalid) and invalid.durations_s is not None:
        gaps_s = np.c_[invalid.times_s, invalid.times_s + invalid.durations_s]
        spans = {unit: spans_without(spans.get(unit), gaps_s) for unit in trains}
    return [from_trains(trains, events=events, unit_labels=labels, unit_spans_s=spans, remarks=remarks, images=images)]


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


def _all_units(file: Any, path: Path, remarks: list[str]) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The file's table of units, or else those under ``processing``, whose names then tell their units apart."""
    tables = {
        f"{module}/{name}": table
        for module, group in file.get("processing", {}).items()
        for name, table in (group.items() if hasattr(group, "items") else ())
        if hasattr(table, "items") and "spike_times_index" in table
    }
    if "units/spike_times" in file or not tables:
        remarks += [f"The units under processing/{name} were not used, since the file has its own." for name in tables]
        return _units(file["units"], path) if "units" in file else ({}, {}, {})
    trains, labels, spans = {}, {}, {}
    for name, table in tables.items():
        prefix = f"{name}/" * (len(tables) > 1)
        its_trains, its_labels, its_spans = _units(table, path)
        trains |= {prefix + unit: train for unit, train in its_trains.items()}
        spans |= {prefix + unit: spans_s for unit, spans_s in its_spans.items()}
        for key, texts in its_labels.items():
            labels.setdefault(key, {}).update({prefix + unit: text for unit, text in texts.items()})
    twice = " If these are sortings of the same spikes, a cell is there more than once." * (len(tables) > 1)
    remarks.append(f"The units are those under processing: {some(tables)}.{twice}")
    return trains, labels, spans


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
    with suppress(InputError, KeyError, ValueError):  # the spikes do not depend on the table of electrodes
        labels |= {name: texts for name, texts in site_labels(_sites(table, units, path)).items() if name not in labels}
    trains = dict(zip(units, ragged(table, "spike_times", path), strict=True))
    spans = zip(units, ragged(table, "obs_intervals", path), strict=True) if "obs_intervals" in table else ()
    return trains, labels, {unit: touching_joined(bounds.reshape(-1, 2)) for unit, bounds in spans if len(bounds)}


def _sites(table: Any, units: list[str], path: Path) -> dict[str, Site]:
    """Where each unit lies on its probe: at its peak electrode, or else amid its electrodes."""
    electrodes = table.file.get(_ELECTRODES)
    if electrodes is None or not len(electrodes["id"]):
        return {}
    columns, count = columns_of(electrodes, path), len(electrodes["id"])
    if "peak_channel_id" in table:
        rows_of = {electrode: [row] for row, electrode in enumerate(columns["id"].tolist())}
        listed = [rows_of.get(electrode, []) for electrode in values_of(table["peak_channel_id"]).tolist()]
    elif "electrodes_index" in table:
        listed = ragged(table, "electrodes", path)
    elif "electrodes" in table:
        listed = values_of(table["electrodes"]).reshape(len(units), -1)
    else:
        return {}
    waveforms = table.get("waveform_mean") if "waveform_mean_index" not in table else None
    probes = columns.get("group_name", np.full(count, "", object))
    channels = columns.get("local_index", np.zeros(count, int))
    if "local_index" not in columns:
        for rows in rows_by_key(probes).values():
            channels[rows] = np.arange(len(rows))
    axes = [next((columns[name].astype(float) for name in names if name in columns), None) for names in _POSITIONS]
    sites, several = {}, len(set(probes)) > 1
    for place, (unit, rows) in enumerate(zip(units, listed, strict=False)):
        rows = np.array(rows, int)
        if not len(rows) or rows.min() < 0 or rows.max() >= count:
            continue
        if len(rows) > 1 and waveforms is not None and waveforms.ndim == 3 and waveforms.shape[2] >= len(rows):
            rows = rows[[np.nan_to_num(np.ptp(waveforms[place, :, : len(rows)], axis=0)).argmax()]]
        x_um, y_um = (None if axis is None else float(axis[rows].mean()) for axis in axes)
        channel = int(channels[rows[0]]) if len(rows) == 1 else None
        sites[unit] = Site(str(probes[rows[0]]) if several else None, channel, x_um, y_um)
    return sites
