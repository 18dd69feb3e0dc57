"""The feature sets that come with the stimuli, and the stand-in where there are none."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.stimuli import Stimuli
from .base import Timing
from .rows import Rows
from .sounds import Timeline
from .timed import EARLIER, LEAD_IN_S

MOST_FEATURELESS = 512


@dataclass(frozen=True, eq=False)
class GivenFeatures:
    """The user's and plugins' feature sets. A stimulus that lacks one stands at the mean of those that have it."""

    means: Mapping[str, np.ndarray]
    """For each set (feature,), or (time, channel) where it runs in time."""

    @classmethod
    def fit(cls, stimuli: Stimuli, rows: Rows, timing: Timing) -> Self:
        means = {}
        for name in [name for name in stimuli.features if name != EARLIER]:
            values, lacking = _row_values(stimuli.features[name], rows, timing)
            means[name] = values[~lacking].sum(0) / max(np.count_nonzero(~lacking), 1)
        return cls(means)

    def transform(self, stimuli: Stimuli, rows: Rows, timing: Timing) -> dict[str, np.ndarray]:
        feature_sets = {}
        for name, mean in self.means.items():
            if name not in stimuli.features:
                feature_sets[name] = np.repeat(mean[None], len(rows), 0)
                continue
            values, lacking = _row_values(stimuli.features[name], rows, timing)
            if values.shape[1:] != mean.shape:
                raise InputError(f"The features {name!r} differ in shape from the pool's. Give {mean.shape[-1]} each.")
            values[lacking] = mean
            feature_sets[name] = values
        return feature_sets

    def covers(self, stimuli: Stimuli) -> bool:
        return stimuli.features.keys() <= {*self.means, EARLIER}


@dataclass(frozen=True, eq=False)
class Identities:
    """One feature for each stimulus, where nothing else tells them apart."""

    ids: tuple[str, ...]

    @classmethod
    def fit(cls, stimuli: Stimuli, rows: Rows, timing: Timing) -> Self:
        if len(stimuli) > MOST_FEATURELESS:
            raise InputError(
                f"Nothing tells these {len(stimuli):,} stimuli apart but their ids, which works for at most "
                f"{MOST_FEATURELESS}. Give them sounds, images, parameters or a feature matrix."
            )
        return cls(stimuli.ids)

    def transform(self, stimuli: Stimuli, rows: Rows, timing: Timing) -> dict[str, np.ndarray]:
        return {"identity": (np.array(stimuli.ids)[:, None] == np.array(self.ids)).astype(float)}

    def covers(self, stimuli: Stimuli) -> bool:
        return False


def earlier_predictions(arrays: Sequence[np.ndarray], rows: Rows, timing: Timing, bins: int | None) -> np.ndarray:
    """`Design.earlier`, for cues with so many `bins`, or for no cues. It is 0 for stimuli that were added since."""
    edges_s = timing.bin_edges_s
    if arrays[0].ndim == 1:
        lent = np.stack(arrays)[rows.stimulus, None]
    elif edges_s is None:
        lent = Timeline(arrays).patches(rows, timing.span_s, 1)[0]
    else:
        lent = Timeline(arrays).patches(rows, (edges_s[0], edges_s[-1]), len(edges_s) - 1)[0]
    lent = np.nan_to_num(lent)
    return lent.mean(1) if bins is None else lent[:, np.arange(bins) * lent.shape[1] // bins]


def _row_values(arrays: Sequence[np.ndarray], rows: Rows, timing: Timing) -> tuple[np.ndarray, np.ndarray]:
    """(row, ...) one set's values, and (row,) whether the stimulus lacks them."""
    lacking = np.isnan([array.flat[0] if array.size else 0.0 for array in arrays])[rows.stimulus]
    if arrays[0].ndim == 2:
        led_in = timing.bin_edges_s is not None and timing.span_s[0] <= timing.bin_edges_s[0] - LEAD_IN_S
        slices = 12 if rows.segmented and led_in and arrays[0].shape[1] <= 64 else 4
        return Timeline(arrays).patches(rows, timing.span_s, slices)[0], lacking
    return np.stack(arrays)[rows.stimulus], lacking
