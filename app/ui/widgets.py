"""Small widgets and layouts."""

from bisect import bisect_left
from collections.abc import Callable
from html import escape
from typing import Literal

from PyQt6.QtCore import QObject, Qt, QTimer
from PyQt6.QtGui import QPainter, QPaintEvent
from PyQt6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSplitter,
    QWidget,
)

LabelTone = Literal["", "muted", "heading", "accent", "good", "warning", "bad"]
_WRAPPED = Qt.TextFlag.TextWordWrap.value


class Label(QLabel):
    """A label whose text is never taken for markup."""

    def __init__(self, text: str = "", tone: LabelTone = "", wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.say(text, tone)

    def say(self, text: str, tone: LabelTone | None = None) -> None:
        """Change the text, and the tone if one is given."""
        self.setText(text)
        if tone is not None and tone != self.property("tone"):
            self.setProperty("tone", tone)
            if style := self.style():
                style.polish(self)


class Elided(Label):
    """One line that takes the room that is left, and is cut short if need be. Its tooltip then has all of it."""

    def __init__(self, text: str = "", tone: LabelTone = "") -> None:
        super().__init__(text, tone)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def say(self, text: str, tone: LabelTone | None = None) -> None:
        super().say(" ".join(text.split()), tone)
        self.setToolTip(plain_tip(text))

    def paintEvent(self, a0: QPaintEvent | None) -> None:
        text = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideRight, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), text)


class Lines(Label):
    """So many lines of muted, wrapped text, whatever it says. Its tooltip has all of it."""

    def __init__(self, count: int) -> None:
        super().__init__(tone="muted", wrap=True)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setFixedHeight(count * self.fontMetrics().lineSpacing())

    def say(self, text: str, tone: LabelTone | None = None) -> None:
        super().say(text, tone)
        self.setToolTip(plain_tip(text))

    def fitting(self) -> str:
        """As many of its words as there is room for."""
        words = self.text().split(" ")

        def first(count: int) -> str:
            return " ".join(words[:count]).rstrip(" ·") + "\N{NO-BREAK SPACE}…"

        def too_long(text: str) -> bool:
            return self.fontMetrics().boundingRect(self.rect(), _WRAPPED, text).height() > self.height() + 2

        if len(words) == 1 or not too_long(self.text()):
            return self.text()
        return first(bisect_left(range(len(words)), True, 2, key=lambda count: too_long(first(count))) - 1)

    def paintEvent(self, a0: QPaintEvent | None) -> None:
        with QPainter(self) as painter:
            painter.drawText(self.rect(), _WRAPPED, self.fitting())


def plain_tip(text: str) -> str:
    """Text for `setToolTip` that wraps and is never taken for markup."""
    return text and f"<p>{escape(text).replace(chr(10), '<br>')}</p>"


def button(text: str, action: Callable[[], object], tip: str = "", primary: bool = False) -> QPushButton:
    """A push button.

    Parameters
    ----------
    text : str
    action : callable
        Called with no arguments.
    tip : str
    primary : bool
        Whether it stands out.
    """
    made = QPushButton(text)
    made.setToolTip(plain_tip(tip))
    made.setProperty("primary", primary)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: action())
    return made


def row(*parts: QWidget | str | None) -> QWidget:
    """Widgets side by side. Text becomes a label, and None a stretching gap."""
    return _box(QBoxLayout.Direction.LeftToRight, parts)


def column(*parts: QWidget | str | None) -> QWidget:
    """Widgets one above the other. Text becomes a label, and None a stretching gap."""
    return _box(QBoxLayout.Direction.TopToBottom, parts)


def _box(direction: QBoxLayout.Direction, parts: tuple[QWidget | str | None, ...]) -> QWidget:
    box = QWidget()
    layout = QBoxLayout(direction, box)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(6)
    for part in parts:
        if part is None:
            layout.addStretch(1)
        else:
            widget = Label(part, "muted") if isinstance(part, str) else part
            fills = widget.sizePolicy().horizontalPolicy() == QSizePolicy.Policy.Ignored
            layout.addWidget(widget, int(fills and direction == QBoxLayout.Direction.LeftToRight))
    return box


def split(*parts: QWidget, vertical: bool = False, shares: tuple[int, ...] = ()) -> QSplitter:
    """Widgets with borders that the user can drag.

    Parameters
    ----------
    *parts : QWidget
    vertical : bool
        One above the other.
    shares : tuple of int
        Their sizes at first, in proportion; by default equal.
    """
    splitter = QSplitter(Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal)
    splitter.setChildrenCollapsible(False)
    for part in parts:
        splitter.addWidget(part)
    splitter.setSizes([1000 * share for share in shares or (1,) * len(parts)])
    return splitter


def scrolled(widget: QWidget) -> QScrollArea:
    """A widget that scrolls where there is no room for all of it."""
    area = QScrollArea()
    area.setWidget(widget)
    area.setWidgetResizable(True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    return area


def one_shot(parent: QObject, action: Callable[[], object]) -> QTimer:
    """A timer that calls `action` once after each `start`. Starting it again puts the call off."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.timeout.connect(action)
    return timer
