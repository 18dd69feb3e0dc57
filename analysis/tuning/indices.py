"""Best value, width, threshold and selectivity, each with the interval that draws from the posterior give it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...acquisition.quantities import Quantity
from ...acquisition.space import Parameter
from ..geometry.lines import whole_circle
from ..model.parametric import Tuning

DRAWS = 200
_MOSTLY = 0.8
"""A width or a threshold gets bounds only if this share of the draws have one."""
_DIRECTIONS = ("direction", "orientation", "angle", "heading", "theta")


class Bounded(NamedTuple):
    """A value with the ends of its 95% interval, which are NaN where the data set no bound."""

    value: float
    low: float = np.nan
    high: float = np.nan


def peak(parameter: Parameter, shares: np.ndarray, draws: np.ndarray, value: float | None = None) -> Bounded:
    """Where the response is highest, in the parameter's unit. On a circle the bounds may lie beyond its ends.

    `value` stands in for the first draw's, if it is known more finely.
    """
    peaks = shares[draws.argmax(1)]
    centre = peaks[0] if value is None else float(parameter.share(value))
    offsets, step = peaks[1:] - centre, float(np.diff(shares).min()) / 2 * (len(shares) > 3)
    if parameter.scale == "circular":
        offsets = (offsets + 0.5) % 1 - 0.5
    low, high = np.quantile(offsets, (0.025, 0.975))
    ends = centre + np.array([0, min(low - step, 0), max(high + step, 0)])
    if parameter.scale == "circular":
        return Bounded(*(parameter.value(centre) + (ends - centre) * (parameter.high - parameter.low)).tolist())
    return Bounded(*parameter.value(ends.clip(shares[0], shares[-1])).tolist())


def second_peak(parameter: Parameter, shares: np.ndarray, draws: np.ndarray, baseline: float) -> float | None:
    """Where another peak surely rises above a valley that lies below half the height of the first, and passes that."""
    curve, circle = draws[0], whole_circle(parameter, shares)
    half, top = (curve.max() + min(baseline, curve.min())) / 2, int(curve.argmax())
    runs = np.cumsum(np.diff(curve > half, prepend=False))
    runs[runs == runs[-1]] = runs[0] if circle and min(curve[0], curve[-1]) > half else runs[-1]
    others = np.flatnonzero((curve > half) & (runs != runs[top]))
    if not len(others):
        return None
    second = int(others[curve[others].argmax()])
    between = np.arange(min(top, second), max(top, second))
    sure = np.quantile(draws[1:, second] - draws[1:, between[curve[between].argmin()]], 0.01) > 0
    return float(parameter.value(shares[second])) if sure else None


def bounded(values: np.ndarray, value: float | None = None) -> Bounded:
    """From the expected value followed by draws, of which some may be NaN. `value` stands in for the first."""
    value, drawn = float(values[0]) if value is None else value, values[1:][np.isfinite(values[1:])]
    if len(drawn) < _MOSTLY * (len(values) - 1):
        return Bounded(value)
    low, high = np.quantile(drawn, (0.025, 0.975)).tolist()
    return Bounded(value, min(low, value), max(high, value))


def angle_indices(quantity: Quantity, tuning: Tuning, line: np.ndarray, place: int) -> dict[str, Bounded]:
    """Vector strengths, which are 1 less the circular variance (Mazurek, Kager and Van Hooser 2014).

    For a direction they are "dsi", and "osi" at twice the angle; for an orientation "osi"; else "vector_strength".
    """
    name, shares, period = quantity.name, line[:, place], quantity.parameter.high - quantity.parameter.low
    half_turn = np.isclose(period, [180, np.pi], rtol=1e-3).any()
    if half_turn or any(word in name.lower() for word in _DIRECTIONS):
        harmonics = {"osi": 1} if half_turn else {"osi": 2, "dsi": 1}
    else:
        harmonics = {"vector_strength": 1}
    rates = np.vstack([tuning.predict(line)[0], tuning.draws(line, DRAWS, np.random.default_rng(0))]).clip(0)
    return {
        index: bounded(np.abs(rates @ np.exp(2j * np.pi * harmonic * shares)) / (rates.sum(1) + 1e-300))
        for index, harmonic in harmonics.items()
    }


def sparseness(mean: np.ndarray, variance: np.ndarray) -> Bounded | None:
    """Lifetime sparseness (Vinje and Gallant 2000), from the (row,) posterior of the true responses.

    The interval allows for both their uncertainty and the sampling of stimuli. None where responses can be negative.
    """
    if len(mean) < 3 or mean.min() < 0 or not mean.any() or not np.isfinite(variance).all():
        return None
    count, squares = len(mean), mean**2 + variance
    first, second = mean.mean(), squares.mean()
    value = (1 - first**2 / second) / (1 - 1 / count)
    by_first, by_second = -2 * first / second, (first / second) ** 2
    spread = np.var(by_first * mean + by_second * squares) + np.mean((by_first + 2 * by_second * mean) ** 2 * variance)
    reach = 1.96 * np.sqrt(spread / count) / (1 - 1 / count)
    return Bounded(*np.clip([value, value - reach, value + reach], 0, 1).tolist())
