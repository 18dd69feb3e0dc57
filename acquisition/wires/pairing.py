"""Which edge belongs to which `played`.

The two are paired by when they happened, never by counting, so a missing or extra edge cannot shift the labels. Each
`played` owns the time from the previous one's boundary up to its own, which lies just after it, and must find exactly
one edge there. All times in this module are on this computer's clock.
"""

from collections import deque
from dataclasses import dataclass
from statistics import quantiles
from typing import NamedTuple

from ..sources import TrialKey
from ..trials import Span

LATE_S = 5.0
"""How long after the end of its trial's span a `played` may come."""
_TOLERANCE_S = 0.15
_LEAST_LAGS = 3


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
    duration_s: float = 0.0
    """The stimulus's, where it is known."""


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


class _Spill(NamedTuple):
    """An edge that came just after a `played` which had one already, and so may be the next trial's."""

    edge: Edge
    lag_s: float
    duration_s: float
    confirmed: bool


class Pairing:
    """Collects `edges` and `waiting` announcements, both in time order, and decides on them as time passes."""

    def __init__(self, lead_s: float) -> None:
        self._lead_s = lead_s
        self.edges: deque[Edge] = deque()
        self.waiting: deque[Played] = deque()
        self._lags_s: deque[float] = deque(maxlen=30)
        self._run: str | None = None
        self._boundary_s = -float("inf")
        self._spill: _Spill | None = None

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
            self._run, self._spill = played.key.run, None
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
            return _checked_by_code(played, edges)
        habit, spill, self._spill = self._habit(), self._spill, None
        if not edges:
            return Pair(played, [], "No onset edge came with it.")
        if spill and _continues(spill, played):
            self._note_spill(played, spill.edge, edges[-1], confirmed=True)
            return Pair(
                played,
                edges,
                "Two edges could be its onset. If the rig sends `played` only once the stimulus has ended, "
                "add lead=0 to the source; otherwise pause the rig for ten seconds.",
            )
        if len(edges) > 1:
            if not habit:
                self._note_spill(played, edges[-2], edges[-1], confirmed=False)
            return Pair(played, edges, f"{len(edges)} edges came with it, so its onset is not known.")
        lag_s = played.at_s - edges[0].at_s
        self._lags_s.append(lag_s)
        if habit and not habit.fits(lag_s, played.unattended_s):
            return Pair(played, edges, f"Its only edge was {abs(lag_s - habit.middle_s):.2f} s from the usual moment.")
        return Pair(played, edges)

    def _note_spill(self, played: Played, earlier: Edge, later: Edge, confirmed: bool) -> None:
        if later.at_s > played.at_s:
            self._spill = _Spill(later, played.at_s - earlier.at_s, played.duration_s, confirmed)


def _continues(spill: _Spill, played: Played) -> bool:
    """Whether the rig may be announcing each stimulus as it ends and starting the next at once."""
    lag_s = played.at_s - spill.edge.at_s
    if lag_s > played.span_s[1] + LATE_S:
        return False
    expected_s = (spill.lag_s, spill.lag_s + played.duration_s - spill.duration_s)
    return spill.confirmed or any(abs(lag_s - one) < min(_TOLERANCE_S, 0.2 * lag_s) for one in expected_s)


def _checked_by_code(played: Played, edges: list[Edge]) -> Pair:
    named = [edge for edge in edges if edge.stimulus == played.stimulus]
    if not named:
        return Pair(played, edges, f"The rig announced {played.stimulus!r}, but the code says {edges[0].stimulus!r}.")
    return Pair(played, named, "Its code came more than once, so its onset is not known." if named[1:] else "")
