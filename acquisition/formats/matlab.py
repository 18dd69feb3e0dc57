"""MATLAB files that hold cell arrays of spike times, or a raster."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ..choices import Choices, NeedsChoices
from ..errors import InputError, check_choice, some
from ..tables.values import name_key
from . import neo_objects
from .clocks import per_second
from .contents import Contents, Events, from_spikes, from_trains
from .matlab_files import read_variables
from .parts import GAP_S

_USUAL_AXES = {(True, 1): "unit", (True, 2): "stimulus,trial", (False, 3): "stimulus,trial,time"}
"""By whether the variable is a cell array, and its number of axes."""
_LONGEST_TRIAL_S = 60.0
_MOST_SPIKES = 2**28


def read(path: Path, choices: Choices) -> list[Contents]:
    variables = read_variables(path)
    if any(name.startswith("block.segments") for name in variables):
        from neo.io.neomatlabio import NeoMatlabIO

        return neo_objects.read(NeoMatlabIO(str(path)).read_block(), choices)
    vectors = {name: vector for name, values in variables.items() if (vector := _vector(values)) is not None}
    candidates = {name: values for name, values in variables.items() if _holds_spikes(values)}
    if choices.variable:
        check_choice("variable", choices.variable, [*variables])
        candidates = {choices.variable: variables[choices.variable]}
    if len(candidates) > 1:
        raise NeedsChoices(
            f"{path} has several variables that could hold spikes. Choose with --variable: {some(candidates)}."
        )
    if not candidates:
        return [Contents(events=_events(vectors))]
    ((name, values),) = candidates.items()
    vectors.pop(name, None)
    if values.dtype != object and values.ndim == 1 and not choices.axes:
        return [from_trains({name: values.astype(float)}, events=_events(vectors))]
    values = values.reshape(1) if values.ndim == 0 else values
    axes = _axes(name, values, choices.axes)
    if values.dtype == object and not all(
        (_numeric(cell) and cell.ndim < 2) or not np.size(cell) for cell in values.flat
    ):
        raise InputError(f"{name} in {path} has cells that are not lists of numbers. Choose another with --variable.")
    if axes == ["unit"]:
        trains = {str(number): np.ravel(cell).astype(float) for number, cell in enumerate(values, 1)}
        return [from_trains(trains, events=_events(vectors))]
    return [_by_trial(name, values, axes, vectors, choices)]


def _numeric(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "fiub"


def _holds_spikes(values: np.ndarray) -> bool:
    if values.dtype != object:
        return _numeric(values) and values.ndim in (3, 4)
    return all(_numeric(cell) for cell in values.flat) and any(cell.size > 1 and cell.ndim == 1 for cell in values.flat)


def _vector(values: np.ndarray) -> np.ndarray | None:
    """A variable as one number or text for each event or trial, if it is that."""
    if values.ndim != 1 or not len(values):
        return None
    if values.dtype != object:
        return values if values.dtype.kind in "fiubU" else None
    if all(isinstance(cell, np.ndarray) and cell.ndim == 0 for cell in values):
        return np.array([cell.item() for cell in values])
    return None


def _events(vectors: dict[str, np.ndarray]) -> dict[str, Events]:
    """Each ascending vector could be onsets, and each other vector of its length could name the stimuli."""
    return {
        name: Events(
            times.astype(float), {k: v for k, v in vectors.items() if k != name and len(v) == len(times)}, kind="table"
        )
        for name, times in vectors.items()
        if times.dtype.kind in "fiu" and (np.diff(times[times >= 0].astype(float)) > 0).sum() > 0.7 * (len(times) - 1)
    }


def _axes(name: str, values: np.ndarray, given: str | None) -> list[str]:
    cells = values.dtype == object
    shape = f"{name} is {' × '.join(map(str, values.shape))}"
    example = ",".join(["unit", "stimulus", "trial", "time"][: 3 if cells else 4][-values.ndim :])
    text = given or _USUAL_AXES.get((cells, values.ndim))
    if text is None:
        raise NeedsChoices(f"{shape}. Name its axes in order with --axes, such as {example}.")
    axes = [name_key(axis) for axis in text.split(",")]
    for axis in axes:
        check_choice("axis", axis, ("unit", "stimulus", "trial") + (() if cells else ("time",)))
    if len(set(axes)) != len(axes) or len(axes) != values.ndim or not (cells or "time" in axes):
        raise NeedsChoices(
            f"{shape}, which does not fit the axes {text}. Name each once with --axes, such as {example}."
        )
    return axes


def _by_trial(
    name: str, values: np.ndarray, axes: list[str], vectors: dict[str, np.ndarray], choices: Choices
) -> Contents:
    """Lay trials end to end, repeat by repeat. NaN marks a unit that was not recorded in a trial."""
    cells, remarks = values.dtype == object, [f"{name} was read as {' × '.join(axes)}."]
    order = ["trial", "stimulus", "unit"] + ([] if cells else ["time"])
    named = axes + [axis for axis in order if axis not in axes]
    values = values.reshape(values.shape + (1,) * (len(named) - len(axes))).transpose([named.index(a) for a in order])
    repeats, stimuli, units = values.shape[:3]
    values = values.reshape(repeats * stimuli * units, *values.shape[3:])
    slot, times_s, absent, span_s = (_from_cells if cells else _from_raster)(name, values, choices, remarks)

    onsets_s = np.ceil(span_s[1] - span_s[0] + GAP_S) * np.arange(repeats * stimuli) + np.ceil(GAP_S - span_s[0])
    spans_s, absent = onsets_s[:, None] + span_s, absent.reshape(-1, units)
    played = ~np.asarray(absent.all(1))
    count = stimuli if "stimulus" in axes else repeats
    columns = {key: vector for key, vector in vectors.items() if len(vector) == count}
    if "stimulus" in axes:
        columns = {"stimulus": np.arange(1, stimuli + 1)} | columns
        columns = {key: np.tile(vector, repeats) for key, vector in columns.items()}
    ids = tuple(str(number) for number in range(1, units + 1))
    return from_spikes(
        ids,
        onsets_s[slot // units] + times_s,
        (slot % units).astype(np.int32),
        events={name: Events(onsets_s, columns, np.full(len(onsets_s), span_s[1]))[played]},
        spans_s=spans_s[played],
        unit_spans_s={unit: spans_s[~gone] for unit, gone in zip(ids, absent.T, strict=True) if gone[played].any()},
        remarks=remarks,
        clock="invented",
    )


def _from_cells(name: str, cells: np.ndarray, choices: Choices, remarks: list[str]) -> tuple[np.ndarray, ...]:
    trains = [np.ravel(cell).astype(float) if np.size(cell) else np.empty(0) for cell in cells]
    slot = np.repeat(np.arange(len(trains)), [len(train) for train in trains])
    times_s = np.concatenate(trains) / per_second(choices.spike_unit, choices.sample_rate)
    slot, times_s = slot[np.isfinite(times_s)], times_s[np.isfinite(times_s)]
    if not len(times_s):
        raise InputError(f"{name} holds no spike times. Choose another variable with --variable.")
    if times_s.max() > _LONGEST_TRIAL_S and not choices.spike_unit:
        raise NeedsChoices(
            f"The times in {name} reach {times_s.max():g}, which is long for seconds from a trial's onset. "
            "Say what they are in with --spike-unit: s, ms, us or samples."
        )
    start_s = min(0.0, np.floor(times_s.min() * 20) / 20) if choices.raster_start is None else choices.raster_start
    stop_s = max(np.floor(times_s.max() * 20 + 1) / 20, choices.duration or 0.0)
    remarks.append(f"Each trial is taken to run from {start_s:g} to {stop_s:g} s, and an empty cell to be silent.")
    absent = np.array([len(train) > 0 and np.isnan(train).all() for train in trains])
    return slot[times_s >= start_s], times_s[times_s >= start_s], absent, np.array([start_s, stop_s])


def _from_raster(name: str, raster: np.ndarray, choices: Choices, remarks: list[str]) -> tuple[np.ndarray, ...]:
    if not _numeric(raster):
        raise InputError(f"{name} does not hold numbers. Choose another variable with --variable.")
    if choices.raster_bin is None:
        raise NeedsChoices(
            f"{name} is a raster of {raster.shape[1]} time bins. Give their width in seconds with --raster-bin, "
            "and with --raster-start the time from onset at which the first one starts, if that is not 0."
        )
    absent = np.asarray(np.isnan(raster).any(1))
    slot, step = np.nonzero(raster)
    slot, step = slot[~absent[slot]], step[~absent[slot]]
    counts = raster[slot, step].astype(float)
    if (counts < 0).any() or (counts != counts.round()).any():
        raise InputError(f"{name} holds values that are not spike counts. Save rates or amplitudes as responses.csv.")
    if counts.sum() > _MOST_SPIKES:
        raise InputError(f"{name} holds over {_MOST_SPIKES:,} spikes, the limit for a raster. Split it up.")
    start_s, counts = choices.raster_start or 0.0, counts.astype(int)
    times_s = start_s + (step + 0.5) * choices.raster_bin
    span_s = np.array([start_s, start_s + raster.shape[1] * choices.raster_bin])
    return slot.repeat(counts), times_s.repeat(counts), absent, span_s
