"""Comparing the methods: the charts, which need no Qt, and the panel, which loads it when first asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .panel import ComparePanel

__all__ = ["ComparePanel"]


def __getattr__(name: str) -> Any:
    if name != "ComparePanel":
        raise AttributeError(name)
    from .panel import ComparePanel

    return ComparePanel
