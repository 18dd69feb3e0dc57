"""Which edge belongs to which `played`.

The two are paired by when they happened, never by counting, so a missing or extra edge cannot shift the labels. Each
`played` owns the time from the previous one's boundary up to its own, which lies just after it, and must find exactly
one edge there. All times in this module are on this computer's clock.

An edge just after a `played` is either its own, from a slow sound card, or the next trial's, from a script that
announces each stimulus as it ends. The two are told apart by keeping the answer to `next` back, in a run's first
trials, until the first kind of edge would have come: the second kind cannot come before that answer.
"""

from collections import deque
from dataclasses import dataclass
from math import inf
from statistics import quantiles
from typing import NamedTuple

from ..trials import Span
from .base import TrialKey

LATE_S = 5.0
"""How long after the end of its trial's span a `played` may come."""
_TOLERANCE_S = 0.15
_LEAST_LAGS = 3
_CLOCK_ERROR_S = 0.02


@dataclass(eq=False)
class Edge:
    """An onset as the source saw it."""

    at_s: float
    onset_s: float
    """The same moment on the source's clock."""
    span_s: Span
    stimulus: str | None = None
    """What its code or marker named, if anything."""


class Played(NamedTuple):
    """An onset as the rig announced it."""

    at_s: float
    key: TrialKey
    stimulus: str
    span_s: Span
    unattended_s: float = 0.0
    """How long the loop had been busy, and so how long this may have waited to be read."""
    chosen_s: float = -inf
    """When the rig was first told what to play, since the `played` before this one."""


class Pair(NamedTuple):
    """A `played` with its one edge, or with a problem and the edges that it spoils."""

    played: Played
    edges: list[Edge]
    problem: str = ""


class _Habit(NamedTuple):
    """The usual time from an edge to its `played`."""

    low_s: float
    middle_s: float
    high_s: float

    def fits(self, lag_s: float, unattended_s: float) -> bool:
        slack_s = _TOLERANCE_S + self.high_s - self.low_s
        return self.low_s - slack_s <= lag_s <= self.high_s + slack_s + unattended_s


class Pairing:
    """Collects `edges` and announcements, both in time order, and decides on them as time passes."""

    def __init__(self, lead_s: float) -> None:
        self._lead_s = lead_s
        self.edges: deque[Edge] = deque()
        self.waiting: deque[Played] = deque()
        self._lags_s: deque[float] = deque(maxlen=30)
        self._run: str | None = None
        self._understood: str | None = None
        """The run whose edges carry codes, or whose habit is known."""
        self._boundary_s = -inf
        self._last: Played | None = None
        self._answer_s = -inf
        self._first = True
        self._spill: Edge | None = None
        """An edge that came just after a `played` which had one already, and so may be the next trial's."""
        self._short = False
        """Whether the last `played` found no edge, perhaps because that was still to come."""

    def announce(self, played: Played) -> None:
        self._last = played = played._replace(chosen_s=self._answer_s)
        self._answer_s = -inf
        self.waiting.append(played)

    def hold_s(self, now_s: float, most_s: float) -> float:
        """How long to keep back an answer to `next` that is ready now. Any thread may ask."""
        last, hold_s = self._last, 0.0
        if last and self._lead_s and last.key.run != self._understood:
            hold_s = max(min(last.at_s + self._lead_s + _CLOCK_ERROR_S - now_s, most_s), 0)
        if self._answer_s == -inf:
            self._answer_s = now_s + hold_s
        return hold_s

    def decide(self, heard_s: float) -> tuple[list[Pair], list[Edge]]:
        """The pairs that are now certain and the edges that nobody claimed, given all edges up to `heard_s`."""
        pairs, strays = [], []
        while self.waiting and (boundary_s := self._boundary(heard_s)) is not None:
            played = self.waiting.popleft()
            strays += self._take(max(self._boundary_s, played.at_s - played.span_s[1] - LATE_S))
            pairs.append(self._pair(played, self._take(boundary_s)))
            self._boundary_s = boundary_s
        while not self.waiting and self.edges and self.edges[0].at_s + self.edges[0].span_s[1] + LATE_S < heard_s:
            strays.append(self.edges.popleft())
        return pairs, strays

    def _take(self, until_s: float) -> list[Edge]:
        taken = []
        while self.edges and self.edges[0].at_s <= until_s:
            taken.append(self.edges.popleft())
        return taken

    def _habit(self) -> _Habit | None:
        if len(self._lags_s) < _LEAST_LAGS:
            return None
        return _Habit(*quantiles(self._lags_s, n=10, method="inclusive")[::4])

    def _boundary(self, heard_s: float) -> float | None:
        """Where the first waiting `played` stops owning edges, or None while that is in the future or unsure."""
        played = self.waiting[0]
        if heard_s < played.at_s:
            return None
        if played.key.run != self._run:  # another script, which may announce at another moment
            self._run, self._spill, self._first = played.key.run, None, True
            self._lags_s.clear()
        reach_s, lag_s = self._lead_s, 0.0
        if habit := self._habit():
            reach_s, lag_s = min(max(_TOLERANCE_S - habit.low_s, 0), reach_s), habit.middle_s
        alone = len(self.waiting) == 1
        halfway_s = ((heard_s if alone else self.waiting[1].at_s) - played.at_s) / 2 - lag_s
        if alone and reach_s and halfway_s < reach_s:
            return None
        boundary_s = played.at_s + min(max(halfway_s, 0), reach_s)
        return boundary_s if boundary_s <= heard_s else None

    def _pair(self, played: Played, edges: list[Edge]) -> Pair:
        if edges and edges[0].stimulus is not None:
            self._understood = played.key.run
            return _checked_by_code(played, edges)
        habit, spill, short, first = self._habit(), self._spill, self._short, self._first
        self._spill, self._short = None, not edges
        if not edges:
            return Pair(played, [], "No onset edge came with it.")
        self._first = False
        after = edges[-1] if edges[-1].at_s > played.at_s else None
        if spill and spill.at_s > max(played.chosen_s - _CLOCK_ERROR_S, played.at_s - played.span_s[1] - LATE_S):
            self._spill = after
            return Pair(
                played,
                edges,
                "Two edges could be its onset. If the rig sends `played` only once the stimulus has ended, "
                "add lead=0 to the source; otherwise pause the rig for ten seconds.",
            )
        if len(edges) > 1:
            self._spill = after if first and edges[0].at_s < played.at_s else None
            return Pair(played, edges, f"{len(edges)} edges came with it, so its onset is not known.")
        if short and not habit and edges[0].at_s < played.chosen_s - _CLOCK_ERROR_S:
            self._short = True
            return Pair(
                played, edges, "Its only edge came before it was chosen. If the sound card is slow, raise `lead`."
            )
        lag_s = played.at_s - edges[0].at_s
        self._lags_s.append(lag_s)
        if len(self._lags_s) >= _LEAST_LAGS:
            self._understood = played.key.run
        if habit and not habit.fits(lag_s, played.unattended_s):
            return Pair(played, edges, f"Its only edge was {abs(lag_s - habit.middle_s):.2f} s from the usual moment.")
        return Pair(played, edges)


def _checked_by_code(played: Played, edges: list[Edge]) -> Pair:
    named = [edge for edge in edges if edge.stimulus == played.stimulus]
    if not named:
        return Pair(played, edges, f"The rig announced {played.stimulus!r}, but the code says {edges[0].stimulus!r}.")
    return Pair(played, named, "Its code came more than once, so its onset is not known." if named[1:] else "")
