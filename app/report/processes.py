"""Spreading a report's cells over the cores, once that is worth starting processes for."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import psutil
from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress, part
from ...analysis.threads import one_thread
from ..mapped_files import private_folder, read_mapped, write_mapped

Worker = TypeVar("Worker")
Task = TypeVar("Task")
Result = TypeVar("Result")

LEAST_SAVED_S = 2.5
"""Processes are started only to save more time than this, which is about twice what starting them takes."""
_MOST_JOBS = 16
"""More would only wait, while this process draws the population and writes the files."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def jobs_with_room(jobs: int, bytes_each: float) -> int:
    """How many processes to use: `jobs` or, with -1, one for each core as far as the free memory allows."""
    if jobs != -1:
        return effective_n_jobs(jobs)
    return max(min(effective_n_jobs(-1), int(psutil.virtual_memory().available / bytes_each)), 1)


class Processes(Generic[Worker]):
    """Calls a worker's methods here, or on copies of it in other processes. The `stack` ends those.

    The worker's large arrays are mapped from one file, so that they are in memory only once.
    """

    def __init__(self, worker: Worker, jobs: int, stack: ExitStack) -> None:
        self._worker, self._jobs, self._stack = worker, jobs, stack
        self._started: tuple[ProcessPoolExecutor, Path] | None = None

    def map(
        self, method: Callable[[Worker, Task, Progress], Result], tasks: Sequence[Task], progress: Progress
    ) -> Iterator[Result]:
        """The results, in order. The first task is done here at once, and its time says whether the rest should be."""
        steps = [part(progress, done / len(tasks), (done + 1) / len(tasks)) for done in range(len(tasks))]
        futures, start_s = self._submitted(method, tasks[1:]), time.process_time()
        first = [method(self._worker, task, steps[0]) for task in tasks[:1]]
        if not self._started and len(tasks) > 2:
            jobs = min(jobs_with_room(self._jobs, psutil.Process().memory_info().rss), _MOST_JOBS)
            saved_s = (time.process_time() - start_s) * (len(tasks) - 1) * (1 - 1 / min(jobs, len(tasks) - 1))
            if saved_s > LEAST_SAVED_S:
                self._start(jobs)
                futures = self._submitted(method, tasks[1:])

        def results() -> Iterator[Result]:
            yield from first
            for task, step in zip(tasks[1:], steps[1:], strict=True):
                yield _awaited(futures.pop(0), step) if futures else method(self._worker, task, step)

        return results()

    def _start(self, jobs: int) -> None:
        write_mapped(file := self._stack.enter_context(private_folder()) / "worker", self._worker)
        pool = ProcessPoolExecutor(jobs, env=_ONE_THREAD)
        self._stack.callback(pool.shutdown, kill_workers=True)
        self._started = pool, file

    def _submitted(self, method: Callable, tasks: Sequence[Any]) -> list[Future]:
        if not self._started:
            return []
        pool, file = self._started
        return [pool.submit(_call, file, method, task) for task in tasks]


def _awaited(future: Future, progress: Progress) -> Any:
    progress(0, "")
    while not wait([future], 0.2).done:
        progress(0, "")
    try:
        return future.result()
    except BrokenExecutor as error:
        raise InputError("A process died, as happens when memory runs out. Use fewer --jobs.") from error


_read_once = cache(read_mapped)


def _call(file: Path, method: Callable, task: Any) -> Any:
    with one_thread():
        return method(_read_once(file), task, no_progress)
