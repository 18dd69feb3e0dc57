"""Where a chart's values fall in a widget, and Qt's pens and images."""

import numpy as np
from numpy.typing import ArrayLike
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QImage, QPen

from ...charts import Chart, Pictures
from ...charts.layers import Range

_FARTHEST = 1e9
"""Pixels. Qt's painter counts them in integers."""


def qt_image(pixels: np.ndarray) -> QImage:
    """From (y, x, 3 or 4) uint8."""
    height, width, depth = pixels.shape
    form = QImage.Format.Format_RGB888 if depth == 3 else QImage.Format.Format_RGBA8888
    return QImage(pixels.tobytes(), width, height, width * depth, form).copy()


class Projection:
    """Where a chart's values fall in a widget, in pixels."""

    def __init__(self, chart: Chart, frame: QRectF, views: dict[str, Range]) -> None:
        """`frame` is what the axes enclose, and `views` their ranges by "x" and "y", as `Chart.scaled` gives them."""
        self.chart, self.frame, self.views = chart, frame, views
        self._top, self._bottom = views["y"] if chart.y_down else views["y"][::-1]

    def x(self, values: ArrayLike) -> np.ndarray:
        left, right = self.views["x"]
        shares = (np.ravel(self.chart.scaled("x", values)) - left) / (right - left)
        return (self.frame.left() + shares * self.frame.width()).clip(-_FARTHEST, _FARTHEST)

    def y(self, values: ArrayLike) -> np.ndarray:
        shares = (np.ravel(self.chart.scaled("y", values)) - self._top) / (self._bottom - self._top)
        return (self.frame.top() + shares * self.frame.height()).clip(-_FARTHEST, _FARTHEST)

    def value(self, pixel: QPointF) -> tuple[float, float]:
        """The chart's x and y at a pixel."""
        (left, right), frame = self.views["x"], self.frame
        x = left + (pixel.x() - frame.left()) / frame.width() * (right - left)
        y = self._top + (pixel.y() - frame.top()) / frame.height() * (self._bottom - self._top)
        return 10**x if self.chart.log_x else x, 10**y if self.chart.log_y else y

    def pictures_drawn(self, layer: Pictures) -> np.ndarray:
        """The positions of the pictures that are in view and have room."""
        x, y = self.x(layer.x), self.y(layer.y)
        return layer.uncrowded(np.where(self.within(x, y, 0), x, np.nan), y)

    def within(self, x: np.ndarray, y: np.ndarray, margin: float) -> np.ndarray:
        """Which pixels are in view, or within `margin` of it."""
        box = self.frame.adjusted(-margin, -margin, margin, margin)
        return (x >= box.left()) & (x <= box.right()) & (y >= box.top()) & (y <= box.bottom())


def pen(colour: QColor, width: float = 1.0, dashed: bool = False) -> QPen:
    """A pen `width` pixels wide."""
    return QPen(colour, width, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine, Qt.PenCapStyle.FlatCap)
