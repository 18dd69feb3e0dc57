"""Whom guidance serves when it is asked for many units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from . import constants
from .history import Blend
from .screening import Screen


def fair_blend(cells: Sequence[int], found: Screen, totals: np.ndarray) -> Blend:
    """The tuned cells, each over its mean so far: raising that sum is fair to all, and moves on from those served.

    `totals` are (sample, unit) responses.
    """
    values = np.ma.masked_invalid(totals[:, list(cells)])
    usual = np.ma.filled(np.ma.where((values < 0).any(0), 3 * values.std(0), values.mean(0)), 0)
    shares = found.tuned * (usual > 0) * np.minimum(found.explained, constants.FULL_SHARE)
    kept = np.flatnonzero(shares > 0.05 * shares.max())
    if not len(kept):
        return Blend((cells[0],))
    weights = shares[kept] / shares[kept].sum() / usual[kept]
    return Blend(tuple(cells[position] for position in kept.tolist()), tuple(weights.tolist()))


def tuned_cells(cells: Sequence[int], found: Screen) -> list[int]:
    """Those that are probably tuned, the most strongly tuned first."""
    return [cells[position] for position in np.argsort(-found.explained) if found.tuned[position] > 0.5]


def focus(found: Screen, trials: int, seed: int) -> tuple[int, np.random.Generator]:
    """The position of a cell, drawn by how much can be learned of it, and the generator of this stretch of trials."""
    rng = np.random.default_rng([seed, trials // constants.FOCUS_TRIALS, 2])
    return int(rng.choice(len(found.tuned), p=found.learnable / found.learnable.sum())), rng


@dataclass
class Turns:
    """Stays with one tuned cell until it is settled. When all have had a turn, the round starts again."""

    longest: int
    """The most trials of one turn."""
    _cell: int | None = None
    _since: int = 0
    _finished: set[int] = field(default_factory=set)

    def cell(self, tuned: Sequence[int], trials: int) -> int | None:
        """Whose turn it is, if any cell is `tuned`."""
        if self._cell not in tuned:
            self._cell = None
        if self._cell is None and tuned:
            if self._finished.issuperset(tuned):
                self._finished.clear()
            self._cell, self._since = next(cell for cell in tuned if cell not in self._finished), trials
        return self._cell

    def review(self, goal: str, doubt: float, trials: int) -> None:
        """End the turn if little `doubt` is left, or if it has been long."""
        if self._cell is not None and (doubt <= constants.SETTLED[goal] or trials - self._since >= self.longest):
            self._finished.add(self._cell)
            self._cell = None
