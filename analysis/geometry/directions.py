"""Which directions in stimulus space a cell is sensitive or invariant to, and which the data have not tested.

Everything here rests on each cell's own trials, never on what it borrows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement
from weakref import WeakKeyDictionary

import numpy as np

from ..embedding import principal_coordinates
from ..model.base import ResponseModel
from ..model.parametric import Tuning
from ..model.posterior import Posterior
from ..model.stimulus_basis import DisplayComponents, StimulusBasis
from ..snapshot import Direction, Effect
from .blocked import allowing_for_drift, blocked_parameters
from .measured_effects import Measured, independence, measured_effect
from .parameter_effects import LEAST_INDEPENDENCE, Kind, ParameterEffects, kind_of

LEAST_AXIS = 0.05
"""An axis with less of the learned distance than this is not listed."""
LEAST_EVIDENCE = 3.0
"""The log Bayes factor for tuning below which no direction is called anything but untested."""
MOST_CELLS = 8
"""The effects of so many of a group's tuned cells are looked at. A larger group is invariant to nothing."""
_DIFFERING_P = 1e-4
_SAME_PATTERN = 0.7
"""Time-frequency patterns that correlate so well at some delay are one axis, seen at several latencies."""
_EFFECTS: WeakKeyDictionary[Tuning, dict[float, list[Direction]]] = WeakKeyDictionary()
"""For each fit and margin, since a cell's scores and its snapshot both need them."""


def directions(model: ResponseModel, cells: Sequence[int]) -> list[Direction]:
    """The axes of a cell's or group's metric in the stimulus's own terms, other main variations, and each parameter."""
    model, basis = model.alone, model.basis
    metrics = model.metrics(cells)
    ranked = sorted((metric.posterior for metric in metrics), key=lambda posterior: -posterior.evidence)
    tuned = [posterior for posterior in ranked if posterior.evidence > LEAST_EVIDENCE + np.log(len(cells))]
    selective = [posterior for posterior in ranked if posterior in tuned or _differs(posterior, len(cells))]
    parameters = _parameters(model, selective[:MOST_CELLS], mixtures=len(cells) == 1)
    if len(cells) > 1:
        parameters = [replace(direction, curve=None) for direction in parameters]
    found = parameters
    if basis.spaces[0].name != "features" or not (parameters or "identity" in basis.design.feature_sets):
        coordinates = np.hstack([metric.coordinates for metric in metrics])
        found = _patterns(model, coordinates, tuned[:MOST_CELLS]) + [replace(d, share=0.0) for d in parameters]
    if len(selective) > MOST_CELLS:
        found = [replace(d, kind="untested", effect=None) if d.kind == "invariant" else d for d in found]
    return found


def tuning_columns(model: ResponseModel, cell: int) -> dict[str, float | str | None]:
    """A tuned cell's columns of cells.csv: the best value, width and effect with its bounds, for each parameter.

    See `TuningCurve` and `Effect`. What the trials do not tell is None.
    """
    metric, columns = model.alone.metrics([cell])[0], {}
    found = {d.name: d for d in _parameters(model, [metric.posterior], mixtures=False)}
    for name in [parameter.name for parameter in model.basis.parameters if parameter.name in found]:
        curve, effect = found[name].curve, found[name].effect
        columns |= {f"best_{name}": curve and curve.best, f"width_{name}": curve and curve.width}
        ends = (effect.size, effect.low, effect.high) if effect else (None,) * 3
        columns |= dict(zip((f"effect_{name}", f"effect_{name}_low", f"effect_{name}_high"), ends, strict=True))
    return columns


def _differs(posterior: Posterior, cells: int) -> bool:
    """Whether repeats show that the stimuli's means differ, which few stimuli can do before features predict it."""
    from scipy.special import fdtrc

    observed = posterior.observed
    freedom, within = float((observed.repeats - 1).sum()), float(observed.scatter[:, 0].sum())
    if len(observed.rows) < 2 or not (freedom > 0 and within > 0):
        return False
    between = observed.exposure @ (observed.totals - np.average(observed.totals, weights=observed.exposure)) ** 2
    groups = len(observed.rows) - 1
    return bool(fdtrc(groups, freedom, between / groups / (within / freedom)) < _DIFFERING_P / cells)


def _parameters(model: ResponseModel, tuned: Sequence[Posterior], mixtures: bool) -> list[Direction]:
    basis, edges_s, by_cell = model.basis, model.data.sums.edges_s, []
    if not model.parameters:
        return []
    for posterior in tuned:
        inputs = posterior.inputs
        if tuning := posterior.tuning:
            per_trial = 1.0 if edges_s is None else 1 / float(edges_s[-1] - edges_s[0])
            courses = posterior.observed.counts[np.isfinite(inputs.points[posterior.rows]).all(1)]
            cell = ParameterEffects(
                inputs.parameters, inputs.points, tuning, model.data.settings.margin, courses, per_trial
            )
            known, margin = _EFFECTS.setdefault(tuning, {}), model.data.settings.margin
            known[margin] = known.get(margin) or cell.of_parameters()
            by_cell.append(found := list(known[margin]))
            found += cell.of_mixtures(found) if mixtures else []
    if by_cell:
        blocked = blocked_parameters(model)
        by_cell = [[allowing_for_drift(direction, blocked) for direction in cell] for cell in by_cell]
        return by_cell[0] if len(by_cell) == 1 else _of_group(by_cell)
    names = tuple(parameter.name for parameter in basis.parameters)
    return [
        Direction("untested", parameter.name, 0.0, "parameter", pattern, names)
        for parameter, pattern in zip(basis.parameters, np.eye(len(names)), strict=True)
        if not parameter.fixed
    ]


def _of_group(by_cell: Sequence[Sequence[Direction]]) -> list[Direction]:
    found = []
    for first in by_cell[0]:
        alike = [direction for cell in by_cell for direction in cell if direction.name == first.name]
        effect = _largest([direction.effect for direction in alike])
        share = sum(direction.share for direction in alike) / len(by_cell)
        found.append(replace(first, kind=_group_kind([d.kind for d in alike]), share=share, effect=effect))
    return sorted(found, key=lambda direction: -direction.share)


def _group_kind(kinds: Sequence[Kind]) -> Kind:
    return "sensitive" if "sensitive" in kinds else "invariant" if set(kinds) == {"invariant"} else "untested"


def _largest(effects: Sequence[Effect | None]) -> Effect | None:
    """The largest effect on any of a group's cells."""
    if not (known := [effect for effect in effects if effect]):
        return None
    size, low, high = np.max([(effect.size, effect.low, effect.high) for effect in known], 0).tolist()
    return Effect(size, low, high if len(known) == len(effects) else max(high, 1.0), known[0].margin)


def _patterns(model: ResponseModel, coordinates: np.ndarray, tuned: Sequence[Posterior]) -> list[Direction]:
    """The metric's axes, and the three main ways in which the stimuli vary apart from those."""
    basis, found, linear = model.basis, list[Direction](), [np.empty((len(coordinates), 0))]
    first = basis.spaces[0]
    scores, shares = principal_coordinates(coordinates, 3)
    for score, share in zip(scores.T, shares, strict=True) if tuned else ():
        if share < LEAST_AXIS:
            break
        space, weights, explained = max((_ridge(space, score) for space in basis.spaces), key=lambda fit: fit[2])
        linear.append(first.scores @ _ridge(first, score)[1][:, None])
        name = f"Axis {len(found) + 1}" + _of(basis, space) + (", roughly" if explained < 0.5 else "")
        axis = _direction(basis, "sensitive", name, share, space, weights)
        if same := [place for place, earlier in enumerate(found) if _only_delayed(earlier, axis)]:
            found[same[0]] = replace(found[same[0]], share=found[same[0]].share + axis.share)
        elif len(weights):
            found.append(axis)
    sensitive = np.hstack(linear)
    rest = first.scores - sensitive @ np.linalg.lstsq(sensitive, first.scores)[0]
    scores = principal_coordinates(rest, 3)[0] if rest.size else rest
    for number, score in enumerate(scores.T[scores.var(0) > 1e-6 * first.scores.var(0).sum()], 1):
        effects = [_along(score, _cubics(sensitive), posterior, model.data.settings.margin) for posterior in tuned]
        kind = _group_kind([kind_of(effect) for effect in effects])
        other = _direction(basis, kind, f"Other {number}{_of(basis, first)}", 0.0, first, rest.T @ score)
        found.append(replace(other, effect=_largest(effects)))
    return found


def _along(score: np.ndarray, others: np.ndarray, posterior: Posterior, margin: float) -> Effect | None:
    """The main effect of a score. What the cell's predictions owe to it is first taken out of them."""
    observed, places = posterior.observed, (score - score.min()) / np.ptp(score)
    if (varied := independence(score[:, None], others, observed.rows, np.sqrt(observed.exposure))) < LEAST_INDEPENDENCE:
        return None
    coarse = np.rint(6 * places[observed.rows])  # or a cubic would use tiny differences to follow other tuning
    predicted, powers = posterior.held_out.sum(1), np.vander(coarse, 4)
    trend = powers @ np.linalg.lstsq(powers, predicted)[0]
    expected = predicted - trend + trend.mean()
    zero = 0.0 if observed.has_zero else predicted.min()
    measured = Measured(observed.totals - zero, expected - zero, posterior.noise(np.abs(expected)) / observed.exposure)
    return measured_effect(places, observed.rows, measured, "line", margin, 1 / min(varied, 1))


def _cubics(scores: np.ndarray) -> np.ndarray:
    """(row, term) products of up to three of some scores. A variation that these give cannot change on its own."""
    scaled = np.column_stack([np.ones(len(scores)), scores / (scores.std(0) + 1e-300)])
    return np.column_stack([a * b * c for a, b, c in combinations_with_replacement(scaled.T, 3)])


def _only_delayed(a: Direction, b: Direction) -> bool:
    if a.space != "time-frequency" or b.space != "time-frequency":
        return False
    products = a.pattern.T @ b.pattern / (np.linalg.norm(a.pattern) * np.linalg.norm(b.pattern) + 1e-300)
    return max(abs(products.trace(delay)) for delay in range(1 - len(products), len(products))) > _SAME_PATTERN


def _of(basis: StimulusBasis, space: DisplayComponents) -> str:
    return f": {space.name}" if len(basis.spaces) > 1 else ""


def _ridge(space: DisplayComponents, score: np.ndarray) -> tuple[DisplayComponents, np.ndarray, float]:
    """The weights on a space's components that best give `score`, and the share of it that they give."""
    spread, moments = (space.scores**2).sum(0), space.scores.T @ score
    penalty = 0.0 if space.name == "features" else 0.03 * spread.max(initial=0)
    return space, moments / (spread + penalty), float((moments**2 / (spread + penalty)).sum() / (score @ score))


def _direction(
    basis: StimulusBasis, kind: Kind, name: str, share: float, space: DisplayComponents, weights: np.ndarray
) -> Direction:
    design, pattern = basis.design, np.tensordot(weights, space.patterns, 1)
    pattern /= np.abs(pattern).max() or 1
    if space.name == "level":
        return Direction(kind, name, float(share), "time-frequency", pattern, (), design.times_s, design.frequencies_hz)
    if space.name == "features":
        labels = design.parameters or tuple(str(column + 1) for column in range(len(pattern)))
        return Direction(kind, name, float(share), "parameter", pattern, labels)
    return Direction(kind, name, float(share), "image", pattern)
