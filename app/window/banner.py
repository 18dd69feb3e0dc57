"""Notices: the latest at the foot of the window, and all of them on request."""

import time
from collections import deque

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QFrame, QHBoxLayout, QPlainTextEdit

from ..live import messages as m
from ..ui import Label, Session, button, notices, one_shot
from ..ui.notices import Notice
from .dialogs import Sheet, run_dialog

_SHOWN_MS = {"good": 5000, "warning": 15000, "bad": 30000}
_MOST_KEPT = 500
_LONGEST = 600


class Banner(QFrame):
    """Stands in the status bar, where it covers nothing. All but a fault of ours fades, and is kept among the messages.

    An error also goes as soon as the user changes the experiment or opens another, since its cause may then be gone.
    """

    shown = pyqtSignal(bool)
    _arrived = pyqtSignal(object)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.history: deque[tuple[float, Notice]] = deque(maxlen=_MOST_KEPT)
        self.label = Label(wrap=True)
        self._details = button("Details", self.show_history)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.label, 1)
        layout.addWidget(self._details)
        layout.addWidget(button("Dismiss", self.hide))
        self._timer = one_shot(self, self.hide)
        self._session, self._state = session, object()
        self._arrived.connect(self._show, Qt.ConnectionType.QueuedConnection)  # pyright: ignore[reportCallIssue]
        session.changed.connect(self._follow)
        notices.listeners.append(self._listen)
        self.hide()

    def setVisible(self, visible: bool) -> None:
        super().setVisible(visible)
        self.shown.emit(visible)

    def stop_listening(self) -> None:
        if self._listen in notices.listeners:
            notices.listeners.remove(self._listen)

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

    def _follow(self, kind: type) -> None:
        loop, status = self._session.loop, self._session.status
        edits = status and (status.settings, status.excluded_trials, status.excluded_units, status.features_version)
        if kind is m.Status and (state := (loop, edits)) != self._state:
            self._state = state
            if loop and self.label.property("tone") == "bad" and not (status and self.property("fault")):
                self.hide()

    def _listen(self, notice: Notice) -> None:
        self._arrived.emit(notice)

    def _show(self, notice: Notice) -> None:
        if not self.history or self.history[-1][1] != notice:
            self.history.append((time.time(), notice))
        if notice.tone == "good" and self.isVisible() and self.property("fault"):
            return
        self.setProperty("fault", bool(notice.details) and notice.tone == "bad")
        self.label.say(notice.text[:_LONGEST], notice.tone)
        self._details.setVisible(bool(notice.details))
        self._timer.stop()
        if not self.property("fault"):
            self._timer.start(_SHOWN_MS[notice.tone])
        self.show()
