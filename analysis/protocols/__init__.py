"""The thesis's ways of judging a method, run on a recording's own cells. `compare` does them all."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .plan import PROTOCOLS, Plan
from .results import Comparison

if TYPE_CHECKING:
    from .comparison import compare

__all__ = ["PROTOCOLS", "Comparison", "Plan", "compare"]


def __getattr__(name: str) -> Any:
    """The window lists the protocols without loading scikit-learn."""
    if name != "compare":
        raise AttributeError(name)
    from .comparison import compare

    return compare
