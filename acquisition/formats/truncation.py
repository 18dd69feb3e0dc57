"""Files that end before their recording does. A cut between two records leaves no mark in the file itself."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import some
from .clocks import longest_silence_s
from .contents import Contents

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
    spans_s, early, late = dict(contents.unit_spans_s), [], []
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
    remarks = contents.remarks
    if early:
        remarks += (
            f"The recording runs to {last_s:.9g} s, but these files end early or were never closed, and may be cut "
            f"short: {some(early, 4)}. Their units count as missing from there on.",
        )
    if late:
        remarks += (f"These files start late, and their units count as missing until then: {some(late, 4)}.",)
    return replace(contents, unit_spans_s=spans_s, remarks=remarks)


def _quiet_s(times_s: np.ndarray) -> float:
    """The longest that a whole file would hold nothing. One gap in a thousand is taken for a pause in recording."""
    gaps_s = np.sort(np.diff(times_s))
    gaps_s = gaps_s[: len(gaps_s) - len(gaps_s) // 1000]
    return longest_silence_s(gaps_s[-1], gaps_s.mean())
