"""The onsets and labels among the arrays that go with the spikes."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...conditions import MOST_LEVELS
from ...tables.values import as_label
from ..contents import Events
from .kinds import called, evenly_spaced, last, numeric, repeats, rising

Vectors = Mapping[str, np.ndarray]


def about_units(name: str) -> bool:
    return called(last(name), "unit", "site", "about units") or name.startswith("clusters.")


def labels(vectors: Vectors, count: int) -> list[str]:
    """The vectors that could name the stimulus in each of so many trials. One that is called so has no rivals."""
    found = {
        name: values
        for name, values in vectors.items()
        if len(values) == count
        and not (about_units(name) or called(last(name), "onset", "event", "stop", "bookkeeping", "time", "spikes"))
        and (not called(last(name), "trial") or called(last(name), "stimulus") or not rising(values, 0.5))
        and len(np.unique(values[:100_000])) > 1
    }
    named = [name for name in found if last(name).lower() in ("stimulus", "stim", "stimulus_id", "stim_id", "stimid")]
    return named if len(named) == 1 else [name for name, values in found.items() if repeats(values)]


def with_switches(vectors: Vectors, onset: str | None) -> Vectors:
    """The vectors, with levels in place of those that sound like onsets but say in which trials something was on.

    One of 0 and 1 is such a switch, and so are a laser's times if some trials lack one. The chosen `onset` never is.
    """
    found = dict(vectors)
    for name, values in vectors.items():
        timed = values.dtype.kind in "fiu" and called(last(name), "onset", "event", "time")
        if not timed or last(name) == last(onset or ""):
            continue
        if called(last(name), "onset") and np.array_equal(np.unique(values), (0, 1)):
            found[name] = values == 1
        elif called(last(name), "laser"):
            on = np.isfinite(values) & (values != -1)
            few = len(np.unique(values)) <= MOST_LEVELS and repeats(values[on & (values != 0)])
            on &= (values != 0) | (few and not on.all())  # beside NaN, 0 is a time
            rivals = (v for key, v in vectors.items() if key != name and len(v) == len(values))
            if on.any() and not on.all() and (few or not rising(values[on]) or any(map(rising, rivals))):
                found[name] = np.where(on, [as_label(value) for value in values] if few else "on", "off")
    return found


def running_events(vectors: Vectors) -> dict[str, Events]:
    """Each ascending vector could be onsets, and the others of its length could name the stimuli or end the trials."""
    clocks = {name: values for name, values in vectors.items() if rising(values) and not about_units(name)}
    names, events = list(clocks), {}
    for name, times in clocks.items():
        alike = {key: values for key, values in vectors.items() if key != name and len(values) == len(times)}
        times = times.astype(float)
        ends = [
            key
            for key in alike
            if key in clocks
            and (called(last(key), "stop") or (":" in key and names.index(key) > names.index(name)))
            and (alike[key] > times).all()
            and (alike[key][:-1] <= times[1:]).all()
        ]
        lengths = [alike[key] - times for key in ends] or [
            values.astype(float) for key, values in alike.items() if "duration" in key.lower() and numeric(values)
        ]
        columns = {key: v for key, v in alike.items() if key not in clocks and "duration" not in key.lower()}
        columns |= {
            key: alike[key]
            for key in alike
            if key in clocks and not called(last(key), "onset", "stop", "time") and ":" not in key
        }
        events[name] = Events(times, columns, lengths[0] if len(lengths) == 1 else None, kind="table")
    for timed in [channel for channel in events.values() if channel.durations_s is not None]:
        events |= {name: timed for name, other in events.items() if np.array_equal(other.times_s, timed.times_s)}
    return events


def likely_onsets(events: Mapping[str, Events]) -> list[str]:
    """The channels that have labels, less those that only end another's trials or count them."""
    found = [name for name, channel in events.items() if labels(channel.columns, len(channel))] or list(events)
    named = [name for name in found if called(last(name), "onset")]
    ends = [channel.times_s + channel.durations_s for channel in events.values() if channel.durations_s is not None]
    return named or [
        name
        for name in found
        if not called(last(name), "stop")
        and not (evenly_spaced(times := events[name].times_s) and times[0] in (0, 1) and times[1] == times[0] + 1)
        and not any(len(end) == len(times) and np.allclose(end, times) for end in ends)
    ]


def binned_events(arrays: Vectors, bins: int, bin_s: float, start_s: float) -> dict[str, Events]:
    """Onsets from a stimulus × time matrix of 0 and 1, or from a vector with each bin's stimulus and 0 between."""
    events = {}
    for name, values in arrays.items():
        if bins not in values.shape or values.ndim > 2 or not numeric(values):
            continue
        if values.ndim == 2:
            shown = (values if values.shape[1] == bins else values.T) > 0
            if (shown.sum(0) > 1).any():
                continue
            values = np.where(shown.any(0), shown.argmax(0) + 1, 0)
        codes = np.nan_to_num(values.astype(float))
        changes = np.flatnonzero(np.diff(codes, prepend=0, append=0))
        starts, lengths = changes[:-1], np.diff(changes)
        starts, lengths = starts[codes[starts] != 0], lengths[codes[starts] != 0]
        if 0 < len(starts) <= bins // 2:
            durations_s = lengths * bin_s if lengths.max() > 1 else None
            events[name] = Events(start_s + starts * bin_s, {"stimulus": codes[starts]}, durations_s, kind="table")
    return events
