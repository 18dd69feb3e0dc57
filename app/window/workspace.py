"""The docks, and the layouts in which they are arranged."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from PyQt6.QtCore import QByteArray, Qt
from PyQt6.QtWidgets import QMainWindow, QTabBar, QTabWidget

from ..ui import Session, one_shot
from .docks import Dock, offers

_STATE_VERSION = 1


class Split(NamedTuple):
    """Parts side by side or one above another, each with its share. A part is another split, or the ids of tabs."""

    across: bool
    parts: tuple[tuple[int, Split | str], ...]


def _across(*parts: tuple[int, Split | str]) -> Split:
    return Split(True, parts)


def _down(*parts: tuple[int, Split | str]) -> Split:
    return Split(False, parts)


LAYOUTS: dict[str, Split | str] = {
    "Recording": _across(
        (27, _down((64, "overview cells"), (36, "stimulus stimuli"))),
        (
            52,
            _down(
                (56, "tuning embeddings pinned distances response-map iso-test new-stimuli"),
                (44, "responses sets axes trust probe stability stimulus-check"),
            ),
        ),
        (21, _down((62, "next"), (38, "rig log"))),
    ),
    "Analysis": _across(
        (35, "overview cells"),
        (
            65,
            _down(
                (56, "tuning embeddings pinned distances response-map iso-test new-stimuli cell-map compare"),
                (44, _across((68, "responses sets axes trust probe stability log"), (32, "stimulus stimuli next"))),
            ),
        ),
    ),
    "Audio": "plugins",
}


class Workspace(QMainWindow):
    """Holds every dock. `saved` has the user's own arrangement of each layout, and is kept up to date."""

    def __init__(self, session: Session, saved: dict[str, str]) -> None:
        super().__init__()
        self.setWindowFlags(Qt.WindowType.Widget)
        self.setDockOptions(self.DockOption.AllowNestedDocks | self.DockOption.AllowTabbedDocks)
        self.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setContentsMargins(5, 0, 5, 0)
        self.current = ""
        self._saved = saved
        self._before_enlarging: QByteArray | None = None
        self._settling = one_shot(self, self.settle)
        self.docks = {offer.id: Dock(offer, session) for offer in offers()}
        for dock in self.docks.values():
            self.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, dock)
            dock.hide()
            dock.enlarge.connect(self._enlarge)
            for moved in (dock.visibilityChanged, dock.dockLocationChanged, dock.topLevelChanged):
                moved.connect(self._unsettle)

    def use(self, name: str) -> None:
        """Change to a layout as the user left it; with no name, put all docks away."""
        if name == self.current:
            return
        self.save()
        self.current, self._before_enlarging = name, None
        for dock in self.docks.values():
            dock.hide()
        state = QByteArray.fromBase64(self._saved.get(name, "").encode(errors="replace"))
        if name and not (self.restoreState(state, _STATE_VERSION) and self._shown()):
            self.reset()
        elif name and name != "Audio":
            self._add_new_panels(LAYOUTS[name], state.data())
        if name == "Audio":
            for dock in self.docks.values():  # plugins that were installed since
                if dock.offer.plugin and dock.objectName().encode("utf-16-be") not in state.data() and dock.isHidden():
                    self.reveal(dock.objectName())

    def save(self) -> None:
        """Note how the present layout is arranged."""
        if self.current:
            state = self._before_enlarging or self.saveState(_STATE_VERSION)
            self._saved[self.current] = state.toBase64().data().decode()

    def reset(self) -> None:
        """Arrange the present layout as it first was."""
        self._before_enlarging = None
        for dock in self.docks.values():
            dock.setFloating(False)
            self.removeDockWidget(dock)
        plan = LAYOUTS[self.current]
        self.addDockWidget(Qt.DockWidgetArea.LeftDockWidgetArea, self._first(plan))
        self._divide(plan)
        planned = self._docks_of(plan)
        largest = self.docks["embeddings"] if self.docks["embeddings"] in planned else planned[0]
        for dock in self.docks.values():
            if dock not in planned:
                self.tabifyDockWidget(largest, dock)
                dock.hide()
        self._size(plan, self.width(), self.height())

    def reveal(self, name: str) -> Dock:
        """Open a dock and bring it to the front."""
        dock, shown = self.docks[name], self._shown()
        if dock.isHidden():
            if beside := [other for other in shown if other.in_view() and not other.isFloating()]:
                self.tabifyDockWidget(max(beside, key=lambda other: other.width() * other.height()), dock)
            dock.show()
        dock.raise_()
        self.settle()
        return dock

    def settle(self) -> None:
        """Build the panels that are in view, and drop a title that its tab already shows."""
        if (layout := self.layout()) is not None:
            layout.activate()
        for bar in self.findChildren(QTabBar, options=Qt.FindChildOption.FindDirectChildrenOnly):
            bar.setDrawBase(False)
            bar.setExpanding(False)
            bar.setElideMode(Qt.TextElideMode.ElideNone)
        for dock in self.docks.values():
            dock.title.setVisible(all(other.isHidden() for other in self.tabifiedDockWidgets(dock)))
            dock.follow_view()

    def _add_new_panels(self, plan: Split | str, state: bytes) -> None:
        """Put panels that did not exist when a layout was saved beside those that the plan has them with."""
        if isinstance(plan, Split):
            for _, part in plan.parts:
                self._add_new_panels(part, state)
            return
        docks = self._docks_of(plan)
        new = [dock for dock in docks if dock.objectName().encode("utf-16-be") not in state]
        beside = next((dock for dock in docks if dock not in new and not dock.isHidden()), None)
        for dock in new if beside else ():
            self.tabifyDockWidget(beside, dock)
            dock.show()
        if beside and new:
            (docks[0] if docks[0] in new else beside).raise_()

    def _unsettle(self) -> None:
        self._settling.start(0)

    def _shown(self) -> list[Dock]:
        return [dock for dock in self.docks.values() if not dock.isHidden()]

    def _enlarge(self) -> None:
        if self._before_enlarging:
            self.restoreState(self._before_enlarging, _STATE_VERSION)
            self._before_enlarging = None
            return
        self._before_enlarging = self.saveState(_STATE_VERSION)
        for dock in self._shown():
            dock.setVisible(dock is self.sender())

    def _docks_of(self, plan: Split | str) -> list[Dock]:
        if isinstance(plan, Split):
            return [dock for _, part in plan.parts for dock in self._docks_of(part)]
        if plan == "plugins":
            return [dock for dock in self.docks.values() if dock.offer.plugin] or [self.docks["stimulus"]]
        return [self.docks[name] for name in plan.split() if name in self.docks]

    def _first(self, plan: Split | str) -> Dock:
        return self._docks_of(plan)[0]

    def _parts(self, plan: Split) -> list[tuple[int, Split | str]]:
        return [(share, part) for share, part in plan.parts if self._docks_of(part)]

    def _divide(self, plan: Split | str) -> None:
        """Share out the place that the plan's first dock holds."""
        if isinstance(plan, str):
            first, *others = self._docks_of(plan)
            for dock in others:
                self.tabifyDockWidget(first, dock)
            for dock in (first, *others):
                dock.show()
            return
        parts = [part for _, part in self._parts(plan)]
        for before, after in pairwise(parts):
            self.splitDockWidget(self._first(before), self._first(after), _way(plan))
        for part in parts:
            self._divide(part)

    def _size(self, plan: Split | str, width: int, height: int) -> None:
        if isinstance(plan, str):
            self._first(plan).raise_()
            return
        shares, parts = zip(*self._parts(plan), strict=True)
        sizes = [share * (width if plan.across else height) // sum(shares) for share in shares]
        for part, size in zip(parts, sizes, strict=True):
            self._size(part, *((size, height) if plan.across else (width, size)))
        for part, size in zip(parts, sizes, strict=True):
            self.resizeDocks([self._first(part)], [size], _way(plan))


def _way(plan: Split) -> Qt.Orientation:
    return Qt.Orientation.Horizontal if plan.across else Qt.Orientation.Vertical
