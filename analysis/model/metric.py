"""A cell's learned metric, and what places new stimuli in it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..embedding import coordinates_of
from .feature_maps import FeatureMap
from .observed import as_roots
from .posterior import Posterior
from .predictor import Predictor
from .regression import Fit, Regression, Weights, apply

DIMENSIONS = 12
"""How many dimensions of a response distance other than χ² are learned."""


@dataclass(frozen=True, eq=False)
class Placement:
    """From the maps and parameters of any stimuli to their coordinates in a cell's metric. It can be saved."""

    weights: Weights
    predictor: Predictor
    scale: float
    centre: np.ndarray
    """(dimension,) taken off after scaling."""
    distance_weights: Weights | None = None
    """For a response distance other than χ²: on the untied maps, and then on the predicted response."""
    response_centre: np.ndarray | None = None
    response_spread: float = 1.0

    def counts(self, maps: Sequence[FeatureMap], points: np.ndarray) -> np.ndarray:
        """(row, bin) the expected responses."""
        return self.predictor.counts(self.weights.predict(maps)[0], points)

    def coordinates(self, maps: Sequence[FeatureMap], points: np.ndarray) -> np.ndarray:
        """(row, dimension)."""
        if self.distance_weights is None or self.response_centre is None:
            return as_roots(self.predictor.kind, self.counts(maps, points)) * self.scale - self.centre
        maps = _distance_maps(maps, (self.weights.predict(maps)[0] - self.response_centre) / self.response_spread)
        return self.distance_weights.predict(maps)[0] - self.centre


class Metric:
    """d(x, y) = (φx − φy)ᵀ A (φx − φy), with A = WWᵀ, so A is positive semi-definite by construction.

    It is the distance between posterior mean responses, on the scale of χ². Each part is computed when needed.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior

    @property
    def maps(self) -> Sequence[FeatureMap]:
        return self.posterior.inputs.maps

    @property
    def fit(self) -> Fit:
        """The regression of the coordinates on the `maps`."""
        return self.posterior.fit

    @property
    def response(self) -> np.ndarray:
        """(row, bin) the cell's mean root, or its signed amplitude."""
        return self.posterior.roots

    @cached_property
    def scale(self) -> float:
        """χ² is close to the squared distance between roots of means; at low counts, means of roots lie nearer."""
        observed = self.posterior.observed
        if observed.kind != "counts" or len(observed.rows) < 2:
            return 1.0
        step = len(observed.rows) // 200 + 1
        spread, counts = self.fit.held_out[0, ::step].clip(0).var(0).sum(), self.posterior.regressed_counts[::step]
        return float(np.sqrt(np.sqrt(counts).var(0).sum() / spread)) if spread > 1e-20 else 1.0

    @cached_property
    def coordinates(self) -> np.ndarray:
        """(row, dimension) whose squared Euclidean distances are the learned ones: φW, centred."""
        points = self._points - self._points[0]  # what is the same for all rows stays exactly 0
        return points - np.ones(len(points)) @ points / len(points)

    def at(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `response` of a few rows and their coordinates, not centred, without computing those of the pool."""
        return (roots := self.posterior.roots_of(rows)), roots * self.scale

    @cached_property
    def scatter(self) -> np.ndarray:
        """(row,) the expected squared distance of a row's true place from its `coordinates`."""
        return self.posterior.root_variance * self.scale**2

    @property
    def placement(self) -> Placement:
        """What places stimuli that are not in the pool. It needs a fit that did not borrow."""
        return Placement(self.fit.only_weights(), self.posterior.predictor, self.scale, self._points.mean(0))

    @property
    def features(self) -> np.ndarray:
        """φ, (row, feature): the maps that the cell gave any weight, side by side, and then a column a dimension.

        Those last hold what is not linear in the maps: above all, each played stimulus's own part.
        """
        linear = [self.maps[k].values.reshape(len(self._points), -1) for k in self.fit.weights]
        rest = self.coordinates - self.fit.predict(self.maps)[0] * self.scale
        return np.hstack([*linear, rest - rest.mean(0)])

    @property
    def weights(self) -> np.ndarray:
        """W, (feature, dimension). A tied filter stands once for each bin."""
        each = np.eye(self._points.shape[1])
        blocks = [np.kron(each, w[0][:, None]) if w.ndim == 2 else w[0] for w in self.fit.weights.values()]
        return np.vstack([*(block * self.scale for block in blocks), each])

    @property
    def matrix(self) -> np.ndarray:
        """A, (feature, feature)."""
        return (weights := self.weights) @ weights.T

    @property
    def axes(self) -> tuple[np.ndarray, np.ndarray]:
        """A's non-zero eigenvalues, descending, and its eigenvectors as the columns of a (feature, axis) array."""
        vectors, singular, _ = np.linalg.svd(self.weights, full_matrices=False)
        kept = singular > 1e-8 * singular.max(initial=0)
        return singular[kept] ** 2, vectors[:, kept]

    @cached_property
    def shares(self) -> dict[str, float]:
        """Each feature set's share of the variance that the features explain."""
        shares: dict[str, float] = {}
        for position, weights in self.fit.weights.items():
            name, part = self.maps[position].name, apply(self.maps[position].values, weights)[0]
            shares[name] = shares.get(name, 0) + max(float(np.vdot(part, self.coordinates)), 0)
        return {name: share / sum(shares.values()) for name, share in shares.items() if share}

    @cached_property
    def _points(self) -> np.ndarray:
        return self.posterior.roots * self.scale


class _Regressed(Metric):
    """A metric whose dimensions are not response bins, and so need no scale."""

    @cached_property
    def scale(self) -> float:
        return 1.0

    def at(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.posterior.roots_of(rows), self._points[rows]


class DistanceMetric(_Regressed):
    """For another response distance. `measured` gives its squares between the played rows, which are scaled to points.

    A played row is drawn towards its measured point as far as its own trials are trusted for its rates.
    """

    def __init__(self, posterior: Posterior, measured: Callable[[], np.ndarray]) -> None:
        self.posterior, self._measured = posterior, measured

    @cached_property
    def _regressed(self) -> tuple[np.ndarray, float, np.ndarray]:
        response = self.posterior.fit.predict(self.posterior.inputs.maps)[0]
        return response.mean(0), float(np.sqrt(response.var(0).sum())) or 1e300, response

    @cached_property
    def _solved(self) -> tuple[list[FeatureMap], Fit, np.ndarray]:
        posterior, (centre, spread, response) = self.posterior, self._regressed
        maps = _distance_maps(posterior.inputs.maps, (response - centre) / spread)
        points = coordinates_of(self._measured(), DIMENSIONS)
        points = points if points.shape[1] else np.zeros((len(posterior.rows), 1))
        return maps, Regression(maps, posterior.rows, posterior.repeats).fit(points[None], smooth=False), points

    @property
    def maps(self) -> Sequence[FeatureMap]:
        return self._solved[0]

    @property
    def fit(self) -> Fit:
        return self._solved[1]

    @cached_property
    def scatter(self) -> np.ndarray:
        rates = self.posterior
        return rates.root_variance * (self._points.var(0).sum() / (rates.roots.var(0).sum() + 1e-300))

    @property
    def placement(self) -> Placement:
        rates, centre = self.posterior, self._points.mean(0)
        return Placement(
            rates.fit.only_weights(), rates.predictor, 1, centre, self.fit.only_weights(), *self._regressed[:2]
        )

    @cached_property
    def _points(self) -> np.ndarray:
        maps, fit, measured = self._solved
        points, held_out = fit.predict(maps)[0], fit.held_out[0]
        points[self.posterior.rows] = held_out + self.posterior.trust[:, None] * (measured - held_out)
        return points


class StartingMetric(_Regressed):
    """The population's coordinates, for a cell that has seen too few rows to have its own."""

    def __init__(self, posterior: Posterior, start: FeatureMap) -> None:
        self.posterior, self._start = posterior, start

    @property
    def maps(self) -> Sequence[FeatureMap]:
        return [self._start]

    @property
    def fit(self) -> Fit:
        return Fit.identity(self._start.values.shape[1])

    @cached_property
    def scatter(self) -> np.ndarray:
        return np.full(len(self._points), np.inf)

    @cached_property
    def _points(self) -> np.ndarray:
        return self._start.values.astype(float)


def _distance_maps(maps: Sequence[FeatureMap], response: np.ndarray) -> list[FeatureMap]:
    """Tied maps know only of bins, so for other distances they enter through the `response` that they predict."""
    untied = [feature_map for feature_map in maps if not feature_map.tied and feature_map.name != "population"]
    return [*untied, FeatureMap("predicted response", response)]
