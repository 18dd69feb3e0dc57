"""Asking for files and folders."""

from itertools import count
from pathlib import Path

from PyQt6.QtWidgets import QFileDialog, QWidget

from ...acquisition.files.names import file_name


def ask_open(parent: QWidget | None, title: str, kinds: str = "") -> Path | None:
    """Ask for a file that exists. `kinds` is as "Sounds (*.wav *.flac);;All files (*)". None if cancelled."""
    name, _ = QFileDialog.getOpenFileName(parent, title, "", kinds)
    return Path(name) if name else None


def ask_folder(parent: QWidget | None, title: str) -> Path | None:
    """Ask for a folder. None if cancelled."""
    name = QFileDialog.getExistingDirectory(parent, title)
    return Path(name) if name else None


def ask_empty_folder(parent: QWidget | None, title: str, name: str) -> Path | None:
    """Ask where to write several files: the chosen folder if it is empty, or else a new `name` in it, not yet made."""
    chosen = ask_folder(parent, title)
    if not chosen or not any(chosen.iterdir()):
        return chosen
    names = (file_name(name) + (f" {number}" if number > 1 else "") for number in count(1))
    return next(chosen / candidate for candidate in names if not (chosen / candidate).exists())


def ask_save(parent: QWidget | None, title: str, name: str) -> Path | None:
    """Ask where to write a file with the ending of `name`, confirming before one is replaced. None if cancelled."""
    safe = Path(file_name(name))
    ending = safe.suffix.lstrip(".")
    dialog = QFileDialog(parent, title, "", f"{ending.upper()} (*.{ending})")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(ending)
    dialog.selectFile(safe.name)
    chosen = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    return chosen
