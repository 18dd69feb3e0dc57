"""Keeping a plan abreast of the trials, with the fits behind it made at once or on another thread."""

from __future__ import annotations

from concurrent.futures import Executor, Future
from dataclasses import dataclass

import numpy as np

from ...acquisition.stimuli import Stimuli
from ..features.recognition import parameters_of, shares_of
from ..model.growth import SpareRows
from ..responses.data import ResponseData
from .domain import Domain, keys_of
from .history import History, HistoryKeeper
from .planning import Aim, Known, Planner, checkpoints
from .plans import Plan

MOST_PARAMETERS = 12
"""A list with more than this is guided by its features."""


@dataclass
class _Followed:
    about: tuple[Aim, frozenset[int], Planner]
    checkpoint: int
    plan: Plan
    trials: int
    """How many the plan has taken in."""


class Guide:
    """What guidance over parameters keeps from one suggestion to the next. All of it can be made anew from the trials.

    Attributes
    ----------
    executor : concurrent.futures.Executor, optional
        With one worker. If it is set, fits run there and no suggestion waits for them: until one is ready, the last
        plan goes on learning from each trial. Suggestions then depend on timing too.
    """

    def __init__(self, data: ResponseData) -> None:
        self.executor: Executor | None = None
        self._data, self._history, self._spare = data, HistoryKeeper(data), SpareRows()
        self._stimuli: Stimuli | None = None
        self._planner: Planner | None = None
        self._points = np.empty((0, 0))
        self._rows: dict[float, int] = {}
        self._followed: _Followed | None = None
        self._coming: Future[_Followed] | None = None

    @property
    def domain(self) -> Domain | None:
        """None unless the stimuli are a space, or a list that a few parameters describe."""
        self._follow_stimuli()
        return self._planner and self._planner.domain

    @property
    def points(self) -> np.ndarray:
        """(stimulus, parameter) shares."""
        self._follow_stimuli()
        return self._points

    def row_of(self, key: float) -> int | None:
        """In a space, the position of the stimulus whose point has this key."""
        self._follow_stimuli()
        return self._rows.get(key)

    def key_of(self, row: int) -> float:
        """A stimulus's key among a plan's candidates."""
        return float(keys_of(self.points[row : row + 1])[0]) if self._data.stimuli.space else row

    def history(self) -> History:
        return self._history.current()

    def plan(self, aim: Aim) -> Plan:
        """With every trial so far taken in. There must be a `domain`."""
        self._follow_stimuli()
        assert self._planner
        history, planner = self.history(), self._planner
        about, checkpoint = (aim, self._data.excluded_trials, planner), checkpoints(len(history))[1]
        if self._coming and self._coming.done():
            coming, self._coming = self._coming, None
            self._followed = coming.result()
        followed = self._followed if self._followed and self._followed.about == about else None
        if followed is None or (followed.checkpoint != checkpoint and not self._coming):
            known = self._known(history.first(checkpoint))

            def planned() -> _Followed:
                return _Followed(about, checkpoint, planner.plan(aim, known), checkpoint)

            if self.executor is None or not checkpoint:
                followed = planned() if checkpoint else _Followed(about, 0, planner.spread(known), 0)
            else:
                self._coming = self._coming or self.executor.submit(planned)
                followed = followed or _Followed(about, -1, planner.spread(self._known(history)), len(history))
        for trial in range(followed.trials, len(history)):
            totals = history.totals[trial] if history.usable[trial] else None
            followed.plan = self.after(followed.plan, self.key_of(history.rows[trial]), totals)
        followed.trials, self._followed = len(history), followed
        return followed.plan

    @staticmethod
    def after(plan: Plan, key: float, totals: np.ndarray | None = None) -> Plan:
        """The plan after a trial. One that is not among its candidates waits for the next plan."""
        found = np.flatnonzero(plan.candidates.keys == key)
        return plan.after(int(found[0]), totals) if len(found) else plan

    def _known(self, history: History) -> Known:
        data = self._data
        window_s = None if data.sums.edges_s is None else float(np.ptp(data.sums.edges_s))
        return Known(history, self._points, data.stimuli.ids, data.units, window_s, data.excluded_trials)

    def _follow_stimuli(self) -> None:
        stimuli, seed = self._data.stimuli, self._data.settings.seed
        if stimuli is self._stimuli:
            return
        if space := stimuli.space:
            if self._planner is None:
                self._planner, self._points = Planner(Domain.of_space(space, seed)), np.empty((0, len(space.names)))
            had = len(self._points)
            more = space.points_of({name: stimuli.parameters[name][had:] for name in space.names})
            self._points = self._spare.joined("points", self._points, more)
            self._rows |= {key: row for row, key in enumerate(keys_of(more).tolist(), had)}
        else:
            parameters = () if stimuli.media or stimuli.features else parameters_of(stimuli)
            described = 0 < len(parameters) <= MOST_PARAMETERS
            self._points = shares_of(parameters if described else (), stimuli)
            self._planner = Planner(Domain(parameters, self._points, None, seed)) if described else None
        self._stimuli = stimuli
