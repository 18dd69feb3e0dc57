"""Sharing the work on a large pool among the cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Part = TypeVar("_Part")
_Result = TypeVar("_Result")
_MOST_THREADS = 4
_FEW = 4


def in_threads(work: Callable[[_Part], _Result], parts: Sequence[_Part]) -> Iterator[_Result]:
    """Like `map`. A few parts, as when stimuli join a running rig's pool, stay on this thread."""
    if len(parts) <= _FEW:
        yield from map(work, parts)
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        yield from pool.map(work, parts)  # if the caller stops early, the parts not yet begun are dropped
