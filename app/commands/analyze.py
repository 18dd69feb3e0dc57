"""`isoresponse analyze`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .many import Cluster, Distance, Jobs, Sources, run
from .options import Bin, Margin, NoBorrow, Pool, Segment, Window, cells_named, given_settings, with_import_options


@with_import_options
def command(
    paths: Sources,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for report.html, cells.csv and the rest.")],
    window: Window = None,
    bin_width: Bin = None,
    segment: Segment = None,
    no_borrow: NoBorrow = False,
    pool: Pool = None,
    margin: Margin = None,
    distance: Distance = None,
    sets: Annotated[
        int | None,
        typer.Option(min=0, max=12, metavar="K", help="How many sets; by default, or with 0, the data decide."),
    ] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Compare the methods too, and report on that.")] = False,
    test: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CELLS", help="Test a cell's iso-responses on held-back repeats; a,b is a group. Repeatable."
        ),
    ] = None,
    jobs: Jobs = None,
    cluster: Cluster = None,
    *,
    choices: dict,
) -> None:
    """Write a report, a table of cells and figures; for several recordings, also one summary across them."""
    from ...analysis import Settings
    from ...analysis.protocols import Plan
    from ..batch.tasks import Analysing

    settings: dict[str, Any] = given_settings(window, bin_width, segment, no_borrow, pool, margin) | (
        {"distance": distance.lower()} if distance else {}
    )
    Settings(**settings)  # a bad value gets one message, not one for each recording
    tested = tuple(map(cells_named, test or ()))
    if outcome := run(
        Analysing(choices, settings, Plan() if compare else None, sets, tested), paths, out, jobs, cluster
    ):
        for remark in outcome.remarks:
            typer.echo(remark)
        typer.echo(f"The report is {out / 'report.html'}, with the PDF, cells.csv and the figures beside it.")
