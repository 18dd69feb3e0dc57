"""What guidance, scoring and snapshots need of a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ...acquisition.space import Parameter
from ..responses.data import ResponseData
from .metric import Metric
from .stimulus_basis import StimulusBasis


class ResponseModel(Protocol):
    """The cells' responses as a function of the stimulus, at one revision of the data. Cells are units' positions."""

    data: ResponseData
    basis: StimulusBasis
    revision: int

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """Those that each cell's Gaussian process is fitted over. There may be none."""
        ...

    @property
    def points(self) -> np.ndarray:
        """(row, parameter) as shares of their ranges."""
        ...

    @property
    def alone(self) -> ResponseModel:
        """The same model without borrowing. Verdicts, effects and comparisons between cells rest on this."""
        ...

    def metrics(self, cells: Sequence[int]) -> list[Metric]:
        """Each cell's metric, solved when it is first asked for."""
        ...

    def forget(self, cells: Sequence[int]) -> None:
        """Free the memory of some cells' metrics."""
        ...

    def prepare(self, cell: int, progress: Progress = no_progress) -> None:
        """Do the work that a cell shares with all that saw the same trials."""
        ...

    def limited(
        self, trials: np.ndarray | None = None, rows: np.ndarray | None = None, quick: bool = False
    ) -> ResponseModel:
        """The model of only some trials or rows, given as masks. It never borrows, and excluded trials stay out.

        A `quick` one searches less for the matrix over the parameters.
        """
        ...

    def regressed(self, cells: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """(cell, row, bin) mean roots from the regression alone, all at once, for cells that saw the same trials."""
        ...


class Modelled(Protocol):
    """Anything that has data and a model of them, as an `Experiment` does."""

    @property
    def data(self) -> ResponseData: ...

    @property
    def model(self) -> ResponseModel: ...
