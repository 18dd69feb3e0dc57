"""The pairs of stimuli that a method learns from, and how they are split for tuning."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..scores import unit_ranks
from . import check_pairs
from .base import inner_folds


@dataclass(frozen=True, eq=False)
class Pairs:
    """All unordered pairs of some stimuli, or a random sample of them."""

    first: np.ndarray
    second: np.ndarray
    available: int
    """How many pairs there were to sample from."""
    fold: np.ndarray
    """(stimulus,) the inner fold that holds each out."""

    @classmethod
    def sample(cls, groups: np.ndarray, most: int, seed: int, selves: bool = False) -> Pairs:
        """At most `most` pairs, with `selves` those of a stimulus with itself too. The rest are never listed."""
        check_pairs(most)
        rng = np.random.default_rng(seed)
        fold = inner_folds(groups, rng)
        starts = np.cumsum(np.arange(len(groups) + selves))
        available = int(starts[-1])
        chosen = np.arange(available) if available <= most else np.sort(rng.choice(available, most, replace=False))
        line = starts.searchsorted(chosen, "right") - 1
        return cls(chosen - starts[line], line + (not selves), available, fold)

    def __len__(self) -> int:
        return len(self.first)

    def splits(self) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each usable inner fold, with the positions of the pairs that avoid its stimuli and of those that do not."""
        for fold in np.unique(self.fold):
            touched = (self.fold[self.first] == fold) | (self.fold[self.second] == fold)
            if touched.sum() > 2 and not touched.all():
                yield int(fold), np.flatnonzero(~touched), np.flatnonzero(touched)


def agreement(predicted: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """What tuning maximises: Spearman's correlation along the last axis."""
    return (unit_ranks(predicted) * unit_ranks(measured)).sum(-1)
