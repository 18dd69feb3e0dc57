"""How long work reports progress and is cancelled, in any interface."""

from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[float, str], None]
"""Called with the share done, from 0 to 1, and what is being done. It raises `Cancelled` to stop the work."""


class Cancelled(Exception):
    """The user stopped the work."""


def no_progress(share: float, text: str) -> None:
    """The default `Progress`: shows nothing and never cancels."""


def part(progress: Progress, start: float, stop: float) -> Progress:
    """The `Progress` for a step that takes the whole from `start` to `stop`."""
    return lambda share, text: progress(start + share * (stop - start), text)


def steps(items: Collection[T], progress: Progress, text: str = "") -> Iterator[tuple[T, Progress]]:
    """Each item with the `Progress` for its equal share. With `text`, the start of each is reported."""
    for done, item in enumerate(items):
        if text:
            progress(done / len(items), text)
        yield item, part(progress, done / len(items), (done + 1) / len(items))


def named(progress: Progress, name: str) -> Progress:
    """The same `Progress`, with a name ahead of each text."""
    return lambda share, text: progress(share, f"{name}: {text[:1].lower()}{text[1:]}" if text else name)
