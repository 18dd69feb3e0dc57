"""Reading arrays and fixed-size records, and saying so when a file is cut short."""

from pathlib import Path

import numpy as np

from ..errors import InputError


def damaged(path: Path, cause: str) -> InputError:
    """The error for a file that contradicts itself."""
    return InputError(f"{path} is damaged: {cause}. Copy or export it again.")


def read_npy(path: Path) -> np.ndarray:
    """Map a ``.npy`` file read-only. Pickled objects are refused."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the name, or copy the whole folder again.")
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except Exception as error:  # numpy parses the header as Python, and lets the tokeniser's errors through
        raise damaged(path, f"it is cut short, or is not a NumPy array of plain values ({error})") from error
