"""Writing a recording as tables or NWB, such that it loads back the same."""

from pathlib import Path

from ..errors import InputError
from ..progress import Progress, no_progress
from ..recording import Recording
from .nwb import export_nwb, read_nwb_export
from .subject import Subject
from .tables import DETAILS, export_tables, exported_columns, with_table_details

__all__ = [
    "DETAILS",
    "Subject",
    "export",
    "export_nwb",
    "export_tables",
    "exported_columns",
    "read_nwb_export",
    "with_table_details",
]


def export(
    recording: Recording, path: Path | str, *, subject: Subject | None = None, progress: Progress = no_progress
) -> None:
    """Write a recording so that it loads back the same. Nothing is overwritten.

    Parameters
    ----------
    recording : Recording
        From `load` or `join`.
    path : path
        A new NWB file if it ends in ``.nwb``, and otherwise a new folder of tables.
    subject : Subject, optional
        The animal, for an NWB file that is to go to an archive.
    progress : callable, optional
        Called with the share that is done, from 0 to 1, and a few words.
    """
    if Path(path).suffix.lower() == ".nwb":
        export_nwb(recording, path, subject=subject, progress=progress)
    elif subject:
        raise InputError(
            "Only an NWB file has a place for the subject. Leave it out, or give a name that ends in .nwb."
        )
    else:
        export_tables(recording, path, progress=progress)
