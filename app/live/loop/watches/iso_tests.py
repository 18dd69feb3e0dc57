"""Iso-response tests in the live loop: stored before they begin, served as the goal, and announced when they end."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from math import isfinite
from typing import Any

from .....acquisition import InputError
from .....acquisition.iso_plans import IsoPlan, plans_to_json
from .....acquisition.progress import Progress, no_progress
from .....analysis import Experiment, Suggestion
from .....analysis.equivalence.running import IsoResult
from .... import iso_wording as words
from ... import messages as m
from ... import steering
from ...rig_server.protocol import TestRequest
from ..run import Run


def proposal(
    experiment: Experiment,
    units: Sequence[str],
    reference: str | None,
    margin: float,
    guidance: m.GuidanceState,
    held_back: bool = False,
    progress: Progress = no_progress,
    **options: Any,
) -> IsoPlan:
    """A plan among the stimuli that may be played. `options` are those of `Experiment.start_test`."""
    limits = {"allowed": guidance.allowed, "banned": guidance.banned, "held_back": held_back}
    return experiment.propose_test(units, reference, margin=margin, **limits, **options)


class IsoTestWatch:
    """Starts, stops and follows the tests of a run. A test takes over the goal, and gives it back when it ends."""

    def __init__(self, run: Run, planned: m.PlannedTest | None = None) -> None:
        self._run = run
        self.plans = run.model.experiment.tests.plans
        self._planned = planned
        if planned and planned.reference is not None:
            run.stimuli.index(planned.reference)
        self._goal_before: dict[str, Any] | None = run.journal.state("goal_before_test", None)
        self._basis: object = None
        self._answer: Future[IsoResult | None] | None = None
        self._proposal: Future[IsoPlan] | None = None
        self._last: IsoResult | None = None

    @property
    def unfinished(self) -> bool:
        """Whether a test is still to be started, or has the goal."""
        return bool(self._planned or (self._goal_before and self._run.guidance.goal == "iso"))

    def propose(self, units: Sequence[str], reference: str | None, margin: float, **options: Any) -> Future[IsoPlan]:
        guidance = self._run.guidance
        return self._run.model.later(lambda model: proposal(model, units, reference, margin, guidance, **options))

    def answer(self, request: TestRequest) -> dict[str, Any] | None:
        """Start or stop a test for a rig. A request that is sent again after a broken connection changes nothing."""
        live = [plan for plan in self.plans if plan.stop is None]
        if not request.units:
            if live:
                self._stop()
        elif not (live and live[0].first >= self._run.trials and _is_asked_for(live[0], request)):
            options = {
                name: value for name in ("matches", "controls", "most_trials") if (value := getattr(request, name))
            }
            self.start(self.propose(request.units, request.reference, request.margin, **options).result())
        return self.described(patient=True)

    def start(self, plan: IsoPlan) -> None:
        """The plan is on disk before any of its stimuli is suggested. Plays that are still open do not count."""
        run = self._run
        with run.lock:
            run.check_units(plan.units)
            if barred := sorted(run.guidance.banned.intersection(plan.stimuli)):
                raise InputError(f"{barred[0]} is banned, and the test would play it. Propose the test again.")
            points = run.kept([Suggestion(name, "", parameters=dict(values)) for name, values in plan.points.items()])
            names = {name: point.stimulus for name, point in zip(plan.points, points, strict=True)}
            plan = replace(plan.with_stimuli_renamed(names), points={})
            for stimulus in plan.stimuli:
                run.stimuli.index(stimulus)
            plans, guidance, before = self.plans, run.guidance, self._goal_before
            if not plan.held_back:
                plans = tuple(earlier.stopped(run.trials) for earlier in plans)
                plan, before = replace(plan, first=run.trials + len(run.pending)), before or steering.to_json(guidance)
                guidance = replace(guidance, goal="iso", units=plan.units, reference=plan.reference)
                guidance = replace(guidance, level=None, in_turn=False)
            text = " ".join([f"Test {len(plans) + 1} started. {words.prediction(plan)}", *plan.cautions])
            self._save((*plans, plan), guidance, before, text)

    def stop(self) -> None:
        if not any(plan.stop is None for plan in self.plans):
            raise InputError("No test is running, so none can be stopped.")
        self._stop()

    def check(self, wait_s: float | None = 0.0) -> None:
        """Start a planned test that is due, and wind up one that has ended. It waits for the model only if told to."""
        self._start_planned()
        if not self.plans:
            return
        run = self._run
        with run.lock:
            self._take_answer()
            basis = run.trials, self.plans, run.model.experiment.excluded_trials
            if basis != self._basis and (wait_s != 0 or not self._answer):
                self._basis, self._answer = basis, run.model.later(_last_live)
            answer = self._answer
        if answer and wait_s != 0:
            wait([answer], wait_s)
            with run.lock:
                self._take_answer()

    def described(self, patient: bool = False) -> dict[str, Any] | None:
        """The last live test, for a rig. Unless `patient`, it is as last seen if the model misses the deadline."""
        self.check(None if patient else self._run.deadline_s)
        live = [(number, plan) for number, plan in enumerate(self.plans, 1) if not plan.held_back]
        if not live:
            return None
        (number, plan), last = live[-1], self._last
        result = last if last and last.number == number else None
        matches = [vars(match) for match in result.results] if result else [{"stimulus": name} for name in plan.matches]
        unknown = {"outcome": "running", "distance": None, "low": 0.0, "high": None}
        return {
            "number": number,
            "outcome": result.outcome if result else "running",
            "why": result.why if result else "",
            "cautions": list(plan.cautions),
            "trials": result.trials if result else 0,
            "matches": [unknown | {key: value for key, value in match.items() if _known(value)} for match in matches],
        } | {name: getattr(plan, name) for name in _DESCRIBED}

    def _take_answer(self) -> None:
        if not (answer := self._answer) or not answer.done():
            return
        self._answer = None
        if (result := answer.result()) and result.plan == self.plans[result.number - 1]:
            told, self._last = self._last and self._last.why, result
            if result.outcome == "running" and result.why not in ("", told) and self.unfinished:
                self._run.journal.jot("warning", text := f"Test {result.number} gets no further. {result.why}")
                self._run.notices.tell(m.Notice(text, "warning"))
        last = self._last
        if last and last.outcome != "running" and self._goal_before and not self._live_after(last.number):
            self._wind_up(last, self._goal_before)

    def _live_after(self, number: int) -> bool:
        return any(not plan.held_back for plan in self.plans[number:])

    def _stop(self) -> None:
        with self._run.lock:
            plans = tuple(plan.stopped(self._run.trials) for plan in self.plans)
            self._save(
                plans, self._run.guidance, self._goal_before, f"Stopped the test after trial {self._run.trials:,}."
            )

    def _start_planned(self) -> None:
        planned = self._planned
        if not planned or self._run.trials < planned.after:
            return
        with self._run.lock:
            if self._planned and any({*plan.units} == {*planned.units} for plan in self.plans):  # it was resumed
                self._planned = None
            elif self._planned and not self._proposal:
                self._proposal = self.propose(planned.units, planned.reference, 0.5)
            elif self._planned and self._proposal and self._proposal.done():
                try:
                    self.start(self._proposal.result())
                except InputError as error:
                    self._run.notices.report(error, "The test was not started. ")
                finally:
                    self._planned = None

    def _wind_up(self, result: IsoResult, before: dict[str, Any]) -> None:
        guidance, earlier = self._run.guidance, steering.from_json(before)
        if (guidance.goal, guidance.reference) == ("iso", result.plan.reference):
            guidance = replace(guidance, **{name: getattr(earlier, name) for name in _GOAL})
        found = "; ".join(f"{match.stimulus} {match.outcome}, {words.interval(match)}" for match in result.results)
        self._save(self.plans, guidance, None, f"{words.headline(result)} {found}. The goal is {guidance.goal}.")

    def _save(self, plans: tuple[IsoPlan, ...], guidance: m.GuidanceState, before: Any, text: str) -> None:
        run = self._run
        state = {"tests": plans_to_json(plans), "guidance": steering.to_json(guidance), "goal_before_test": before}
        run.journal.save(state, log=("guidance", text))
        run.model.change(lambda experiment: experiment.tests.restore(plans))
        self.plans, run.guidance, self._goal_before = plans, guidance, before
        run.notices.tell(m.Notice(text, "info"))


_GOAL = ("goal", "units", "reference", "level", "in_turn")
_DESCRIBED = ("units", "reference", "controls", "margin", "trials_needed", "most_trials")


def _is_asked_for(plan: IsoPlan, request: TestRequest) -> bool:
    named = [(request.matches or 3, plan.matches), (request.controls or plan.controls, plan.controls)]
    return (
        (plan.units, plan.margin) == (request.units, request.margin)
        and request.reference in (None, plan.reference)
        and (request.most_trials or plan.most_trials) // len(plan.stimuli) == plan.most_rounds
        and all(asked in (chosen, len(chosen)) for asked, chosen in named)
    )


def _last_live(experiment: Experiment) -> IsoResult | None:
    return next((test.result() for test in list(experiment.tests)[::-1] if not test.plan.held_back), None)


def _known(value: object) -> bool:
    return not isinstance(value, float) or isfinite(value)
