"""An effect as the measured responses show it, whatever a cell's model made of them.

A model can switch a parameter off, or smooth over a ripple. Here each played stimulus's mean is divided by what the
rest of the cell's tuning gives it, and the profile of those ratios along the direction is estimated under priors of
every roughness, from a straight line to unrelated values. A linear trend is never shrunk.
"""

from __future__ import annotations

from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import scipy

from ..model import priors
from ..snapshot import Effect

Shape = Literal["line", "circle", "category"]

DRAWS = 400
_MOST_BINS = 48


class Measured(NamedTuple):
    """(played,) for each played stimulus."""

    mean: np.ndarray
    expected: np.ndarray
    """From the cell's tuning to everything but the direction in question."""
    error: np.ndarray
    """The variance of `mean` that trial noise gives."""


def measured_effect(
    places: np.ndarray,
    played: np.ndarray,
    measured: Measured,
    shape: Shape,
    margin: float,
    inflation: float = 1.0,
    settled: bool = False,
) -> Effect:
    """The effect along a direction in which the pool's stimuli lie at `places`, from 0 to 1.

    `played` are positions among those. `inflation` widens the errors of a direction that goes with others.
    Unless the effect is `settled` as real, what the profile leaves unexplained raises the upper bound.
    """
    centres, bins = np.unique(places.round(9), return_inverse=True)
    if len(centres) > _MOST_BINS and shape != "category":
        centres, bins = np.unique(
            ((places * _MOST_BINS).astype(int).clip(0, _MOST_BINS - 1) + 0.5), return_inverse=True
        )
        centres = centres / _MOST_BINS
    strength = np.abs(measured.expected)
    responding = strength > priors.RESPONDING * np.quantile(strength, 0.98)
    if not responding.any():
        return Effect(0.0, 0.0, 1.0, margin)
    bins, expected = bins[played][responding], measured.expected[responding]
    ratios, errors = measured.mean[responding] / expected, measured.error[responding] / expected**2 + 1e-8
    misfit, least_misfit = _misfit(ratios, errors, bins)
    weights = 1 / (errors + misfit) / inflation
    precision, pull = (np.bincount(bins, values, len(centres)) for values in (weights, weights * (ratios - 1)))
    profiles = 1 + _draws(centres, precision, pull, shape)
    profiles = profiles if (measured.mean < 0).any() else profiles.clip(0)
    effect = effect_of(profiles, 0.0, margin)
    if settled or effect.low > margin / 2:
        return effect
    lone_value, lone_stimulus = _outlying(precision, pull), _outlying(1 / errors, (ratios - 1) / errors)
    possible = max(priors.UNEXPLAINED_SPAN * least_misfit**0.5, lone_value, lone_stimulus)
    return Effect(effect.size, effect.low, max(effect.high, min(possible, 1.0)), margin)


def effect_of(draws: np.ndarray, peak: float, margin: float) -> Effect:
    """From (draw, point) rates along a line. Their range is taken over the highest, or over `peak` if that is more.

    The range of a draw is never 0, so the size and lower bound are of the difference between two fixed points.
    """
    mean, scale = draws.mean(0), np.maximum(np.abs(draws).max(1), max(peak, 1e-12))
    low, size = np.quantile((draws[:, mean.argmax()] - draws[:, mean.argmin()]) / scale, (0.025, 0.5)).clip(0)
    low = low if low > margin / 4 else 0.0  # the two points were chosen for differing, which noise alone does a little
    return Effect(float(size), float(low), float(np.quantile(np.ptp(draws, axis=1) / scale, 0.975)), margin)


def _misfit(ratios: np.ndarray, errors: np.ndarray, bins: np.ndarray) -> tuple[float, float]:
    """The variance of the ratios within bins beyond their `errors`, and the least that it may be."""
    if (freedom := len(bins) - len(np.unique(bins))) < 1:
        return 0.0, 0.0
    totals = np.bincount(bins, 1 / errors)[bins]
    scatter = ((ratios - np.bincount(bins, ratios / errors)[bins] / totals) ** 2 / errors).sum()
    per_variance = ((1 - 1 / errors / totals) / errors).sum() + 1e-300
    return max(scatter - freedom, 0) / per_variance, max(scatter - freedom - 2 * (2 * freedom) ** 0.5, 0) / per_variance


def _outlying(precision: np.ndarray, pull: np.ndarray) -> float:
    """How far a single bin may lie from the rest, if it clearly does. The priors would shrink a lone one too much."""
    from scipy.special import ndtri

    precision, pull = precision[precision > 0], pull[precision > 0]
    if len(pull) < 3:
        return 0.0
    rest = precision.sum() - precision
    apart, error = np.abs(pull / precision - (pull.sum() - pull) / rest), np.sqrt(1 / precision + 1 / rest)
    return float((apart + 2 * error)[apart > ndtri(1 - 0.005 / len(pull)) * error].max(initial=0))


def _draws(centres: np.ndarray, precision: np.ndarray, pull: np.ndarray, shape: Shape) -> np.ndarray:
    """(draw, bin) from the posterior, averaged over the priors by their evidence."""
    apart, identity = centres[:, None] - centres, np.eye(len(centres))
    if shape == "category":
        trend, correlations = identity * (len(centres) <= 3), identity[None]
    else:
        trend = np.cos(2 * np.pi * apart) if shape == "circle" else np.outer(centres - 0.5, centres - 0.5) * 4
        apart = np.sin(np.pi * apart) / np.pi if shape == "circle" else apart
        correlations = np.exp(-0.5 * np.minimum((apart / priors.PROFILE_LENGTHS[:, None, None]) ** 2, 100))
    root, size, variances = np.sqrt(precision), len(centres), priors.PROFILE_SIZES**2
    whitened, scales = np.divide(pull, root, out=np.zeros_like(pull), where=root > 0), np.outer(root, root)
    shared, own = np.zeros((size + 1, size + 1)), np.zeros((len(correlations), size + 1, size + 1))
    shared[:-1, :-1], own[:, :-1, :-1] = identity + (1 + trend) * scales, correlations * scales
    shared[-1] = *whitened, 2 * whitened @ whitened + 1  # as a last row, the factorisation solves for it
    factors = np.linalg.cholesky((shared + np.multiply.outer(variances, own)).reshape(-1, *shared.shape))
    factors, solved = factors[:, :-1, :-1], factors[:, -1, :-1]
    evidence = -0.5 * (solved**2).sum(1) - np.log(factors.diagonal(0, 1, 2)).sum(1)
    belief, draws = np.exp(evidence - evidence.max()), np.empty((DRAWS, size))
    ends = np.rint(np.r_[0, belief.cumsum()] / belief.sum() * DRAWS).astype(int)
    for prior in np.flatnonzero(np.diff(ends)).tolist():
        which, length = divmod(prior, len(correlations))
        covariance, part = 1 + trend + variances[which] * correlations[length], slice(ends[prior], ends[prior + 1])
        gain = scipy.linalg.lapack.dtrtri(factors[prior], lower=1)[0] @ (root[:, None] * covariance)
        spread = scipy.linalg.lapack.dpotrf(covariance - gain.T @ gain + 1e-8 * identity, lower=1)[0]
        draws[part] = solved[prior] @ gain + _normals(size)[part] @ spread.T
    return draws


@cache
def _normals(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((DRAWS, size))


def independence(along: np.ndarray, others: np.ndarray, played: np.ndarray, weights: np.ndarray) -> float:
    """The variance of (row, column) `along` in the `played` rows, apart from the `others`, over that in the pool."""
    root = np.sqrt(weights / weights.sum())[:, None]
    known, varied = root * np.column_stack([np.ones(len(played)), others[played]]), root * along[played]
    left = varied - known @ np.linalg.lstsq(known, varied, rcond=1e-8)[0]
    return float((left**2).sum() / max(along.var(0).sum(), 1e-300))
