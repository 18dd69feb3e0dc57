"""The Gaussian posterior of the latent tuning, given normal measurements of it: exact, or held at a few anchors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from . import priors
from .kernel import Encoded, Kernel
from .likelihood import Link, Noise, Normal, Observed, Sites, Tilted

GOLDEN = 0.6180339887498949
"""Its multiples' fractions are as evenly spread as any can be."""
_MOST_ANCHOR_CHOICES = 2000


@dataclass(frozen=True)
class Hyperparameters:
    """All that is learned of a cell, besides the latent tuning itself."""

    kernel: Kernel
    level: float
    """The mean of the latent tuning."""
    own_variance: float
    """That of each stimulus's own part."""
    link: Link
    noise: Noise


class Solution(NamedTuple):
    """With k a point's covariances with the anchors, data add ``k @ weights`` and take ``|k @ root|²`` of variance."""

    weights: np.ndarray
    root: np.ndarray
    marginal: Normal
    """At each played point, with its own part."""
    cavity: Normal
    """The same without that point's trials."""

    def tilted(self, observed: Observed, hyper: Hyperparameters) -> Tilted:
        tilted = Tilted(observed, hyper.link, hyper.noise, self.cavity, self.marginal)
        if not (astray := tilted.astray).any():
            return tilted
        anew = _with_marginals(self.weights, self.root, self.cavity, Sites.guessed(observed, hyper.link, hyper.noise))
        near = Normal(*np.where(astray, anew.marginal, self.marginal))
        return Tilted(observed, hyper.link, hyper.noise, self.cavity, near)


def solve(covariance: np.ndarray, hyper: Hyperparameters, sites: Sites) -> Solution:
    """With every played point as an anchor, from their prior `covariance`."""
    noise, values = 1 / sites.precision, sites.values
    total = covariance.copy()
    total.flat[:: len(total) + 1] += noise + hyper.own_variance
    root = _inverse_root(total)
    weights, diagonal = root @ ((values - hyper.level) @ root), np.einsum("ij,ij->i", root, root)
    return _with_marginals(weights, root, Normal(values - weights / diagonal, 1 / diagonal - noise), sites)


def condition(
    points: Encoded, observed: Observed, hyper: Hyperparameters, sites: Sites, sweeps: int
) -> tuple[Hyperparameters, Encoded, Solution, Sites]:
    """Expectation propagation. It also refines the baseline, which many trials fix far better than the few did.

    Gives the anchors in the kernel's units, their solution and the final sites.
    """
    scaled = hyper.kernel.scaled(points)
    solver = (_Exact if len(observed.means) <= priors.MOST_EXACT else _Anchored)(scaled, hyper, sites)
    for _ in range(sweeps):
        solution, link = solver.solve(sites), hyper.link
        tilted = solution.tilted(observed, hyper)
        sites = sites.towards(tilted.sites(), priors.DAMPING)
        step = tilted.gradient()[0] / (observed.exposure / hyper.noise.variance(link(solution.marginal.mean))).sum()
        step = step if hyper.noise.signed else np.clip(step, -0.2 * link.baseline, 0.2 * link.baseline)
        hyper = replace(hyper, link=replace(link, baseline=link.baseline + float(step)))
    return hyper, solver.anchors, solver.solve(sites), sites


class _Exact:
    def __init__(self, scaled: Encoded, hyper: Hyperparameters, sites: Sites) -> None:
        self.anchors, self._hyper, self._covariance = scaled, hyper, hyper.kernel.between(scaled, scaled)

    def solve(self, sites: Sites) -> Solution:
        return solve(self._covariance, self._hyper, sites)


class _Anchored:
    """Snelson and Ghahramani's approximation: what the anchors leave open at a point counts as its own part."""

    def __init__(self, scaled: Encoded, hyper: Hyperparameters, sites: Sites) -> None:
        kernel, self._hyper = hyper.kernel, hyper
        self.anchors = scaled.rows(_anchors(kernel, scaled, sites.precision))
        among = kernel.between(self.anchors, self.anchors)
        self._whitening = _inverse_root(among + 1e-6 * np.eye(len(among)))
        self._features = kernel.between(scaled, self.anchors) @ self._whitening
        self._left = (kernel.variance(scaled) - (self._features**2).sum(1)).clip(0) + hyper.own_variance

    def solve(self, sites: Sites) -> Solution:
        features, level, identity = self._features, self._hyper.level, np.eye(len(self._whitening))
        precision, values = 1 / (self._left + 1 / sites.precision), sites.values - level
        weighted = features * np.sqrt(precision)[:, None]
        spread = _inverse_root(weighted.T @ weighted + identity)
        mean = spread @ ((precision * values) @ features @ spread)
        whitened = features @ spread
        variance = np.einsum("ij,ij->i", whitened, whitened)
        kept = np.maximum(1 - precision * variance, 1e-9)
        cavity = Normal(level + values - (values - features @ mean) / kept, variance / kept + self._left)
        learned = np.linalg.cholesky((1 + 1e-10) * identity - spread @ spread.T)
        return _with_marginals(self._whitening @ mean, self._whitening @ learned, cavity, sites)


def _anchors(kernel: Kernel, scaled: Encoded, precision: np.ndarray) -> np.ndarray:
    """The rows that a pivoted Cholesky factorisation takes first: well measured, and unlike those before them."""
    half = _MOST_ANCHOR_CHOICES // 2
    rows = np.union1d(np.argsort(-precision, kind="stable")[: half // 2], evenly(len(precision), half))
    weights = np.sqrt(precision[rows] + 0.1)
    choices = scaled.rows(rows)
    _, order, rank, _ = scipy.linalg.lapack.dpstrf(
        kernel.between(choices, choices) * weights * weights[:, None], tol=1e-4
    )
    return rows[order[: min(rank, priors.MOST_EXACT)] - 1]


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` of `count` positions, spread over all with no period that a grid of stimuli could share."""
    return np.sort(np.argsort(np.arange(count) * GOLDEN % 1)[:most])


def _inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The upper triangular root of a positive definite matrix's inverse. The matrix is overwritten."""
    if not len(matrix):
        return matrix
    factor, failed = scipy.linalg.lapack.dpotrf(matrix.T, lower=1, overwrite_a=1)
    if failed:
        raise np.linalg.LinAlgError("A covariance matrix is not positive definite.")
    return scipy.linalg.lapack.dtrtri(factor, lower=1, overwrite_c=1)[0].T


def _with_marginals(weights: np.ndarray, root: np.ndarray, cavity: Normal, sites: Sites) -> Solution:
    cavity = Normal(cavity.mean, np.maximum(cavity.variance, 1e-8))
    variance = 1 / (1 / cavity.variance + sites.precision)
    return Solution(weights, root, Normal(variance * (cavity.mean / cavity.variance + sites.pull), variance), cavity)
