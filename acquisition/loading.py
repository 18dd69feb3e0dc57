"""Opening a recording, whatever holds it."""

from pathlib import Path
from typing import Any

from .errors import InputError
from .importing.choices import Choices
from .progress import Progress, no_progress
from .recording import Recording
from .table_format import read_tables


def load(source: Any, *, progress: Progress = no_progress, **choices: Any) -> Recording:
    """Read a recording."""
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    if path.is_file():
        from . import journal

        if journal.is_journal(path):
            return journal.read_recording(path)
    return read_tables(path, Choices.of(choices))
