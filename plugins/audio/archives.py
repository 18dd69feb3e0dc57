"""Reading the NPZ files in which tools save what they have learned."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np

from ...acquisition.errors import InputError


def read_npz(path: Path | str, what: str, most_bytes: int) -> dict[str, np.ndarray]:
    """All the arrays in a file that should hold `what`. Pickled objects and oversized contents are refused."""
    if not Path(path).is_file():
        raise InputError(f"There is no file at {path}. Check the name and the folder.")
    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > most_bytes:
                raise ValueError(f"it holds over {most_bytes // 10**6} MB")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
            }
    except Exception as error:  # zipfile, zlib and numpy's header parser each raise several kinds
        raise InputError(f"{path} cannot be read as {what} ({error}). Choose one that isoresponse saved.") from error
