"""Fits to a part of the data, for judging the model on the rest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..responses.sums import Sums
from .base import ResponseModel
from .fitting import for_distance
from .metric import Metric
from .population import Population


class Refits:
    """Fits cells to some `trials`, given as a mask over all of them. No cell borrows from another."""

    def __init__(self, model: ResponseModel, trials: np.ndarray) -> None:
        data = model.data
        self._model, self._trials, self._sums = model, trials, data.sums
        if not trials.all():
            self._sums = Sums(data.rows, data.sums.edges_s, len(data.units))
            for position in set(np.flatnonzero(trials).tolist()) - data.excluded_trials:
                data.add_to(self._sums, data.trials[position])
            self._sums.signed[:] = data.sums.signed[: len(self._sums.signed)]

    def predict(
        self, cells: Sequence[int], rows: np.ndarray, usable: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For `rows`: the (cell, row, bin) mean rooted responses, and the (cell, row, dimension) coordinates.

        Only the responses to the rows marked `usable` are looked at.
        """
        data, basis, responses, points = self._model.data, self._model.basis, {}, {}
        population = Population(basis.feature_maps, self._sums, data.units, [], None, usable)
        for alike, maps, fit in population.fits(cells):
            responses |= zip(alike, fit.predict(maps, rows), strict=True)
            for position, cell in enumerate(alike if data.settings.distance != "chi2" else ()):
                seen, trial = data.responses(data.units[cell]), data.unit_trials(data.units[cell]).trial
                kept = np.repeat(self._trials[trial], np.bincount(data.rows.stimulus)[data.played()[trial]])
                seen = seen.only(kept if usable is None else kept & usable[seen.rows[seen.row]])
                rates = Metric.of(maps, fit.of(np.array([position])))
                points[cell] = (
                    for_distance(data.settings.distance, seen, rates) if len(seen.rows) else rates
                ).response[rows]
        points = [(points or responses)[cell] for cell in cells]
        width = max(cell.shape[1] for cell in points)
        padded = [
            np.pad(cell, ((0, 0), (0, width - cell.shape[1]))) if cell.shape[1] < width else cell for cell in points
        ]
        return np.stack([responses[cell] for cell in cells]), np.stack(padded)
