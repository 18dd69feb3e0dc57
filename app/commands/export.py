"""``isoresponse export``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...acquisition import export, load
from ...acquisition.progress import part
from ..terminal import progress_bar
from .options import Source, with_import_options


@with_import_options
def command(
    path: Source,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A new folder for tables, or a new file that ends in .nwb.")
    ],
    *,
    choices: dict[str, Any],
) -> None:
    """Write a recording or experiment file as tables or NWB. Nothing is overwritten."""
    with progress_bar() as progress:
        recording = load(path, progress=part(progress, 0, 0.3), **choices)
        export(recording, out, progress=part(progress, 0.3, 1))
    for remark in recording.remarks:
        typer.echo(f"Note: {remark}", err=True)
    typer.echo(f"Wrote {len(recording.trials)} trials of {len(recording.units)} units to {out}")
