"""What every kind of feature offers: it is fitted to some stimuli once, and then describes any others."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from ...acquisition.stimuli import Stimuli
from ...acquisition.trials import Span
from .rows import Rows

CUES = "\0cues"
"""The key under which an extractor gives `Design.cues`. No feature set can have it as its name."""


@dataclass(frozen=True, eq=False)
class Timing:
    """Which part of a stimulus that runs in time belongs to a row. Times are from the row's start."""

    span_s: Span
    """What the row's own features cover."""
    bin_edges_s: np.ndarray | None
    """The response bins; None for amplitudes."""


class FeatureExtractor(Protocol):
    """A frozen dataclass of arrays, numbers and text, so that `storage` can save it.

    A row's features depend on that row and on what was fitted, and never on the rows transformed with it.
    """

    @classmethod
    def fit(cls, stimuli: Stimuli, rows: Rows, timing: Timing) -> Self:
        """Learn the scales, ranges and components of described stimuli."""
        ...

    def transform(self, stimuli: Stimuli, rows: Rows, timing: Timing) -> dict[str, np.ndarray]:
        """(row, ...) for each feature set."""
        ...

    def covers(self, stimuli: Stimuli) -> bool:
        """Whether `transform` keeps what tells these stimuli apart. If not, a pool that they join is fitted anew."""
        ...
