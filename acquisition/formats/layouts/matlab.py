"""The variables in a MATLAB file of any version, as NumPy arrays. A cell array is an array of objects."""

from __future__ import annotations

import mmap
import struct
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ..arrays import damaged, open_hdf5, values_of
from .kinds import as_cells, called

DEEPEST = 8
_MOST_VALUES = 2**31
_OBJECT = "a MATLAB object"
_MATRIX, _PACKED, _PLAIN_TYPES = 14, 15, frozenset((*range(1, 8), 9, 12, 13, 16, 17, 18))
_MOST_UNPACKED_TWICE = 2**23


def read_variables(path: Path) -> dict[str, np.ndarray | str]:
    """Every variable, without axes of length 1, or else why it is unreadable. Fields are named ``structure.field``."""
    with path.open("rb") as file:
        header = file.read(128)
    if not header.startswith(b"MATLAB 7.3") and header[124:] not in (b"\0\2IM", b"\2\0MI"):
        from scipy.io import loadmat

        try:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
                if order := {b"IM": "<", b"MI": ">"}.get(header[126:]):
                    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                        _check_elements(data, struct.Struct(f"{order}II").unpack_from, 128, len(data))
                raw = loadmat(file)
        except Exception as error:  # scipy raises errors of many kinds, its own and zlib's among them
            raise damaged(path, f"it is cut short, or is not a MATLAB file ({error})") from error
        objects = "__function_workspace__" in raw
        found = {name: _plain(value, name, 0) for name, value in raw.items() if not name.startswith("__")}
    else:
        with open_hdf5(path) as file:
            objects = "#subsystem#" in file
            found = {name: _from_hdf5(item, name, set()) for name, item in file.items() if not name.startswith("#")}
    if objects:  # strings, tables and categoricals; if these cannot be read, they stay named as unreadable
        from matio import load_from_mat

        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            found = {name: _plain(v, name, 0) for name, v in load_from_mat(path).items() if not name.startswith("__")}
    return dict(flattened(found))


def flattened(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray | str]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", value


def _check_elements(data: Any, tag_at: Callable[..., Any], at: int, stop: int) -> list[int]:
    """The types of the elements in a span of a file. SciPy crashes where numbers should be and are not."""
    types = []
    while at + 8 <= stop:
        kind, size = tag_at(data, at)
        kind, size = (kind & 0xFFFF, 0) if kind >> 16 else (kind, size)  # up to four bytes lie in the tag itself
        if at + 8 + size > stop or (kind not in _PLAIN_TYPES and kind not in (_MATRIX, _PACKED)):
            raise ValueError(f"there is no whole element at byte {at}")
        if kind == _PACKED and len(data) < _MOST_UNPACKED_TWICE:
            zlib.decompressobj().decompress(data[at + 8 : at + 8 + size], 16 * _MOST_UNPACKED_TWICE)  # for its checksum
        elif kind == _MATRIX and size:
            inner, flags = _check_elements(data, tag_at, at + 8, at + 8 + size), tag_at(data, at + 16)[0]
            parts = 4 + 2 * (flags & 255 == 5) + bool(flags & 0x800)  # two more if sparse, and one if complex
            if 4 <= flags & 255 <= 15 and (len(inner) != parts or not _PLAIN_TYPES.issuperset(inner)):
                raise ValueError(f"the array at byte {at} lacks its numbers")
        types.append(kind)
        at += 8 + size + (-size % 8) * (kind != _PACKED)
    return types


def _elements(items: list[Any], shape: tuple[int, ...], name: str) -> Any:
    """A cell or structure array. Structures give a cell array for each field, but cells with their own trials don't."""
    if len(items) == 1:
        return items[0] if isinstance(items[0], dict | str) or items[0].dtype == object else as_cells(items, shape)
    records = [dict(flattened(item)) if isinstance(item, dict) else None for item in items]
    if not any(records):
        return next((item for item in items if isinstance(item, str)), None) or as_cells(
            [np.empty(0) if isinstance(item, dict) else item for item in items], shape
        )
    filled = [record or {} for record in records]
    nested = any(getattr(value, "dtype", None) == np.dtype(object) for record in filled for value in record.values())
    if nested and called(name, "unit"):
        return {str(number): record for number, record in enumerate(filled, 1)}
    fields = dict.fromkeys(key for record in filled for key in record)
    return {key: _elements([record.get(key, np.empty(0)) for record in filled], shape, key) for key in fields}


def _plain(value: Any, name: str, depth: int) -> Any:
    """From what scipy or mat-io gives."""
    if depth > DEEPEST:
        return "nested too deeply"
    if isinstance(value, dict) or hasattr(value, "columns"):
        return {str(key): _plain(field, str(key), depth + 1) for key, field in value.items()}
    if hasattr(value, "toarray"):
        return _dense(value)
    if type(value).__name__.startswith("Matlab"):
        return _OBJECT
    array = np.asarray(value)
    if array.dtype.names:
        records = [{key: _plain(item[key], key, depth + 1) for key in array.dtype.names} for item in array.flat]
        return _elements(records, array.shape, name)
    if array.dtype == object and array.ndim == 0 and array.item() is value:
        return np.empty(0) if value is None else _OBJECT
    if array.dtype == object:
        return _elements([_plain(item, name, depth + 1) for item in array.flat], array.shape, name)
    if array.dtype.kind == "m":
        array = array / np.timedelta64(1, "s")
    return (np.array(array.tolist(), str) if array.dtype.kind == "T" else array).squeeze()


def _dense(matrix: Any) -> np.ndarray | str:
    if matrix.shape[0] * matrix.shape[1] > _MOST_VALUES:
        return f"a sparse matrix of over {_MOST_VALUES:,} places"
    small = (matrix.data.astype(np.uint8) == matrix.data).all()
    return (matrix.astype(np.uint8) if small else matrix).toarray().squeeze()


def _from_hdf5(item: Any, name: str, above: set[Any]) -> Any:
    if len(above) > DEEPEST or item.id in above:
        raise InputError(f"{item.file.filename} nests cells or structures too deeply. Save only the spikes and trials.")
    above = above | {item.id}
    if "MATLAB_object_decode" in item.attrs:
        return _OBJECT
    if "MATLAB_sparse" in item.attrs:
        from scipy.sparse import csc_array

        data, rows, starts = (values_of(item[key]) if key in item else np.empty(0, int) for key in ("data", "ir", "jc"))
        matrix = csc_array((data, rows, starts), shape=(int(item.attrs["MATLAB_sparse"]), len(starts) - 1))
        matrix.check_format()
        return _dense(matrix)
    if hasattr(item, "items"):
        listed = [field for field in item.values() if getattr(field, "dtype", None) == np.dtype(object)]
        if not listed or len(listed) < len(item) or any("MATLAB_class" in field.attrs for field in listed):
            return {key: _from_hdf5(field, key, above) for key, field in item.items()}
        places = {key: values_of(field).T for key, field in item.items()}  # a structure array
        shape = listed[0].shape[::-1]
        records = [{k: _from_hdf5(item.file[v[at]], k, above) for k, v in places.items()} for at in np.ndindex(shape)]
        return _elements(records, shape, name)
    if item.attrs.get("MATLAB_empty"):
        return np.empty(0)
    values = values_of(item).T
    if values.dtype == object:
        return _elements([_from_hdf5(item.file[place], name, above) for place in values.flat], values.shape, name)
    if item.attrs.get("MATLAB_class") == b"char":
        return np.array(["".join(map(chr, row)) for row in np.atleast_2d(values)]).squeeze()
    return values.squeeze()
