"""From figures to words: each cell's verdict, what the order of play leaves open, and why any figure is missing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...acquisition.errors import some
from ..geometry.blocked import blocked_parameters
from ..model.base import ResponseModel
from ..model.order import Order
from ..responses.data import ResponseData
from ..scores import LEAST_HELD_OUT
from ..snapshot import CellScores, Verdict
from .folds import LEAST_STIMULI
from .reliability import LEAST_FREEDOM, LEAST_REPEATED

MOST_Q = 0.05
SURE_P = 0.001
"""A cell with so small a p-value is tuned, however many dead channels were recorded beside it."""
_LEAST_R = 0.1
"""Without repeats, a cell is rejected once its response correlation is shown to be less than this."""
_LATEST_S = 0.25
"""A response may come so long after its stimulus has ended."""
_PAIRS = ("pair_score", "pair_low", "pair_high", "row_score", "row_blind")
_RESPONSES = ("response_r", "response_low", "response_high")
_CONFOUNDED = (
    "The stimuli were played with their repeats on end, or once through in order, so gradual tuning cannot be told "
    "from drift. Interleave them."
)
_BLOCKED = "The values of {} were played one after another, so only a large effect can be told from drift."
_WAITING = "Other cells are still being tested, so q may yet fall."
_CYCLED = (
    "The stimuli followed each other closely in a fixed cycle, so a late response to one cannot be told from a "
    "response to the next, and the best stimulus may be an earlier one. Shuffle the order."
)


@dataclass(frozen=True, eq=False)
class Evidence:
    """One cell's figures, before the other cells' p-values are known."""

    scores: CellScores
    excluded: bool = False
    """The repeats rule out a useful effect."""
    confounded: bool = False
    """The order of play makes drift look like tuning."""

    def with_scores(self, **values: Any) -> Evidence:
        return replace(self, scores=replace(self.scores, **values))


def with_q_values(cells: Sequence[Evidence], waiting: int = 0) -> list[Evidence]:
    """So many more cells are `waiting` to be tested."""
    p_values = [cell.scores.p_value for cell in cells if cell.scores.p_value is not None]
    adjusted = iter(q_values(np.r_[p_values, np.ones(waiting)]).tolist())
    return [cell if cell.scores.p_value is None else cell.with_scores(q_value=next(adjusted)) for cell in cells]


def decided(cells: Sequence[Evidence], data: ResponseData, waiting: int = 0) -> list[CellScores]:
    """With q-values, verdicts and reasons. So many more cells are `waiting` to be tested."""
    return [judged(cell, data, waiting) for cell in with_q_values(cells, waiting)]


def judged(cell: Evidence, data: ResponseData, waiting: int = 0) -> CellScores:
    """As `decided`, for one cell that has its q-value."""
    scores = replace(cell.scores, verdict=_verdict(cell.scores, cell.excluded))
    if waiting and scores.p_value is not None:
        verdict = "too little data" if not scores.tuned and scores.p_value <= MOST_Q else scores.verdict
        scores = replace(scores, verdict=verdict, remarks=(*scores.remarks, _WAITING))
    if not scores.tuned:
        scores = replace(scores, trials_needed=None)
    if cell.confounded and scores.verdict == "too little data":
        scores = replace(scores, remarks=(*scores.remarks, _CONFOUNDED))
    return replace(scores, reasons=_reasons(scores, data))


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values."""
    order = np.argsort(p_values)[::-1]
    q = np.empty(len(order))
    q[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return q


def order_remarks(order: Order, data: ResponseData, trial: np.ndarray) -> tuple[str, ...]:
    """What no analysis can settle in the `order` of the trials at these positions."""
    if not order.cyclic or np.median(order.lengths) > 1:
        return ()
    gap_s = np.median(np.diff([data.trials[position].played_s for position in trial]))
    end_s = max(data.span_s()[1], np.median([data.trials[position].duration_s or 0 for position in trial]))
    return (_CYCLED,) if 0 < gap_s < end_s + _LATEST_S else ()


def block_remarks(model: ResponseModel) -> tuple[str, ...]:
    """Which parameters' effects the order of play leaves in doubt."""
    names = [p.name for p, blocked in zip(model.basis.parameters, blocked_parameters(model), strict=True) if blocked]
    return (_BLOCKED.format(some(names)),) if names else ()


def _verdict(scores: CellScores, excluded: bool) -> Verdict:
    if scores.p_value is None or scores.q_value is None or (scores.q_value > MOST_Q and scores.p_value > SURE_P):
        unpredictable = scores.response_high is not None and scores.response_high < _LEAST_R
        unrepeated = scores.reliability is None or (scores.response_ceiling or 0) ** 2 < _LEAST_R
        hopeless = unpredictable and unrepeated and scores.trials >= 6 / _LEAST_R**2
        promising = scores.response_low is not None and scores.response_low > 0
        return "no better than chance" if (excluded and not promising) or hopeless else "too little data"
    if scores.response_low is None or scores.response_low <= 0:
        return "selective, not predicted"
    return "done" if scores.trials_needed == 0 else "still improving"


def _reasons(scores: CellScores, data: ResponseData) -> dict[str, str]:
    no_times = data.sums.edges_s is None and "The responses have no spike times."
    few_stimuli = f"Predictions need at least {LEAST_STIMULI} played stimuli."
    few_pairs = f"A pair score needs at least {2 * LEAST_HELD_OUT} played stimuli or segments."
    few_repeats = f"A ceiling needs at least {LEAST_FREEDOM} repeated trials."
    untested = "There are too few trials, or too few changes of stimulus, to test the cell."
    untuned = not scores.tuned and "The cell is not shown to be tuned."
    not_euclidean = data.settings.distance != "chi2" and "The pair score's ceiling is defined for χ² only."
    reasons = {
        "spikes": "The responses are amplitudes, not counts.",
        **dict.fromkeys(("p_value", "q_value"), untested),
        **dict.fromkeys(_RESPONSES, few_stimuli),
        **dict.fromkeys(_PAIRS, few_pairs),
        "response_ceiling": few_stimuli if scores.response_r is None else few_repeats,
        "pair_ceiling": few_pairs if scores.pair_score is None else not_euclidean or few_repeats,
        "best_stimulus": untuned or "The best stimulus is still being worked out.",
        "trials_needed": untuned or few_repeats,
        "spontaneous_hz": no_times or "No baseline was observed before onset.",
        "responsiveness": no_times or "No baseline was observed before onset.",
        "latency_s": no_times or "The rate never departs clearly from baseline, so there is no latency.",
        "reliability": f"Reliability needs repeats of at least {LEAST_REPEATED} stimuli.",
        "explained": untuned or "No distances have been learned yet.",
        "stability": untuned or "Stability needs at least 8 played stimuli.",
        "guided_over_random": "There are too few marked random trials to check guidance against.",
    }
    if scores.unit in data.excluded_units or not scores.trials:
        why = "The cell is excluded." if scores.unit in data.excluded_units else "The cell has no trials."
        reasons = dict.fromkeys([*reasons, "response"], why)
    return {name: why for name, why in reasons.items() if getattr(scores, name) is None}
