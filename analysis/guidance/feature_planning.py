"""Making plans from the full model: for every goal among features, and for matches in any list.

It fits a copy of the data that only it touches, so it may run on a thread of its own.
"""

from __future__ import annotations

import numpy as np

from ..features import durations_s
from ..geometry.matches import expected_distances
from ..geometry.partitions import threshold
from ..model.fitting import CellModels
from ..model.parametric.inference import GOLDEN
from ..responses.data import ResponseData
from . import constants
from .feature_plans import FeatureBoundary, FeatureDrive
from .groups import Turns, fair_blend, focus, tuned_cells
from .history import Blend
from .planning import Aim, Known, subject_of
from .plans import Candidates, MatchPlan, Plan
from .screening import Screen, screen


class FeaturePlanner:
    """Follows the trials with a model of its own."""

    def __init__(self) -> None:
        self._model: CellModels | None = None
        self._usable: object = None
        self._turns: dict[Aim, Turns] = {}

    def unfitted(self, known: Known) -> None:
        """There is no plan until a cell shows tuning. Guidance maps until then."""

    def plan(self, aim: Aim, known: Known) -> Plan | None:
        model, trials, cells = self._follow(known), len(known.history), list(aim.cells)
        if not cells or np.count_nonzero(model.data.sums.repeats[:, cells].any(1)) < 3:
            return None
        if len(cells) > 1:
            found, means = _screened(model, cells)
            found = found.among(known.history.present(cells))
            cells = tuned_cells(cells, found)
            if aim.goal == "drive" and not aim.in_turn:
                searching = not cells and trials * GOLDEN % 1 < 0.5  # a lucky unit must not hold it in one place
                return None if searching else _aimed(model, aim, fair_blend(aim.cells, found, means), known)
            if aim.in_turn:
                cells = self._whose_turn(model, aim, cells, trials)
            elif aim.goal == "boundary" and cells:
                cell = aim.cells[focus(found, trials, model.data.settings.seed)[0]]
                cells = [cell if cell in cells else cells[0]]
        if not cells:
            return None
        if aim.goal == "iso":
            return _matching(model, aim, cells[: constants.MOST_MATCHED], known)
        return _aimed(model, aim, Blend((cells[0],)), known)

    def _whose_turn(self, model: CellModels, aim: Aim, tuned: list[int], trials: int) -> list[int]:
        turns = self._turns.setdefault(aim, Turns(4 * constants.LONGEST_TURN))
        if (cell := turns.cell(tuned, trials)) is None:
            return []
        posterior = model.metrics([cell])[0].posterior
        unknown = posterior.variance.mean() + 1e-100
        turns.review("map", float(unknown / (unknown + posterior.mean.var())), trials)
        return [cell]

    def _follow(self, known: Known) -> CellModels:
        basis, model = known.basis, self._model
        data = model.data if model and model.basis is basis and self._usable == known.usable else None
        if data is None or len(data.trials) > len(known.trials) or data.units != known.units:
            data = ResponseData(basis.stimuli, basis.rows, durations_s(basis.stimuli), known.units, known.settings)
            data.excluded_trials, self._usable, model = known.usable[0], known.usable, None
        data.add(known.trials[len(data.trials) :])
        self._model = model if model and model.revision == data.revision else CellModels(data, basis)
        return self._model


def _aimed(model: CellModels, aim: Aim, blend: Blend, known: Known) -> Plan | None:
    if len(blend.cells) == 1:
        posterior = model.metrics(blend.cells)[0].posterior
    else:
        posterior = model.blended(blend.cells, np.array(blend.weights))
    if len(posterior.rows) < 3 or not np.ptp(posterior.observed.totals):
        return None
    rows, subject = model.data.rows, subject_of(blend, known)
    if aim.goal == "drive":
        return FeatureDrive(posterior, rows, subject)
    level = threshold(rows.by_stimulus(posterior.mean)) if aim.level is None else aim.level
    tuned = posterior.evidence > constants.FEATURE_EVIDENCE and np.isfinite(level)
    return FeatureBoundary(posterior, rows, subject, level) if tuned else None


def _screened(model: CellModels, cells: list[int]) -> tuple[Screen, np.ndarray]:
    """With every unit's mean response in each played row."""
    sums, general = model.data.sums, model.basis.feature_maps.general.values
    played = np.flatnonzero(sums.repeats[:, cells].any(1))
    features = general[played].reshape(len(played), -1, general.shape[-1]).mean(1)
    with np.errstate(invalid="ignore", divide="ignore"):
        means = sums.totals[played] / sums.repeats[played]
    return screen([features / (np.sqrt(features.var(0).sum()) or 1)], means[:, cells]), means


def _matching(model: CellModels, aim: Aim, cells: list[int], known: Known) -> MatchPlan | None:
    metrics, rows, reference = model.metrics(cells), model.data.rows, aim.reference or 0
    learned = np.sum(expected_distances(metrics, rows, reference), 0)
    if not 0 < learned.mean() < np.inf or max(m.posterior.evidence for m in metrics) <= constants.FEATURE_EVIDENCE:
        return None
    places = rows.by_stimulus(model.basis.spaces[0].scores)
    physical = ((places - places[reference]) ** 2).sum(1) + 1e-300
    who = known.units[cells[0]] if len(cells) == 1 else f"{len(cells)} tuned cells"
    plays, shares = (
        np.bincount(known.history.rows, minlength=len(places)),
        (learned / learned.mean(), physical / physical.mean()),
    )
    return MatchPlan(Candidates(np.arange(len(places))), plays, *shares, reference, who, known.stimuli[reference])
