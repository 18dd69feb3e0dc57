"""Where the largest features are made, for a caller that would otherwise have to copy them there."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import DTypeLike

Empty = Callable[[tuple[int, ...], DTypeLike], np.ndarray]
_empty: ContextVar[Empty] = ContextVar("empty", default=np.empty)


def room_for(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """As `numpy.empty`."""
    return _empty.get()(shape, dtype)


@contextmanager
def room_from(empty: Empty) -> Iterator[None]:
    """Within the block, and on this thread, `room_for` calls `empty`."""
    token = _empty.set(empty)
    try:
        yield
    finally:
        _empty.reset(token)
