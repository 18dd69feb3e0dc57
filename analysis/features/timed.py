"""Features of stimuli that run in time and are not sounds: movies, and traces that the user gives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...acquisition.stimuli import Stimuli, held
from .base import CUES, Timing
from .movies import net_motion
from .rows import Rows
from .sounds import LAGS_S, Timeline, check_size

EARLIER = "earlier cells"
"""The feature set that holds an earlier experiment's predictions, which cells borrow from."""
SLOWER = 3.5
"""The lags are so many times those for sounds: from 9 to 245 ms."""
LEAD_IN_S = 0.2
_COMPONENTS, _BANDS = 64, 24
_MOTION, _NET_MOTION, _FRAMES = "motion energy", "net motion", "frames"


def traces_of(stimuli: Stimuli) -> dict[str, Sequence[np.ndarray]]:
    """The user's (frame, channel) feature sets, where those are all that is known of the stimuli's course."""
    sets = stimuli.features.items() if stimuli.kind == "parameters" and len(stimuli) else ()
    return {name: arrays for name, arrays in sets if arrays[0].ndim == 2 and name != EARLIER}


def runs_in_time(stimuli: Stimuli) -> bool:
    return stimuli.kind in ("sound", "movie") or bool(traces_of(stimuli))


@dataclass(frozen=True, eq=False)
class TimedFeatures:
    """The leading components of each signal, and as cues their values at several lags before each response bin."""

    means: Mapping[str, np.ndarray]
    axes: Mapping[str, np.ndarray]
    """(channel, component) for each signal, scaled to a total variance of 1."""

    @classmethod
    def fit(cls, stimuli: Stimuli, rows: Rows, timing: Timing) -> Self:
        means, axes = {}, {}
        for name, arrays in _signals(stimuli).items():
            step = sum(map(len, arrays)) // 4000 + 1
            sample = np.concatenate(
                [array[at % min(step, len(array)) :: step] for at, array in enumerate(arrays)], dtype=np.float32
            )
            sample = sample[np.isfinite(sample).all(1)]
            means[name] = sample.sum(0) / max(len(sample), 1)
            centred = sample - means[name]
            kept = np.eye(sample.shape[1], dtype=np.float32)
            if sample.shape[1] > _BANDS:
                kept = np.linalg.svd(centred, full_matrices=False)[2][:_COMPONENTS].T
            axes[name] = kept / np.float32(np.sqrt(np.square(centred @ kept).sum() / max(len(sample), 1)) + 1e-9)
        return cls(means, axes)

    def transform(self, stimuli: Stimuli, rows: Rows, timing: Timing) -> dict[str, np.ndarray]:
        signals, ends_s, timelines = _signals(stimuli), stimuli.descriptors.get("frame ends"), {}
        for name, axes in self.axes.items():
            arrays = signals.get(name) or [self.means[name][None]] * len(stimuli)
            scores = [np.nan_to_num((array - self.means[name]) @ axes) for array in arrays]
            timelines[name] = Timeline(list(map(held, scores, ends_s)) if ends_s else scores)
        # `GivenFeatures` makes the feature sets of traces.
        feature_sets = {name: line.patches(rows, timing.span_s, 4)[0] for name, line in timelines.items() if ends_s}
        if timing.bin_edges_s is not None:
            check_size(rows, timing.bin_edges_s)
            lagged = [line.lagged(rows, timing.bin_edges_s, SLOWER, _BANDS) for line in timelines.values()]
            cues = np.zeros(
                (*lagged[0].shape[:2], len(lagged), len(LAGS_S), max(x.shape[-1] for x in lagged)), np.float32
            )
            for slot, values in enumerate(lagged):
                cues[:, :, slot, :, : values.shape[-1]] = values
            feature_sets[CUES] = cues
        return feature_sets

    def covers(self, stimuli: Stimuli) -> bool:
        return True


def _signals(stimuli: Stimuli) -> dict[str, Sequence[np.ndarray]]:
    if stimuli.kind != "movie":
        return traces_of(stimuli)
    films = (film.reshape(-1, 16, 2, 16, 2).mean((2, 4), dtype=np.float32) for film in stimuli.descriptors["film"])
    return {
        _MOTION: stimuli.descriptors["motion"],
        _NET_MOTION: [net_motion(motion) for motion in stimuli.descriptors["motion"]],
        _FRAMES: [film.reshape(len(film), -1) for film in films],
    }
