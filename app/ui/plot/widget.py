"""The widget that shows a chart, and lets the user explore and export it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import QEvent, QPointF, QRectF, QSize, Qt, pyqtSignal
from PyQt6.QtGui import QContextMenuEvent, QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PyQt6.QtWidgets import QMenu, QSizePolicy

from ...charts import CHART_ENDINGS, Chart, Layer, save_chart
from ...charts.layers import Range, Ticks
from ..file_dialogs import ask_save
from ..jobs import run_job
from ..notices import report, tell
from ..panel import Panel
from ..theme import qt_colour, theme
from .axes import Axis, Legend, small_font
from .gestures import Gesture, gesture_at, mark_at, movable_edge
from .items import LayerItems
from .painting import Projection

WIDTHS_MM = {57: "a third of a page", 89: "one column", 120: "a column and a half", 183: "two columns"}


class Plot(pg.GraphicsView):
    """Shows what `draw` was last given. The wheel zooms, a drag pans, a double click resets, a right click exports.

    Parameters
    ----------
    name : str
        Proposed for exported files.
    lasso : bool
        Whether a drag selects marks.
    zoom : {"xy", "x", "y", ""}
        The axes along which the user may zoom and pan.
    """

    clicked = pyqtSignal(float, float)
    """The x and y of a click."""
    picked = pyqtSignal(list)
    """The `ids` of the mark that was clicked, or of those in a lasso. Empty after a click on none."""
    hovered = pyqtSignal(object)
    """The id of the mark under the pointer, or None."""
    span_moved = pyqtSignal(float, float)
    """The new edges of a movable `Span`, once the user lets go."""
    resized = pyqtSignal()
    zoomed = pyqtSignal()
    """The user changed the `view`."""

    def __init__(self, name: str = "plot", lasso: bool = False, zoom: str = "xy") -> None:
        super().__init__()
        self.setBackground(None)
        self.setCacheMode(self.CacheModeFlag.CacheNone)  # a cached background would outlast its theme
        self.setAccessibleName(name)
        self.chart = Chart()
        self.lasso, self.zoom = lasso, zoom
        self.shows_legend = True
        """False where a `Key` stands in for it. Exported figures have it all the same."""
        self.least_left = 0.0
        """The least width of the left margin in pixels, to line up plots that stand one above another."""
        font = small_font(self.font())
        self._items, self._axes = LayerItems(font), {axis: Axis(axis, font) for axis in "xy"}
        if scene := self.scene():
            scene.setItemIndexMethod(scene.ItemIndexMethod.NoIndex)
        for item in (self._items, *self._axes.values()):
            self.addItem(item)
        self._zoomed: dict[str, Range] = {}
        self._gesture: Gesture | None = None
        self._hover: Any = None
        self._legend: Legend | None = None
        self._projection: Projection | None = None
        self._depths = {"x": 0.0, "y": 0.0}
        self._shown: object = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setViewportUpdateMode(self.ViewportUpdateMode.NoViewportUpdate)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.setMinimumSize(90, 70)

    def draw(
        self,
        *layers: Layer,
        x: str = "",
        y: str = "",
        title: str = "",
        x_range: Range | None = None,
        y_range: Range | None = None,
        x_ticks: Ticks | None = None,
        y_ticks: Ticks | None = None,
        log_x: bool = False,
        log_y: bool = False,
        y_down: bool = False,
        equal: bool = False,
        legend: bool = True,
        message: str = "",
    ) -> None:
        """Show layers: `draw(Line(t, v, name="left"), x="Time (s)", y="Level (dB)")`.

        Parameters
        ----------
        *layers : Layer
            From the back to the front.
        x, y, title, x_range, y_range, x_ticks, y_ticks, log_x, log_y, y_down, equal, legend, message
            As for `Chart`.
        """
        chart = Chart(
            layers, x=x, y=y, title=title, log_x=log_x, log_y=log_y, y_down=y_down, equal=equal, legend=legend
        )
        self.show_chart(
            replace(chart, x_range=x_range, y_range=y_range, x_ticks=x_ticks, y_ticks=y_ticks, message=message)
        )

    def say(self, message: str, title: str = "") -> None:
        """Show why there is nothing to draw."""
        self.show_chart(Chart(message=message, title=title))

    def show_chart(self, chart: Chart) -> None:
        """Show a chart. The user's zoom stays for as long as the axes keep their names."""
        if _quantities(chart) != _quantities(self.chart):
            self._zoomed = {}
        self.chart = chart
        self._invalidate()

    def view(self, axis: str = "x") -> Range:
        """The range on show along "x" or "y", as `Chart.scaled` gives it."""
        return self._zoomed.get(axis) or self.chart.view(axis)

    def set_view(self, x: Range | None = None, y: Range | None = None) -> None:
        """Zoom without signalling.

        Parameters
        ----------
        x, y : (float, float), optional
            As `view` gives them. An axis that is left out shows everything.
        """
        self._zoomed = {axis: span for axis, span in (("x", x), ("y", y)) if span}
        self._invalidate()

    def share_x(self, other: "Plot") -> None:
        """Line up with another plot, and zoom and pan along x together with it."""
        self.least_left = other.least_left = 52.0
        self.zoomed.connect(other._follow)
        other.zoomed.connect(self._follow)

    def export(self, ending: str, width_mm: float = 89) -> None:
        """Ask where, and write the chart as ".png", ".svg", ".pdf" or ".csv", with text of the report's size."""
        ranges = {f"{axis}_range": self._unscaled(axis, span) for axis, span in self._zoomed.items()}
        chart, shape = replace(self.chart, **ranges), min(max(self.height() / self.width(), 0.45), 1.2)
        panel = self.parentWidget()
        while panel is not None and not isinstance(panel, Panel):
            panel = panel.parentWidget()
        subject = panel.subject if panel else ""
        chart = replace(chart, title=": ".join(filter(None, (subject, chart.title))))
        if path := ask_save(self, "Export the plot", f"{subject} {self.accessibleName()}{ending}".lstrip()):
            size_in = width_mm / 25.4, width_mm / 25.4 * shape
            run_job("Exporting", save_chart, chart, path, size_in, 6.5, done=lambda _: tell(f"Saved {path}."))

    def projection(self) -> Projection:
        """Where the chart's values fall in this widget."""
        self._projection = self._projection or self._lay_out()
        return self._projection

    def move_view(self, pivot: QPointF, factor: float = 1.0, shift: QPointF | None = None) -> None:
        """Scale the view about a pixel and shift it by some pixels, as the user does."""
        frame, views, shift = self.projection().frame, self.projection().views, shift or QPointF()
        down = 1 if self.chart.y_down else -1
        shares = (
            (pivot.x() - frame.center().x()) / frame.width(),
            down * (pivot.y() - frame.center().y()) / frame.height(),
        )
        moves = shift.x() / frame.width(), down * shift.y() / frame.height()
        for axis, (low, high), share, move in zip("xy", views.values(), shares, moves, strict=True):
            whole = np.ptp(self.chart.view(axis))
            if axis in self.zoom and 1e-7 < (length := (high - low) * factor) / whole < 4:
                centre = (low + high) / 2 + (high - low) * (share * (1 - factor) - move)
                self._zoomed[axis] = centre - length / 2, centre + length / 2
        self._invalidate()
        self.zoomed.emit()

    def sizeHint(self) -> QSize:
        return QSize(320, 200)

    def resizeEvent(self, ev: Any) -> None:
        super().resizeEvent(ev)
        self._projection = None
        self.resized.emit()

    def paintEvent(self, ev: QPaintEvent | None) -> None:
        try:
            self._paint(ev)
        except Exception as error:  # said once, not at every painting
            report(error)
            self.say("This plot could not be drawn. See Help > Messages.")

    def _paint(self, ev: QPaintEvent | None) -> None:
        to, chart = self.projection(), self.chart
        if self._shown != (shown := (to, theme(), self.devicePixelRatioF())):
            self._shown = shown
            self._items.show_layers(to, self.devicePixelRatioF())
            for name, axis in self._axes.items():
                axis.place(to, self._depths[name])
        super().paintEvent(ev)
        with QPainter(self.viewport()) as painter:
            if self._legend:
                self._legend.paint(painter)
            painter.setPen(qt_colour("muted"))
            if chart.message:
                painter.setFont(self.font())
                area = QRectF(self.rect()).adjusted(8, to.frame.top(), -8, 0)
                painter.drawText(area, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, chart.message)
                return
            self._name_axes(painter, to.frame)
            painter.setClipRect(to.frame)
            if self._gesture:
                self._gesture.paint(painter, to)

    def wheelEvent(self, ev: QWheelEvent | None) -> None:
        if ev and self.chart.layers:
            self.move_view(ev.position(), 0.9985 ** ev.angleDelta().y())

    def mousePressEvent(self, ev: QMouseEvent | None) -> None:
        if ev and ev.button() != Qt.MouseButton.RightButton and self.chart.layers:
            self._gesture = gesture_at(self, ev)

    def mouseMoveEvent(self, ev: QMouseEvent | None) -> None:
        if ev and self._gesture:
            self._gesture.move(ev.position())
            self._repaint()
        elif ev:
            to = self.projection()
            self._hover_over(mark_at(to, ev.position()))
            hand = Qt.CursorShape.ArrowCursor if self._hover is None else Qt.CursorShape.PointingHandCursor
            self.setCursor(Qt.CursorShape.SplitHCursor if movable_edge(to, ev.position()) else hand)

    def mouseReleaseEvent(self, ev: QMouseEvent | None) -> None:
        gesture, self._gesture = self._gesture, None
        if gesture:
            gesture.finish()
            self._repaint()

    def mouseDoubleClickEvent(self, event: QMouseEvent | None) -> None:
        self._reset()

    def leaveEvent(self, ev: QEvent | None) -> None:
        self._hover_over(None)

    def contextMenuEvent(self, event: QContextMenuEvent | None) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("Show everything", self._reset)
        for ending in CHART_ENDINGS:
            if ending == ".csv":
                menu.addAction("Export numbers as CSV…", partial(self.export, ending))
            elif widths := menu.addMenu(f"Export plot as {ending[1:].upper()}"):
                for width_mm, words in WIDTHS_MM.items():
                    widths.addAction(f"{width_mm} mm, {words}…", partial(self.export, ending, width_mm))
        for action in menu.actions():
            action.setEnabled(bool(self.chart.layers))
        if event:
            menu.popup(event.globalPos())

    def _reset(self) -> None:
        self.set_view()
        self.zoomed.emit()

    def _follow(self) -> None:
        if isinstance(leader := self.sender(), Plot):
            self.set_view(x=leader._zoomed.get("x"))

    def _hover_over(self, mark: Any) -> None:
        if mark != self._hover:
            self._hover = mark
            self.hovered.emit(mark)

    def _unscaled(self, axis: str, span: Range) -> Range:
        return (10 ** span[0], 10 ** span[1]) if getattr(self.chart, f"log_{axis}") else span

    def _invalidate(self) -> None:
        self._projection = None
        self._repaint()

    def _repaint(self) -> None:
        if viewport := self.viewport():
            viewport.update()

    def _lay_out(self) -> Projection:
        chart, (across, up) = self.chart, self._axes.values()
        self._legend = Legend(chart if self.shows_legend else replace(chart, legend=False), self.font(), self.width())
        views, line = {name: self.view(name) for name in "xy"}, across.metrics.height()
        for name, axis in self._axes.items():
            axis.setVisible(bool(getattr(chart, name) or chart.ticks(name)) and not chart.message)
        foot = (line + 6 if across.isVisible() and chart.ticks("x") != {} else 4) + (line if chart.x else 0)
        top = self._legend.height + (3 if self._legend.height else line / 2)
        height = max(self.height() - top - foot, 10)
        ticks = 8 * np.ceil(up.choose_ticks(chart, views["y"], height) / 8) + 7 if up.isVisible() else 6
        left = max(ticks + (line if chart.y else 0), self.least_left)
        frame = QRectF(left, top, max(self.width() - left - 12, 10), height)
        if chart.equal and chart.log_x == chart.log_y:
            frame, views = _equalised(frame, views, shrink=chart.has_image and not self._zoomed)
            up.choose_ticks(chart, views["y"], frame.height())
        across.choose_ticks(chart, views["x"], frame.width())
        self._depths = {"x": line + 6, "y": float(ticks)}
        return Projection(chart, frame, views)

    def _name_axes(self, painter: QPainter, frame: QRectF) -> None:
        across, up = self._axes["x"], self._axes["y"]
        line, centred = across.metrics.height(), Qt.AlignmentFlag.AlignCenter
        painter.setFont(small_font(self.font()))
        below = frame.bottom() + (line + 5 if self.chart.ticks("x") != {} else 3)
        for name, middle, room, place, turn in (
            (self.chart.x, frame.center().x(), self.width(), below, 0),
            (self.chart.y, frame.center().y(), self.height(), up.geometry().left() - line, -90),
        ):
            text = across.metrics.elidedText(name, Qt.TextElideMode.ElideRight, room)
            half = across.metrics.horizontalAdvance(text) / 2
            middle = min(max(middle, half), room - half)
            painter.save()
            painter.translate(*((place, middle) if turn else (middle, place)))
            painter.rotate(turn)
            painter.drawText(QRectF(-room, 0, 2 * room, line), centred, text)
            painter.restore()


def _quantities(chart: Chart) -> list[str]:
    """The axes' names without what follows in brackets, which may change from one drawing to the next."""
    return [name.split("(")[0] for name in (chart.x, chart.y)]


def _equalised(frame: QRectF, views: dict[str, Range], shrink: bool) -> tuple[QRectF, dict[str, Range]]:
    """Make a unit equally long on both axes, by shrinking the frame about an image or else by widening the view."""
    lengths = {"x": frame.width(), "y": frame.height()}
    scale = min(lengths[axis] / (high - low) for axis, (low, high) in views.items())
    if shrink:
        width, height = (scale * (high - low) for low, high in views.values())
        return QRectF(frame.center().x() - width / 2, frame.top(), width, height), views
    halves = {axis: length / scale / 2 for axis, length in lengths.items()}
    return frame, {axis: (sum(views[axis]) / 2 - half, sum(views[axis]) / 2 + half) for axis, half in halves.items()}
