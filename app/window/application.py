"""Starting Qt, and keeping the process alive through errors."""

import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.resources import files
from pathlib import Path

from PyQt6.QtCore import QEvent, Qt, QTimer
from PyQt6.QtGui import QIcon
from PyQt6.QtWidgets import QApplication

from ... import assets
from ..live import messages as m
from ..live.spare import PRIORITIES, start_spare
from ..ui import report, tell
from ..ui.garbage import collect_due, collector_paused
from .main import MainWindow
from .preferences import Preferences

_READY_MS = 200
"""The start page is painted first."""


def get_ready() -> None:
    """While the start page waits for a choice, load what any experiment will need."""
    for name in PRIORITIES:
        start_spare(name)
    import_module(".panels", __package__)


@cache
def application() -> QApplication:
    """The one `QApplication`, named and styled."""
    made = QApplication.instance() or QApplication(["isoresponse"])
    assert isinstance(made, QApplication)
    made.setApplicationName("isoresponse")
    made.setWindowIcon(QIcon(str(files(assets) / "icons" / "isoresponse.svg")))
    made.setStyle("Fusion")
    return made


@contextmanager
def errors_shown() -> Iterator[None]:
    """Send uncaught errors and warnings to the user. Without a hook, PyQt aborts at an error in a slot."""
    before = sys.excepthook, threading.excepthook, warnings.showwarning
    sys.excepthook = lambda kind, error, trace: report(error)
    threading.excepthook = lambda thread: thread.exc_value and report(thread.exc_value)
    warnings.showwarning = lambda message, kind, file, line, *_: tell(str(message), "warning", f"{file}, line {line}")
    try:
        yield
    finally:
        sys.excepthook, threading.excepthook, warnings.showwarning = before


@contextmanager
def main_window(preferences: Preferences) -> Iterator[MainWindow]:
    """A window that has not been shown yet, in a process that is made safe for it. Afterwards it is closed."""
    qt = application()
    with errors_shown(), collector_paused():
        window = MainWindow(preferences)
        heartbeat = QTimer(window)  # it also lets Python handle signals, which it does only while some of it runs
        heartbeat.timeout.connect(collect_due)
        heartbeat.start(250)
        try:
            yield window
        finally:
            if window.isVisible():
                window.quit_now()
            window.deleteLater()
            qt.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def run(path: Path | None, demo: bool, start: m.Start | None, reset_layout: bool) -> None:
    """Show the window until it is closed."""
    preferences = Preferences.read()
    if reset_layout:
        preferences.layouts, preferences.geometry = {}, ""
    with main_window(preferences) as window:
        screen = window.screen()
        if not preferences.geometry and screen and window.height() >= screen.availableSize().height():
            window.setWindowState(Qt.WindowState.WindowMaximized)  # or the title bar pushes the status bar off
        window.show()
        if start or demo:
            QTimer.singleShot(0, lambda: window.experiments.start(start or m.StartDemo()))
        elif path:
            QTimer.singleShot(0, lambda: window.experiments.open(path))
        else:
            QTimer.singleShot(_READY_MS, get_ready)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: QTimer.singleShot(0, window.quit_now))
        QApplication.exec()
