"""Features from a table of parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...acquisition.stimuli import Stimuli
from .base import Timing
from .rows import Rows

MOST_LEVELS = 100


@dataclass(frozen=True, eq=False)
class Coding:
    """How one parameter's values become columns whose variances sum to 1."""

    levels: np.ndarray | None = None
    """Those of a category, which gets a column for each."""
    logged: bool = False
    mean: float = 0.0
    deviation: float = 0.0
    """Of the values that are present. If it is 0, only their presence says anything."""
    flagged: bool = False
    """Whether a column marks absent values."""
    centre: np.ndarray | float = 0.0
    spread: float = 1.0

    @classmethod
    def fit(cls, values: np.ndarray) -> Coding | None:
        """None for a constant, and for text that only names the stimuli."""
        if values.dtype.kind in "fiub":
            coding = cls._of_numbers(values.astype(float))
        elif len(levels := np.unique(values.astype(str))) > MOST_LEVELS or len(levels) == len(values) > 2:
            return None
        else:
            coding = cls(levels)
        block = coding.transform(values)
        if (spread := float(np.sqrt(block.var(0).sum()))) <= 1e-12 * np.abs(block).max(initial=0):
            return None
        return replace(coding, centre=block.mean(0), spread=spread)

    @classmethod
    def _of_numbers(cls, values: np.ndarray) -> Coding:
        """Values that rise by factors, such as frequencies, are put on a log scale."""
        present = values[np.isfinite(values)]
        levels, logged = np.unique(present), False
        if len(levels) < 2:
            return cls(flagged=True)
        if len(levels) > 2 and levels[0] > 0 and levels[-1] > 4 * levels[0]:
            plain, log = (np.corrcoef(scale, np.arange(len(levels)))[0, 1] for scale in (levels, np.log(levels)))
            logged = bool(log > plain)
        present = np.log(present) if logged else present
        return cls(None, logged, float(present.mean()), float(present.std()), len(present) < len(values))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """(stimulus, column)."""
        if self.levels is not None:
            return ((values.astype(str)[:, None] == self.levels) - np.asarray(self.centre)) / self.spread
        values = values.astype(float)
        with np.errstate(divide="ignore", invalid="ignore"):
            values = np.log(values) if self.logged else values
        absent = ~np.isfinite(values)
        columns = [np.where(absent, 0, (values - self.mean) / self.deviation)] if self.deviation else []
        return (np.column_stack(columns + [absent] * self.flagged).astype(float) - self.centre) / self.spread


@dataclass(frozen=True, eq=False)
class ParameterFeatures:
    """Each parameter that varies, at unit variance."""

    codings: Mapping[str, Coding]
    seen: Mapping[str, np.ndarray]
    """The distinct values of every column, used or not."""

    @classmethod
    def fit(cls, stimuli: Stimuli, rows: Rows, timing: Timing) -> Self:
        codings = {name: Coding.fit(values) for name, values in stimuli.parameters.items()}
        seen = {name: np.unique(_plain(values)) for name, values in stimuli.parameters.items()}
        return cls({name: coding for name, coding in codings.items() if coding}, seen)

    @property
    def columns(self) -> tuple[str, ...]:
        """The parameter behind each column."""
        return tuple(name for name, coding in self.codings.items() for _ in range(np.size(coding.centre)))

    def transform(self, stimuli: Stimuli, rows: Rows, timing: Timing) -> dict[str, np.ndarray]:
        blocks = [
            coding.transform(stimuli.parameters.get(name, np.full(len(stimuli), np.nan)))
            for name, coding in self.codings.items()
        ]
        return {"parameters": np.hstack(blocks)[rows.stimulus]} if blocks else {}

    def covers(self, stimuli: Stimuli) -> bool:
        return all(self._covers(name, _plain(values)) for name, values in stimuli.parameters.items())

    def _covers(self, name: str, values: np.ndarray) -> bool:
        if name not in self.seen or self.seen[name].dtype.kind != values.dtype.kind:
            return False
        seen, coding = self.seen[name], self.codings.get(name)
        if values.dtype.kind == "U":
            return bool(np.isin(values, seen).all()) or (coding is None and len(seen) > MOST_LEVELS)
        present, seen_present = values[np.isfinite(values)], seen[np.isfinite(seen)]
        if len(present) < len(values) and len(seen_present) == len(seen):
            return False
        if coding is None or not coding.deviation:
            return bool(np.isin(present, seen).all())
        if coding.logged and (present <= 0).any():
            return False
        places, ends = coding.transform(present)[:, 0], coding.transform(seen_present[[0, -1]])[:, 0]
        return bool((abs(places - ends.mean()) <= 0.6 * np.ptp(ends)).all())


def _plain(values: np.ndarray) -> np.ndarray:
    return values.astype(float if values.dtype.kind in "fiub" else str)
