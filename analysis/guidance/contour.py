"""A cell's iso-response contour in a plane of two parameters, with its uncertainty, as data for a chart."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ...acquisition.space import Parameter
from ..model.base import ResponseModel

_SIDE = 64


@dataclass(frozen=True, eq=False)
class Contour:
    """Responses are in the units of `Experiment.predict`.

    The contour is where `mean` crosses `level`. Its 95% band is where `low` is below the level and `high` above it.

    Attributes
    ----------
    level : float
    parameters : (Parameter, Parameter)
        Those along x and along y.
    x, y : array
        The values of the grid's columns and rows, in each parameter's own unit.
    through : dict
        The values at which the other parameters are held.
    mean, low, high : array, shape (y, x)
        NaN where a rule of the space excludes the point.
    """

    level: float
    parameters: tuple[Parameter, Parameter]
    x: np.ndarray
    y: np.ndarray
    through: dict[str, Any]
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @property
    def band(self) -> np.ndarray:
        """(y, x) where the response may lie on either side of the level."""
        return (self.low < self.level) & (self.level < self.high)


def checked_level(level: float) -> float:
    if not isinstance(level, int | float | np.number) or not np.isfinite(level):
        raise InputError(f"The level is {level!r}. Give a number, in spikes/s or in the units of the values.")
    return float(level)


def contour_of(
    model: ResponseModel,
    cell: int,
    level: float | None = None,
    plane: Sequence[str] | None = None,
    through: Mapping[str, Any] | None = None,
) -> Contour:
    """See `Experiment.contour`."""
    parameters, data = model.parameters, model.data
    ranges = {p.name: position for position, p in enumerate(parameters) if not p.levels and not p.fixed}
    if len(ranges) < 2:
        raise InputError("A contour needs two parameters with ranges, and these stimuli have fewer. Use the sets.")
    if (tuning := model.metrics([cell])[0].posterior.tuning) is None:
        raise InputError(f"{data.units[cell]} has too few trials for a contour. Play at least two stimuli first.")
    if plane is None:
        strongest = sorted(ranges, key=lambda name: -tuning.matrix[ranges[name], ranges[name]])[:2]
        plane = [name for name in ranges if name in strongest]
    if len(set(plane)) != 2 or len(plane) != 2:
        raise InputError(f"The plane is {plane!r}. Name two different parameters.")
    for name in plane:
        check_choice("parameter with a range,", name, ranges)
    played = tuning.points[tuning.played]
    held = played[np.where(np.isnan(played).all(1), -np.inf, tuning.predict(played)[0]).argmax()]
    others = {p.name: k for k, p in enumerate(parameters) if p.name not in plane}
    for name, value in (through or {}).items():
        check_choice("parameter outside the plane,", name, others)
        parameters[others[name]].check([value])
        held[others[name]] = parameters[others[name]].share(value)
    shares, points = np.linspace(0, 1 - 1e-12, _SIDE), np.tile(held, (_SIDE**2, 1))
    points[:, ranges[plane[0]]], points[:, ranges[plane[1]]] = np.tile(shares, _SIDE), np.repeat(shares, _SIDE)
    found = np.array([tuning.predict(points)[0], *tuning.interval(points)])
    found /= 1 if data.sums.edges_s is None else np.ptp(data.sums.edges_s)
    if space := data.stimuli.space:
        values = {
            p.name: np.full(len(points), p.playable(0.5), object if p.levels else float) for p in space.parameters
        }
        found[
            :, ~space.allows(values | {p.name: p.value(column) for p, column in zip(parameters, points.T, strict=True)})
        ] = np.nan
    if np.isnan(found[0]).all():
        raise InputError("The space's rules exclude all of that plane. Hold the other parameters at other values.")
    level = float(np.nanmin(found[0]) + np.nanmax(found[0])) / 2 if level is None else checked_level(level)
    x, y = (parameters[ranges[name]] for name in plane)
    fixed = {name: parameters[position].value(held[[position]]).item() for name, position in others.items()}
    return Contour(level, (x, y), x.value(shares), y.value(shares), fixed, *found.reshape(3, _SIDE, _SIDE))
