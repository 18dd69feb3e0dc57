"""One cell's posterior: its response to every row, with the uncertainty. Every statement about the cell starts here.

A response is a total over the window, times a time course. Each is predicted from the features, or the total from the
parameters; a played row's own trials then correct that, as far as held-out predictions are seen to miss.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...acquisition.space import MOST_PARAMETERS, Parameter
from ..embedding import leading_eigenpairs
from ..features.design import Design
from . import priors
from .feature_maps import FeatureMap
from .intervals import interval_of, quantiles, widening
from .observed import Observed, TrialNoise, as_counts, as_roots
from .own_part import OwnPart
from .parametric import PointSums, Tuning, fit_tuning
from .predictor import Predictor
from .regression import Fit


class _Played(NamedTuple):
    """An own part, and what it gives for the played rows."""

    part: OwnPart
    mean: np.ndarray
    variance: np.ndarray
    trust: np.ndarray


@dataclass(frozen=True, eq=False)
class Inputs:
    """What the model knows of its rows."""

    maps: Sequence[FeatureMap]
    parameters: tuple[Parameter, ...]
    """Those that a Gaussian process is fitted over; none if there are too many."""
    points: np.ndarray
    """(row, parameter) shares."""
    described_otherwise: bool
    """The maps know more than the parameters do: of sounds, images, given features or other cells."""

    @classmethod
    def of(cls, design: Design, maps: Sequence[FeatureMap]) -> Inputs:
        if design.shares is None or len(design.ranges) > MOST_PARAMETERS:
            return cls(maps, (), np.empty((len(design), 0)), True)
        mixed = set(design.feature_sets) != {"parameters"} or len(design.ranges) > priors.MOST_UNMIXED
        return cls(maps, design.ranges, design.shares, mixed)


class Posterior:
    """Responses are mean counts or amplitudes in one presentation, at the mean gain. Each part is computed when needed.

    `fit` is this cell's alone. `regressed` gives its responses to all rows, which are quicker to compute for many cells
    at once, and `shared` the (played, bin) part of its own parts that other cells show too. A posterior that
    borrows takes its Gaussian process from the one that the cell has `alone`.
    """

    def __init__(
        self,
        observed: Observed,
        inputs: Inputs,
        fit: Fit,
        regressed: Callable[[], np.ndarray] | None = None,
        shared: Callable[[], np.ndarray | None] | None = None,
        quick: bool = False,
        alone: Posterior | None = None,
    ) -> None:
        self.observed, self.inputs, self.fit = observed, inputs, fit
        self.rows, self.repeats, self.gains = observed.rows, observed.repeats, observed.gains
        self._regressed, self._shared, self._quick, self._alone = regressed, shared, quick, alone
        self.signed = observed.kind == "signed"

    @cached_property
    def tuning(self) -> Tuning | None:
        """The Gaussian process over the parameters, where there is one."""
        if self._alone:
            return self._alone.tuning
        observed, points = self.observed, self.inputs.points
        placed = np.isfinite(points[self.rows]).all(1)
        if not self.inputs.parameters or placed.sum() < 2 or not observed.counts.any():
            return None
        exposure, scatter = observed.exposure, observed.scatter[:, 0]
        if np.isnan(scatter).any():
            scatter = (observed.repeats - 1) * self._totals.part.noise(observed.totals)
        if self.signed and (noise := observed.noise()) and noise.square:  # the process takes their noise for even
            weights = noise(np.median(observed.totals)) / noise(self._totals.mean)
            exposure, scatter = exposure * weights, scatter * weights
        totals = observed.totals * exposure
        columns = totals, scatter + totals * observed.totals, observed.repeats, exposure
        sums = PointSums(points[self.rows[placed]], *(column[placed] for column in columns))
        return fit_tuning(
            self.inputs.parameters, sums, kind=observed.kind if observed.has_zero else "signed", quick=self._quick
        )

    @cached_property
    def predictor(self) -> Predictor:
        """What answers for stimuli that were not played."""
        if not self.tuning:
            return self._calibrated
        share = 1.0
        if self.inputs.described_otherwise:  # whichever mixture best predicts held-out stimuli
            placed = self._in_tuning[self.rows] >= 0
            regressed = self._regressed_held_out[1][placed]
            step, error = self.tuning.held_out()[0] - regressed, self.observed.totals[placed] - regressed
            penalty = 4 * error @ error / len(error) + 1e-300
            share = float(np.clip((step @ error + priors.BLEND * penalty) / (step @ step + penalty), 0, 1))
        if self.signed and self._totals.part.power:  # the process takes their own parts for even, and they are not
            share = min(share, priors.BLEND)
        return replace(self._calibrated, tuning=self.tuning, tuning_share=share)

    @property
    def evidence(self) -> float:
        """The log Bayes factor for tuning that the features predict. It ranks cells, and is no test."""
        return float(self.fit.tuning[0])

    @cached_property
    def mean(self) -> np.ndarray:
        """(row,) the response over the whole window."""
        mean = self._expected[1].copy()
        mean[self.rows] = self._totals.mean
        if self._tuned is not None:
            placed, tuned, _ = self._tuned
            mean[placed] += self.predictor.tuning_share * (tuned - mean[placed])
        return mean

    @cached_property
    def variance(self) -> np.ndarray:
        """(row,) that of the true `mean`. It is infinite until two rows were played."""
        return self._variance_apart + self._level_variance

    @cached_property
    def _variance_apart(self) -> np.ndarray:
        """The part of the `variance` that can move two rows apart."""
        deviation = np.sqrt(self._regressed_moments[1])
        if self._tuned is not None:
            placed, _, tuned = self._tuned
            deviation[placed] += self.predictor.tuning_share * (np.sqrt(tuned) - deviation[placed])
        return deviation**2

    @cached_property
    def counts(self) -> np.ndarray:
        """(row, bin) the response."""
        return self._with_played(self._expected[0], self.mean, np.arange(len(self.mean)))

    @cached_property
    def roots(self) -> np.ndarray:
        """(row, bin) `counts` as mean roots, the scale on which distances are taken."""
        return as_roots(self.observed.kind, self.counts)

    def roots_of(self, rows: np.ndarray) -> np.ndarray:
        """`roots` for a few rows, at a cost that does not depend on the size of the pool."""
        most = 4 * len(rows) > len(self._place)  # the whole pool's are worked out for many cells at once
        regressed = self.regressed()[rows] if most else self.fit.predict(self.inputs.maps, rows)[0]
        counts, totals = self._calibrated.regressed(regressed)
        if (played := (place := self._place[rows]) >= 0).any():
            totals[played] = self._totals.mean[place[played]]
        return as_roots(self.observed.kind, self._with_played(counts, self._with_tuning(totals, rows), rows))

    @cached_property
    def held_out(self) -> np.ndarray:
        """(played, bin) what is predicted for each played row without its own trials."""
        counts, totals = self._regressed_held_out
        if self.tuning:
            placed, totals = self._in_tuning[self.rows] >= 0, totals.copy()
            totals[placed] += self.predictor.tuning_share * (self.tuning.held_out()[0] - totals[placed])
        return self._calibrated.spread_over(counts, totals)

    def regressed(self) -> np.ndarray:
        """(row, bin) the regression's own responses, as roots."""
        return self._regressed() if self._regressed else self.fit.predict(self.inputs.maps)[0]

    @cached_property
    def regressed_counts(self) -> np.ndarray:
        """(played, bin) the regression's own held-out predictions, as counts."""
        return as_counts(self.observed.kind, self.fit.held_out[0])

    @cached_property
    def trust(self) -> np.ndarray:
        """(played,) how far a row's own trials outweigh its prediction, from 0 to 1."""
        return np.maximum(self._totals.trust, self._bins.trust.mean(1))

    @cached_property
    def root_variance(self) -> np.ndarray:
        """(row,) the expected squared distance of the true responses from `roots`."""
        counts, kind = self.counts, self.observed.kind
        shares = np.full(counts.shape, 1 / counts.shape[1])
        if not self.signed:
            shares = counts / (counts.sum(1, keepdims=True) + 1e-300)
        variance = shares**2 * self._variance_apart[:, None]
        if counts.shape[1] > 1 and len(self.rows):
            by_bin = self._bins.part.variance(counts)
            by_bin[self.rows] = self._bins.variance
            variance = np.maximum(variance, by_bin)
        reach = np.sqrt(variance)
        low = counts - reach if self.signed else (counts - reach).clip(0)
        return ((as_roots(kind, counts + reach) - as_roots(kind, low)) ** 2).sum(1) / 4

    @property
    def noise(self) -> TrialNoise:
        """Gives the variance of one trial's total from its mean."""
        return self._totals.part.noise

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """(row,) the ends of the 95% interval of the true `mean`."""
        low, high = interval_of(*self._regressed_moments, self.signed)
        if (found := self._from_tuning(np.arange(len(low)))) is not None:
            placed, points, known = found
            for end, tuned in zip((low, high), self._tuning.interval(points, known), strict=True):
                end[placed] += self.predictor.tuning_share * (tuned - end[placed])
        more = 3.84 * self._level_variance
        low, high = (
            self.mean - np.sqrt((self.mean - low) ** 2 + more),
            self.mean + np.sqrt((high - self.mean) ** 2 + more),
        )
        return low if self.signed else low.clip(0), high

    def at(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance at (point, parameter) shares, as for new stimuli. It needs a `tuning`."""
        return self._tuning.predict(points)

    def variance_of_new(self, maps: Sequence[FeatureMap], totals: np.ndarray) -> np.ndarray:
        """(row,) that of the `predictor`'s totals for stimuli outside the pool, which have these maps."""
        return self._without_trials(maps, totals)[0]

    def draws(self, count: int, rng: np.random.Generator, rows: np.ndarray | None = None) -> np.ndarray:
        """(draw, row) joint draws of the true `mean`, by default at all rows."""
        rows = np.arange(len(self.mean)) if rows is None else np.asarray(rows)
        loadings = self._loadings(rows)
        scores = rng.standard_normal((count, loadings.shape[1])) @ loadings.T
        scores += np.sqrt(1 - self._common_shares[rows]) * rng.standard_normal(scores.shape)
        drawn = quantiles(self.mean[rows], self.variance[rows], scores, self.signed)
        if self.predictor.tuning_share >= 0.5 and (found := self._from_tuning(rows)) is not None:
            placed, points, known = found
            shift = self.mean[rows[placed]] - self._tuning.as_fitted(points, known)[0]
            drawn[:, placed] = self._tuning.draws(points, count, rng, known) + shift
        return drawn if self.signed else drawn.clip(0)

    def factors(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The doubt about `mean` in two parts: (row, factor) loadings on shared normal values, and (row,) the rest.

        Unlike `variance` it is not widened for a played row's unknown noise, so a trial always lessens it.
        """
        variance = self._unplayed[0].copy()
        variance[self.rows] *= 1 - self._totals.trust
        loadings = self._loadings(slice(None)) * np.sqrt(variance)[:, None]
        loadings = loadings @ leading_eigenpairs(loadings.T @ loadings, most)[1]
        return loadings, (variance - (loadings**2).sum(1)).clip(0)

    def _loadings(self, rows: np.ndarray | slice) -> np.ndarray:
        """(row, factor) whose products are the correlations between different rows' true means."""
        loadings = self.fit.loadings(self.inputs.maps, rows)
        return loadings * np.sqrt(self._common_shares[rows] / ((loadings**2).sum(1) + 1e-300))[:, None]

    @property
    def _level_variance(self) -> np.ndarray:
        """What is uncertain of all rows at once: the mean of a drifting gain, and a rate too low to be seen."""
        unseen = 1.5 / max(self.observed.exposure.sum(), 1) * (self.observed.kind == "counts")
        return (self.gains.var() if len(self.gains) else 0) / priors.GAINS_IN_A_RUN * self.mean**2 + unseen**2

    @property
    def _tuning(self) -> Tuning:
        assert self.tuning
        return self.tuning

    @cached_property
    def _calibrated(self) -> Predictor:
        return Predictor.fit(self.observed, self.regressed_counts)

    @cached_property
    def _regressed_held_out(self) -> tuple[np.ndarray, np.ndarray]:
        return self._calibrated.with_totals(self.regressed_counts)

    @cached_property
    def _with_shared(self) -> tuple[np.ndarray, np.ndarray]:
        """The same, once other cells' responses to those very rows are known."""
        shared = self._shared() if self._shared else None
        if shared is None:
            return self._regressed_held_out
        counts = as_counts(self.observed.kind, self.fit.held_out[0] + shared)
        return Predictor.fit(self.observed, counts).with_totals(counts)

    @cached_property
    def _expected(self) -> tuple[np.ndarray, np.ndarray]:
        return self._calibrated.regressed(self.regressed())

    @cached_property
    def _place(self) -> np.ndarray:
        """(row,) each row's position among the played ones, or -1."""
        place = np.full(len(self.inputs.points), -1)
        place[self.rows] = np.arange(len(self.rows))
        return place

    @cached_property
    def _in_tuning(self) -> np.ndarray:
        """(row,) likewise among those that the Gaussian process was fitted to."""
        place, placed = np.full(len(self._place), -1), self.rows[np.isfinite(self.inputs.points[self.rows]).all(1)]
        place[placed] = np.arange(len(placed))
        return place

    def _from_tuning(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Which of some rows the Gaussian process has a say in, with their points and their places in its fit."""
        placed = np.flatnonzero(self.predictor.tuning_shares(self.inputs.points[rows]))
        return (placed, self.inputs.points[rows[placed]], self._in_tuning[rows[placed]]) if len(placed) else None

    def _with_tuning(self, totals: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The regression's `totals` for some rows, changed in place by the Gaussian process's say."""
        if (found := self._from_tuning(rows)) is not None:
            placed, points, known = found
            totals[placed] += self.predictor.tuning_share * (self._tuning.as_fitted(points, known)[0] - totals[placed])
        return totals

    def _own_part(self, prior: np.ndarray, of_bins: bool = False) -> _Played:
        observed = self.observed
        means, exposure = (
            (observed.counts, observed.exposure[:, None]) if of_bins else (observed.totals, observed.exposure)
        )
        if not len(self.rows):
            return _Played(OwnPart(0.0, 0.0, 0.0, 1.0, TrialNoise()), means, means, means)
        part = OwnPart.fit(prior, means, exposure, observed.noise(of_bins), self.signed)
        return _Played(part, *part.updated(prior, means, exposure))

    @cached_property
    def _totals(self) -> _Played:
        return self._own_part(self._with_shared[1])

    @cached_property
    def _bins(self) -> _Played:
        totals = self._with_tuning(self._totals.mean.copy(), self.rows)
        return self._own_part(self._calibrated.spread_over(self._with_shared[0], totals), of_bins=True)

    def _with_played(self, counts: np.ndarray, totals: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The regression's `counts` of some rows, brought to `totals`, with the played rows' own time courses."""
        counts = self._calibrated.spread_over(counts, totals)
        if counts.shape[1] > 1 and (played := (place := self._place[rows]) >= 0).any():
            counts[played] = self._calibrated.spread_over(self._bins.mean[place[played]], totals[played], 0.0)
        return counts

    @cached_property
    def _tuned(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The rows that the Gaussian process has a say in, with its means and variances."""
        found = self._from_tuning(np.arange(len(self._place)))
        return None if found is None else (found[0], *self._tuning.predict(*found[1:]))

    @cached_property
    def _unplayed(self) -> tuple[np.ndarray, np.ndarray]:
        return self._without_trials(self.inputs.maps, self._expected[1])

    @cached_property
    def _doubt(self) -> np.ndarray:
        return self.fit.doubt(self.inputs.maps)

    def _without_trials(self, maps: Sequence[FeatureMap], totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(row,) the variance of predicted `totals`, and the share of it that is doubt about the regression.

        That share is larger for a stimulus unlike any played one than it was for the held-out ones.
        """
        if len(self.rows) < 2:
            return np.full(len(totals), np.inf), np.zeros(len(totals))
        held_out = self._regressed_held_out[1]
        part = (self._totals if self._with_shared is self._regressed_held_out else self._own_part(held_out)).part
        played = self._doubt[self.rows]
        leverage, missed = (played * self.fit.row_weights).clip(0, 0.95), part.variance(held_out)
        errors = missed + part.noise(held_out) / self.observed.exposure
        share = min(float(leverage @ errors / (missed.sum() + 1e-300)), 1)
        doubt = self._doubt if maps is self.inputs.maps else self.fit.doubt(maps)
        common = share * doubt / (played / (1 - leverage)).mean()
        return part.variance(totals) * widening(part.freedom) * (1 - share + common), common / (1 - share + common)

    @cached_property
    def _regressed_moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean, variance, played = self._expected[1].copy(), self._unplayed[0].copy(), self._totals
        wider = played.trust * widening(played.part.noise.freedom) + (1 - played.trust) * widening(played.part.freedom)
        mean[self.rows] = played.mean
        if len(self.rows) > 1:
            variance[self.rows] = played.variance * wider
        return mean, variance

    @cached_property
    def _common_shares(self) -> np.ndarray:
        """(row,) the share of the variance that is doubt about the regression, and so common to alike rows."""
        shares = self._unplayed[1].copy()
        shares[self.rows] *= 1 - self._totals.trust
        return shares
