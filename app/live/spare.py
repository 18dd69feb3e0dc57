"""A loop's process that is started before it is needed, so that its imports are done when a recording is opened."""

from collections.abc import Callable
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from .ipc.channel import Channel
from .ipc.process import ChildProcess

_waiting: list[tuple[ChildProcess, list[Callable[[Any], None]]]] = []


def start_spare() -> None:
    """It ends with this process, unless it is taken."""
    listeners: list[Callable[[Any], None]] = [lambda closed: None]
    child = ChildProcess(f"{__name__}:main", lambda message: listeners[-1](message), "loop")
    child.channel.start()
    _waiting.append((child, listeners))


def take_spare(deliver: Callable[[Any], None]) -> ChildProcess | None:
    """With its channel started already."""
    if not _waiting:
        return None
    child, listeners = _waiting.pop()
    listeners.append(deliver)
    return None if child.channel.closed else child


def main(channel: Channel, from_window: SimpleQueue[Any]) -> None:
    from .loop.main import main

    for module in (f"{__package__}.loop.startup", "pandas"):
        if from_window.empty():
            import_module(module)
    main(channel, from_window)
