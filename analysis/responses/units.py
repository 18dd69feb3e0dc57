"""The units of an experiment, in the order in which they appeared."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.trials import Trial

MOST_UNITS = 20_000


class UnitIndex:
    """Gives each unit its column. Most trials name the same units as the one before, so the last answer is kept."""

    def __init__(self, units: Iterable[str]) -> None:
        self.units: tuple[str, ...] = ()
        self._column: dict[str, int] = {}
        self._last: tuple[tuple[str, ...], np.ndarray, np.ndarray | slice] = (), np.empty(0, int), slice(0)
        self._enrol(tuple(dict.fromkeys(units)))

    def check(self, trial: Trial) -> None:
        """Refuse a trial that names a unit twice, or brings too many."""
        if trial.units is not self._last[0]:
            if len(units := set(trial.units)) < len(trial.units):
                raise InputError(f"A trial of {trial.stimulus!r} names a unit twice. Give each unit once.")
            self._check_room(len(units - self._column.keys()))

    def columns(self, trial: Trial) -> np.ndarray:
        """Those of a trial's units, which are enrolled if new."""
        known, columns, index = self._last
        if trial.units is not known and trial.units != known:
            self._enrol(trial.units)
            columns = np.array([self._column[unit] for unit in trial.units], int)
            index = slice(len(columns)) if trial.units == self.units[: len(columns)] else columns
        self._last = trial.units, columns, index
        return columns

    def index(self, trial: Trial) -> np.ndarray | slice:
        """The same columns, as a slice where they are one, which is quicker to write through."""
        self.columns(trial)
        return self._last[2]

    def find(self, units: str | Iterable[str]) -> list[int]:
        """The columns of one unit or of several, which must be known."""
        names = [units] if isinstance(units, str) else list(dict.fromkeys(units))
        if unknown := [repr(name) for name in names if name not in self._column]:
            raise InputError(f"Unknown unit {some(unknown)}. Use one of: {some(self.units, 6)}.")
        if not names:
            raise InputError("The list of units is empty. Name at least one.")
        return [self._column[name] for name in names]

    def _check_room(self, more: int) -> None:
        if len(self.units) + more > MOST_UNITS:
            raise InputError(f"{len(self.units) + more:,} units are past the limit of {MOST_UNITS:,}. Send fewer.")

    def _enrol(self, units: tuple[str, ...]) -> None:
        if new := [unit for unit in units if unit not in self._column]:
            self._check_room(len(new))
            self._column |= {unit: len(self.units) + position for position, unit in enumerate(new)}
            self.units += tuple(new)
