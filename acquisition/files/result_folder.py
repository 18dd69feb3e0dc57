"""A folder of results that changes all at once or not at all, and in which only our own files are ever replaced.

A hidden record lists the files that were written, with their checksums. A file that is not listed, or that has been
edited since, is the user's.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any

from ..errors import InputError, some
from .saving import atomic, drafting

VERSION = 1
_DRAFT = ".isoresponse-draft-"
_ABANDONED_S = 24 * 3600


class ResultFolder:
    """The files that one `owner`, such as "report", keeps in a folder. Names are relative, with forward slashes."""

    def __init__(self, folder: Path | str, owner: str) -> None:
        self.folder = Path(folder)
        self.stamp: Any = None
        """Plain data that `writing` stores with the files, for `finished` to return."""
        self._owner = owner
        self._record = self.folder / f".isoresponse-{owner}.json"

    def finished(self) -> Any:
        """The `stamp` of the last writing, if all its files are still there; else None."""
        files, stamp = self._read()
        return stamp if all((self.folder / name).is_file() for name in files) else None

    def last_stamp(self) -> Any:
        """The `stamp` of the last writing, if any of its files is still there; else None."""
        return self._read()[1] if self.names() else None

    def names(self) -> list[str]:
        """The files of the last writing that are still there, edited or not."""
        return [name for name in self._read()[0] if (self.folder / name).is_file()]

    def move_to(self, folder: Path) -> None:
        """Move the last writing's files, with their record, into a folder that has none of their names."""
        names, moved = self.names(), ResultFolder(folder, self._owner)
        moved._check(names, {})
        with drafting(folder / self._record.name):
            moved._write(*self._read())
            for name in names:
                os.renames(self.folder / name, folder / name)
            self._record.unlink()

    def untouched(self, name: str) -> bool:
        """Whether a file is as it was written."""
        return self._is_ours(name, self._read()[0])

    @contextmanager
    def writing(self, expected: Iterable[str] = ()) -> Iterator[Path]:
        """Yield an empty folder, whose files take the place of the last writing's once the block has succeeded.

        The `expected` names are checked at once, so that a clash is not found only after minutes of work.
        """
        try:
            self._check(expected, self._read()[0])
            made = not self.folder.exists()
            self.folder.mkdir(parents=True, exist_ok=True)
            self._remove_abandoned()
            # Not tempfile's folder: on Windows, files made in that stay unreadable to colleagues after they are moved.
            (work := self.folder / f"{_DRAFT}{uuid.uuid4().hex[:8]}").mkdir()
            try:
                (draft := work / "new").mkdir()
                yield draft
                self._commit(draft, work)
            finally:
                shutil.rmtree(work, ignore_errors=True)
                if made and not any(self.folder.iterdir()):
                    self.folder.rmdir()
        except OSError as error:
            raise InputError(
                f"Cannot write in {self.folder}: {error.strerror or error}. "
                "Close any program that has its files open, or choose another folder."
            ) from error

    def _commit(self, draft: Path, spare: Path) -> None:
        new = {path.relative_to(draft).as_posix(): [_checksum(path)] for path in draft.rglob("*") if path.is_file()}
        old, stamp = self._read()
        self._check(new, old)
        moves = [(self.folder / name, spare / str(at)) for at, name in enumerate(old) if self._is_ours(name, old)]
        moves += [(draft / name, self.folder / name) for name in new]
        # Should the process die among the moves, both the old and the new files are still known as ours.
        self._write({name: old.get(name, []) + new.get(name, []) for name in old | new}, None)
        done = []
        try:
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
                done.append((source, target))
        except BaseException:
            for source, target in reversed(done):
                target.replace(source)
            self._write(old, stamp)
            raise
        self._write(new, self.stamp)

    def _check(self, names: Iterable[str], files: dict[str, list[str]]) -> None:
        there = [name for name in names if (path := self.folder / name).exists() or path.is_symlink()]
        if foreign := [name for name in there if not self._is_ours(name, files)]:
            raise InputError(
                f"{self.folder} holds {some(foreign, 4)}, which this command did not write, or which changed since. "
                "Nothing was overwritten. Move or rename what you want to keep, or choose another folder."
            )

    def _is_ours(self, name: str, files: dict[str, list[str]]) -> bool:
        path = self.folder / name
        return name in files and path.is_file() and not path.is_symlink() and _checksum(path) in files[name]

    def _read(self) -> tuple[dict[str, list[str]], Any]:
        """Without a readable record, every file is the user's."""
        try:
            record = json.loads(self._record.read_text("utf-8"))
            return {name: list(sums) for name, sums in record["files"].items() if _is_inside(name)}, record["stamp"]
        except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
            return {}, None

    def _write(self, files: dict[str, list[str]], stamp: Any) -> None:
        with atomic(self._record) as draft:
            draft.write_text(json.dumps({"version": VERSION, "stamp": stamp, "files": files}), "utf-8")

    def _remove_abandoned(self) -> None:
        for draft in self.folder.glob(f"{_DRAFT}*"):
            with suppress(OSError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_S:
                    shutil.rmtree(draft)


def _is_inside(name: str) -> bool:
    return not any(path.anchor or ".." in path.parts for path in (PurePosixPath(name), PureWindowsPath(name)))


def _checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]
