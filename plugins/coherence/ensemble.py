"""A set of learned filters with what was measured of them, as tables and as features of stimuli."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ...acquisition.progress import Progress, no_progress
from ...acquisition.stimuli import Stimuli
from .persistence import most_persistent
from .settings import Settings
from .shapes import SHAPES, Shapes
from .whitening import respond

if TYPE_CHECKING:
    import pandas as pd

FEATURE_FILTERS = 64
MOST_FEATURE_VALUES = 100_000_000
_SOUNDS_AT_ONCE = 64


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The filters learned for one coherence interval, most coherent first."""

    interval_s: float
    settings: Settings
    filters: np.ndarray
    """(filter, lag, channel): h of equation 1. Lags are 5 ms apart from 0, and channels rise."""
    offsets: np.ndarray
    """Each filter's mean response in training. Less these, the training responses satisfy equation 6."""
    objective: np.ndarray
    """Equation 4 in each pass."""
    coherence: np.ndarray
    """Each filter's term of equation 4, which is 1 for a response with no memory."""
    held_out_coherence: np.ndarray
    activation_s: np.ndarray
    """With `held_out_coherence`, measured on held-out sound: NaN if there was none."""
    shuffled_coherence: np.ndarray
    shuffled_activation_s: np.ndarray
    """With `shuffled_coherence`, the same on the held-out sound shuffled in time: what the filter gives by chance."""
    beats_shuffled: np.ndarray
    """Whether each filter is clearly more coherent than that. One that is not has learned nothing from the sound."""
    shapes: Shapes
    corrections: Mapping[int, str] = field(default_factory=dict)
    """The user's own class for some filters, by position."""
    remarks: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.filters)

    @property
    def name(self) -> str:
        return interval_name(self.interval_s)

    @property
    def classes(self) -> list[str]:
        """Each filter's shape class: the user's, or else the rules'."""
        return [self.corrections.get(position, shape) for position, shape in enumerate(self.ruled_classes)]

    @property
    def ruled_classes(self) -> list[str]:
        """Each filter's class by the rules: noisy, however smooth it looks, unless it beats shuffled sound."""
        return np.where(self.beats_shuffled, self.shapes.classes, "noisy").tolist()

    @property
    def persistent_s(self) -> np.ndarray:
        """The activation times of the most persistent 5% of filters. Empty unless so many beat shuffled sound."""
        return most_persistent(np.where(self.beats_shuffled, self.activation_s, np.nan))

    def percent(self, shape: str) -> float:
        """The percentage of filters in a class."""
        return 100 * self.classes.count(shape) / len(self)

    def corrected(self, positions: Sequence[int], shape: str | None) -> Ensemble:
        """A copy with some filters, counted from 0, put in one of `SHAPES`. None leaves them to the rules again."""
        if shape is not None:
            check_choice("shape", shape, SHAPES)
        if not all(0 <= position < len(self) for position in positions):
            raise InputError(f"There is no such filter: this ensemble has {len(self)}.")
        changed = {**self.corrections, **dict.fromkeys(map(int, positions), shape)}
        return replace(self, corrections={position: label for position, label in changed.items() if label})

    def table(self) -> pd.DataFrame:
        """One row for each filter, numbered from 1."""
        import pandas as pd

        shapes, settings = self.shapes, self.settings
        columns = {
            "coherence_s": self.interval_s,
            "filter": np.arange(1, len(self) + 1),
            "shape": self.classes,
            "shape_from": ["user" if position in self.corrections else "rules" for position in range(len(self))],
            "temporal_bandwidth_s": shapes.temporal_s,
            "spectral_bandwidth_octaves": shapes.spectral_octaves,
            "lag_s": shapes.lag_s,
            "centre_hz": settings.low_hz * 2 ** ((shapes.channel + 0.5) / settings.channels_per_octave),
            "coherence": self.coherence,
            "held_out_coherence": self.held_out_coherence,
            "activation_s": self.activation_s,
            "shuffled_coherence": self.shuffled_coherence,
            "shuffled_activation_s": self.shuffled_activation_s,
            "beats_shuffled": self.beats_shuffled,
        }
        return pd.DataFrame(columns)

    def features(
        self, stimuli: Stimuli, count: int = FEATURE_FILTERS, progress: Progress = no_progress
    ) -> list[np.ndarray]:
        """For each sound stimulus, (frame, filter): the root magnitude of the first `count` filters' responses.

        A frame depends only on the sound before it, and levels keep their relation between stimuli. Give the result
        to `Stimuli.with_features` or `Experiment.add_features`.

        Parameters
        ----------
        stimuli : Stimuli
            Sounds.
        count : int
            How many of the most coherent filters to use.
        progress : callable
            Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

        Returns
        -------
        list of ndarray, shape (frame, filter)
            A frame every 5 ms.
        """
        if stimuli.kind != "sound":
            raise InputError("Learned filters describe sounds, and these stimuli are not sounds.")
        if count < 1:
            raise InputError(f"Features need at least one filter, not {count}.")
        filters, features, values = self.filters[:count], [], 0
        for first in range(0, len(stimuli), _SOUNDS_AT_ONCE):
            progress(first / len(stimuli), "Filtering the stimuli")
            sounds = [stimuli.sound(i) for i in range(first, min(first + _SOUNDS_AT_ONCE, len(stimuli)))]
            values += sum(self.settings.cochlea.frames(len(sound.samples), sound.rate_hz) for sound in sounds) * len(
                filters
            )
            check_feature_count(values)
            for frames in self.settings.spectrograms(sounds):
                after_silence = np.pad(frames, ((filters.shape[1] - 1, 0), (0, 0)))
                features.append(np.sqrt(np.abs(respond(after_silence, filters))))
        return features


def check_feature_count(values: int) -> None:
    """Refuse features that would not fit in memory."""
    if values > MOST_FEATURE_VALUES:
        raise InputError(f"These features would pass {MOST_FEATURE_VALUES:,} values. Use fewer filters.")


def interval_name(interval_s: float) -> str:
    """Such as "250 ms" or "2.5 s"."""
    return f"{interval_s * 1000:g} ms" if interval_s < 1 else f"{interval_s:g} s"


def by_interval(ensembles: Sequence[Ensemble]) -> list[Ensemble]:
    """From the shortest coherence interval to the longest."""
    return sorted(ensembles, key=lambda ensemble: ensemble.interval_s)


def all_remarks(ensembles: Sequence[Ensemble]) -> list[str]:
    """What the user should know about any of them, each remark once."""
    return list(dict.fromkeys(remark for ensemble in ensembles for remark in ensemble.remarks))


def summary(ensembles: Sequence[Ensemble]) -> pd.DataFrame:
    """One row for each interval: mean coherence, median bandwidths and activation, and each class's percentage.

    Times are in seconds, and spectral bandwidths in octaves.
    """
    import pandas as pd

    rows = [
        {
            "coherence_s": ensemble.interval_s,
            "coherence": ensemble.coherence.mean(),
            "held_out_coherence": ensemble.held_out_coherence.mean(),
            "temporal_bandwidth_s": np.median(ensemble.shapes.temporal_s),
            "spectral_bandwidth_octaves": np.median(ensemble.shapes.spectral_octaves),
            "persistent_activation_s": pd.Series(ensemble.persistent_s).median(),
            "shuffled_coherence": ensemble.shuffled_coherence.mean(),
            "shuffled_activation_s": pd.Series(most_persistent(ensemble.shuffled_activation_s)).median(),
            "beats_shuffled_pct": 100 * ensemble.beats_shuffled.mean(),
        }
        | {f"{shape}_pct": ensemble.percent(shape) for shape in SHAPES}
        for ensemble in by_interval(ensembles)
    ]
    return pd.DataFrame(rows)
