"""Streams of samples, each with a clock of its own, and what ties those clocks together."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import some

_JITTER_S = 0.002
"""How far the edges of a sync wave may stray."""
_LEAST_EDGES = 3
_UNTIED_S = 60.0
"""So long beyond the sync edges, two clocks still agree as they did within them."""


@dataclass(frozen=True, eq=False)
class TimeMap:
    """A rising function that is straight between its knots, and has `slope` beyond them."""

    x: np.ndarray
    y: np.ndarray
    slope: float = 1.0

    @classmethod
    def line(cls, slope: float = 1.0, x: float = 0.0, y: float = 0.0) -> TimeMap:
        """The straight line through a point."""
        return cls(np.array([x], float), np.array([y], float), slope)

    @classmethod
    def through(cls, x: np.ndarray, y: np.ndarray) -> TimeMap:
        """Through two or more rising knots, and on at their mean slope."""
        return cls(x, y, float((y[-1] - y[0]) / (x[-1] - x[0])))

    def __call__(self, x: Any) -> np.ndarray:
        inside = np.clip(x, self.x[0], self.x[-1])
        return np.interp(inside, self.x, self.y) + (x - inside) * self.slope

    def inverse(self) -> TimeMap:
        return TimeMap(self.y, self.x, 1 / self.slope)

    def then(self, after: TimeMap) -> TimeMap:
        """This map followed by another."""
        x = np.union1d(self.x, self.inverse()(after.x))
        return TimeMap(x, after(self(x)), self.slope * after.slope)


class Tie(NamedTuple):
    """What ties a stream to the recording's clock, in words, and how far a time may be off."""

    by: str = ""
    residual_s: float = 0.0


@dataclass(frozen=True, eq=False)
class StreamPart:
    """What a stream saved between one start of recording and the next stop."""

    samples_at: TimeMap
    """From seconds on the recording's clock to samples since the first that this part saved."""
    saved: np.ndarray
    """(stretch, 2) the samples that were saved. Those between two stretches were lost. An unknown end is infinite."""
    number: int = 0
    """Its place among all the parts of the recording, from 0."""

    @property
    def length(self) -> float:
        return float(np.diff(self.saved).sum())

    @property
    def spans_s(self) -> np.ndarray:
        return self.samples_at.inverse()(self.saved)


@dataclass(frozen=True, eq=False)
class Stream:
    """One device's samples, such as a probe's or an NI card's."""

    rate_hz: float
    parts: tuple[StreamPart, ...]
    """Those that were read."""
    lengths: tuple[float, ...] = ()
    """The samples saved in every part, read or not."""
    names: tuple[str, ...] = ()
    """What a path may call the stream, the plainest first."""
    tie: Tie | None = None
    """None if only its sample rate places it on the recording's clock."""
    neural: bool = True
    """Whether spikes could have been sorted from it."""
    channels: int | None = None
    sync_s: np.ndarray = field(default_factory=lambda: np.empty(0))
    """Rising edges of the sync wave, on the recording's clock."""

    def moved(self, to: TimeMap) -> Stream:
        """This stream on another clock."""
        parts = tuple(replace(part, samples_at=to.inverse().then(part.samples_at)) for part in self.parts)
        return replace(self, parts=parts, sync_s=to(self.sync_s))


@dataclass(frozen=True, eq=False)
class Sorting:
    """What a spike sorter's output says of the samples that it sorted."""

    folder: Path
    seconds_at: TimeMap
    """From a sample of the sorted data to the time that its spikes were given."""
    raw_path: str = ""
    channels: int | None = None
    adjusted: bool = False
    """TPrime has put the spikes on another stream's clock."""
    stream: str = ""
    """The stream that was sorted, once that is known."""

    @property
    def rate_hz(self) -> float:
        return 1 / self.seconds_at.slope


def chained(pieces: Sequence[Stream]) -> Stream:
    """One stream from its pieces in successive parts of a recording."""
    ties = [piece.tie for piece in pieces if piece.tie]
    return replace(
        pieces[0],
        parts=tuple(part for piece in pieces for part in piece.parts),
        tie=max(ties, key=lambda tie: tie.residual_s) if len(ties) == len(pieces) else None,
        sync_s=np.concatenate([piece.sync_s for piece in pieces]),
    )


def numbered(parts: Sequence[dict[str, Stream]]) -> list[dict[str, Stream]]:
    """The streams of each part of a recording, now knowing their place among all the parts."""
    return [
        {
            name: replace(
                stream,
                parts=tuple(replace(part, number=number) for part in stream.parts),
                lengths=tuple(
                    sum(part.length for part in other[name].parts) if name in other else 0 for other in parts
                ),
            )
            for name, stream in streams.items()
        }
        for number, streams in enumerate(parts)
    ]


def tie_remarks(streams: Mapping[str, Stream], spiking: str, timed: Collection[str]) -> list[str]:
    """How the times of the `timed` streams were put on the clock of the stream with the spikes, and how well."""
    others, tie = sorted(set(timed) - {spiking}), streams[spiking].tie if spiking in streams else None
    ties = {name: found for name in others if tie and name in streams and (found := streams[name].tie)}
    remarks = []
    if tie and ties:
        by = " and ".join(dict.fromkeys(found.by for found in (tie, *ties.values()) if found.by))
        residual_s = tie.residual_s + max(found.residual_s for found in ties.values())
        doubt = " That is large: samples may have been lost, or the sync wave is unsteady." * (residual_s > 1e-3)
        remarks.append(
            f"Times from {some(ties)} were put on the clock of {spiking} by {by}. "
            f"The largest residual is {1e3 * residual_s:.3f} ms.{doubt}"
        )
        remarks += [remark for name in (*ties, spiking) if "sync edges" in by for remark in _cover(name, streams[name])]
    if loose := [name for name in others if name not in ties]:
        remarks.append(
            f"No sync edges or timestamps tie the clock of {some(loose)} to that of {spiking}, so each runs at the "
            "rate that its files state. Latencies measured across them may be off by tens of milliseconds, and drift."
        )
    return remarks


def _cover(name: str, stream: Stream) -> list[str]:
    """A remark if the sync wave reached a stream for only part of the time, as when its cable came loose."""
    ends_s = np.concatenate([part.spans_s.ravel() for part in stream.parts] + [stream.sync_s])
    ends_s = ends_s[np.isfinite(ends_s)]
    if not len(stream.sync_s):
        return []
    before_s, after_s = stream.sync_s[0] - ends_s.min(), ends_s.max() - stream.sync_s[-1]
    bare = [f"{which} {s:.0f} s" for which, s in (("first", before_s), ("last", after_s)) if s > _UNTIED_S]
    return [
        f"{name} has no sync edges in its {' and its '.join(bare)}, so the residual does not hold there. "
        "Onsets in that time may be off by milliseconds. Check the sync cable."
    ] * bool(bare)


def steady_period_s(edges_s: np.ndarray, length_s: float = 0.0) -> float | None:
    """The period of a wave that keeps time as a sync wave does, through nearly all of `length_s`."""
    if len(edges_s) < _LEAST_EDGES:
        return None
    gaps_s = np.diff(edges_s)
    period_s = float(np.median(gaps_s))
    steady = np.mean(np.abs(gaps_s - period_s) < _JITTER_S) >= 0.8
    return period_s if steady and edges_s[-1] - edges_s[0] + 2 * period_s >= 0.9 * length_s else None


def tie_by_edges(edges_s: np.ndarray, reference_s: np.ndarray) -> tuple[TimeMap, Tie] | None:
    """The map from one clock to another that saw the same sync wave, if the edges agree.

    The clocks must start within half a period of each other, and may drift any distance apart. Edges may be missing or
    stray on either side. The residual is the farthest that an edge lies from where its two neighbours put it.
    """
    if min(len(edges_s), len(reference_s)) < _LEAST_EDGES:
        return None
    # Where only some edges of a wave were read, they come in pairs, so half of the gaps are still one period.
    period_s, other_s = (float(np.quantile(np.diff(t), 0.3, method="lower")) for t in (edges_s, reference_s))
    if abs(period_s - other_s) > _JITTER_S or period_s < 10 * _JITTER_S:
        return None
    edges_s, reference_s = _in_rhythm(edges_s, period_s), _in_rhythm(reference_s, other_s)
    if min(len(edges_s), len(reference_s)) < _LEAST_EDGES:
        return None
    x = edges_s[np.abs(nearest(reference_s, edges_s) - edges_s) <= 0.51 * period_s]
    if len(x) < _LEAST_EDGES:
        return None
    expected_s = x + np.unwrap(nearest(reference_s, x) - x, period=period_s)
    y = nearest(reference_s, expected_s)
    paired = (np.abs(y - expected_s) < 0.1 * period_s) & (np.diff(y, prepend=-np.inf) > 0)
    x, y = x[paired], y[paired]
    if len(x) < _LEAST_EDGES or abs(y[0] - x[0]) > 0.45 * period_s:
        return None
    return TimeMap.through(x, y), Tie(f"{len(x)} sync edges", misfit(x, y))


def misfit(x: np.ndarray, y: np.ndarray) -> float:
    """The farthest that a knot lies from the line between its neighbours."""
    between = y[:-2] + (y[2:] - y[:-2]) * (x[1:-1] - x[:-2]) / (x[2:] - x[:-2])
    return float(np.abs(between - y[1:-1]).max(initial=0))


def nearest(ascending: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted value, the nearest of the ascending ones."""
    return ascending[((ascending[1:] + ascending[:-1]) / 2).searchsorted(wanted)]


def _in_rhythm(edges_s: np.ndarray, period_s: float) -> np.ndarray:
    """The edges that have another one period before or after them."""
    misses_s = [np.abs(nearest(edges_s, edges_s + step_s) - edges_s - step_s) for step_s in (-period_s, period_s)]
    return edges_s[np.minimum(*misses_s) < _JITTER_S]
