"""Small pieces that every tool's panel uses."""

from collections.abc import Callable, Mapping
from pathlib import Path

from PyQt6.QtWidgets import QTabWidget, QWidget

from ....app.ui import tell


def tabs(pages: Mapping[str, QWidget]) -> QTabWidget:
    """Pages by title, without a frame."""
    made = QTabWidget()
    made.setDocumentMode(True)
    for title, page in pages.items():
        made.addTab(page, title)
    return made


def tell_saved(path: Path) -> Callable[[object], None]:
    """The `done` of a job that writes `path`."""
    return lambda _: tell(f"Saved {path}.")
