"""The prior covariance of the latent tuning: a Matérn function of a Mahalanobis distance, plus one for each parameter.

The parts for single parameters let tuning that is a product of factors be learned one factor at a time.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ....acquisition.space import Parameter
from . import priors

_RADIUS = 0.2
"""That of a circular parameter's circle, a little above the 1/2π that keeps its length, since chords are short."""
_MARGIN = 0.2
"""A linear parameter's cosines run this far past each end of its range, so that they have a slope at the ends."""


class Encoded(NamedTuple):
    """Points as the kernel needs them, whatever the cell."""

    places: np.ndarray
    """(point, place) coordinates for the Mahalanobis distance."""
    waves: np.ndarray
    """(point, wave) features for the parts of single parameters."""

    def rows(self, rows: np.ndarray | slice) -> Encoded:
        return Encoded(self.places[rows], self.waves[rows])


@dataclass(frozen=True)
class Encoder:
    """Turns shares into coordinates: a line, a circle or a simplex for each parameter."""

    parameters: tuple[Parameter, ...]
    absent: tuple[int, ...] = ()
    """The parameters that some stimuli lack. Being absent is then a value of its own."""

    @cached_property
    def lines(self) -> np.ndarray:
        return np.flatnonzero([not p.levels and p.scale != "circular" for p in self.parameters])

    @cached_property
    def circles(self) -> np.ndarray:
        return np.flatnonzero([p.scale == "circular" for p in self.parameters])

    @property
    def mixtures(self) -> int:
        """How many oblique axes there are."""
        return min(priors.MIXTURES, max(len(self.lines) - 1, 0))

    @cached_property
    def place_owner(self) -> np.ndarray:
        """(place,) the parameter of each coordinate. The lines come first."""
        return np.r_[self._numeric, self.circles, self._flag_owner].astype(int)

    @cached_property
    def wave_owner(self) -> np.ndarray:
        return np.r_[np.repeat(self._numeric, priors.WAVES), self._flag_owner].astype(int)

    @cached_property
    def _numeric(self) -> np.ndarray:
        return np.r_[self.lines, self.circles]

    @property
    def _flag_owner(self) -> list[int]:
        return [*(position for position, p in enumerate(self.parameters) for _ in p.levels), *self.absent]

    @cached_property
    def _cosines(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each (numeric parameter, wave): frequency, phase and size."""
        circular, order = (np.arange(len(self._numeric)) >= len(self.lines))[:, None], np.arange(1, priors.WAVES + 1)
        frequency = np.where(circular, 2 * np.pi * ((order + 1) // 2), np.pi * order / (1 + 2 * _MARGIN))
        size = (1 + (frequency / (priors.WAVE_CORNER * (1 + 0.5 * circular))) ** 2) ** -1.5
        size /= np.sqrt((size**2).sum(1, keepdims=True) / 2)
        phase, lines = np.where(circular, order % 2 * np.pi / 2, frequency * _MARGIN), slice(len(self.lines))
        frequency[lines, -1], phase[lines, -1], size[lines, -1] = 0.2, np.pi / 2 - 0.1, priors.RAMP / 0.2  # a ramp
        return frequency, phase, size

    def __call__(self, points: np.ndarray) -> Encoded:
        missing = np.isnan(points)
        shares = np.where(missing, 0.5, points)
        turns = 2 * np.pi * shares[:, self.circles]
        counts = {position: len(p.levels) for position, p in enumerate(self.parameters) if p.levels}
        levels = [np.floor(points[:, position, None] * count) == np.arange(count) for position, count in counts.items()]
        flags, (frequency, phase, size) = np.hstack([*levels, missing[:, list(self.absent)]]), self._cosines
        places = [shares[:, self.lines] - 0.5, _RADIUS * np.cos(turns), _RADIUS * np.sin(turns), 0.4 * flags]
        angles = (shares[:, self._numeric, None] * frequency + phase).astype(np.float32)
        waves = (np.cos(angles) * size).reshape(len(points), size.size)
        return Encoded(np.hstack(places), np.hstack([waves, flags]))


@dataclass(frozen=True)
class Kernel:
    """The Mahalanobis matrix is ``diag(scales²) + mixtures @ mixtures.T``."""

    encoder: Encoder
    scales: np.ndarray
    """(parameter,) correlation lengths in each range."""
    mixtures: np.ndarray
    """(linear or log parameter, oblique axis)."""
    singles: np.ndarray
    """(parameter,) the size of each one's part."""
    joint: float
    """The variance of the Matérn part."""

    @classmethod
    def usual(cls, encoder: Encoder, scale: float, single: float, joint: float) -> Kernel:
        """One that favours no parameter. The `scale` and the size of the `single` parts are shared out among them."""
        shares = np.full(len(encoder.parameters), max(len(encoder.parameters), 2) ** -0.5)
        return cls(encoder, scale * shares, np.zeros((len(encoder.lines), 0)), single * shares, joint)

    @cached_property
    def projection(self) -> np.ndarray:
        """(place, axis), whose square is the Mahalanobis matrix over places."""
        diagonal = self.scales[self.encoder.place_owner]
        projection = np.eye(len(diagonal), len(diagonal) + self.mixtures.shape[1]) * diagonal[:, None]
        projection[: len(self.mixtures), len(diagonal) :] = self.mixtures
        return projection

    @property
    def lengths(self) -> np.ndarray:
        """(parameter,) the correlation length along each, as a share of its range."""
        squares = self.scales**2
        squares[self.encoder.lines] += (self.mixtures**2).sum(1)
        return squares**-0.5

    def scaled(self, points: Encoded, dtype: type = float) -> Encoded:
        """Points in this kernel's units, for the methods below."""
        waves = points.waves * self.singles[self.encoder.wave_owner]
        return Encoded((points.places @ self.projection).astype(dtype, copy=False), waves.astype(dtype, copy=False))

    def between(self, a: Encoded, b: Encoded) -> np.ndarray:
        """(a, b) covariances of `scaled` points."""
        return self.completed(matern(a.places, b.places)[0], a, b)

    def completed(self, correlation: np.ndarray, a: Encoded, b: Encoded) -> np.ndarray:
        """`between`, from the Matérn correlations. The 1 is the doubt about f's mean."""
        covariance = a.waves @ b.waves.T
        covariance += self.joint * correlation
        covariance += 1
        return covariance

    def variance(self, points: Encoded) -> np.ndarray:
        """(point,) the diagonal of `between`."""
        return np.einsum("ij,ij->i", points.waves, points.waves) + (self.joint + 1)

    def gradient(self, points: Encoded, scaled: Encoded, weights: np.ndarray, slope: np.ndarray) -> list[np.ndarray]:
        """That of half the `weights` times the covariances, by log scales, mixtures and log singles.

        `slope` is the second result of `matern`, and is overwritten.
        """
        slope *= weights
        pull = (5 / 3 * self.joint) * (slope @ scaled.places - slope.sum(1)[:, None] * scaled.places)
        by_projection, encoder = points.places.T @ pull, self.encoder
        return [
            np.bincount(encoder.place_owner, by_projection.diagonal() * self.projection.diagonal()),
            by_projection[: len(self.mixtures), len(by_projection) :].ravel(),
            np.bincount(encoder.wave_owner, np.einsum("ij,ij->j", weights @ scaled.waves, scaled.waves)),
        ]


def matern(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Matérn 5/2 correlations between two sets of coordinates, and -6/5 of their slope by the squared distance."""
    squared = a @ (-10 * b.T)
    squared += 5 * np.einsum("ij,ij->i", a, a)[:, None]
    squared += 5 * np.einsum("ij,ij->i", b, b)
    np.clip(squared, 0, 900, out=squared)  # further out, products would be denormal numbers, which are slow
    slope = np.sqrt(squared)
    decay = np.negative(slope)
    np.exp(decay, out=decay)
    slope += 1
    slope *= decay
    decay *= 1 / 3
    squared *= decay
    squared += slope
    return squared, slope
