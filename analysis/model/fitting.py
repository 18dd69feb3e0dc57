"""Solving cells' metrics, for any response distance."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ..embedding import coordinates_of
from ..responses.cell import CellResponses
from ..responses.data import ResponseData
from ..responses.distances import as_squared, raw_distances
from ..responses.sums import Sums, expected_count
from .feature_maps import FeatureMap
from .metric import Metric
from .population import Population
from .regression import Fit, Regression
from .stimulus_basis import StimulusBasis

DIMENSIONS = 12
"""How many dimensions of a response distance other than χ² are learned."""
_MOST_KEPT = 20_000_000
"""Solved metrics are forgotten once their responses are more numbers than this."""


class FeatureModel:
    """Regresses responses on the feature maps. It keeps to the rows that had been played when it first fitted."""

    def __init__(self, data: ResponseData, basis: StimulusBasis) -> None:
        self.data, self.basis, self.revision = data, basis, data.revision
        self._metrics: dict[int, Metric] = {}

    @cached_property
    def population(self) -> Population:
        return self.population_of(self.data.sums)

    def population_of(self, sums: Sums, usable: np.ndarray | None = None) -> Population:
        data, basis = self.data, self.basis
        return Population(basis.feature_maps, sums, data.units, data.unit_positions(), basis.design.earlier, usable)

    def prepare(self, cell: int, progress: Progress = no_progress) -> None:
        self.population.prepare(cell, progress)

    def metrics(self, cells: Sequence[int]) -> list[Metric]:
        if wanted := [cell for cell in cells if cell not in self._metrics]:
            if len(self._metrics) * len(self.data.rows) * self.data.sums.bins > _MOST_KEPT:
                self._metrics = {cell: self._metrics[cell] for cell in cells if cell in self._metrics}
            self._metrics |= self._solved(wanted)
        return [self._metrics[cell] for cell in cells]

    def _solved(self, cells: Sequence[int]) -> Iterator[tuple[int, Metric]]:
        data, distance = self.data, self.data.settings.distance
        for alike, maps, fit in self.population.fits(cells):
            for position, (cell, response) in enumerate(zip(alike, fit.predict(maps), strict=True)):
                rates = Metric(maps, fit.of(np.array([position])), response)
                if start := self.population.start(cell):
                    yield cell, Metric.of(*start, rates=rates)
                elif distance != "chi2":
                    yield cell, for_distance(distance, data.responses(data.units[cell]), rates)
                else:
                    counts = not (data.sums.signed[cell] or data.sums.fractional[cell])
                    yield cell, on_chi_square_scale(rates) if counts else rates


def on_chi_square_scale(metric: Metric) -> Metric:
    """χ² is close to the squared distance between roots of means; at low counts, means of roots lie nearer."""
    sample = metric.response[:: len(metric.response) // 200 + 1]
    spread = sample.var(0).sum()
    return replace(
        metric, scale=float(np.sqrt(np.sqrt(expected_count(sample)).var(0).sum() / spread)) if spread > 1e-20 else 1
    )


def for_distance(distance: str, responses: CellResponses, rates: Metric) -> Metric:
    """The metric for another response distance, given the fit of the cell's rates."""
    measured = as_squared(distance, raw_distances(distance, responses))
    maps, fit = regress_distances(measured, responses.rows, responses.repeats, rates)
    return Metric.of(maps, fit, rates)


def regress_distances(
    measured: np.ndarray, rows: np.ndarray, repeats: np.ndarray, rates: Metric
) -> tuple[list[FeatureMap], Fit]:
    """Squared distances between the played `rows` enter through their classical scaling."""
    maps = distance_maps(rates.maps, rates.response, rates)
    points = coordinates_of(measured, DIMENSIONS)
    points = points if points.shape[1] else np.zeros((len(rows), 1))
    return maps, Regression(maps, rows, repeats).fit(points[None], smooth=False)


def distance_maps(maps: Sequence[FeatureMap], response: np.ndarray, rates: Metric) -> list[FeatureMap]:
    """Tied maps know only of bins, so for other distances they enter through the `response` that `rates` predicts."""
    spread = np.sqrt(rates.coordinates.var(0).sum()) / rates.scale
    predicted = FeatureMap("predicted response", (response - rates.response.mean(0)) / (spread or np.inf))
    return [
        *(feature_map for feature_map in maps if not feature_map.tied and feature_map.name != "population"),
        predicted,
    ]
