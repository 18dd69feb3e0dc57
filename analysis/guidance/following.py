"""Keeping a plan abreast of the trials, with the fits behind it made at once or on another thread."""

from __future__ import annotations

from concurrent.futures import Executor, Future
from dataclasses import dataclass

import numpy as np

from ...acquisition.space import MOST_PARAMETERS
from ...acquisition.stimuli import Stimuli
from ..features.recognition import parameters_of, shares_of
from ..model.growth import SpareRows
from ..model.stimulus_basis import StimulusBasis
from ..responses.data import ResponseData
from ..synthesis.ranking import Ranker
from . import constants
from .domain import Domain, keys_of
from .feature_planning import FeaturePlanner
from .history import History, HistoryKeeper
from .planning import Aim, Known, Planner, checkpoints
from .plans import Plan

_KEPT = 64
"""A rig may take turns among so many aims. The plan of one that was not asked for in so many trials is dropped."""


@dataclass
class _Followed:
    about: tuple[object, ...]
    """What it was made for. If any of that changes, it is of no use."""
    checkpoint: int
    plan: Plan | None
    trials: int
    """How many the plan has taken in."""


class Guide:
    """What guidance keeps from one suggestion to the next. All of it can be made anew from the trials.

    Attributes
    ----------
    executor : concurrent.futures.Executor, optional
        With one worker. If it is set, fits run there and no suggestion waits for them: until one is ready, the last
        plan goes on learning from each trial. Suggestions then depend on timing too.
    ranker : Ranker
        Serves `drive` once the pool has stimuli that were made for it.
    """

    def __init__(self, data: ResponseData) -> None:
        self.executor: Executor | None = None
        self._data, self._history, self._spare = data, HistoryKeeper(data), SpareRows()
        self.ranker = Ranker(data)
        self._stimuli: Stimuli | None = None
        self._planner: Planner | None = None
        self._feature_planner, self._pool = FeaturePlanner(), 0
        self._points = np.empty((0, 0))
        self._rows: dict[float, int] = {}
        self._followed: dict[object, _Followed] = {}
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

    def plan(self, aim: Aim, basis: StimulusBasis, listed: bool = False) -> Plan | None:
        """With every trial so far taken in. If `listed`, it holds every stimulus there is, and no other candidate."""
        history = self.history()
        listed = listed or not self._planner_for(aim)
        checkpoint = checkpoints(len(history), constants.FEATURE_OPENING if listed else constants.OPENING)[
            not (listed and len(aim.cells) == 1 and aim.goal != "iso")
        ]
        key = aim, listed
        last = self._followed.get(key)
        self._follow_stimuli(
            fully=not last or (last.checkpoint, last.about[:2]) != (checkpoint, (key, self._history.usable))
        )
        planner = (not listed and self._planner_for(aim)) or self._feature_planner
        about = key, self._history.usable, self._pool
        if self._coming and self._coming.done():
            coming, self._coming = self._coming, None
            self._followed[coming.result().about[0]] = coming.result()
        followed = self._followed.get(key)
        followed = followed if followed and followed.about == about else None
        if followed is None or (followed.checkpoint != checkpoint and not self._coming):
            known = self._known(history.first(checkpoint), basis)

            def planned() -> _Followed:
                return _Followed(about, checkpoint, planner.plan(aim, known), checkpoint)

            if self.executor is None or not checkpoint:
                followed = planned() if checkpoint else _Followed(about, 0, planner.unfitted(known), 0)
            else:
                self._coming = self._coming or self.executor.submit(planned)
                followed = followed or _Followed(about, -1, planner.unfitted(self._known(history, basis)), len(history))
        for trial in range(followed.trials, len(history)):
            row, totals = history.rows[trial], history.totals[trial] if history.usable[trial] else None
            followed.plan = followed.plan and followed.plan.told(row if listed else self.key_of(row), totals)
        followed.trials = len(history)
        recent = [(other, kept) for other, kept in self._followed.items() if kept.trials >= checkpoint - _KEPT]
        self._followed = dict([*(item for item in recent if item[0] != key), (key, followed)][-_KEPT:])
        return followed.plan

    def _planner_for(self, aim: Aim) -> Planner | None:
        """The one over parameters, where there is one and it serves this goal."""
        domain = self.domain
        return self._planner if domain and (domain.space or aim.goal != "iso") else None

    def _known(self, history: History, basis: StimulusBasis) -> Known:
        data = self._data
        trials = data.trials[: len(history)]
        return Known(history, self._points, trials, basis, data.units, data.settings, self._history.usable)

    def _follow_stimuli(self, fully: bool = False) -> None:
        """A list that has grown only a little keeps its plan, so the new stimuli are planned for from the next one."""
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
            had = len(self._stimuli or ())
            if not had < len(stimuli) <= 1.1 * had:
                self._pool += 1
            elif not fully:
                return
            parameters = () if stimuli.media or stimuli.features else parameters_of(stimuli)
            described = 0 < len(parameters) <= MOST_PARAMETERS
            self._points = shares_of(parameters if described else (), stimuli)
            self._planner = Planner(Domain(parameters, self._points, None, seed)) if described else None
        self._stimuli = stimuli
