"""From latent tuning to trials: the link, the noise, and what a point's trials say about its latent value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

Kind = Literal["counts", "amplitudes", "signed"]

_NODES = np.sinh(np.linspace(-1.5, 1.5, 19)) * (5 / np.sinh(1.5))
_LOG_WIDTHS = np.log(np.gradient(_NODES) / np.sqrt(2 * np.pi))
_HERMITE, _HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(11)
_HERMITE_WEIGHTS = _HERMITE_WEIGHTS / _HERMITE_WEIGHTS.sum()
_LEAST_PRECISION = 1e-3


@dataclass(frozen=True)
class PointSums:
    """All that the model needs of one cell's trials. Every array has a row for each stimulus, played or not."""

    points: np.ndarray
    """(row, parameter) shares of each range; NaN where a stimulus lacks the parameter."""
    totals: np.ndarray
    """The sum of the counts or amplitudes."""
    squares: np.ndarray
    """The sum of their squares, each over its trial's gain."""
    repeats: np.ndarray
    exposure: np.ndarray | None = None
    """The sum of the trials' slow gains. By default each is 1."""


class Observed(NamedTuple):
    """The played rows of `PointSums`."""

    means: np.ndarray
    exposure: np.ndarray
    repeats: np.ndarray
    scatter: np.ndarray
    """The sum of squares about each mean."""

    @classmethod
    def of(cls, sums: PointSums, rows: np.ndarray) -> Observed:
        repeats = np.asarray(sums.repeats[rows], float)
        exposure = repeats if sums.exposure is None else np.asarray(sums.exposure[rows], float)
        means = sums.totals[rows] / exposure
        return cls(means, exposure, repeats, (sums.squares[rows] - exposure * means**2).clip(0) * (repeats > 1))

    def rows(self, rows: np.ndarray) -> Observed:
        return Observed(*(column[rows] for column in self))


@dataclass(frozen=True)
class Noise:
    """One trial's variance is ``fano * mean + gain * mean²``; or for `signed` amplitudes just `fano`."""

    fano: float
    gain: float
    signed: bool = False
    baseline_variance: float = 0.0
    """That of the baseline from stimulus to stimulus, which no number of repeats averages away."""

    def baseline_share(self, observed: Observed, baseline: float) -> np.ndarray:
        """The share of each mean's variance that is `baseline_variance`."""
        error = self.variance(np.maximum(observed.means, baseline)) / observed.exposure
        return self.baseline_variance / (self.baseline_variance + error)

    def variance(self, mean: np.ndarray) -> np.ndarray:
        """That of one trial about its mean."""
        return self.fano + 0 * mean if self.signed else mean * (self.fano + self.gain * mean)

    def log_likelihood(self, response: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Of one trial, up to terms without the mean: Wedderburn's quasi-likelihood, negative binomial for counts."""
        if self.signed:
            return (response - mean) ** 2 / (-2 * self.fano)
        size = self.fano / self.gain
        return (response * np.log(mean) - (response + size) * np.log1p(mean / size)) / self.fano


@dataclass(frozen=True)
class Link:
    """The mean response is ``baseline + scale * softplus(latent)``."""

    baseline: float
    scale: float

    @property
    def lowest(self) -> float:
        """No response is below it."""
        return self.baseline

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        return self.baseline + self.scale * (np.log1p(np.exp(np.minimum(latent, 30))) + np.maximum(latent - 30, 0))

    def inverse(self, response: np.ndarray | float, least: float = 1e-3) -> np.ndarray:
        """The latent value of a response, which counts as at least `least` scales above the baseline."""
        above = np.maximum((response - self.baseline) / self.scale, least)
        return above + np.log(-np.expm1(-above))

    def slope(self, response: np.ndarray) -> np.ndarray:
        """By the latent value, where it gives this response."""
        return -self.scale * np.expm1((self.baseline - response) / self.scale)

    def resting(self, latent: Normal) -> np.ndarray:
        """How far the response follows the baseline and not the latent value, by the probit approximation."""
        return 0.5 - 0.5 * np.tanh(0.5 * latent.mean / np.sqrt(1 + np.pi / 8 * latent.variance))

    def by_baseline(self, response: np.ndarray) -> np.ndarray | float:
        """The response's slope by the baseline."""
        return 1.0

    def moments(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean, variance and mean slope of the response, for normal latent values."""
        spread = np.sqrt(variance)
        responses = self(mean[:, None] + spread[:, None] * _HERMITE)
        expected = responses @ _HERMITE_WEIGHTS
        responses -= expected[:, None]
        return expected, responses**2 @ _HERMITE_WEIGHTS, responses @ (_HERMITE_WEIGHTS * _HERMITE) / spread


@dataclass(frozen=True)
class SuppressedLink(Link):
    """The mean response is ``baseline * logistic(latent)``: the cell rests at high latent values. `scale` is unused."""

    @property
    def lowest(self) -> float:
        return 0.0

    def __call__(self, latent: np.ndarray) -> np.ndarray:
        return self.baseline / (1 + np.exp(-latent.clip(-8, 30)))

    def inverse(self, response: np.ndarray | float, least: float = 1e-3) -> np.ndarray:
        share = np.clip(response / self.baseline, least / 3, 1 - least)
        return np.log(share / (1 - share))

    def slope(self, response: np.ndarray) -> np.ndarray:
        return response * (1 - response / self.baseline)

    def resting(self, latent: Normal) -> np.ndarray:
        return 1 - super().resting(latent)

    def by_baseline(self, response: np.ndarray) -> np.ndarray | float:
        return response / self.baseline


class Normal(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray


class Sites(NamedTuple):
    """For each point, the normal measurement of its latent value that stands in for its trials."""

    precision: np.ndarray
    pull: np.ndarray
    """The precision times the measured value."""

    @classmethod
    def guessed(cls, observed: Observed, link: Link, noise: Noise) -> Sites:
        latent = link.inverse(observed.means, 0.15)
        response = link(latent)
        precision = np.maximum(observed.exposure * link.slope(response) ** 2 / noise.variance(response), 0.05)
        return cls(precision, precision * latent)

    @property
    def values(self) -> np.ndarray:
        return self.pull / self.precision

    def towards(self, other: Sites, share: float) -> Sites:
        return Sites(*(old + share * (new - old) for old, new in zip(self, other, strict=True)))


class Tilted:
    """Each point's latent value given its trials and the `cavity`, which is what all other points say of it.

    The integrals run over nodes placed by `near`, a normal distribution that is close to the answer.
    """

    def __init__(self, observed: Observed, link: Link, noise: Noise, cavity: Normal, near: Normal) -> None:
        self._observed, self._link, self._noise, self._cavity, self._near = observed, link, noise, cavity, near
        latent = near.mean[:, None] + np.sqrt(near.variance)[:, None] * _NODES
        self._responses = link(latent)
        self._share = noise.baseline_share(observed, link.baseline)[:, None]
        self._exposure = observed.exposure[:, None] * (1 - self._share)
        logs = self._exposure * noise.log_likelihood(observed.means[:, None], self._responses)
        logs += _LOG_WIDTHS - (latent - cavity.mean[:, None]) ** 2 / (2 * cavity.variance[:, None])
        self._top = logs.max(1)
        self._weights = np.exp(np.maximum(logs - self._top[:, None], -200))
        self._total = self._weights.sum(1)
        self._weights /= self._total[:, None]

    @property
    def astray(self) -> np.ndarray:
        """Where the weight lies at the outer nodes, so that `near` was not close, and the moments are not right."""
        return np.abs(self._weights @ _NODES) > 2.5

    def sites(self) -> Sites:
        """The measurements that give the same means and variances."""
        shift, cavity, near = self._weights @ _NODES, self._cavity, self._near
        variance = np.maximum(self._weights @ _NODES**2 - shift**2, 0.1) * near.variance
        mean = near.mean + np.sqrt(near.variance) * shift
        link = self._link  # no site is far more precise than its trials are, at the measured or the believed response
        likely = np.array([link(link.inverse(self._observed.means, 0.02)), self._responses[:, len(_NODES) // 2]])
        most = 3 * self._observed.exposure * (link.slope(likely) ** 2 / self._noise.variance(likely)).max(0) + 1
        precision = np.minimum(np.maximum(1 / variance - 1 / cavity.variance, _LEAST_PRECISION), most)
        return Sites(precision, mean * (precision + 1 / cavity.variance) - cavity.mean / cavity.variance)

    def log_predictive(self) -> float:
        """The log likelihood of each point's trials, predicted from the others', summed, over the most possible."""
        means, spreads = self._observed.means, self._near.variance / self._cavity.variance * (1 - self._share[:, 0])
        most = self._noise.log_likelihood(means, means if self._noise.signed else means.clip(1e-100))
        return float((self._top - self._exposure[:, 0] * most + np.log(self._total * np.sqrt(spreads))).sum())

    def gradient(self) -> tuple[float, float, float, float]:
        """That of the log evidence by the baseline, and by the logs of `fano`, `gain` and `baseline_variance`."""
        means, _, repeats, scatter = (column[:, None] for column in self._observed)
        variance, residuals = self._noise.variance(self._responses), means - self._responses
        pulls = self._exposure * residuals / variance
        between = pulls * residuals - 1
        excess = 0.5 * self._weights * ((1 - self._share) * between + scatter / variance - (repeats - 1))
        by_gain = 0.0 if self._noise.signed else self._noise.gain * np.vdot(excess, self._responses**2 / variance)
        by_variance = 0.5 * np.vdot(self._weights, self._share * between)
        by_baseline = np.vdot(self._weights, pulls * self._link.by_baseline(self._responses))
        return float(by_baseline), float(excess.sum() - by_gain), float(by_gain), float(by_variance)
