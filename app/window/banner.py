"""Notices: the latest in a corner of the window, and all of them on request."""

import time
from collections import deque

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QFrame, QHBoxLayout, QPlainTextEdit, QWidget

from ..ui import Label, button, notices, one_shot
from ..ui.notices import Notice
from .dialogs import Sheet, run_dialog

_SHOWN_MS = {"good": 5000, "warning": 12000}
_MOST_KEPT = 500
_LONGEST = 600


class Banner(QFrame):
    """Floats over its parent's foot. News fades by itself; an error stays until it is dismissed."""

    _arrived = pyqtSignal(object)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setObjectName("banner")
        self.history: deque[tuple[float, Notice]] = deque(maxlen=_MOST_KEPT)
        self.label = Label(wrap=True)
        self._details = button("Details", self.show_history)
        layout = QHBoxLayout(self)
        layout.addWidget(self.label, 1)
        layout.addWidget(self._details)
        layout.addWidget(button("Dismiss", self.hide))
        self._timer = one_shot(self, self.hide)
        self._arrived.connect(self._show, Qt.ConnectionType.QueuedConnection)  # pyright: ignore[reportCallIssue]
        notices.listeners.append(self._listen)
        self.hide()

    def stop_listening(self) -> None:
        if self._listen in notices.listeners:
            notices.listeners.remove(self._listen)

    def place(self) -> None:
        """Take up position in the parent."""
        if parent := self.parentWidget():
            wanted = self.fontMetrics().horizontalAdvance(self.label.text()) + (
                230 if self._details.isVisible() else 140
            )
            width = min(wanted, 720, parent.width() - 20)
            height = self.heightForWidth(width)
            self.setGeometry((parent.width() - width) // 2, parent.height() - height - 38, width, height)
            self.raise_()

    def show_history(self) -> None:
        """Show every notice so far, newest first, with the tracebacks of faults."""
        entries = (
            f"{time.strftime('%H:%M:%S', time.localtime(when))}  {notice.text}\n{notice.details}".strip()
            for when, notice in reversed(self.history)
        )
        text = QPlainTextEdit("\n\n".join(entries) or "There have been no messages.")
        text.setReadOnly(True)
        sheet = Sheet(self, "Messages", text)
        sheet.resize(760, 420)
        self.hide()
        run_dialog(sheet)

    def _listen(self, notice: Notice) -> None:
        self._arrived.emit(notice)

    def _show(self, notice: Notice) -> None:
        if not self.history or self.history[-1][1] != notice:
            self.history.append((time.time(), notice))
        if notice.tone == "good" and self.isVisible() and self.property("fault"):
            return
        self.setProperty("fault", bool(notice.details) and notice.tone == "bad")
        self.label.say(notice.text[:_LONGEST], "" if notice.tone == "good" else notice.tone)
        self._details.setVisible(bool(notice.details))
        self._timer.stop()
        if notice.tone in _SHOWN_MS:
            self._timer.start(_SHOWN_MS[notice.tone])
        self.show()
        self.place()
