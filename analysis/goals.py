"""What each goal of guidance is worth for each stimulus. Nothing here is rows × rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..acquisition.errors import InputError
from .partitions import threshold
from .regression import precision

if TYPE_CHECKING:
    from .experiment import Experiment

MOST_SOLVED = 12
"""Goals that need whole metrics solve at most this many of a group's cells."""


class Goal(ABC):
    """Works with a Bayesian linear model on the bank's general map, which takes no fitting to keep up to date."""

    def __init__(self, experiment: Experiment, units: str | Iterable[str] | None, reference: int | None) -> None:
        self._experiment, self._reference = experiment, reference
        self._cells = experiment.cells(units)
        self._who = experiment.units[self._cells[0]] if len(self._cells) == 1 else "the cells"

    @abstractmethod
    def best(self, choices: np.ndarray, waiting: Sequence[int]) -> tuple[int, str]:
        """The best of the stimuli `choices` and the reason, given that those `waiting` will have been played."""


class Map(Goal):
    def best(self, choices: np.ndarray, waiting: Sequence[int]) -> tuple[int, str]:
        seen = np.bincount(np.r_[self._experiment.played(), waiting].astype(int), minlength=choices.max() + 1)
        return int(choices[seen[choices].argmin()]), "It has been played least."


GOALS: dict[str, type[Goal]] = {"map": Map, "drive": Map, "boundary": Map, "iso": Map}
