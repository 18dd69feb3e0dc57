"""A plot's axes, title and legend."""

from collections.abc import Mapping

import pyqtgraph as pg
from PyQt6.QtCore import QPointF, QRectF, Qt
from PyQt6.QtGui import QFont, QFontMetricsF, QPainter, QPaintEvent
from PyQt6.QtWidgets import QSizePolicy, QWidget

from ...charts import Chart, Image, Layer, Line, Points, Rule
from ...charts.colours import scale_colours
from ...charts.layers import Range
from ...charts.ticks import Ticks, ticks_of
from ...wording import number
from ..theme import qt_colour
from .painting import Projection, pen, qt_image

_LONGEST_NAME = 130
"""Pixels. Longer tick names are cut short."""
_SHORTEST_NAME = 30
_SWATCH, _COLOUR_BAR, _GAP = 18, 56, 10


def small_font(font: QFont) -> QFont:
    """The font of ticks, axis names and legends."""
    small = QFont(font)
    small.setPointSizeF(max(font.pointSizeF() - 1, 7))
    return small


class Axis(pg.AxisItem):
    """An axis with the ticks that a file would have, never more than there is room for."""

    def __init__(self, name: str, font: QFont) -> None:
        super().__init__("bottom" if name == "x" else "left", maxTickLength=3)
        self.name, self.metrics = name, QFontMetricsF(font)
        self.marks: Ticks = []
        self.enableAutoSIPrefix(False)
        self.setStyle(
            tickFont=font,
            tickTextOffset=2,
            tickAlpha=255,
            hideOverlappingLabels=False,
            textFillLimits=[],
            autoExpandTextSpace=False,
            autoReduceTextSpace=False,
        )

    def choose_ticks(self, chart: Chart, view: Range, length: float) -> float:
        """For a range that is `length` pixels long. Returns the width of the widest text."""
        metrics, room, longest = self.metrics, self.metrics.height(), _LONGEST_NAME
        if self.name == "x" and (names := list((chart.ticks("x") or {}).values())):
            room = min(max(map(metrics.horizontalAdvance, map(str, names[:: len(names) // 12 + 1]))), longest) + 8
            each = length / (view[1] - view[0])
            if each >= _SHORTEST_NAME and not isinstance(chart.x_ticks, Mapping):  # every bar keeps a name
                room, longest = min(room, each - 1), min(longest, each - 4)
        ticks = ticks_of(chart, self.name, view, int(length // (62 if self.name == "x" else 34)), length / room)
        self.marks = [(at, metrics.elidedText(text, Qt.TextElideMode.ElideRight, longest)) for at, text in ticks]
        return max((metrics.horizontalAdvance(text) for _, text in self.marks), default=0.0)

    def place(self, to: Projection, depth: float) -> None:
        """Stand along the frame, with `depth` pixels for the ticks and their texts."""
        frame, (low, high) = to.frame, to.views[self.name]
        shares = [((at - low) / (high - low), text) for at, text in self.marks]
        self.setTicks(
            [[(1 - share if self.name == "y" and to.chart.y_down else share, text) for share, text in shares]]
        )
        if self.pen().color() != qt_colour("faint"):
            self.setPen(qt_colour("faint"))
            self.setTextPen(qt_colour("muted"))
        if self.name == "x":
            self.setHeight(int(depth))
            self.setGeometry(QRectF(frame.left(), frame.bottom(), frame.width(), depth))
        else:
            self.setWidth(int(depth))
            self.setGeometry(QRectF(frame.left() - depth, frame.top(), depth, frame.height()))

    def boundingRect(self) -> QRectF:
        """pyqtgraph leaves out any text that would cross it."""
        return QRectF(QPointF(), self.size()).adjusted(-_LONGEST_NAME, -20, _LONGEST_NAME, 20)


class Legend:
    """A chart's title and named layers, flowed in lines above the plot so that they hide no data.

    pyqtgraph's own legend and labels lie over the data, and would take the user's names for markup.
    """

    def __init__(self, chart: Chart, font: QFont, width: float) -> None:
        self._font, self._bold = small_font(font), QFont(font)
        self._bold.setWeight(QFont.Weight.DemiBold)
        self._metrics, title = QFontMetricsF(self._font), QFontMetricsF(self._bold)
        self._line = title.height() + 1
        self._title = title.elidedText(chart.title, Qt.TextElideMode.ElideRight, width)
        self._entries: list[tuple[Layer, str, QPointF]] = []
        named: dict[str, Layer] = {}
        for layer in chart.layers if chart.legend and not chart.message else ():
            named.setdefault(layer.name, layer)
        named.pop("", None)
        x, y = title.horizontalAdvance(self._title) + (1.5 * _GAP if self._title else 0), 0.0
        for name, layer in named.items():
            text = self._metrics.elidedText(name, Qt.TextElideMode.ElideRight, max(width - 30, 20))
            length = self._swatch_width(layer) + self._metrics.horizontalAdvance(text)
            if x and x + length > width:
                x, y = 0.0, y + self._line
            if y < 3 * self._line:
                self._entries.append((layer, text, QPointF(x, y)))
            x += length + _GAP
        self.height = min(y, 2 * self._line) + self._line if self._title or named else 0.0

    def paint(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self._bold)
        painter.setPen(qt_colour("ink"))
        self._text(painter, QPointF(0, 0), self._title)
        painter.setFont(self._font)
        for layer, text, corner in self._entries:
            colour, middle = qt_colour(layer.colour, max(layer.opacity, 0.3)), corner + QPointF(7, self._line / 2)
            if isinstance(layer, Image):
                self._colour_bar(painter, layer, corner)
            elif isinstance(layer, Points):
                painter.setPen(pen(colour, 1.2))
                painter.setBrush(colour if layer.symbol == "disc" else Qt.BrushStyle.NoBrush)
                painter.drawEllipse(middle + QPointF(2, 0), 0.1 if layer.symbol == "tick" else 3.4, 3.4)
            elif isinstance(layer, Line | Rule):
                painter.setPen(pen(colour, 2, isinstance(layer, Rule) or layer.dashed))
                painter.drawLine(middle - QPointF(7, 0), middle + QPointF(7, 0))
            else:
                painter.fillRect(QRectF(middle.x() - 3, middle.y() - 5, 10, 10), colour)
            painter.setPen(qt_colour("muted"))
            self._text(painter, corner + QPointF(self._swatch_width(layer), 0), text)

    def _swatch_width(self, layer: Layer) -> float:
        if isinstance(layer, Image):
            return sum(map(self._metrics.horizontalAdvance, _ends(layer))) + _COLOUR_BAR + 14
        return _SWATCH

    def _colour_bar(self, painter: QPainter, image: Image, corner: QPointF) -> None:
        low, high = _ends(image)
        start = corner + QPointF(self._metrics.horizontalAdvance(low) + 4, 0)
        bar = QRectF(start.x(), start.y() + self._line / 2 - 4, _COLOUR_BAR, 8)
        painter.drawImage(bar, qt_image(scale_colours(image.scale)[None]))
        painter.setPen(qt_colour("muted"))
        self._text(painter, corner, low)
        self._text(painter, start + QPointF(_COLOUR_BAR + 4, 0), high)

    def _text(self, painter: QPainter, corner: QPointF, text: str) -> None:
        painter.drawText(QRectF(corner.x(), corner.y(), 5000, self._line), Qt.AlignmentFlag.AlignVCenter, text)


class Key(QWidget):
    """A chart's legend on its own, for several plots that share one."""

    def __init__(self) -> None:
        super().__init__()
        self.chart = Chart()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setMinimumHeight(self.fontMetrics().height() + 1)

    def show_chart(self, chart: Chart) -> None:
        self.chart = chart
        self.update()

    def paintEvent(self, a0: QPaintEvent | None) -> None:
        legend = Legend(self.chart, self.font(), self.width())
        self.setMinimumHeight(max(int(legend.height), self.fontMetrics().height() + 1))
        with QPainter(self) as painter:
            painter.translate(0, max(self.height() - legend.height, 0) / 2)
            legend.paint(painter)


def _ends(image: Image) -> list[str]:
    """With as many digits as tell them apart."""
    ends = image.value_range()
    digits = next((digits for digits in (2, 3, 4) if len({f"{end:.{digits}g}" for end in ends}) > 1), 2)
    return [number(float(f"{end:.{digits}g}"), "g") for end in ends]
