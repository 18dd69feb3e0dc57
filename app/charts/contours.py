"""Iso-response contours over the stimuli's own parameters."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from .layers import Chart, Image, Layer, Line, Points
from .smoothing import outlines, spread

if TYPE_CHECKING:
    from ...acquisition import Stimuli
    from ...analysis.features.rows import Rows

_GRID = 128
_LEVELS = (0.2, 0.4, 0.6, 0.8)


@dataclass(frozen=True, eq=False)
class Parameter:
    """One parameter's value for each row, as places along an axis."""

    name: str
    values: np.ndarray
    categories: list[str] | None
    log: bool
    """The values are spaced more evenly in their logarithm."""

    @classmethod
    def of(cls, name: str, stimuli: Stimuli, rows: Rows) -> Parameter:
        values = stimuli.parameters[name][rows.stimulus]
        if values.dtype.kind != "f":
            categories, places = np.unique(values, return_inverse=True)
            return cls(name, places.astype(float), [str(category) or "(none)" for category in categories], False)
        levels = np.unique(values[np.isfinite(values)])
        wide = len(levels) > 2 and levels[0] > 0 and levels[-1] > 8 * levels[0]
        return cls(name, values, None, bool(wide and _unevenness(np.log(levels)) < _unevenness(levels)))

    def grid(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The rows' places, an even grid over them and a width to smooth by, all in logarithms on a log axis."""
        places = np.log10(self.values) if self.log else self.values
        levels = np.unique(places[np.isfinite(places)])
        step = max(float(np.median(np.diff(levels))), np.ptp(levels) / np.sqrt(len(places)) * (len(levels) > 48))
        width = step * (0.2 if self.categories else 0.55)
        return places, np.linspace(levels[0] - step / 2, levels[-1] + step / 2, _GRID), width

    def unscaled(self, places: np.ndarray) -> np.ndarray:
        return 10**places if self.log else places


def varied_parameters(stimuli: Stimuli) -> list[str]:
    """The parameters that take more than one value, numbers first."""
    varied = [name for name, values in stimuli.parameters.items() if len(np.unique(values[values == values])) > 1]
    return sorted(varied, key=lambda name: stimuli.parameters[name].dtype.kind != "f")


def contour_chart(x: Parameter, y: Parameter | None, values: np.ndarray, played: np.ndarray, name: str) -> Chart:
    """Each row's value over two parameters, averaged over any others, with its contours; over one, as a curve.

    Marks have their rows as ids. Where there are no stimuli nearby, nothing is drawn.
    """
    known = np.isfinite(values + x.values + (y.values if y else 0))
    if not known.any():
        return Chart(message="None of the stimuli that have these parameters was played yet.")
    heights = y.values if y else values
    layers = _field(x, y, values, known, name) if y else _curve(x, values, known)
    for was_played, state in ((False, "not played"), (True, "played")):
        if len(rows := np.flatnonzero(played == was_played)):
            colour, symbol = "faint" if y else "accent", "disc" if was_played else "ring"
            layers.append(
                Points(x.values[rows], heights[rows], name=state, symbol=symbol, size=5, colour=colour, ids=rows)
            )
    return Chart(
        layers,
        x=x.name,
        y=y.name if y else name,
        x_ticks=x.categories,
        y_ticks=y.categories if y else None,
        log_x=x.log,
        log_y=bool(y and y.log),
    )


def _field(x: Parameter, y: Parameter, values: np.ndarray, known: np.ndarray, name: str) -> list[Layer]:
    (across, columns, x_width), (up, lines, y_width) = x.grid(), y.grid()
    weights = np.column_stack([values[known], np.ones(known.sum())])
    total, weight = spread(np.column_stack([across, up])[known], weights, columns, lines, (x_width, y_width))
    least = 0.002 if x.categories or y.categories else 0.1
    field = np.where(weight > least, total / np.maximum(weight, least), np.nan)
    ends = [tuple(scale.unscaled(grid[[0, -1]])) for scale, grid in ((x, columns), (y, lines))]
    image = Image(field, *ends, name=name)
    low, high = image.value_range()
    layers: list[Layer] = [image]
    for level in _LEVELS if high > low else ():
        along, upward = outlines(columns, lines, field, low + level * (high - low))
        layers.append(Line(x.unscaled(along), y.unscaled(upward), colour="white", width=1.2, opacity=0.85))
    return layers


def _curve(x: Parameter, values: np.ndarray, known: np.ndarray) -> list[Layer]:
    levels, level = np.unique(x.values[known], return_inverse=True)
    return [Line(levels, np.bincount(level, values[known]) / np.bincount(level), name="mean", colour="ink")]


def _unevenness(levels: np.ndarray) -> float:
    steps = np.diff(levels)
    return float(steps.std() / steps.mean())
