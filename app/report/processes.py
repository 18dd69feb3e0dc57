"""Spreading a report's cells over the cores."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeVar

import psutil
from joblib import effective_n_jobs
from joblib.externals.loky import ProcessPoolExecutor

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress, part, steps
from ...analysis.threads import one_thread
from ..mapped_files import private_folder, read_mapped, write_mapped

Worker = TypeVar("Worker")
Task = TypeVar("Task")
Result = TypeVar("Result")

_MOST_JOBS = 16
"""More would only wait, while this process draws the population and writes the files."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def jobs_with_room(jobs: int, bytes_each: float) -> int:
    """How many processes to use: `jobs` or, with -1, one for each core as far as the free memory allows."""
    if jobs != -1:
        return effective_n_jobs(jobs)
    return max(min(effective_n_jobs(-1), int(psutil.virtual_memory().available / bytes_each)), 1)


class Processes(Generic[Worker]):
    """Calls a worker's methods here, and on copies of it in helper processes. The `stack` ends those.

    Whichever process is free takes the next task. The worker's large arrays are mapped from one file, so that they are
    in memory only once.
    """

    def __init__(self, worker: Worker, jobs: int, most_helpers: int, stack: ExitStack) -> None:
        self._worker = worker
        self._submit: Callable[[Callable, Any], Future] | None = None
        helpers = min(jobs_with_room(jobs, psutil.Process().memory_info().rss), _MOST_JOBS, most_helpers + 1) - 1
        if helpers > 0:
            write_mapped(file := stack.enter_context(private_folder()) / "worker", worker)
            pool = ProcessPoolExecutor(helpers, env=_ONE_THREAD, initializer=_read_once, initargs=(file,))
            queue = stack.enter_context(ThreadPoolExecutor(helpers))  # the pool's own queue gives no task back
            stack.callback(pool.shutdown, kill_workers=True)
            stack.callback(queue.shutdown, wait=False, cancel_futures=True)
            pool.submit(int)  # so that they load while this process begins
            self._submit = lambda method, task: queue.submit(lambda: pool.submit(_call, file, method, task).result())

    def map(
        self, method: Callable[[Worker, Task, Progress], Result], tasks: Sequence[Task], progress: Progress
    ) -> Iterator[Result]:
        """The results, in order. The helpers begin at once, and this process when it is asked for a result."""
        submit, done = self._submit, dict[int, Result]()
        offered = {number: submit(method, tasks[number]) for number in range(1, len(tasks))} if submit else {}

        def results() -> Iterator[Result]:
            for number, (task, step) in enumerate(steps(tasks, progress)):
                while number not in done:
                    if number not in offered:
                        done[number] = method(self._worker, task, step)
                    elif not offered[number].done() and (ahead := _taken_back(offered)) is not None:
                        done[ahead] = method(self._worker, tasks[ahead], part(step, 0, ahead == number))
                    else:
                        done[number] = _awaited(offered.pop(number), step)
                yield done.pop(number)

        return results()


def _taken_back(offered: dict[int, Future]) -> int | None:
    """The first task that no helper has begun."""
    number = next((number for number, future in offered.items() if future.cancel()), None)
    if number is not None:
        del offered[number]
    return number


def _awaited(future: Future, progress: Progress) -> Any:
    progress(0, "")
    while not wait([future], 0.2).done:
        progress(0, "")
    try:
        return future.result()
    except BrokenExecutor as error:
        raise InputError("A process died, as happens when memory runs out. Use fewer --jobs.") from error


@cache
def _read_once(file: Path) -> Any:
    return read_mapped(file)


def _call(file: Path, method: Callable, task: Any) -> Any:
    with one_thread():
        return method(_read_once(file), task, no_progress)
