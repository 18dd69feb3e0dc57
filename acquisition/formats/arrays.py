"""Reading arrays, HDF5 datasets and fixed-size records, and saying so when a file is cut short."""

from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, denied

_MOST_PACKING = 2000


def damaged(path: Path, cause: str) -> InputError:
    """The error for a file that contradicts itself."""
    return InputError(f"{path} is damaged: {cause}. Copy or export it again.")


def read_npy(path: Path) -> np.ndarray:
    """Map a ``.npy`` file read-only. Pickled objects are refused."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the name, or copy the whole folder again.")
    try:
        return np.lib.format.open_memmap(path, "r")
    except Exception as error:  # numpy parses the header as Python, and lets the tokeniser's errors through
        raise damaged(path, f"it is cut short, or is not a NumPy array of plain values ({error})") from error


def read_column(path: Path) -> np.ndarray:
    """A ``.npy`` file of numbers, shaped (n,), (n, 1) or (1, n), as (n,)."""
    values = np.asarray(read_npy(path))
    if values.dtype.kind not in "iuf" or (values.size != max(values.shape, default=0) and values.size):
        raise InputError(f"{path} holds {values.dtype} values shaped {values.shape}. It must be one list of numbers.")
    return values.reshape(-1)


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


def layout(size: int, **fields: tuple[int, Any]) -> np.dtype:
    """A record of `size` bytes, of which only these fields, each an (offset, type), are of interest."""
    offsets, formats = zip(*fields.values(), strict=True)
    return np.dtype({"names": list(fields), "formats": list(formats), "offsets": list(offsets), "itemsize": size})


def read_records(path: Path, dtype: Any, offset: int, count: int | None = None, what: str = "records") -> np.ndarray:
    """Map `count` records at `offset`, or all those up to the end of the file, read-only."""
    dtype, size, offset = np.dtype(dtype), path.stat().st_size, int(offset)
    if count is None:
        count, rest = divmod(size - offset, dtype.itemsize)
        if size < offset:
            raise damaged(path, f"it is cut short at byte {size}, inside its header of {offset} bytes")
        if rest:
            raise damaged(path, f"it is cut short, {rest} bytes into record {count + 1} of {dtype.itemsize} bytes")
    count = int(count)
    if count < 0 or offset < 0:
        raise damaged(path, f"it gives a negative size or place for its {what}")
    if count and offset + count * dtype.itemsize > size:
        raise damaged(path, f"it is cut short at byte {size}, before the end of its {what}")
    return np.asarray(np.memmap(path, dtype, "r", offset, (count,))) if count else np.empty(0, dtype)


def text_of(raw: bytes) -> str:
    """Text in a field that ends at its first NUL. Acquisition programs wrote these in Windows' code page."""
    return raw.partition(b"\0")[0].decode("cp1252", errors="replace").strip()


def check_rate(rate_hz: Any, path: Path) -> float:
    """A clock rate from a header, if it can be one."""
    if not 1 <= float(rate_hz) <= 1e12:
        raise damaged(path, f"it gives a clock rate of {rate_hz} Hz")
    return float(rate_hz)
