"""What each stimulus parameter does to a cell: its effect, its tuning curve, and the mixtures that the cell ignores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np

from ...acquisition.space import Parameter
from ..features.parameters import Coding
from ..model.parametric import Tuning
from ..snapshot import Direction, Effect, TuningCurve
from .lines import FEW_VALUES, extent, grid, half_heights, widths
from .measured_effects import DRAWS, Measured, Shape, effect_of, independence, measured_effect

Kind = Literal["sensitive", "invariant", "untested"]
Lines = Callable[[np.ndarray, int], np.ndarray]
"""From (context, parameter) points to (context, point, parameter) lines through them, of about so many points."""

LEAST_INDEPENDENCE = 0.1
"""With less `independence`, the trials cannot tell a direction's effect from that of others."""
_CONTEXTS = 20
_LINE_POINTS = 17
_CURVE_POINTS = 97
_NULL_STRENGTH = 0.3
"""Mixtures of parameters are shown if the weakest axis among them is under this share of the strongest."""


def kind_of(effect: Effect | None) -> Kind:
    """What an effect's interval allows one to say."""
    if effect is None:
        return "untested"
    return "invariant" if effect.high < effect.margin else "sensitive" if effect.low > effect.margin / 2 else "untested"


class ParameterEffects:
    """Of one tuned cell, among a `pool` of (row, parameter) shares.

    `courses` are the (played, bin) mean responses. `per_trial` turns a trial's response into the unit that is shown.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        pool: np.ndarray,
        tuning: Tuning,
        margin: float,
        courses: np.ndarray,
        per_trial: float,
    ) -> None:
        self._parameters, self._tuning, self._margin, self._per_trial = parameters, tuning, margin, per_trial
        self._names, self._courses = tuple(parameter.name for parameter in parameters), courses
        self._played = tuning.points[tuning.played]
        self._points = np.vstack([self._played, pool])
        self._values = [np.unique(column[~np.isnan(column)]) for column in self._points.T]
        self._coded = [
            Coding.fit(p, column).transform(column) for p, column in zip(parameters, self._points.T, strict=True)
        ]

    def of_parameters(self) -> list[Direction]:
        """Each parameter, the one with the largest share first."""
        found = []
        for position, parameter in enumerate(self._parameters):
            if not parameter.fixed and len(self._values[position]) > 1:
                found.append(self._of_parameter(position))
        total = sum(direction.share for direction in found) or 1.0
        return sorted((replace(d, share=d.share / total) for d in found), key=lambda direction: -direction.share)

    def of_mixtures(self, directions: Sequence[Direction]) -> list[Direction]:
        """The axes of the Mahalanobis matrix over the ranges that matter, if the cell nearly ignores a mix of them."""
        sensitive = {direction.name for direction in directions if direction.kind == "sensitive"}
        mixed = [
            position
            for position, parameter in enumerate(self._parameters)
            if parameter.name in sensitive and _shape(parameter) == "line" and len(self._values[position]) > FEW_VALUES
        ]
        if len(mixed) < 2 or np.isnan(self._points[:, mixed]).all(0).any():
            return []
        squares, vectors = np.linalg.eigh(self._tuning.matrix[np.ix_(mixed, mixed)])
        found, weak = [], squares < _NULL_STRENGTH**2 * squares[-1]
        for vector in vectors.T[[-1, *np.flatnonzero(weak)[:3]]]:
            if (vector**2).max() < 0.9:
                weights = np.zeros(len(self._parameters))
                weights[mixed] = vector * np.sign(vector[np.abs(vector).argmax()])
                found.append(self._of_mixture(weights))
        return found if len(found) > 1 else []

    def _of_parameter(self, position: int) -> Direction:
        parameter, places = self._parameters[position], self._points[:, position]

        def lines(contexts: np.ndarray, count: int) -> np.ndarray:
            shares = self._grid(position, count)
            points = np.repeat(contexts[:, None], len(shares), 1)
            points[..., position] = shares
            return points

        others = np.hstack([np.empty((len(places), 0)), *self._coded[:position], *self._coded[position + 1 :]])
        effect, variance = self._effect(lines, places, self._coded[position], others, _shape(parameter))
        kind, pattern = self._kind(effect, places, _shape(parameter)), np.eye(len(self._names))[position]
        curve = self._curve(position, lines(self._best[None], _CURVE_POINTS)[0], kind == "sensitive")
        return Direction(kind, parameter.name, variance, "parameter", pattern, self._names, effect=effect, curve=curve)

    def _of_mixture(self, weights: np.ndarray) -> Direction:
        used = np.flatnonzero(weights)
        lowest, highest = (np.array([self._values[k][end] for k in used]) for end in (0, -1))

        def lines(contexts: np.ndarray, count: int) -> np.ndarray:
            ends = np.nan_to_num(np.stack([lowest - contexts[:, used], highest - contexts[:, used]]) / weights[used])
            steps = np.linspace(ends.min(0).max(1), ends.max(0).min(1), count, axis=1)
            return contexts[:, None] + steps[..., None] * weights

        along = self._points[:, used] @ weights[used]
        across = self._points[:, used] - along[:, None] * weights[used]
        others = np.hstack([np.nan_to_num(across), *(coded for k, coded in enumerate(self._coded) if k not in used)])
        places = (along - np.nanmin(along)) / (np.nanmax(along) - np.nanmin(along))
        effect, _ = self._effect(lines, places, np.nan_to_num(along)[:, None], others, "line")
        name = _in_words(self._parameters, weights)
        kind = self._kind(effect, places, "line")
        return Direction(kind, name, 0.0, "parameter", weights, self._names, effect=effect)

    def _effect(
        self, lines: Lines, places: np.ndarray, along: np.ndarray, others: np.ndarray, shape: Shape
    ) -> tuple[Effect | None, float]:
        """The effect along some lines, and the mean variance of the response along them.

        The posterior's effect is taken on the line where it is largest. It shrinks effects, so the measured responses
        may raise it and its bounds.
        """
        tuning, present = self._tuning, ~np.isnan(places)
        candidates = lines(self._contexts, _LINE_POINTS)
        rates = self._rates(candidates)
        variance, kept = float(rates.var(1).mean()), present[: len(self._played)]
        played, exposure = np.flatnonzero(kept), tuning.observed.exposure[kept]
        varied = independence(along, others, played, np.sqrt(exposure)) if len(played) > 1 else 0.0
        if varied < LEAST_INDEPENDENCE:
            return None, variance
        draws = tuning.line_draws(candidates[np.ptp(rates, axis=1).argmax()], DRAWS)[1:]
        effect = effect_of(draws - self._zero, self._peak, self._margin)
        means = tuning.observed.means[kept]
        expected = _context_means(others[played], places[played], means, exposure)
        expected = self._rates(lines(self._points[played], 5)).mean(1) if expected is None else expected
        measured = Measured(
            means - self._zero, expected - self._zero, tuning.noise.variance(np.abs(expected)) / exposure
        )
        among = present.cumsum()[played] - 1
        settled = kind_of(effect) == "sensitive"
        seen = measured_effect(places[present], among, measured, shape, self._margin, 1 / min(varied, 1), settled)
        size, low, high = max(effect.size, seen.size), max(effect.low, seen.low), max(effect.high, seen.high)
        return Effect(size, low, high, self._margin), variance

    def _kind(self, effect: Effect | None, places: np.ndarray, shape: Shape) -> Kind:
        """A direction that leaves the rate alone is still not invariant if it moves spikes in time."""
        kind, places = kind_of(effect), places[: len(self._played)]
        if kind != "invariant" or self._courses.shape[1] < 2:
            return kind
        courses, exposure = (values[~np.isnan(places)] for values in (self._courses, self._tuning.observed.exposure))
        before = (exposure @ courses).cumsum() / (exposure @ courses).sum()
        last = int(np.abs(before - 0.5).argmin())
        expected = before[last] * courses.sum(1)
        error = self._tuning.noise.fano * expected * (1 - before[last]) / exposure
        early = Measured(courses[:, : last + 1].sum(1), expected, error)
        shift = measured_effect(places[~np.isnan(places)], np.arange(len(courses)), early, shape, self._margin)
        return "untested" if kind_of(shift) == "sensitive" else kind

    def _curve(self, position: int, line: np.ndarray, sensitive: bool) -> TuningCurve:
        parameter, shares = self._parameters[position], line[:, position]
        rates, (low, high) = self._rates(line), self._tuning.interval(line)
        values, best, width = parameter.value(shares), None, None
        if sensitive:
            best = parameter.value(
                self._best[position] if not np.isnan(self._best[position]) else shares[rates.argmax()]
            )
            best = str(best) if parameter.levels else float(f"{best:.4g}")
        if sensitive and len(shares) > FEW_VALUES and not parameter.levels:
            (found,) = widths(parameter, half_heights(parameter, shares, rates[None], self._played_rates.min()))
            nearest = np.sort(np.abs(self._values[position] - _turned(parameter, shares[rates.argmax()])))[1]
            width = float(f"{found:.4g}") if found > nearest * extent(parameter) else None  # not finer than the steps
        order, curves = np.argsort(_turned(parameter, shares)), (np.minimum(low, rates), rates, np.maximum(high, rates))
        low, mean, high = (self._per_trial * curve[order] for curve in curves)
        values = values[order].astype(str) if parameter.levels else values[order]
        return TuningCurve(parameter, values, mean, low, high, best, width)

    def _grid(self, position: int, count: int) -> np.ndarray:
        """About so many shares of a parameter that span the pool's."""
        return grid(self._parameters[position], self._values[position], count)

    def _rates(self, points: np.ndarray) -> np.ndarray:
        """The posterior's median response at (..., parameter) points, without any stimulus's own part."""
        latent = self._tuning.smooth(points.reshape(-1, points.shape[-1]), np.float32).mean
        return self._tuning.hyper.link(latent).reshape(points.shape[:-1])

    @cached_property
    def _played_rates(self) -> np.ndarray:
        return self._rates(self._played)

    @cached_property
    def _best(self) -> np.ndarray:
        """The point with the strongest response, climbed to from the best stimulus that was played."""
        best = self._played[self._played_rates.argmax()]
        for position in np.flatnonzero(~np.isnan(best)).tolist() * 2:
            shares = np.append(self._grid(position, _CURVE_POINTS), best[position])
            line = np.where(np.arange(len(best)) == position, shares[:, None], best)
            best = line[self._rates(line).argmax()]
        return best

    @cached_property
    def _zero(self) -> float:
        """What effects are measured from. Where the responses have no true zero, it is the weakest response."""
        return float(self._played_rates.min()) if self._tuning.noise.signed else 0.0

    @cached_property
    def _peak(self) -> float:
        return float(max(self._rates(self._best[None])[0], self._played_rates.max())) - self._zero

    @cached_property
    def _contexts(self) -> np.ndarray:
        """The best point, and played stimuli of every strength, more of them strong."""
        order = np.argsort(-self._played_rates)
        ranks = np.unique((np.linspace(0, 1, _CONTEXTS) ** 2 * (len(order) - 1)).astype(int))
        return np.vstack([self._best, self._played[order[ranks]]])


def _turned(parameter: Parameter, shares: np.ndarray) -> np.ndarray:
    return shares % 1 if parameter.scale == "circular" else shares


def _shape(parameter: Parameter) -> Shape:
    return "category" if parameter.levels else "circle" if parameter.scale == "circular" else "line"


def _context_means(
    others: np.ndarray, places: np.ndarray, means: np.ndarray, exposure: np.ndarray
) -> np.ndarray | None:
    """Where every value was played with each setting of the `others`, the mean over its values."""
    context = np.unique(others.round(9), axis=0, return_inverse=True)[1].ravel() if others.shape[1] else 0 * exposure
    context, values = context.astype(int), np.unique(places.round(9), return_inverse=True)[1]
    pairs = (context.max() + 1) * (values.max() + 1)
    if len(np.unique(context * (values.max() + 1) + values)) < pairs or exposure.max() > 3 * exposure.min():
        return None
    return (np.bincount(context, means) / np.bincount(context))[context]


def _in_words(parameters: Sequence[Parameter], weights: np.ndarray) -> str:
    """Such as "hz +1 octave with db -12", for a direction in shares."""
    order = [position for position in np.argsort(-np.abs(weights)) if abs(weights[position]) > 0.15]
    moves = np.array([weights[position] * extent(parameters[position]) for position in order])
    moves *= (1 if parameters[order[0]].scale == "log" else 10 ** np.floor(np.log10(moves[0] / 2))) / moves[0]
    units = ["oct" if parameters[position].scale == "log" else parameters[position].unit for position in order]
    steps = [
        f"{parameters[k].name} {float(f'{move:.2g}'):+g} {unit}".strip()
        for k, move, unit in zip(order, moves, units, strict=True)
    ]
    return f"{steps[0]} with {', '.join(steps[1:])}"
