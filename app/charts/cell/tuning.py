"""One cell's tuning curves, receptive field, and best and worst stimuli."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ....acquisition.quantities import rounded
from ....analysis.geometry.lines import whole_circle
from ....analysis.tuning.indices import Bounded
from ..colours import Colour
from ..directions import FREQUENCY, frequency_edges, outer_edges
from ..layers import Area, Band, Chart, Image, Labels, Layer, Line, Pictures, Points, Rule
from ..ticks import round_ticks

if TYPE_CHECKING:
    from ....analysis.tuning.curves import Curves
    from ....analysis.tuning.fields import ReceptiveField
    from ....analysis.tuning.summary import CellTuning, ParameterTuning
    from ..stimuli import Gallery

INDICES = {"osi": "orientation selectivity", "dsi": "direction selectivity", "vector_strength": "vector strength"}


def cell_charts(cell: CellTuning, gallery: Gallery, response: str, room: tuple[float, float]) -> list[Chart]:
    """All there is to draw of a cell, the most telling first. `room` is a chart's size in pixels."""
    charts = [curve_chart(curves, response, cell.tuned) for curves in ranked(cell, cell.curves)]
    charts += [field_chart(cell.receptive_field)] if cell.receptive_field else []
    return charts + (
        [extremes_chart(cell, gallery, response, room)]
        if cell.best_rows and (gallery.has_pictures or not charts)
        else []
    )


def ranked(cell: CellTuning, curves: tuple[Curves, ...] | list[Curves]) -> list[Curves]:
    """Those of the parameters that the cell is sensitive to first, and otherwise as in the stimulus table."""
    sensitive = {tuning.quantity.parameter.name for tuning in cell.parameters if tuning.kind == "sensitive"}
    return sorted(curves, key=lambda along: along.quantity.parameter.name not in sensitive)


def curve_chart(curves: Curves, response: str, tuned: bool = True) -> Chart:
    """Measured means ± s.e.m. with the model's curve and its 95% band. An angle that goes round is drawn polar."""
    quantity, parameter = curves.quantity, curves.quantity.parameter
    title = " ".join(filter(None, (quantity.title.split(" (")[0], curves.held)))
    if not any(len(measured.mean) for measured in curves.measured.values()) and not curves.modelled:
        return Chart(title=title, message="Nothing was played here yet.")
    lowest = min(np.min(measured.mean, initial=0) for measured in curves.measured.values())
    if lowest >= 0 and any(whole_circle(parameter, modelled.shares) for modelled in curves.modelled.values()):
        return _polar(curves, title, response)

    def places(shares: np.ndarray, shift: float) -> np.ndarray:
        if parameter.levels:
            return shares * len(parameter.levels) - 0.5 + shift
        if parameter.scale == "circular":  # a part of a circle is drawn in one piece
            first = min((modelled.shares[0] for modelled in curves.modelled.values()), default=0) - 1e-6
            return quantity.shown(parameter.low + ((shares - first) % 1 + first) * (parameter.high - parameter.low))
        return quantity.shown(parameter.value(shares))

    behind, front = list[Layer](), list[Layer]()
    for number, (condition, measured) in enumerate(curves.measured.items()):
        colour, shift = _colour(number, tuned), 0.15 * (number - (len(curves.measured) - 1) / 2)
        if modelled := curves.modelled.get(condition):
            x, name = places(modelled.shares, shift), "" if condition else "model, 95%"
            if parameter.levels:
                x, mean = (x[:, None] + [-0.3, 0.3, np.nan]).ravel(), np.repeat(modelled.mean, 3)
                corners = np.array([modelled.low, modelled.low, modelled.high, modelled.high, modelled.low * np.nan]).T
                around = places(modelled.shares, shift)[:, None] + [-0.3, 0.3, 0.3, -0.3, np.nan]
                behind.append(Area(around.ravel(), corners.ravel(), colour=colour, opacity=0.2, name=name))
            else:
                mean = modelled.mean
                behind.append(Band(x, modelled.low, modelled.high, colour=colour, name=name))
            front.append(Line(x, mean, colour=colour))
        low, high = measured.mean - measured.error, measured.mean + measured.error
        ink = "ink" if tuned and not condition else colour
        x, name = places(measured.shares, shift), _named(curves, condition)
        front.append(Points(x, measured.mean, low=low, high=high, colour=ink, size=5, name=name))
    layers = [Rule(y=0, colour="faint"), *behind, *front]
    return Chart(
        layers, title=title, x=quantity.title, y=response, x_ticks=parameter.levels or None, log_x=quantity.log
    )


def field_chart(receptive: ReceptiveField) -> Chart:
    """Red raises the response, and blue lowers it."""
    title, name = f"Receptive field (r = {receptive.held_out_r:.2f})", f"weight of {receptive.kind}"
    if receptive.times_s is None or receptive.frequencies_hz is None:
        image = Image(receptive.weights, (0, 1), (0, 1), name=name, scale="diverging", limits=(-1, 1))
        return Chart([image], title=title, x="x (image widths)", y="y (image heights)", y_down=True, equal=True)
    times, frequencies = outer_edges(1000 * receptive.times_s), frequency_edges(receptive.frequencies_hz)
    image = Image(receptive.weights, times, frequencies, name=name, scale="diverging", limits=(-1, 1))
    x = "Time from the response (ms)" if receptive.times_s[-1] <= 0 else "Time in the sound (ms)"
    return Chart([image], title=title, x=x, y=FREQUENCY, log_y=True)


def extremes_chart(cell: CellTuning, gallery: Gallery, response: str, room: tuple[float, float]) -> Chart:
    """The best and the worst stimuli, each under its expected response. Marks have their rows as ids."""
    title, layers = "Best and worst stimuli", list[Layer]()
    expected = f"Expected {response[0].lower()}{response[1:]}"
    lines: tuple[tuple[tuple[tuple[int, float], ...], Colour], ...] = (
        (cell.best_rows, "high"),
        (cell.worst_rows, "low"),
    )
    if not gallery.has_pictures:
        rows, rates = zip(*cell.best_rows, *cell.worst_rows[::-1], strict=True)
        marks = Points(rates, np.arange(len(rows)), ids=rows)
        return Chart([marks], title=title, x=expected, y_ticks=list(map(gallery.name, rows)), y_down=True)
    width, height = room[0] - 62, (room[1] - 42) / 2
    size = float(np.clip(min(height - 28, width / 3 - 8), 20, 96))
    across = int(np.clip(width // (size + 7), 1, len(cell.best_rows)))
    for line, (extremes, colour) in enumerate(lines):
        rows, rates = zip(*extremes[:across], strict=True)
        x, y = np.arange(across), np.full(across, line + 8 / height)
        layers.append(Pictures(x, y, list(map(gallery.thumbnail, rows)), size=size, colour=colour, ids=rows))
        layers.append(Labels(x, y - (size / 2 - 1) / height, [rounded(rate) for rate in rates], colour="muted"))
    chart = Chart(layers, title=title, x=f"{expected} above each", x_ticks={}, y_ticks=("Best", "Worst"), y_down=True)
    return replace(chart, x_range=(-0.5, across - 0.5), y_range=(-0.5, 1.5))


def figures_of(cell: CellTuning) -> list[tuple[str, str]]:
    """Each figure's name, and its value with its 95% interval."""
    figures = [figure for tuning in cell.parameters for figure in _of_parameter(tuning)]
    figures += [("Sparseness", _bounded(cell.sparseness, "{:.2f}".format))] if cell.sparseness else []
    for effect in cell.conditions:
        if effect.gain is not None and effect.gain_low is not None and effect.gain_high is not None:
            gain = Bounded(effect.gain, effect.gain_low, effect.gain_high)
            figures.append((f"Gain with {effect.condition} {effect.level}", _bounded(gain, "{:.2f}".format)))
    return figures


def _of_parameter(tuning: ParameterTuning) -> list[tuple[str, str]]:
    quantity, name = tuning.quantity, tuning.quantity.name
    graded = quantity.intensity and not tuning.width
    values = {f"Best {name}": None if tuning.trough or graded else tuning.best, f"Weakest {name}": tuning.trough}
    values |= {f"Half-height {name}": tuning.threshold or tuning.cutoff}
    figures = [
        (title, value if isinstance(value, str) else _bounded(value, quantity.text))
        for title, value in values.items()
        if value is not None
    ]
    figures += [(f"Width in {name}", _bounded(tuning.width, quantity.width_text))] if tuning.width else []
    figures += [(f"Dip width in {name}", _bounded(tuning.dip_width, quantity.width_text))] if tuning.dip_width else []
    return figures + [
        (INDICES[index].capitalize(), _bounded(value, "{:.2f}".format)) for index, value in tuning.indices.items()
    ]


def _bounded(bounded: Bounded, text: Callable[[float], str]) -> str:
    """As in "4.2 kHz (3.9 to 4.6)"."""
    if not np.isfinite(bounded).all():
        return text(bounded.value)
    value, low, high = map(text, bounded)
    units = [end.lstrip("−0123456789.") for end in (value, low, high)]
    if len({unit.replace("octaves", "octave") for unit in units}) == 1:
        low, high = low.removesuffix(units[1]), high.removesuffix(units[2])
    return f"{value} ({low} to {high})"


def _named(curves: Curves, condition: str) -> str:
    return f"{condition or 'mean ± s.e.m.'}{', scaled' if curves.scaled else ''}"


def _colour(condition: int, tuned: bool) -> Colour:
    return condition if tuned or condition else "muted"


def _polar(curves: Curves, title: str, response: str) -> Chart:
    """Angles run anticlockwise from the right. An orientation's half turn is drawn twice."""
    parameter = curves.quantity.parameter
    period = parameter.high - parameter.low
    turns = 2 if np.isclose(period, [180, np.pi], rtol=1e-3).any() else 1

    def xy(shares: np.ndarray, radii: np.ndarray, closed: bool = False) -> tuple[np.ndarray, np.ndarray]:
        angles = 2 * np.pi * (shares + parameter.low / period + np.arange(turns)[:, None]).ravel() / turns
        places = np.tile(np.clip(radii, 0, None), turns) * np.exp(1j * angles)
        places = np.r_[places, places[0], np.nan * 1j] if closed else places
        return np.real(places), np.imag(places)

    tops = [np.nanmax([0, *(m.mean + np.nan_to_num(m.error))]) for m in curves.measured.values()]
    top = float(max(*tops, *(modelled.high.max() for modelled in curves.modelled.values()), 1e-9))
    rings, circle = [tick for tick in round_ticks(0, top, 3) if tick[0] > 0], np.arange(48) / 48
    spokes = 1.04 * top * np.array([-1, 1, np.nan, -1j, 1j])
    grid = np.hstack([*(xy(circle, np.full(48, radius), True) for radius, _ in rings), [spokes.real, spokes.imag]])
    layers: list[Layer] = [Line(*grid, colour="faint", width=1, opacity=0.6)]
    for number, (condition, measured) in enumerate(curves.measured.items()):
        if modelled := curves.modelled.get(condition):
            band = np.hstack([xy(modelled.shares, edge, True) for edge in (modelled.high, modelled.low)])
            layers.append(Area(*band, colour=number, opacity=0.2, name="" if condition else "model, 95%"))
            layers.append(Line(*xy(modelled.shares, modelled.mean, True), colour=number))
        colour, ends = (
            number if condition else "ink",
            [measured.mean + side * measured.error for side in (-1, 1, np.nan)],
        )
        bars = np.array([xy(measured.shares, end) for end in ends]).transpose(1, 2, 0).reshape(2, -1)
        layers.append(Line(*bars, colour=colour, width=1))
        layers.append(
            Points(*xy(measured.shares, measured.mean), colour=colour, size=5, name=_named(curves, condition))
        )
    names = [curves.quantity.text(quarter * period * turns / 4) for quarter in range(4)]
    layers.append(
        Labels(top * np.array([1.22, 0, -1.26, 0]), top * np.array([-0.14, 1, -0.14, -1.34]), names, colour="muted")
    )
    unit = response.partition("(")[2].rstrip(")").removeprefix("amplitude")
    layers.append(Labels([rings[-1][0] * 0.9], [rings[-1][0] * 0.7], [f"{rings[-1][1]} {unit}"], colour="muted"))
    reach = (-1.45 * top, 1.45 * top)
    return Chart(layers, title=title, x_range=reach, y_range=(-1.35 * top, 1.3 * top), equal=True)
