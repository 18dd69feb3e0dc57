"""The base of every panel."""

from collections.abc import Callable
from typing import Any, ClassVar

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QStackedWidget, QVBoxLayout, QWidget

from ..live.messages import Catalogue
from .jobs import Job, JobBar, run_job
from .notices import explain, tell
from .session import Cells, Empty, Session
from .widgets import Label


class Panel(QWidget):
    """One view of the session. Build its widgets in `__init__` with `add`, and draw in `refresh`.

    Panels listen to the session and never call each other. One that fails says so in its own place, and stops nothing.
    """

    id: ClassVar[str]
    title: ClassVar[str]
    help: ClassVar[str]
    """One line on how to read or use the panel."""
    watches: ClassVar[tuple[type, ...]] = ()
    """The kinds of value in the session whose change calls for a `refresh`."""
    subject_changed = pyqtSignal(str)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.subject = ""
        self.job_bar = JobBar()
        self.empty = Label(tone="muted", wrap=True)
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.empty.setMargin(12)
        self._stale, self._failure = True, ""
        self._content = QWidget()
        self._body = QVBoxLayout(self._content)
        self._body.setContentsMargins(0, 0, 0, 0)
        self._body.setSpacing(4)
        self._pages = QStackedWidget()
        self._pages.addWidget(self._content)
        self._pages.addWidget(self.empty)
        self._frame = QVBoxLayout(self)
        self._frame.setContentsMargins(8, 2, 8, 6)
        self._frame.addWidget(self._pages, 1)
        self._frame.addWidget(self.job_bar)
        session.changed.connect(self._changed)

    def add(self, widget: QWidget, stretch: int = 0) -> None:
        """Put a widget below the others. The empty state hides it.

        Parameters
        ----------
        widget : QWidget
        stretch : int
            Its share of the spare height.
        """
        self._body.addWidget(widget, stretch)

    def add_controls(self, widget: QWidget) -> None:
        """Put a widget at the top, where it stays during the empty state."""
        self._frame.insertWidget(self._frame.indexOf(self._pages), widget)

    def set_subject(self, text: str) -> None:
        """Name what is on show, such as the cell, in the panel's title bar. Call it from `refresh`."""
        if text != self.subject:
            self.subject = text
            self.subject_changed.emit(text)

    def refresh(self) -> None:
        """Draw the present state, or raise `Empty`. Called only while the panel is in view, with bursts merged."""

    def redraw(self) -> None:
        """Ask for a `refresh`: soon if the panel is in view, else when it next is."""
        self._stale = True
        if self.isVisible():
            self.session.draw_soon(self._draw)

    def run(
        self,
        title: str,
        function: Callable[..., Any],
        *args: Any,
        done: Callable[[Any], object] | None = None,
        **keywords: Any,
    ) -> Job:
        """`run_job`, shown at the foot of this panel in place of the panel's last job.

        Parameters
        ----------
        title, function, *args, done, **keywords
            As for `run_job`.

        Returns
        -------
        Job
            To follow or cancel the work.
        """
        return self.job_bar.follow(run_job(title, function, *args, done=done, **keywords))

    def compute(
        self,
        title: str,
        function: str | Callable[..., Any],
        *args: Any,
        done: Callable[[Any], object] | None = None,
        **keywords: Any,
    ) -> Job:
        """`Session.compute`, shown at the foot of this panel in place of the panel's last job.

        Parameters
        ----------
        title, function, *args, done, **keywords
            As for `Session.compute`.

        Returns
        -------
        Job
            To follow or cancel the work.
        """
        return self.job_bar.follow(self.session.compute(title, function, *args, done=done, **keywords))

    def heightForWidth(self, a0: int) -> int:
        """With any wrapped label on show, Qt would ask for every plot's preferred height, and the dock would scroll."""
        return self.minimumSizeHint().height()

    def showEvent(self, a0: QShowEvent | None) -> None:
        self._draw()

    def _changed(self, kind: type) -> None:
        if kind in (Cells, Catalogue) and kind in self.watches:
            self.job_bar.drop_error()
        if kind in self.watches:
            self.redraw()

    def _draw(self) -> None:
        if not self._stale or not self.isVisible():
            return
        self._stale = False
        try:
            self.refresh()
        except Empty as reason:
            self.empty.say(str(reason), "muted")
        except Exception as error:
            notice = explain(error)
            self.empty.say(notice.text, "bad")
            if notice.details and notice.text != self._failure:
                tell(f"The panel {self.title} failed. {notice.text}", "bad", notice.details)
            self._failure = notice.text
        else:
            self.empty.clear()
        self._pages.setCurrentWidget(self.empty if self.empty.text() else self._content)
