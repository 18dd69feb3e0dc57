"""Dividing progress among the items of a job."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from ...acquisition.progress import Progress, part

T = TypeVar("T")


def steps(items: Collection[T], progress: Progress, text: str = "") -> Iterator[tuple[T, Progress]]:
    """Each item with the `Progress` for its equal share. With `text`, the start of each is reported."""
    for done, item in enumerate(items):
        if text:
            progress(done / len(items), text)
        yield item, part(progress, done / len(items), (done + 1) / len(items))
