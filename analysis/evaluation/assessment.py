"""How far to trust each cell's metric. This is slow, and belongs in a worker, never on the trial path."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ..embedding import embed
from ..geometry.directions import tuning_columns
from ..geometry.stability import stabilities
from ..model.base import Modelled, ResponseModel
from ..responses.activity import baselines_s, latency_s, raster_of, responsiveness
from ..responses.cell import CellResponses
from ..responses.sums import patterns
from ..snapshot import CellScores, LearningCurve
from .cross_validation import Validated, Validation
from .measured import Measured
from .reliability import Ceilings, rank_factors, split_half
from .stopping import Outlook, coverage_gain, learning_gain, trials_needed
from .verdicts import Evidence, decided, order_remarks

if TYPE_CHECKING:
    import pandas as pd

_APART = ("sets_stability", "curve", "tuning", "remarks", "reasons")
_COLUMNS = [field.name for field in fields(CellScores) if field.name not in _APART]
_TYPES = {"unit": object, "verdict": object, "best_stimulus": object, "trials": int}
_WHOLE = ("spikes", "trials_needed")
_MOST_CELLS = 64
_MOST_NUMBERS = 8_000_000
"""Cells are scored together in groups that hold no more single responses than this."""


def assess(
    experiment: Modelled,
    units: str | Iterable[str] | None = None,
    progress: Progress = no_progress,
    sets: int = 0,
    ready: Callable[[list[CellScores]], None] | None = None,
    tuning: bool = True,
) -> list[CellScores]:
    """Whether each cell tells the stimuli apart, how well it can be predicted, and whether more trials would help.

    Every figure rests on the cell's own trials.

    Parameters
    ----------
    experiment : Experiment
        The trials and their model.
    units : str or iterable of str, optional
        By default every unit. q-values control false discoveries among these.
    progress : callable, optional
        Called with the share done and a description.
    sets : int
        With a number of sets, their stability comes too.
    ready : callable, optional
        Called with the cells scored so far, while others remain. Their q-values may yet fall, but not rise.
    tuning : bool
        Whether tuned cells get each parameter's best value, width and effect.

    Returns
    -------
    list of CellScores
        In the order of the units.
    """
    data = (model := experiment.model).data
    cells = list(range(len(data.units))) if units is None else data.unit_positions(units)
    wanted = [cell for cell in cells if data.units[cell] not in data.excluded_units]
    found: dict[int, Evidence] = {}
    for scored in _evidence(model, wanted, progress, sets):
        found |= scored
        if ready and len(found) < len(wanted):
            ready(decided(list(found.values()), data, len(wanted) - len(found)))
    for cell in set(cells) - set(found):
        found[cell] = Evidence(CellScores(data.units[cell], len(data.unit_trials(data.units[cell]).trial), None))
    scores = decided([found[cell] for cell in cells], data)
    for position, cell in enumerate(cells if tuning and model.basis.parameters else ()):
        if scores[position].tuned:
            progress(1.0, f"Measuring effects: {position} of {len(cells)}")
            scores[position] = replace(scores[position], tuning=tuning_columns(model, cell))
    return scores


def scores_table(scores: Sequence[CellScores]) -> pd.DataFrame:
    """A row for each cell, as in cells.csv.

    Parameters
    ----------
    scores : sequence of CellScores
        From `assess`.

    Returns
    -------
    pandas.DataFrame
        `notes` says what the order of play leaves open, and why any field is empty.
    """
    import pandas as pd

    table = pd.DataFrame([[getattr(cell, name) for name in _COLUMNS] for cell in scores], columns=pd.Index(_COLUMNS))
    table = table.astype({name: float for name in _COLUMNS if name not in _TYPES} | dict.fromkeys(_WHOLE, "Int64"))
    tuning = pd.DataFrame([cell.tuning for cell in scores], index=table.index)
    table = table.join(tuning.rename(columns=lambda name: f"{name} (parameter)" if name in _COLUMNS else name))
    table["notes"] = [" ".join(dict.fromkeys([*cell.remarks, *cell.reasons.values()])) for cell in scores]
    return table


def _evidence(model: ResponseModel, cells: list[int], progress: Progress, sets: int) -> Iterator[dict[int, Evidence]]:
    """Of a few cells at a time. Those without trials are left out."""
    data, done = model.data, 0

    def report(share: float) -> None:
        progress((done + share) / max(len(cells), 1), f"Scoring cells: {done} of {len(cells)}")

    report(0)
    validation, baseline_s = Validation(model), baselines_s(data)
    for alike, _, repeats in patterns(data.sums.repeats, cells):
        size = int(np.clip(_MOST_NUMBERS / (repeats.sum() * data.sums.bins + 1), 1, _MOST_CELLS))
        for chunk, responses in _same_trials(model, alike, size if data.settings.distance == "chi2" else 2):
            measured, count = Measured(responses, data.rows.stimulus), len(chunk)
            validated = validation.run(chunk, measured, lambda share, _, count=count: report(0.8 * count * share))
            model.alone.metrics(chunk)
            described = []
            for position, cell in enumerate(chunk):
                report(0.8 * count + 0.2 * position)
                described.append(_described(model, cell, responses[position], baseline_s, sets))
            done += count
            yield dict(zip(chunk, _scored(model, described, measured, validated, validation.stages), strict=True))


def _same_trials(model: ResponseModel, cells: list[int], size: int) -> Iterator[tuple[list[int], list[CellResponses]]]:
    """Equal repeats need not be the same trials, and the tests follow the order of play."""
    data = model.data
    for first in range(0, len(cells), size):
        groups: dict[bytes, list[int]] = {}
        responses = {cell: data.responses(data.units[cell]) for cell in cells[first : first + size]}
        for cell, shown in responses.items():
            if len(shown.row):
                groups.setdefault(shown.row.tobytes(), []).append(cell)
        yield from ((group, [responses[cell] for cell in group]) for group in groups.values())


def _described(
    model: ResponseModel, cell: int, responses: CellResponses, baseline_s: np.ndarray, sets: int
) -> CellScores:
    data = model.data
    unit, sums = data.units[cell], data.sums
    raster, (metric,) = raster_of(data, [unit], baseline_s), model.alone.metrics([cell])
    counts = not (sums.signed[cell] or sums.fractional[cell])
    random = np.array([data.trials[position].random for position in raster.trial])
    checked = not sums.signed[cell] and 3 <= random.sum() <= len(random) - 3 and raster.response[random].any()
    seen_s, explained = baseline_s[raster.trial], embed(metric.coordinates).explained
    timed, stable = sums.edges_s is not None, stabilities(model, [cell], sets)
    return CellScores(
        unit,
        len(raster.trial),
        int(responses.counts.sum()) if counts else None,
        best_stimulus=data.stimuli.ids[data.rows.stimulus[metric.posterior.mean.argmax()]],
        response=float(raster.response.mean()),
        spontaneous_hz=float(np.nan_to_num(raster.baseline_hz) @ seen_s / seen_s.sum())
        if timed and seen_s.any()
        else None,
        responsiveness=responsiveness(raster),
        latency_s=latency_s(raster, data.span_s()[1]) if timed else None,
        reliability=split_half(responses),
        explained=float(explained.sum()) if explained.size else None,
        stability=stable.get("high-low"),
        sets_stability=stable.get("sets"),
        guided_over_random=float(raster.response[~random].mean() / raster.response[random].mean()) if checked else None,
    )


def _scored(
    model: ResponseModel, described: list[CellScores], measured: Measured, validated: Validated, stages: list[int]
) -> list[Evidence]:
    from .selectivity import selectivity

    data, pairs = model.data, validated.pairs
    tested = selectivity(measured, model.basis.design.raw[measured.rows], validated.predicted)
    outlook = Outlook.of(tested.order.stimulus, len(data.stimuli))
    columns, gain = _predictability(measured, validated, outlook, data.settings.distance == "chi2", data.settings.seed)
    if tested.p_value is not None:
        columns["p_value"] = tested.p_value
    trial = data.unit_trials(described[0].unit).trial
    remarks, trials = order_remarks(tested.order, data, trial), trial.searchsorted(stages)
    sampled, found = outlook.played >= 0.5 or len(measured.rows) >= 30, []
    for position, scores in enumerate(described):
        values: dict[str, Any] = {name: float(column[position]) for name, column in columns.items()}
        if gain is not None:
            values["trials_needed"] = trials_needed(gain[position], scores.trials)
        if pairs:
            distinct = np.diff(trials, prepend=0) > 0
            values["curve"] = LearningCurve(trials[distinct], pairs.curve[distinct, position])
        scores = replace(scores, remarks=remarks, **values)
        found.append(Evidence(scores, bool(tested.excluded[position]) and sampled, tested.order.blocked))
    return found


def _predictability(
    measured: Measured, validated: Validated, outlook: Outlook, euclidean: bool, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """(cell,) scores with their intervals and ceilings, and the most that four times the trials would add to them."""
    response, pairs, columns = validated.response, validated.pairs, {}
    if response is None:
        return columns, None
    columns["response_r"], (columns["response_low"], columns["response_high"]) = response.value, response.interval()
    now, later = Ceilings.of(measured), Ceilings.of(measured, outlook.noise_left)
    explained, quieter = response.value.clip(0) ** 2, np.full(len(response.value), 1 / outlook.noise_left)
    if now and later:  # without repeats, the responses may be nearly all noise
        columns["response_ceiling"] = np.maximum(now.response, columns["response_low"])
        explained = explained / columns["response_ceiling"].clip(1e-3) ** 2
        quieter = (later.response / now.response.clip(1e-3)).clip(1) ** 2
    quieter = np.minimum(quieter, 1 / columns["response_low"].clip(1e-3) ** 2)
    if pairs is None:
        return columns, quieter / max(outlook.played, 0.25) - 1
    score, ceiling = pairs.score, np.ones(len(quieter))
    columns["pair_score"], (columns["pair_low"], columns["pair_high"]) = score.value, score.interval()
    columns["row_score"], columns["row_blind"] = pairs.row, pairs.blind
    if now and later and euclidean:
        factors = rank_factors(measured, pairs.blocks, outlook.noise_left, np.random.default_rng(seed))
        columns["pair_ceiling"] = ceiling = np.maximum(factors[0] * now.products, columns["pair_low"])
        quieter = (factors[1] * later.products / (factors[0] * now.products).clip(1e-3)).clip(1)
    learning = learning_gain(pairs.curve, pairs.gain_error, score.error, ceiling)
    return columns, np.maximum(quieter * learning, coverage_gain(outlook, explained)) - 1
