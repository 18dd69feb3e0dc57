"""Every test that an experiment has started. None is ever dropped, and at most one runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

from ...acquisition.errors import InputError
from ...acquisition.iso_plans import IsoPlan
from ..guidance.suggesting import MOST_AT_ONCE, Suggestion
from ..model.base import Modelled
from ..responses.data import ResponseData, Units
from .planning import Request, live_plan, offline_plan, space_candidates
from .running import IsoTest


class Extendable(Modelled, Protocol):
    """What planning in a space needs of an `Experiment`."""

    def rebuilt(self) -> Extendable: ...

    def add_points(self, points: Any) -> None: ...


def proposed(experiment: Extendable, units: Units, request: Request, held_back: bool) -> IsoPlan:
    """A plan, for which nothing is changed. In a space it is chosen among the stimuli so far and new points."""
    data = experiment.data
    cells = data.unit_positions(units)
    if held_back:
        return offline_plan(experiment.model, cells, request)
    if not data.stimuli.space or request.allowed is not None or len(request.named) == request.size:
        return live_plan(experiment.model, cells, request)
    points, wider = space_candidates(data), experiment.rebuilt()
    if points:
        wider.add_points(points)
    plan = live_plan(wider.model, cells, request)
    names = {name: f"new-{number}" for number, name in enumerate(filter(points.__contains__, plan.stimuli), 1)}
    return replace(plan.with_stimuli_renamed(names), points={new: points[name] for name, new in names.items()})


class IsoTests:
    """A sequence of `IsoTest`, in the order started."""

    def __init__(self, data: ResponseData) -> None:
        self._data, self._tests = data, list[IsoTest]()

    def __len__(self) -> int:
        return len(self._tests)

    def __iter__(self) -> Iterator[IsoTest]:
        return iter(self._tests)

    def __getitem__(self, position: int) -> IsoTest:
        return self._tests[position]

    @property
    def plans(self) -> tuple[IsoPlan, ...]:
        return tuple(test.plan for test in self._tests)

    @property
    def latest(self) -> IsoTest | None:
        """The last live test, running or not, unless it was stopped."""
        return next((test for test in self._tests[::-1] if test.plan.stop is None), None)

    @property
    def running(self) -> IsoTest | None:
        return test if (test := self.latest) and test.outcome == "running" else None

    def restore(self, plans: Sequence[IsoPlan]) -> None:
        """Take stored plans in place of the present ones."""
        del self._tests[len(plans) :]
        for position, plan in enumerate(plans):
            if position < len(self._tests):
                self._tests[position].plan = plan
            else:
                self._tests.append(IsoTest(self._data, plan, position + 1))

    def start(self, plan: IsoPlan, experiment: Extendable, skipped: int = 0) -> IsoTest:
        """Start a proposed test on the trials after the next `skipped`, and stop any other that is live."""
        data, names = self._data, dict[str, str]()
        data.unit_positions(plan.units)
        for stimulus in set(plan.stimuli).difference(plan.points):
            data.stimuli.index(stimulus)
        for name in plan.points:
            names[name] = data.stimuli.free_id(set(names.values()))
        if names:
            experiment.add_points({names[name]: values for name, values in plan.points.items()})
        plan = replace(plan.with_stimuli_renamed(names), points={})
        if not plan.held_back:
            self._close()
            plan = replace(plan, first=len(data.trials) + skipped)
        self.restore((*self.plans, plan))
        return self._tests[-1]

    def stop(self) -> IsoTest:
        """End the running test now. It stays on the list."""
        if not (test := self.running):
            raise InputError("No test is running, so none can be stopped.")
        self._close()
        return test

    def suggestions(
        self,
        count: int,
        reference: str | None,
        allowed: Collection[str] | None,
        banned: Collection[str],
        pinned: Sequence[str],
        pending: Sequence[str],
    ) -> list[Suggestion]:
        """The first of `count` suggestions for the goal "iso", as far as the running test can make them."""
        if not (test := self.running) or reference not in (None, test.reference) or not 0 < count <= MOST_AT_ONCE:
            return []
        stimuli, plan = self._data.stimuli, test.plan
        barred, pins = set(_listed(banned)), _listed(pinned)
        permitted = None if allowed is None else set(_listed(allowed))
        for name in (*barred, *pins, *(permitted or ())):
            stimuli.index(name)

        def is_open(name: str) -> bool:
            return name not in barred and (permitted is None or name in permitted)

        reasons = [(name, "You pinned it.") for name in pins if is_open(name)][:count]
        for name, number in test.upcoming(count - len(reasons), [*_listed(pending), *dict(reasons)], is_open):
            role = "the reference" if name == plan.reference else "a match" if name in plan.matches else "a control"
            reasons.append((name, f"It is {role} in test {test.number}, round {number}."))
        return [Suggestion(name, reason, "iso", False, self._parameters(name)) for name, reason in reasons]

    def _parameters(self, name: str) -> dict[str, Any] | None:
        stimuli, at = self._data.stimuli, self._data.stimuli.positions[name]
        values = {key: column.item(at) for key, column in stimuli.parameters.items()}
        return {key: value for key, value in values.items() if value == value and value != ""}

    def _close(self) -> None:
        for test in self._tests:
            test.plan = test.plan.stopped(len(self._data.trials))


def _listed(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
