"""The features of a set of model rows, in every view that a model may use."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.space import Parameter


@dataclass(frozen=True, eq=False)
class Design:
    """Stands where scikit-learn takes X. Index it with rows, as an array."""

    feature_sets: Mapping[str, np.ndarray]
    """(row, feature) for each feature set. The first is the thesis's own: cepstrum, pixel components or parameters."""
    cues: np.ndarray | None = None
    """(row, bin, cue, lag, band) for sounds: what leads up to each response bin. The first cue is the level."""
    parameters: tuple[str, ...] = ()
    """The parameter behind each column of the "parameters" view."""
    times_s: np.ndarray | None = None
    frequencies_hz: np.ndarray | None = None
    """The axes of the "spectrogram" view, whose features are (time, frequency)."""
    earlier: np.ndarray | None = None
    """What the cells of an earlier experiment would do: (row, bin, cell) where there are cues, else (row, column)."""
    ranges: tuple[Parameter, ...] = ()
    shares: np.ndarray | None = None
    """(row, parameter) where each row lies in those `ranges`."""

    @classmethod
    def of(cls, x: Design | np.ndarray) -> Design:
        """A design as it is, or a plain (row, feature) array as one whose columns are parameters."""
        if isinstance(x, Design):
            return x
        x = np.asarray(x, float)
        if x.ndim != 2 or not np.isfinite(x).all():
            raise InputError(f"Features must be finite numbers shaped (stimulus, feature); these are shaped {x.shape}.")
        return cls({"parameters": x}, parameters=tuple(f"x{column}" for column in range(x.shape[1])))

    @property
    def raw(self) -> np.ndarray:
        """(row, feature) the thesis's own features."""
        return next(iter(self.feature_sets.values()))

    @property
    def lagged(self) -> np.ndarray | None:
        """(row, bin, feature) for sounds: the spectrogram that leads up to each response bin."""
        return None if self.cues is None else self.cues[:, :, 0].reshape(*self.cues.shape[:2], -1)

    def __len__(self) -> int:
        return len(self.raw)

    def __getitem__(self, rows: np.ndarray | slice) -> Design:
        feature_sets = {name: values[rows] for name, values in self.feature_sets.items()}
        cues, earlier, shares = (
            None if part is None else part[rows] for part in (self.cues, self.earlier, self.shares)
        )
        return replace(self, feature_sets=feature_sets, cues=cues, earlier=earlier, shares=shares)

    def followed_by(self, more: Design, join: Callable[[object, np.ndarray, np.ndarray], np.ndarray]) -> Design:
        """These rows and then `more`. `join` is given a key for each array, and its two parts."""
        sets = {
            name: join(("set", name), values, more.feature_sets[name]) for name, values in self.feature_sets.items()
        }
        cues = None if self.cues is None or more.cues is None else join("cues", self.cues, more.cues)
        lent = None if self.earlier is None or more.earlier is None else join("earlier", self.earlier, more.earlier)
        shares = None if self.shares is None or more.shares is None else join("shares", self.shares, more.shares)
        return replace(self, feature_sets=sets, cues=cues, earlier=lent, shares=shares)
