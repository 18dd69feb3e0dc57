"""Handing large values to our other processes: files in a private folder, whose arrays each process maps.

They are pickles, so they must never lie anywhere but in that folder, which only this user can reach.
"""

import mmap
import os
import pickle
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..acquisition.journal.lock import WriterLock, is_locked

_PREFIX = "isoresponse-private-"
_LEAST_MAPPED = 1 << 16
"""Arrays of fewer bytes are copied."""
_ALIGNMENT = 64


@contextmanager
def private_folder() -> Iterator[Path]:
    """A temporary folder. If this process is killed, `remove_abandoned` knows it by its free lock."""
    remove_abandoned()
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    lock = WriterLock(folder / "owner")
    try:
        (folder / "owner").touch()
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()
        if folder.exists():  # Windows removes no file that is in use, so a later call must
            with suppress(OSError):
                (folder / "owner").touch()


def remove_abandoned() -> None:
    """Delete the private folders of processes that are gone."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        if os.path.exists(folder / "owner") and not is_locked(folder / "owner"):  # noqa: PTH110 (never raises)
            shutil.rmtree(folder, ignore_errors=True)


class Draft:
    """A file in the making. It holds the large arrays' bytes, then the pickle with their places, then its own place."""

    def __init__(self, file: Path) -> None:
        self._file, self._path = file, file.with_name(f".{file.name}")
        self._stream = self._path.open("w+b")
        self._placed: dict[tuple[int, int], tuple[int, int]] = {}
        self._held: list[np.ndarray] = []
        """Or another array could take the address of one that has been placed."""

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
        """An array that lies in the file, so that it need not be copied there; if the room can be reserved."""
        size, start = prod(shape) * np.dtype(dtype).itemsize, self._next(mmap.ALLOCATIONGRANULARITY)
        if sys.platform == "linux" and size >= _LEAST_MAPPED:
            with suppress(OSError):
                os.posix_fallocate(self._stream.fileno(), start, size)  # or a full disk would kill the process
                array = np.ndarray(shape, dtype, mmap.mmap(self._stream.fileno(), size, offset=start))
                self._placed[array.ctypes.data, size] = start, self._stream.seek(start + size)
                self._held.append(array)
                return array
        return np.empty(shape, dtype)

    def finish(self, value: object) -> None:
        buffers: list[pickle.PickleBuffer] = []
        data = pickle.dumps(
            value, 5, buffer_callback=lambda part: part.raw().nbytes < _LEAST_MAPPED or buffers.append(part)
        )
        places = [self._place(buffer.raw()) for buffer in buffers]
        start = self._stream.tell()
        pickle.dump((data, places), self._stream, 5)
        self._stream.write(start.to_bytes(8))
        self._stream.truncate()
        self._stream.close()
        self._path.replace(self._file)

    def close(self) -> None:
        try:
            self._stream.close()
        finally:
            self._path.unlink(missing_ok=True)

    def _place(self, raw: memoryview) -> tuple[int, int]:
        if (key := (np.frombuffer(raw, np.uint8).ctypes.data, raw.nbytes)) not in self._placed:  # views share theirs
            start = self._next(_ALIGNMENT)
            self._placed[key] = start, start + self._stream.write(raw)
        return self._placed[key]

    def _next(self, alignment: int) -> int:
        return self._stream.seek(-self._stream.tell() % alignment, os.SEEK_CUR)


def write_mapped(file: Path, value: object) -> None:
    with closing(Draft(file)) as draft:
        draft.finish(value)


def read_mapped(file: Path) -> Any:
    with file.open("rb") as stream:  # a page that is written to becomes this process's own
        whole = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
    data, places = pickle.loads(whole[int.from_bytes(whole[-8:]) :])
    return pickle.loads(data, buffers=[whole[start:stop] for start, stop in places])
