"""All that is said of a cell's tuning, as plain data for the window, the report and cells.csv."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ...acquisition.quantities import Quantity
from ..evaluation.assessment import assess
from ..evaluation.conditions import ConditionEffect, condition_effects
from ..geometry.directions import tuning_columns
from ..geometry.lines import half_heights, whole_circle, widths
from ..geometry.parameter_effects import kind_of
from ..model.base import Modelled
from ..snapshot import CellScores, Effect
from ..threads import one_thread
from . import indices
from .curves import Curves, Slicer
from .fields import ReceptiveField, receptive_fields
from .indices import Bounded
from .sentences import headline, sentence

EXTREMES = 6
_TIE_P = 0.005
_DIP = 2.0
"""A curve is a dip if it falls this many times further below its median than it rises above it."""
_ABRUPT = 0.15
"""A response sets in at its threshold if it takes no more of the range than this to rise from a quarter to half."""


@dataclass(frozen=True, eq=False)
class ParameterTuning:
    """What one parameter does to a cell. Values are in the parameter's own unit, and None where there is none."""

    quantity: Quantity
    kind: str = "untested"
    """Or "sensitive", or "invariant"."""
    effect: Effect | None = None
    best: Bounded | str | None = None
    width: Bounded | None = None
    """In octaves on a log scale."""
    width_at: str = ""
    """The intensity at which the width holds, such as "40 dB", if the peak widens with stronger stimuli."""
    threshold: Bounded | None = None
    """Where a response that rises, and stays up, is at half its height."""
    abrupt: bool = False
    """Whether there is little response until shortly before the threshold."""
    cutoff: Bounded | None = None
    """Likewise for one that starts high and falls."""
    trough: Bounded | None = None
    """Where the response is least, if the curve is a dip rather than a peak."""
    dip_width: Bounded | None = None
    """At half the dip's depth."""
    ties: tuple[str, ...] = ()
    """Of a category, the levels that are not surely weaker than the best."""
    second_peak: float | None = None
    trend: int = 0
    """1 or −1 if the peak, or the dip, lies at the top or the bottom of the range."""
    ends: tuple[bool, bool] = False, False
    """Whether the interval of its place reaches the bottom, and the top."""
    indices: Mapping[str, Bounded] = field(default_factory=dict)
    """For an angle: "osi", "dsi" or "vector_strength"."""


@dataclass(frozen=True, eq=False)
class CellTuning:
    """One cell in the field's familiar terms. A cell that is not shown to be tuned has only its measured curves."""

    unit: str
    tuned: bool
    sentence: str = ""
    headline: str = ""
    """The gist in a word or two, such as "4.2 kHz"."""
    parameters: tuple[ParameterTuning, ...] = ()
    curves: tuple[Curves, ...] = ()
    """Both in the order of the stimulus table."""
    through: Mapping[str, Any] = field(default_factory=dict)
    """The values that the curves run through: the cell's best, or its worst if stimuli suppress it."""
    receptive_field: ReceptiveField | None = None
    best_rows: tuple[tuple[int, float], ...] = ()
    worst_rows: tuple[tuple[int, float], ...] = ()
    """Played rows with their expected responses, the most extreme first."""
    mean_response: float = np.nan
    """Over the played rows."""
    sparseness: Bounded | None = None
    conditions: tuple[ConditionEffect, ...] = ()

    def columns(self) -> dict[str, Any]:
        """What cells.csv has of it, beside the scores."""
        numbers: dict[str, Bounded | str | None] = {"sparseness": self.sparseness}
        for tuning in self.parameters:
            name = tuning.quantity.parameter.name
            if not tuning.quantity.parameter.levels:
                numbers |= {f"{what}_{name}": getattr(tuning, what) for what in ("best", "width", "threshold")}
                numbers |= {f"worst_{name}": tuning.trough, f"dip_width_{name}": tuning.dip_width}
            numbers |= {f"{index}_{name}": value for index, value in tuning.indices.items()}
        found: dict[str, Any] = {}
        for name, value in numbers.items():
            if isinstance(value, Bounded):
                found |= {
                    name + end: float(f"{number:.5g}") for end, number in zip(("", "_low", "_high"), value, strict=True)
                }
        if (receptive := self.receptive_field) is not None:
            found |= {"field_r": receptive.held_out_r} | receptive.centre()
        return found


def cell_tunings(
    experiment: Modelled,
    units: str | Iterable[str] | None = None,
    scores: Sequence[CellScores] | None = None,
    progress: Progress = no_progress,
) -> list[CellTuning]:
    """Say what each cell does: a sentence, tuning curves, indices, a receptive field and its extreme stimuli.

    Parameters
    ----------
    experiment : Experiment
    units : str or iterable of str, optional
        By default all that are not excluded.
    scores : sequence of CellScores, optional
        From `assess`, in place of `units`. Without them it is called.
    progress : callable, optional
        Called with the share done and a line of text.

    Returns
    -------
    list of CellTuning
    """
    return Describer(experiment).of(assess(experiment, units) if scores is None else scores, progress)


@one_thread()
def curves_at(
    experiment: Modelled,
    unit: str,
    values: Mapping[str, Any] | None,
    ignored: Iterable[str] = (),
    progress: Progress = no_progress,
) -> list[Curves]:
    """A cell's tuning curves, each with the other parameters held at chosen values.

    Parameters
    ----------
    experiment : Experiment
    unit : str
    values : dict or None
        By parameter; one that is left out is held at the best stimulus's. With None there are only measured means,
        over all values of the others.
    ignored : iterable of str
        Parameters that the measured means average over.
    progress : callable, optional

    Returns
    -------
    list of Curves
        One for each parameter.
    """
    slicer, (cell,) = Slicer(experiment.model), experiment.data.unit_positions(unit)
    return slicer.curves(cell, None if values is None else slicer.point(cell, values), frozenset(ignored))


class Describer:
    """Describes the cells of one revision of an experiment, each only once."""

    def __init__(self, experiment: Modelled) -> None:
        self._experiment, self._data, self._model = experiment, experiment.data, experiment.model.alone
        self._slicer = Slicer(self._model)
        self._described: dict[tuple[str, bool | str], CellTuning] = {}

    @one_thread()
    def of(self, scores: Sequence[CellScores], progress: Progress = no_progress) -> list[CellTuning]:
        """Those of the scored cells that are not excluded."""
        scores = [cell for cell in scores if cell.unit not in self._data.excluded_units]
        wanted = [cell.unit for cell in scores if _key(cell) not in self._described]
        effects = defaultdict(list)
        for effect in condition_effects(self._experiment, wanted) if wanted else ():
            effects[effect.unit].append(effect)
        for done, cell in enumerate(scores):
            if _key(cell) not in self._described:
                progress(done / len(scores), f"Describing cells: {done} of {len(scores)}")
                self._described[_key(cell)] = self._cell(cell, tuple(effects[cell.unit]))
        return [self._described[_key(cell)] for cell in scores]

    @cached_property
    def _fields(self) -> dict[int, ReceptiveField | None]:
        cells = self._data.unit_positions()
        return dict(zip(cells, receptive_fields(self._model, cells), strict=True))

    def _cell(self, scores: CellScores, effects: tuple[ConditionEffect, ...]) -> CellTuning:
        slicer, (cell,) = self._slicer, self._data.unit_positions(scores.unit)
        described = CellTuning(scores.unit, scores.tuned, conditions=effects)
        best_name = ""
        if not scores.tuned:
            described = replace(described, curves=tuple(slicer.curves(cell, None)) if slicer.varied else ())
        else:
            posterior = self._model.metrics([cell])[0].posterior
            rates = slicer.per_trial * posterior.mean
            order = posterior.rows[np.argsort(-rates[posterior.rows], kind="stable")].tolist()
            count, best_name = min(EXTREMES, len(order) // 2), self._row_name(order[0])
            described = replace(
                described,
                receptive_field=self._fields[cell],
                best_rows=tuple((row, float(rates[row])) for row in order[:count]),
                worst_rows=tuple((row, float(rates[row])) for row in order[::-1][:count]),
                mean_response=float(rates[posterior.rows].mean()),
                sparseness=indices.sparseness(posterior.mean, posterior.variance),
            )
            if slicer.varied:
                described = self._with_parameters(described, cell, scores.tuning or tuning_columns(self._model, cell))
        return replace(described, sentence=sentence(described, scores, best_name), headline=headline(described, scores))

    def _with_parameters(self, described: CellTuning, cell: int, columns: Mapping[str, Any]) -> CellTuning:
        slicer, tuning = self._slicer, self._slicer.tuning(cell)
        point = slicer.point(cell, {p.name: columns.get(f"best_{p.name}") for p in self._model.basis.parameters})
        baseline, faint, rest, tip, parameters = 0.0, None, None, None, []
        if tuning:
            points = tuning.points[tuning.played]
            rates = tuning.hyper.link(tuning.smooth(points).mean)
            baseline, faint = float(rates.min()), self._to_faintest(points, rates)
            if (rest := self._suppressed_from(points, rates, faint)) is not None:
                point = points[rates.argmin()]
            elif faint is not None and (tip := slicer.tip(tuning, point, faint)):
                point = tip.point
        for place in slicer.varied:
            quantity = slicer.quantities[place]
            name, effect = quantity.parameter.name, None
            size, low, high = (columns.get(f"effect_{name}{end}") for end in ("", "_low", "_high"))
            if size is not None and low is not None and high is not None:
                effect = Effect(size, low, high, self._data.settings.margin)
            found = ParameterTuning(quantity, kind_of(effect), effect)
            if (best := columns.get(f"best_{name}")) is not None and quantity.parameter.levels:
                found = replace(found, best=str(best))
                if tuning:
                    line = slicer.line(place, point)
                    found = _with_ties(found, line[:, place], tuning.line_draws(line, indices.DRAWS))
            elif best is not None and tuning:
                line = slicer.line(place, point)
                draws = tuning.line_draws(line, indices.DRAWS)
                width, floor = columns.get(f"width_{name}"), faint if quantity.intensity else None
                if tip and place == tip.place:
                    width = _width(quantity, line[:, place], draws, baseline)
                    found = replace(found, width_at=tip.intensity)
                peak = indices.peak(quantity.parameter, line[:, place], draws, None if tip else best)
                found = replace(found, best=peak)
                if len(line) > 3 and (rest is not None or _is_dip(quantity, line[:, place], draws[0])):
                    found = _with_dip(found, line[:, place], draws, rest)
                else:
                    found = _with_peak(found, line[:, place], draws, baseline if floor is None else floor, width)
                if whole_circle(quantity.parameter, line[:, place]):
                    found = replace(found, indices=indices.angle_indices(quantity, tuning, line, place))
            elif best is not None:
                found = replace(found, best=Bounded(best))
            parameters.append(found)
        ignored = frozenset(found.quantity.parameter.name for found in parameters if found.kind == "invariant")
        placed = zip(self._model.basis.parameters, point, strict=True)
        through = {parameter.name: parameter.value(share) for parameter, share in placed if np.isfinite(share)}
        curves = tuple(slicer.curves(cell, point, ignored))
        return replace(described, parameters=tuple(parameters), curves=curves, through=through)

    def _to_faintest(self, points: np.ndarray, rates: np.ndarray) -> float | None:
        """The usual one of the (point,) `rates` to the faintest stimuli, if stimuli have an intensity."""
        strengths = points[:, self._slicer.intensities].sum(1)
        if not self._slicer.intensities or not np.isfinite(strengths).all():
            return None
        return float(np.median(rates[strengths <= np.quantile(strengths, 0.1)]))

    def _suppressed_from(self, points: np.ndarray, rates: np.ndarray, faint: float | None) -> float | None:
        """The resting response, if the (point,) `rates` mostly fall from it. It is that to the faintest stimuli.

        Without an intensity it is the usual response, but then the weakest must lie inside the parameters' ranges.
        """
        ranges, worst = self._slicer.ranges, points[rates.argmin()]
        if not np.isfinite(points).all():
            return None
        if faint is not None:
            rest = faint
        elif len(ranges) > 1 and (points.min(0) < worst)[ranges].all() and (worst < points.max(0))[ranges].all():
            rest = float(np.median(rates))
        else:
            return None
        return rest if rest - rates.min() > _DIP * (rates.max() - rest) else None

    def _row_name(self, row: int) -> str:
        rows = self._data.rows
        name = self._data.stimuli.ids[rows.stimulus[row]]
        return f"{name} at {rows.start_s[row]:.2f} s" if rows.segmented else name


def _key(scores: CellScores) -> tuple[str, bool | str]:
    """All of its scores that a cell's description rests on."""
    return scores.unit, scores.tuned or scores.verdict


def _is_dip(quantity: Quantity, shares: np.ndarray, curve: np.ndarray) -> bool:
    middle, ends = np.median(curve), min(curve[0], curve[-1])
    enclosed = whole_circle(quantity.parameter, shares) or ends > (middle + curve.min()) / 2
    return bool(enclosed and middle - curve.min() > _DIP * (curve.max() - middle))


def _width(quantity: Quantity, shares: np.ndarray, draws: np.ndarray, baseline: float) -> float | None:
    (width,) = widths(quantity.parameter, half_heights(quantity.parameter, shares, draws[:1], baseline))
    return float(width) if np.isfinite(width) else None


def _with_ties(tuning: ParameterTuning, shares: np.ndarray, draws: np.ndarray) -> ParameterTuning:
    levels = tuning.quantity.parameter.value(shares)
    tied = np.quantile(draws[1:, [draws[0].argmax()]] - draws[1:], _TIE_P, axis=0) <= 0
    return replace(tuning, ties=tuple(str(level) for level in levels[tied] if str(level) != tuning.best))


def _with_dip(tuning: ParameterTuning, shares: np.ndarray, draws: np.ndarray, rest: float | None) -> ParameterTuning:
    """A dip is measured as the peak of the responses turned over."""
    parameter, floor = tuning.quantity.parameter, -float(np.median(draws[0]) if rest is None else rest)
    turned = replace(tuning, best=indices.peak(parameter, shares, -draws))
    turned = _with_peak(turned, shares, -draws, floor, _width(tuning.quantity, shares, -draws, floor))
    if tuning.quantity.intensity and not turned.width and draws[0, -1] < draws[0, 0]:
        return replace(tuning, cutoff=turned.threshold, trend=-1, ends=(True, False))
    return replace(tuning, trough=turned.best, dip_width=turned.width, trend=turned.trend, ends=turned.ends)


def _with_peak(
    tuning: ParameterTuning, shares: np.ndarray, draws: np.ndarray, baseline: float, width: float | None
) -> ParameterTuning:
    """With the figures that (draw, point) responses along the parameter give. `width` gets its bounds."""
    parameter, top = tuning.quantity.parameter, int(draws[0].argmax())
    if not whole_circle(parameter, shares):
        tuning = replace(tuning, trend=int(top == len(shares) - 1) - int(top == 0))
    if len(shares) <= 3:
        return tuning
    if parameter.scale != "circular" and isinstance(best := tuning.best, Bounded):
        low, high = parameter.share([best.low, best.high])
        tuning = replace(tuning, ends=(bool(low < shares[1]), bool(high > shares[-2])))
    rising, falling = crossings = half_heights(parameter, shares, draws, baseline)
    tuning = replace(tuning, second_peak=indices.second_peak(parameter, shares, draws, baseline))
    if width is not None:
        return replace(tuning, width=indices.bounded(widths(parameter, crossings), width))
    if parameter.scale != "circular" and tuning.second_peak is None and np.isfinite(crossings[:, 0]).sum() == 1:
        if np.isfinite(falling[0]):
            return replace(tuning, cutoff=indices.bounded(parameter.value(falling)))
        if tuning.quantity.intensity:  # the first rise counts, since draws may sag between the strongest stimuli
            rising = half_heights(parameter, shares, np.maximum.accumulate(draws, 1), baseline)[0]
        height = draws[0] - min(baseline, draws[0].min())
        begun = int(np.argmax(height > height.max() / 4))
        abrupt = begun > 0 and rising[0] - shares[begun] <= _ABRUPT * np.ptp(shares)
        return replace(tuning, threshold=indices.bounded(parameter.value(rising)), abrupt=bool(abrupt))
    return tuning
