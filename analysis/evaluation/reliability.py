"""How repeatable a cell's responses are, and the best scores that this allows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..model import priors
from ..responses.cell import CellResponses
from ..responses.grouping import occurrences
from ..scores import HeldOutPairs
from .cross_validation import distances
from .measured import Measured

LEAST_REPEATED = 4
LEAST_FREEDOM = 20
"""A ceiling needs this many presentations beyond each row's first."""
_DRAWS = 2
_LEVELS = 32
_ROUNDS = 40
_MOST_ROWS = 400


def split_half(responses: CellResponses) -> float | None:
    """Pearson's r between odd and even repeats' mean responses, less the time course that all rows share."""
    repeated = responses.repeats > 1
    if repeated.sum() < LEAST_REPEATED:
        return None
    odd, halves = occurrences(responses.row) % 2 == 1, []
    for half in (odd, ~odd):
        repeats = np.bincount(responses.row, half)[repeated, None]
        means = responses.summed(responses.counts * half[:, None])[repeated] / repeats
        halves.append((means - means.mean(0)).ravel())
    scale = np.sqrt((halves[0] @ halves[0]) * (halves[1] @ halves[1]))
    return float(halves[0] @ halves[1] / scale) if scale else 0.0


@dataclass(frozen=True, eq=False)
class Ceilings:
    """What the true responses would score against the measured ones. Each is (cell,)."""

    response: np.ndarray
    """For the response correlation."""
    products: np.ndarray
    """For Pearson's correlation of U-centred distances, which are inner products of responses."""

    @classmethod
    def of(cls, measured: Measured, noise_left: float = 1.0) -> Ceilings | None:
        """From the variance within rows, or as they would be with a share of it left. None with too few repeats."""
        extra, means = measured.repeats - 1, measured.tuning
        if (extra > 0).sum() < 2 or extra.sum() < LEAST_FREEDOM:
            return None
        noise = measured.noise * (measured.noisiness / measured.repeats).mean(1)[:, None, None]
        rows = max(len(extra) - measured.place.max() - 1, 1)
        spread, noise_spread = (means**2).sum((1, 2)) / rows, np.trace(noise, axis1=1, axis2=2)
        signal = (spread - noise_spread).clip(0)
        # Inner products vary by tr(S²) for the signal's covariance S over bins, and by tr((S + N)²) with the noise's.
        total, noise_squared = _products(means, means) / (rows * len(extra)), (noise**2).sum((1, 2))
        noise_squared -= (noise_spread**2 + noise_squared) / (extra.sum() + 1)
        crossed = ((means @ noise * means).sum((1, 2)) / rows - noise_squared).clip(0)
        true = np.maximum(total - 2 * crossed - noise_squared, signal**2 / means.shape[2])  # tr(S²) is never less
        return cls(
            np.sqrt(signal / (signal + noise_left * noise_spread + 1e-300)),
            np.sqrt(true / (true + 2 * noise_left * crossed + noise_left**2 * noise_squared.clip(0) + 1e-300)),
        )


def rank_factors(
    measured: Measured, blocks: list[tuple[np.ndarray, HeldOutPairs]], noise_left: float, rng: np.random.Generator
) -> np.ndarray:
    """(2, cell) the pair score of a perfect model over `Ceilings.products`: now, and with a share of the noise left.

    Ranks make much of pairs that differ only by noise, so for a cell that answers few stimuli this is far below 1.
    Possible true responses are drawn given the measured ones, and scored as a model's predictions are.
    """
    means, truths = _possible_truths(measured, rng)
    scores, products = np.zeros((2, 2, len(means)))
    for draw, truth in enumerate(truths):
        sides = means, truth + np.sqrt(noise_left) * (means - truth)
        for side, points in enumerate(sides):
            scale = np.sqrt((_products(truth, truth) * _products(points, points)).clip(1e-300))
            products[side] += _products(truth, points) / scale / _DRAWS
        scored = blocks[draw::_DRAWS] if len(blocks[0][0]) > 40 and len(blocks) >= _DRAWS else blocks
        for block, pairs in scored:
            ranks = pairs.ranks(np.stack([distances(points, block, block) for points in (truth, *sides)]))
            scores += (ranks[0] * ranks[1:]).sum(2) / len(scored) / _DRAWS
    return ((scores + 0.05) / (products.clip(0) + 0.05)).clip(0, 1)


def _products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(cell,) the sum over pairs of different rows of their inner product in `a` times that in `b`."""
    return ((a.swapaxes(1, 2) @ b) ** 2).sum((1, 2)) - ((a**2).sum(2) * (b**2).sum(2)).sum(1)


def _possible_truths(measured: Measured, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The (cell, played, course) means on their principal axes, and (draw, cell, played, course) true ones."""
    axes = np.linalg.eigh(measured.tuning.swapaxes(1, 2) @ measured.tuning)[1][:, :, ::-1]
    means = measured.tuning @ axes
    noise = (measured.noise @ axes * axes).sum(1)[:, None] * (measured.noisiness / measured.repeats)[:, :, None]
    noise = noise.clip(0) + 1e-6 * (means**2).mean((1, 2), keepdims=True) + 1e-100
    signal = (means**2 - noise).mean(1, keepdims=True).clip(0)
    kept = signal / (signal + noise)
    truths = kept * means + np.sqrt(kept * noise) * rng.standard_normal((_DRAWS, 1, *means.shape[1:]))
    for course in range(min(priors.SHAPED_COURSES, means.shape[2])):
        truths[..., course] = _deconvolved(means[..., course], noise[..., course], measured.noisiness, rng)
    return means, truths - truths.mean(2, keepdims=True)


def _deconvolved(means: np.ndarray, noise: np.ndarray, noisiness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(draw, cell, row) true values behind (cell, row) `means`, under the likeliest distribution of any shape.

    The `noise` holds each row's measured `noisiness`. Each possible value is judged by that of the rows near it.
    """
    levels = np.quantile(means, np.linspace(0, 1, _LEVELS), 1).T
    levels = (levels + np.linspace(levels[:, 0], levels[:, -1], _LEVELS).T) / 2
    apart = ((means[:, :, None] - levels[:, None]) ** 2).astype(np.float32)
    near = 1 / (apart / (priors.NOISE_REACH**2 * apart.max((1, 2), keepdims=True) + 1e-30) + 1) ** 3
    there = (noisiness[:, None] @ near) / near.sum(1, keepdims=True)
    misfit = (apart / ((noise / noisiness)[:, :, None] * there) + np.log(there)).astype(np.float32)
    likelihood = np.exp((misfit.min(2, keepdims=True) - misfit).clip(-40) / 2)
    sample, prior = likelihood[:, :: means.shape[1] // _MOST_ROWS + 1], np.ones((len(means), _LEVELS, 1), np.float32)
    sample = sample**priors.DECONVOLUTION_CAUTION
    for _ in range(_ROUNDS):  # expectation-maximisation, with longer steps since it creeps
        step = (sample.swapaxes(1, 2) @ (1 / (sample @ prior))) / sample.shape[1]
        prior = prior * step**1.8 + 1e-9
        prior /= prior.sum(1, keepdims=True)
    chances = (likelihood * prior.swapaxes(1, 2)).cumsum(2)
    drawn = (chances < rng.random((_DRAWS, 1, means.shape[1], 1), np.float32) * chances[..., -1:]).sum(3)
    values = levels[np.arange(len(means))[:, None], drawn]
    gaps = np.gradient(levels, axis=1)[np.arange(len(means))[:, None], drawn]
    return values + (means - values) * (1 - 4 * noise / (gaps**2 + noise)).clip(0)  # where the levels are too coarse
