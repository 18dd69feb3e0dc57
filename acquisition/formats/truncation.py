"""Time that the files show was not recorded: pauses that they mark, and a file that covers less than the others."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import some
from .clocks import longest_silence_s
from .contents import Contents, spans_without

_MARGIN_S = 1.0
_LEAST_FOR_START = 100


@dataclass(frozen=True, eq=False)
class SpikeFile:
    """The units that share a file, and so would be cut short together."""

    name: str
    units: Collection[str]
    times_s: np.ndarray
    """Of all its records."""
    closed: bool = True
    """False if its header says that it was never closed."""


def with_file_ends(contents: Contents, files: Sequence[SpikeFile], others_s: np.ndarray) -> Contents:
    """The contents with each unit unobserved beyond its file, where that covers less than the recording.

    `others_s` are times at which other files show that recording was going on.
    """
    known_s = np.concatenate(
        [others_s, *([file.times_s.min(), file.times_s.max()] for file in files if len(file.times_s))]
    )
    if not len(known_s):
        return contents
    first_s, last_s = known_s.min(), known_s.max()
    spans_s, early, late = {}, [], []
    for file in files:
        span_s, times_s = np.array([first_s - _MARGIN_S, last_s + _MARGIN_S]), np.sort(file.times_s)
        quiet_s = _quiet_s(times_s) if len(times_s) >= _LEAST_FOR_START else np.inf
        starts_late = len(times_s) > 0 and times_s[0] - first_s > quiet_s
        if starts_late:
            span_s[0] = times_s[0] - min(np.diff(times_s).max(), quiet_s)
            late.append(f"{file.name} at {times_s[0]:.9g} s")
        else:
            times_s = np.r_[first_s, times_s]
        ends_early = len(times_s) < 2 or not file.closed or last_s - times_s[-1] > _quiet_s(times_s)
        if ends_early:
            span_s[1] = times_s[-1]
            early.append(f"{file.name} at {times_s[-1]:.9g} s" if len(file.times_s) else f"{file.name} at its header")
        if starts_late or ends_early:
            spans_s |= dict.fromkeys(file.units, span_s[None])
    if len(early) == len(files) and (end_s := _shared_end_s(files)) is not None:
        for unit in (unit for file in files if len(file.times_s) for unit in file.units):
            spans_s[unit] = np.array([[spans_s[unit][0, 0], end_s]])
    stated = contents.unit_spans_s
    for unit, ((start_s, stop_s),) in spans_s.items():
        spans_s[unit] = spans_without(stated.get(unit), np.array([[-np.inf, start_s], [stop_s, np.inf]]))
    remarks = contents.remarks
    if early:
        remarks += (
            f"The recording runs to {last_s:.9g} s, but these files end early or were never closed, and may be cut "
            f"short: {some(early, 4)}. Their units count as not recorded from there on.",
        )
    if late:
        remarks += (f"These files start late, and their units count as missing until then: {some(late, 4)}.",)
    return replace(contents, unit_spans_s={**stated, **spans_s}, remarks=remarks)


def with_pauses(contents: Contents, stops_s: np.ndarray, starts_s: np.ndarray) -> Contents:
    """The contents without the time from each mark that recording stopped to the next mark that it started."""
    starts_s = np.sort(starts_s)
    stops_s = stops_s[stops_s < starts_s.max(initial=-np.inf)]
    gaps_s = np.c_[stops_s, starts_s[starts_s.searchsorted(stops_s)]]
    # Some rigs use these marks for frames, and go on saving spikes between them.
    inside = np.diff(contents.spikes.times_s.searchsorted(gaps_s + np.array([0.1, -0.1]))).ravel()
    gaps_s = gaps_s[(inside <= 0) & (gaps_s[:, 1] > gaps_s[:, 0])]
    if not len(gaps_s):
        return contents
    spans_s = contents.spans_s
    if spans_s is None:
        ends = [contents.spikes.times_s, starts_s, *(events.times_s for events in contents.events.values())]
        known_s = np.concatenate([[times_s.min(), times_s.max()] for times_s in ends if len(times_s)])
        spans_s = np.array([[known_s.min(), known_s.max() + _MARGIN_S]])
    listed = [f"{start_s:.9g} to {stop_s:.9g} s" for start_s, stop_s in gaps_s]
    remarks = (*contents.remarks, f"Recording was paused from {some(listed, 4)}.")
    return replace(contents, spans_s=spans_without(spans_s, gaps_s), remarks=remarks)


def _shared_end_s(files: Sequence[SpikeFile]) -> float | None:
    """When several files that stop together were cut. That was at one moment, a usual wait after the last spike."""
    trains_s = [np.sort(file.times_s) for file in files if len(file.times_s) > 1]
    if len(trains_s) < 2 or not all(file.closed for file in files):
        return None
    last_s = max(train_s[-1] for train_s in trains_s)
    if any(last_s - train_s[-1] > np.diff(train_s).max() for train_s in trains_s):
        return None
    gaps_s = np.sort(np.diff(np.sort(np.concatenate(trains_s))))
    gaps_s = gaps_s[: -max(len(gaps_s) // 1000, 1)]
    return float(last_s + (gaps_s**2).sum() / (2 * gaps_s.sum())) if gaps_s.any() else None


def _quiet_s(times_s: np.ndarray) -> float:
    """The longest that a whole file would hold nothing. One gap in a thousand is taken for a pause in recording."""
    gaps_s = np.sort(np.diff(times_s))
    gaps_s = gaps_s[: len(gaps_s) - len(gaps_s) // 1000]
    return longest_silence_s(gaps_s[-1], gaps_s.mean())
