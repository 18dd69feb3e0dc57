"""When a run should stop by itself."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import isfinite

from ...acquisition.errors import InputError


@dataclass(frozen=True)
class Budget:
    """A run stops at whichever of its limits comes first.

    Parameters
    ----------
    trials : int, optional
    minutes : float, optional
    when_done : bool
        Stop once each of the chosen cells is "done" or "no better than chance".
    """

    trials: int | None = None
    minutes: float | None = None
    when_done: bool = False

    def __post_init__(self) -> None:
        if self.trials is not None and (not isinstance(self.trials, int) or self.trials < 1):
            raise InputError(f"The budget of trials is {self.trials!r}. Give a whole number, 1 or more.")
        minutes = self.minutes
        if minutes is not None and not (isinstance(minutes, int | float) and isfinite(minutes) and minutes > 0):
            raise InputError(f"The budget of minutes is {minutes!r}. Give a positive number.")

    def spent(self, trials: int, elapsed_s: float, verdicts: Mapping[str, str], chosen: Collection[str]) -> str | None:
        """Why to stop now, or None to go on.

        Parameters
        ----------
        trials : int
            Those played so far.
        elapsed_s : float
        verdicts : mapping of str to str
            The latest of each unit. A unit without one is not done.
        chosen : collection of str
            The units that the run is for.
        """
        if self.trials is not None and trials >= self.trials:
            return f"The budget of {self.trials:,} trials is spent."
        if self.minutes is not None and elapsed_s >= 60 * self.minutes:
            return f"The budget of {self.minutes:g} minutes is spent."
        done, rejected = (
            sum(verdicts.get(unit) == end for unit in chosen) for end in ("done", "no better than chance")
        )
        if not self.when_done or not chosen or done + rejected < len(chosen):
            return None
        return f"No chosen cell needs more trials. Done: {done}. No better than chance: {rejected}."
