"""How much of a partition would survive other noise."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from .partitions import adjusted_rand, high_low, k_sets

if TYPE_CHECKING:
    from ..experiment import Experiment

DRAWS = 6
LEAST_ROWS = 8


def stabilities(experiment: Experiment, units: Sequence[str], sets: int = 0) -> dict[str, float]:
    """By partition, the mean adjusted Rand index with refits. With 0 `sets`, of high and low alone.

    It is taken over a sample of the rows and, for a large group, of its cells.
    """
    rows = np.sort(np.random.default_rng(0).permutation(len(experiment.rows))[:400])
    drawn = [draws for unit in units[:: len(units) // 16 + 1] if (draws := _refits(experiment, unit, rows)) is not None]
    if not drawn:
        return {}
    points = np.concatenate(drawn, 2)
    labels = {"high-low": [high_low(own.sum(1)) for own in points]}
    if sets:
        labels["sets"] = [k_sets(own, own.sum(1), sets) for own in points]
    return {name: float(np.mean([adjusted_rand(own[0], other) for other in own[1:]])) for name, own in labels.items()}


def _refits(experiment: Experiment, unit: str, rows: np.ndarray) -> np.ndarray | None:
    """(1 + draw, row, bin): the fitted response, then refits with the residuals' signs flipped at random."""
    sums, (cell,), metric = experiment.sums, experiment.unit_positions(unit), experiment.metric(unit)
    played, fitted = np.flatnonzero(sums.repeats[:, cell]), (metric.rates or metric).response
    if len(played) < LEAST_ROWS:
        return None
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (DRAWS, len(played), 1))
    draws = fitted[played] + signs * (sums.means(played, [cell])[0] - fitted[played])
    fit = experiment.population.regression(played, sums.repeats[played, cell]).fit(draws)
    return np.concatenate([fitted[None, rows], fit.predict(experiment.basis.feature_maps.maps, rows)])
