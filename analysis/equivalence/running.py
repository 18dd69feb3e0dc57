"""A test under way: its rounds are found among the experiment's trials, so nothing but its plan need be stored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ...acquisition.errors import some
from ...acquisition.iso_plans import IsoPlan
from ...acquisition.trials import Trial
from ..responses.data import ResponseData
from .order import in_blocks, is_patterned
from .sequential import FEWEST_ROUNDS, LEAST_SPIKES, first_look, look

Outcome = Literal["running", "confirmed", "refuted", "undecided"]
_LONGEST_ROUND = 6
"""A trial is not compared with those that come more than so many rounds' worth of trials later."""
_MOST_WASTE = 4
"""A test gives up once its stimuli were played so many times as often as its limit allows."""
_STALLED = 2 * _LONGEST_ROUND
"""A test that has finished no round in so many rounds' worth of trials says why."""
_PATIENCE = 20
"""The rounds after which a test may end because nothing can come of it."""


@dataclass(frozen=True)
class MatchResult:
    """How far a match lies from the reference, as a share of the controls' distance.

    Attributes
    ----------
    stimulus : str
    outcome : {"running", "confirmed", "refuted", "undecided"}
    distance : float
        NaN until there is an estimate.
    low, high : float
        A 95% interval that holds however often it is looked at. `high` is infinite until there is a bound.
    """

    stimulus: str
    outcome: Outcome
    distance: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class IsoResult:
    """A test as it stands."""

    number: int
    """From 1, in the order started."""
    plan: IsoPlan
    outcome: Outcome
    why: str
    """Why it is undecided, or is running and gets no further. Otherwise empty."""
    results: tuple[MatchResult, ...]
    positions: np.ndarray
    """(round, stimulus) the trials that count, with the stimuli in the plan's order."""
    responses: np.ndarray
    """(round, stimulus, cell, part) counts or values."""
    course: np.ndarray
    """(round, 3, match) each distance with its lower and upper bound, after each round."""
    clearest: int
    """The cell whose responses to the controls differ most from those to the reference."""
    spikes: np.ndarray
    """(spike, 3) that cell's spikes in those trials: the round, the stimulus and the time from onset."""

    @property
    def trials(self) -> int:
        return self.positions.size


@dataclass
class _Rounds:
    """What has been read of the trials so far."""

    basis: tuple
    position: int
    open: dict[str, tuple[int, np.ndarray]] = field(default_factory=dict)
    played: int = 0
    positions: list[list[int]] = field(default_factory=list)
    responses: list[list[np.ndarray]] = field(default_factory=list)
    course: list[np.ndarray] = field(default_factory=list)
    ended: str | None = None
    """Why, if nothing was decided."""
    disorder: str = ""
    """What is wrong with the order of the trials. While anything is, no outcome is given."""
    result: IsoResult | None = None


class IsoTest:
    """An iso-response test, as `Experiment.start_test` gives it. It follows the experiment's trials by itself.

    Attributes
    ----------
    plan : IsoPlan
        The frozen prediction.
    number : int
        From 1, in the order started.
    """

    def __init__(self, data: ResponseData, plan: IsoPlan, number: int) -> None:
        self._data, self.plan, self.number = data, plan, number
        self._read = _Rounds((), 0)

    @property
    def reference(self) -> str:
        return self.plan.reference

    @property
    def matches(self) -> tuple[str, ...]:
        return self.plan.matches

    @property
    def controls(self) -> tuple[str, ...]:
        return self.plan.controls

    @property
    def trials_needed(self) -> int:
        """About how many trials confirm the matches if they are true, as predicted beforehand."""
        return self.plan.trials_needed

    @property
    def trials(self) -> int:
        """How many trials count so far: those of whole rounds."""
        return len(self._rounds().positions) * len(self.plan.stimuli)

    @property
    def outcome(self) -> Outcome:
        """Confirmed if every match lies within the margin, and refuted if any lies beyond it."""
        if self._rounds().ended is None:
            return "running"
        outcomes = set(self.outcomes.values())
        return "refuted" if "refuted" in outcomes else "confirmed" if outcomes == {"confirmed"} else "undecided"

    @property
    def outcomes(self) -> dict[str, Outcome]:
        """Each match's own outcome, by its id."""
        return {found.stimulus: found.outcome for found in self.results}

    @property
    def results(self) -> tuple[MatchResult, ...]:
        """Each match's outcome, distance and bounds."""
        read, margin = self._rounds(), self.plan.margin
        open_outcome = "running" if read.ended is None else "undecided"
        latest = (read.course[-1] if read.course else self._unknown()).T.tolist()

        def outcome(low: float, high: float) -> Outcome:
            found = "refuted" if low >= margin else "confirmed" if high <= margin else open_outcome
            return open_outcome if read.disorder else found

        return tuple(
            MatchResult(name, outcome(low, high), far, low, high)
            for name, (far, low, high) in zip(self.plan.matches, latest, strict=True)
        )

    def result(self) -> IsoResult:
        """All there is to show of it now. It is the same object until something changes."""
        read, plan, outcome = self._rounds(), self.plan, self.outcome
        why = self._stall(read) if read.ended is None else read.ended * (outcome == "undecided")
        why = " ".join(filter(None, [read.disorder, why]))
        if read.result and (read.result.trials, read.result.outcome, read.result.why) == (self.trials, outcome, why):
            return read.result
        positions = np.array(read.positions, int).reshape(-1, len(plan.stimuli))
        responses = np.array(read.responses) if read.responses else np.zeros((*positions.shape, len(plan.units), 1))
        totals = responses.sum((0, 3))
        change = np.abs(totals[-len(plan.controls) :] - totals[0]).sum(0) / np.sqrt(np.abs(totals).sum(0) + 1e-300)
        course = np.array(read.course).reshape(-1, 3, len(plan.matches))
        clearest = int(change.argmax())
        spikes = self._spikes(positions, plan.units[clearest])
        read.result = IsoResult(
            self.number, plan, outcome, why, self.results, positions, responses, course, clearest, spikes
        )
        return read.result

    def upcoming(self, count: int, waiting: Sequence[str], is_open: Callable[[str], bool]) -> list[tuple[str, int]]:
        """Up to `count` stimuli to play after those `waiting`, each with its round. Fewer if one is not open."""
        read, stimuli, trials = self._rounds(), self.plan.stimuli, self._data.trials
        number, done, chosen = len(read.positions), set(read.open), []
        last, waiting = trials[-1].stimulus if trials else "", list(waiting)
        while len(chosen) < count:
            if waiting:
                last = waiting.pop(0)
            else:
                order = np.random.default_rng([self._data.settings.seed, self.plan.first, number]).permutation(
                    len(stimuli)
                )
                left = [stimuli[at] for at in order if stimuli[at] not in done and is_open(stimuli[at])]
                if not left:
                    break
                last = left[left[0] == last and len(left) > 1]
                chosen.append((last, number + 1))
            done |= {last}.intersection(stimuli)
            if len(done) == len(stimuli):
                number, done = number + 1, set()
        return chosen

    def _stall(self, read: _Rounds) -> str:
        """Why no round has been finished for a long time, if that is so."""
        data, plan = self._data, self.plan
        since = read.position - _STALLED * len(plan.stimuli)
        if since < (max(read.positions[-1]) if read.positions else plan.first):
            return ""
        latest = {data.trials[position].stimulus: position for position in range(since, read.position)}
        played = [latest[name] for name in plan.stimuli if name in latest]
        if not (uncounted := [position for position in played if self._response(position) is None]):
            return "Its stimuli are not being played in turn. They are suggested only for the goal iso, and if allowed."
        if (position := max(uncounted)) in data.excluded_trials:
            return "Its trials are excluded, so they do not count."
        if not data.counts(position):
            levels = some([f"{name} {level}" for name, level in data.conditions.reference.items()])
            return f"Its trials do not count, since it uses only those with {levels}."
        return "Its trials do not count, since they miss one of its cells or part of its window."

    def _rounds(self) -> _Rounds:
        data, plan = self._data, self.plan
        if self._read.basis != (basis := (plan, data.excluded_trials, data.conditions.reference)):
            self._read = _Rounds(basis, plan.first)
            if plan.held_back:
                self._read_held_back(self._read)
        read, stop = self._read, len(data.trials) if plan.stop is None else min(plan.stop, len(data.trials))
        while read.ended is None and read.position < stop:
            self._take(read, read.position)
            read.position += 1
        if read.ended is None and plan.stop is not None and read.position >= plan.stop:
            absent = not set(plan.units).issubset(data.units)
            read.ended = "Its cells are not in this recording." if absent else "It was stopped before a decision."
        return read

    def _take(self, read: _Rounds, position: int) -> None:
        """A stimulus's first trial in a round counts. Any further one has no partners close in time, and does not."""
        stimuli, stimulus = self.plan.stimuli, self._data.trials[position].stimulus
        oldest = position - _LONGEST_ROUND * len(stimuli)
        read.open = {name: entry for name, entry in read.open.items() if entry[0] > oldest}
        if stimulus not in stimuli:
            return
        read.played += 1
        if stimulus not in read.open and (response := self._response(position)) is not None:
            read.open[stimulus] = position, response
        if len(read.open) == len(stimuli):
            entries, read.open = [read.open[name] for name in stimuli], {}
            self._close(read, entries)
        elif read.played >= _MOST_WASTE * self.plan.most_trials:
            read.ended = "Too few of its trials counted: its cells were not recorded, or its rounds were not finished."

    def _read_held_back(self, read: _Rounds) -> None:
        repeats: dict[str, list[tuple[int, np.ndarray]]] = {name: [] for name in self.plan.stimuli}
        for position in self.plan.held_back:
            if (response := self._response(position)) is not None:
                repeats[self._data.trials[position].stimulus].append((position, response))
        for entries in zip(*repeats.values(), strict=False):
            if read.ended is None:
                self._close(read, entries)
        read.ended = "The held-back repeats were used up." if read.ended is None else read.ended

    def _response(self, position: int) -> np.ndarray | None:
        """(cell, part), or None if the trial does not count."""
        trial, plan = self._data.trials[position], self.plan
        if not self._data.counts(position) or (columns := _columns(trial, plan.units)) is None:
            return None
        if trial.values is not None:
            return trial.values[columns, None].astype(float)
        edges_s = plan.edges_s or self._data.settings.span_s
        if trial.observed_s and (edges_s[0] < trial.observed_s[0] - 1e-6 or edges_s[-1] > trial.observed_s[1] + 1e-6):
            return None
        spikes = trial.between(edges_s[0], edges_s[-1])
        parts = np.searchsorted(edges_s[1:-1], spikes.times_s, "right")
        return np.array([np.bincount(parts[spikes.unit == at], minlength=len(edges_s) - 1) for at in columns], float)

    def _close(self, read: _Rounds, entries: Sequence[tuple[int, np.ndarray]]) -> None:
        """Take a whole round, look, and end the test if it is time to."""
        plan = self.plan
        read.positions.append([position for position, _ in entries])
        read.responses.append([response for _, response in entries])
        rounds, before = len(read.positions), read.course[-1] if read.course else self._unknown()
        if rounds < max(first_look(plan.most_rounds), FEWEST_ROUNDS):
            read.course.append(before)
            return
        responses, read.disorder = np.array(read.responses), self._disorder(np.array(read.positions))
        kinds = np.repeat(plan.kinds, responses.shape[-1]).tolist()
        found = look(
            responses.reshape(rounds, len(entries), -1), kinds, len(plan.matches), plan.margin, plan.most_rounds
        )
        silent = _is_silent(responses[:, 0], plan.kinds)
        high = np.full(len(plan.matches), np.inf) if silent else found.high
        narrowed = np.array([np.maximum(before[1], found.low), np.minimum(before[2], high)])
        low, high = np.where(narrowed[0] < narrowed[1], narrowed, (found.low, high))  # bounds at odds: start afresh
        read.course.append(np.array([found.distance[: len(plan.matches)], low, high]))
        refuted, confirmed = low >= plan.margin, high <= plan.margin
        overdue = rounds >= max(min(plan.rounds_needed, plan.most_rounds // 2), min(_PATIENCE, plan.most_rounds))
        if (refuted | confirmed).all() or (refuted.any() and overdue):
            read.ended = ""
        elif silent and rounds >= min(_PATIENCE, plan.most_rounds):
            read.ended = "The reference evoked almost no response, and silence confirms nothing."
        elif overdue and found.separation < 2:
            read.ended = "The controls did not clearly differ from the reference."
        elif rounds >= plan.most_rounds:
            read.ended = "The held-back repeats were used up." if plan.held_back else "It reached its limit of trials."

    def _disorder(self, positions: np.ndarray) -> str:
        consequence = "so drift or adaptation could have made any outcome"
        if (positions[1:].min(1) > positions[:-1].max(1)).all():
            return is_patterned(positions) * (
                f"The stimuli came in a fixed or partly fixed order, {consequence}. Play them as they are suggested."
            )
        timed = len({self._data.trials[position].played_s for position in positions[0]}) > 1
        return f"Each stimulus's repeats were played together, {consequence}." * (timed and in_blocks(positions))

    def _spikes(self, positions: np.ndarray, unit: str) -> np.ndarray:
        start_s, *_, stop_s = self.plan.edges_s or self._data.settings.span_s
        found, around_s = [np.empty((0, 3))], (stop_s - start_s) / 4
        for place, position in np.ndenumerate(positions):
            if (trial := self._data.trials[position]).spikes is not None:
                spikes = trial.between(start_s - around_s, stop_s + around_s)
                times_s = spikes.times_s[spikes.unit == trial.units.index(unit)]
                found.append(np.column_stack([np.tile(place, (len(times_s), 1)), times_s]))
        return np.concatenate(found)

    def _unknown(self) -> np.ndarray:
        return np.repeat([[np.nan], [0], [np.inf]], len(self.plan.matches), 1)


def _columns(trial: Trial, units: Sequence[str]) -> list[int] | None:
    """Where some units stand in a trial, or None unless it recorded them all."""
    try:
        columns = [trial.units.index(unit) for unit in units]
    except ValueError:
        return None
    return columns if trial.recorded is None or trial.recorded[columns].all() else None


def _is_silent(reference: np.ndarray, kinds: Sequence[str]) -> bool:
    """Given the reference's (round, cell, part) responses."""
    return bool(reference.sum() < LEAST_SPIKES * len(reference) if set(kinds) == {"counts"} else not reference.any())
