"""The features of a set of model rows, in every view that a model may use."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..acquisition import InputError


@dataclass(frozen=True, eq=False)
class Design:
    """Stands where scikit-learn takes X. Index it with rows, as an array."""

    views: Mapping[str, np.ndarray]
    """(row, feature) for each feature set. The first is the thesis's own: cepstrum, pixel components or parameters."""
    lagged: np.ndarray | None = None
    """(row, bin, feature) for sounds: the spectrogram that leads up to each response bin."""

    @classmethod
    def of(cls, x: Design | np.ndarray) -> Design:
        """A design as it is, or a plain (row, feature) array as one with a single view."""
        if isinstance(x, Design):
            return x
        x = np.asarray(x, float)
        if x.ndim != 2 or not np.isfinite(x).all():
            raise InputError(f"Features must be finite numbers shaped (stimulus, feature); these are shaped {x.shape}.")
        return cls({"features": x})

    @property
    def raw(self) -> np.ndarray:
        """(row, feature) the thesis's own features."""
        return next(iter(self.views.values()))

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, rows: np.ndarray | slice) -> Design:
        views = {name: view[rows] for name, view in self.views.items()}
        return Design(views, None if self.lagged is None else self.lagged[rows])
