"""Responses along one parameter: where to look, and how wide their peak is."""

from __future__ import annotations

import numpy as np

from ...acquisition.space import Parameter

FEW_VALUES = 3
"""A parameter with no more values than this is looked at only there."""


def grid(parameter: Parameter, values: np.ndarray, count: int) -> np.ndarray:
    """So many rising shares that span a pool's distinct `values`. On a part of a circle they may start below 0."""
    if parameter.levels or len(values) <= FEW_VALUES:
        return values
    if parameter.scale != "circular":
        return np.linspace(values[0], values[-1], count)
    gaps = np.diff(values, append=values[0] + 1)
    if gaps.max() < 0.3:
        return np.arange(count) / count
    return values[gaps.argmax()] - np.linspace(1 - gaps.max(), 0, count)


def extent(parameter: Parameter) -> float:
    """The length of a range, in octaves on a log scale."""
    low, high = parameter.low, parameter.high
    return float(np.log2(high / low)) if parameter.scale == "log" else high - low


def whole_circle(parameter: Parameter, shares: np.ndarray) -> bool:
    """Whether even steps go all the way round."""
    return (
        parameter.scale == "circular" and len(shares) > FEW_VALUES and abs(np.ptp(shares) + 1 / len(shares) - 1) < 1e-6
    )


def half_heights(parameter: Parameter, shares: np.ndarray, draws: np.ndarray, baseline: float) -> np.ndarray:
    """(2, draw) the shares at which each draw's highest peak rises and falls through half its height; else NaN."""
    top, floor = draws.argmax(1), min(baseline, draws[0].min())
    above = draws - (draws.max(1, keepdims=True) + floor) / 2
    if whole_circle(parameter, shares):
        shares, above, top = np.r_[shares - 1, shares, shares + 1], np.tile(above, 3), top + len(shares)
    places, draw, crossings = np.arange(len(shares)), np.arange(len(draws)), []
    for side in (-1, 1):
        beyond = (above < 0) & (side * (places - top[:, None]) > 0)
        outer = np.where(beyond, side * places, len(places)).argmin(1)
        inner = (outer - side).clip(0, len(places) - 1)
        share = above[draw, inner] / np.maximum(above[draw, inner] - above[draw, outer], 1e-300)
        crossings.append(np.where(beyond.any(1), shares[inner] + share * (shares[outer] - shares[inner]), np.nan))
    return np.array(crossings)


def widths(parameter: Parameter, crossings: np.ndarray) -> np.ndarray:
    """(draw,) from `half_heights`; in octaves on a log scale."""
    return (crossings[1] - crossings[0]) * extent(parameter)
