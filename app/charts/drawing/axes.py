"""Charts in rows, each with its title, legend, axes and colour bar."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..colours import LIGHT, scale_colours
from ..layers import Chart, Image, Labels, Layer, Line, Pictures, Points, Rule
from ..ticks import Ticks, round_ticks, ticks_of
from .marks import SMALL, Frame, shapes_of
from .shapes import THIN, Box, Drawing, Group, Marks, Path, Picture, Shape, TextShape
from .text import shortened, width_of, wrapped

WIDTH = 515.0
"""That of an A4 page inside its margins: 182 mm, a journal's double column."""
_GAP = 10.0
TEXT_PT = 6.5
"""The size of the axes' names."""
_TITLE, _NAME = 7.5, TEXT_PT
_TICK = 2.5
_SLANT = 40
_LEGEND_LINE, _MOST_LEGEND_LINES = 8.0, 3


class Subplot(NamedTuple):
    """A chart, and its share of a row's width."""

    chart: Chart
    share: float = 1.0


Row = tuple[float, Sequence[Chart | Subplot]]
"""A height in points, and the charts from left to right."""


def lay_out(rows: Sequence[Row], width: float = WIDTH, margin: float = 0.0) -> Drawing:
    """A figure from rows of charts, with a `margin` around them. The axes in a row start level."""
    shapes, top = list[Shape](), margin
    for height, row in rows:
        panels = [panel if isinstance(panel, Subplot) else Subplot(panel) for panel in row]
        unit, left = (width - _GAP * (len(panels) - 1)) / sum(panel.share for panel in panels), margin
        boxes = []
        for _, share in panels:
            boxes.append(Box(left, top, unit * share, height))
            left += unit * share + _GAP
        heads = [_head(chart, box) for (chart, _), box in zip(panels, boxes, strict=True)]
        drop = max(used for _, used in heads)
        for (chart, _), box, (head, _) in zip(panels, boxes, heads, strict=True):
            rest = box._replace(top=top + drop, height=height - drop)
            shapes.append(Group([*head, *(_message(chart.message, rest) if chart.message else _plot(chart, rest))]))
        top += height + _GAP
    return Drawing(width + 2 * margin, top - _GAP + margin, shapes)


def _head(chart: Chart, box: Box) -> tuple[list[Shape], float]:
    """The title with the legend under it, and the height that they take."""
    titles = wrapped(chart.title, _TITLE, box.width, bold=True)
    titles = [
        shortened(" ".join(titles[at : at + 1 + at * 9]), _TITLE, box.width, True) for at in range(len(titles[:2]))
    ]
    shapes: list[Shape] = [
        TextShape(box.left, box.top + 8 + 9 * at, t, _TITLE, bold=True) for at, t in enumerate(titles)
    ]
    y, x, lines = box.top + 9 * len(titles) + 2, box.right, 0
    named = {
        layer.name: layer for layer in chart.layers if layer.name and not isinstance(layer, Image | Labels | Pictures)
    }
    for name, layer in named.items() if chart.legend and not chart.message else ():
        name = shortened(name, SMALL, box.width - 12)
        if x + 11 + width_of(name, SMALL) > box.right:
            x, y, lines = box.left, y + _LEGEND_LINE, lines + 1
        if lines > _MOST_LEGEND_LINES:
            shapes.append(TextShape(x, y - 2, "and more", SMALL, LIGHT.muted))
            break
        shapes += [_swatch(layer, x, y - 4), TextShape(x + 11, y - 2, name, SMALL, LIGHT.muted)]
        x += 17 + width_of(name, SMALL)
    return shapes, y - box.top + 3


def _swatch(layer: Layer, x: float, y: float) -> Shape:
    colour = LIGHT.of(layer.colour)
    if isinstance(layer, Points):
        return Marks(np.array([(x + 5, y)]), layer.symbol, 4, colour)
    if isinstance(layer, Line | Rule):
        return Path(np.array([(x, y), (x + 8.5, y)]), colour, 0.9, dashed=isinstance(layer, Rule) or layer.dashed)
    return Path(Box(x + 1, y - 2.5, 7, 5).corners(), colour, opacity=max(layer.opacity, 0.18))


def _message(text: str, box: Box) -> list[Shape]:
    lines = wrapped(text, _NAME, box.width - 16)[: int(box.height // 9)]
    x, y = box.left + box.width / 2, box.top + box.height / 2 - 4.5 * len(lines) + 7
    texts = [TextShape(x, y + 9 * at, line, _NAME, LIGHT.muted, "middle") for at, line in enumerate(lines)]
    return [Path(box.corners(), LIGHT.raised), *texts]


def _plot(chart: Chart, box: Box) -> list[Shape]:
    frame, x_ticks, y_ticks, slanted = _framed(chart, box)
    inner = frame.box
    data = Group([shape for layer in chart.layers for shape in shapes_of(layer, frame)], inner)
    shapes, lines, gap = list[Shape]([data]), [], (np.nan, np.nan)
    if chart.x or x_ticks:
        lines += [(inner.left, inner.bottom), (inner.right, inner.bottom), gap]
    if chart.y or y_ticks:
        lines += [(inner.left, inner.top), (inner.left, inner.bottom), gap]
    for place, text in x_ticks:
        x, y = float(frame.across(place)), inner.bottom + _TICK
        lines += [(x, inner.bottom), (x, y), gap]
        label = TextShape(x, y + 6.5, text, SMALL, anchor="middle")
        shapes.append(replace(label, x=x + 2, y=y + 4, anchor="end", angle=_SLANT) if slanted else label)
    for place, text in y_ticks:
        x, y = inner.left - _TICK, float(frame.down(place))
        lines += [(x, y), (inner.left, y), gap]
        shapes.append(TextShape(x - 1.5, y + 2.1, text, SMALL, anchor="end"))
    if chart.x:
        name = shortened(chart.x, _NAME, box.width)
        x = min(inner.left + inner.width / 2, box.right - width_of(name, _NAME) / 2)
        shapes.append(TextShape(x, inner.bottom + _foot(x_ticks, slanted) + 7, name, _NAME, anchor="middle"))
    if chart.y:
        size = float(np.clip((inner.height + 6) / width_of(chart.y, 1), 5.5, _NAME))
        name = shortened(chart.y, size, inner.height + 12)
        x = inner.left - _widest(y_ticks) - _TICK - 5
        shapes.append(TextShape(x, inner.top + inner.height / 2, name, size, anchor="middle", angle=90))
    if image := _scaled_image(chart):
        shapes += _colour_bar(image, inner)
    return [*shapes, Path(np.array(lines).reshape(-1, 2), LIGHT.ink, THIN)]


def _framed(chart: Chart, box: Box) -> tuple[Frame, Ticks, Ticks, bool]:
    """The axes that leave room for their labels, the ticks of each, and whether those along x must be slanted."""
    x_view, y_view = chart.view("x"), chart.view("y")
    right = 4 + (18 + _widest(_bar_ticks(image)) if (image := _scaled_image(chart)) else 0)
    inner, x_ticks, y_ticks, slanted = box._replace(height=box.height - 20, width=box.width - 26 - right), [], [], False
    views = x_view, y_view
    for _ in range(2 if chart.equal else 1):  # ticks decide the margins, and with equal axes margins decide the ticks
        views = _evened(x_view, y_view, inner) if chart.equal and not chart.has_image else views
        y_ticks = ticks_of(chart, "y", views[1], int(inner.height // 22), inner.height / 7.5)
        y_ticks = [(place, shortened(text, SMALL, box.width * 0.35)) for place, text in y_ticks]
        left = (max(_widest(y_ticks), 12) + _TICK + 2 if y_ticks else 2) + 9 * bool(chart.y)
        width = box.width - left - right
        x_ticks = ticks_of(chart, "x", views[0], int(width // 30), width / 10)
        slanted = _widest(x_ticks) + 3 > width / max(len(x_ticks), 1) and chart.x_ticks is not None
        x_ticks = [(place, shortened(text, SMALL, 48) if slanted else text) for place, text in x_ticks]
        inner = Box(box.left + left, box.top, width, box.height - _foot(x_ticks, slanted) - 9 * bool(chart.x))
    if chart.equal and chart.has_image:
        scale = min(inner.width / (x_view[1] - x_view[0]), inner.height / (y_view[1] - y_view[0]))
        inner = inner._replace(width=scale * (x_view[1] - x_view[0]), height=scale * (y_view[1] - y_view[0]))
    elif chart.equal:
        views = _evened(x_view, y_view, inner)
        x_ticks, y_ticks = (
            [tick for tick in ticks if low <= tick[0] <= high]
            for ticks, (low, high) in zip((x_ticks, y_ticks), views, strict=True)
        )
    return Frame(chart, inner, *views), x_ticks, y_ticks, slanted


def _evened(
    x: tuple[float, float], y: tuple[float, float], box: Box
) -> tuple[tuple[float, float], tuple[float, float]]:
    """Views that fill a box, with a unit as long on both axes."""
    half = max((x[1] - x[0]) / box.width, (y[1] - y[0]) / box.height) / 2
    (across, up), wide, tall = (sum(x) / 2, sum(y) / 2), half * box.width, half * box.height
    return (across - wide, across + wide), (up - tall, up + tall)


def _widest(ticks: Ticks) -> float:
    return max((width_of(text, SMALL) for _, text in ticks), default=0.0)


def _foot(x_ticks: Ticks, slanted: bool) -> float:
    """The height of the ticks along x, with their texts."""
    return (_widest(x_ticks) * np.sin(np.radians(_SLANT)) + 8 if slanted else 11.0) if x_ticks else 1.0


def _scaled_image(chart: Chart) -> Image | None:
    """The image that gets a colour bar, if any does."""
    images = (layer for layer in chart.layers if isinstance(layer, Image) and layer.name and layer.values.ndim == 2)
    return next(images, None) if chart.legend else None


def _bar_ticks(image: Image) -> Ticks:
    return round_ticks(*image.value_range(), 4)


def _colour_bar(image: Image, beside: Box) -> list[Shape]:
    bar, (low, high), ticks = (
        Box(beside.right + 4, beside.top, 4, beside.height),
        image.value_range(),
        _bar_ticks(image),
    )
    shapes: list[Shape] = [Picture(bar, scale_colours(image.scale)[::-5, None])]
    for value, text in ticks:
        y = bar.bottom - bar.height * ((value - low) / (high - low) if high > low else 0.5)
        shapes.append(TextShape(bar.right + 2, y + 2.1, text, SMALL))
    x, name = bar.right + _widest(ticks) + 9, shortened(image.name, _NAME, bar.height + 20)
    return [*shapes, TextShape(x, bar.top + bar.height / 2, name, _NAME, anchor="middle", angle=90)]
