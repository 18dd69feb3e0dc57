"""Keeping Python's garbage collector out of Qt's way.

Left to itself it runs in any thread and in the middle of any call, and a widget that it frees there crashes Qt.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Nothing is collected within the block, except by `collect_due`."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def collect_due() -> None:
    """Collect as much as Python would have by now. Call it from a timer, in the window's thread."""
    due = [
        age for age, (count, most) in enumerate(zip(gc.get_count(), gc.get_threshold(), strict=True)) if count > most
    ]
    if due:
        gc.collect(due[-1])
