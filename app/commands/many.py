"""What `analyze` and `compare` share: taking several recordings, and choosing where the work is done."""

from __future__ import annotations

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...acquisition.errors import InputError, some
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
    from ..batch.folders import holds_batch, results_in
    from ..batch.running import Workers, run_many, run_one
    from ..batch.summaries import summary_files

    with _stopping_workers(), progress_bar() as progress:
        if len(paths) == 1 and not holds_batch(out):
            return run_one(task, paths[0], out, Workers(jobs, cluster), progress)
        entries = run_many(task, paths, out, Workers(jobs, cluster), progress)
    for entry in entries:
        outcome = entry.outcome
        typer.echo(f"{entry.name}: {outcome.error or ('done before.' if outcome.resumed else 'done.')}")
    typer.echo(f"The summary is {out / summary_files(task)['page']}.")
    if others := sorted(results_in(out).keys() - {entry.name for entry in entries}):
        typer.echo(f"It leaves out {some(others, 4)}, whose results are kept. Give them too for a summary of all.")
    if failed := sum(bool(entry.outcome.error) for entry in entries):
        raise InputError(
            f"{failed} of {len(entries)} recordings failed, for the reasons above. "
            "Put them right and run this again: the others are not redone."
        )
    return None


@contextmanager
def _stopping_workers() -> Iterator[None]:
    """Make `kill` and a closed terminal unwind as Ctrl+C does, which ends workers and removes half-written files."""
    wanted = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]
    is_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in wanted if is_main and signal.getsignal(number) == signal.SIG_DFL]  # not under nohup
    for number in taken:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
