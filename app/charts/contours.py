"""Iso-response contours over the stimuli's own parameters."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.quantities import Quantity
from ...acquisition.tables.values import as_label
from ...analysis.features.recognition import parameters_of
from .colours import Colour
from .layers import Chart, Image, Labels, Layer, Line, Points
from .smoothing import outlines, spread
from .ticks import round_ticks

if TYPE_CHECKING:
    from ...acquisition import Stimuli
    from ...analysis.features.rows import Rows

_GRID = 128
_FLAT = 0.1
"""A field that varies by less than this share of its height gets no contours, and a scale that starts at 0."""


@dataclass(frozen=True, eq=False)
class Parameter:
    """One parameter's value for each row, as places along an axis."""

    name: str
    """With its unit, as on an axis."""
    values: np.ndarray
    categories: list[str] | None
    log: bool

    @classmethod
    def of(cls, name: str, stimuli: Stimuli, rows: Rows) -> Parameter:
        quantity, values = quantities(stimuli)[name], stimuli.parameters[name][rows.stimulus]
        if levels := quantity.parameter.levels:
            distinct, position = np.unique(values, return_inverse=True)
            labels = [as_label(value) for value in distinct.tolist()]
            places = np.array([levels.index(label) if label in levels else np.nan for label in labels])
            return cls(quantity.title, places[position], list(levels), False)
        shown = quantity.shown(values)
        return cls(quantity.title, np.where(shown > 0, shown, np.nan) if quantity.log else shown, None, quantity.log)

    def grid(self) -> tuple[np.ndarray, np.ndarray, float]:
        """The rows' places, an even grid over them and a width to smooth by, all in logarithms on a log axis."""
        places = np.log10(self.values) if self.log else self.values
        levels = np.unique(places[np.isfinite(places)])
        step = max(float(np.median(np.diff(levels))), np.ptp(levels) / np.sqrt(len(places)) * (len(levels) > 48))
        width = step * (0.2 if self.categories else 0.55)
        return places, np.linspace(levels[0] - step / 2, levels[-1] + step / 2, _GRID), width

    def unscaled(self, places: np.ndarray) -> np.ndarray:
        return 10**places if self.log else places


def quantities(stimuli: Stimuli) -> dict[str, Quantity]:
    """The parameters that take more than one value, by their columns' names, numbers first."""
    varied = [parameter for parameter in parameters_of(stimuli) if not parameter.fixed]
    return {p.name: Quantity.of(p) for p in sorted(varied, key=lambda parameter: bool(parameter.levels))}


def varied_parameters(stimuli: Stimuli) -> list[str]:
    """The names of the `quantities`."""
    return list(quantities(stimuli))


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
    low, high = Image(field).value_range()
    if high - low < _FLAT * max(abs(low), abs(high)):  # stretched over the colours, a ripple would pass for tuning
        return [Image(field, *ends, name=name, limits=(min(low, 0), max(high, 0)))]
    layers: list[Layer] = [Image(field, *ends, name=name)]
    places, texts, light = [], [], []
    for level, text in round_ticks(low + 0.1 * (high - low), high - 0.08 * (high - low), 4):
        along, upward = outlines(columns, lines, field, level)
        layers.append(Line(x.unscaled(along), y.unscaled(upward), colour="white", width=1.2, opacity=0.85))
        across, up = (along - columns[0]) / np.ptp(columns), (upward - lines[0]) / np.ptp(lines)
        if (room := np.nan_to_num(np.minimum(np.minimum(across, 1 - across), np.minimum(up, 0.95 - up)))).size:
            for taken in places:
                room = np.minimum(room, np.nan_to_num(np.hypot(across - taken[2], up - taken[3])))
            if room[at := room.argmax()] > 0.04:
                places.append((along[at], upward[at], across[at], up[at]))
                texts.append(text)
                light.append(level > (low + high) / 2)
    along, upward = np.reshape(places, (-1, 4)).T[:2]
    inks: dict[bool, Colour] = {True: (0, 0, 0), False: "white"}
    for on_light, colour in inks.items():
        kept = np.equal(light, on_light)
        layers.append(
            Labels(x.unscaled(along[kept]), y.unscaled(upward[kept]), [*compress(texts, kept)], colour=colour)
        )
    return layers


def _curve(x: Parameter, values: np.ndarray, known: np.ndarray) -> list[Layer]:
    levels, level = np.unique(x.values[known], return_inverse=True)
    return [Line(levels, np.bincount(level, values[known]) / np.bincount(level), name="mean", colour="ink")]
