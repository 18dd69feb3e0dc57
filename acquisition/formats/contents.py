"""What a reader finds in a file, before anyone has said which events are trials."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from ..choices import NeedsChoices
from ..errors import InputError, some
from ..stimuli import Stimuli
from ..tables.values import as_label, natural_key
from ..trials import Spikes
from .streams import Sorting, Stream, TimeMap

MOST_UNITS = 100_000
QUALITY = "quality"
"""The unit label that says good, mua, unsorted or noise."""
AMPLITUDES = (
    "To analyse traces, reduce each trial to one amplitude for each cell, such as the mean in a window. Save those as "
    "a trial × unit matrix beside each trial's stimulus, or as responses.csv with unit, stimulus, trial and value."
)
STEP = 2**18
"""Long arrays are worked through in pieces of this length, which stay in the cache and need no large copies."""


@dataclass(frozen=True, eq=False)
class Events:
    """One event channel or table of intervals, in the order of the file."""

    times_s: np.ndarray
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    """(event,) codes, texts or parameters. The first is the one that ``onset_codes`` looks at."""
    durations_s: np.ndarray | None = None
    views: Mapping[str, Events] = field(default_factory=dict)
    """Other onsets that the channel offers: one TTL line's pulses, or another column of times."""
    kind: Literal["events", "table", "edges"] = "events"
    """A table's rows may come in any order. Edges are raw TTL changes, of which only the views are onsets."""
    stream: str = ""
    """The stream whose samples timed these events, in a recording with several clocks."""

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, rows: np.ndarray) -> Events:
        columns = {name: column[rows] for name, column in self.columns.items()}
        durations_s = None if self.durations_s is None else self.durations_s[rows]
        return Events(self.times_s[rows], columns, durations_s, kind=self.kind, stream=self.stream)

    def shifted(self, by_s: float) -> Events:
        return self.moved(TimeMap.line(y=by_s))

    def moved(self, to: TimeMap) -> Events:
        """These events on another clock."""
        views = {name: view.moved(to) for name, view in self.views.items()}
        return replace(self, times_s=to(self.times_s), views=views)


@dataclass(frozen=True, eq=False)
class Contents:
    """Units, spikes and events on one clock."""

    units: tuple[str, ...] = ()
    spikes: Spikes = field(default_factory=lambda: Spikes(np.empty(0), np.empty(0, np.int32)))
    events: Mapping[str, Events] = field(default_factory=dict)
    unit_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    spans_s: np.ndarray | None = None
    """(span, 2) the ascending stretches that were recorded, if the file says."""
    unit_spans_s: Mapping[str, np.ndarray] = field(default_factory=dict)
    """The same for each unit that has its own."""
    remarks: tuple[str, ...] = ()
    clock: Literal["acquisition", "sorter", "invented"] = "acquisition"
    """A sorter's clock starts at the first saved sample. An invented one lays separate pieces end to end."""
    format: str = ""
    parts: int = 1
    chosen_part: bool = False
    """This is one part of several, as the ``part`` choice asked."""
    streams: Mapping[str, Stream] = field(default_factory=dict)
    """The continuous streams that were saved, from which spikes may have been sorted."""
    sorting: Sorting | None = None
    acquired_at: TimeMap = field(default_factory=TimeMap.line)
    """From this clock to about the seconds since acquisition started, which a live run counts."""
    moved_by: TimeMap | None = None
    """From the times of the events in their own files to this clock, if they were moved to a sorted probe's."""
    arrays: Mapping[str, str] = field(default_factory=dict)
    """The shape of each array, in a lab's own files."""
    traces: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Those of the arrays that could be a stimulus's course in time."""
    evident: tuple[str, str] = ("", "")
    """The channel of onsets and its column of stimuli, as far as those arrays leave no doubt."""
    images: Mapping[str, Callable[[], Stimuli]] = field(default_factory=dict)
    """For each channel whose stimuli are in the file itself, what reads them."""
    values: np.ndarray | None = None
    """(event, unit) a count or an amplitude for each of the only channel's events, in place of spikes."""

    def spike_counts(self) -> dict[str, int]:
        if self.values is not None:
            return dict(zip(self.units, map(round, np.nansum(self.values, 0).tolist()), strict=True))
        return dict(zip(self.units, count_each(self.spikes.unit, len(self.units)).tolist(), strict=True))

    def silent_units(self) -> set[str]:
        """Those with no spike at all."""
        if self.values is not None:
            return {self.units[place] for place in np.flatnonzero(~np.nan_to_num(self.values).any(0))}
        return {self.units[place] for place in np.flatnonzero(~_occurring(self.spikes.unit, 0, len(self.units)))}

    def channels(self) -> dict[str, Events]:
        """Everything that can give onsets, by the name that the ``onset`` choice takes."""
        found = {name: events for name, events in self.events.items() if events.kind != "edges"}
        for name, events in self.events.items():
            found |= {f"{name}:{view}": onsets for view, onsets in events.views.items() if len(onsets)}
        return found

    def without(self, dropped: Iterable[str]) -> Contents:
        """These contents less some units."""
        dropped = set(dropped)
        kept = np.array([unit not in dropped for unit in self.units], bool)
        rows = look_up(kept, self.spikes.unit)
        spikes = Spikes(self.spikes.times_s[rows], look_up(kept.cumsum(dtype=np.int32) - 1, self.spikes.unit[rows]))
        units = tuple(unit for unit in self.units if unit not in dropped)
        labels = {name: {u: by_unit[u] for u in units if u in by_unit} for name, by_unit in self.unit_labels.items()}
        return replace(self, units=units, spikes=spikes, unit_labels=labels)


def from_trains(trains: Mapping[str, np.ndarray], **details: Any) -> Contents:
    """Contents from each unit's spike times in seconds."""
    units = unit_ids(trains)
    if sum(map(len, trains.values())) > 4 * STEP and all(map(_in_order, trains.values())):
        return from_spikes(units, *_interleaved([trains[name] for name in units]), **details)
    unit = np.repeat(np.arange(len(units), dtype=np.int32), [len(trains[name]) for name in units])
    return from_spikes(units, np.concatenate([np.empty(0), *(trains[name] for name in units)]), unit, **details)


def from_spikes(units: tuple[str, ...], times_s: np.ndarray, unit: np.ndarray, **details: Any) -> Contents:
    """Contents from spikes in any order. Times that stand for "unknown" are left out."""
    remarks = list(details.pop("remarks", ()))
    if _in_order(times_s):
        return Contents(units, Spikes(np.asarray(times_s, float), unit), remarks=tuple(remarks), **details)
    unknown = unknown_times(times_s)
    if unknown.any():
        remarks.append(f"Spikes whose time is empty, NaN or -1 were left out: {unknown.sum()}.")
        times_s, unit = times_s[~unknown], unit[~unknown]
    return Contents(units, Spikes.sorted(times_s, unit), remarks=tuple(remarks), **details)


def _in_order(times_s: np.ndarray) -> bool:
    """Whether times ascend from 0 or later, so that none is unknown."""
    return not len(times_s) or bool(times_s[0] >= 0 and times_s[-1] < np.inf and (times_s[1:] >= times_s[:-1]).all())


def _interleaved(trains: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """All the spikes of ascending trains in order, with each one's train, a stretch of time at once.

    A spike's place goes into the lowest bits of its time, since sorting numbers is much faster than finding an order.
    """
    edges_s = np.sort(np.concatenate([train[::64] for train in trains]))[:: max(STEP // 128, len(trains))]
    cuts = np.array([np.r_[0, train.searchsorted(edges_s[1:]), len(train)] for train in trains])
    times_s, unit = np.empty(cuts[:, -1].sum()), np.empty(cuts[:, -1].sum(), np.int32)
    for firsts, stops in pairwise(cuts.T):
        pieces = [train[first:stop] for train, first, stop in zip(trains, firsts.tolist(), stops.tolist(), strict=True)]
        stretch_s, place = np.concatenate(pieces, dtype=float), slice(firsts.sum(), stops.sum())
        low = (1 << len(stretch_s).bit_length()) - 1
        order = stretch_s.view(np.int64) & ~low
        order |= np.arange(len(order))
        order.sort()
        order &= low
        if not _in_order(stretch_s.take(order, out=times_s[place], mode="clip")):
            order = order[times_s[place].argsort(kind="stable")]
            times_s[place] = stretch_s[order]
        np.repeat(np.arange(len(trains), dtype=np.int32), stops - firsts).take(order, out=unit[place], mode="clip")
    return times_s, unit


def unknown_times(times: np.ndarray) -> np.ndarray:
    """Where a time is not finite, or is the -1 that rigs write for "unknown" on a clock that is otherwise positive."""
    unknown, negative = ~np.isfinite(times), times < 0
    return unknown | negative if (times[negative] == -1).all() else unknown


def number_units(keys: np.ndarray, name: Callable[[int], str]) -> tuple[tuple[str, ...], np.ndarray]:
    """Unit ids in natural order, and each spike's position among them, from an integer key for each spike."""
    if not len(keys):
        return (), np.empty(0, np.int32)
    low, high = int(keys.min()), int(keys.max())
    if low >= 0 and high < 2**16:
        found = slots = low + np.flatnonzero(_occurring(keys, low, high + 1))
    else:
        found, keys = np.unique(keys, return_inverse=True)
        slots = np.arange(len(found))
    names = [name(key) for key in found[: MOST_UNITS + 1].tolist()]
    units = unit_ids(names)
    if keys.dtype == np.int32 and list(units) == names and slots[-1] == len(slots) - 1:
        return units, np.require(keys, requirements=["C", "W"])  # never a file that is mapped
    positions = np.zeros(slots[-1] + 1, np.int32)
    positions[slots] = positions_in(units, names)
    return units, look_up(positions, keys)


def positions_in(names: Iterable[Hashable], wanted: Iterable[Hashable]) -> np.ndarray:
    """Where each wanted name stands among `names`, or -1."""
    places = {name: place for place, name in enumerate(names)}
    return np.array([places.get(name, -1) for name in wanted], np.int32)


def look_up(table: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """``table[keys]``, without widening all the keys to 64 bits at once."""
    if len(keys) <= STEP:
        return table.take(keys.astype(np.intp), mode="clip")
    found = np.empty(len(keys), table.dtype)
    for start in range(0, len(keys), STEP):
        table.take(keys[start : start + STEP].astype(np.intp), out=found[start : start + STEP], mode="clip")
    return found


def count_each(keys: np.ndarray, size: int) -> np.ndarray:
    """How often each key below `size` occurs."""
    counts = np.zeros(size, np.int64)
    for start in range(0, len(keys), STEP):
        counts += np.bincount(keys[start : start + STEP].astype(np.intp), minlength=size)
    return counts


def _occurring(keys: np.ndarray, low: int, stop: int) -> np.ndarray:
    """Whether each key from `low` to before `stop` occurs. Where all do, the first few keys usually show it."""
    early = count_each(keys[:STEP], stop)[low:] > 0
    return early if early.all() else early | (count_each(keys[STEP:], stop)[low:] > 0)


def rows_by_key(keys: np.ndarray) -> dict[Any, np.ndarray]:
    """For each different key, in ascending order, the rows that hold it."""
    order = np.argsort(keys, kind="stable")
    found, starts = np.unique(keys[order], return_index=True)
    return dict(zip(found.tolist(), np.split(order, starts[1:]), strict=False))


def trains_by_code(times_s: np.ndarray, codes: np.ndarray) -> dict[int, np.ndarray]:
    """One electrode's spike times for each sort code. With no spikes, it has one silent unit of code 0."""
    return {code: times_s[rows] for code, rows in rows_by_key(codes).items()} or {0: times_s}


def touching_joined(spans_s: np.ndarray) -> np.ndarray:
    """(span, 2) in order, with those that touch or overlap made one."""
    spans_s = spans_s[np.argsort(spans_s[:, 0])]
    stops = np.maximum.accumulate(spans_s[:, 1])
    first = np.r_[True, spans_s[1:, 0] > stops[:-1]]
    return np.c_[spans_s[first, 0], stops[np.r_[first[1:], True]]]


def spans_without(spans_s: np.ndarray | None, gaps_s: np.ndarray) -> np.ndarray:
    """What is left of (span, 2), or of all time, without the (gap, 2)."""
    seen_s = np.array([[-np.inf, np.inf]]) if spans_s is None else spans_s
    unseen_s = np.r_[-np.inf, seen_s.ravel(), np.inf].reshape(-1, 2)
    left_s = touching_joined(np.r_[unseen_s, gaps_s]).ravel()[1:-1].reshape(-1, 2)
    return left_s if len(left_s) else np.zeros((1, 2))


def noise_units(
    units: tuple[str, ...], labels: Mapping[str, Mapping[str, str]], name: object, remarks: list[str]
) -> list[str]:
    """The units to leave out because the sorter or the user labelled them as noise."""
    noise = [unit for unit in units if labels.get(QUALITY, {}).get(unit, "").casefold() == "noise"]
    if len(noise) == len(units):
        raise NeedsChoices(f"Every unit in {name} is labelled as noise. Use them anyway with --keep-noise.")
    remarks += [f"Units labelled as noise were left out: {some(noise)}. --keep-noise keeps them."] * bool(noise)
    return noise


def told_apart(names: Iterable[str]) -> list[str]:
    """Names with a number added to each that is repeated."""
    names = list(names)
    totals, seen = Counter(names), Counter()
    for position, name in enumerate(names):
        if totals[name] > 1:
            seen[name] += 1
            names[position] = f"{name} ({seen[name]})"
    return names


def sorting_labels(units: Iterable[str], noise: str = "") -> dict[str, dict[str, str]]:
    """Labels for ids of the form ``electrode#code``, where code 0 is unsorted and the code `noise` is noise."""
    meanings = {noise: "noise", "0": "unsorted"}
    return {QUALITY: {u: meanings.get(u.rpartition("#")[2], "sorted") if "#" in u else "unsorted" for u in units}}


def counted_afresh(units: Collection[tuple[Any, ...]]) -> bool:
    """Whether each site numbers its own units, since most have one of the two lowest ids. Each is (*site, id)."""
    lowest = sorted({unit[-1] for unit in units}, key=lambda name: natural_key(as_label(name)))[:2]
    return 3 * len({unit[:-1] for unit in units if unit[-1] in lowest}) >= 2 * len({unit[:-1] for unit in units})


def unit_ids(names: Iterable[str]) -> tuple[str, ...]:
    """Each name once, in natural order, if there are not too many."""
    names = set(names)
    if len(names) > MOST_UNITS:
        raise InputError(f"There are over {MOST_UNITS} units, which is the limit. Check that the ids are unit ids.")
    return tuple(sorted(names, key=natural_key))
