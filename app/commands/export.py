"""``isoresponse export``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...acquisition import Subject, export, load
from ...acquisition.progress import part
from ..terminal import progress_bar
from .options import Source, with_import_options


def _about_subject(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="The subject")


@with_import_options
def command(
    path: Source,
    out: Annotated[
        Path, typer.Option(metavar="PATH", help="A new folder for tables, or a new file that ends in .nwb.")
    ],
    subject: Annotated[str | None, _about_subject("ID", "The animal's name, for an NWB archive.")] = None,
    species: Annotated[str | None, _about_subject("NAME", "Its Latin name, such as 'Mus musculus'.")] = None,
    sex: Annotated[str | None, _about_subject("M|F|U|O", "Its sex; by default U, unknown.")] = None,
    age: Annotated[str | None, _about_subject("DURATION", "Its age, such as P90D or P2Y.")] = None,
    *,
    choices: dict[str, Any],
) -> None:
    """Write a recording or experiment file as tables or NWB. Nothing is overwritten."""
    described = subject or species or sex or age
    animal = Subject(subject or "", species or "", (sex or "U").upper(), age or "") if described else None
    with progress_bar() as progress:
        recording = load(path, progress=part(progress, 0, 0.3), **choices)
        export(recording, out, subject=animal, progress=part(progress, 0.3, 1))
    for remark in recording.remarks:
        typer.echo(f"Note: {remark}", err=True)
    typer.echo(f"Wrote {len(recording.trials)} trials of {len(recording.units)} units to {out}")
