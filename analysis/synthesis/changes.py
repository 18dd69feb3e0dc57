"""Steps: named changes with their settings, which are drawn at random, applied, and stored as a recipe."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

Step = dict[str, Any]
"""The name of a `Change` under "change", and its settings, as JSON values."""


@dataclass(frozen=True)
class Change:
    """One way to alter a sound or an image."""

    apply: Callable[..., np.ndarray]
    """Is given the stimulus, its mate and the settings."""
    draw: Callable[[np.random.Generator], Mapping[str, Any]]
    """Gives random settings."""
    odds: float = 1.0
    """How often it is drawn, beside the others."""
    mated: bool = False
    """Whether it uses the mate."""


def drawn(changes: Mapping[str, Change], count: int, rng: np.random.Generator) -> list[Step]:
    """Some steps at random, with their settings rounded as they will be stored."""
    names, odds = list(changes), np.cumsum([change.odds for change in changes.values()])
    chosen = [names[place] for place in odds.searchsorted(rng.random(count) * odds[-1])]
    return [
        {"change": name} | {key: np.round(value, 4).tolist() for key, value in changes[name].draw(rng).items()}
        for name in chosen
    ]


def applied(changes: Mapping[str, Change], steps: Sequence[Step], values: np.ndarray, mate: np.ndarray) -> np.ndarray:
    """The result of some steps in turn. Neither argument is changed."""
    for step in steps:
        settings = dict(step)
        values = changes[settings.pop("change")].apply(values, mate, **settings)
    return values


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())
