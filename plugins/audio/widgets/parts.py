"""Small pieces that every tool's panel uses."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PyQt6.QtWidgets import QTabWidget, QWidget

from ....app.plugin.panel import PluginPanel
from ....app.ui import tell


def tabs(pages: Mapping[str, QWidget]) -> QTabWidget:
    """Pages by title, without a frame."""
    made = QTabWidget()
    made.setDocumentMode(True)
    for title, page in pages.items():
        made.addTab(page, title)
    return made


class ToolPanel(PluginPanel):
    """A tool whose tabs are panels themselves."""

    @property
    def unsaved(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return " and ".join(tab.unsaved for tab in self.findChildren(PluginPanel) if tab.unsaved)


def tell_saved(path: Path) -> Callable[[object], None]:
    """The `done` of a job that writes `path`."""
    return lambda _: tell(f"Saved {path}.")
