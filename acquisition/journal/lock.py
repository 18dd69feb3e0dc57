"""One writer for each experiment file. The lock is SQLite's own, so it works everywhere and dies with its process."""

import contextlib
import sqlite3
from pathlib import Path

from ..errors import InputError
from .schema import side_file, uri


class InUse(InputError):
    """Another program is writing to the experiment file."""


class WriterLock:
    """Held from construction until `release`, on a small file beside the experiment file."""

    def __init__(self, path: Path) -> None:
        self._file = side_file(path, "lock")
        try:
            self._held = _take(self._file, "rwc", wait_s=0.5)
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InUse(
                    f"{path} is being written by another isoresponse. Stop that one, or choose another file."
                ) from error
            raise InputError(f"Cannot write beside {path} ({error}). Choose a folder that you can write to.") from error

    def release(self) -> None:
        with contextlib.suppress(OSError):  # removed while still held, so that nobody locks a file that then vanishes
            self._file.unlink()
        self._held.close()
        if self._file.drive:  # Windows removes no open file
            with contextlib.suppress(OSError):
                self._file.unlink()


def is_locked(path: Path) -> bool:
    """Whether a writer has the experiment file now."""
    try:
        _take(side_file(path, "lock"), "rw", wait_s=0).close()
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False


def _take(file: Path, mode: str, wait_s: float) -> sqlite3.Connection:
    held = sqlite3.connect(uri(file, f"mode={mode}"), wait_s, uri=True, check_same_thread=False)
    try:
        held.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.Error:
        held.close()
        raise
    return held
