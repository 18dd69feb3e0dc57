"""What `analyze` and `compare` share: taking several recordings, and choosing where the work is done."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...acquisition.errors import InputError
from ...analysis.responses.distances import DISTANCES
from ..terminal import progress_bar

if TYPE_CHECKING:
    from ..batch.tasks import Outcome, Task

Sources = Annotated[
    list[Path],
    typer.Argument(metavar="PATH", help="Recordings' files or folders, experiment files, or a report's settings.json."),
]
Distance = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"The distance between responses: {', '.join(DISTANCES)}. By default chi2."),
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="How many cores to use; by default all.")]
Cluster = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster, which must see the same files.")
]


def run(task: Task, paths: list[Path], out: Path, jobs: int | None, cluster: str | None) -> Outcome | None:
    """The outcome for one recording. For several, say how each went and return None, or raise if any failed."""
    from ..batch.running import Workers, run_many, run_one
    from ..batch.summaries import summary_files

    with progress_bar() as progress:
        if len(paths) == 1:
            return run_one(task, paths[0], out, Workers(jobs, cluster), progress)
        entries = run_many(task, paths, out, Workers(jobs, cluster), progress)
    for entry in entries:
        outcome = entry.outcome
        typer.echo(f"{entry.name}: {outcome.error or ('done before.' if outcome.resumed else 'done.')}")
    typer.echo(f"The summary is {out / summary_files(task)['page']}.")
    if failed := sum(bool(entry.outcome.error) for entry in entries):
        raise InputError(
            f"{failed} of {len(entries)} recordings failed, for the reasons above. "
            "Put them right and run this again: the others are not redone."
        )
    return None
