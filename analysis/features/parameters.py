"""Features from a table of parameters."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...acquisition.space import Parameter
from ...acquisition.stimuli import Stimuli
from .base import Timing
from .recognition import parameters_of, shares_of
from .rows import Rows

_BEYOND = 0.1
"""A value may lie this share of the range outside it before the range is fitted anew."""


@dataclass(frozen=True, eq=False)
class Coding:
    """How a parameter becomes columns whose variances sum to 1: itself, a cosine and sine, or one for each level."""

    parameter: Parameter
    mean: np.ndarray
    deviation: float
    """Over the stimuli that have a value."""
    absent: float
    """The share of the stimuli that have none. If there are any, one more column marks them."""
    spread: float = 1.0

    @classmethod
    def fit(cls, parameter: Parameter, shares: np.ndarray) -> Coding:
        present = _columns(parameter, shares[~np.isnan(shares)])
        present = present if len(present) else _columns(parameter, np.zeros(1))
        deviation = float(np.sqrt(present.var(0).sum()))
        coding = cls(parameter, present.mean(0), deviation if deviation > 1e-9 else 0.3, float(np.isnan(shares).mean()))
        return replace(coding, spread=float(np.sqrt(coding.transform(shares).var(0).sum())) or 1.0)

    @property
    def width(self) -> int:
        """How many columns it gives."""
        return len(self.mean) + bool(self.absent)

    def transform(self, shares: np.ndarray) -> np.ndarray:
        """(stimulus, column)."""
        absent = np.isnan(shares)[:, None]
        columns = np.where(absent, 0, (_columns(self.parameter, shares) - self.mean) / self.deviation)
        return (np.hstack([columns, absent - self.absent]) if self.absent else columns) / self.spread


@dataclass(frozen=True, eq=False)
class ParameterFeatures:
    """Each parameter at unit variance."""

    codings: tuple[Coding, ...]
    unused: Mapping[str, np.ndarray]
    """For each column that is no parameter, its only value, or nothing if it names or numbers the stimuli."""

    @classmethod
    def fit(cls, stimuli: Stimuli, rows: Rows, timing: Timing) -> Self:
        parameters = parameters_of(stimuli)
        codings = tuple(map(Coding.fit, parameters, shares_of(parameters, stimuli).T))
        if stimuli.space:  # only the blank differs in a fixed parameter, and must not be scaled up once for each
            codings = tuple(replace(coding, spread=1.0) if coding.parameter.fixed else coding for coding in codings)
        used = {parameter.name for parameter in parameters}
        unused = {
            name: np.unique(values.astype(str)) for name, values in stimuli.parameters.items() if name not in used
        }
        return cls(codings, {name: values[: len(values) == 1] for name, values in unused.items()})

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return tuple(coding.parameter for coding in self.codings)

    @property
    def columns(self) -> tuple[str, ...]:
        """The parameter behind each column."""
        return tuple(coding.parameter.name for coding in self.codings for _ in range(coding.width))

    def transform(self, stimuli: Stimuli, rows: Rows, timing: Timing) -> dict[str, np.ndarray]:
        return {"parameters": self.coded(shares_of(self.parameters, stimuli))[rows.stimulus]} if self.codings else {}

    def coded(self, shares: np.ndarray) -> np.ndarray:
        """(point, column) from (point, parameter) shares of the ranges."""
        return np.hstack([coding.transform(column) for coding, column in zip(self.codings, shares.T, strict=True)])

    def covers(self, stimuli: Stimuli) -> bool:
        shares = shares_of(self.parameters, stimuli)
        for coding, column in zip(self.codings, shares.T, strict=True):
            parameter, placed = coding.parameter, ~np.isnan(column)
            values = stimuli.parameters.get(parameter.name, np.full(len(stimuli), np.nan))
            lost = (parameter.numbers(values) if values.dtype.kind in "fi" else values)[~placed]
            if len(lost) and not (coding.absent and np.isin(lost.astype(str), ("", "nan")).all()):
                return False
            if (abs(column[placed] - 0.5) > 0.5 + _BEYOND).any():
                return False
            if parameter.fixed and not parameter.levels and (values[placed] != parameter.low).any():
                return False
        others = {name: values for name, values in stimuli.parameters.items() if name not in self.columns}
        return all(
            name in self.unused and (not len(self.unused[name]) or (values.astype(str) == self.unused[name]).all())
            for name, values in others.items()
        )


def _columns(parameter: Parameter, shares: np.ndarray) -> np.ndarray:
    if parameter.levels:
        return (np.floor(shares * len(parameter.levels))[:, None] == np.arange(len(parameter.levels))).astype(float)
    if parameter.scale == "circular":
        return np.column_stack([np.cos(2 * np.pi * shares), np.sin(2 * np.pi * shares)])
    return shares[:, None]
