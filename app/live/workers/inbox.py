"""What a worker has been sent."""

from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any

from ....acquisition.progress import Cancelled, Progress
from .. import messages as m
from ..ipc.channel import CLOSED
from ..ipc.process import release_free_memory

IDLE_S = 0.5


class Inbox:
    """What a worker has been sent: the latest of each kind that replaces itself, and the jobs in order."""

    def __init__(self, queue: SimpleQueue[Any]) -> None:
        self._queue = queue
        self.latest: dict[type, Any] = {}
        self.jobs: list[m.RunJob] = []

    def take(self, timeout_s: float | None = 0.0) -> None:
        """Wait so long for a message, and take all that have come. Raises `SystemExit` once the window has gone."""
        try:
            message = self._idle() if timeout_s is None else self._queue.get(timeout=timeout_s)
            while message is not CLOSED:
                if isinstance(message, m.RunJob):
                    self.jobs.append(message)
                else:
                    self.latest[type(message)] = message
                message = self._queue.get_nowait()
        except Empty:
            return
        raise SystemExit

    def _idle(self) -> Any:
        try:
            return self._queue.get(timeout=IDLE_S)
        except Empty:
            release_free_memory()
        return self._queue.get()

    def wait_for(self, kind: type) -> Any:
        while kind not in self.latest:
            self.take(None)
        return self.latest[kind]

    def watching(self, stale: Callable[[], bool] = lambda: False) -> Progress:
        """A `Progress` that keeps taking messages, and cancels the work once it is `stale`."""

        def progress(share: float, text: str) -> None:
            self.take()
            if stale():
                raise Cancelled

        return progress
