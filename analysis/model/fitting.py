"""Solving cells' metrics, for any response distance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..embedding import coordinates_of
from ..responses.cell import CellResponses
from ..responses.distances import as_squared, raw_distances
from ..responses.sums import expected_count
from .feature_maps import FeatureMap
from .metric import Metric
from .regression import Fit, Regression

if TYPE_CHECKING:
    from ..experiment import Experiment

DIMENSIONS = 12
"""How many dimensions of a response distance other than χ² are learned."""


def learn(experiment: Experiment, cells: Sequence[int]) -> dict[int, Metric]:
    """The metrics of some cells, from all the experiment's trials."""
    metrics, sums, distance = {}, experiment.sums, experiment.settings.distance
    for alike, maps, fit in experiment.population.fits(cells):
        for position, (cell, response) in enumerate(zip(alike, fit.predict(maps), strict=True)):
            own = Metric(maps, fit.of(np.array([position])), response)
            if start := experiment.population.start(cell):
                metrics[cell] = Metric.of(*start, rates=own)
            elif distance != "chi2":
                metrics[cell] = for_distance(distance, experiment.responses(experiment.units[cell]), own)
            else:
                counts = not (sums.signed[cell] or sums.fractional[cell])
                metrics[cell] = on_chi_square_scale(own) if counts else own
    return metrics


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
    return [*(own for own in maps if not own.tied and own.name != "population"), predicted]
