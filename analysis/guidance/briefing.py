"""The slow work of guidance that rests on the full model: matches in any list, and cells and borders among features.

It fits a copy of the data that only it touches, so it may run on a thread of its own.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from ..features import durations_s
from ..geometry.matches import expected_distances
from ..geometry.partitions import threshold
from ..model.fitting import CellModels
from ..model.posterior import Posterior
from ..responses.data import ResponseData
from . import constants
from .groups import Turns, fair_blend, focus, tuned_cells
from .history import Blend
from .planning import Aim, Known
from .plans import Candidates, MatchPlan
from .screening import Screen, screen


@dataclass(frozen=True, eq=False)
class Briefing:
    """What the quick goals need to know of the cells' posteriors. Without a `blend`, no cell is known to be tuned."""

    blend: Blend | None = None
    above: np.ndarray | None = None
    """(row,) the probability that the response lies above the border."""
    near: np.ndarray | None = None
    """(row,) from 0 to 1, how much doubt about the border lies there."""


class Briefer:
    """Follows the trials with a model of its own."""

    def __init__(self) -> None:
        self._model: CellModels | None = None
        self._usable: object = None
        self._turns: dict[Aim, Turns] = {}

    def unfitted(self, known: Known) -> Briefing:
        return Briefing()

    def plan(self, aim: Aim, known: Known) -> Briefing | MatchPlan:
        model, trials, cells = self._follow(known), len(known.history), list(aim.cells)
        if not cells or np.count_nonzero(model.data.sums.repeats[:, cells].any(1)) < 3:
            return Briefing()
        if len(cells) > 1:
            found, means = _screened(model, cells)
            if aim.goal == "drive" and not aim.in_turn:
                return Briefing(fair_blend(cells, found, means))
            cells = tuned_cells(cells, found)
            if aim.in_turn:
                cell = self._turns.setdefault(aim, Turns(4 * constants.LONGEST_TURN)).cell(cells, trials)
                cells = [] if cell is None else [cell]
            elif aim.goal == "boundary" and cells:
                cell = aim.cells[focus(found, trials, model.data.settings.seed)[0]]
                cells = [cell if cell in cells else cells[0]]
        if aim.goal == "iso":
            return _matching(model, aim, cells[: constants.MOST_MATCHED], known) if cells else Briefing()
        return self._for_cell(aim, cells[0], model.metrics(cells)[0].posterior, trials) if cells else Briefing()

    def _for_cell(self, aim: Aim, cell: int, posterior: Posterior, trials: int) -> Briefing:
        mean, variance = posterior.mean, posterior.variance + 1e-100
        if aim in self._turns:
            self._turns[aim].review("map", float(variance.mean() / (variance.mean() + mean.var())), trials)
        if aim.goal != "boundary":
            return Briefing(Blend((cell,)))
        if posterior.evidence <= constants.FEATURE_EVIDENCE or not np.isfinite(variance).all():
            return Briefing()
        scores = (mean - (threshold(mean) if aim.level is None else aim.level)) / np.sqrt(variance)
        return Briefing(Blend((cell,)), ndtr(scores), np.exp(-0.5 * np.minimum(scores**2 - (scores**2).min(), 50)))

    def _follow(self, known: Known) -> CellModels:
        basis, model = known.basis, self._model
        data = model.data if model and model.basis is basis and self._usable == known.usable else None
        if data is None or len(data.trials) > len(known.trials) or data.units != known.units:
            data = ResponseData(basis.stimuli, basis.rows, durations_s(basis.stimuli), known.units, known.settings)
            data.excluded_trials, self._usable, model = known.usable[0], known.usable, None
        for trial in known.trials[len(data.trials) :]:
            data.add(trial)
        self._model = model if model and model.revision == data.revision else CellModels(data, basis)
        return self._model


def _screened(model: CellModels, cells: list[int]) -> tuple[Screen, np.ndarray]:
    """With every unit's mean response in each played row."""
    sums, general = model.data.sums, model.basis.feature_maps.general.values
    played = np.flatnonzero(sums.repeats[:, cells].any(1))
    features = general[played].reshape(len(played), -1, general.shape[-1]).mean(1)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = sums.totals[played] / sums.repeats[played]
    return screen([features / (np.sqrt(features.var(0).sum()) or 1)], means[:, cells]), means


def _matching(model: CellModels, aim: Aim, cells: list[int], known: Known) -> Briefing | MatchPlan:
    metrics, rows, reference = model.metrics(cells), model.data.rows, aim.reference or 0
    learned = np.sum(expected_distances(metrics, rows, reference), 0)
    if not 0 < learned.mean() < np.inf or max(m.posterior.evidence for m in metrics) <= constants.FEATURE_EVIDENCE:
        return Briefing()
    places = model.basis.spaces[0].scores
    places = np.add.reduceat(places, np.flatnonzero(np.diff(rows.stimulus, prepend=-1)))
    places /= np.bincount(rows.stimulus)[:, None]
    physical = ((places - places[reference]) ** 2).sum(1) + 1e-300
    who = known.units[cells[0]] if len(cells) == 1 else f"{len(cells)} tuned cells"
    plays, shares = (
        np.bincount(known.history.rows, minlength=len(places)),
        (learned / learned.mean(), physical / physical.mean()),
    )
    return MatchPlan(Candidates(np.arange(len(places))), plays, *shares, reference, who, known.stimuli[reference])
