"""Handing large values to our other processes: files in a private folder, whose arrays each process maps.

They are pickles, so they must never lie anywhere but in that folder, which only this user can reach.
"""

import mmap
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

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


def write_mapped(file: Path, value: object) -> None:
    """The file holds the large arrays' bytes, then the pickle with their places, then where that starts."""
    written: dict[tuple[int, int], tuple[int, int]] = {}
    buffers: list[pickle.PickleBuffer] = []
    data = pickle.dumps(
        value, 5, buffer_callback=lambda part: part.raw().nbytes < _LEAST_MAPPED or buffers.append(part)
    )
    with ExitStack() as stack:
        stack.callback((draft := file.with_name(f".{file.name}")).unlink, missing_ok=True)
        stream, places = stack.enter_context(draft.open("wb")), []
        for raw in (buffer.raw() for buffer in buffers):
            if (key := (np.frombuffer(raw, np.uint8).ctypes.data, raw.nbytes)) not in written:  # views share theirs
                start = stream.seek(-stream.tell() % _ALIGNMENT, os.SEEK_CUR)
                written[key] = start, start + stream.write(raw)
            places.append(written[key])
        start = stream.tell()
        pickle.dump((data, places), stream, 5)
        stream.write(start.to_bytes(8))
        stream.close()
        draft.replace(file)


def read_mapped(file: Path) -> Any:
    with file.open("rb") as stream:  # a page that is written to becomes this process's own
        whole = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
    data, places = pickle.loads(whole[int.from_bytes(whole[-8:]) :])
    return pickle.loads(data, buffers=[whole[start:stop] for start, stop in places])
