"""The variables in a MATLAB file of any version, as NumPy arrays. A cell array is an array of objects."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .arrays import damaged, read_records
from .hdf5 import open_hdf5, values_of

_DEEPEST = 8


def read_variables(path: Path) -> dict[str, np.ndarray]:
    """Every variable, without axes of length 1. Fields of structures are named ``structure.field``."""
    if read_records(path, "S128", 0, 1, "header")[0].startswith(b"MATLAB 7.3"):
        with open_hdf5(path) as file:
            found = {name: _from_hdf5(item, 0, set()) for name, item in file.items() if not name.startswith("#")}
    else:
        from scipy.io import loadmat

        try:
            with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
                found = {name: _from_scipy(v, 0) for name, v in loadmat(file).items() if not name.startswith("__")}
        except Exception as error:  # scipy raises errors of many kinds, its own and zlib's among them
            raise damaged(path, f"it is cut short, or is not a MATLAB file ({error})") from error
    return dict(_flat(found, ""))


def _flat(variables: dict[str, Any], prefix: str) -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _cells(items: list[Any], shape: tuple[int, ...]) -> np.ndarray:
    """A cell array. Cells that each hold a cell array of one shape become further axes."""
    cells = np.fromiter(items, object, len(items)).reshape(shape).squeeze()
    nested = {item.shape if isinstance(item, np.ndarray) and item.dtype == object else None for item in items}
    if len(nested) == 1 and None not in nested:
        return np.stack(items).reshape(cells.shape + items[0].shape)
    return cells


def _from_scipy(value: Any, depth: int) -> Any:
    value = value.toarray() if hasattr(value, "toarray") else np.asarray(value)
    if depth > _DEEPEST:
        return np.empty(0)
    if value.dtype.names:
        fields = {name: [_from_scipy(item, depth + 1) for item in value[name].flat] for name in value.dtype.names}
        return {name: items[0] if value.size == 1 else _cells(items, value.shape) for name, items in fields.items()}
    if value.dtype == object:
        return _cells([_from_scipy(item, depth + 1) for item in value.flat], value.shape)
    return value.squeeze()


def _from_hdf5(item: Any, depth: int, above: set[Any]) -> Any:
    if depth > _DEEPEST or item.id in above:
        raise InputError(f"{item.file.filename} nests cells or structures too deeply. Save only the spikes and trials.")
    above = above | {item.id}
    if hasattr(item, "items"):
        return {name: _from_hdf5(field, depth + 1, above) for name, field in item.items()}
    if item.attrs.get("MATLAB_empty"):
        return np.empty(0)
    values = values_of(item).T
    if values.dtype == object:
        return _cells([_from_hdf5(item.file[place], depth + 1, above) for place in values.flat], values.shape)
    if item.attrs.get("MATLAB_class") == b"char":
        return np.array(["".join(map(chr, row)) for row in np.atleast_2d(values)]).squeeze()
    return values.squeeze()
