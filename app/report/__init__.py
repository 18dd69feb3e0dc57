"""The report of an experiment: a page, a PDF, figures and numbers. It needs no Qt."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .outputs.rdms import write_rdms
    from .writing import write_report

__all__ = ["write_rdms", "write_report"]
_MODULES = {"write_rdms": ".outputs.rdms", "write_report": ".writing"}


def __getattr__(name: str) -> Any:
    """`analyze --help` starts without the libraries that draw."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(_MODULES[name], __name__), name)
