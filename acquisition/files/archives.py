"""The NPZ files in which tools save what they have learned, and reports their plugins' sections."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZipFile

import numpy as np

from ..errors import InputError
from .saving import atomic

Arrays = dict[str, np.ndarray]
T = TypeVar("T")


def write_archive(path: Path | str, arrays: Mapping[str, Any], compressed: bool = False) -> None:
    """Write arrays by name, whole or not at all."""
    with atomic(path) as draft, draft.open("wb") as file:
        (np.savez_compressed if compressed else np.savez)(file, **arrays)


def read_archive(path: Path | str, what: str, most_bytes: int, build: Callable[[Arrays], T]) -> T:
    """What `build` makes of the arrays in a file that should hold `what`.

    Pickled objects and oversized contents are refused. Any error in `build` is taken for damage, and named.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no file at {path}. Check the name and the folder.")
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return build(_arrays(path, most_bytes))
    except _LaterRelease:
        raise InputError(f"{path} was saved by a later release. Update isoresponse.") from None
    except Exception as error:  # zipfile, zlib, json and numpy each raise several kinds
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} cannot be read as {what} ({cause}). It is damaged, or of another kind: make it again."
        ) from error


def check_version(saved: Any, newest: int) -> None:
    """Within `read_archive`, refuse a file in a later format than this release knows."""
    if saved > newest:
        raise _LaterRelease


class _LaterRelease(Exception):
    pass


def _arrays(path: Path | str, most_bytes: int) -> Arrays:
    arrays = {}
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > most_bytes:
            raise ValueError(f"it holds over {most_bytes // 10**6} MB")
        for name in archive.namelist():
            with archive.open(name) as member:  # one left open would keep the file locked on Windows
                arrays[name.removesuffix(".npy")] = np.lib.format.read_array(member, allow_pickle=False)
    return arrays
