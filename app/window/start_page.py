"""The pages that stand in for the panels: before anything is open, and while it loads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtCore import Qt
from PyQt6.QtGui import QShowEvent
from PyQt6.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QProgressBar, QPushButton, QVBoxLayout, QWidget

from ..live import messages as m
from ..ui import Elided, Label, Session, button, column, plain_tip, row
from .icons import picture
from .lifecycle import Experiments, path_of

_WIDTH = 720


def _centred(page: QWidget, width: int) -> QVBoxLayout:
    """A layout of at most this width in the middle of a page."""
    middle = QWidget()
    middle.setMaximumWidth(width)
    outer = QHBoxLayout(page)
    outer.addStretch(1)
    outer.addWidget(middle, 100)
    outer.addStretch(1)
    return QVBoxLayout(middle)


def _tile(title: str, text: str, action: Callable[[], object], kind: str = "tile") -> QPushButton:
    tile = button("", action)
    tile.setObjectName(kind)
    tile.setAccessibleName(title)
    tile.setCursor(Qt.CursorShape.PointingHandCursor)
    layout = QVBoxLayout(tile) if kind == "tile" else QHBoxLayout(tile)
    layout.setContentsMargins(*((14, 10, 14, 10) if kind == "tile" else (8, 0, 8, 0)))
    layout.addWidget(Label(title[:60], "heading" if kind == "tile" else "accent"))
    detail = Label(text, "muted", wrap=True) if kind == "tile" else Elided(text, "muted")
    if kind == "tile":
        detail.setAlignment(Qt.AlignmentFlag.AlignTop)
    layout.addWidget(detail, 1)
    tile.setFixedHeight(tile.fontMetrics().height() * (3 if kind == "tile" else 1) + (34 if kind == "tile" else 9))
    return tile


class StartPage(QWidget):
    """Ways to begin, loops that are still running, and recent files."""

    def __init__(self, experiments: Experiments) -> None:
        super().__init__()
        self._experiments = experiments
        logo, name = QLabel(), Label("isoresponse")
        logo.setPixmap(picture("isoresponse", 60, self.devicePixelRatioF()))
        name.setObjectName("brand")
        motto = Label("Learn which stimuli each cell treats as alike, and what to play next.", "muted")
        tiles = QGridLayout()
        tiles.setSpacing(10)
        for place, (title, text, action) in enumerate(
            (
                ("Try the demo", "Twelve simulated cells listen to bird chirps, in a closed loop.", experiments.demo),
                (
                    "Connect to a rig",
                    "Guide a real experiment, and keep every trial in one file.",
                    experiments.connect_rig,
                ),
                (
                    "Open a file",
                    "An experiment file, NWB, or a file from your acquisition system.",
                    experiments.ask_file,
                ),
                ("Open a folder", "Tables of trials and spikes, or a spike sorter's output.", experiments.ask_folder),
            )
        ):
            tiles.addWidget(_tile(title, text, action), place // 2, place % 2)
        self.problem = Label(tone="bad", wrap=True)
        self.problem.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._files = QWidget()
        self._layout = _centred(self, _WIDTH)
        self._layout.setSpacing(14)
        self._layout.addStretch(2)
        self._layout.addWidget(row(logo, "", column(name, motto), None))
        self._layout.addLayout(tiles)
        self._layout.addWidget(self.problem)
        self._layout.addWidget(self._files)
        self._layout.addStretch(3)
        experiments.failed.connect(self._show_problem)
        self._show_problem("")

    def showEvent(self, a0: QShowEvent | None) -> None:
        from ..live.ipc.discovery import running_loops

        experiments, parts = self._experiments, list[QWidget]()
        running = [loop.file for loop in running_loops()]
        recent = [Path(name) for name in experiments.preferences.recent if Path(name) not in running]
        for title, paths in (("Still running", running), ("Recent", recent)):
            parts += [Label(title, "heading")] if paths else []
            for path in paths:
                parts.append(_tile(path.name, str(path.parent), partial(experiments.open, path), "recent"))
                parts[-1].setToolTip(plain_tip(str(path)))
        files = column(*parts, "You can also drop a file or a folder onto this window.")
        self._layout.replaceWidget(self._files, files)
        self._files.hide()
        self._files.deleteLater()
        self._files = files

    def _show_problem(self, text: str) -> None:
        self.problem.say(text)
        self.problem.setVisible(bool(text))


class LoadingPage(QWidget):
    """How far opening has got."""

    def __init__(self, session: Session, cancel: Callable[[], object]) -> None:
        super().__init__()
        self._session = session
        self._title, self._step, self._bar = Elided(tone="heading"), Elided(tone="muted"), QProgressBar()
        self._bar.setTextVisible(False)
        self._bar.setRange(0, 1000)
        layout = _centred(self, 420)
        layout.addStretch(2)
        for widget in (self._title, self._bar, row(self._step, button("Cancel", cancel))):
            layout.addWidget(widget)
        layout.addStretch(3)
        session.changed.connect(self._follow)

    def _follow(self, kind: type) -> None:
        if kind in (m.Working, m.Status) and self._session.loop and not self._session.status:
            start, working = self._session.loop.start, self._session.get(m.Working)
            path = path_of(start)
            self._title.say(f"Opening {path.name}" if path else "Starting the demo")
            self._step.say(working.text if working else "Starting…")
            self._bar.setValue(round(1000 * working.share) if working else 0)
