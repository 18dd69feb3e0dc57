"""Which edge belongs to which `played`, decided as a run goes on. The evidence is weighed in `readings`."""

from bisect import bisect_right
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import inf
from typing import NamedTuple

from .base import Play, Timing, TrialKey
from .readings import (
    AT_ONCE_S,
    LATEST_EDGE_S,
    LEAST_PLAYS,
    Edge,
    Evidence,
    Reading,
    Rule,
    best_reading,
    free_running,
)

LATE_S = 5.0
"""How long after the end of its trial's span a `played` may come."""
_PROBES = 8
"""In so many of a run's first trials, every other answer to `next` is kept back."""
_MEMORY = 24
"""Once a reading is adopted, so many plays show what is usual."""
_PATIENCE = 12
"""An edge at an odd moment is judged again until the run has so many plays."""
_DECLARE = 'Let the script declare when it sends `played`, with "timing": "start" or "end".'


class Outcome(NamedTuple):
    """A play with its edge, or with why it has none. One that is `held` gets another outcome if that can be settled."""

    play: Play
    edge: Edge | None
    problem: str = ""
    held: bool = False


@dataclass(eq=False)
class _Script:
    """Consecutive plays that were announced in the same way."""

    run: str
    since_s: float
    timing: Timing | None
    plays: list[Play] = field(default_factory=list)
    open: dict[TrialKey, str] = field(default_factory=dict)
    """The plays that have no final outcome, with why each is held back, if it is."""
    advice: str = ""
    edges: list[Edge] = field(default_factory=list)
    paired: set[Edge] = field(default_factory=set)
    rule: Rule | None = None
    offset_s: float | None = None
    devices: set[int] = field(default_factory=set)
    stopped_s: float = inf
    listening_s: float = -inf
    due_s: float = -inf
    """When there will next be something to decide."""
    weighed: int = 0
    """How many plays it had when its readings were last weighed."""


class Pairing:
    """Takes edges and plays, each in time order, and decides on them as time passes.

    `timing` stands for scripts that declare none. An answer to `next` is kept back for `probe_s` at most.
    """

    def __init__(self, timing: Timing | None = None, probe_s: float = 0.2) -> None:
        self._timing: Timing | None = timing
        self._probe_s = probe_s
        self.listening_s = -inf
        """Since when the source has been heard."""
        self._recent: deque[Edge] = deque()
        self._taken: set[Edge] = set()
        self._scripts: list[_Script] = []
        self._current: _Script | None = None
        self._offers: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=1000))
        self._reach_s = LATE_S

    def hold_s(self, most_s: float) -> float:
        """How long to keep back an answer to `next`. Whether the edges wait for it shows whose they are."""
        script = self._current
        if not script or script.rule is not None or script.timing is not None or len(script.plays) > _PROBES:
            return 0.0
        return max(min(self._probe_s, most_s), 0.0) * (len(script.plays) % 2)

    def offer(self, stimulus: str, at_s: float) -> None:
        """Learn that the rig was told to play a stimulus. Any thread may call this."""
        self._offers[stimulus].append(at_s)

    def announce(self, play: Play) -> Play:
        """Take a play, and return it with when its stimulus was chosen."""
        if offers := self._offers.get(play.stimulus):
            play = replace(play, chosen_s=offers.popleft())
        timing: Timing | None = self._timing if play.timing is None else play.timing
        script = next((script for script in self._scripts[::-1] if script.run == play.key.run), None)
        if script and not _continues(script, play):
            script = None
        if not script:
            last = self._current and self._current.plays[-1]
            script = self._begin(play, max(play.at_s - play.reach_s, last.at_s - AT_ONCE_S if last else -inf), timing)
        elif timing is not None and timing != script.timing:
            script.timing, script.rule, script.weighed = timing, None, 0
        after_s = max(script.edges[-1].at_s if script.edges else script.since_s, play.at_s - play.reach_s)
        script.edges += [edge for edge in self._recent if edge.at_s > after_s]
        script.plays.append(play)
        script.open[play.key] = ""
        script.due_s, self._current, self._reach_s = min(script.due_s, play.at_s), script, play.reach_s
        return play

    def add(self, edge: Edge) -> None:
        self._recent.append(edge)
        for script in self._scripts:
            if edge.at_s <= script.plays[-1].at_s + LATEST_EDGE_S:
                script.edges.append(edge)

    def declare(self, timing: Timing) -> None:
        """Take the user's word for when the scripts whose plays are held back, or that are running, announce."""
        for script in self._scripts:
            if any(script.open.values()) or (script is self._current and script.rule is None):
                script.timing, script.rule, script.weighed, script.due_s = timing, None, 0, -inf

    def stop(self, at_s: float) -> None:
        """Learn that no more plays can be announced."""
        for script in self._scripts:
            script.stopped_s, script.due_s = at_s, -inf

    def wanted(self, edge: Edge) -> bool:
        """Whether an edge lies near enough to the plays so far that it could be one's."""
        return bool(self._current) and edge.at_s <= self._current.plays[-1].at_s + LATEST_EDGE_S

    def undecided(self) -> set[Edge]:
        """The edges that may yet be given to a play."""
        return {*self._recent, *(edge for script in self._scripts if script.open for edge in script.edges)}

    def decide(self, heard_s: float, *, last: bool = False) -> list[Outcome]:
        """What can be said, given all edges up to `heard_s`. If this is the `last` time, no play is left waiting."""
        outcomes = []
        for script in self._scripts:
            if script.open and (last or heard_s >= script.due_s):
                for outcome in self._judge(script, heard_s, last):
                    outcomes.append(outcome)
                    if outcome.held:
                        script.open[outcome.play.key] = script.advice = outcome.problem
                    else:
                        del script.open[outcome.play.key]
        while self._recent and self._recent[0].at_s < heard_s - self._reach_s - LATEST_EDGE_S:
            self._recent.popleft()
        if outcomes:
            self._scripts = [script for script in self._scripts if script.open or script is self._current]
            self._taken.intersection_update(self.undecided())
        return outcomes

    def _begin(self, play: Play, since_s: float, timing: Timing | None) -> _Script:
        listening_s = self.listening_s if play.resumed else -inf
        self._scripts.append(script := _Script(play.key.run, since_s, timing, listening_s=listening_s))
        return script

    def _judge(self, script: _Script, heard_s: float, last: bool) -> list[Outcome]:
        final = script.plays[-1]
        latest_s = max([final.at_s, *(edge.at_s for edge in script.edges[-1:])]) + AT_ONCE_S
        end_s = latest_s + final.reach_s if script.stopped_s == inf else final.at_s + LATEST_EDGE_S
        over = last or heard_s >= end_s
        plays = script.plays if over else script.plays[: bisect_right(script.plays, heard_s, key=lambda p: p.at_s)]
        steps_s = (
            *(play.at_s for play in script.plays[len(plays) :][:1]),
            final.at_s + 0.3,
            final.at_s + LATEST_EDGE_S,
            end_s,
        )
        script.due_s = inf if over else min(step_s for step_s in steps_s if step_s > heard_s)
        if not plays:
            return []
        if script.rule is None and not over and script.weighed > _MEMORY and len(plays) < 1.125 * script.weighed:
            return _held(script, plays[script.weighed - 1 : -1], script.advice)  # a long run is weighed less often
        edges = [
            edge
            for edge in script.edges
            if edge.at_s <= heard_s and (edge in script.paired or edge not in self._taken)
            if script.rule is None or edge.device in script.devices
        ]
        evidence = Evidence(plays, edges, heard_s, script.stopped_s, script.listening_s, script.offset_s)
        if script.rule is not None:
            script.rule = (reading := Reading(evidence, script.rule)).recentred()
            return list(self._label(script, reading, over))
        script.weighed = len(plays)
        if clocks := free_running(evidence):
            edges = [edge for edge in edges if edge.device not in clocks]
            evidence = Evidence(plays, edges, heard_s, script.stopped_s, script.listening_s)
        reading, rivals = best_reading(evidence, script.timing)
        if reading and reading.matched >= LEAST_PLAYS + (not over) * max(reading.closed - reading.matched, 0):
            script.rule, script.offset_s = reading.rule, evidence.offset_s
            script.devices = {edges[edge].device for found in reading.found for edge in found}
            return list(self._label(script, reading, over))
        if reading and over and reading.matched == len(plays) == len(edges):
            return list(self._label(script, reading, over))
        if not edges and not clocks:
            missed = [
                play for play in plays if play.key in script.open and (over or play.at_s + LATEST_EDGE_S < heard_s)
            ]
            script.plays = script.plays[min(len(missed), len(script.plays) - 1) :]
            return [Outcome(play, None, "No onset edge came with it.") for play in missed]
        if not over and len(plays) <= LEAST_PLAYS + 2:
            return []
        return _held(script, plays if over else plays[:-1], _advice(rivals, bool(clocks), script.timing))

    def _label(self, script: _Script, reading: Reading, over: bool) -> Iterator[Outcome]:
        plays = reading.evidence.plays
        failing = reading.closed  # the newest plays that lack an edge wait, since the script's timing may have changed
        while failing and plays[failing - 1].key in script.open and not reading.edge_of(failing - 1)[0]:
            failing -= 1
        for position, play in enumerate(plays):
            if play.key not in script.open:
                continue
            if position >= reading.closed and not over:
                script.due_s = min(script.due_s, reading.slots[position][1])
                break
            edge, problem = reading.edge_of(position)
            if edge in self._taken:
                edge, problem = None, "Its edge is another play's."
            if edge:
                self._taken.add(edge)
                script.paired.add(edge)
            elif not over and (position >= failing or (reading.found[position] and len(plays) < _PATIENCE)):
                continue
            yield Outcome(play, edge, problem)
        if over or not failing or reading.closed - failing < LEAST_PLAYS:
            _forget_old(script, reading)
        else:
            self._start_afresh(script, failing)

    def _start_afresh(self, script: _Script, first: int) -> None:
        """Weigh the plays from this one on as those of another script."""
        plays = script.plays
        fresh = self._begin(plays[first], plays[first - 1].at_s - AT_ONCE_S, script.timing)
        fresh.plays, script.plays = plays[first:], plays[:first]
        fresh.open = {play.key: script.open.pop(play.key) for play in fresh.plays}
        fresh.edges = [edge for edge in script.edges if edge.at_s > fresh.since_s]
        fresh.stopped_s, self._current = script.stopped_s, fresh if script is self._current else self._current


def _forget_old(script: _Script, reading: Reading) -> None:
    spare = 0
    while spare < len(reading.slots) - _MEMORY and script.plays[spare].key not in script.open:
        spare += 1
    if spare:
        del script.plays[:spare]
        script.edges = [edge for edge in script.edges if edge.at_s > reading.slots[spare][0]]
        script.paired.intersection_update(script.edges)


def _continues(script: _Script, play: Play) -> bool:
    """Without a name for the run, a long silence is taken for the start of another script."""
    last, plays = script.plays[-1], script.plays
    if play.at_s < last.at_s:
        return False
    usual_s = last.at_s - plays[-2].at_s if len(plays) > 1 else inf
    return bool(play.key.run) or play.at_s - last.at_s < last.reach_s + 3 * usual_s


def _held(script: _Script, plays: list[Play], advice: str) -> list[Outcome]:
    return [Outcome(play, None, advice, held=True) for play in plays if script.open.get(play.key) == ""]


def _advice(readings: list[Reading], clock: bool, timing: Timing | None) -> str:
    """What would settle the plays that are held back."""
    if clock and not readings:
        return (
            "The trigger line ticks steadily whatever is played, as a Neuropixels sync wave does. "
            "Bring the stimulus's pulse to the spikes' stream, and give its line, as in line=2."
        )
    if len(readings) < 2:
        unlike = "" if timing is None else f" in the way declared ({timing})"
        return f"Too few edges keep time with `played`{unlike}. Check the trigger line."
    lags = " or ".join(_lag_text(reading.lag_s) for reading in readings[:2])
    if timing is not None:
        return f'Each onset could be {lags} its `played`. Give those seconds as "timing", negative for before.'
    return f"Each onset could be {lags} its `played`. {_DECLARE} A pause of ten seconds may settle it too."


def _lag_text(lag_s: float) -> str:
    return f"{abs(lag_s):.2f} s {'before' if lag_s < 0 else 'after'}"


def pair_all(plays: Sequence[Play], edges: Sequence[Edge], timing: Timing) -> list[Outcome]:
    """Pair a finished run anew, as if its script had declared `timing`."""
    pairing, outcomes = Pairing(timing), {}
    for event in sorted([*edges, *plays], key=lambda event: event.at_s):
        if isinstance(event, Edge):
            pairing.add(event)
        else:
            pairing.announce(replace(event, timing=timing))
        outcomes.update((outcome.play.key, outcome) for outcome in pairing.decide(event.at_s))
    outcomes.update((outcome.play.key, outcome) for outcome in pairing.decide(plays[-1].at_s + 60, last=True))
    return list(outcomes.values())


class CodedPairing:
    """Edges that name their stimulus need no timing: a `played` only confirms one, or contradicts it."""

    def __init__(self, timing: Timing | None = None) -> None:
        self._timing = timing
        self.edges: list[Edge] = []
        """Those that no play has claimed."""
        self.plays: list[Play] = []

    def decide(self, heard_s: float, *, last: bool = False) -> tuple[list[Outcome], list[Edge]]:
        """The outcomes that are certain, and the edges that they spoil."""
        outcomes, spoilt = [], []
        for play in list(self.plays):
            near = sorted(self._near(play), key=lambda edge: abs(edge.at_s - play.at_s))
            named = [edge for edge in near if edge.stimulus == play.stimulus]
            wait_s = min(abs(named[0].at_s - play.at_s) + 2 * AT_ONCE_S, 0.25) if named else LATEST_EDGE_S
            if heard_s < play.at_s + wait_s and not last:
                continue
            self.plays.remove(play)
            if named:
                used = [edge for edge in named if abs(edge.at_s - named[0].at_s) < 1.5 * AT_ONCE_S]
                problem = "Its code came more than once, so its onset is not known." if used[1:] else ""
            else:
                used = [edge for edge in near if all(edge.stimulus != other.stimulus for other in self.plays)][:1]
                said = f"The rig announced {play.stimulus!r}, but the code says {used[0].stimulus!r}." if used else ""
                problem = said or "No onset edge came with it."
            self.edges = [edge for edge in self.edges if edge not in used]
            outcomes.append(Outcome(play, None if problem else used[0], problem))
            spoilt += used if problem else []
        return outcomes, spoilt

    def _near(self, play: Play) -> list[Edge]:
        timing = self._timing if play.timing is None else play.timing
        start_s, stop_s = -play.reach_s, LATEST_EDGE_S
        if isinstance(timing, str):
            start_s, stop_s = (-0.1, stop_s) if timing == "start" else (start_s, AT_ONCE_S)
        elif timing is not None:
            start_s, stop_s = timing - 0.25, timing + 0.25
        return [edge for edge in self.edges if start_s <= edge.at_s - play.at_s <= stop_s]
