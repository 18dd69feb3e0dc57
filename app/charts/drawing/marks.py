"""A chart's layers as shapes inside its axes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..colours import LIGHT
from ..layers import Area, Band, Bars, Chart, Image, Labels, Layer, Line, Pictures, Points, Rule, Span
from .shapes import THIN, Box, Marks, Path, Picture, Shape, TextShape

POINTS_PER_PIXEL = 0.55
"""Layers give their sizes in the window's pixels, and a printed panel is smaller than one on the screen."""
SMALL = 6.0
_MOST_MARKS = 5000


@dataclass(frozen=True)
class Frame:
    """The box that a chart's axes enclose, and the range of each axis as `Chart.view` gives it."""

    chart: Chart
    box: Box
    x_view: tuple[float, float]
    y_view: tuple[float, float]

    def across(self, scaled: np.ndarray | float) -> np.ndarray | float:
        low, high = self.x_view
        return self.box.left + (scaled - low) / (high - low) * self.box.width

    def down(self, scaled: np.ndarray | float) -> np.ndarray | float:
        low, high = self.y_view
        return (
            self.box.top + ((scaled - low) if self.chart.y_down else (high - scaled)) / (high - low) * self.box.height
        )

    def points(self, x: ArrayLike, y: ArrayLike) -> np.ndarray:
        """(n, 2) on the page, from the chart's own values."""
        x, y = self.chart.scaled("x", x).ravel(), self.chart.scaled("y", y).ravel()
        points = np.empty((len(y) if len(x) == 1 else len(x), 2))
        points[:, 0], points[:, 1] = self.across(x), self.down(y)
        return points


def shapes_of(layer: Layer, frame: Frame) -> list[Shape]:
    """What one layer draws."""
    colour, box, found = LIGHT.of(layer.colour), frame.box, list[Shape]()
    match layer:
        case Line():
            width = layer.width * POINTS_PER_PIXEL
            found.append(Path(frame.points(layer.x, layer.y), colour, width, layer.opacity, layer.dashed))
        case Points():
            found.append(_marks(layer, frame))
        case Bars():
            found.append(Path(_bars(layer, frame), colour, opacity=layer.opacity))
        case Band():
            found.append(Path(_band(layer, frame), colour, opacity=layer.opacity))
        case Area():
            found.append(Path(frame.points(layer.x, layer.y), colour, opacity=layer.opacity))
        case Rule():
            x, y = frame.points(1 if layer.x is None else layer.x, 1 if layer.y is None else layer.y)[0]
            ends = [(x, box.top), (x, box.bottom)] if layer.y is None else [(box.left, y), (box.right, y)]
            found.append(Path(np.array(ends), colour, 0.7, layer.opacity, dashed=True))
        case Span():
            start, stop = frame.points([layer.start, layer.stop], 1)[:, 0]
            found.append(Path(Box(start, box.top, stop - start, box.height).corners(), colour, opacity=layer.opacity))
        case Labels():
            places = zip(frame.points(layer.x, layer.y).tolist(), layer.texts, strict=True)
            found += [
                TextShape(x, y - 4, str(text), SMALL, colour, "middle") for (x, y), text in places if np.isfinite(x + y)
            ]
        case Pictures():
            found += _pictures(layer, frame)
        case Image() if np.isfinite((picture := _image(layer, frame)).box).all():  # a log axis has no place for 0
            found.append(picture)
    if isinstance(layer, Points | Bars) and layer.low is not None and layer.high is not None:
        low, high = frame.points(layer.x, layer.low), frame.points(layer.x, layer.high)
        ends = np.stack([low, high, low * np.nan], 1).reshape(-1, 2)
        found.append(Path(ends, LIGHT.ink if isinstance(layer, Bars) else colour, THIN, layer.opacity))
    return found


def _marks(layer: Points, frame: Frame) -> Marks:
    """Ticks are no taller than a line of the raster. Of thousands of discs, those that others hide are left out.

    The marks are one shape, whose ink does not add up where they overlap, so it is made stronger.
    """
    points, size, box, opacity = frame.points(layer.x, layer.y), layer.size * POINTS_PER_PIXEL, frame.box, layer.opacity
    x, y = points.T
    inside = (x >= box.left - size) & (x <= box.right + size) & (y >= box.top - size) & (y <= box.bottom + size)
    points = points.compress(inside, 0)
    if layer.symbol == "tick":
        size = min(size, max(0.9 * box.height / (frame.y_view[1] - frame.y_view[0]), 0.6))
    elif len(points) > _MOST_MARKS:
        cells = np.rint(points / (size / 3)).astype(int) @ (1, 1 << 20)
        points = points[np.sort(np.unique(cells, return_index=True)[1])]
    return Marks(points.astype(np.float32), layer.symbol, size, LIGHT.of(layer.colour), opacity**0.6)


def _bars(layer: Bars, frame: Frame) -> np.ndarray:
    x, base = np.ravel(np.asarray(layer.x, float)), 10 ** max(frame.y_view[0], -29) if frame.chart.log_y else 0
    left, right = x - layer.width / 2, x + layer.width / 2
    corners = [frame.points(*corner) for corner in ((left, base), (left, layer.y), (right, layer.y), (right, base))]
    return np.stack([*corners, corners[0] * np.nan], 1).reshape(-1, 2)


def _band(layer: Band, frame: Frame) -> np.ndarray:
    low, high = frame.points(layer.x, layer.low), frame.points(layer.x, layer.high)
    known = np.flatnonzero(np.isfinite(low + high).all(1))
    runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
    return np.concatenate([part for run in runs for part in (low[run], high[run[::-1]], [(np.nan, np.nan)])])


def _pictures(layer: Pictures, frame: Frame) -> list[Shape]:
    points, side, found = frame.points(layer.x, layer.y), layer.size * POINTS_PER_PIXEL, list[Shape]()
    for position in layer.uncrowded(*(points.T / POINTS_PER_PIXEL)):
        box = Box(points[position, 0] - side / 2, points[position, 1] - side / 2, side, side)
        found += [
            Picture(box, layer.pictures[position], smooth=True),
            Path(box.corners(), LIGHT.of(layer.frame(position)), 0.9),
        ]
    return found


def _image(layer: Image, frame: Frame) -> Picture:
    (left, first), (right, last) = frame.points(layer.extent("x"), layer.extent("y"))
    pixels = layer.pixels()
    pixels = np.where(pixels[..., 3:] > 0, pixels[..., :3], np.uint8(255))
    pixels = pixels[:: 1 if first < last else -1, :: 1 if left < right else -1]
    return Picture(Box(min(left, right), min(first, last), abs(right - left), abs(last - first)), pixels)
