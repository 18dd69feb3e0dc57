"""Starting Qt, and keeping the process alive through errors."""

import gc
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from PyQt6.QtCore import QTimer
from PyQt6.QtGui import QIcon
from PyQt6.QtWidgets import QApplication

from ... import assets
from ..live import messages as m
from ..ui import report, tell
from .main import MainWindow
from .preferences import Preferences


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


def run(path: Path | None, demo: bool, start: m.Start | None, reset_layout: bool) -> None:
    """Show the window until it is closed."""
    qt, preferences = application(), Preferences.read()
    if reset_layout:
        preferences.layouts, preferences.geometry = {}, ""
    with errors_shown():
        window = MainWindow(preferences)
        window.show()
        if start or demo:
            QTimer.singleShot(0, lambda: window.experiments.start(start or m.StartDemo()))
        elif path:
            QTimer.singleShot(0, lambda: window.experiments.open(path))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: QTimer.singleShot(0, window.quit_now))
        heartbeat = QTimer(window)  # Python handles a signal only while some of it runs
        heartbeat.timeout.connect(lambda: None)
        heartbeat.start(250)
        gc.freeze()  # what was imported need never be searched for cycles, which would stall the window
        qt.exec()
