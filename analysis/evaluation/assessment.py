"""How far to trust each cell's metric. This is slow, and belongs in a worker, never on the trial path."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ..embedding import embed
from ..geometry.stability import stabilities
from ..model.base import Modelled, ResponseModel
from ..responses.activity import baselines_s, latency_s, raster_of, responsiveness
from ..responses.cell import CellResponses
from ..responses.sums import patterns
from ..scores import LEAST_HELD_OUT
from ..snapshot import CellScores, LearningCurve, Verdict
from .cross_validation import Validated, Validation
from .reliability import LEAST_FREEDOM, LEAST_REPEATED, pair_ceiling, split_half

if TYPE_CHECKING:
    import pandas as pd


ENOUGH_TO_REJECT = 150
"""With fewer presentations than this, a cell that does not beat chance may only lack data."""
_COLUMNS = [field.name for field in fields(CellScores) if field.name not in ("sets_stability", "curve", "reasons")]
_SCORED = ("pair_score", "pair_low", "pair_high", "row_score", "row_blind", "p_value", "q_value")


def assess(
    experiment: Modelled, units: str | Iterable[str] | None = None, progress: Progress = no_progress, sets: int = 0
) -> list[CellScores]:
    """The scores of `units`, by default of every unit. q-values control false discoveries among these.

    With a number of `sets`, their stability comes too, from the same refits as that of high and low.
    """
    model = experiment.model
    cells = list(range(len(model.data.units))) if units is None else model.data.unit_positions(units)
    wanted = [cell for cell in cells if model.data.units[cell] not in model.data.excluded_units]
    progress(0, "Scoring cells")
    validation, baseline_s = Validation(model), baselines_s(model.data)
    found: dict[int, CellScores] = {}
    for alike, _, _ in patterns(model.data.sums.repeats, wanted):
        size = 96 if model.data.settings.distance == "chi2" else 2
        for chunk in (alike[first : first + size] for first in range(0, len(alike), size)):
            progress(len(found) / len(cells), f"Scoring cells: {len(found)} of {len(cells)}")
            names = [model.data.units[cell] for cell in chunk]
            responses = [model.data.responses(name) for name in names]
            validated = validation.run(chunk, responses)
            model.metrics(chunk)
            for position, cell in enumerate(chunk):
                progress(len(found) / len(cells), f"Scoring cells: {len(found)} of {len(cells)}")
                scores = _described(model, cell, responses[position], baseline_s, sets)
                trials = model.data.unit_trials(names[position]).trial.searchsorted(validation.stages)
                found[cell] = _scored(scores, validated, position, trials) if validated else scores
    tested = [cell for cell, scores in found.items() if scores.p_value is not None]
    for cell, q_value in zip(tested, q_values(np.array([found[cell].p_value for cell in tested])), strict=True):
        scores = replace(found[cell], q_value=float(q_value))
        found[cell] = replace(scores, verdict=_verdict(scores, int(model.data.sums.repeats[:, cell].sum())))
    return [_with_reasons(model, found.get(cell) or _excluded(model, cell)) for cell in cells]


def scores_table(scores: Sequence[CellScores]) -> pd.DataFrame:
    """A row for each cell, as in cells.csv. `notes` says why any field is empty."""
    import pandas as pd

    table = pd.DataFrame([[getattr(cell, name) for name in _COLUMNS] for cell in scores], columns=pd.Index(_COLUMNS))
    table = table.astype(dict.fromkeys(_COLUMNS[4:], float) | {"spikes": "Int64"})
    table["notes"] = [" ".join(dict.fromkeys(cell.reasons.values())) for cell in scores]
    return table


def q_values(p_values: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values."""
    order = np.argsort(p_values)[::-1]
    q = np.empty(len(order))
    q[order] = np.minimum.accumulate(p_values[order] * len(order) / np.arange(len(order), 0, -1))
    return q


def _described(
    model: ResponseModel, cell: int, responses: CellResponses, baseline_s: np.ndarray, sets: int
) -> CellScores:
    unit, sums = model.data.units[cell], model.data.sums
    raster, metric = raster_of(model.data, [unit], baseline_s), model.metrics([cell])[0]
    counts = not (sums.signed[cell] or sums.fractional[cell])
    scores = CellScores(unit, len(raster.trial), int(responses.counts.sum()) if counts else None)
    if not len(raster.trial):
        return scores
    random = np.array([model.data.trials[position].random for position in raster.trial])
    checked = not sums.signed[cell] and 3 <= random.sum() <= len(random) - 3 and raster.response[random].any()
    seen_s, explained = baseline_s[raster.trial], embed(metric.coordinates).explained
    timed, chi2 = sums.edges_s is not None, model.data.settings.distance == "chi2"
    stable = stabilities(model, [cell], sets)
    return replace(
        scores,
        response=float(raster.response.mean()),
        spontaneous_hz=float(np.nan_to_num(raster.baseline_hz) @ seen_s / seen_s.sum())
        if timed and seen_s.any()
        else None,
        responsiveness=responsiveness(raster),
        latency_s=latency_s(raster, model.data.span_s()[1]) if timed else None,
        reliability=split_half(responses),
        pair_ceiling=pair_ceiling(responses, model.data.rows.stimulus[responses.rows]) if chi2 else None,
        explained=float(explained.sum()) if explained.size else None,
        stability=stable.get("high-low"),
        sets_stability=stable.get("sets"),
        guided_over_random=float(raster.response[~random].mean() / raster.response[random].mean()) if checked else None,
    )


def _scored(scores: CellScores, validated: Validated, position: int, trials: np.ndarray) -> CellScores:
    pair, margin = float(validated.pair[position]), 1.96 * float(validated.error[position])
    stages = np.diff(trials, prepend=0) > 0
    return replace(
        scores,
        pair_score=pair,
        pair_low=max(pair - margin, -1.0),
        pair_high=min(pair + margin, 1.0),
        row_score=float(validated.row[position]),
        row_blind=float(validated.blind[position]),
        p_value=float(validated.p_value[position]),
        curve=LearningCurve(trials[stages], validated.curve[stages, position], float(validated.gain_error[position])),
    )


def _verdict(scores: CellScores, presentations: int) -> Verdict:
    assert scores.curve and scores.pair_score is not None and scores.p_value and scores.q_value
    if scores.pair_score <= 0 or (scores.q_value > 0.05 and scores.p_value > 0.002):
        return "no better than chance" if presentations >= ENOUGH_TO_REJECT else "too little data"
    most_gain = np.diff(scores.curve.pair_score, prepend=0)[-1].clip(0) + 1.64 * scores.curve.gain_error
    at_ceiling = (scores.pair_low or 0) >= max(0.95 * (scores.pair_ceiling or 1.0), 0.5)
    levelled = most_gain < 0.05 * scores.pair_score and presentations >= ENOUGH_TO_REJECT
    return "done" if at_ceiling or levelled else "still improving"


def _excluded(model: ResponseModel, cell: int) -> CellScores:
    return CellScores(model.data.units[cell], len(model.data.unit_trials(model.data.units[cell]).trial), None)


def _with_reasons(model: ResponseModel, scores: CellScores) -> CellScores:
    empty = [name for name in _COLUMNS if getattr(scores, name) is None]
    if scores.unit in model.data.excluded_units or not scores.trials:
        why = "The cell is excluded." if scores.unit in model.data.excluded_units else "The cell has no trials."
        return replace(scores, reasons=dict.fromkeys(empty, why))
    no_times = model.data.sums.edges_s is None and "The responses have no spike times."
    chi2 = model.data.settings.distance == "chi2"
    no_repeats = f"Reliability needs repeats of at least {LEAST_REPEATED} stimuli."
    reasons = dict.fromkeys(_SCORED, f"Scores need at least {2 * LEAST_HELD_OUT} played stimuli or segments.") | {
        "spikes": "The responses are amplitudes, not counts.",
        "spontaneous_hz": no_times or "No baseline was observed before onset.",
        "responsiveness": no_times or "No baseline was observed before onset.",
        "latency_s": no_times or "The rate never departs clearly from baseline, so there is no latency.",
        "reliability": no_repeats,
        "pair_ceiling": f"A ceiling needs {LEAST_FREEDOM} repeated trials with some response."
        if chi2
        else "The ceiling is defined for χ² only.",
        "explained": "No distances have been learned yet.",
        "stability": "Stability needs at least 8 played stimuli.",
        "guided_over_random": "There are too few marked random trials to check guidance against.",
    }
    return replace(scores, reasons={name: reasons[name] for name in empty})
