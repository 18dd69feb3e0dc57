"""`isoresponse analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from ...acquisition import load
from ...acquisition.progress import part
from ..terminal import progress_bar
from .options import Bin, Segment, Source, Window, settings_of, with_import_options


@with_import_options
def command(
    path: Source,
    out: Annotated[Path, typer.Option(help="The folder for the report.", metavar="DIR")],
    window: Window = None,
    bin_width: Bin = None,
    segment: Segment = None,
    *,
    choices: dict,
) -> None:
    """Write a report, a table of cells and figures."""
    from ...analysis import Experiment
    from ..report import write_report

    with progress_bar() as progress:
        recording = load(path, progress=part(progress, 0, 0.05), **choices)
        experiment = Experiment.of(recording, part(progress, 0.05, 0.1), **settings_of(window, bin_width, segment))
        page = write_report(experiment, out, part(progress, 0.1, 1))
    typer.echo(f"The report is {page}.")
