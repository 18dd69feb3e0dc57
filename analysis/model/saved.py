"""Cells' metrics in a file of plain arrays, from which new stimuli can be placed without the trials."""

from __future__ import annotations

import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.files.saving import atomic
from ...acquisition.stimuli import Stimuli
from ..features import storage
from . import parametric
from .base import ResponseModel
from .metric import Placement
from .predicting import points_of
from .predictor import Predictor
from .regression import Weights
from .stimulus_basis import BasisTransform

FILE = "metrics.npz"


class SavedMetrics:
    """The metrics of some cells, each from its own trials alone. Make it with `read`, or `Experiment.saved_metrics`.

    Attributes
    ----------
    units : tuple of str
    """

    def __init__(self, transform: BasisTransform, placements: Mapping[str, Placement], window_s: float) -> None:
        self.units, self._transform, self._placements, self._window_s = (
            tuple(placements),
            transform,
            placements,
            window_s,
        )

    @classmethod
    def of(cls, model: ResponseModel, cells: Iterable[int]) -> SavedMetrics:
        """Of those cells that have trials."""
        cells = list(cells)
        placements = {
            model.data.units[cell]: metric.placement
            for cell, metric in zip(cells, model.alone.metrics(cells), strict=True)
            if len(metric.posterior.rows)
        }
        return cls.of_placements(model, placements)

    @classmethod
    def of_placements(cls, model: ResponseModel, placements: Mapping[str, Placement]) -> SavedMetrics:
        """From those that the `model`'s metrics gave, by unit."""
        edges_s = model.data.sums.edges_s
        return cls(model.basis.fitted_transform, placements, 1.0 if edges_s is None else edges_s[-1] - edges_s[0])

    @classmethod
    def read(cls, path: Path | str) -> SavedMetrics:
        """Open what `write` wrote, such as a report's metrics.npz. Nothing in it is unpickled or run.

        Parameters
        ----------
        path : path
        """
        try:
            with np.load(path, allow_pickle=False) as file:
                arrays = dict(file)
        except (OSError, ValueError, TypeError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} cannot be read ({error}). Give the {FILE} of a report.") from error
        placements, window_s = storage.from_arrays(
            arrays, "metrics", (Placement, Predictor, Weights, *parametric.STORED)
        )
        return cls(BasisTransform.from_arrays(arrays), placements, window_s)

    def write(self, path: Path | str) -> None:
        """Save as an NPZ file.

        Parameters
        ----------
        path : path
        """
        arrays = self._transform.to_arrays() | storage.to_arrays((self._placements, self._window_s), "metrics")
        with atomic(Path(path)) as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def coordinates(self, unit: str, stimuli: Stimuli) -> np.ndarray:
        """Place stimuli in a cell's metric, as if none had been played.

        Parameters
        ----------
        unit : str
        stimuli : Stimuli
            Of the experiment's kind, with the same parameters and given features.

        Returns
        -------
        array, shape (row, dimension)
            A row for each stimulus or, where sounds were cut up, each segment. Squared distances are on χ²'s scale.
        """
        rows, maps = self._transform.transform(stimuli)
        return self._placement(unit).coordinates(maps, self._points(stimuli)[rows.stimulus])

    def responses(self, unit: str, stimuli: Stimuli) -> np.ndarray:
        """The expected responses, in spikes/s over the window or as amplitudes. The arguments are as for `coordinates`.

        Returns
        -------
        array, shape (row,)
        """
        rows, maps = self._transform.transform(stimuli)
        return self._placement(unit).counts(maps, self._points(stimuli)[rows.stimulus]).sum(1) / self._window_s

    def _points(self, stimuli: Stimuli) -> np.ndarray:
        return points_of(self._transform.features.parameters.parameters, stimuli)

    def _placement(self, unit: str) -> Placement:
        if unit not in self._placements:
            raise InputError(f"There is no metric of {unit!r}. Use one of: {some(self.units, 6)}.")
        return self._placements[unit]
