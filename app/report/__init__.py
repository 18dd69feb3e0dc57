"""The report of an experiment: a page, a PDF, figures and numbers. It needs no Qt."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .writing import write_report

__all__ = ["write_report"]


def __getattr__(name: str) -> Any:
    """`analyze --help` starts without the libraries that draw."""
    if name != "write_report":
        raise AttributeError(name)
    from .writing import write_report

    return write_report
