"""What a press, a drag and a release of the mouse do in a plot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QMouseEvent, QPainter, QPolygonF

from ...charts import Bars, Pictures, Points, Span
from ..theme import qt_colour
from .painting import Projection, pen

if TYPE_CHECKING:
    from .widget import Plot

_REACH = 9
"""How many pixels the pointer may miss by."""


def _marks(to: Projection) -> Iterator[tuple[Points | Bars | Pictures, np.ndarray, np.ndarray, np.ndarray]]:
    for layer in to.chart.layers:
        if isinstance(layer, Points | Bars | Pictures) and layer.ids is not None and len(layer.ids):
            yield layer, np.asarray(layer.ids), to.x(layer.x), to.y(layer.y)


def mark_at(to: Projection, pixel: QPointF) -> Any:
    """The id of the mark nearest to a pixel, if one is within reach."""
    nearest, found = 1.0, None
    for layer, ids, x, y in _marks(to) if to.frame.contains(pixel) else ():
        if isinstance(layer, Bars):
            misses = np.abs(np.ravel(layer.x) - to.value(pixel)[0]) / (layer.width / 2)
        elif isinstance(layer, Pictures):  # they cover whatever lies under them
            drawn, misses = to.pictures_drawn(layer), np.full(len(x), np.inf)
            misses[drawn[np.maximum(abs(x - pixel.x()), abs(y - pixel.y()))[drawn] <= layer.size / 2 + 2]] = 0
        else:
            misses = np.hypot(x - pixel.x(), y - pixel.y()) / _REACH
        best = int(np.nan_to_num(misses, nan=np.inf).argmin())
        if misses[best] <= nearest:
            nearest, found = misses[best], ids[best : best + 1].tolist()[0]
    return found


def movable_edge(to: Projection, pixel: QPointF) -> tuple[Span, str] | None:
    """The movable span with an edge at a pixel, and whether that is its "start" or its "stop"."""
    for layer in to.chart.layers:
        if isinstance(layer, Span) and layer.movable and to.frame.adjusted(-4, 0, 4, 0).contains(pixel):
            misses = np.abs(to.x([layer.start, layer.stop]) - pixel.x())
            if misses.min() <= 5:
                return layer, ("start", "stop")[misses.argmin()]
    return None


def gesture_at(plot: Plot, press: QMouseEvent) -> Gesture:
    """The gesture that a press begins. Where a drag draws a lasso, Shift or the middle button pans."""
    if edge := movable_edge(plot.projection(), press.position()):
        return _EdgeDrag(plot, press.position(), *edge)
    pans = press.button() == Qt.MouseButton.MiddleButton or press.modifiers() & Qt.KeyboardModifier.ShiftModifier
    return (_Lasso if plot.lasso and not pans else Gesture)(plot, press.position())


class Gesture:
    """A click, or once the pointer has moved, a pan."""

    def __init__(self, plot: Plot, start: QPointF) -> None:
        self.plot, self.path = plot, [start]

    def move(self, pixel: QPointF) -> None:
        if len(self.path) > 1 or (pixel - self.path[0]).manhattanLength() > 4:
            self.path.append(pixel)
            self.dragged()

    def finish(self) -> None:
        to = self.plot.projection()
        if len(self.path) > 1:
            self.dropped(to)
        elif to.frame.contains(self.path[0]):
            mark = mark_at(to, self.path[0])
            self.plot.clicked.emit(*to.value(self.path[0]))
            self.plot.picked.emit([] if mark is None else [mark])

    def dragged(self) -> None:
        self.plot.move_view(self.path[-1], shift=self.path[-1] - self.path[-2])

    def dropped(self, to: Projection) -> None:
        """End a drag."""

    def paint(self, painter: QPainter, to: Projection) -> None:
        """Show the drag so far."""


class _Lasso(Gesture):
    def dragged(self) -> None:
        pass

    def dropped(self, to: Projection) -> None:
        outline, caught = QPolygonF(self.path), []
        box = outline.boundingRect()
        for _, ids, x, y in _marks(to):
            near = np.flatnonzero((x >= box.left()) & (x <= box.right()) & (y >= box.top()) & (y <= box.bottom()))
            inside = [
                position
                for position in near
                if outline.containsPoint(QPointF(x[position], y[position]), Qt.FillRule.WindingFill)
            ]
            caught += ids[inside].tolist()
        self.plot.picked.emit(list(dict.fromkeys(caught)))

    def paint(self, painter: QPainter, to: Projection) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(pen(qt_colour("accent"), dashed=True))
        painter.setBrush(qt_colour("accent", 0.1))
        painter.drawPolygon(QPolygonF(self.path))


class _EdgeDrag(Gesture):
    def __init__(self, plot: Plot, start: QPointF, span: Span, edge: str) -> None:
        super().__init__(plot, start)
        self._span, self._edge = span, edge

    def dragged(self) -> None:
        to = self.plot.projection()
        pixel = QPointF(min(max(self.path[-1].x(), to.frame.left()), to.frame.right()), 0)
        self._span = replace(self._span, **{self._edge: to.value(pixel)[0]})

    def dropped(self, to: Projection) -> None:
        self.plot.span_moved.emit(*sorted((self._span.start, self._span.stop)))

    def paint(self, painter: QPainter, to: Projection) -> None:
        left, right = to.x([self._span.start, self._span.stop])
        painter.setPen(pen(qt_colour(self._span.colour)))
        painter.setBrush(qt_colour(self._span.colour, self._span.opacity))
        painter.drawRect(QRectF(left, to.frame.top() - 1, right - left, to.frame.height() + 2))
