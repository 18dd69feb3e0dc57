"""How far to trust each cell's metric. This is slow, and belongs in a worker, never on the trial path."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ...acquisition.progress import Progress, no_progress, part
from ...acquisition.stimuli import BLANK
from ..embedding import embed
from ..geometry.directions import tuning_columns
from ..geometry.stability import Halves
from ..model.base import Modelled, ResponseModel
from ..responses.activity import baselines_s, latency_s, raster_of, responsiveness
from ..responses.cell import CellResponses
from ..responses.data import ResponseData
from ..responses.sums import patterns
from ..snapshot import CellScores
from ..threads import one_thread
from .cross_validation import Validation
from .measured import Measured
from .predictability import outlook_of, predictability, process_adds, share_mapped
from .reliability import split_half
from .verdicts import Evidence, block_remarks, decided, judged, order_remarks, with_q_values

if TYPE_CHECKING:
    import pandas as pd

_APART = ("curve", "tuning", "remarks", "reasons")
_COLUMNS = [field.name for field in fields(CellScores) if field.name not in _APART]
_TYPES = {"unit": object, "verdict": object, "best_stimulus": object, "trials": int}
_WHOLE = ("spikes", "trials_needed")
_LEAST_SAMPLED = 30
"""A cell is rejected only once so many stimuli were played, or half of those listed."""
_GROWTH = 1.25
"""Each new cell may change every q-value, so `ready` is called only when the cells have grown by this factor."""
_USUAL_CELLS, _MOST_CELLS = 64, 256
"""With few trials, setting up the folds is much of the work, so more cells share it."""
_MOST_NUMBERS = 8_000_000
"""Cells are scored together in groups that hold no more single responses than this."""


@one_thread()
def assess(
    experiment: Modelled,
    units: str | Iterable[str] | None = None,
    progress: Progress = no_progress,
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
    ready : callable, optional
        Called with the cells tested so far. Their q-values may yet fall, and tuned cells' scores may yet be refined.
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
    found, sent = dict[int, Evidence](), 0
    for tested in _tested(model, wanted, part(progress, 0, 0.5)):
        found |= tested
        if ready and len(found) >= min(_GROWTH * sent, len(wanted)):
            ready(decided(list(found.values()), data, len(wanted) - (sent := len(found))))
    found = slow_pass(model, completed(data, cells, found), Halves(model), tuning, part(progress, 0.5, 1))
    return [judged(found[cell], data) for cell in cells]


def quick_pass(model: ResponseModel, cells: list[int], progress: Progress = no_progress) -> dict[int, Evidence]:
    """For those cells that have trials: their activity, the tests, and the regression's scores."""
    return {cell: found for chunk in _tested(model, cells, progress) for cell, found in chunk.items()}


def completed(data: ResponseData, cells: Sequence[int], tested: Mapping[int, Evidence]) -> dict[int, Evidence]:
    """Some `cells` in their order, with q-values for those that the `quick_pass` has `tested`."""
    found = dict(zip(tested, with_q_values(list(tested.values())), strict=True))
    for cell in set(cells) - set(found):
        found[cell] = Evidence(CellScores(data.units[cell], len(data.unit_trials(data.units[cell]).trial), None))
    return {cell: found[cell] for cell in cells}


def slow_pass(
    model: ResponseModel,
    cells: Mapping[int, Evidence],
    halves: Halves,
    tuning: bool = True,
    progress: Progress = no_progress,
) -> dict[int, Evidence]:
    """Some of the `completed` cells, of which the tuned ones gain what needs their whole posterior."""
    found = dict(cells)
    tuned = [cell for cell in cells if judged(cells[cell], model.data).tuned]
    for cell, values in _refined(model, tuned, halves, tuning, progress):
        found[cell] = found[cell].with_scores(**values)
    if remarks := tuned and block_remarks(model):
        found |= {cell: found[cell].with_scores(remarks=(*found[cell].scores.remarks, *remarks)) for cell in tuned}
    return found


def first_scores(experiment: Modelled, units: Iterable[str]) -> list[CellScores]:
    """The quick pass for a few cells ahead of the rest, with q-values as if none of the rest were tuned."""
    data = experiment.data
    found = list(quick_pass(experiment.model, data.unit_positions(units)).values())
    return decided(found, data, len(data.unit_positions()) - len(found))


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


def _tested(model: ResponseModel, cells: list[int], progress: Progress) -> Iterator[dict[int, Evidence]]:
    """The quick pass, a few cells at a time: their activity, the tests, and the regression's scores."""
    from .selectivity import selectivity

    data, validation, baseline_s = model.data, Validation(model, whole=False), baselines_s(model.data)
    for chunk, measured, report in _chunks(data, cells, progress, "Scoring cells"):
        validated, found = validation.run(chunk, measured, report), {}
        space = (model.parameters, model.points[measured.rows]) if data.stimuli.space and model.parameters else None
        tested = selectivity(measured, model.basis.design.raw[measured.rows], validated.predicted, space)
        remarks = order_remarks(tested.order, data, measured.trials)
        sampled = outlook_of(data, measured).played >= 0.5 or len(measured.rows) >= _LEAST_SAMPLED
        for position, values in enumerate(predictability(data, measured, validated, validation.stages)):
            report(1, "")
            p_value = None if tested.p_value is None else float(tested.p_value[position])
            scores = _described(data, chunk[position], measured.responses[position], baseline_s)
            scores = replace(scores, p_value=p_value, remarks=remarks, **values)
            found[chunk[position]] = Evidence(
                scores, bool(tested.excluded[position]) and sampled, tested.order.confounded
            )
        yield found


def _refined(
    model: ResponseModel, cells: list[int], halves: Halves, tuning: bool, progress: Progress
) -> Iterator[tuple[int, dict[str, Any]]]:
    """The slow pass, for tuned cells: what needs a cell's whole posterior, as fields of its scores."""
    data, validation = model.data, Validation(model, whole=True)
    for chunk, measured, report in _chunks(data, cells, progress, "Describing tuned cells"):
        stability, better = halves.high_low_stability(chunk, measured.rows), []
        for position, (cell, metric) in enumerate(zip(chunk, model.alone.metrics(chunk), strict=True)):
            report(0.4 * position / len(chunk), "")
            explained = embed(metric.coordinates).explained
            yield (
                cell,
                {
                    "best_stimulus": _best_stimulus(data, metric.posterior.mean),
                    "explained": float(explained.sum()) if explained.size else None,
                    "stability": stability[position],
                    "tuning": tuning_columns(model, cell) if tuning and model.basis.parameters else {},
                },
            )
            if data.settings.distance == "chi2" and (data.stimuli.space or process_adds(metric.posterior)):
                better.append(position)
        if better:
            again = [chunk[position] for position in better]
            measured = Measured([measured.responses[position] for position in better], data.rows.stimulus)
            validated = validation.run(again, measured, part(report, 0.4, 1))
            mapped = [share_mapped(data, metric.posterior) for metric in model.alone.metrics(again)]
            yield from zip(again, predictability(data, measured, validated, validation.stages, mapped), strict=True)


def _best_stimulus(data: ResponseData, mean: np.ndarray) -> str:
    """The one that `predict` puts highest, from the (row,) `mean`. A blank is no stimulus."""
    means = np.bincount(data.rows.stimulus, mean) / np.bincount(data.rows.stimulus)
    if BLANK in data.stimuli.positions:
        means[data.stimuli.positions[BLANK]] = -np.inf
    return data.stimuli.ids[means.argmax()]


def alike_cells(data: ResponseData, cells: Sequence[int]) -> Iterator[list[int]]:
    """A few cells at a time that had the same repeats of each row, and so are scored quickest together."""
    for alike, _, repeats in patterns(data.sums.repeats, cells):
        fitting = _MOST_NUMBERS // (int(repeats.sum()) * data.sums.bins + 1)
        size = min(max(fitting // 8, _USUAL_CELLS), max(fitting, 1), _MOST_CELLS)
        size = size if data.settings.distance == "chi2" else 2
        yield from (alike[first : first + size] for first in range(0, len(alike), size))


def _chunks(
    data: ResponseData, cells: list[int], progress: Progress, doing: str
) -> Iterator[tuple[list[int], Measured, Progress]]:
    """Cells that saw the same trials, with what reports on them. Blanks and cells without trials are left out."""
    shown, done = data.under() & (data.played() != data.stimuli.positions.get(BLANK, -1)), 0
    read = data.binned if data.settings.distance == "chi2" else data.responses
    progress(0, doing)
    for alike in alike_cells(data, cells):
        groups: dict[bytes, dict[int, CellResponses]] = {}
        for cell in alike:  # equal repeats need not be the same trials
            if len((seen := read(data.units[cell], shown)).row):
                groups.setdefault(seen.trial.tobytes(), {})[cell] = seen
        for group in groups.values():

            def report(share: float, _: str, before: int = done, count: int = len(group)) -> None:
                progress((before + share * count) / len(cells), f"{doing}: {before} of {len(cells)}")

            yield list(group), Measured(list(group.values()), data.rows.stimulus), report
            done += len(group)


def _described(data: ResponseData, cell: int, responses: CellResponses, baseline_s: np.ndarray) -> CellScores:
    unit, sums = data.units[cell], data.sums
    raster = raster_of(data, [unit], baseline_s)
    counts = not (sums.signed[cell] or sums.fractional[cell])
    random = data.facts().random[raster.trial]
    checked = not sums.signed[cell] and 3 <= random.sum() <= len(random) - 3 and raster.response[random].any()
    seen_s, timed = baseline_s[raster.trial], sums.edges_s is not None
    return CellScores(
        unit,
        len(raster.trial),
        int(sums.totals[:, cell].sum(dtype=float)) if counts else None,
        response=float(raster.response.mean()),
        spontaneous_hz=float(np.nan_to_num(raster.baseline_hz) @ seen_s / seen_s.sum())
        if timed and seen_s.any()
        else None,
        responsiveness=responsiveness(raster),
        latency_s=latency_s(raster, data.span_s()[1]) if timed else None,
        reliability=split_half(responses),
        guided_over_random=float(raster.response[~random].mean() / raster.response[random].mean()) if checked else None,
    )
