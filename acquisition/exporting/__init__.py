"""Writing a recording as tables or NWB, such that it loads back the same."""

from pathlib import Path

from ..progress import Progress, no_progress
from ..recording import Recording
from .nwb import export_nwb, read_nwb_export
from .tables import DETAILS, export_tables, exported_categories, with_table_details

__all__ = [
    "DETAILS",
    "export",
    "export_nwb",
    "export_tables",
    "exported_categories",
    "read_nwb_export",
    "with_table_details",
]


def export(recording: Recording, path: Path | str, *, progress: Progress = no_progress) -> None:
    """Write an NWB file if `path` ends in ``.nwb``, and otherwise a folder of tables. Nothing is overwritten."""
    (export_nwb if Path(path).suffix.lower() == ".nwb" else export_tables)(recording, path, progress=progress)
