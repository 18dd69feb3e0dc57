"""The dock that hosts one panel, which is built when it first comes into view."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PyQt6.QtCore import Qt, pyqtSignal
from PyQt6.QtWidgets import QDockWidget, QFrame, QHBoxLayout, QScrollArea, QToolButton, QWidget

from ..ui import Elided, Label, Panel, Session, plain_tip, report, tell
from ..ui.notices import explain


@dataclass(frozen=True)
class Offer:
    """A panel that has not been built yet."""

    id: str
    title: str
    build: Callable[[Session], Panel]
    plugin: bool = False


def offers() -> list[Offer]:
    """Every panel there is. A part of the program that cannot be imported is reported and left out."""
    from ..plugin import find_plugins
    from ..plugin.panel import load_panel
    from .panels import PANELS

    kinds: list[type[Panel]] = list(PANELS)
    try:
        from . import rig

        kinds += rig.PANELS
    except Exception as error:
        report(error)
    found = [Offer(kind.id, kind.title, kind) for kind in kinds]
    found.append(Offer("compare", "Compare", _compare_panel))
    return found + [
        Offer(f"plugin {plugin.id}", plugin.title, partial(load_panel, plugin), True) for plugin in find_plugins()
    ]


def _compare_panel(session: Session) -> Panel:
    """The methods load only when it is opened."""
    from .panels.compare import ComparePanel

    return ComparePanel(session)


class Dock(QDockWidget):
    """Its title bar has the panel's title, what it shows, and its line of help."""

    enlarge = pyqtSignal()

    def __init__(self, offer: Offer, session: Session) -> None:
        super().__init__(offer.title.replace("&", "&&"))
        self.setObjectName(offer.id)
        self.offer, self._session = offer, session
        self.panel: Panel | None = None
        self.title, self.subject, self.help = Label(offer.title, "heading"), Label(tone="accent"), Elided(tone="muted")
        self.subject.setMaximumWidth(220)
        self.subject.hide()
        bar = QFrame()
        bar.setObjectName("dockBar")
        layout = QHBoxLayout(bar)
        layout.setContentsMargins(8, 4, 3, 2)
        layout.setSpacing(0)
        for label in (self.title, self.subject, self.help):
            label.setContentsMargins(0, 0, 8, 0)
            layout.addWidget(label, label is self.help)
        layout.addWidget(_tool("enlarge", "Fill the window with this panel, or go back", self.enlarge.emit))
        layout.addWidget(_tool("close", "Close this panel. View > Panels opens it again.", self.close))
        self.setTitleBarWidget(bar)
        self._holder = QScrollArea()
        self._holder.setObjectName("dockBody")
        self._holder.setWidgetResizable(True)
        self._holder.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setWidget(self._holder)

    def in_view(self) -> bool:
        """Qt counts a dock behind another's tab as visible, and moves it out of sight."""
        return self.isVisible() and (self.isFloating() or self.geometry().right() >= 0)

    def follow_view(self) -> None:
        """Build the panel if it has come into view, and let it rest if it has gone."""
        if self.in_view() and self._holder.widget() is None:
            self._holder.setWidget(self._build())
        if (content := self._holder.widget()) is not None:
            content.setVisible(self.in_view())

    def _build(self) -> QWidget:
        try:
            self.panel = self.offer.build(self._session)
        except Exception as error:
            notice = explain(error)
            tell(f"The panel {self.offer.title} could not be opened. {notice.text}", "bad", notice.details)
            failure = Label(notice.text, "bad", wrap=True)
            failure.setAlignment(Qt.AlignmentFlag.AlignCenter)
            return failure
        self.help.say(self.panel.help)
        self.panel.subject_changed.connect(self._name)
        return self.panel

    def _name(self, subject: str) -> None:
        self.subject.say(subject)
        self.subject.setVisible(bool(subject))


def _tool(name: str, tip: str, action: Callable[[], object]) -> QToolButton:
    made = QToolButton()
    made.setObjectName(name)
    made.setAccessibleName(name)
    made.setToolTip(plain_tip(tip))
    made.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    made.clicked.connect(lambda: action())
    return made
