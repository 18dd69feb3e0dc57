"""Processes that are started before they are needed, so that their imports are done when a recording is opened."""

from collections.abc import Callable
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from .ipc.channel import Channel
from .ipc.process import ChildProcess, Priority, start_worker

PRIORITIES: dict[str, Priority] = {"loop": "loop", "snapshots": "normal", "scores": "low"}
"""Of a window's loop and workers, unless there is a rig."""
_waiting: dict[str, tuple[ChildProcess, list[Callable[[Any], None]]]] = {}


def start_spare(name: str = "loop") -> None:
    """One of `PRIORITIES`. It ends with this process, unless it is taken."""
    listeners: list[Callable[[Any], None]] = [lambda closed: None]

    def deliver(message: Any) -> None:
        listeners[-1](message)

    if name == "loop":
        (child := ChildProcess(f"{__name__}:main", deliver, PRIORITIES[name])).channel.start()
    else:
        child = start_worker(name, deliver, PRIORITIES[name])
    _waiting[name] = child, listeners


def take_spare(name: str, deliver: Callable[[Any], None]) -> ChildProcess | None:
    """With its channel started already."""
    if name not in _waiting:
        return None
    child, listeners = _waiting.pop(name)
    listeners.append(deliver)
    return None if child.channel.closed else child


def end_spares() -> None:
    while _waiting:
        _waiting.popitem()[1][0].end()


def main(channel: Channel, from_window: SimpleQueue[Any]) -> None:
    from .loop.main import main

    for module in (f"{__package__}.loop.startup", "pandas", "soundfile", "scipy.fft", "scipy.sparse"):
        if from_window.empty():
            import_module(module)
    main(channel, from_window)
