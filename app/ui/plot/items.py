"""The renderer for the screen: a chart's layers as pyqtgraph's items, placed in pixels."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QRectF, Qt
from PyQt6.QtGui import QColor, QFont, QFontMetricsF, QPen, QTransform
from PyQt6.QtWidgets import QGraphicsItem, QGraphicsPathItem, QGraphicsRectItem

from ...charts import Area, Band, Bars, Image, Labels, Layer, Line, Pictures, Points, Rule, Span
from ..theme import qt_colour
from .bitmaps import crowd, thumbnails
from .painting import Projection, pen

Item = TypeVar("Item", bound=QGraphicsItem)

_MOST_SMOOTH_POINTS = 1500
"""Longer lines are drawn one pixel wide and unsmoothed, which is many times quicker."""
_MOST_MARKS = {"disc": 1500, "ring": 1500, "tick": 3000}
"""More are drawn as one image: 20,000 discs take a `ScatterPlotItem` most of the time allowed for a whole cell."""


class LayerItems(QGraphicsRectItem):
    """Holds the items of a plot and cuts them off at its axes. Those of the last chart are used again if they suit."""

    def __init__(self, font: QFont) -> None:
        super().__init__()
        self.setPen(QPen(Qt.PenStyle.NoPen))
        self.setFlag(QGraphicsItem.GraphicsItemFlag.ItemClipsChildrenToShape)
        self._font = font
        self._used: list[tuple[Hashable, QGraphicsItem]] = []
        self._spare: dict[Hashable, list[Any]] = {}
        self._pixels: dict[Layer, np.ndarray] = {}

    def show_layers(self, to: Projection, ratio: float) -> None:
        """Show the chart's layers on a screen with this pixel ratio."""
        self.setRect(to.frame)
        self._spare = defaultdict(list)
        for style, item in reversed(self._used):
            self._spare[style].append(item)
        self._used, layers = [], () if to.chart.message else to.chart.layers
        self._pixels = {layer: pixels for layer, pixels in self._pixels.items() if layer in layers}
        try:
            for layer in layers:
                self._add(layer, to, ratio)
        finally:
            for item in (item for items in self._spare.values() for item in items):
                if scene := item.scene():
                    scene.removeItem(item)
            self._spare = {}

    def _item(self, style: Hashable, make: Callable[[], Item]) -> Item:
        """An item in a style, above all so far."""
        if spare := self._spare.get(style):
            item = spare.pop()
        else:
            item = make()
            item.setParentItem(self)
        item.setZValue(len(self._used))
        self._used.append((style, item))
        return item

    def _add(self, layer: Layer, to: Projection, ratio: float) -> None:
        colour, frame = qt_colour(layer.colour, layer.opacity), to.frame
        match layer:
            case Line():
                x, y = to.x(layer.x), to.y(layer.y)
                if len(x) > 8 * frame.width() and (np.diff(x) >= 0).all():
                    x, y = _envelope(x, y, frame)
                self._line(x, y, colour, layer.width * (len(x) <= _MOST_SMOOTH_POINTS), layer.dashed)
            case Points():
                self._marks(layer, to, colour, ratio)
            case Bars():
                centres, top = np.ravel(layer.x), to.y(layer.y)
                left, right = to.x(centres - layer.width / 2), to.x(centres + layer.width / 2)
                known, base = np.isfinite(left + right + top), frame.bottom() if to.chart.log_y else to.y(0)[0]
                self._boxes(left[known], np.maximum(right, left + 1)[known], top[known], base, colour)
            case Band():
                x, low, high = to.x(layer.x), to.y(layer.low), to.y(layer.high)
                known = np.isfinite(x + low + high)
                self._fill(np.append(x[known], x[known][::-1]), np.append(low[known], high[known][::-1]), colour)
            case Area():
                self._fill(to.x(layer.x), to.y(layer.y), colour)
            case Rule(x=x) if x is not None:
                self._line(to.x([x, x]), np.array([frame.top(), frame.bottom()]), colour, 0, dashed=True)
            case Rule(y=y) if y is not None:
                self._line(np.array([frame.left(), frame.right()]), to.y([y, y]), colour, 0, dashed=True)
            case Span():
                edges = to.x([layer.start, layer.stop])
                self._boxes(edges[:1], edges[1:], frame.top(), frame.bottom(), colour)
                if layer.movable:
                    edges, half = np.repeat(edges, 2), np.tile([0.5, 2.5], 2)
                    feet = np.tile([frame.bottom(), frame.top() + 12], 2)
                    self._boxes(edges - half, edges + half, feet, frame.top(), qt_colour(layer.colour, 0.8))
            case Labels():
                self._labels(layer, to, colour)
            case Pictures():
                self._bitmap(thumbnails(layer, to, ratio), frame, ratio)
            case Image() if layer.values.size:
                if layer not in self._pixels:
                    self._pixels[layer] = layer.pixels()
                self._image(self._pixels[layer], to.x(layer.extent("x")), to.y(layer.extent("y")))
        if isinstance(layer, Points | Bars) and layer.low is not None and layer.high is not None:
            colour = qt_colour("ink") if isinstance(layer, Bars) else colour
            self._strokes(to.x(layer.x), to.y(layer.low), to.y(layer.high), colour)

    def _line(self, x: np.ndarray, y: np.ndarray, colour: QColor, width: float, dashed: bool) -> None:
        """With a `width` of 0 it is one sharp pixel wide."""
        curve = self._item(
            ("line", colour.rgba(), width, dashed),
            lambda: pg.PlotCurveItem(pen=pen(colour, width, dashed), antialias=width > 0),
        )
        curve.setData(x, y, connect="finite")

    def _strokes(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, colour: QColor) -> None:
        """Upright lines: error bars, and the ticks of a raster."""
        known = np.isfinite(x + low + high)
        curve = self._item(("strokes", colour.rgba()), lambda: pg.PlotCurveItem(pen=pen(colour, 1), antialias=False))
        curve.setData(np.repeat(x[known], 2), np.column_stack([low, high])[known].ravel(), connect="pairs")

    def _marks(self, layer: Points, to: Projection, colour: QColor, ratio: float) -> None:
        """Ticks are no taller than a line of the raster."""
        x, y, size = to.x(layer.x), to.y(layer.y), layer.size
        seen = to.within(x, y, size)
        x, y = x[seen], y[seen]
        crowded = len(x) > _MOST_MARKS[layer.symbol]
        if layer.symbol == "tick":
            size = min(size, max(0.9 * float(np.abs(np.diff(to.y([1, 2]))[0])), 0 if crowded else 2))
        if crowded:
            self._bitmap(crowd(x, y, layer.symbol, size, colour, to.frame, ratio), to.frame, ratio)
        elif layer.symbol == "tick":
            self._strokes(x, y - size / 2, y + size / 2, colour)
        elif len(x):
            stroke = min(max(1.0, size / 7), 2.0)
            style: dict[str, Any] = {"size": size, "pen": None, "brush": colour}
            if layer.symbol == "ring":
                style = {"size": size - stroke, "pen": pg.mkPen(colour, width=stroke), "brush": None}
            self._item((layer.symbol, colour.rgba(), size), lambda: pg.ScatterPlotItem(**style)).setData(x, y)

    def _boxes(self, left: np.ndarray, right: np.ndarray, top: Any, foot: Any, colour: QColor) -> None:
        if len(left) and np.isfinite(left + right + top + foot).all():
            sides = {"x0": left, "x1": right, "y0": np.minimum(top, foot), "y1": np.maximum(top, foot)}
            plain = QPen(Qt.PenStyle.NoPen)
            bars = self._item(("boxes", colour.rgba()), lambda: pg.BarGraphItem(pen=plain, brush=colour, **sides))
            bars.setOpts(**sides)

    def _fill(self, x: np.ndarray, y: np.ndarray, colour: QColor) -> None:
        area = self._item("fill", QGraphicsPathItem)
        area.setPen(QPen(Qt.PenStyle.NoPen))
        area.setBrush(colour)
        area.setPath(pg.arrayToQPath(x, y, "finite"))

    def _labels(self, layer: Labels, to: Projection, colour: QColor) -> None:
        """Each above its place, or below it or not at all if it would cover another."""
        metrics, taken = QFontMetricsF(self._font), list[QRectF]()
        for x, y, text in zip(to.x(layer.x), to.y(layer.y), layer.texts, strict=True):
            width, height = metrics.horizontalAdvance(text) + 2, metrics.height()
            tops = (y - 5 - height, y + 5) if np.isfinite(x + y) else ()
            boxes = (QRectF(x - width / 2, top, width, height) for top in tops)
            if (box := next((box for box in boxes if not any(map(box.intersects, taken))), None)) is not None:
                label = self._item(("label", colour.rgba()), lambda: pg.TextItem(color=colour, anchor=(0.5, 0.5)))
                label.setFont(self._font)
                label.setText(text)
                label.setPos(box.center())
                taken.append(box)

    def _bitmap(self, pixels: np.ndarray, frame: QRectF, ratio: float) -> None:
        left, top = int(frame.left()), int(frame.top())
        height, width = np.array(pixels.shape[:2]) / ratio
        self._image(pixels, np.array([left, left + width]), np.array([top, top + height]))

    def _image(self, pixels: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
        if np.isfinite([x, y]).all():
            image = self._item("image", lambda: _SmoothedImage(axisOrder="row-major"))
            image.setImage(pixels, autoLevels=False)
            across, down = (x[1] - x[0]) / pixels.shape[1], (y[1] - y[0]) / pixels.shape[0]
            image.setTransform(QTransform(across, 0, 0, down, x[0], y[0]))


class _SmoothedImage(pg.ImageItem):
    """Averages cells that are smaller than a pixel, where the plain item would skip some."""

    def paint(self, painter: Any, *args: Any) -> None:
        shrunk = min(abs(self.transform().m11()), abs(self.transform().m22())) < 1
        painter.setRenderHint(painter.RenderHint.SmoothPixmapTransform, shrunk)
        super().paint(painter, *args)


def _envelope(x: np.ndarray, y: np.ndarray, frame: QRectF) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value in each column of pixels, which looks the same as the whole line."""
    starts = np.unique(x.searchsorted(np.arange(frame.left() - 1, frame.right() + 2, 0.5)).clip(1, len(x)) - 1)
    y = y[: starts[-1] + 1]
    return np.repeat(x[starts], 2), np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)]).ravel()
