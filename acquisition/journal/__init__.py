"""The experiment file: one SQLite file that holds every trial, and all that is needed to rebuild the model."""

from .lock import InUse
from .log import LogEntry
from .reading import JournalReader, read_recording
from .schema import VERSION, CannotStore, is_journal, is_writable
from .writing import Journal, write_recording

__all__ = [
    "VERSION",
    "CannotStore",
    "InUse",
    "Journal",
    "JournalReader",
    "LogEntry",
    "is_journal",
    "is_writable",
    "read_recording",
    "write_recording",
]
