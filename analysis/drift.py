"""Whether a cell's baseline and gain hold still over an experiment, and whether the cell is still there.

Guidance changes which stimuli are played as it goes, so the mean response changes even in a steady cell. Gain is
therefore judged only between repeats of the same stimulus, and everything only within the same conditions.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from ..acquisition.progress import Progress, no_progress
from .responses.activity import baselines_s
from .responses.data import ResponseData

if TYPE_CHECKING:
    from .model.base import Modelled

LEAST_Z = 5.0
LEAST_RATIO = 1.5
"""Drift is a change of at least this factor, up or down, that is `LEAST_Z` standard errors from none."""
_LOST_RATIO = 0.1
_LOST_CHANCE = 1e-8
_LEAST_TRIALS = 10
_CUTS = 40
_AT_ONCE = 1 << 18
"""Trials × units. It bounds the memory that judging a long run takes."""


@dataclass(frozen=True, eq=False)
class TrialRates:
    """Consecutive trials, from the one at `first`. NaN where a unit was not recorded."""

    first: int
    units: tuple[str, ...]
    stimulus: np.ndarray
    """(trial,) positions in the stimuli's ids."""
    response: np.ndarray
    """(trial, unit) spikes/s in the response window, or amplitudes with those below 0 taken as 0."""
    baseline_hz: np.ndarray
    """(trial, unit) spikes/s before onset; NaN too where that was not observed."""
    spikes: bool = True
    """False for amplitudes."""
    window_s: tuple[float, float] | None = None
    """The response window that was in force."""
    condition: np.ndarray | None = None
    """(trial,) a number that is the same for trials with the same conditions. None where all are alike."""

    @property
    def stop(self) -> int:
        """The position of the next trial."""
        return self.first + len(self.stimulus)

    def strata(self) -> tuple[np.ndarray, np.ndarray]:
        """(trial,) numbers from 0: one for each stimulus in each condition, and one for each condition."""
        condition = np.zeros_like(self.stimulus) if self.condition is None else self.condition
        condition = np.unique(condition, return_inverse=True)[1]
        return np.unique(condition * (self.stimulus.max(initial=0) + 1) + self.stimulus, return_inverse=True)[
            1
        ], condition

    @classmethod
    def joined(cls, parts: list[TrialRates]) -> TrialRates:
        """Consecutive parts as one. Later parts may have more units."""
        units = parts[-1].units

        def stack(arrays: list[np.ndarray]) -> np.ndarray:
            whole, row = np.full((sum(map(len, arrays)), len(units)), np.nan, np.float32), 0
            for array in arrays:
                whole[row : row + len(array), : array.shape[1]] = array
                row += len(array)
            return whole

        stimulus = np.concatenate([part.stimulus for part in parts])
        response, baseline_hz = stack([part.response for part in parts]), stack([part.baseline_hz for part in parts])
        spikes = all(part.spikes for part in parts)
        condition = np.concatenate([0 * part.stimulus if part.condition is None else part.condition for part in parts])
        return cls(parts[0].first, units, stimulus, response, baseline_hz, spikes, parts[0].window_s, condition)


@dataclass(frozen=True)
class Flag:
    """Something that happened to a cell, from the trial at position `trial` on."""

    kind: Literal["lost", "drift", "unrecorded"]
    trial: int
    text: str

    def warning(self, unit: str) -> str:
        return f"{unit} may be {'lost' if self.kind == 'lost' else 'drifting'}. {self.text}"


@dataclass(frozen=True, eq=False)
class Course:
    """One cell over blocks of trials. NaN where a block cannot tell."""

    trial: np.ndarray
    """(block,) the mean position of its trials."""
    baseline_hz: np.ndarray
    response: np.ndarray
    gain: np.ndarray
    """(block,) the response over what the same stimuli give in the whole experiment."""


def trial_rates(
    experiment: ResponseData | Modelled, first: int = 0, count: int | None = None, progress: Progress = no_progress
) -> TrialRates:
    """Every unit's response and baseline in `count` trials from position `first`, excluded ones too.

    Parameters
    ----------
    experiment : Experiment or ResponseData
    first : int
        The position of the first trial, from 0.
    count : int, optional
        By default all that follow.
    progress : callable, optional
        Takes the share done and a text.

    Returns
    -------
    TrialRates
        Arrays of shape (trial, unit), in spikes/s or in the units of the values.
    """
    data = experiment if isinstance(experiment, ResponseData) else experiment.data
    units, trials = tuple(data.units), data.trials[first : None if count is None else first + count]
    before_s = baselines_s(data, first, first + len(trials))
    response, baseline_hz = np.full((2, len(trials), len(units)), np.nan, np.float32)
    column, trial_units, columns = {unit: at for at, unit in enumerate(units)}, (), np.empty(0, int)
    for row, trial in enumerate(trials):
        progress(row / len(trials), "Counting spikes")
        if trial.units is not trial_units:
            trial_units, columns = trial.units, np.array([column[unit] for unit in trial.units], int)
        seen = slice(None) if trial.recorded is None else trial.recorded
        if trial.values is not None:
            response[row, columns[seen]] = np.maximum(trial.values[seen], 0)
            continue
        spans = [(response, *data.span_s(trial.stimulus))]
        if before_s[row]:
            spans.append((baseline_hz, -before_s[row], 0.0))
        for rates, start_s, stop_s in spans:
            counts = np.bincount(trial.between(start_s, stop_s).unit, minlength=len(columns))
            rates[row, columns[seen]] = counts[seen] / (stop_s - start_s)
    stimulus = np.array([data.stimuli.index(trial.stimulus) for trial in trials], int)
    spikes = all(trial.values is None for trial in trials)
    condition = np.array([hash(frozenset(trial.conditions.items())) for trial in trials], np.int64)
    return TrialRates(first, units, stimulus, response, baseline_hz, spikes, data.settings.window, condition)


def find_flags(rates: TrialRates, excluded: Collection[int] = (), progress: Progress = no_progress) -> dict[str, Flag]:
    """The cells that drifted, fell silent or stopped being recorded, leaving out the `excluded` trials.

    Parameters
    ----------
    rates : TrialRates
        From `trial_rates`.
    excluded : collection of int
        Positions of trials, from 0.
    progress : callable, optional
        Takes the share done and a text.

    Returns
    -------
    dict
        A `Flag` for each unit that has one.
    """
    kept, (repeat, condition) = _kept(rates, excluded), rates.strata()
    found: dict[int, tuple[float, Flag]] = {}
    for name, values, strata in (
        ("Gain", rates.response, repeat),
        ("Baseline", rates.baseline_hz, condition),
    ):
        for rows, columns in _recorded_alike(values, kept):
            progress(0.5 * (name != "Gain") + 0.5 * columns[0] / len(rates.units), "Looking for drift")
            changes = _largest_change(values[np.ix_(rows, columns)], strata[rows])
            for column, cut, z, ratio in zip(columns.tolist(), *changes, strict=True):
                if z > found.get(column, (LEAST_Z,))[0] and not 1 / LEAST_RATIO < ratio < LEAST_RATIO:
                    found[column] = z, _change_flag(name, rates.first + int(rows[cut]), ratio)
    flags = {column: flag for column, (_, flag) in found.items()}
    for column in range(len(rates.units)):
        if flag := _ending(rates, column, kept, repeat, condition):
            flags[column] = flag if flag.kind == "lost" else flags.get(column, flag)
    return {rates.units[column]: flag for column, flag in sorted(flags.items())}


def time_course(rates: TrialRates, units: Collection[str], excluded: Collection[int] = ()) -> Course:
    """Baseline, response and gain of a cell, or the mean of a group, in up to 40 blocks of 10 trials or more."""
    columns = [rates.units.index(unit) for unit in units]
    response, baseline_hz = (_mean_across(values[:, columns]) for values in (rates.response, rates.baseline_hz))
    rows = np.flatnonzero(_kept(rates, excluded) & np.isfinite(response))
    blocks = min(max(len(rows) // _LEAST_TRIALS, 1), _CUTS)
    block, stimulus, response = np.arange(len(rows)) * blocks // max(len(rows), 1), rates.stimulus[rows], response[rows]

    def means(values: np.ndarray) -> np.ndarray:
        seen = np.isfinite(values)
        return _ratio(np.bincount(block[seen], values[seen], blocks), np.bincount(block[seen], minlength=blocks))

    gain = _gain(response, stimulus, block, blocks)
    return Course(means(rates.first + rows), means(baseline_hz[rows]), means(response), gain)


def _gain(response: np.ndarray, stimulus: np.ndarray, block: np.ndarray, blocks: int) -> np.ndarray:
    """Fit response = stimulus's level × block's gain, on the stimuli that were played in more than one block."""
    spread = np.bincount(np.unique(stimulus * blocks + block) // blocks)[stimulus] > 1
    response, stimulus, block = response[spread], stimulus[spread], block[spread]
    by_stimulus, by_block = np.bincount(stimulus, response), np.bincount(block, response, blocks)
    counts, gain = np.bincount(block, minlength=blocks), np.ones(blocks)
    for _ in range(20):
        level = np.nan_to_num(_ratio(by_stimulus, np.bincount(stimulus, np.nan_to_num(gain)[block])))
        gain = _ratio(by_block, np.bincount(block, level[stimulus], blocks))
    return np.where(counts >= _LEAST_TRIALS / 2, gain, np.nan)


def _largest_change(values: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column of (trial, unit), the clearest step between repeats within strata: its row, |z| and ratio.

    The statistic is a cumulative sum of residuals. Its variance is the larger of the residuals' own, which allows
    for a burst, and their stratum's, which allows for a sparse cell's run of zeros. The ratio,
    of after to before, is Mantel and Haenszel's.
    """
    from scipy.sparse import csr_array

    trials = len(values)
    cuts = np.unique(np.linspace(_LEAST_TRIALS, trials - _LEAST_TRIALS, _CUTS).astype(int))
    strata = np.unique(strata, return_inverse=True)[1]
    members, repeats = csr_array((np.ones(trials, np.float32), (strata, np.arange(trials)))), np.bincount(strata)
    after = (np.arange(trials)[:, None] >= cuts).astype(np.float32)
    share = ((members @ after) / repeats[:, None]).astype(np.float32)[strata]
    residuals = values - ((members @ values) / repeats[:, None]).astype(np.float32)[strata]
    weights, unbias = after - share, (repeats / np.maximum(repeats - 1, 1)).astype(np.float32)[strata, None]
    squares = residuals**2 * unbias
    pooled = (members @ weights**2).T @ ((members @ squares) / repeats[:, None]).astype(np.float32)
    z = np.nan_to_num(_ratio(np.abs(weights.T @ residuals), np.sqrt(np.maximum((weights**2).T @ squares, pooled))))
    best = z.argmax(0), np.arange(values.shape[1])
    later, earlier = (((1 - share) * after).T @ values)[best], ((share * (1 - after)).T @ values)[best]
    return cuts[best[0]], z[best], (later + 1e-9) / (earlier + 1e-9)


def _change_flag(name: str, trial: int, ratio: float) -> Flag:
    change = f"fell to {ratio:.0%}" if ratio < 1 else f"rose {ratio:.1f}-fold" if ratio < 100 else "rose from nothing"
    return Flag(
        "lost" if ratio < _LOST_RATIO and name == "Gain" else "drift",
        trial,
        f"{name} {change} around trial {trial + 1:,}.",
    )


def _ending(rates: TrialRates, column: int, kept: np.ndarray, repeat: np.ndarray, condition: np.ndarray) -> Flag | None:
    """Whether the unit's last trials are unrecorded, or more silent than its earlier ones make believable."""
    response, baseline_hz = rates.response[:, column], rates.baseline_hz[:, column]
    rows = np.flatnonzero(kept & np.isfinite(response))
    if len(rows) < _LEAST_TRIALS:
        return None
    silent = (response[rows] == 0) & ~(baseline_hz[rows] > 0)
    alive = len(rows) - int(silent[::-1].argmin())
    if rates.spikes and alive >= _LEAST_TRIALS and len(rows) - alive >= _LEAST_TRIALS / 2:
        before_hz = baseline_hz[rows]
        by_stimulus = _usual_share(repeat[rows], alive, silent, np.ones(len(rows)))
        by_baseline = _usual_share(condition[rows], alive, before_hz == 0, before_hz >= 0)
        chances = np.minimum(by_stimulus, np.where(before_hz[alive:] == 0, by_baseline, 1))
        if np.log(chances).sum() < np.log(_LOST_CHANCE):
            trial = rates.first + int(rows[alive])
            return Flag("lost", trial, f"No spike from trial {trial + 1:,} on.")
    if np.count_nonzero(kept[rows[-1] + 1 :]) >= _LEAST_TRIALS:
        trial = rates.first + int(rows[-1]) + 1
        return Flag("unrecorded", trial, f"Not recorded from trial {trial + 1:,} on.")
    return None


def _usual_share(strata: np.ndarray, cut: int, hits: np.ndarray, tries: np.ndarray) -> np.ndarray:
    """For each trial from `cut` on, the share of hits among its stratum's earlier trials; 1 where there were none."""
    above, below = (np.bincount(strata[:cut], values[:cut], strata.max() + 1) + 1 for values in (hits, tries))
    return (above / below)[strata[cut:]]


def _recorded_alike(values: np.ndarray, kept: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows and columns of each set of units that were recorded in the same trials, a part at a time."""
    seen = np.isfinite(values) & kept[:, None]
    groups: dict[bytes, list[int]] = {}
    for column, pattern in enumerate(np.packbits(seen, axis=0).T):
        groups.setdefault(pattern.tobytes(), []).append(column)
    for columns in groups.values():
        if len(rows := np.flatnonzero(seen[:, columns[0]])) >= 2 * _LEAST_TRIALS:
            for start in range(0, len(columns), size := max(_AT_ONCE // len(rows), 32)):
                yield rows, np.array(columns[start : start + size])


def _kept(rates: TrialRates, excluded: Collection[int]) -> np.ndarray:
    return ~np.isin(np.arange(rates.first, rates.stop), list(excluded))


def _mean_across(values: np.ndarray) -> np.ndarray:
    return _ratio(np.nansum(values, 1), np.isfinite(values).sum(1))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)
