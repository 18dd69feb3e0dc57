"""What the features miss of each stimulus: how large it is, and what a stimulus's own trials say of it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import priors
from .observed import TrialNoise

_RATIOS = np.logspace(-2.5, 0, 21)
"""The shares of the held-out error that the own part may have, beside the noise."""
_BEYOND = np.linspace(0, 1, 25)[1:]


@dataclass(frozen=True, eq=False)
class OwnPart:
    """True responses scatter about their held-out predictions, by more where the prediction is higher.

    For responses that cannot be negative this is a gamma prior under quasi-Poisson noise, and otherwise a normal one.
    """

    size: float
    power: float
    floor: float
    """Added to a prediction before its variance is taken."""
    freedom: float
    """About how many independent errors the `size` rests on."""
    noise: TrialNoise
    rest: float = 0.0
    """The prediction at which the variance is least."""

    @classmethod
    def fit(
        cls, prior: np.ndarray, means: np.ndarray, exposure: np.ndarray, noise: TrialNoise | None, signed: bool
    ) -> OwnPart:
        """From held-out predictions, the measured `means` and their trials, which all broadcast together.

        The own part of `signed` responses grows only if the errors do. Where the `noise` is not known, it is taken
        for half of the error.
        """
        rest = float(np.median(means)) if signed else 0.0
        floor = (1.0 if signed else priors.FLOOR) * float(abs(means - rest).mean()) + 1e-100
        level, power = abs(prior - rest) + floor, priors.OWN_POWER
        if signed and not _grows((means - prior) ** 2, (level / floor) ** power):
            level, power = np.ones_like(prior), 0.0
        errors = (means - prior) ** 2 / level
        if noise is None:
            half = float((errors * exposure).mean()) / 2
            noise = TrialNoise(*((half * level.mean(), 0) if signed else (0, half)), freedom=errors.size)
        reach, chance = level ** (power - 1), noise(means) / (exposure * level)
        error, noisy, unit = float(errors.sum()), float(chance.sum()), float(reach.sum())
        expected = max(error - noisy, 0) / unit * reach + noise(prior if signed else level) / (exposure * level)
        freedom = max(float(expected.sum() ** 2 / (np.vdot(expected, expected) + 1e-300)) - 1, 1.0)
        return cls(_excess(error, noisy, freedom, noise.freedom) / unit, power, floor, freedom, noise, rest)

    def variance(self, prior: np.ndarray) -> np.ndarray:
        """That of a true response about its prediction."""
        return self.size * (abs(prior - self.rest) + self.floor) ** self.power

    def updated(
        self, prior: np.ndarray, means: np.ndarray, exposure: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The posterior mean and variance, and how far the trials outweigh the prediction, from 0 to 1."""
        variance = self.variance(prior)
        trust = variance / (variance + self.noise(prior) / exposure + 1e-300)
        mean = prior + trust * (means - prior)
        doubt = 2 * (1 - trust) ** 2 * (1 / self.freedom + 1 / max(self.noise.freedom, 1))  # the variance of the trust
        return mean, trust * self.noise(mean) / exposure + doubt.clip(0, 1 / 12) * (means - prior) ** 2, trust


def _grows(squares: np.ndarray, shape: np.ndarray) -> bool:
    """Whether squared errors are clearly likelier with variances in proportion to a `shape` than with even ones."""
    even, shaped = (np.log(np.mean(squares / each) + 1e-300) + np.mean(np.log(each)) for each in (1.0, shape))
    return bool(squares.size / 2 * (even - shaped) > priors.EVEN_NOISE)


def _excess(error: float, noise: float, freedom: float, noise_freedom: float) -> float:
    """The part of a summed squared `error` that is not `noise`. It is never 0, since no data can show that.

    The ratio of the two is F-distributed. The prior is flat in the part's deviation up to the noise's, then in its log.
    """
    if noise <= 1e-12 * error or not error:
        return error
    spread = 1 / (1 / freedom + 1 / max(noise_freedom, 1.0))
    ratios = np.concatenate([_RATIOS, (10**1.5 * max(error / noise, 1)) ** _BEYOND])
    totals, gaps = 1 + ratios, np.log(ratios[1:] / ratios[:-1])
    steps = np.concatenate([gaps[:1], (gaps[1:] + gaps[:-1]) / 2, gaps[-1:]]) * np.minimum(ratios, 1) ** 0.5
    likelihood = -spread / 2 * (np.log(totals) + error / noise / totals)
    belief = np.exp(likelihood - likelihood.max()) * steps / totals
    return noise * float(belief @ ratios / belief.sum())
