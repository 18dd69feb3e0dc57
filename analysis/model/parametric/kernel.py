"""The prior covariance of the latent tuning: a Matérn function of a Mahalanobis distance, plus one for each parameter.

The parts for single parameters let tuning that is a product of factors be learned one factor at a time.
"""

from __future__ import annotations

from collections.abc import Sequence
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


class Encoder:
    """Turns shares into coordinates: a line, a circle or a simplex for each parameter.

    `absent` says which parameters are NaN for some stimuli. Being absent is then a value of its own.
    """

    def __init__(self, parameters: Sequence[Parameter], absent: np.ndarray | None = None) -> None:
        self.parameters = tuple(parameters)
        self.lines = np.flatnonzero([not p.levels and p.scale != "circular" for p in parameters])
        self.circles = np.flatnonzero([p.scale == "circular" for p in parameters])
        self.categories = [position for position, p in enumerate(parameters) if p.levels]
        self._absent = np.flatnonzero([] if absent is None else absent)
        self._numeric = np.r_[self.lines, self.circles]
        levels = [position for position in self.categories for _ in parameters[position].levels]
        self.place_owner = np.r_[self._numeric, self.circles, levels, self._absent].astype(int)
        """(place,) the parameter of each coordinate. The lines come first."""
        self.wave_owner = np.r_[np.repeat(self._numeric, priors.WAVES), levels, self._absent].astype(int)
        self.mixtures = min(priors.MIXTURES, max(len(self.lines) - 1, 0))
        circular, order = (np.arange(len(self._numeric)) >= len(self.lines))[:, None], np.arange(1, priors.WAVES + 1)
        self._frequency = np.where(circular, 2 * np.pi * ((order + 1) // 2), np.pi * order / (1 + 2 * _MARGIN))
        self._phase = np.where(circular, order % 2 * np.pi / 2, self._frequency * _MARGIN)
        size = (1 + (self._frequency / (priors.WAVE_CORNER * (1 + 0.5 * circular))) ** 2) ** -1.5
        self._size = size / np.sqrt((size**2).sum(1, keepdims=True) / 2)

    def __call__(self, points: np.ndarray) -> Encoded:
        missing = np.isnan(points)
        shares = np.where(missing, 0.5, points)
        turns = 2 * np.pi * shares[:, self.circles]
        flags = []
        for position in self.categories:
            count = len(self.parameters[position].levels)
            flags.append(np.floor(points[:, position, None] * count) == np.arange(count))
        flags = np.hstack([*flags, missing[:, self._absent]])
        places = [shares[:, self.lines] - 0.5, _RADIUS * np.cos(turns), _RADIUS * np.sin(turns), 0.4 * flags]
        angles = (shares[:, self._numeric, None] * self._frequency + self._phase).astype(np.float32)
        waves = (np.cos(angles) * self._size).reshape(len(points), self._size.size)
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
