"""What guidance, scoring and snapshots need of a model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ..responses.data import ResponseData
from ..responses.sums import Sums
from .metric import Metric
from .population import Population
from .stimulus_basis import StimulusBasis


class ResponseModel(Protocol):
    """The cells' responses as a function of the stimulus, at one revision of the data. Cells are units' positions."""

    data: ResponseData
    basis: StimulusBasis
    revision: int

    @cached_property
    def population(self) -> Population:
        """What fits cells to all the trials."""
        ...

    def metrics(self, cells: Sequence[int]) -> list[Metric]:
        """Each cell's metric, solved when it is first asked for."""
        ...

    def prepare(self, cell: int, progress: Progress = no_progress) -> None:
        """Do the work that a cell shares with all that saw the same trials."""
        ...

    def population_of(self, sums: Sums, usable: np.ndarray | None = None) -> Population:
        """What fits cells to other `sums`, looking only at the `usable` rows."""
        ...


class Modelled(Protocol):
    """Anything that has data and a model of them, as an `Experiment` does."""

    @property
    def data(self) -> ResponseData: ...

    @property
    def model(self) -> ResponseModel: ...
