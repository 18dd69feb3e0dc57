"""From a mean and a variance to intervals and draws."""

import numpy as np

_Z_95 = 1.959964


def interval_of(mean: np.ndarray, variance: np.ndarray, signed: bool) -> tuple[np.ndarray, np.ndarray]:
    """The ends of the central 95% of a normal distribution or, unless `signed`, of a gamma distribution."""
    low, high = quantiles(mean, variance, np.array([[-_Z_95], [_Z_95]]), signed)
    return low, high


def quantiles(mean: np.ndarray, variance: np.ndarray, scores: np.ndarray, signed: bool) -> np.ndarray:
    """The values at standard normal `scores`."""
    from scipy.special import gammaincinv, ndtr

    if signed:
        return mean + scores * np.sqrt(variance)
    shape = (mean**2 / (variance + 1e-300)).clip(0.3, 1e9)
    found = gammaincinv(shape, ndtr(scores.clip(-7, 7))) / np.sqrt(shape)
    known = np.isfinite(variance)
    return np.where(known, found * np.sqrt(np.where(known, variance, 0)), np.where(scores < 0, 0, np.inf))


def widening(freedom: float) -> float:
    """What a variance that rests on so few values is multiplied by, for normal intervals to cover as Student's do."""
    freedom = max(freedom, 1)
    return (1 + 1.21 / freedom + 1.44 / freedom**2 + 2.8 / freedom**3) ** 2
