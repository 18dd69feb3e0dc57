"""A button whose menu ticks several options."""

from collections.abc import Mapping

from PyQt6.QtGui import QAction, QMouseEvent
from PyQt6.QtWidgets import QMenu, QPushButton


class _StayingMenu(QMenu):
    """Stays open while its entries are ticked."""

    def mouseReleaseEvent(self, a0: QMouseEvent | None) -> None:
        if a0 and (action := self.actionAt(a0.pos())):
            action.trigger()
        else:
            super().mouseReleaseEvent(a0)


class Checklist(QPushButton):
    """Any number of some options, ticked in a menu."""

    def __init__(self, plural: str, options: Mapping[str, str], ticked: tuple[str, ...]) -> None:
        super().__init__()
        self.setAccessibleName(plural)
        self.setAutoDefault(False)
        self._plural, menu = plural, _StayingMenu(self)
        self.entries = {name: QAction(text, menu) for name, text in options.items()}
        for entry in self.entries.values():
            entry.setCheckable(True)
            entry.toggled.connect(self._name)
            menu.addAction(entry)
        self.setMenu(menu)
        self.put(ticked)

    def get(self) -> tuple[str, ...]:
        return tuple(name for name, entry in self.entries.items() if entry.isChecked())

    def put(self, ticked: tuple[str, ...]) -> None:
        for name, entry in self.entries.items():
            entry.setChecked(name in ticked)

    def _name(self) -> None:
        ticked = self.get()
        self.setText(self.entries[ticked[0]].text() if len(ticked) == 1 else f"{len(ticked)} {self._plural}")
