"""The features and maps of a pool of stimuli: fitted once, and then extended as the pool grows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.space import Parameter, WithBlank
from ...acquisition.stimuli import Stimuli
from ..embedding import embed
from ..features import describe, joined, rows_of, storage
from ..features.base import Timing
from ..features.components import Components
from ..features.design import Design
from ..features.extraction import Features
from ..features.given import GivenFeatures, Identities
from ..features.image_files import Frame
from ..features.images import Balance, ImageFeatures, frame_of
from ..features.parameters import Coding, ParameterFeatures
from ..features.recognition import shares_of
from ..features.rows import Rows
from ..features.sounds import SoundFeatures
from ..features.timed import TimedFeatures
from ..responses.data import check_size
from ..snapshot import Embedding
from .feature_maps import FeatureMap, FeatureMaps, Kernel, MapTransform, Projection, Saturation
from .growth import SpareRows
from .surrogate import Surrogate


@dataclass(frozen=True, eq=False)
class DisplayComponents:
    """The principal components of something that can be drawn."""

    name: str
    scores: np.ndarray
    """(row, component)."""
    components: Components

    @property
    def patterns(self) -> np.ndarray:
        """(component, ...) of unit length, shaped for drawing."""
        return self.components.patterns.astype(float)


@dataclass(frozen=True, eq=False)
class BasisTransform:
    """From any stimuli of the pool's kind to their feature maps. It holds no stimulus, and can be saved."""

    segment_s: float
    features: Features
    maps: MapTransform
    frame: Frame | None
    """How images are cut."""

    def transform(self, stimuli: Stimuli) -> tuple[Rows, list[FeatureMap]]:
        """The rows of some stimuli, and their maps, in the order of the pool's."""
        like = Stimuli((), descriptors={"frame": [self.frame.to_array()]}) if self.frame else None
        stimuli = describe(stimuli, like=like)
        if self.frame and self.frame.box and frame_of(stimuli) != self.frame:
            raise InputError("These images reach beyond the part of the screen that the pool's images use. Crop them.")
        rows = rows_of(stimuli, self.segment_s)
        return rows, self.maps.transform(self.features.transform(stimuli, rows))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """For `numpy.savez`. Every key starts with "basis"."""
        return storage.to_arrays(self, "basis")

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> BasisTransform:
        """From what `to_arrays` gave, alone or among other arrays."""
        extractors = (SoundFeatures, ImageFeatures, TimedFeatures, ParameterFeatures, GivenFeatures, Identities)
        parts = (
            Features,
            Timing,
            Balance,
            Components,
            Coding,
            Parameter,
            WithBlank,
            MapTransform,
            Projection,
            Kernel,
            Saturation,
            Frame,
        )
        return storage.from_arrays(arrays, "basis", (cls, *extractors, *parts))


class StimulusBasis:
    """Everything that depends on the stimuli and the bins, and on no response. Each part is made when first needed.

    Transforms are fitted to the first `stimuli.fitted` of the described stimuli, and applied to the rest. So a basis
    that has grown equals one made at once from its stimuli, as it is when a recording is opened again.
    """

    def __init__(self, stimuli: Stimuli, rows: Rows, bin_edges_s: np.ndarray | None) -> None:
        self.stimuli, self.rows, self.bin_edges_s = stimuli, rows, bin_edges_s
        self.fitted = min(stimuli.fitted or len(stimuli), len(stimuli))
        self._fitted_rows = int(rows.stimulus.searchsorted(self.fitted))
        self._spare = SpareRows()

    def take_work_of(self, earlier: StimulusBasis | None) -> None:
        """Share the parts that an `earlier` basis has made, if it has these very stimuli and they would not differ."""
        if earlier is None or earlier.stimuli is not self.stimuli or earlier.rows.segment_s != self.rows.segment_s:
            return
        timed = self.stimuli.kind in ("sound", "movie") or any(
            arrays[0].ndim == 2 for arrays in self.stimuli.features.values()
        )
        if not timed or np.array_equal(np.asarray(earlier.bin_edges_s), np.asarray(self.bin_edges_s)):
            self.use_parts(earlier.parts())

    def parts(self) -> dict[str, object]:
        """What it has made so far, by name."""
        return {name: part for name, part in vars(self).items() if hasattr(StimulusBasis, name)}

    def use_parts(self, parts: Mapping[str, object]) -> None:
        """Take the `parts` of a basis of the same stimuli and bins."""
        vars(self).update(parts)

    def followed_by(self, more: Stimuli) -> StimulusBasis:
        """The basis of the pool with more stimuli, which are refused if they cannot be used.

        The fit is kept, and only the new rows are transformed, unless the pool has doubled since, grows by over a
        quarter at once, or does not cover them.
        """
        pool, had = joined(self.stimuli, more), len(self.stimuli)
        more = pool.subset(range(had, len(pool)))
        check_size(rows := rows_of(pool, self.rows.segment_s))
        kept = len(pool) < 2 * self.fitted and len(more) <= had / 4
        kept = kept and frame_of(pool) == frame_of(self.stimuli) and self.features.covers(more)
        grown = StimulusBasis(replace(pool, fitted=self.fitted) if kept else pool, rows, self.bin_edges_s)
        if not (kept and len(more)):
            _ = grown.features
            return grown
        made, spare = self.parts(), self._spare
        grown._spare, grown.features = spare, self.features
        design = self.features.transform(more, rows.of_stimuli(had, len(pool)))
        if "design" in made:
            grown.design = self.design.followed_by(design, spare.joined)
        if "feature_maps" in made:
            grown.feature_maps = self.feature_maps.extended(design, grown.design.cues, spare)
        if "spaces" in made:
            grown.spaces = [
                replace(space, scores=spare.joined(("shown", name), space.scores, space.components.transform(values)))
                for space, (name, values) in zip(self.spaces, _drawable(design).items(), strict=True)
            ]
        return grown

    @cached_property
    def features(self) -> Features:
        leading = self.stimuli if self.fitted == len(self.stimuli) else self.stimuli.subset(range(self.fitted))
        return Features.fit(leading, self.rows.of_stimuli(0, self.fitted), self.bin_edges_s)

    @cached_property
    def design(self) -> Design:
        return self.features.transform(self.stimuli, self.rows)

    @cached_property
    def feature_maps(self) -> FeatureMaps:
        return FeatureMaps(self.design, self._fitted_rows)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The columns of the stimulus table that count, as they were declared or recognised."""
        return self.features.parameters.parameters

    @cached_property
    def shares(self) -> np.ndarray:
        """(row, parameter) as shares of the ranges; NaN where a stimulus has no value."""
        return shares_of(self.parameters, self.stimuli)[self.rows.stimulus]

    @property
    def fitted_transform(self) -> BasisTransform:
        """What places stimuli that are not in the pool."""
        return BasisTransform(self.rows.segment_s, self.features, self.feature_maps.fitted, frame_of(self.stimuli))

    @cached_property
    def surrogate(self) -> Surrogate:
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
        spaces = []
        for name, values in _drawable(self.design).items():
            components = Components.fit(values[: self._fitted_rows], 32)
            spaces.append(DisplayComponents(name, components.transform(values).astype(float), components))
        return spaces

    @cached_property
    def raw_embedding(self) -> Embedding:
        """Of the thesis's own features."""
        return embed(self.design.raw.astype(float))


def _drawable(design: Design) -> dict[str, np.ndarray]:
    """(row, ...) for each of the terms in which directions are shown."""
    feature_sets = design.feature_sets
    if design.times_s is not None:
        return {"level": feature_sets["spectrogram"].reshape(len(design), len(design.times_s), -1).swapaxes(1, 2)}
    if "pixel components" in feature_sets:
        return {
            "brightness": feature_sets["pixels"].reshape(-1, 16, 16),
            "contrast": feature_sets["gabor"].reshape(len(design), -1, 6, 6).mean(1),
        }
    return {"features": design.raw}
