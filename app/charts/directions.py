"""The axes of a cell's metric, in the stimulus's own terms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.quantities import Quantity
from ...acquisition.space import Parameter
from .layers import Band, Bars, Chart, Colour, Image, Line, Points, Range, Rule

if TYPE_CHECKING:
    from ...analysis.snapshot import CellSnapshot, Direction, TuningCurve

KINDS = {
    "sensitive": "Changing a stimulus in these ways changes the response.",
    "invariant": "The 95% interval of the change in rate lies within the margin, in the measured responses too.",
    "untested": "The data can neither show nor exclude an effect of these.",
}
FREQUENCY = "Frequency (kHz)"
_COLOURS: dict[str, Colour] = {"sensitive": 0, "invariant": 2, "untested": "faint"}


def direction_title(direction: Direction) -> str:
    """Its name, with its effect and interval or, for an axis, its share of the metric."""
    name = _name(direction)
    if effect := direction.effect:
        return f"{name} · effect {effect.size:.0%} ({100 * effect.low:.0f}–{100 * effect.high:.0f})"
    return f"{name} · {direction.share:.0%} of the metric" if direction.kind == "sensitive" else name


def _name(direction: Direction) -> str:
    if direction.curve:
        return Quantity.of(direction.curve.parameter).name
    return Quantity.of(Parameter(direction.name, 0, 1)).name if direction.name in direction.labels else direction.name


def margin_in_words(directions: Sequence[Direction]) -> str:
    """What an effect is and what makes it invariant; or nothing if no direction has one."""
    margins = [direction.effect.margin for direction in directions if direction.effect]
    return (
        f"An effect is the change in rate, as % of the peak. Invariant: surely under {margins[0]:.0%}."
        if margins
        else ""
    )


def effects_chart(directions: Sequence[Direction]) -> Chart:
    """Each direction's effect with its interval, against the margin."""
    layers, top = [], 1.0
    for place, direction in enumerate(directions):
        if effect := direction.effect:
            size, low, high = ([100 * value] for value in (effect.size, effect.low, effect.high))
            layers.append(
                Points([place], size, low=low, high=high, name=direction.kind, colour=_COLOURS[direction.kind])
            )
            top = max(top, effect.high)
    margins = [direction.effect.margin for direction in directions if direction.effect]
    if not margins:
        return Chart(title="Effects", message="No effect can be measured yet.")
    return Chart(
        [Rule(y=100 * margins[0]), *layers],
        title=f"Effects · margin {margins[0]:.0%}",
        x_ticks=[_name(direction) for direction in directions],
        x_range=(-0.5, len(directions) - 0.5),
        y="Change in rate (% of peak)",
        y_range=(0, 102 * top),
    )


def curve_chart(curve: TuningCurve, title: str, unit: str) -> Chart:
    """The expected response along a parameter, in `unit`, with its 95% interval."""
    parameter, y = curve.parameter, f"Response ({unit})" if unit != "amplitude" else "Amplitude"
    limits = (min(0.0, 1.05 * float(curve.low.min())), max(0.0, 1.05 * float(curve.high.max())))
    quantity = Quantity.of(parameter)
    x, values = quantity.title, curve.values if parameter.levels else quantity.shown(curve.values)
    if parameter.levels or len(curve.values) < 4:
        names = [value if parameter.levels else f"{value:.4g}" for value in values.tolist()]
        bars = Bars(np.arange(len(names)), curve.mean, low=curve.low, high=curve.high)
        return Chart([bars], title=title, x=x, y=y, x_ticks=names, y_range=limits)
    layers = [Band(values, curve.low, curve.high), Line(values, curve.mean)]
    return Chart(layers, title=title, x=x, y=y, log_x=quantity.log, y_range=limits)


def direction_chart(direction: Direction, unit: str = "spikes/s") -> Chart:
    """A parameter's tuning curve, or a direction's signed weights over time and frequency, the image or parameters."""
    pattern, title = direction.pattern / (np.abs(direction.pattern).max(initial=0) or 1), direction_title(direction)
    if direction.curve:
        return curve_chart(direction.curve, title, unit)
    if direction.name in direction.labels:
        return replace(effects_chart([direction]), title=title, legend=False)
    if direction.space == "parameter":
        bars = [Bars(np.arange(len(pattern)), pattern), Rule(y=0, colour="faint")]
        return Chart(bars, title=title, x_ticks=direction.labels or None, y="Weight (a.u.)", y_range=(-1.05, 1.05))
    if direction.times_s is None or direction.frequencies_hz is None:
        image = Image(pattern, (0, 1), (0, 1), name="weight", scale="diverging")
        return Chart([image], title=title, x="x (image widths)", y="y (image heights)", y_down=True, equal=True)
    times, frequencies = outer_edges(direction.times_s), frequency_edges(direction.frequencies_hz)
    image = Image(pattern, times, frequencies, name="weight", scale="diverging")
    return Chart([image], title=title, x="Time (s)", y=FREQUENCY, log_y=True)


def outer_edges(centres: np.ndarray) -> Range:
    """The ends of evenly spaced cells."""
    half = float(np.ptp(centres)) / max(len(centres) - 1, 1) / 2 or 0.5
    return float(centres[0]) - half, float(centres[-1]) + half


def frequency_edges(centres_hz: np.ndarray) -> Range:
    """The ends, in kHz, of channels that are evenly spaced in octaves."""
    low, high = outer_edges(np.log2(centres_hz / 1000))
    return 2**low, 2**high


def leanings(snapshot: CellSnapshot) -> str:
    """The feature sets that a metric rests on, with their shares, the largest first; or nothing."""
    weights = sorted(snapshot.feature_weights.items(), key=lambda item: -item[1])
    return ", ".join(f"{name} {weight:.0%}" for name, weight in weights if weight >= 0.005)
