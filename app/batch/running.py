"""Running a task on many recordings, through joblib."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from threading import Lock
from typing import Any, cast

from joblib import Parallel, delayed, parallel_config

from ...acquisition.choices import Choices
from ...acquisition.errors import InputError, optional_import, some
from ...acquisition.progress import Cancelled, Progress, no_progress, part
from ..faults import explain
from ..report.outputs.settings_file import absolute_choices
from ..report.processes import jobs_with_room
from .folders import folder_names, make_room
from .summaries import Entry, write_summary
from .tasks import Outcome, Task

MOST_RECORDINGS = 5000
_BYTES_EACH = 1.5e9
"""The memory that a large recording takes."""
_CONNECT_S = 15
_ENDED = "Its process ended without a word, as happens when memory runs out. Try it alone, or with fewer --jobs."
_one_at_a_time = Lock()
"""A Dask worker may have several threads, but the limit on BLAS and the PDF's fonts belong to the whole process."""


@dataclass(frozen=True)
class Workers:
    """Where the work is done: on `jobs` cores, by default all that memory allows; or on a Dask `cluster`."""

    jobs: int | None = None
    cluster: str | None = None


def run_one(task: Task, path: Path, folder: Path, workers: Workers, progress: Progress = no_progress) -> Outcome:
    """Write one recording's results into the folder itself. Its cells, or a comparison's folds, are spread out."""
    with _configured(workers):
        if workers.cluster and not task.plan:
            progress(0, "Working on the cluster")
            ((_, outcome),) = _spread(_portable(task), {"": path.absolute()}, folder.absolute(), resume=False)
            if outcome.error:
                raise InputError(outcome.error)
            return outcome
        return task.run(path, folder, progress, None if workers.cluster else workers.jobs or -1)


def run_many(
    task: Task, paths: Sequence[Path], folder: Path, workers: Workers, progress: Progress = no_progress
) -> list[Entry]:
    """Write each recording's results into a folder of its own, and one summary beside them.

    A recording that fails is noted and passed over. One whose results are there already is not worked on again.
    """
    _check_shared(task)
    places = list({os.path.realpath(path): Path(os.path.abspath(path)) for path in paths}.values())  # noqa: PTH100
    if len(places) > MOST_RECORDINGS:
        raise InputError(f"{len(places):,} recordings are past the limit of {MOST_RECORDINGS:,}. Give them in parts.")
    task, folder = _portable(task), folder.absolute()
    places = [place for place in places if place.resolve() != folder.resolve()]  # a pattern such as * may match it
    names = folder_names(task, places, folder)
    make_room(task, places, names, folder)
    entries = [Entry(name, place, Outcome()) for name, place in zip(names, places, strict=True)]

    def work(step: Progress) -> list[Entry]:
        with _configured(workers):
            found = dict(_outcomes(task, entries, folder, workers, step))
        return [replace(entry, outcome=found[entry.name]) for entry in entries]

    return write_summary(task, folder, work, progress)


def _outcomes(
    task: Task, entries: list[Entry], folder: Path, workers: Workers, progress: Progress
) -> Iterator[tuple[str, Outcome]]:
    """With cores to spare, recordings take turns and their cells or folds are spread over them instead."""
    cores, waiting = jobs_with_room(workers.jobs or -1, _BYTES_EACH), {entry.name: entry.path for entry in entries}
    if not workers.cluster and (cores == 1 or 2 * len(entries) <= cores):
        for done, (name, path) in enumerate(waiting.items()):
            step = part(progress, done / len(entries), (done + 1) / len(entries))
            yield name, _attempt(task, path, folder / name, True, step, cores)
        return

    def show_progress() -> None:
        done = len(entries) - len(waiting)
        progress(done / len(entries), f"Recordings: {done} of {len(entries)}")

    batches = [dict(waiting)]
    while batches:
        batch = batches.pop(0)
        try:
            show_progress()
            for name, outcome in _spread(task, batch, folder, resume=True):
                del waiting[name]
                yield name, outcome
                show_progress()
        except Exception as error:
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
                raise
            # A process died and took the others' work with it. Halving the rest finds the recording to blame.
            rest = [(name, path) for name, path in batch.items() if name in waiting]
            if len(batch) == 1:
                del waiting[rest[0][0]]
                yield rest[0][0], Outcome(error=_ENDED)
            else:
                batches += [dict(half) for half in (rest[: len(rest) // 2], rest[len(rest) // 2 :]) if half]


def _spread(task: Task, paths: dict[str, Path], folder: Path, resume: bool) -> Iterator[tuple[str, Outcome]]:
    """Each name with its outcome, as the workers finish."""
    options: dict[str, Any] = {"batch_size": 1, "return_as": "generator_unordered"}
    calls = (delayed(_named_attempt)(name, task, path, folder / name, resume) for name, path in paths.items())
    return cast(Iterator[tuple[str, Outcome]], Parallel(**options)(calls))


def _named_attempt(name: str, task: Task, path: Path, folder: Path, resume: bool) -> tuple[str, Outcome]:
    return name, _attempt(task, path, folder, resume)


def _attempt(
    task: Task, path: Path, folder: Path, resume: bool, progress: Progress = no_progress, jobs: int = 1
) -> Outcome:
    try:
        with _one_at_a_time:
            return task.run(path, folder, progress, jobs, resume)
    except Cancelled:
        raise
    except Exception as error:
        text, details = explain(error)
        return Outcome(error=f"{text} Give it alone to see where." if details else text)


@contextmanager
def _configured(workers: Workers) -> Iterator[None]:
    if not workers.cluster:
        with parallel_config(n_jobs=jobs_with_room(workers.jobs or -1, _BYTES_EACH)):
            yield
        return
    distributed = optional_import("distributed", "cluster", "Running on a Dask cluster")
    try:
        client = distributed.Client(workers.cluster, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {workers.cluster} ({error}). Give its address as tcp://HOST:PORT."
        ) from error
    with client, parallel_config("dask", n_jobs=-1, wait_for_workers_timeout=0):
        try:
            client.wait_for_workers(1, timeout=_CONNECT_S)
        except TimeoutError as error:
            raise InputError(f"The Dask cluster at {workers.cluster} has no workers. Start some.") from error
        yield


def _portable(task: Task) -> Task:
    """With paths that mean the same in a worker, whose current folder may be another."""
    return replace(task, choices=absolute_choices(task.choices))


def _check_shared(task: Task) -> None:
    """One recording's list of trials, or its repairs, would mislabel the others."""
    particular = [
        choice.name
        for choice in fields(Choices)
        if choice.metadata["reuse"] != "always" and choice.name in task.choices
    ]
    if particular:
        raise InputError(
            f"{some([f'--{name}'.replace('_', '-') for name in particular])} can describe only one recording. "
            "Give that one alone, or save its import choices and give them with --choices."
        )
