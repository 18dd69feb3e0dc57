"""A process that holds a loop, and the windows that are looking at it."""

import contextlib
import gc
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ....acquisition import InputError, NeedsChoices
from ....acquisition.progress import Cancelled, Progress
from ...faults import explain
from .. import messages as m
from ..ipc.channel import CLOSED, Channel
from ..ipc.discovery import LoopDiscovery
from ..ipc.process import release_free_memory
from ..throttling import throttled

MOST_WINDOWS = 16
LONGEST_BACKLOG = 100
SWITCH_S = 0.0005
"""How long a refit may keep the interpreter from a rig's request. Python's own is ten times as long."""
_STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
"""The third comes when the terminal is closed, and the last is Windows's Ctrl+Break."""


class Subscribers:
    """The windows of a loop. Telling them never waits, and one that has frozen costs no growing memory."""

    def __init__(self, inbox: SimpleQueue[Any]) -> None:
        self._inbox = inbox
        self._channels: list[Channel] = []
        self._latest: dict[type, Any] = {}
        self._lock = threading.Lock()

    def tell(self, update: Any) -> None:
        lasting = isinstance(update, m.JournalLocation | m.Status | m.Working | m.Ended)
        with self._lock:
            if lasting:
                self._latest[type(update)] = update
            for channel in self._channels:
                if lasting or channel.backlog < LONGEST_BACKLOG:
                    channel.send(update, latest=lasting)

    def add(self, channel: Channel) -> None:
        with self._lock:
            self._channels = [*(window for window in self._channels if not window.closed), channel]
            if len(self._channels) > MOST_WINDOWS:
                next((window for window in self._channels if not window.trusted), channel).close()
            for update in self._latest.values():
                channel.send(update, latest=True)

    def admit(self, link: socket.socket, key: bytes) -> None:
        channel = Channel(lambda: link, key, self._hear, listening=True)
        channel.start()
        self.add(channel)

    def close(self) -> None:
        for channel in self._channels:
            channel.close(wait_s=1.0 if channel.trusted else 0.0)

    def _hear(self, command: Any) -> None:
        if command is not CLOSED:
            self._inbox.put(command)


def host(
    start: m.Start,
    inbox: SimpleQueue[Any],
    subscribers: Subscribers,
    progress: contextlib.AbstractContextManager[Progress],
    watch: Callable[[Any], None] = lambda update: None,
) -> None:
    """Open a loop and serve it until `Stop`. `watch` sees every update too. A failure to open is raised."""
    from .startup import open_loop

    def tell(update: Any) -> None:
        subscribers.tell(update)
        watch(update)
        if serving and isinstance(update, m.JournalLocation):
            let_windows_join(update.journal)

    def let_windows_join(file: Path) -> None:
        discovery.close()
        try:
            discovery.enter_context(contextlib.closing(LoopDiscovery(file, subscribers.admit)))
        except InputError as error:
            tell(m.Notice(str(error), "warning"))

    serving = False
    with contextlib.ExitStack() as stack:
        discovery = stack.enter_context(contextlib.ExitStack())
        stack.enter_context(signals := contextlib.ExitStack())  # a second signal must not cut the closing short
        with progress as step, _seldom_collecting():
            loop = stack.enter_context(open_loop(start, tell, step))
        tell(m.Working(1.0, ""))
        if serving := loop.mode == "rig":
            let_windows_join(loop.run.journal.path)
        signals.enter_context(_tuned(inbox))
        loop.serve(inbox)
    tell(m.Ended())


def main(channel: Channel, from_window: SimpleQueue[Any]) -> None:
    """The process that `LoopProcess` starts. Only a rig's loop outlives its window."""
    if (start := from_window.get()) is CLOSED:
        return
    inbox: SimpleQueue[Any] = SimpleQueue()
    subscribers, stopped = Subscribers(inbox), threading.Event()
    show = throttled(lambda share, text: subscribers.tell(m.Working(share, text)))
    subscribers.add(channel)

    def listen() -> None:
        while (command := from_window.get()) is not CLOSED:
            inbox.put(command)
            if isinstance(command, m.Stop):
                stopped.set()
        if not isinstance(start, m.StartRig):
            inbox.put(m.Stop())
            stopped.set()

    def progress(share: float, text: str) -> None:
        if stopped.is_set():
            raise Cancelled
        show(share, text)

    threading.Thread(target=listen, daemon=True).start()
    try:
        progress(0.0, "Starting")
        host(start, inbox, subscribers, contextlib.nullcontext(progress))
    except Cancelled:
        subscribers.tell(m.Ended())
    except Exception as error:
        subscribers.tell(m.Ended(*explain(error), needs_choices=isinstance(error, NeedsChoices)))
    subscribers.close()


@contextlib.contextmanager
def _seldom_collecting() -> Iterator[None]:
    """A recording is many small objects, and few of them are garbage."""
    usual = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


@contextlib.contextmanager
def _tuned(inbox: SimpleQueue[Any]) -> Iterator[None]:
    """Set this process up for short, even delays, and for a clean stop on Ctrl+C or a request to terminate."""
    from ....analysis.threads import one_thread

    with contextlib.ExitStack() as stack:
        stack.enter_context(one_thread())
        stack.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_S)
        gc.freeze()  # or each full collection would walk through every imported library
        stack.callback(gc.unfreeze)
        release_free_memory()
        for number in _STOP_SIGNALS:
            if number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_IGN:  # under nohup
                continue
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: inbox.put(m.Stop())))
        yield
