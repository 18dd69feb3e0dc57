"""Where guidance over parameters may look: a space, or the stimuli of a list."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...acquisition.space import Parameter, Space
from ...acquisition.stimuli import Stimuli
from . import constants

_KEY_WEIGHTS = np.random.default_rng(0).uniform(1, 2, 64)


@dataclass(frozen=True, eq=False)
class Domain:
    parameters: tuple[Parameter, ...]
    points: np.ndarray
    """(point, parameter) shares. A list's stimuli, or distinct points that cover a space evenly from the first on."""
    space: Space | None
    seed: int

    @classmethod
    def of_space(cls, space: Space, seed: int) -> Domain:
        from scipy.stats import qmc

        sobol = qmc.Sobol(len(space.parameters), seed=seed)  # pyright: ignore[reportCallIssue] (scipy 1.14 has no rng)
        points = np.empty((0, len(space.parameters)))
        with warnings.catch_warnings(action="ignore"):  # it asks for powers of 2 in all, which rules undo anyway
            while len(points) < constants.SOBOL_POINTS and sobol.num_generated < 64 * constants.SOBOL_POINTS:
                points = np.vstack([points, space.spread(sobol.random(constants.SOBOL_POINTS))])
        return cls(space.parameters, distinct(points)[: constants.SOBOL_POINTS], space, seed)

    @cached_property
    def keys(self) -> np.ndarray:
        return keys_of(self.points)

    def surveyed(self, rng: np.random.Generator) -> np.ndarray:
        """The positions of up to `SURVEYED` points that stand for all."""
        count, most = len(self.points), constants.SURVEYED
        if count <= most:
            return np.arange(count)
        if self.space is None:
            return np.sort(rng.choice(count, most, replace=False))
        return np.arange(most) + most * rng.integers(count // most)


def first_stimuli(space: Space, seed: int) -> Stimuli:
    """What an experiment in a space starts with: the point that it will suggest first."""
    values = space.values(Domain.of_space(space, seed).points[:1])
    return Stimuli.of_points(space, {"p0001": {name: column.item() for name, column in values.items()}})


def keys_of(points: np.ndarray) -> np.ndarray:
    """(point,) a number that tells points apart."""
    return (np.where(np.isnan(points), -9, points) @ _KEY_WEIGHTS[: points.shape[1]]).round(11)


def distinct(points: np.ndarray) -> np.ndarray:
    """The points without those that came earlier."""
    return points[np.sort(np.unique(keys_of(points), return_index=True)[1])]
