"""Picking stimuli one after another, each as if those before it had been played: from a list, or from a space."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.quantities import in_words
from ...acquisition.stimuli import BLANK
from ..model.base import ResponseModel
from .domain import keys_of
from .following import Guide
from .mapping import most_teaching
from .planning import Aim
from .plans import Plan, SpreadPlan

_FEWEST_CANDIDATES = 24
"""A plan is set aside if fewer than this many of its candidates, and under half of the open stimuli, are open."""
_DRAWS = 64
_MAPPING_INSTEAD = {
    "map": "",
    "drive": "No response stands out yet, so this maps instead. ",
    "boundary": "No border is known among these, so this maps instead. ",
    "iso": "No match can be predicted yet, so this maps instead. ",
}


class ListChooser:
    """Stimuli are their positions."""

    def __init__(
        self, model: ResponseModel, guide: Guide, aim: Aim, banned: set[int], allowed: list[int] | None
    ) -> None:
        self._model, self._guide, self._aim, self._stimuli = model, guide, aim, model.data.stimuli
        self._open = np.full(len(self._stimuli), allowed is None)
        self._open[allowed or []] = True
        self._open[list(banned)] = False
        if not self._open.any():
            raise InputError("No stimulus is both allowed and not banned. Allow more, or lift a ban.")
        self._last = [self._stimuli.positions[trial.stimulus] for trial in model.data.trials[-1:]]
        self._waiting: list[int] = []
        self._plans: dict[bool, tuple[Plan | None, int]] = {}

    def is_open(self, stimulus: int) -> bool:
        return bool(self._open[stimulus])

    def wait_for(self, stimulus: int) -> None:
        """Go on as if it had been played."""
        self._waiting.append(stimulus)

    def blank(self) -> int | None:
        position = self._stimuli.positions.get(BLANK)
        return position if position is not None and self._open[position] else None

    def random(self, rng: np.random.Generator) -> int:
        return int(rng.choice(np.flatnonzero(self._fresh())))

    def repeat(self, rng: np.random.Generator) -> int | None:
        """None: a list's stimuli come round again by themselves."""

    def best(self) -> tuple[int, str]:
        if self._aim.goal == "drive" and self._stimuli.recipes and not self._aim.in_turn:
            choices = np.flatnonzero(self._fresh())
            if found := self._guide.ranker.best(self._model.basis, self._aim.cells, choices, self._waiting):
                return found[0], f"Its expected response ranks {found[1] + 1} of {len(choices)}, and may be higher."
        fresh, domain, weights = self._fresh(), self._guide.domain, None
        choices = np.flatnonzero(fresh)
        for listed in (False, True) if domain and not domain.space else (True,):
            if listed and self._aim.goal == "map":
                break
            if isinstance(plan := self._plan(listed), SpreadPlan):
                weights = np.pad(plan.density**2, (0, len(fresh) - len(plan.density)), constant_values=1)
                break
            if plan and (usable := fresh[plan.candidates.keys]).sum() >= min(_FEWEST_CANDIDATES, len(choices) / 2):
                candidate = int(np.where(usable, plan.worth(), -np.inf).argmax())
                return int(plan.candidates.keys[candidate]), plan.reason(candidate)
        chosen, reason = most_teaching(self._model, self._aim.cells, choices, self._waiting, weights)
        return chosen, _MAPPING_INSTEAD[self._aim.goal] + reason

    def described(self, stimulus: int) -> tuple[str, dict[str, Any], str]:
        """Its id, its parameters, and the words that begin its reason."""
        name, data = self._stimuli.ids[stimulus], self._model.data
        columns = self._stimuli.parameters.items()
        values = {key: value for key, column in columns if (value := column.item(stimulus)) == value != ""}
        repeats = data.sums.repeats[data.sums.rows_of(stimulus).start].max(initial=0)
        times = round(float(repeats)) + self._waiting.count(stimulus)
        history = {0: "has not been played yet", 1: "was played once"}.get(times, f"was played {times} times")
        return name, values, f"{name} {history}."

    def _plan(self, listed: bool) -> Plan | None:
        """That over parameters has only some candidates, so the `listed` one stands in where too few are open."""
        plan, told = self._plans.get(listed) or (self._guide.plan(self._aim, self._model.basis, listed), 0)
        for stimulus in self._waiting[told:]:
            plan = plan and plan.told(stimulus)
        self._plans[listed] = plan, len(self._waiting)
        return plan

    def _fresh(self) -> np.ndarray:
        """(stimulus,) the open ones but the latest, since a stimulus played twice in a row would adapt the cell."""
        recent, fresh = self._last + self._waiting, self._open.copy()
        fresh[recent] = False
        if not fresh.any():
            fresh = self._open.copy()
            fresh[recent[-1]] = self._open.sum() == 1 and self._open[recent[-1]]
        return fresh


class SpaceChooser:
    """Stimuli are their positions. New points take those that follow the experiment's own."""

    def __init__(self, model: ResponseModel, guide: Guide, aim: Aim, banned: set[int]) -> None:
        self._guide, self._aim, self._banned, self._stimuli = guide, aim, banned, model.data.stimuli
        assert self._stimuli.space
        self._space = self._stimuli.space
        self._recent = [self._stimuli.positions[trial.stimulus] for trial in model.data.trials[-1:]]
        self._new: dict[float, tuple[int, np.ndarray]] = {}
        self._names: dict[int, str] = {}
        plan = guide.plan(aim, model.basis)
        assert isinstance(plan, Plan)
        self._plan = plan

    def is_open(self, stimulus: int) -> bool:
        return stimulus not in self._banned

    def wait_for(self, stimulus: int) -> None:
        """Go on as if it had been played."""
        self._recent.append(stimulus)
        self._plan = self._plan.told(float(keys_of(self._point(stimulus)[None])[0]))

    def blank(self) -> int | None:
        position = self._position(np.full(len(self._space.parameters), np.nan))
        return None if position in self._banned else position

    def random(self, rng: np.random.Generator) -> int:
        for _ in range(_DRAWS):
            if (position := self._position(self._space.sample(1, rng)[0])) not in {*self._banned, *self._recent[-1:]}:
                return position
        return self.best()[0]

    def repeat(self, rng: np.random.Generator) -> int | None:
        """An earlier trial's stimulus, whatever the response was, so that repeats give an unbiased measure of noise."""
        rows, avoided = self._guide.history().rows, {*self._banned, *self._recent, self._stimuli.positions.get(BLANK)}
        drawn = rng.choice(rows, _DRAWS).tolist() if len(rows) else []
        return next((row for row in drawn if row not in avoided), None)

    def best(self) -> tuple[int, str]:
        plan, worth = self._plan, self._plan.worth()
        assert plan.candidates.points is not None
        for avoided in ({*self._banned, *self._recent}, {*self._banned, *self._recent[-1:]}, self._banned):
            left = worth.astype(float)
            while left[candidate := int(left.argmax())] > -np.inf:
                if (position := self._position(plan.candidates.points[candidate])) not in avoided:
                    return position, plan.reason(candidate)
                left[candidate] = -np.inf
        raise InputError("Every stimulus that the space offers is banned. Lift a ban.")

    def described(self, stimulus: int) -> tuple[str, dict[str, Any], str]:
        """Its id, its parameters, and the words that begin its reason."""
        stimuli = self._stimuli
        if stimulus < len(stimuli):
            name, values = (
                stimuli.ids[stimulus],
                {key: stimuli.parameters[key].item(stimulus) for key in self._space.names},
            )
        elif np.isnan(point := self._point(stimulus)).all():
            name, values = BLANK, {}
        else:
            name = self._names[stimulus] = self._names.get(stimulus) or stimuli.free_id(self._names.values())
            values = {key: column.item() for key, column in self._space.values(point[None]).items()}
        if name == BLANK:
            return name, {}, ""
        shown = in_words(self._space.parameters, values)
        return name, values, f"{name}: {', '.join(shown[:4])}{', …' * (len(shown) > 4)}."

    def _point(self, stimulus: int) -> np.ndarray:
        if stimulus < len(self._stimuli):
            return self._guide.points[stimulus]
        return next(point for position, point in self._new.values() if position == stimulus)

    def _position(self, point: np.ndarray) -> int:
        key = float(keys_of(point[None])[0])
        if (row := self._guide.row_of(key)) is not None:
            return row
        return self._new.setdefault(key, (len(self._stimuli) + len(self._new), point))[0]
