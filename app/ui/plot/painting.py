"""Painting a chart's layers with Qt, a whole layer in one call."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QColor, QImage, QPainter, QPen, QPixmap, QTransform
from pyqtgraph import arrayToQPath
from pyqtgraph.Qt.internals import PrimitiveArray

from ...charts import Area, Band, Bars, Chart, Image, Labels, Layer, Line, Pictures, Points, Rule, Span
from ..theme import qt_colour

_MOST_SMOOTH_POINTS = 1500
"""Longer lines are drawn one pixel wide and unsmoothed, which is many times quicker."""
_MOST_STAMPED_TICKS = 3000


def qt_image(pixels: np.ndarray) -> QImage:
    """From (y, x, 3 or 4) uint8."""
    height, width, depth = pixels.shape
    form = QImage.Format.Format_RGB888 if depth == 3 else QImage.Format.Format_RGBA8888
    return QImage(pixels.tobytes(), width, height, width * depth, form).copy()


class Projection:
    """Where a chart's values fall in a widget, in pixels."""

    def __init__(self, chart: Chart, transform: QTransform, frame: QRectF) -> None:
        self.chart, self.frame, self._transform = chart, frame, transform

    def x(self, values: ArrayLike) -> np.ndarray:
        return np.ravel(self.chart.scaled("x", values)) * self._transform.m11() + self._transform.dx()

    def y(self, values: ArrayLike) -> np.ndarray:
        return np.ravel(self.chart.scaled("y", values)) * self._transform.m22() + self._transform.dy()

    def value(self, pixel: QPointF) -> tuple[float, float]:
        """The chart's x and y at a pixel."""
        place = self._transform.inverted()[0].map(pixel)
        x, y = place.x(), place.y()
        return 10**x if self.chart.log_x else x, 10**y if self.chart.log_y else y

    def pictures_drawn(self, layer: Pictures) -> np.ndarray:
        """The positions of the pictures that are in view and have room."""
        x, y = self.x(layer.x), self.y(layer.y)
        return layer.uncrowded(np.where(self.within(x, y, 0), x, np.nan), y)

    def within(self, x: np.ndarray, y: np.ndarray, margin: float) -> np.ndarray:
        """Which pixels are in view, or within `margin` of it."""
        box = self.frame.adjusted(-margin, -margin, margin, margin)
        return (x >= box.left()) & (x <= box.right()) & (y >= box.top()) & (y <= box.bottom())


def paint_layer(painter: QPainter, layer: Layer, to: Projection, images: dict[Layer, QImage]) -> None:
    """Paint one layer. `images` keeps what need not be worked out again at the next painting."""
    colour, frame = qt_colour(layer.colour, layer.opacity), to.frame
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, isinstance(layer, Line | Band))
    match layer:
        case Line():
            _line(painter, to.x(layer.x), to.y(layer.y), pen(colour, layer.width, layer.dashed), frame)
        case Points(symbol="tick"):
            _ticks(painter, layer, to, colour)
        case Points():
            x, y = to.x(layer.x), to.y(layer.y)
            seen = to.within(x, y, layer.size)
            stamp(painter, x[seen], y[seen], layer.symbol, layer.size, colour)
        case Bars():
            centres, base = np.ravel(layer.x), frame.bottom() if to.chart.log_y else to.y(0)[0]
            edges = to.x(centres - layer.width / 2), to.x(centres + layer.width / 2), to.y(layer.y)
            for left, right, top in zip(*edges, strict=True):
                if np.isfinite(top):
                    painter.fillRect(QRectF(left, top, max(right - left, 1), base - top).normalized(), colour)
        case Band():
            x, low, high = to.x(layer.x), to.y(layer.low), to.y(layer.high)
            known = np.isfinite(x + low + high)
            x, y = np.append(x[known], x[known][::-1]), np.append(low[known], high[known][::-1])
            painter.fillPath(arrayToQPath(x, y), colour)
        case Area():
            painter.fillPath(arrayToQPath(to.x(layer.x), to.y(layer.y), "finite"), colour)
        case Rule(x=x) if x is not None:
            _rule(painter, QPointF(to.x(x)[0], frame.top()), QPointF(to.x(x)[0], frame.bottom()), colour)
        case Rule(y=y) if y is not None:
            _rule(painter, QPointF(frame.left(), to.y(y)[0]), QPointF(frame.right(), to.y(y)[0]), colour)
        case Span():
            left, right = to.x([layer.start, layer.stop])
            painter.fillRect(QRectF(left, frame.top(), right - left, frame.height()), colour)
            for edge in (left, right) if layer.movable else ():
                painter.fillRect(QRectF(edge - 0.5, frame.top(), 1, frame.height()), qt_colour(layer.colour, 0.7))
                painter.fillRect(QRectF(edge - 2.5, frame.top(), 5, 12), qt_colour(layer.colour))
        case Labels():
            painter.setPen(colour)
            _labels(painter, layer, to)
        case Pictures():
            _pictures(painter, layer, to)
        case Image():
            if layer not in images:
                images[layer] = qt_image(layer.pixels())
            _image(painter, images[layer], to.x(layer.extent("x")), to.y(layer.extent("y")))
    if isinstance(layer, Points | Bars) and layer.low is not None and layer.high is not None:
        painter.setPen(pen(qt_colour("ink") if isinstance(layer, Bars) else colour, 1.2))
        for x, low, high in zip(to.x(layer.x), to.y(layer.low), to.y(layer.high), strict=True):
            if np.isfinite(x + low + high):
                painter.drawLine(QPointF(x, low), QPointF(x, high))


def pen(colour: QColor, width: float = 1.0, dashed: bool = False) -> QPen:
    """A pen `width` pixels wide."""
    return QPen(colour, width, Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine, Qt.PenCapStyle.FlatCap)


def stamp(painter: QPainter, x: np.ndarray, y: np.ndarray, symbol: str, size: float, colour: QColor) -> None:
    """Paint the same mark at many pixels."""
    if not len(x):
        return
    ratio = _pixel_ratio(painter)
    mark = _mark(symbol, round(size, 1), colour.rgba(), ratio)
    fragments = PrimitiveArray(QPainter.PixmapFragment, 10)
    fragments.resize(len(x))
    fields = fragments.ndarray()
    fields[:, 0], fields[:, 1] = x, y
    fields[:, 2:] = 0, 0, mark.width(), mark.height(), 1 / ratio, 1 / ratio, 0, 1
    painter.drawPixmapFragments(*fragments.drawargs(), mark)  # pyright: ignore[reportCallIssue]


@lru_cache(256)
def _mark(symbol: str, size: float, rgba: int, ratio: float) -> QPixmap:
    colour = QColor.fromRgba(rgba)
    if symbol == "tick":
        mark = QPixmap(max(1, round(1.2 * ratio)), max(1, round(size * ratio)))
        mark.fill(colour)
        return mark
    side = int(size * ratio) + 3
    mark = QPixmap(side, side)
    mark.fill(Qt.GlobalColor.transparent)
    with QPainter(mark) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        stroke = min(max(1.0, size / 7), 2.0) * ratio if symbol == "ring" else 0
        painter.setPen(pen(colour, stroke) if stroke else QPen(Qt.PenStyle.NoPen))
        if not stroke:
            painter.setBrush(colour)
        radius = (size * ratio - stroke) / 2
        painter.drawEllipse(QPointF(side / 2, side / 2), radius, radius)
    return mark


def _line(painter: QPainter, x: np.ndarray, y: np.ndarray, stroke: QPen, frame: QRectF) -> None:
    if len(x) > 8 * frame.width() and (np.diff(x) >= 0).all():
        x, y = _envelope(x, y, frame)
    if len(x) > _MOST_SMOOTH_POINTS:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        stroke.setWidth(0)
    painter.strokePath(arrayToQPath(x, y, "finite"), stroke)


def _envelope(x: np.ndarray, y: np.ndarray, frame: QRectF) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value in each column of pixels, which looks the same as the whole line."""
    starts = np.unique(x.searchsorted(np.arange(frame.left() - 1, frame.right() + 2, 0.5)).clip(1, len(x)) - 1)
    y = y[: starts[-1] + 1]
    return np.repeat(x[starts], 2), np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)]).ravel()


def _ticks(painter: QPainter, layer: Points, to: Projection, colour: QColor) -> None:
    """Ticks no taller than a line of the raster. Where lines share a pixel, its ink tells how many ticks it holds."""
    x, y, frame = to.x(layer.x), to.y(layer.y), to.frame
    line = float(np.abs(np.diff(to.y([1, 2]))[0]))
    seen = to.within(x, y, layer.size)
    x, y = x[seen], y[seen]
    ratio = _pixel_ratio(painter)
    if line * ratio >= 1.2 or len(x) < _MOST_STAMPED_TICKS:
        least = 2 if len(x) < _MOST_STAMPED_TICKS else 1 / ratio
        stamp(painter, x, y, "tick", min(layer.size, max(line * 0.9, least)), colour)
        return
    width, height = int(frame.width() * ratio) + 1, int(frame.height() * ratio) + 1
    across = ((x - frame.left()) * ratio).astype(int).clip(0, width - 1)
    down = ((y - frame.top()) * ratio).astype(int).clip(0, height - 1)
    counts = np.bincount(down * width + across, minlength=width * height)
    full = max(1.0, 2.5 * len(x) / np.count_nonzero(counts) - 1.2)
    alpha = (np.minimum(np.arange(counts.max() + 1) / full, 1) * colour.alpha()).astype(np.uint32)
    pixels = (alpha << 24 | colour.rgb() & 0xFFFFFF)[counts].tobytes()
    image = QImage(pixels, width, height, 4 * width, QImage.Format.Format_ARGB32)
    painter.drawImage(QRectF(frame.left(), frame.top(), width / ratio, height / ratio), image)


def _pixel_ratio(painter: QPainter) -> float:
    device = painter.device()
    return device.devicePixelRatioF() if device else 1.0


def _rule(painter: QPainter, start: QPointF, stop: QPointF, colour: QColor) -> None:
    painter.setPen(pen(colour, dashed=True))
    painter.drawLine(start, stop)


def _pictures(painter: QPainter, layer: Pictures, to: Projection) -> None:
    x, y, size = to.x(layer.x), to.y(layer.y), layer.size
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
    for position in to.pictures_drawn(layer):
        box = QRectF(round(x.item(position) - size / 2), round(y.item(position) - size / 2), size, size)
        painter.fillRect(box.adjusted(-2, -2, 2, 2), qt_colour(layer.frame(position)))
        painter.drawImage(box, qt_image(layer.pictures[position]))
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, False)


def _labels(painter: QPainter, layer: Labels, to: Projection) -> None:
    """Each above its place, or below it or not at all if it would cover another."""
    metrics, taken = painter.fontMetrics(), list[QRectF]()
    for x, y, text in zip(to.x(layer.x), to.y(layer.y), layer.texts, strict=True):
        width, height = metrics.horizontalAdvance(text) + 2, metrics.height()
        boxes = (QRectF(x - width / 2, top, width, height) for top in (y - 5 - height, y + 5) if np.isfinite(x + y))
        if (
            box := next((candidate for candidate in boxes if not any(map(candidate.intersects, taken))), None)
        ) is not None:
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
            taken.append(box)


def _image(painter: QPainter, image: QImage, x: np.ndarray, y: np.ndarray) -> None:
    if image.isNull():
        return
    painter.save()
    painter.translate(x[0], y[0])
    painter.scale((x[1] - x[0]) / image.width(), (y[1] - y[0]) / image.height())
    shrunk = abs(x[1] - x[0]) < image.width() or abs(y[1] - y[0]) < image.height()
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, bool(shrunk))
    painter.drawImage(0, 0, image)
    painter.restore()
