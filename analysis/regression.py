"""Bayesian ridge regression of responses on a bank of maps, averaged by marginal likelihood.

Regressing double-centred squared distances on all pairs gives A = WWᵀ, where W regresses the response vectors on the
features. So no pair is ever listed, and cells that saw the same trials share every factorisation.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from .maps import Map

GAINS = np.r_[0, np.logspace(-2, 4, 13)]
"""The ratios of signal to noise variance that are averaged over: one over the ridge penalty."""
MISFIT = 0.2
"""What no map explains of a stimulus, over one trial's noise. It keeps many repeats from outweighing all else."""
_TEMPER = 0.7


@dataclass(frozen=True, eq=False)
class Fit:
    """The weights of some cells on some maps."""

    weights: dict[int, np.ndarray]
    """By the map's position in the bank: (cell, feature, bin), or (cell, feature) for a tied map."""
    offset: np.ndarray
    """(cell, bin) the response where all features are 0."""
    evidence: np.ndarray
    """(cell,) the log marginal likelihood, over that of a cell with no tuning."""

    def predict(self, maps: Sequence[Map], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(cell, row, bin) responses."""
        count = np.arange(len(maps[0].values))[rows].size
        total = np.repeat(self.offset[:, None], count, 1)
        for position, weights in self.weights.items():
            total += apply(maps[position].values[rows], weights)
        return total

    def of(self, cells: np.ndarray) -> Fit:
        """The fit of some of the cells, without the maps that none of them uses."""
        weights = {position: own[cells] for position, own in self.weights.items() if own[cells].any()}
        return Fit(weights, self.offset[cells], self.evidence[cells])

    def blended(self, other: Fit, share: np.ndarray, shift: int) -> Fit:
        """Each cell's `share` of `other`, whose maps stand `shift` places later, and the rest of this fit."""
        weights = {position: (own.T * (1 - share)).T for position, own in self.weights.items()}
        weights |= {position + shift: (own.T * share).T for position, own in other.weights.items()}
        return Fit(weights, self.offset + share[:, None] * (other.offset - self.offset), self.evidence)


def apply(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(cell, row, bin) from a map's values and some cells' weights on it."""
    if values.ndim == 2:
        return np.tensordot(values, weights, (1, 1)).swapaxes(0, 1)
    flat = weights.astype(values.dtype) @ values.reshape(-1, values.shape[2]).T
    return flat.reshape(len(weights), *values.shape[:2])


def precision(repeats: np.ndarray) -> np.ndarray:
    """The weight of a mean over so many repeats."""
    return repeats / (1 + MISFIT * repeats)


def regress(
    maps: Sequence[Map], rows: np.ndarray, repeats: np.ndarray, responses: np.ndarray, smooth: bool = True
) -> Fit:
    """Fit (cell, played, bin) `responses` to the played `rows`. Tied maps go first, and the rest fit what is left.

    `smooth` says that neighbouring bins are alike, as those of a response in time are.
    """
    share = precision(repeats.astype(float))
    share /= share.sum()
    fit = Fit({}, share @ responses, np.zeros(len(responses)))
    if len(rows) < 2:
        return fit
    left = (responses - fit.offset[:, None]) * (
        np.ptp(responses, axis=1, keepdims=True) > 1e-12 * abs(fit.offset[:, None])
    )
    for tied in (True, False):
        chosen = {position: own for position, own in enumerate(maps) if own.tied == tied}
        if not chosen:
            continue
        played = {position: own.values[rows] for position, own in chosen.items()}
        centres = {position: np.tensordot(share.astype(v.dtype), v, 1) for position, v in played.items()}
        root = np.sqrt(share * len(rows))
        for position, values in played.items():
            values -= centres[position]
            values *= root.astype(values.dtype).reshape(-1, *[1] * (values.ndim - 1))
        turn = None if tied else time_courses(left * root[:, None], smooth)
        targets = left * root[:, None] if turn is None else (left * root[:, None] @ turn).swapaxes(1, 2)
        targets = targets.reshape(len(left), -1, len(rows) * (left.shape[2] if tied else 1))
        freedom = targets.shape[2] // len(rows) * (len(rows) - 1)
        systems = [
            (position, *system)
            for position, values in played.items()
            for system in _systems(values.reshape(-1, values.shape[-1]), chosen[position].priors, targets)
        ]
        found, evidence = _averaged(systems, targets, freedom, doubt=7.0 if fit.weights else 0.0)
        fit.evidence[:] += evidence
        for position, weights in found.items():
            fit.weights[position] = weights = weights[:, 0] if turn is None else (turn @ weights).swapaxes(1, 2)
            fit.offset[:] -= apply(centres[position][None], weights)[:, 0]
            if tied:
                left = left - apply(played[position], weights) / root[:, None]
    return fit


def time_courses(responses: np.ndarray, smooth: bool = True) -> np.ndarray:
    """(cell, bin, course): each cell's smoothed principal time courses, which each get a penalty of their own."""
    bins = np.arange(responses.shape[2])
    blur = np.exp(-((bins[:, None] - bins) ** 2.0).clip(0, 30)) if smooth else np.eye(len(bins))
    return np.linalg.eigh(blur @ (responses.swapaxes(1, 2) @ responses) @ blur)[1][:, :, -32:]


def _systems(
    x: np.ndarray, priors: Sequence[np.ndarray], targets: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each prior, in the eigenbasis of xᵀx: eigenvalues, xᵀ·targets, and the way back to the features."""
    flat = targets.reshape(-1, targets.shape[2])
    if not priors and len(x) < x.shape[1]:
        values, vectors = np.linalg.eigh(x @ x.T)
        root = np.sqrt(values.clip(1e-12))
        yield root**2, flat @ vectors * root, x.T @ (vectors / root)
        return
    scatter, moments = x.T @ x, flat.astype(x.dtype) @ x
    for prior in priors or (None,):
        values, vectors = np.linalg.eigh(scatter if prior is None else (prior.T @ scatter @ prior).astype(float))
        back = vectors if prior is None else prior @ vectors
        kept = values > 100 * np.finfo(x.dtype).eps * values.max(initial=1e-12)
        yield values[kept], moments @ back[:, kept], back[:, kept]


def _averaged(
    systems: list[tuple[int, np.ndarray, np.ndarray, np.ndarray]], targets: np.ndarray, freedom: int, doubt: float
) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """Posterior mean weights, (cell, course, feature) by map, and the log evidence.

    A cell's courses share one map, and each has its own gain and noise. `doubt` adds log odds that a gain is 0.
    """
    cells, courses = targets.shape[:2]
    total = np.einsum("uck,uck->uc", targets, targets).reshape(-1, 1)
    total = total + 1e-9 * np.repeat(total.reshape(cells, -1).max(1), courses)[:, None] + 1e-300
    prior = np.log(np.r_[3 * np.exp(doubt), np.ones(len(GAINS) - 1)])
    prior -= _log_sum(prior)
    shrinks = [GAINS[:, None] / (1 + GAINS[:, None] * values) for _, values, _, _ in systems]
    likelihoods = [
        -freedom * np.log((1 - moments**2 @ shrink.T / total).clip(1e-7)) - np.log1p(GAINS[:, None] * values).sum(1)
        for (_, values, moments, _), shrink in zip(systems, shrinks, strict=True)
    ]
    joint = (np.stack(likelihoods) / 2 + prior).reshape(len(systems), cells, courses, -1)
    by_course = _log_sum(joint)
    by_map = by_course.sum(2).T
    belief = np.exp(_TEMPER * by_map - _log_sum(_TEMPER * by_map)[:, None])
    weights: dict[int, np.ndarray] = {}
    for k, (position, _, moments, back) in enumerate(systems):
        if (believed := belief[:, k] * (belief[:, k] > 1e-3)).any():
            gains = np.exp(joint[k] - by_course[k, :, :, None]) * believed[:, None, None]
            own = (gains.reshape(-1, len(GAINS)) @ shrinks[k] * moments) @ back.T
            weights[position] = weights.get(position, 0) + own.reshape(cells, courses, -1)
    return weights, _log_sum(by_map) - np.log(len(systems))


def _log_sum(logs: np.ndarray) -> np.ndarray:
    top = logs.max(-1, keepdims=True)
    return top[..., 0] + np.log(np.exp(logs - top).sum(-1))
