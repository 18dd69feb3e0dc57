"""Writing a recording as tables or NWB, such that it loads back the same."""

from pathlib import Path

from ..progress import Progress, no_progress
from ..recording import Recording
from .nwb import export_nwb, read_nwb_export
from .tables import DETAILS, export_tables, exported_columns, with_table_details

__all__ = [
    "DETAILS",
    "export",
    "export_nwb",
    "export_tables",
    "exported_columns",
    "read_nwb_export",
    "with_table_details",
]


def export(recording: Recording, path: Path | str, *, progress: Progress = no_progress) -> None:
    """Write a recording so that it loads back the same. Nothing is overwritten.

    Parameters
    ----------
    recording : Recording
        From `load` or `join`.
    path : path
        A new NWB file if it ends in ``.nwb``, and otherwise a new folder of tables.
    progress : callable, optional
        Called with the share that is done, from 0 to 1, and a few words.
    """
    (export_nwb if Path(path).suffix.lower() == ".nwb" else export_tables)(recording, path, progress=progress)
