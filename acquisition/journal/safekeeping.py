"""Keeping the experiment file itself whole while it is written: on its own, and under the name that the user knows."""

import os
import sqlite3
import sys
import threading
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path

from ..errors import InputError
from ..files.saving import atomic
from .schema import CannotStore, connect, migrate, side_file

_SETTLE_S = 0.02
_REST_S = 0.2


class Checkpoints:
    """Folds SQLite's write-ahead log into the file just after a write, when the rig has had its answer.

    It holds the writer's `lock` meanwhile, since older SQLites can damage a file whose checkpoint meets a commit.
    """

    def __init__(self, path: Path, lock: threading.RLock) -> None:
        self._database, self._lock = connect(path), lock
        self._database.execute("PRAGMA fullfsync = ON")
        self._due, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def soon(self) -> None:
        self._due.set()

    def close(self) -> None:
        self._closing.set()
        self._due.set()
        self._thread.join()
        self._database.close()

    def _work(self) -> None:
        while self._due.wait() and not self._closing.wait(_SETTLE_S):
            if self._lock.acquire(timeout=_SETTLE_S):  # never for ever: the writer may hold it while closing this
                self._due.clear()
                if not checkpoint(self._database):
                    self._due.set()
                self._lock.release()
            if self._closing.wait(_REST_S):
                return


def checkpoint(database: sqlite3.Connection) -> bool:
    """Whether the file alone now holds every write. A reader can delay that, and the next write reports a bad disk."""
    with suppress(sqlite3.Error):
        _, written, folded = database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
        return written == folded
    return False


def identity(path: Path) -> tuple[tuple[int, int] | None, ...]:
    """Which files stand under an experiment file's name and its log's."""
    found = []
    for name in (path, f"{path}-wal"):
        try:
            facts = os.stat(name)  # noqa: PTH116 (this is on the path of every trial)
            found.append((facts.st_dev, facts.st_ino))
        except OSError:
            found.append(None)
    return tuple(found)


def create(path: Path, source: sqlite3.Connection | None = None) -> None:
    """Put a whole experiment file in place, empty or a copy of an open one, so that a crash never leaves half of it."""
    if (orphan := side_file(path, "wal")).exists() and orphan.stat().st_size:
        raise InputError(
            f"{orphan} holds the last trials of an earlier {path.name} that has been moved or deleted. "
            "Move it along with that file, or delete it too."
        )
    try:
        with atomic(path) as draft, closing(sqlite3.connect(draft)) as database:
            if source:
                source.backup(database)
            migrate(database)
            database.executescript("DELETE FROM state WHERE name = 'writing'; PRAGMA journal_mode = WAL")
    except sqlite3.Error as error:
        raise cannot_store(path, error) from error
    if sys.platform != "win32":
        with suppress(OSError), ExitStack() as stack:  # some network file systems cannot sync a folder
            stack.callback(os.close, folder := os.open(path.parent, os.O_RDONLY))
            os.fsync(folder)


def free_name(path: Path) -> Path:
    """Where a run goes on once its file has been taken away: as near to that as a folder still exists."""
    folder = next((folder for folder in path.parents if folder.is_dir() and os.access(folder, os.W_OK)), Path.home())
    names = (folder / f"{path.stem}-continued{f'-{number}' * (number > 1)}{path.suffix}" for number in count(1))
    return next(name for name in names if not name.exists() and not side_file(name, "wal").exists())


def cannot_store(path: Path, error: Exception) -> CannotStore:
    return CannotStore(f"Cannot write to {path} ({error}). What was stored is safe. Free some space or check the disk.")
