"""Reading HDF5, which both NWB and MATLAB 7.3 files are."""

from pathlib import Path
from typing import Any

import numpy as np

from ..errors import denied
from .arrays import damaged

_MOST_PACKING = 2000


def open_hdf5(path: Path) -> Any:
    """The file, read-only and without a lock, which read-only and network drives refuse."""
    import h5py

    try:
        return h5py.File(path, "r", locking=False)
    except PermissionError as error:
        raise denied(path) from error
    except OSError as error:
        raise damaged(path, f"it is cut short, or is not HDF5 ({error})") from error


def values_of(dataset: Any) -> np.ndarray:
    """All of a dataset, unless it claims far more than its file can hold or lies in another file."""
    path = Path(dataset.file.filename)
    if dataset.external or dataset.is_virtual or dataset.nbytes > _MOST_PACKING * path.stat().st_size:
        raise damaged(path, f"{dataset.name} claims {dataset.nbytes} bytes that the file does not hold")
    return np.asarray(dataset[()])
