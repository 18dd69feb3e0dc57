"""From a tree of arrays and a layout to units, spikes and events."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...choices import Choices, NeedsChoices
from ...errors import InputError, check_choice, some
from ...tables.reading import find_table
from ...tables.values import as_label
from .. import neo_objects
from ..clocks import per_second
from ..contents import (
    AMPLITUDES,
    Contents,
    from_spikes,
    from_trains,
    look_up,
    number_units,
    positions_in,
    sorting_labels,
    unit_ids,
)
from ..doubled import counted_once
from . import kinds
from .by_trial import bin_times, from_array, from_list, raster_spikes, stimulus_times
from .events import Vectors, about_units, binned_events, labels, likely_onsets, running_events, with_switches
from .kinds import called, last
from .proposing import Layout, beside, inner, proposed, separately
from .tree import Tree, read_tree

_MOST_SHOWN = 12


class NeedsLayout(NeedsChoices):
    """The arrays can be read in several ways, or in none without more being said."""

    def __init__(
        self,
        message: str,
        arrays: dict[str, str] | None = None,
        layouts: Sequence[Layout] = (),
        read: Callable[[Layout, Choices], Contents] | None = None,
    ) -> None:
        super().__init__(message)
        self.arrays, self.layouts, self.read = arrays or {}, layouts, read

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return NeedsLayout, (str(self),)


def read(path: Path, choices: Choices) -> list[Contents]:
    tree = read_tree(path)
    if any(name.startswith("block.segments") for name in tree.arrays):
        from neo.io.neomatlabio import NeoMatlabIO

        return neo_objects.read(NeoMatlabIO(str(path)).read_block(), choices)
    timed = bool(choices.trials or choices.events or (path.is_dir() and find_table(path, "trials")))
    layouts, outline = proposed(tree, choices, timed), tree.outline()
    if not layouts and timed:
        layouts = [layout for layout in proposed(tree, choices, False) if layout.sure]
    if len(layouts) != 1 or not layouts[0].sure:
        raise NeedsLayout(_undecided(path, tree, layouts), outline, layouts, lambda *how: _parts(tree, *how)[0])
    if (odd := tree.left_out(layouts[0].variable)) and not choices.variable:
        raise NeedsLayout(
            f"In {path}, {some(odd)} is not laid out like the rest of {layouts[0].variable}. Save it alike, with no "
            f"title or header that the others lack, or leave it out with {layouts[0].options()}.",
            outline,
        )
    try:
        parts = _parts(tree, layouts[0], choices)
    except NeedsChoices as error:
        raise NeedsLayout(str(error), outline) from error
    remarks = [f"{layouts[0].variable} was read as {layouts[0]}.", *_unreadable(tree)]
    parts = parts if "time" in layouts[0].axes else map(counted_once, parts)
    traces = {
        name: values
        for name, values in tree.vectors.items()
        if called(last(name), "course") and kinds.numeric(values) and not kinds.rising(values)
    }
    return [replace(part, arrays=outline, traces=traces, remarks=(*remarks, *part.remarks)) for part in parts]


def read_events(path: Path, choices: Choices) -> list[Contents]:
    """A file that is only asked for its onsets and labels."""
    tree = read_tree(path)
    if any(name.startswith("block.segments") for name in tree.arrays):
        return read(path, choices)
    if not (events := running_events(with_switches(tree.vectors, choices.onset))):
        raise InputError(f"{path} holds no list of ascending times. It holds {_listed(tree)}.")
    return [_with_evident(Contents(events=events, remarks=tuple(_unreadable(tree))))]


def _listed(tree: Tree) -> str:
    return some([f"{name} ({shape})" for name, shape in tree.outline().items()], 20)


def _unreadable(tree: Tree) -> list[str]:
    names = [f"{name} ({reason})" for name, reason in tree.unreadable.items()]
    return [f"These could not be read: {some(names)}."] * bool(names)


def _undecided(path: Path, tree: Tree, layouts: list[Layout]) -> str:
    signals = [
        name
        for name, values in tree.arrays.items()
        if any(
            cell.dtype.kind == "f" and cell.size >= 16 and not kinds.rising(cell) and not kinds.counts(cell)
            for cell in (values.flat[:3] if values.dtype == object else [values])
        )
    ]
    traces = f" {some(signals, 4)} cannot be spike times, and may be traces. {AMPLITUDES}" if signals else ""
    if layouts:
        shapes = {
            name: " × ".join(map(str, tree.gathered(name)[0].shape))
            for name in {x.variable for x in layouts[:_MOST_SHOWN]}
        }
        lines = [f"  {x.variable} ({shapes[x.variable]}) as {x}: {x.options()}" for x in layouts[:_MOST_SHOWN]]
        ways = f"can be read in {len(layouts)} ways" if len(layouts) > 1 else "does not say what holds the responses"
        return "\n".join(
            [
                f"{path} {ways}. Give the options of the right reading:",
                *lines,
                "Or name other --axes." + traces * all(x.values for x in layouts),
            ]
        )
    return (
        f"{path} holds nothing that reads as spike times, a raster or counts with their trials. It holds "
        f"{_listed(tree)}.{traces} If the responses are there, name them with --variable and --axes. "
        "A table of spikes needs a header row with the columns unit, time_s."
    )


def _parts(tree: Tree, layout: Layout, choices: Choices) -> list[Contents]:
    """One part, or one for each cell that had trials of its own."""
    if not separately(tree, layout.variable):
        return [_with_evident(_contents(tree, layout, choices))]
    parts = []
    for name, branch in tree.branches(layout.variable).items():
        part = _with_evident(_contents(branch, replace(layout, variable=inner(layout.variable)), choices))
        if part.values is not None or part.clock != "invented":
            raise InputError(f"{name} has trials of its own. Open each file by itself, and add the others with --join.")
        if "stimulus" in layout.axes:  # a place along that axis is another stimulus in each file
            columns = {key: v for key, v in part.events[part.evident[0]].columns.items() if key != "stimulus"}
            evident = (part.evident[0], next(iter(columns)) if len(columns) == 1 else "")
            part = replace(
                part, events={evident[0]: replace(part.events[evident[0]], columns=columns)}, evident=evident
            )
        ids = {unit: name if len(part.units) == 1 else f"{name}/{unit}" for unit in part.units}
        spans = {ids[unit]: spans_s for unit, spans_s in part.unit_spans_s.items()}
        parts.append(replace(part, units=tuple(ids.values()), unit_spans_s=spans, unit_labels={}))
    return parts


def _with_evident(contents: Contents) -> Contents:
    onsets = [contents.evident[0]] if contents.evident[0] else likely_onsets(contents.events)
    if len(onsets) != 1:
        return contents
    channel = contents.events[onsets[0]]
    naming = ["stimulus"] if "stimulus" in channel.columns else labels(channel.columns, len(channel))
    return replace(contents, evident=(onsets[0], naming[0] if len(naming) == 1 else ""))


def _contents(tree: Tree, layout: Layout, choices: Choices) -> Contents:
    name, (values, levels) = layout.variable, tree.gathered(layout.variable)
    values, vectors = np.atleast_1d(values), with_switches(beside(tree, layout), choices.onset)
    named = dict(zip(layout.axes, levels, strict=False))
    rate = 1.0 if layout.values or "time" in layout.axes else _per_second(tree, name, choices)
    if not layout.axes:
        return _from_flat(tree, layout, values, rate, vectors, choices)
    count = values.shape[layout.axes.index("unit")] if "unit" in layout.axes else 1
    ids = named.get("unit") or _unit_names(vectors, count)
    described = {k: v for k, v in vectors.items() if len(v) == count and about_units(k)}
    unit_labels = {last(key): dict(zip(ids, map(as_label, v), strict=True)) for key, v in described.items()}
    if {"trial", "stimulus"} & {*layout.axes}:
        constants = stimulus_times(tree.arrays)
        found = from_array(name, values, layout.axes, ids, named.get("stimulus"), vectors, constants, rate, choices)
        return replace(found, unit_labels=unit_labels)
    if "time" not in layout.axes:
        if layout.values:
            raise NeedsChoices(f"{name} has no axis of trials, stimuli or time. Name one in --axes.")
        trains = {unit: _in_seconds(np.ravel(cell), rate) for unit, cell in zip(ids, values, strict=True)}
        trains = {
            unit: times[: len(times) - np.isfinite(times[::-1]).argmax()] if np.isnan(times[-1:]).any() else times
            for unit, times in trains.items()
        }
        return from_trains(trains, events=running_events(vectors), unit_labels=unit_labels)
    raster = np.moveaxis(values, layout.axes.index("time"), -1).reshape(count, -1)
    bins = raster.shape[1]
    bin_s, start_s = bin_times(name, bins, vectors, choices)
    row, times_s, absent = raster_spikes(name, raster, bin_s, start_s, remarks := [])
    if absent.any():
        raise InputError(f"{name} has NaN among its counts. Cut it into trials, where NaN marks those not recorded.")
    events = running_events({key: vector for key, vector in vectors.items() if len(vector) < bins})
    events |= binned_events({key: array for key, array in tree.arrays.items() if key != name}, bins, bin_s, start_s)
    units, span_s = unit_ids(ids), np.array([[start_s, start_s + bins * bin_s]])
    return from_spikes(
        units,
        times_s,
        positions_in(units, ids)[row],
        events=events,
        spans_s=span_s,
        unit_labels=unit_labels,
        remarks=remarks,
    )


def _in_seconds(times: np.ndarray, rate: float) -> np.ndarray:
    return np.require(times, float, ["C", "W"]) if rate == 1 else times / np.float64(rate)


def _unit_names(vectors: Vectors, count: int) -> list[str]:
    """The ids that the file gives its units, or else 1, 2, 3."""
    for name, values in vectors.items():
        naming = called(name, "unit") and name.lower().endswith(("id", "ids", "name", "names"))
        if naming and len(values) == count == len(ids := {as_label(value): None for value in values}):
            return list(ids)
    return [str(number) for number in range(1, count + 1)]


def _per_second(tree: Tree, name: str, choices: Choices) -> float:
    """How many of the times' units make a second: as chosen, or as the array's name says."""
    unit = choices.spike_unit or next((unit for unit in ("ms", "us", "samples") if called(last(name), unit)), None)
    rates = {
        float(v)
        for k, v in tree.arrays.items()
        if not v.ndim and kinds.numeric(v) and v > 0 and called(last(k), "rate")
    }
    return per_second(unit, choices.sample_rate or (rates.pop() if len(rates) == 1 else None))


def _from_flat(
    tree: Tree, layout: Layout, times: np.ndarray, rate: float, vectors: Vectors, choices: Choices
) -> Contents:
    columns = {}
    for key in filter(None, (*layout.unit_ids.split("+"), *layout.trial_ids.split("+"))):
        check_choice("array", key, tree.vectors)
        if len(columns.setdefault(key, tree.vectors[key])) != len(times):
            raise InputError(f"{key} has {len(columns[key])} values for {len(times)} spikes. Choose one that fits.")
    later = [key for key, v in vectors.items() if key.endswith("_seg1") or (key.endswith("segment_index") and v[-1])]
    if later:
        raise InputError("This sorting has several segments, each with its own clock. Save one with select_segment.")
    whose = [columns[key] for key in filter(None, layout.unit_ids.split("+"))]
    if whose and not layout.trial_ids and np.isnan(times[-1]):  # both were filled up with NaN
        stop = len(times) - int(np.isfinite(times[::-1]).argmax())
        vectors = {key: values for key, values in vectors.items() if len(values) != len(times)}
        times, whose = times[:stop], [column[:stop] for column in whose]
    listed = next((v for key, v in tree.arrays.items() if key.endswith("info/unit_ids")), None)
    if whose:
        units, unit = _numbered(whose, None if listed is None else np.atleast_1d(listed))
    else:
        units, unit = (last(layout.variable),), np.zeros(len(times), np.int32)
    times_s = _in_seconds(times, rate)
    if layout.trial_ids:
        trials = [columns[key] for key in layout.trial_ids.split("+")]
        return from_list(layout.variable, times_s, list(units), unit, trials, vectors, rate, choices)
    unit_labels = sorting_labels(units) if len(whose) > 1 else {}
    for key, values in vectors.items():  # ALF's, which go by the cluster's number
        if key.startswith(layout.variable.replace("spikes.times", "clusters.")) and all(
            name.isdecimal() and int(name) < len(values) for name in units
        ):
            unit_labels[last(key)] = {name: as_label(values[int(name)]) for name in units}
    events = running_events({key: values for key, values in vectors.items() if len(values) != len(times)})
    return from_spikes(units, times_s, unit, events=events, unit_labels=unit_labels)


def _numbered(columns: list[np.ndarray], listed: np.ndarray | None) -> tuple[tuple[str, ...], np.ndarray]:
    """Unit ids, and each spike's position among them. The ids of several columns read ``3#1``."""
    import pandas as pd

    if len(columns) == 1 and columns[0].dtype.kind in "iu":
        return number_units(columns[0], str if listed is None else lambda key: as_label(listed[key]))
    keys, names = np.zeros(len(columns[0]), np.int64), [""]
    for column in columns:
        codes, cells = pd.factorize(column, use_na_sentinel=False)
        if not all(texts := [as_label(cell) for cell in cells]):
            raise InputError("Some spikes have no unit. Give each one, or delete those rows.")
        keys, found = pd.factorize(keys * len(texts) + codes) if len(names) > 1 else (codes, range(len(texts)))
        names = [f"{names[key // len(texts)]}#{texts[key % len(texts)]}" for key in found]
    units = unit_ids(names := [name[1:] for name in names])
    return units, look_up(positions_in(units, names), keys)
