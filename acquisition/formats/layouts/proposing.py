"""The readings that fit a tree of arrays."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any

import numpy as np

from ...choices import Choices, NeedsChoices
from ...errors import check_choice
from ...tables.values import name_key
from ..contents import counted_afresh
from . import kinds
from .events import Vectors, about_units, labels, running_events
from .kinds import called, last
from .tree import Tree

AXES = ("unit", "stimulus", "trial", "time")
_USUAL = (("stimulus", "trial"), ("stimulus", "trial", "time"))
"""The documented order, which holds unless the file speaks against it."""
_SESSION_BINS = 1000


@dataclass(frozen=True)
class Layout:
    """Which arrays hold what. The first four fields are import choices."""

    variable: str
    axes: tuple[str, ...] = ()
    """Empty for one list of all spikes."""
    unit_ids: str = ""
    trial_ids: str = ""
    sure: bool = field(default=True, compare=False)
    """If it is the only one that fits, it needs no confirming."""
    values: bool = field(default=False, compare=False)
    """The array has one count or amplitude for each trial."""

    def choices(self) -> dict[str, Any]:
        found = {"axes": ",".join(self.axes), "unit_ids": self.unit_ids, "trial_ids": self.trial_ids}
        return {"variable": self.variable} | {name: value for name, value in found.items() if value}

    def options(self) -> str:
        return " ".join(f"--{name.replace('_', '-')} {shlex.quote(value)}" for name, value in self.choices().items())

    def __str__(self) -> str:
        if self.axes:
            what = "one value" if self.values else "spike counts" if "time" in self.axes else "spike times"
            return f"{what} by {' × '.join(self.axes)}"
        whose = [f"{what} from {name}" for what, name in (("units", self.unit_ids), ("trials", self.trial_ids)) if name]
        return f"spike times, with {' and '.join(whose)}" if whose else "one unit's spike times"


_PRESETS = (
    Layout("spikes.times", unit_ids="spikes.clusters"),  # ALF
    Layout("spikes.sample_index", unit_ids="spikes.unit_index"),  # SpikeInterface's folder
    Layout("spike_indexes_seg0", unit_ids="spike_labels_seg0"),  # and its .npz
)


def proposed(tree: Tree, choices: Choices, timed: bool) -> list[Layout]:
    """The layouts that fit the tree and the choices. `timed` says that onsets come from another file."""
    for preset in _PRESETS if not (choices.variable or choices.axes or choices.unit_ids or choices.trial_ids) else ():
        homes = [name.removesuffix(preset.variable) for name in tree.arrays if name.endswith(preset.variable)]
        if homes := [home for home in homes if home + preset.unit_ids in tree.arrays]:
            return [Layout(home + preset.variable, unit_ids=home + preset.unit_ids) for home in homes]
    if choices.variable:
        return _fitting(tree, choices.variable, choices, timed)
    found, covered = [], set[str]()
    for pattern in tree.families():
        members = set(tree.members(pattern).values())
        layouts = _fitting(tree, pattern, choices, timed)
        found += layouts
        covered |= members if layouts or len(members) > 50 else set()
    for name in tree.arrays | tree.vectors:
        if name not in covered and name.partition(":")[0] not in covered:
            found += (layouts := _fitting(tree, name, choices, timed))
            covered |= {name} if any(not layout.values and "time" not in layout.axes for layout in layouts) else set()
    named = [layout for layout in found if layout.sure and not layout.values]
    return named or [layout for layout in found if not layout.values] or found


def beside(tree: Tree, layout: Layout) -> dict[str, np.ndarray]:
    """The vectors that go with a layout's spikes. Those that each file repeats count once."""
    used = {layout.variable, *layout.unit_ids.split("+"), *layout.trial_ids.split("+")}
    used |= set(tree.members(layout.variable).values()) if "*" in layout.variable else set()
    branches = tree.branches(layout.variable)
    under = tuple(name + mark for name in branches for mark in "/.")
    found = {
        name: values
        for name, values in tree.vectors.items()
        if name not in used and name.partition(":")[0] not in used and not name.startswith(under)
    }
    if branches:
        (home, first), *others = branches.items()
        for name, values in first.vectors.items():
            same = all(
                np.array_equal(values, other.vectors.get(name, ()), values.dtype.kind == "f") for _, other in others
            )
            if same and not {f"{home}{mark}{name.partition(':')[0]}" for mark in "/."} & used:
                found[name] = values
        for name in first.arrays:
            each = [branch.arrays.get(name, np.empty(0)) for branch in branches.values()]
            if all(values.ndim == 0 for values in each) and not {f"{home}/{name}", f"{home}.{name}"} & used:
                found[name] = np.array([values.item() for values in each])
    return found


def separately(tree: Tree, pattern: str) -> bool:
    """Whether each file or structure of a pattern is a cell that had trials of its own."""
    branches = list(tree.branches(pattern).values())
    if len(branches) < 2 or _level_role(pattern, 0) != "unit":
        return False
    shared = beside(tree, Layout(pattern))
    spikes = set(branches[0].members(inner(pattern)).values())
    in_branch = {
        name: values
        for name, values in branches[0].vectors.items()
        if name not in shared and name.partition(":")[0] not in spikes and not called(last(name), "response")
    }
    sizes = {
        size
        for values in branches[0].arrays.values()
        if values.dtype == object or values.ndim > 1
        for size in values.shape
    }
    return any(called(last(name), "onset") and kinds.rising(values) for name, values in in_branch.items()) or any(
        _evidence(size, in_branch, False) - {"unit"} for size in sizes
    )


def inner(pattern: str) -> str:
    """What follows the level with a pattern's first ``*``."""
    return re.sub(r"^[^*]*\*[^/.]*[/.]", "", pattern)


def _fitting(tree: Tree, name: str, choices: Choices, timed: bool) -> list[Layout]:
    if separately(tree, name):
        first = next(iter(tree.branches(name).values()))
        known = inner(name) in first.arrays or "*" in inner(name)
        return [
            replace(found, variable=name) for found in (_fitting(first, inner(name), choices, timed) if known else ())
        ]
    values, levels = tree.gathered(name)
    chosen, cells = bool(choices.variable), values.dtype == object
    if not values.size or not (kinds.spike_lists(values) if cells else kinds.numeric(values) and values.ndim):
        return []
    if (
        not chosen
        and called(last(name), "onset", "event", "stop", "stimulus", "about units")
        and not called(last(name), "spikes")
    ) or (cells and not chosen and called(last(name), "amplitude")):
        return []
    if (
        levels
        and cells
        and not chosen
        and len(values) > 1
        and values.ndim == 1
        and all(np.array_equal(values[0], cell) for cell in values)
    ):
        return []  # the same in every file, so it is about the stimuli
    if not cells and values.ndim == 1 and not choices.axes and (listed := _flat(tree, name, values, choices, timed)):
        return listed
    if choices.unit_ids or choices.trial_ids or (cells and not chosen and all(cell.size < 2 for cell in values.flat)):
        return []
    if not cells and not chosen and values.ndim == 1 and (":" in name or not called(last(name), "response")):
        return []
    if choices.axes:
        return _as_told(name, values, choices)
    vectors = beside(tree, Layout(name))
    found = _ordered(name, values, len(levels), vectors, choices, timed)
    plain = all(_level_role(name, level) or not _in_files(name, level) for level in range(len(levels) and 1))
    named = called(last(name), "spikes", "unit", "response")
    if not cells and called(last(name), "spikes") and not called(last(name), "amount") and not kinds.counts(values):
        named = False  # "spikes" that are neither counts nor in order may be times, rates or traces
    layouts = [Layout(name, axes, values=not cells and "time" not in axes) for axes in found]
    return [
        replace(
            layout,
            sure=chosen or (plain and (named or cells or (not layout.values and values.ndim > 2 and not levels))),
        )
        for layout in layouts
    ]


def _as_told(name: str, values: np.ndarray, choices: Choices) -> list[Layout]:
    cells, axes = values.dtype == object, tuple(name_key(axis) for axis in (choices.axes or "").split(","))
    for axis in axes:
        check_choice("axis", axis, AXES)
    if len(set(axes)) == len(axes) == max(values.ndim, 1) and not (cells and "time" in axes):
        return [Layout(name, axes, values=not cells and "time" not in axes)]
    if choices.variable:
        example = ",".join(AXES[: 3 if cells else 4][-values.ndim :])
        raise NeedsChoices(
            f"{name} is {' × '.join(map(str, values.shape))}, which does not fit the axes {choices.axes}. "
            f"Name each once with --axes, such as {example}."
        )
    return []


def _flat(tree: Tree, name: str, times: np.ndarray, choices: Choices, timed: bool) -> list[Layout]:
    """Readings of one vector as the times of all spikes."""
    if times.dtype.kind == "b" or (
        (len(times) > 50 or not called(name, "spikes", "unit")) and kinds.evenly_spaced(times)
    ):
        return []
    alike = {key: values for key, values in tree.vectors.items() if key != name and len(values) == len(times)}
    ids = [key for key, v in alike.items() if (not kinds.numeric(v) or kinds.whole(v)) and kinds.repeats(v)]
    whose = any(called(key, "spikes", "unit") for key in (name, *ids))
    named = called(last(name), "spikes", "unit") or (called(last(name), "time") and whose)
    listed = called(last(name), "time") and (bool(ids) or kinds.shuffled_times(times))
    if not (kinds.rising(times) or (listed and named) or (choices.variable and ids and not kinds.repeats(times))):
        return []
    if not (named or choices.variable) and any(len(v) > len(times) and kinds.rising(v) for v in tree.vectors.values()):
        return []
    sure = named or bool(choices.variable)
    if choices.unit_ids or choices.trial_ids:
        return [Layout(name, (), choices.unit_ids or "", choices.trial_ids or "")]
    units, sites, trials = (
        [key for key in ids if called(last(key), role) and ":" not in key] for role in ("unit", "site", "trial")
    )
    trial = "" if timed or len(trials) != 1 else trials[0]
    if trial and running_events(beside(tree, Layout(name))) and kinds.rising(times, 0.99):
        trial = ""
    if named and not (units or sites or ids):  # ids that miss a few spikes are refused, and never passed over
        units = [
            key
            for key, v in tree.vectors.items()
            if called(last(key), "unit") and 0 < abs(len(v) - len(times)) <= len(times) / 50 and kinds.repeats(v)
        ]
        alike = tree.vectors
    if units or sites or trial:
        ways = [_within_sites(alike, sites, unit) for unit in units] or [["+".join(sites)]]
        return [Layout(name, (), unit, trial, sure) for options in ways for unit in options]
    lengths = {len(v) for v in tree.vectors.values() if len(v) != len(times)}
    found = []
    for key in ids:
        most = np.nanmax(alike[key]) if kinds.numeric(alike[key]) else 0
        if (
            not timed
            and not kinds.rising(times, 0.99)
            and any(most <= n <= 1.2 * most + 1 and labels(tree.vectors, n) for n in lengths)
        ):
            found += [Layout(name, (), other, key, sure) for other in [k for k in ids if k != key] or [""]]
    return found or [Layout(name, (), key, "", sure) for key in ids] or [Layout(name, sure=sure)]


def _within_sites(vectors: Vectors, sites: list[str], unit: str) -> list[str]:
    """The ways to tell units apart: by id, or by channel and id where each channel may count its own."""
    if not sites:
        return [unit]
    step = len(vectors[unit]) // 200_000 + 1
    pairs = set(zip(*(vectors[key][::step].tolist() for key in (*sites, unit)), strict=True))
    if len(pairs) == len({pair[-1] for pair in pairs}):
        return [unit]
    return ["+".join((*sites, unit))] + [unit] * (not counted_afresh(pairs))


def _level_role(pattern: str, level: int) -> str:
    """What the name of a pattern's level says that its ``*`` counts."""
    text = pattern.split("*")[level].strip("/.")
    text = last(text) if text else ""
    if called(text, "unit", "site"):
        return "unit"
    return next((role for role in ("trial", "stimulus") if called(text, role)), "")


def _in_files(pattern: str, level: int) -> bool:
    return "/" in pattern.split("*", level + 1)[-1]


def time_base(vectors: Vectors, bins: int) -> str | None:
    """The vector that gives the times of so many bins."""
    fits = (
        k
        for k, v in vectors.items()
        if len(v) in (bins, bins + 1) and called(last(k), "time") and kinds.evenly_spaced(v)
    )
    return next(fits, None)


def _marks_bins(values: np.ndarray) -> bool:
    """Whether a vector is 0 between presentations that come again, as one with a value for each bin is."""
    if not kinds.numeric(values):
        return False
    starts = values[1:][(values[1:] != 0) & (values[:-1] == 0)]
    return 2 * len(np.unique(starts)) < len(starts) < len(values) / 20 and bool((values == 0).mean() > 0.2)


def _evidence(size: int, vectors: Vectors, dense: bool) -> set[str]:
    """The roles that the vectors of an axis's length speak for."""
    alike = {name: values for name, values in vectors.items() if len(values) == size}
    if dense and size >= _SESSION_BINS and any(map(_marks_bins, alike.values())):
        return {"time"}
    roles = {"time"} if dense and time_base(vectors, size) else set()
    roles |= {"unit"} if any(map(about_units, alike)) else set()
    naming = labels(alike, size)
    if naming and len(set(zip(*(alike[name].tolist() for name in naming), strict=True))) < size:
        return roles | {"trial"}
    others = [
        name for name in alike if not (about_units(name) or called(last(name), "time", "event", "stop", "bookkeeping"))
    ]
    if any(called(last(name), "onset", "trial") for name in others):
        return roles | {"trial"}
    return roles | ({"stimulus"} if others else set())


def _ordered(
    name: str, values: np.ndarray, levels: int, vectors: Vectors, choices: Choices, timed: bool
) -> list[tuple[str, ...]]:
    """The orders of axes that agree best with the other arrays and with the values."""
    cells, shape = values.dtype == object, values.shape or (1,)
    if len(shape) > 4 - cells:
        return []
    evidence = {size: _evidence(size, vectors, not cells) for size in shape}
    counted = not cells and kinds.counts(values)
    if (
        not cells
        and not counted
        and any(
            "time" in evidence[n] or ("trial" not in evidence[n] and kinds.smooth(values, at))
            for at, n in enumerate(shape)
        )
    ):
        return []
    sparse = counted and np.nanmean(values.flat[:: values.size // 20_000 + 1 | 1]) < 0.3
    silent_bins = counted and bool((values.flat[:: values.size // 20_000 + 1 | 1] == 0).any())
    free = [size for size in shape if not evidence[size] - {"time"}]
    onsets = timed or any(len(v) not in shape and kinds.rising(v) for v in vectors.values())
    scored = {}
    for axes in permutations(AXES[: 4 if counted else 3], len(shape)):
        sizes = dict(zip(axes, shape, strict=True))
        running = not {"trial", "stimulus"} & sizes.keys()
        if "time" in sizes:
            told = "time" in evidence[sizes["time"]] or (axes == _USUAL[1] and choices.raster_bin)
            if not silent_bins:
                continue
            if not told and (sizes["time"] < max(free, default=0) or (sizes["time"] < 10 and not choices.raster_bin)):
                continue
            if running and sizes["time"] < _SESSION_BINS:
                continue
        elif not cells and (running or sparse or choices.raster_bin):
            continue
        labelled = "trial" in sizes and (labels(vectors, sizes["trial"]) or choices.playlist or choices.stimulus)
        if not running and (timed or not ("stimulus" in sizes or labelled)):
            continue
        score = sum(role in evidence[size] for role, size in sizes.items())
        score += sum(2 * (_level_role(name, level) == axes[level]) for level in range(min(levels, len(axes))))
        score -= "stimulus" in sizes and "trial" in sizes and bool(labels(vectors, sizes["trial"]))
        scored[axes] = score + (running and (onsets or not cells or not evidence[shape[0]]) and (onsets + 0.5))
    best = [axes for axes, score in scored.items() if score == max(scored.values())]
    if len(best) < 2:
        return best
    alike = [axes for axes in best if {"trial", "stimulus"} <= {*axes} and _repeats_agree(values, axes)]
    usual = [axes for axes in alike if axes[axes[0] == "unit" and bool(levels or evidence[shape[0]]) :] in _USUAL]
    backed = [axes for axes in alike if "stimulus" in evidence[shape[axes.index("stimulus")]]]
    return usual or (
        backed
        if len(backed) == 1 and (cells or "time" in backed[0])
        else sorted(best, key=lambda axes: axes not in alike)
    )


def _repeats_agree(values: np.ndarray, axes: tuple[str, ...]) -> bool:
    """Whether the counts differ little along the axis of trials, as they would not between stimuli or units."""
    if values.dtype == object:
        totals = np.array([np.nan if cell.size and np.isnan(cell).all() else cell.size for cell in values.flat])
        totals = totals.reshape(values.shape)
    else:
        totals = values.sum(axes.index("time"), keepdims=True, dtype=float) if "time" in axes else values.astype(float)
    trial, stimulus = (np.moveaxis(totals, axes.index(role), 0) for role in ("trial", "stimulus"))
    if not np.isfinite(totals).any():
        return False
    filled = [
        np.where(np.isnan(table), np.nanmean(table), table).reshape(len(table), -1) for table in (trial, stimulus)
    ]
    between_trials, between_stimuli = (table.mean(1).var() for table in filled)
    chance = (filled[0] - filled[0].mean(0) - filled[0].mean(1, keepdims=True)).var() / filled[0].shape[1]
    return bool(between_trials <= max(8 * chance, 0.25 * between_stimuli))
