"""Playlists and features that were saved as arrays, and so need no layout."""

from pathlib import Path

import numpy as np

from ...errors import InputError
from ..arrays import read_npy
from .matlab import read_variables

ARRAY_ENDINGS = (".npy", ".mat")


def read_arrays(path: Path, unnamed: str) -> dict[str, np.ndarray]:
    """The arrays of numbers or text in a NumPy or MATLAB file. A lone NumPy array gets the name `unnamed`."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the name and the folder.")
    if path.suffix.lower() == ".mat":
        found = {name: _from_cells(v) for name, v in read_variables(path).items() if not isinstance(v, str)}
    elif (values := np.array(read_npy(path))).dtype.names:
        found = {name: values[name] for name in values.dtype.names}
    else:
        found = {unnamed: values.ravel() if values.ndim == 2 and 1 in values.shape else values}
    return {name: values for name, values in found.items() if values.dtype.kind in "fiubUS" and values.ndim}


def _from_cells(values: np.ndarray) -> np.ndarray:
    """A cell array that holds one number or text in each cell, as a plain one."""
    if values.dtype == object and all(isinstance(cell, np.ndarray) and not cell.ndim for cell in values.flat):
        return np.array([cell.item() for cell in values.flat]).reshape(values.shape)
    return values
