"""What says that a pulse belongs to a playlist's row: the rhythm, the playlist's own times, and the responses.

All scores are natural logarithms. Times are in paces, the usual interval between pulses, and densities are per pace.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...formats.contents import count_each
from ...trials import Spikes

_LEAST_SPREAD = 0.005
_LATE, _LATE_SPREAD = 0.02, 0.08
"""The share of intervals that a dropped frame or a slow disk puts off the rhythm, and by how much."""
_PAUSE = 0.003
"""The density of pauses, times their length: about one interval in fifty, of any length up to a thousand paces."""
_TOO_SOON = 0.001
_LOG_ERRORS_S = {0.004: 0.6, 0.02: 0.25, 0.1: 0.1}
"""How far a stimulus program's own intervals may be from the pulses', with the share that each accounts for."""
_LONGEST_WINDOW_S = 2.0
_BIN_EDGES = np.array([0, 1 / 6, 1 / 2, 1])
_MOST_COUNTS = 48
_MOST_PER_TRIAL = 5.0
"""No one response counts for more than this, since real noise has heavy tails."""


def _bell(error: np.ndarray, spread: float | np.ndarray) -> np.ndarray:
    """Student's density with five degrees of freedom."""
    fall = 1 / (1 + (error / spread) ** 2 / 5)
    return 0.38 / spread * fall * fall * fall


@dataclass(frozen=True)
class Rhythm:
    """The intervals between the pulses, most of which are taken to be true ones."""

    intervals: np.ndarray
    """Ascending, with a median of 1."""
    spread: float

    @classmethod
    def of(cls, times: np.ndarray) -> Rhythm:
        intervals = np.sort(np.diff(times))
        return cls(intervals, max(1.48 * float(np.median(np.abs(intervals - 1))), _LEAST_SPREAD))

    @property
    def is_steady(self) -> bool:
        """Whether a lost or stray pulse would stand out."""
        return self.spread < 0.18

    def density(self, elapsed: np.ndarray, rows: int) -> np.ndarray:
        """Of the time that the playlist takes to advance by so many rows."""
        mean = self.intervals[np.abs(self.intervals - 1) <= 4 * self.spread].mean()
        odd = np.where(elapsed > 1, _PAUSE / np.maximum(elapsed, 1), _TOO_SOON)
        odd += _LATE * _bell(elapsed - rows * mean, _LATE_SPREAD)
        if rows > 1:
            return odd + _bell(elapsed - rows * mean, self.spread * rows**0.5)
        # An interval that comes often is part of the design, whatever its length. A few may be faults.
        reach, count = 0.6 * self.spread, len(self.intervals)
        near = self.intervals.searchsorted(elapsed + reach, "right") - self.intervals.searchsorted(elapsed - reach)
        usual = np.maximum(near - max(2, 0.04 * count), 0) / (2 * reach * count)
        smooth = 0.15 + 0.85 * min(1, self.spread**2 + 10 / count)
        if not self.is_steady:  # random intervals mostly have a long tail
            odd += 0.2 * (elapsed > 1) * _bell(elapsed - 1, 3 * self.spread)
        return odd + (1 - smooth) * usual + smooth * _bell(elapsed - 1, self.spread)


def with_logged_times(by_rhythm: np.ndarray, error_s: np.ndarray, pace_s: float) -> np.ndarray:
    """The density of intervals that differ by `error_s` from those in the stimulus program's log."""
    close = sum(share * pace_s * _bell(error_s, spread_s) for spread_s, share in _LOG_ERRORS_S.items())
    return close + (1 - sum(_LOG_ERRORS_S.values())) * by_rhythm


def responses_to(pulses_s: np.ndarray, spikes: Spikes) -> np.ndarray:
    """(pulse, component) the most variable spike counts after each pulse, made uncorrelated and of unit variance."""
    window_s = min(np.quantile(np.diff(pulses_s), 0.25), _LONGEST_WINDOW_S)
    units = int(spikes.unit.max(initial=0)) + 1
    busiest = np.argsort(-count_each(spikes.unit, units), kind="stable")[: 4 * _MOST_COUNTS]
    ends = spikes.times_s.searchsorted(pulses_s[:, None] + window_s * _BIN_EDGES)
    counts = np.empty((*ends[:, 1:].shape, len(busiest)), np.float32)
    for pulse, part in np.ndindex(counts.shape[:2]):
        counts[pulse, part] = np.bincount(spikes.unit[ends[pulse, part] : ends[pulse, part + 1]], None, units)[busiest]
    counts = counts.reshape(len(pulses_s), -1)
    fano = np.where((counts > 0).sum(0) >= 5, counts.var(0) / np.maximum(counts.mean(0), 1e-9), 0)
    chosen = np.argsort(-fano, kind="stable")[: min(_MOST_COUNTS, len(counts) // 4, np.count_nonzero(fano))]
    values = np.sqrt(counts[:, chosen] + 0.375, dtype=float)
    components, sizes, _ = np.linalg.svd(values - values.mean(0), full_matrices=False)
    return components[:, sizes > 1e-6] * len(values) ** 0.5


class Tuning:
    """Each stimulus's mean response, if the pulses are labelled so. -1 labels a pulse that was no trial."""

    def __init__(self, responses: np.ndarray, labels: np.ndarray, stimuli: int) -> None:
        used = labels >= 0
        self._labels, self._repeats = labels, np.bincount(labels[used], minlength=stimuli)
        sums = np.zeros((stimuli, responses.shape[1]))
        np.add.at(sums, labels[used], responses[used])
        trials, played = int(used.sum()), np.count_nonzero(self._repeats)
        signal = noise = np.zeros(responses.shape[1])
        if played > 1 and trials - played >= 5:
            explained = (sums**2 / np.maximum(self._repeats, 1)[:, None]).sum(0)
            noise = np.maximum(((responses[used] ** 2).sum(0) - explained) / (trials - played), 0.02)
            ratio = explained / played / noise
            beats_chance = np.log(np.maximum(ratio, 1e-9)) > 2.5 * (2 / played + 2 / (trials - played)) ** 0.5
            signal = np.where(beats_chance, np.minimum((ratio - 1) * noise * played / trials, 1), 0)
        tuned = signal > 0
        self._responses, self._sums = responses[:, tuned], sums[:, tuned]
        self._signal, self._noise = signal[tuned], noise[tuned]

    def scores(self, labels: np.ndarray) -> np.ndarray:
        """(pulse,) how much better these labels explain each response than none would, by the other repeats alone."""
        counted = (labels == self._labels)[:, None]
        weight = self._signal / ((self._repeats[labels][:, None] - counted).clip(0) * self._signal + self._noise)
        error = self._responses - weight * (self._sums[labels] - counted * self._responses)
        variance, overall = self._noise * (1 + weight), self._noise + self._signal
        gain = (np.log(overall / variance) + self._responses**2 / overall - error**2 / variance).sum(1) / 2
        # Halved, because each pair of repeats is counted from both sides.
        return np.where(labels >= 0, gain.clip(-2 * _MOST_PER_TRIAL, 2 * _MOST_PER_TRIAL) / 2, 0)
