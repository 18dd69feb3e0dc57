"""The clocks of the streams in one Open Ephys recording: what each saved, and what ties it to the others."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..contents import STEP
from ..streams import Tie, TimeMap, misfit, steady_period_s, tie_by_edges

_KNOTS = 400
_CLOSE_S = 0.02
"""Sync edges that the timestamps put farther apart than this are not those of one wave."""
_TOGETHER_S = 0.25
"""Streams start to save within this time of each other. One device's sample numbers tell how far apart."""


@dataclass(eq=False)
class SavedStream:
    """A continuous stream. Its own seconds are its sample numbers over its nominal rate."""

    rate_hz: float
    saved: np.ndarray
    """(stretch, 2) sample numbers."""
    device: str
    stamps: TimeMap | None = None
    """From its own seconds to the GUI's timestamps, if it was synchronised."""
    lines_s: list[np.ndarray] = field(default_factory=list)
    """The rising edges of each of its TTL lines."""

    @property
    def spans_s(self) -> np.ndarray:
        return self.saved / self.rate_hz

    def waves_s(self) -> list[np.ndarray]:
        """The lines that could carry a sync wave, with the one nearest the usual 1 Hz first."""
        periods_s = [steady_period_s(edges_s, float(np.ptp(self.spans_s))) for edges_s in self.lines_s]
        misses = {row: abs(np.log(period_s)) for row, period_s in enumerate(periods_s) if period_s}
        return [self.lines_s[row] for row in sorted(misses, key=misses.__getitem__)]


def saved_stretches(numbers: np.ndarray) -> tuple[np.ndarray, int | None]:
    """(stretch, 2) the runs of consecutive sample numbers, up to the row at which they first fall back, and that row.

    Jumps are found by bisection, so an hour without any costs two reads. Two numbers alone are a first and a last.
    """
    jumps, ranges = [np.empty(0, int)], [(0, len(numbers) - 1)] * (len(numbers) > 2)
    while ranges:
        first, last = ranges.pop()
        if int(numbers[last]) - int(numbers[first]) == last - first:
            continue
        if last - first <= STEP // 16:
            jumps.append(first + 1 + np.flatnonzero(np.diff(numbers[first : last + 1]) != 1))
        else:
            ranges += [((first + last) // 2, last), (first, (first + last) // 2)]
    rows = np.concatenate(jumps)
    back = next(iter(rows[numbers[rows] <= numbers[rows - 1]].tolist()), None)
    rows = np.r_[0, rows[rows < (back or len(numbers))], back or len(numbers)]
    return np.c_[numbers[rows[:-1]], numbers[rows[1:] - 1] + 1].astype(float), back


def stamps_of(own_s: np.ndarray, stamps_s: np.ndarray) -> TimeMap | None:
    """The map from a stream's own seconds to its timestamps. The GUI writes -1 until it has synchronised the stream."""
    known = stamps_s >= 0
    own_s, stamps_s = own_s[known], stamps_s[known]
    if len(own_s) < 2:
        return None
    lead_s = stamps_s - own_s
    fits = np.abs(lead_s - np.median(lead_s)) < 0.05 + 1e-3 * np.ptp(own_s)
    own_s, stamps_s = own_s[fits], stamps_s[fits]
    rising = np.ones(len(own_s), bool)
    for times_s in (own_s, stamps_s):
        rising[1:] &= times_s[1:] > np.maximum.accumulate(times_s)[:-1]
    return TimeMap.through(own_s[rising], stamps_s[rising]) if rising.sum() > 1 else None


def knot_rows(count: int) -> np.ndarray:
    """A few hundred rows from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, _KNOTS)).astype(int))


def tied(streams: Mapping[str, SavedStream], reference: str) -> dict[str, tuple[TimeMap, Tie | None, np.ndarray]]:
    """For each stream, the map from its own seconds to the reference's, what ties them, and its sync edges."""
    main = streams[reference]
    found: dict[str, tuple[TimeMap, Tie | None, np.ndarray]] = {}
    main_waves_s = main.waves_s()
    for name, stream in streams.items():
        waves_s = stream.waves_s()
        clock, tie, sync_s = TimeMap.line(), None, next(iter(waves_s), np.empty(0))
        if stream is main:
            found[name] = clock, Tie(), sync_s
            continue
        if stream.stamps and main.stamps:
            clock = stream.stamps.then(main.stamps.inverse())
            tie = Tie("Open Ephys's timestamps", misfit(stream.stamps.x, stream.stamps.y))
        elif stream.device != main.device or abs(stream.spans_s[0, 0] - main.spans_s[0, 0]) > _TOGETHER_S:
            clock = TimeMap.line(x=stream.spans_s[0, 0], y=main.spans_s[0, 0])
        ties = [
            (float(np.abs(pair[0].y - pair[0].x).min()), *pair, edges_s)
            for edges_s in waves_s
            for main_s in main_waves_s
            if (pair := tie_by_edges(clock(edges_s), main_s))
        ]
        if ties := [pair for pair in ties if tie is None or pair[0] < _CLOSE_S]:
            _, correction, tie, sync_s = min(ties, key=lambda pair: pair[0])
            clock = clock.then(correction)
        found[name] = clock, tie, sync_s
    return found
