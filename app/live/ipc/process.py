"""Processes of our own. Each is a fresh interpreter on every system, and never imports the user's main script."""

import contextlib
import ctypes
import os
import platform
import queue
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any, Literal

from ..messages import LOOPBACK
from .channel import CLOSED, Channel, dial

Priority = Literal["loop", "normal", "low", "idle"]
GRACE_S = 2.0
"""How long a worker has to clean up once it is no longer wanted."""
_NICENESS = {"loop": 0, "normal": 0, "low": 5, "idle": 15}
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class ChildProcess:
    """Runs `function(channel, inbox)` in a new process. What it sends goes to `deliver`, and at its end `CLOSED`.

    Ctrl+C in the parent's terminal reaches no child, and a `detached` one outlives that terminal too.
    """

    def __init__(
        self,
        function: str,
        deliver: Callable[[Any], None],
        priority: Priority,
        *,
        one_thread: bool = True,
        detached: bool = False,
    ) -> None:
        key = secrets.token_bytes(32)
        self._listener = socket.create_server((LOOPBACK, 0))
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the process)
        port = self._listener.getsockname()[1]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-X", "faulthandler", "-m", __name__, function, str(port), priority],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=self._errors,
            env={
                **os.environ,
                **dict.fromkeys(_THREAD_LIMITS if one_thread else (), "1"),
                "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
                "ISORESPONSE_CHILD_KEY": key.hex(),
            },
            start_new_session=detached,
            process_group=None if detached or sys.platform == "win32" else 0,
            creationflags=_windows_flags(priority),
        )
        self.channel = Channel(self._accept, key, deliver, listening=True)

    def _accept(self) -> socket.socket:
        with self._listener:
            self._listener.settimeout(0.1)
            while self.process.poll() is None:
                with contextlib.suppress(TimeoutError):
                    return self._listener.accept()[0]
        raise ConnectionError

    def tell(self, *news: object) -> None:
        """Send those that are not None."""
        for message in news:
            if message is not None:
                self.channel.send(message)

    def last_words(self) -> str:
        """The end of what the process wrote to standard error."""
        with contextlib.suppress(ValueError):  # already ended by another thread
            self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 4000))
            return self._errors.read().decode(errors="replace")
        return ""

    def end(self, wait_s: float = 0.0) -> None:
        """Give the process `wait_s` to finish by itself, then kill it."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(wait_s)
        self.process.kill()
        self.process.wait()
        self.release()

    def release(self) -> None:
        """Hang up, and leave the process to itself."""
        self.channel.close()
        self._errors.close()


def start_worker(name: str, deliver: Callable[[Any], None], priority: Priority, *news: object) -> ChildProcess:
    """Run the `main` of a module in `workers`, and tell it the `news`. Only a job gets all cores."""
    child = ChildProcess(f"isoresponse.app.live.workers.{name}:main", deliver, priority, one_thread=name != "jobs")
    child.tell(*news)
    child.channel.start()
    return child


def release_free_memory() -> None:
    """glibc otherwise keeps much of what a large computation has used."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def _windows_flags(priority: Priority) -> int:
    if sys.platform == "win32":
        classes = {"low": subprocess.BELOW_NORMAL_PRIORITY_CLASS, "idle": subprocess.IDLE_PRIORITY_CLASS}
        return subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP | classes.get(priority, 0)
    return 0


def _main(function: str, port: str, priority: str) -> None:
    if sys.platform != "win32":
        os.nice(_NICENESS[priority])
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def deliver(message: Any) -> None:
        inbox.put(message)
        if message is CLOSED and priority != "loop":  # a worker that nobody listens to must not compute on
            timer = threading.Timer(GRACE_S, os._exit, [0])
            timer.daemon = True
            timer.start()

    channel = dial(int(port), bytes.fromhex(os.environ.pop("ISORESPONSE_CHILD_KEY")), deliver)
    channel.start()
    try:
        resolve_name(function)(channel, inbox)
    finally:
        channel.close(wait_s=30)


if __name__ == "__main__":
    _main(*sys.argv[1:])
