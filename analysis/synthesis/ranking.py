"""Which of many closely related stimuli evoke the most: a Gaussian process on the features of the cell's model.

That model keeps the directions in which the pool varies most. Made stimuli differ from their parents in small ways
that lie outside those, and most are played only once, so here every feature counts and relatives share their trials.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...acquisition.stimuli import Stimuli
from ..features.design import Design
from ..features.rows import Rows
from ..model.growth import SpareRows
from ..model.stimulus_basis import StimulusBasis
from ..responses.data import ResponseData

LENGTH = 6.0
"""The kernel's length, in root mean square distances between the user's own stimuli."""
GAINS = (20.0, 60.0, 180.0, 540.0)
"""The kernel's variance over that of one trial's noise. The trials choose among these."""
OWN_PART = 0.0015
"""The share of that variance which a stimulus has alone."""
MOST_PLAYED = 800
"""Beyond so many played stimuli, the oldest of those with few trials are left out."""
SHORTLIST = 96
REFIT_TRIALS = 20
DARING = 4.0
"""How many standard deviations above its mean a response is hoped to be."""
_IMAGE_SETS = {"pixels": 1.0, "gabor": 1.0, "texture": 2.0, "colour": 1.0}


def by_stimulus(values: np.ndarray, rows: Rows) -> np.ndarray:
    """(stimulus, ...) the means over segments of (row, ...) values."""
    if not rows.segmented:
        return values
    firsts = np.flatnonzero(np.diff(rows.stimulus, prepend=-1))
    return (np.add.reduceat(values, firsts).T / np.diff(firsts, append=len(rows))).T


def originals(stimuli: Stimuli) -> np.ndarray:
    """The positions of the user's own stimuli."""
    return np.flatnonzero([name not in stimuli.recipes for name in stimuli.ids])


def correlation(squared_distances: np.ndarray, length: float = LENGTH) -> np.ndarray:
    """Matérn-3/2."""
    scaled = np.sqrt(squared_distances.clip(0) * (3 / length**2))
    return (1 + scaled) * np.exp(-scaled)


class Points:
    """Stimuli as vectors, in which the user's own lie 1 apart on average. They are kept as the pool grows."""

    def __init__(self, basis: StimulusBasis) -> None:
        self.features, self._spare = basis.features, SpareRows()
        sample = originals(basis.stimuli)
        sample = np.flatnonzero(np.isin(basis.rows.stimulus, sample[:: len(sample) // 1000 + 1]))
        parts = _parts(basis.design[sample])
        whole = 2 * sum(weight for _, weight in parts)
        self._scales = [(part.mean(0), np.sqrt(weight / whole / (part.var(0).sum() + 1e-20))) for part, weight in parts]
        self.vectors = self.of(basis.design, basis.rows)
        self._chosen, self._correlations = np.empty(0, int), np.empty((0, 0), np.float32)

    def of(self, design: Design, rows: Rows) -> np.ndarray:
        """(stimulus, feature) for any stimuli."""
        scaled = [(part - mean) * gain for (part, _), (mean, gain) in zip(_parts(design), self._scales, strict=True)]
        return by_stimulus(np.hstack(scaled, dtype=np.float32), rows)

    def follow(self, basis: StimulusBasis) -> None:
        if (had := len(self.vectors)) < len(basis.stimuli):
            rows = basis.rows.of_stimuli(had, len(basis.stimuli))
            self.vectors = self._spare.joined("", self.vectors, self.of(basis.design[slice(-len(rows), None)], rows))

    def correlations_of(self, chosen: np.ndarray) -> np.ndarray:
        """(chosen, stimulus) for the stimuli at some ascending positions. Only what is new is computed."""
        had, known, vectors = self._correlations.shape[1], np.isin(chosen, self._chosen), self.vectors
        found = np.empty((len(chosen), len(vectors)), np.float32)
        for row, earlier in zip(np.flatnonzero(known), self._chosen.searchsorted(chosen[known]), strict=True):
            found[row, :had] = self._correlations[earlier]
        if had < len(vectors):
            found[:, had:] = correlation(apart(vectors[chosen], vectors[had:]))
        if not known.all():
            found[~known, :had] = correlation(apart(vectors[chosen[~known]], vectors[:had]))
        found[np.arange(len(chosen)), chosen] = 1 + OWN_PART
        self._chosen, self._correlations = chosen, found
        return found


def apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(first, second) squared distances between vectors."""
    return np.vecdot(first, first)[:, None] + np.vecdot(second, second) - 2 * (first @ second.T)


def _parts(design: Design) -> list[tuple[np.ndarray, float]]:
    """(row, feature) for each feature set that comes from the files themselves, and its weight."""
    sets = design.feature_sets
    if design.times_s is None:
        return [(sets[name], weight) for name, weight in _IMAGE_SETS.items() if name in sets]
    levels = sets["spectrogram"].reshape(len(design), len(design.times_s), -1)
    power = levels.astype(np.float32) ** 3
    changes = np.diff(levels, axis=1, prepend=0).clip(0)
    rising = levels[:, 1:, 1:] * levels[:, :-1, :-1] - levels[:, 1:, :-1] * levels[:, :-1, 1:]
    parts = [sets["spectrogram"], levels.mean(1), power.mean(1), changes.mean(1), rising.sum(1)]
    return [(part, 1.0) for part in (*parts, *(sets[name] for name in sets if name.startswith("interaural")))]


@dataclass(frozen=True, eq=False)
class Belief:
    """The joint posterior of some stimuli's responses. The covariance is in units of the `noise`."""

    mean: np.ndarray
    covariance: np.ndarray
    noise: float
    """The variance of one trial."""

    @property
    def spread(self) -> np.ndarray:
        return np.sqrt(self.noise * self.covariance.diagonal().clip(0))

    @property
    def hope(self) -> np.ndarray:
        return self.mean + DARING * self.spread

    def told(self, repeats: np.ndarray, totals: np.ndarray | None = None) -> Belief:
        """After so many more trials of each, with these summed responses, or else with the expected ones."""
        if not len(seen := np.flatnonzero(repeats)):
            return self
        across = self.covariance[seen]
        gains = np.linalg.solve(across[:, seen] + np.diag(1 / repeats[seen]), across)
        surprise = np.zeros(len(seen)) if totals is None else totals[seen] / repeats[seen] - self.mean[seen]
        return Belief(self.mean + surprise @ gains, self.covariance - across.T @ gains, self.noise)


class Ranking:
    """The fit to the mean response of some cells, from (stimulus,) `repeats` and summed responses."""

    def __init__(self, points: Points, repeats: np.ndarray, totals: np.ndarray, gains: Sequence[float]) -> None:
        from scipy.linalg import cho_factor, cho_solve

        self.points, self.repeats, self.totals = points, repeats, totals
        played = np.flatnonzero(repeats)
        played = np.sort(played[np.argsort(repeats[played].clip(2, 5), kind="stable")[-MOST_PLAYED:]])
        self._played, self._played_vectors = played, points.vectors[played]
        self._shared = points.correlations_of(played).T
        means = totals[played] / repeats[played]
        self._level, fits = float(means.mean()), []
        for gain in gains:
            matrix = gain * self._shared[played].astype(float) + np.diag(1 / repeats[played])
            factor = cho_factor(matrix, lower=True, overwrite_a=True, check_finite=False)
            weights = cho_solve(factor, means - self._level, check_finite=False)
            noise = float(weights @ (means - self._level)) / len(played) + 1e-300
            fits.append(
                (len(played) * np.log(noise) + 2 * np.log(factor[0].diagonal()).sum(), gain, factor, weights, noise)
            )
        _, self.gain, (self._factor, _), weights, self._noise = min(fits, key=lambda fit: fit[0])
        self._weights = self.gain * weights
        self.mean: np.ndarray = self._level + np.einsum("sp,p->s", self._shared, self._weights)
        """(stimulus,) the expected responses."""

    def of_pool(self, positions: np.ndarray) -> Belief:
        return self._belief(self.points.vectors[positions], self._shared[positions])

    def of_new(self, vectors: np.ndarray) -> Belief:
        return self._belief(vectors, correlation(apart(vectors, self._played_vectors)))

    def _belief(self, vectors: np.ndarray, shared: np.ndarray) -> Belief:
        from scipy.linalg import solve_triangular

        known = self.gain * solve_triangular(self._factor, shared.T.astype(float), lower=True, check_finite=False)
        prior = self.gain * (correlation(apart(vectors, vectors).astype(float)) + OWN_PART * np.eye(len(vectors)))
        return Belief(self._level + shared @ self._weights, prior - known.T @ known, self._noise)


class Ranker:
    """Keeps a `Ranking` abreast of the trials and the pool. All of it can be made anew from them."""

    def __init__(self, data: ResponseData) -> None:
        self._data = data
        self._points: Points | None = None
        self._ranking: Ranking | None = None
        self._about: tuple[object, ...] = ()
        self._gain_trials = 0.0
        self._shortlist: tuple[np.ndarray, Belief] | None = None
        self._summed: tuple[object, int, np.ndarray] = (None, 0, np.empty(0))

    def points(self, basis: StimulusBasis) -> Points:
        if self._points is None or self._points.features is not basis.features:
            self._points = Points(basis)
        self._points.follow(basis)
        return self._points

    def ranking(self, basis: StimulusBasis, cells: Sequence[int], behind: int = 0) -> Ranking | None:
        """Of all but at most so many of the latest trials. None until two stimuli have evoked different responses."""
        if not len(cells):
            return None
        repeats, totals = self._sums(cells)
        about, last = (tuple(cells), self._data.excluded_trials, basis.features), self._ranking
        last = last if about == self._about else None
        if last and len(last.repeats) == len(repeats) and np.abs(repeats - last.repeats).sum() <= behind:
            return last
        if np.count_nonzero(repeats) < 2 or not np.ptp(totals[repeats > 0] / repeats[repeats > 0]):
            return None
        gains = GAINS
        if last and repeats.sum() < 1.25 * self._gain_trials:
            gains = (last.gain,)
        else:
            self._gain_trials = repeats.sum()
        self._ranking, self._about, self._shortlist = Ranking(self.points(basis), repeats, totals, gains), about, None
        return self._ranking

    def best(
        self, basis: StimulusBasis, cells: Sequence[int], choices: np.ndarray, waiting: Sequence[int]
    ) -> tuple[int, int] | None:
        """Which of the stimuli `choices` may evoke the most, and how many are expected to evoke more than it."""
        if (ranking := self.ranking(basis, cells, REFIT_TRIALS)) is None:
            return None
        best = choices[np.argsort(-ranking.mean[choices], kind="stable")[:SHORTLIST]]
        if self._shortlist is None or not np.isin(best[: SHORTLIST // 2], self._shortlist[0]).all():
            self._shortlist = best, ranking.of_pool(best)
        (listed, belief), (repeats, totals) = self._shortlist, self._sums(cells)
        belief = belief.told((repeats - ranking.repeats)[listed], (totals - ranking.totals)[listed])
        belief = belief.told(np.bincount(np.array(waiting, int), minlength=len(repeats))[listed])
        usable = np.isin(listed, choices)
        chosen = np.where(usable, belief.hope, -np.inf).argmax()
        return int(listed[chosen]), int(np.count_nonzero(usable & (belief.mean > belief.mean[chosen])))

    def _sums(self, cells: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """(stimulus,) the trials and the summed responses, as means over the cells. New trials redo only their rows."""
        data, (before, seen, means) = self._data, self._summed
        sums, about = data.sums, (list(cells), data.sums, data.revision - len(data.trials))
        if about == before:
            new = enumerate(data.trials[seen:], seen)
            played = {data.stimuli.positions[trial.stimulus] for at, trial in new if data.counts(at)}
            means, stale = means.copy(), [sums.rows_of(stimulus) for stimulus in played]
        else:
            means, stale = np.empty((2, len(data.rows))), [slice(None)]
        for rows in stale:
            means[:, rows] = [part[rows].take(cells, 1).mean(1, dtype=float) for part in (sums.repeats, sums.totals)]
        self._summed = about, len(data.trials), means
        return by_stimulus(means[0], data.rows), by_stimulus(means[1], data.rows)
