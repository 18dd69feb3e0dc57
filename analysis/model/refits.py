"""Fits to a part of the data, for judging the model on the rest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .base import ResponseModel


class Refits:
    """Fits cells to some `trials`, given as a mask over all of them. No cell borrows from another."""

    def __init__(self, model: ResponseModel, trials: np.ndarray) -> None:
        self._model = model.limited(trials)

    def regressed(
        self, cells: Sequence[int], rows: np.ndarray, usable: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `predict`, for cells that saw the same trials, but from the regression alone, which is far quicker."""
        if self._model.data.settings.distance != "chi2":
            return self.predict(cells, rows, usable)
        return (responses := self._model.limited(rows=usable).regressed(cells, rows)), responses

    def predict(
        self, cells: Sequence[int], rows: np.ndarray, usable: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For `rows`: the (cell, row, bin) mean rooted responses, and the (cell, row, dimension) coordinates.

        Only the responses to the rows marked `usable` are looked at.
        """
        metrics = self._model.limited(rows=usable, quick=True).metrics(cells)
        responses, points = zip(*(metric.at(rows) for metric in metrics), strict=True)
        width = max(cell.shape[1] for cell in points)
        padded = [
            np.pad(cell, ((0, 0), (0, width - cell.shape[1]))) if cell.shape[1] < width else cell for cell in points
        ]
        return np.stack(responses), np.stack(padded)
