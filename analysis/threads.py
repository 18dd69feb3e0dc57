"""Linear algebra on one thread, for work that is many small steps.

NumPy and SciPy each bring a pool of threads that spin while they wait. Work that goes back and forth between the two is
many times slower with those pools than without, above all on a busy computer. On one thread sums also run in one order,
so the numbers are the same on any number of cores.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController


@contextmanager
def one_thread() -> Iterator[None]:
    """A context or a decorator. The limit is the whole process's, so whoever starts threads sets it around them."""
    with _pools().limit(limits=1):
        yield


@cache
def _pools() -> ThreadpoolController:
    from threadpoolctl import ThreadpoolController

    import_module("scipy.linalg")  # only a library that is loaded can be limited
    return ThreadpoolController().select(user_api="blas")
