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
from .feature_maps import FeatureMap, FeatureMaps
from .surrogate import Surrogate

MOST_PARAMETERS_SHOWN = 40
_KEPT: WeakKeyDictionary[Stimuli, tuple[tuple, StimulusBasis]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class DisplayComponents:
    """The principal components of something that can be drawn."""

    name: str
    scores: np.ndarray
    """(row, component)."""
    patterns: np.ndarray
    """(component, ...) of unit length, shaped for drawing."""

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> DisplayComponents:
        flat = values.reshape(len(values), -1)
        scores = principal_coordinates(flat, 32)[0]
        patterns = (scores / (scores**2).sum(0)).T @ (flat - flat.mean(0))
        return cls(name, scores.astype(float), patterns.reshape(len(patterns), *values.shape[1:]).astype(float))


class StimulusBasis:
    """Everything that depends on the stimuli and the bins, and on no response."""

    def __init__(self, design: Design) -> None:
        self.design = design

    @classmethod
    def of(cls, stimuli: Stimuli, rows: Rows, bin_edges_s: np.ndarray | None) -> StimulusBasis:
        """The layout last made for these very stimuli if it suits, else a new one."""
        timed = bin_edges_s is not None and (stimuli.kind == "sound" or stimuli.features)
        key = (rows.start_s.tobytes(), rows.segmented, np.asarray(bin_edges_s).tobytes() if timed else None)
        if stimuli not in _KEPT or _KEPT[stimuli][0] != key:
            _KEPT[stimuli] = key, cls(design_of(stimuli, rows, bin_edges_s))
        return _KEPT[stimuli][1]

    @cached_property
    def feature_maps(self) -> FeatureMaps:
        return FeatureMaps(self.design)

    @cached_property
    def response_surrogate(self) -> Surrogate:
        """For predicting which responses are strong."""
        return Surrogate(self.feature_maps.general)

    @cached_property
    def variance_surrogate(self) -> Surrogate:
        """For judging what a trial would teach. Its map is never linear alone, since that would chase outliers.

        One bin says less than a whole response, and features explain less the more dimensions the stimuli have.
        """
        if self.feature_maps.saturating:
            return Surrogate(self.feature_maps.saturating, 0.15)
        spread = self.feature_maps.general.values.var(0)
        return Surrogate(
            self.feature_maps.general, float(np.clip(6 * (spread @ spread) / max(spread.sum() ** 2, 1e-30), 0.3, 1))
        )

    @cached_property
    def spaces(self) -> list[DisplayComponents]:
        """The terms in which directions are shown. The first is the stimuli as they are."""
        feature_sets = self.design.feature_sets
        if self.design.times_s is not None:
            levels = feature_sets["spectrogram"].reshape(len(self.design), len(self.design.times_s), -1).swapaxes(1, 2)
            return [DisplayComponents.of("level", levels)]
        if "pixel components" in feature_sets:
            contrast = feature_sets["gabor"].reshape(len(self.design), -1, 6, 6).mean(1)
            return [
                DisplayComponents.of("brightness", feature_sets["pixels"].reshape(-1, 16, 16)),
                DisplayComponents.of("contrast", contrast),
            ]
        return [DisplayComponents.of("features", self.design.raw)]

    @cached_property
    def shuffled(self) -> tuple[np.ndarray, dict[str, list[FeatureMap]]]:
        """Some rows and, for each parameter, their maps after that parameter alone was shuffled."""
        rng, design = np.random.default_rng(0), self.design
        rows = np.resize(rng.permutation(len(design)), 256)
        sample, others, maps = design[rows], rng.permutation(rows), {}
        for name in list(dict.fromkeys(design.parameters))[:MOST_PARAMETERS_SHOWN]:
            table = design.feature_sets["parameters"]
            table = np.where(np.array(design.parameters) == name, table[others], table[rows])
            maps[name] = self.feature_maps.transform(
                replace(sample, feature_sets={**sample.feature_sets, "parameters": table})
            )
        return rows, maps

    @cached_property
    def raw_embedding(self) -> Embedding:
        """Of the thesis's own features."""
        return embed(self.design.raw.astype(float))
