"""The rows, features and maps of a stimulus set, computed once for each window."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ...acquisition.stimuli import Stimuli
from ..embedding import embed, principal_coordinates
from ..features import design_of
from ..features.design import Design
from ..snapshot import Embedding, Rows
from .feature_maps import Bank, Map
from .surrogate import Sketch

MOST_PARAMETERS_SHOWN = 40
_KEPT: WeakKeyDictionary[Stimuli, tuple[tuple, Layout]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Space:
    """The principal components of something that can be drawn."""

    name: str
    scores: np.ndarray
    """(row, component)."""
    patterns: np.ndarray
    """(component, ...) of unit length, shaped for drawing."""

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> Space:
        flat = values.reshape(len(values), -1)
        scores = principal_coordinates(flat, 32)[0]
        patterns = (scores / (scores**2).sum(0)).T @ (flat - flat.mean(0))
        return cls(name, scores.astype(float), patterns.reshape(len(patterns), *values.shape[1:]).astype(float))


class Layout:
    """Everything that depends on the stimuli and the bins, and on no response."""

    def __init__(self, design: Design) -> None:
        self.design = design

    @classmethod
    def of(cls, stimuli: Stimuli, rows: Rows, bin_edges_s: np.ndarray | None) -> Layout:
        """The layout last made for these very stimuli if it suits, else a new one."""
        timed = bin_edges_s is not None and (stimuli.kind == "sound" or stimuli.features)
        key = (rows.start_s.tobytes(), rows.segmented, np.asarray(bin_edges_s).tobytes() if timed else None)
        if stimuli not in _KEPT or _KEPT[stimuli][0] != key:
            _KEPT[stimuli] = key, cls(design_of(stimuli, rows, bin_edges_s))
        return _KEPT[stimuli][1]

    @cached_property
    def bank(self) -> Bank:
        return Bank(self.design)

    @cached_property
    def sketch(self) -> Sketch:
        """For predicting which responses are strong."""
        return Sketch(self.bank.general)

    @cached_property
    def survey(self) -> Sketch:
        """For judging what a trial would teach. Its map is never linear alone, since that would chase outliers.

        One bin says less than a whole response, and features explain less the more dimensions the stimuli have.
        """
        if self.bank.saturating:
            return Sketch(self.bank.saturating, 0.15)
        spread = self.bank.general.values.var(0)
        return Sketch(self.bank.general, float(np.clip(6 * (spread @ spread) / max(spread.sum() ** 2, 1e-30), 0.3, 1)))

    @cached_property
    def spaces(self) -> list[Space]:
        """The terms in which directions are shown. The first is the stimuli as they are."""
        views = self.design.views
        if self.design.times_s is not None:
            levels = views["spectrogram"].reshape(len(self.design), len(self.design.times_s), -1).swapaxes(1, 2)
            return [Space.of("level", levels)]
        if "pixel components" in views:
            contrast = views["gabor"].reshape(len(self.design), -1, 6, 6).mean(1)
            return [Space.of("brightness", views["pixels"].reshape(-1, 16, 16)), Space.of("contrast", contrast)]
        return [Space.of("features", self.design.raw)]

    @cached_property
    def shuffled(self) -> tuple[np.ndarray, dict[str, list[Map]]]:
        """Some rows and, for each parameter, their maps after that parameter alone was shuffled."""
        rng, design = np.random.default_rng(0), self.design
        rows = np.resize(rng.permutation(len(design)), 256)
        sample, others, maps = design[rows], rng.permutation(rows), {}
        for name in list(dict.fromkeys(design.parameters))[:MOST_PARAMETERS_SHOWN]:
            table = design.views["parameters"]
            table = np.where(np.array(design.parameters) == name, table[others], table[rows])
            maps[name] = self.bank.transform(replace(sample, views={**sample.views, "parameters": table}))
        return rows, maps

    @cached_property
    def raw_embedding(self) -> Embedding:
        """Of the thesis's own features."""
        return embed(self.design.raw.astype(float))
