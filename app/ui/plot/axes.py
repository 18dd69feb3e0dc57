"""A plot's axes, title and legend."""

from itertools import product
from math import ceil, floor
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QLineF, QPointF, QRectF, Qt
from PyQt6.QtGui import QFont, QFontMetricsF, QPainter, QPaintEvent
from PyQt6.QtWidgets import QSizePolicy, QWidget

from ...charts import Chart, Image, Layer, Line, Points, Rule
from ...charts.colours import scale_colours
from ..theme import qt_colour
from .painting import pen, qt_image, stamp

_LONGEST_NAME = 130
"""Pixels. Longer tick names are cut short."""
_SWATCH, _COLOUR_BAR, _GAP = 18, 56, 10


def small_font(font: QFont) -> QFont:
    """The font of ticks, axis names and legends."""
    small = QFont(font)
    small.setPointSizeF(max(font.pointSizeF() - 1, 7))
    return small


class Axis(pg.AxisItem):
    """An axis with plain numbers or names, never more than there is room for."""

    def __init__(self, side: str, box: pg.ViewBox, font: QFont) -> None:
        super().__init__(side, maxTickLength=3)
        self.across = side == "bottom"
        self.names: dict[float, str] | None = None
        self.log = self.down = False
        self._font = font
        self.metrics = QFontMetricsF(font)
        self.enableAutoSIPrefix(False)
        self.linkToView(box)

    def describe(self, names: dict[float, str] | None, log: bool, down: bool) -> None:
        self.names, self.log, self.down = names, log, down

    def setRange(self, mn: float, mx: float) -> None:
        self.range = sorted((mn, mx))

    def widest(self, low: float, high: float, length: float) -> float:
        """The width in pixels of the longest tick text over a range."""
        places = self.tickValues(low, high, length)[0][1]
        return max((self.metrics.horizontalAdvance(text) for text in self.tickStrings(places, 1, 1)), default=0)

    def boundingRect(self) -> QRectF:
        return QRectF(QPointF(), self.size()).adjusted(-_LONGEST_NAME, -20, _LONGEST_NAME, 20)

    def paint(self, p: QPainter, opt: Any, widget: Any) -> None:
        """One level of ticks that are known to fit, which takes a fifth of the time of the general case."""
        (low, high), width, height, line = self.range, self.size().width(), self.size().height(), self.metrics.height()
        places = self.tickValues(low, high, width if self.across else height)[0][1]
        shares = [(place - low) / (high - low) for place in places]
        if self.across:
            marks = [QLineF(0, 0, width, 0), *(QLineF(s * width, 0, s * width, 3) for s in shares)]
            boxes = [QRectF(s * width - _LONGEST_NAME, 4, 2 * _LONGEST_NAME, line) for s in shares]
        else:
            downs = [(s if self.down else 1 - s) * height for s in shares]
            marks = [QLineF(width, 0, width, height), *(QLineF(width - 3, y, width, y) for y in downs)]
            boxes = [QRectF(width - 5 - _LONGEST_NAME, y - line / 2, _LONGEST_NAME, line) for y in downs]
        p.setPen(pen(qt_colour("faint"), 0))
        p.drawLines(marks)
        p.setPen(qt_colour("muted"))
        p.setFont(self._font)
        for box, text in zip(boxes, self.tickStrings(places, 1, 1), strict=True):
            p.drawText(box, Qt.AlignmentFlag.AlignHCenter if self.across else Qt.AlignmentFlag.AlignRight, text)

    def tickValues(self, minVal: float, maxVal: float, size: float) -> list[Any]:
        low, high = sorted((minVal, maxVal))
        low, high = (max(low, -40), min(high, 40)) if self.log else (low, high)
        if self.names is not None:
            places = sorted(place for place in self.names if low <= place <= high)
            if self.across and places:
                texts = self.tickStrings(places[:: len(places) // 12 + 1], 1, 1)
                room = max(map(self.metrics.horizontalAdvance, texts)) + 8
            else:
                room = self.metrics.height()
            return [(1, _thinned(places, room * (high - low) / max(size, 1)))]
        if high <= low:
            return [(1, [])]
        most = max(2.0, size / (62 if self.across else 34))
        if self.log and high - low > 0.8:
            decades = range(floor(low), ceil(high) + 1)
            steps = (1, 2, 5) if 3 * (high - low) <= 1.4 * most else (1,)
            places = [decade + np.log10(step) for decade, step in product(decades, steps)]
            return [(1, [place for place in places if low <= place <= high][:: ceil((high - low) / most)])]
        return [(1, list(np.log10(_round(10**low, 10**high, most))) if self.log else _round(low, high, most))]

    def tickStrings(self, values: Any, scale: float, spacing: float) -> list[str]:
        if self.names is not None:
            return [self.metrics.elidedText(self.names[v], Qt.TextElideMode.ElideRight, _LONGEST_NAME) for v in values]
        return [f"{(10**value if self.log else value) + 0.0:.7g}".replace("-", "−") for value in values]


def _round(low: float, high: float, most: float) -> list[float]:
    """Up to about `most` round numbers within a range, but at least two."""
    rough = max(high - low, 1e-300) / most
    unit = 10.0 ** floor(np.log10(rough))
    step = unit * next(factor for factor in (1, 2, 5, 10) if factor * unit >= rough * 0.8)
    counts = range(ceil(low / step - 1e-9), floor(high / step + 1e-9) + 1)
    return [count * step for count in counts] if len(counts) > 1 or most > 8 else _round(low, high, most * 1.5)


def _thinned(places: list[float], least_gap: float) -> list[float]:
    kept = places[:1]
    for place in places[1:]:
        if place - kept[-1] >= least_gap:
            kept.append(place)
    return kept


class Legend:
    """A chart's title and named layers, flowed in lines above the plot so that they hide no data."""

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
        painter.setFont(self._bold)
        painter.setPen(qt_colour("ink"))
        self._text(painter, QPointF(0, 0), self._title)
        painter.setFont(self._font)
        for layer, text, corner in self._entries:
            colour, middle = qt_colour(layer.colour, max(layer.opacity, 0.3)), corner + QPointF(7, self._line / 2)
            if isinstance(layer, Image):
                self._colour_bar(painter, layer, corner)
            elif isinstance(layer, Points):
                stamp(painter, np.array([middle.x() + 2]), np.array([middle.y()]), layer.symbol, 8, colour)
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

    def show_chart(self, chart: Chart) -> None:
        self.chart = chart
        self.update()

    def paintEvent(self, a0: QPaintEvent | None) -> None:
        legend = Legend(self.chart, self.font(), self.width())
        self.setMinimumHeight(int(legend.height))
        with QPainter(self) as painter:
            painter.translate(0, max(self.height() - legend.height, 0) / 2)
            legend.paint(painter)


def _ends(image: Image) -> list[str]:
    return [f"{float(f'{end:.2g}'):g}".replace("-", "−") for end in image.value_range()]
