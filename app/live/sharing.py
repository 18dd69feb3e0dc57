"""What a loop computes once for all its workers: files in a private folder, whose arrays every process maps.

They are pickles, which only the loop writes and only this user can reach. None outlasts the loop's run.
"""

from __future__ import annotations

import hashlib
import mmap
import os
import pickle
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import fields, replace
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...acquisition import Recording, Stimuli
from ...acquisition.journal.lock import WriterLock, is_locked

if TYPE_CHECKING:
    from ...analysis.model.stimulus_basis import StimulusBasis

_PREFIX = "isoresponse-loop-"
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
    """Delete the private folders of loops that are gone."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        if os.path.exists(folder / "owner") and not is_locked(folder / "owner"):  # noqa: PTH110 (never raises)
            shutil.rmtree(folder, ignore_errors=True)


def share_recording(folder: Path, recording: Recording) -> Recording:
    """Leave a recording for `shared_recording`, and return that, so that the caller's copy can go."""
    packed = {name: _packed(arrays) for name, arrays in recording.stimuli.descriptors.items()}
    _write(folder / "stimuli", (replace(recording.stimuli, descriptors={}), packed))
    _write(folder / "recording", replace(recording, stimuli=Stimuli(())))
    return shared_recording(folder)


def shared_recording(folder: Path) -> Recording:
    return replace(_read(folder / "recording"), stimuli=_shared_stimuli(folder))


def share_basis(folder: Path, basis: StimulusBasis, features_version: int) -> None:
    """Leave what a basis has made for `take_basis`, in place of any earlier one. If that fails, each makes its own."""
    if basis.stimuli.space:
        return
    for earlier in folder.glob("basis-*"):
        with suppress(OSError):
            earlier.unlink()
    with suppress(OSError):
        _write(file := _basis_file(folder, basis, features_version), basis.parts())
        basis.use_parts(_read(file))


def take_basis(folder: Path, basis: StimulusBasis, features_version: int) -> None:
    """Give a basis that has not made its maps the loop's, if that has the same stimuli, features and bins."""
    if not basis.stimuli.space and "feature_maps" not in basis.parts():
        with suppress(OSError):
            basis.use_parts(_read(_basis_file(folder, basis, features_version)))


class _SharedStimuli(Stimuli):
    """Sent to another process as the name of their folder. Any that are made from them are sent whole."""

    def __reduce__(self) -> tuple[Any, ...]:
        if folder := vars(self).get("folder"):
            return _shared_stimuli, (folder,)
        return Stimuli, tuple(getattr(self, field.name) for field in fields(self))


def _shared_stimuli(folder: Path) -> Stimuli:
    bare, packed = _read(folder / "stimuli")
    descriptors = {name: _unpacked(*parts) for name, parts in packed.items()}
    stimuli = object.__new__(_SharedStimuli)
    vars(stimuli).update(vars(bare), descriptors=descriptors, folder=folder)
    return stimuli


def _packed(arrays: Sequence[np.ndarray]) -> tuple[np.ndarray, list[tuple[int, ...]]]:
    return np.concatenate(arrays, axis=None), [array.shape for array in arrays]


def _unpacked(values: np.ndarray, shapes: list[tuple[int, ...]]) -> list[np.ndarray]:
    edges = np.cumsum([0, *map(prod, shapes)]).tolist()
    return [values[start:stop].reshape(shape) for start, stop, shape in zip(edges, edges[1:], shapes, strict=False)]


def _basis_file(folder: Path, basis: StimulusBasis, features_version: int) -> Path:
    edges_s = None if basis.bin_edges_s is None else basis.bin_edges_s.tolist()
    facts = features_version, len(basis.stimuli), basis.fitted, float(basis.rows.segment_s), edges_s
    return folder / f"basis-{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def _write(file: Path, value: object) -> None:
    """The large arrays' bytes, then the pickle with their places, then where that starts."""
    written: dict[tuple[int, int], tuple[int, int]] = {}
    buffers: list[pickle.PickleBuffer] = []
    data = pickle.dumps(
        value, 5, buffer_callback=lambda part: part.raw().nbytes < _LEAST_MAPPED or buffers.append(part)
    )
    with ExitStack() as stack:
        stack.callback((draft := file.with_name("draft")).unlink, missing_ok=True)  # half of one would fill the disk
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


def _read(file: Path) -> Any:
    with file.open("rb") as stream:  # a page that is written to becomes this process's own
        whole = memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY))
    data, places = pickle.loads(whole[int.from_bytes(whole[-8:]) :])
    return pickle.loads(data, buffers=[whole[start:stop] for start, stop in places])
