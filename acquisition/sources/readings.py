"""The ways in which a run's edges could belong to its plays, and whether the evidence leaves only one.

A *reading* gives each play a slot of time in which its edge must lie: around a steady lag, since the play before, or up
to the play after. A slot without an edge is a fault, and so is an edge without a slot. An edge cannot come before its
stimulus was chosen. Readings that are a trial apart differ only at the ends of a run and where they break that rule,
and one stray or lost edge can tip the count. So a reading must beat each rival by two faults.

All times are on this computer's clock, and a *lag* runs from a `played` to its edge.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import inf
from statistics import median
from typing import Literal, NamedTuple

from .base import Play, Timing

LATEST_EDGE_S = 2.0
"""How long after its `played` an edge may come."""
LEAST_PLAYS = 3
"""So many must have found an edge before a reading is adopted."""
JITTER_S = 0.04
"""An edge may be this far from its usual moment, and further where the run's own timing varies."""
AT_ONCE_S = 0.03
"""Of two things this close, either may have come first."""
_CLOCK_ERROR_S = 0.02
_STEADY_S = 0.16
_SLOWEST_CARD_S = 0.4
_CRYSTAL_S = 0.002

Rule = Literal["start", "end"] | float
"""Slots up to the next play, since the last one, or around a lag."""


@dataclass(eq=False)
class Edge:
    """An onset as the source saw it."""

    at_s: float
    stimulus: str | None = None
    """What its code or marker named, if anything."""
    device: int = 0
    width_s: float | None = None
    """How long its line stayed high, once that is known."""


class Evidence:
    """Some consecutive plays of one script, and the edges around them up to `heard_s`.

    No play could be announced after `stopped_s`, and no edge be heard before `listening_s`. `offset_s` turns the
    script's own clock into ours, and is by default the usual difference.
    """

    def __init__(
        self,
        plays: Sequence[Play],
        edges: Sequence[Edge],
        heard_s: float,
        stopped_s: float = inf,
        listening_s: float = -inf,
        offset_s: float | None = None,
    ) -> None:
        self.plays, self.edges = plays, edges
        self.heard_s, self.stopped_s, self.listening_s = heard_s, stopped_s, listening_s
        self.edges_s = [edge.at_s for edge in edges]
        self.plays_s = [play.at_s for play in plays]
        onsets_s = [play.onset_s for play in plays if play.onset_s is not None]
        offsets_s = [play.at_s - play.onset_s for play in plays if play.onset_s is not None]
        in_step = len(onsets_s) == len(plays) > 1 and max(offsets_s) - min(offsets_s) < plays[0].reach_s
        self.clocked = in_step and onsets_s == sorted(onsets_s)
        """Whether the script has timed its onsets itself, which takes the network's delays out."""
        self.offset_s: float | None = None
        if self.clocked:
            self.offset_s = shift_s = median(offsets_s) if offset_s is None else offset_s
            self.plays_s = [onset_s + shift_s for onset_s in onsets_s]
        self.interval_s = median([b - a for a, b in pairwise(self.plays_s)] or [inf])

    def lags(self) -> list[float]:
        """Each lag at which most plays have an edge."""
        lags_s = sorted(
            edge_s - at_s
            for at_s, play in zip(self.plays_s, self.plays, strict=True)
            for edge_s in self.edges_s[self.between(at_s - play.reach_s, at_s + LATEST_EDGE_S)]
        )
        width_s, least = min(_STEADY_S, self.interval_s / 2), min(len(self.plays), len(self.edges)) / 2
        found = []
        while lags_s and len(crowd := _densest(lags_s, width_s)) >= least:
            found.append(lag_s := median(crowd))
            least = max(least, len(crowd) - 12)
            del lags_s[bisect_left(lags_s, lag_s - width_s) : bisect_right(lags_s, lag_s + width_s)]
        return found

    def between(self, start_s: float, stop_s: float) -> slice:
        return slice(bisect_right(self.edges_s, start_s), bisect_right(self.edges_s, stop_s))


class _Habit(NamedTuple):
    """A time from some event to the edge that hardly varies."""

    usual_s: float
    slack_s: float

    @classmethod
    def of(cls, times_s: list[float], plays: int) -> "_Habit | None":
        crowd = _densest(sorted(times_s), 2 * JITTER_S)
        if len(crowd) < max(LEAST_PLAYS, 0.7 * plays):
            return None
        trim = len(crowd) // 5
        return cls(median(crowd), JITTER_S + 1.5 * (crowd[-1 - trim] - crowd[trim]))

    def fits(self, time_s: float) -> bool:
        return abs(time_s - self.usual_s) <= self.slack_s


class Reading:
    """One way to give edges to plays. `found` has each play's possible edges, as positions in the evidence."""

    def __init__(self, evidence: Evidence, rule: Rule) -> None:
        self.evidence = evidence
        self.rule: Rule = rule
        self.slots = list(self._slots())
        self.found: list[range] = []
        self._premature = 0
        for play, (start_s, stop_s) in zip(evidence.plays, self.slots, strict=True):
            inside = evidence.between(max(start_s, play.chosen_s - _CLOCK_ERROR_S), stop_s)
            self.found.append(found := range(inside.start, inside.stop))
            self._premature += not found and bisect_right(evidence.edges_s, start_s) < min(inside.start, inside.stop)
        self._lone = {play: found[0] for play, found in enumerate(self.found) if len(found) == 1}
        self.matched = sum(map(bool, self.found))
        self.closed = sum(stop_s <= evidence.heard_s for _, stop_s in self.slots)
        """How many plays' slots have been heard to their end."""
        lags_s = [self._lag_s(play, edge) for play, edge in self._lone.items()] or self._all_lags_s
        self.lag_s = median(lags_s or [0.0]) if isinstance(rule, str) else rule

    def _slots(self) -> Iterator[tuple[float, float]]:
        times_s, rule = self.evidence.plays_s, self.rule
        around = zip(self.evidence.plays, [-inf, *times_s], times_s, [*times_s[1:], inf], strict=False)
        for play, before_s, at_s, after_s in around:
            if rule == "start":
                yield at_s - AT_ONCE_S, min(after_s - AT_ONCE_S, at_s + LATEST_EDGE_S)
            elif isinstance(rule, str):
                yield max(before_s - AT_ONCE_S, at_s - play.reach_s), at_s - AT_ONCE_S
            else:
                half_s = min(self.evidence.interval_s / 2, 0.25)
                yield rule + max((before_s + at_s) / 2, at_s - half_s), rule + min((at_s + after_s) / 2, at_s + half_s)

    def _lag_s(self, play: int, edge: int) -> float:
        return self.evidence.edges_s[edge] - self.evidence.plays_s[play]

    @cached_property
    def _all_lags_s(self) -> list[float]:
        return sorted(self._lag_s(play, edge) for play, found in enumerate(self.found) for edge in found)

    def recentred(self) -> Rule:
        """The rule with its lag moved to where the edges now lie, since two clocks drift apart."""
        if isinstance(self.rule, str) or len(self._lone) < 4 * LEAST_PLAYS:
            return self.rule
        return median(self._lag_s(play, edge) for play, edge in self._lone.items())

    def agrees(self, other: "Reading") -> bool:
        """Whether the two give most plays the same edges."""
        both = [(a, b) for a, b in zip(self.found, other.found, strict=True) if a and b]
        return 2 * sum(a.start < b.stop and b.start < a.stop for a, b in both) > len(both)

    def faults(self, until_s: float, *, strict: bool) -> int:
        """The slots without an edge, and the edges up to `until_s` without a slot.

        The ends decide between readings, so an edge there must keep the others' time: closely, if `strict`. If not, a
        rare edge that came before its stimulus was chosen is forgiven, as a stray one in the slot of a lost one.
        """
        evidence, found = self.evidence, list(self.found)
        open_ends = {"end": {0}, "start": {len(found) - 1}}
        for end in open_ends[self.rule] if isinstance(self.rule, str) else {0, len(found) - 1}:
            others_s = sorted(self._lag_s(play, edge) for play, edge in self._lone.items() if play != end)
            if len(others_s) > 1:
                trim = len(others_s) // 10
                low_s, high_s = others_s[trim], others_s[-1 - trim]
                slack_s = 2 * (high_s - low_s) + (AT_ONCE_S if strict else 0.5)
                odd = strict and not self.edge_of(end)[0]
                if odd or not any(low_s - slack_s <= self._lag_s(end, edge) <= high_s + slack_s for edge in found[end]):
                    found[end] = range(0)
        missing = sum(
            not edges and at_s + self.lag_s > evidence.listening_s
            for edges, at_s in zip(found[: self.closed], evidence.plays_s, strict=False)
        )
        counted = bisect_right(evidence.edges_s, until_s)
        faults = missing + counted - sum(edges[0] < counted for edges in found if edges)
        return faults if strict else faults - 2 * min(self._premature, 1 + len(found) // 12)

    @cached_property
    def untidy(self) -> bool:
        """Whether a lost edge at one end and a stray one in time at the other would be no surprise in this run."""
        evidence = self.evidence
        over_s = evidence.plays_s[-1] + max(self.lag_s, 0) + 2 * evidence.interval_s  # later edges may be another run's
        spanned = evidence.between(self.slots[0][0], min(self.slots[-1][1], over_s))
        lost, stray = not all(self.found[: self.closed]), spanned.stop - spanned.start > self.matched
        loose = len(_densest(self._all_lags_s, 2 * JITTER_S)) < 0.7 * self.matched
        running = self.sure_until_s() == self.slots[-1][1]
        return stray or (loose and (lost or running))

    def sure_until_s(self) -> float:
        """Up to when an edge without a slot cannot be that of a play still to be announced."""
        evidence = self.evidence
        waited_s = evidence.heard_s - evidence.plays[-1].reach_s
        if evidence.stopped_s < inf:
            longest_s = max(-min(self._all_lags_s, default=0.0), 0.0)
            waited_s = min(evidence.stopped_s - 1.25 * longest_s - 0.2, evidence.heard_s)
        return max(self.slots[-1][1], waited_s)

    @cached_property
    def overlaps(self) -> bool:
        """Whether a stimulus would start only as the next is announced, or later."""
        return self.lag_s > self.evidence.interval_s - AT_ONCE_S

    @cached_property
    def tardy(self) -> bool:
        """Whether a stimulus would be announced only once the next has started. Slots since the last play never are."""
        return self.rule != "end" and self.lag_s < -self.evidence.interval_s - AT_ONCE_S

    def far_fetched(self, beside: "Reading") -> bool:
        """Whether it takes an odd script, so that one more fault than in `beside` rules it out."""
        evidence = self.evidence
        if self.tardy or (self.overlaps and abs(beside.lag_s) < AT_ONCE_S):
            return True
        chosen_s = [play.chosen_s for play in evidence.plays[1:]]
        times_s = [
            (evidence.edges_s[edge] - chosen_s[play], chosen_s[play] - evidence.plays_s[play])
            for play, edge in self._lone.items()
            if play < len(chosen_s) and chosen_s[play] > -inf
        ]
        after_next = len(times_s) > 1 and median(after_s for after_s, _ in times_s) > -_CLOCK_ERROR_S
        if self.lag_s > _SLOWEST_CARD_S and (after_next or self.lag_s > evidence.interval_s - 0.2):
            return True
        # An edge that waits for the answer to `next`, however long that is kept back, is the next stimulus's.
        spreads_s = [max(column) - min(column) for column in zip(*times_s, strict=True)]
        return after_next and spreads_s[0] < JITTER_S and spreads_s[1] > 0.1

    def suits(self, timing: Timing | None) -> bool:
        """Whether it is in keeping with what the script has declared."""
        if timing == "start":
            return self.lag_s > -0.1 and not (self.overlaps and self.lag_s > _SLOWEST_CARD_S)
        if timing == "end":
            return -self.evidence.interval_s - AT_ONCE_S < self.lag_s < -AT_ONCE_S or self.rule == "end"
        return timing is None or abs(self.lag_s - timing) <= min(self.evidence.interval_s / 2, 0.25)

    def edge_of(self, play: int) -> tuple[Edge | None, str]:
        """A play's edge, or why it has none."""
        evidence, found = self.evidence, self.found[play]
        if not found:
            return None, "No onset edge came with it."
        if self._doubled:
            return None, "Two edges come with each play. Let the line rise only at the onset."
        near_s = evidence.plays_s[max(play - 1, 0) : play + 2]
        if any(b - a < min(evidence.interval_s / 2, 3 * JITTER_S) for a, b in pairwise(near_s)):
            return None, "It was announced together with another play, so its edge is not known."
        tests = [(habit, since_s[play]) for habit, since_s in self._habits if since_s[play] > -inf]
        fitting = [edge for edge in found if not tests]
        for habit, since_s in tests:
            fitting = fitting or [edge for edge in found if habit.fits(evidence.edges_s[edge] - since_s)]
        if not fitting and len(found) == 1:
            lag_s, lags_s = self._lag_s(play, found[0]), self._all_lags_s
            alike = bisect_right(lags_s, lag_s + JITTER_S / 2) - bisect_left(lags_s, lag_s - JITTER_S / 2)
            if alike < LEAST_PLAYS and not self._keeps_pace(play):
                return None, f"Its only edge was {abs(lag_s - self.lag_s):.2f} s from the usual moment."
            fitting = list(found)
        if len(fitting) != 1:
            return None, f"{len(found)} edges came with it, so its onset is not known."
        return evidence.edges[fitting[0]], ""

    def _keeps_pace(self, play: int) -> bool:
        """Whether a play's edge is one of four in a row that come evenly, as a script with a timer makes them."""
        for first in range(play - 3, play + 1):
            times_s = [self.evidence.edges_s[self._lone[at]] for at in range(first, first + 4) if at in self._lone]
            steps_s = [b - a for a, b in pairwise(times_s)]
            if len(steps_s) == 3 and max(steps_s) - min(steps_s) < JITTER_S / 4:
                return True
        return False

    @cached_property
    def _habits(self) -> list[tuple[_Habit, list[float]]]:
        """What the edges keep time with, closest first: the play, the answer to `next`, or the play before."""
        evidence, habits = self.evidence, []
        before_s = [-inf, *(a if b - a < 3 * evidence.interval_s else -inf for a, b in pairwise(evidence.plays_s))]
        for since_s in (evidence.plays_s, [play.chosen_s for play in evidence.plays], before_s):
            known = [(found, start_s) for found, start_s in zip(self.found, since_s, strict=True) if start_s > -inf]
            times_s = [evidence.edges_s[edge] - start_s for found, start_s in known for edge in found]
            habit = _Habit.of(times_s, sum(bool(found) for found, _ in known))
            if habit and (since_s is evidence.plays_s or habit.slack_s < 2 * JITTER_S):
                habits.append((habit, since_s))
        return sorted(habits, key=lambda pair: pair[0].slack_s)

    @cached_property
    def _doubled(self) -> bool:
        return 2 * len(self._lone) < self.matched and self.matched >= LEAST_PLAYS


def best_reading(evidence: Evidence, timing: Timing | None = None) -> tuple[Reading | None, list[Reading]]:
    """The one reading that fits, if there is one, and the best with its rivals if not."""
    rules: list[Rule] = [*evidence.lags(), *([] if evidence.clocked else ["start", "end"])]
    readings = [Reading(evidence, rule) for rule in rules]
    readings = [reading for reading in readings if reading.matched and reading.suits(timing)]
    if not readings:
        return None, []
    until_s = min(reading.sure_until_s() for reading in readings)
    readings.sort(key=lambda reading: (reading.faults(until_s, strict=False), -reading.matched, abs(reading.lag_s)))
    alike = [reading for reading in readings if reading.agrees(readings[0])]
    best = min(alike, key=lambda reading: _preference(reading, alike[0]))
    rivals = [reading for reading in readings if reading not in alike and not _beaten(reading, alike, best)]
    if rivals or (timing is None and best.tardy) or 2 * best.matched <= best.closed:
        return None, [best, *rivals]
    return best, []


def _preference(reading: Reading, first: Reading) -> tuple[bool, bool]:
    """Among readings that agree: gaps for edges well before their plays, as durations may vary, and otherwise a lag."""
    wanted = reading.rule == "end" if first.lag_s < -0.1 else not isinstance(reading.rule, str)
    return reading.matched < 0.9 * first.matched, not wanted


def _beaten(rival: Reading, alike: list[Reading], best: Reading) -> bool:
    """Readings with slots of the same shape are compared where possible, so that faults in mid-run count alike."""
    shaped = (reading for reading in alike if isinstance(reading.rule, str) == isinstance(rival.rule, str))
    peer = next((reading for reading in shaped if reading.matched >= best.matched), best)
    until_s = min(peer.sure_until_s(), rival.sure_until_s())
    lead = rival.faults(until_s, strict=False) - peer.faults(until_s, strict=True)
    odd = rival.far_fetched(best) and not best.far_fetched(rival)
    unfinished = best.lag_s > _SLOWEST_CARD_S and best.far_fetched(rival) and best.closed < len(best.slots)
    return lead >= (1 if odd else 2 + peer.untidy + 2 * unfinished)


def free_running(evidence: Evidence) -> set[int]:
    """The devices whose line ticks by a clock of its own, as a Neuropixels sync wave does, and marks no onsets."""
    by_device = defaultdict(list)
    for edge in evidence.edges:
        by_device[edge.device].append(edge)
    return {device for device, edges in by_device.items() if _ticks(edges, evidence.plays_s)}


def _ticks(edges: list[Edge], plays_s: list[float]) -> bool:
    times_s = [edge.at_s for edge in edges]
    steps_s = sorted(b - a for a, b in pairwise(times_s))
    # Edges are timed through the network here, so they are a little less steady than the clock that makes them.
    if len(steady_s := _densest(steps_s, 5 * _CRYSTAL_S)) < max(2, 0.7 * len(steps_s)):
        return False
    cuts = [bisect_left(times_s, at_s) for at_s in plays_s]
    unannounced = max(b - a for a, b in pairwise([0, *cuts]))
    widths_s = [edge.width_s for edge in edges if edge.width_s]
    if abs(median(steady_s) - 1) > 5 * _CRYSTAL_S or abs(median(widths_s or [0]) - 0.5) > 5 * _CRYSTAL_S:
        return unannounced >= 3
    phases_s = [(at_s - plays_s[0] + 0.5) % 1 for at_s in plays_s]
    half = len(phases_s) // 2
    return unannounced >= 2 or half < 3 or abs(median(phases_s[:half]) - median(phases_s[half:])) > _CLOCK_ERROR_S


def _densest(ascending: list[float], width: float) -> list[float]:
    """The most values that lie within a width."""
    first = best = count = 0
    for last, value in enumerate(ascending):
        while value - ascending[first] > width:
            first += 1
        if last + 1 - first > count:
            best, count = first, last + 1 - first
    return ascending[best : best + count]
