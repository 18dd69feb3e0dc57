"""All that the model needs of one cell's trials: each played row's mean response, and how single trials scatter."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from ..responses.cell import CellResponses
from ..responses.sums import expected_count, expected_root
from . import priors
from .slow_gain import slow_gains

Kind = Literal["counts", "amplitudes", "signed"]
"""Amplitudes are not whole numbers, and signed ones are sometimes negative."""


def as_roots(kind: Kind, counts: np.ndarray) -> np.ndarray:
    """Mean responses on the scale that is fitted, where noise hardly depends on the response: the mean root."""
    if kind == "signed":
        return counts
    return expected_root(counts) if kind == "counts" else np.sqrt(counts.clip(0))


def as_counts(kind: Kind, roots: np.ndarray) -> np.ndarray:
    """The inverse of `as_roots`."""
    if kind == "signed":
        return roots
    return expected_count(roots) if kind == "counts" else roots.clip(0) ** 2


@dataclass(frozen=True)
class TrialNoise:
    """The variance of one trial, as a polynomial in its mean. The square is what a gain that jitters adds."""

    constant: float = 0.0
    linear: float = 0.0
    square: float = 0.0
    freedom: float = 0.0
    """The repeats that it rests on."""

    def __call__(self, mean: np.ndarray) -> np.ndarray:
        return self.constant + mean * (self.linear + mean * self.square)


@dataclass(frozen=True, eq=False)
class Observed:
    """Means are those at the run's mean gain."""

    kind: Kind
    rows: np.ndarray
    """(played,) ascending."""
    repeats: np.ndarray
    exposure: np.ndarray
    """(played,) the sum of its trials' gains."""
    counts: np.ndarray
    """(played, bin) the mean count or amplitude."""
    roots: np.ndarray
    """(played, bin) the mean of each trial's root, which the number of repeats does not bias."""
    scatter: np.ndarray
    """(played, 2) trials' summed squared departures from the mean: of their totals, and of their single bins."""
    gains: np.ndarray
    """(presentation,) the slow gain."""

    @classmethod
    def of(cls, responses: CellResponses, kind: Kind | None = None) -> Observed:
        """From single trials. The `kind` is by default what their values show."""
        counts, row, played = responses.counts, responses.row, len(responses.rows)
        kind, repeats, totals = kind or kind_of(counts), responses.repeats.astype(float), counts.sum(1)
        drifts = kind != "signed" and len(responses.trial) > played
        gains = slow_gains(row, responses.trial, totals) if drifts else np.ones(len(row))
        exposure = np.bincount(row, gains, played)
        means = responses.mean * (repeats / exposure)[:, None]
        roots = means if kind == "signed" else responses.summed(np.sqrt(counts)) / repeats[:, None]
        if drifts and np.ptp(gains):
            roots = as_roots(kind, as_counts(kind, roots) * (repeats / exposure)[:, None])
        apart = counts - gains[:, None] * means[row]
        squares = apart.sum(1) ** 2, np.einsum("pb,pb->p", apart, apart)
        scatter = np.column_stack([np.bincount(row, square / gains, played) for square in squares])
        return cls(kind, responses.rows, repeats, exposure, means, roots, scatter, gains)

    @classmethod
    def of_means(cls, means: np.ndarray, repeats: np.ndarray) -> Observed:
        """From (row, bin) means alone, as if counts had fallen on the (row,) repeats at random."""
        from scipy.special import bdtr

        sums = means * repeats[:, None]
        kind = kind_of(np.round(sums, 6))
        roots = means.copy() if kind == "signed" else np.sqrt(means)
        if kind == "counts":
            for times in np.unique(repeats[repeats > 1]):
                distinct, place = np.unique(np.rint(sums[repeats == times]), return_inverse=True)
                fewest = np.floor(distinct / times - 7 * np.sqrt(distinct / times)).clip(0)[:, None]
                counts = fewest + np.arange(14 * (distinct.max() / times) ** 0.5 + 14)
                below = bdtr(np.minimum(counts, distinct[:, None]), distinct[:, None].astype(int), 1 / times)
                expected = (np.diff(below, prepend=0) * np.sqrt(counts)).sum(1)
                roots[repeats == times] = expected[place].reshape(-1, means.shape[1])
        unknown = np.full((len(means), 2), np.nan)
        return cls(kind, np.arange(len(means)), repeats, repeats, means, roots, unknown, np.ones(0))

    def among(self, usable: np.ndarray) -> Observed:
        """Only the rows that a (row,) mask marks."""
        kept = usable[self.rows]
        parts = ("rows", "repeats", "exposure", "counts", "roots", "scatter")
        return replace(self, **{name: getattr(self, name)[kept] for name in parts})

    @cached_property
    def totals(self) -> np.ndarray:
        """(played,) the mean response over the whole window."""
        return self.counts.sum(1)

    @cached_property
    def has_zero(self) -> bool:
        """Whether 0 means no response. It does not for signed values, nor on an offset such as a resting fluorescence.

        An offset shows in that even the weakest response lies far further from 0 than noise or tuning ever moves it.
        """
        if self.kind == "signed" or not (freedom := (self.repeats - 1).sum()):
            return self.kind != "signed"
        weakest, variance = self.totals.min(), self.scatter[:, 0].sum() / freedom
        like_spikes = self.kind == "counts" and (variance > weakest / 4 or weakest < 100)
        return bool(like_spikes or not weakest > np.maximum(10 * np.sqrt(variance), 2 * np.ptp(self.totals)))

    def noise(self, of_bins: bool = False) -> TrialNoise | None:
        """That of a trial's total, or of one of its bins. None for amplitudes without repeats."""
        scatter = self.scatter[:, int(of_bins)]
        spare = np.where(np.isnan(scatter), 0, self.repeats - 1)
        scatter, bins = np.nan_to_num(scatter), self.counts.shape[1] if of_bins else 1
        guessed = priors.DISPERSION_TRIALS * (self.kind == "counts")
        if not spare.any() and not guessed:
            return None
        if self.kind == "signed":
            return _signed_noise(self.totals, scatter / bins, spare)
        usual, level = self.totals.mean() + 1e-300, spare @ self.totals
        dispersion = (scatter.sum() + guessed * usual * priors.USUAL_DISPERSION) / (level + guessed * usual + 1e-300)
        freedom = guessed + float(level**2 / (spare @ self.totals**2 + 1e-300))
        if of_bins or not level:
            return TrialNoise(linear=dispersion, freedom=freedom)
        # The slope of the Fano factor over the rows' means, kept as far as it stands out of its own noise.
        centre = spare @ self.totals**2 / level
        apart = self.totals - centre
        terms = apart * (scatter - dispersion * spare * self.totals)
        if (evidence := terms.sum()) <= 0:
            return TrialNoise(linear=dispersion, freedom=freedom)
        slope = evidence / (spare @ (self.totals * apart**2)) * evidence**2 / (evidence**2 + terms @ terms)
        square = min(slope, (1.0 if self.kind == "amplitudes" else 0.6) * dispersion / centre)
        return TrialNoise(0.0, dispersion - square * centre, square, freedom)


def _signed_noise(means: np.ndarray, scatter: np.ndarray, spare: np.ndarray) -> TrialNoise:
    """A constant, unless it clearly grows as the mean departs from its median, as that of calcium signals does."""
    rest, freedom = float(np.median(means)), spare.sum()
    squares = (means - rest) ** 2
    growths = np.r_[0, np.geomspace(1, 1000, 13)] / (squares.max() + 1e-100)
    shapes = 1 + growths[:, None] * squares
    levels = (scatter / shapes).sum(1) / freedom
    misfit = (freedom * np.log(levels + 1e-300) + np.log(shapes) @ spare) / 2 + priors.EVEN_NOISE * (growths > 0)
    level, growth = levels[misfit.argmin()], growths[misfit.argmin()]
    return TrialNoise(level * (1 + growth * rest**2), -2 * level * growth * rest, level * growth, freedom)


def kind_of(values: np.ndarray) -> Kind:
    """What single responses, or their sums, show themselves to be."""
    return "signed" if (values < 0).any() else "counts" if (values == np.rint(values)).all() else "amplitudes"
