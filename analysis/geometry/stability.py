"""How much of a partition would survive other noise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..model.base import ResponseModel
from .partitions import adjusted_rand, high_low, k_sets

DRAWS = 6
LEAST_ROWS = 8


def stabilities(model: ResponseModel, cells: Sequence[int], sets: int = 0) -> dict[str, float]:
    """By partition, the mean adjusted Rand index with refits. With 0 `sets`, of high and low alone.

    It is taken over a sample of the rows and, for a large group, of its cells.
    """
    rows = np.sort(np.random.default_rng(0).permutation(len(model.data.rows))[:400])
    drawn = [draws for cell in cells[:: len(cells) // 16 + 1] if (draws := _refits(model, cell, rows)) is not None]
    if not drawn:
        return {}
    points = np.concatenate(drawn, 2)
    labels = {"high-low": [high_low(draw.sum(1)) for draw in points]}
    if sets:
        labels["sets"] = [k_sets(draw, draw.sum(1), sets) for draw in points]
    return {
        name: float(np.mean([adjusted_rand(found[0], other) for other in found[1:]])) for name, found in labels.items()
    }


def _refits(model: ResponseModel, cell: int, rows: np.ndarray) -> np.ndarray | None:
    """(1 + draw, row, bin): the fitted response, then refits with the residuals' signs flipped at random."""
    sums, (metric,) = model.data.sums, model.metrics([cell])
    played, fitted = np.flatnonzero(sums.repeats[:, cell]), metric.response
    if len(played) < LEAST_ROWS:
        return None
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (DRAWS, len(played), 1))
    draws = fitted[played] + signs * (sums.means(played, [cell])[0] - fitted[played])
    fit = model.regression(played, sums.repeats[played, cell]).fit(draws)
    return np.concatenate([fitted[None, rows], fit.predict(model.basis.feature_maps.maps, rows)])
