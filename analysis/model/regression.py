"""Bayesian ridge regression of responses on a bank of maps, averaged by marginal likelihood.

Regressing double-centred squared distances on all pairs gives A = WWᵀ, where W regresses the response vectors on the
features. So no pair is ever listed, and cells that saw the same trials share every factorisation.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...acquisition.progress import Progress, no_progress
from .feature_maps import FeatureMap

GAINS = np.r_[0, np.logspace(-2, 4, 13)]
"""The ratios of signal to noise variance that are averaged over: one over the ridge penalty."""
MISFIT = 0.2
"""What no map explains of a stimulus, over one trial's noise. It keeps many repeats from outweighing all else."""
_TEMPER = 0.7
"""No map is the truth, so the evidence between them is taken at less than its face value."""
_DOUBT = 7.0
"""The log odds against there being anything left to fit after a tied map."""


@dataclass(frozen=True, eq=False)
class Fit:
    """The weights of some cells on some maps."""

    weights: dict[int, np.ndarray]
    """By the map's position in the bank: (cell, feature, bin), or (cell, feature) for a tied map."""
    offset: np.ndarray
    """(cell, bin) the response where all features are 0."""
    evidence: np.ndarray
    """(cell,) the log marginal likelihood, over that of a cell with no tuning."""
    tuning: np.ndarray
    """(cell,) the same for the one time course that is best predicted, so that the others' noise cannot hide it."""

    def predict(self, maps: Sequence[FeatureMap], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(cell, row, bin) responses."""
        count = np.arange(len(maps[0].values))[rows].size
        total = np.repeat(self.offset[:, None], count, 1)
        for position, weights in self.weights.items():
            total += apply(maps[position].values[rows], weights)
        return total

    def of(self, cells: np.ndarray) -> Fit:
        """The fit of some of the cells, without the maps that none of them uses."""
        weights = {position: part[cells] for position, part in self.weights.items() if part[cells].any()}
        return Fit(weights, self.offset[cells], self.evidence[cells], self.tuning[cells])

    def blended(self, other: Fit, share: np.ndarray, shift: int) -> Fit:
        """Each cell's `share` of `other`, whose maps stand `shift` places later, and the rest of this fit."""
        weights = {position: (part.T * (1 - share)).T for position, part in self.weights.items()}
        weights |= {position + shift: (part.T * share).T for position, part in other.weights.items()}
        return Fit(weights, self.offset + share[:, None] * (other.offset - self.offset), self.evidence, self.tuning)


def apply(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(cell, row, bin) from a map's values and some cells' weights on it."""
    if values.ndim == 2:
        columns = weights.swapaxes(0, 1).reshape(values.shape[1], -1).astype(values.dtype)
        return (values @ columns).reshape(len(values), len(weights), weights.shape[2]).swapaxes(0, 1)
    flat = weights.astype(values.dtype) @ values.reshape(-1, values.shape[2]).T
    return flat.reshape(len(weights), *values.shape[:2])


def precision(repeats: np.ndarray) -> np.ndarray:
    """The weight of a mean over so many repeats."""
    return repeats / (1 + MISFIT * repeats)


@dataclass(frozen=True, eq=False)
class _System:
    """One prior on one map, in the eigenbasis of the played rows' scatter."""

    position: int
    values: np.ndarray
    vectors: np.ndarray
    """(feature, eigenvalue)."""


class Regression:
    """All that depends only on which `rows` were played how often. It is shared by any number of fits."""

    def __init__(
        self,
        maps: Sequence[FeatureMap],
        rows: np.ndarray,
        repeats: np.ndarray,
        progress: Progress = no_progress,
    ) -> None:
        self._maps, self._rows = maps, rows
        self._share = precision(repeats.astype(float))
        self._share /= self._share.sum()
        self._root = np.sqrt(self._share * len(rows))[:, None]
        self._centres: list[np.ndarray] = []
        self._systems: list[_System] = []
        for position, feature_map in enumerate(maps if len(rows) > 1 else ()):
            x = feature_map.values[rows].reshape(len(rows), -1)
            centre = self._share.astype(x.dtype) @ x
            x -= centre
            x *= self._root.astype(x.dtype)
            self._centres.append(centre.reshape(1, *feature_map.values.shape[1:]))
            for found in _eigen(x.reshape(-1, feature_map.values.shape[-1]), feature_map):
                self._systems.append(_System(position, *found))
                progress(position / len(maps), "Fitting")

    def fit(self, responses: np.ndarray, smooth: bool = True) -> Fit:
        """To (cell, played, bin) `responses`. Tied maps go first, and the rest fit what they leave.

        `smooth` says that neighbouring bins are alike, as those of a response in time are.
        """
        fit = Fit({}, self._share @ responses, np.zeros(len(responses)), np.zeros(len(responses)))
        if not self._systems:
            return fit
        varies = np.ptp(responses, axis=1) > 1e-12 * np.abs(fit.offset)
        left = (responses - fit.offset[:, None]) * varies[:, None]
        for tied in (True, False):
            if not (systems := [system for system in self._systems if self._maps[system.position].tied == tied]):
                continue
            played = {k: self._maps[k].values[self._rows] for k in dict.fromkeys(system.position for system in systems)}
            turn = None if tied else time_courses(left * self._root, smooth)
            targets = left[:, None] if turn is None else (left @ turn).swapaxes(1, 2)[..., None]
            weighted = (targets * self._root**2).reshape(*targets.shape[:2], -1)
            total = np.einsum("uck,uck->uc", weighted, targets.reshape(weighted.shape))
            flat = weighted.reshape(-1, weighted.shape[2])
            moments = {k: flat.astype(x.dtype) @ x.reshape(-1, x.shape[-1]) for k, x in played.items()}
            freedom = targets.shape[3] * (len(self._rows) - 1)
            found, evidence, tuning = _averaged(systems, moments, total, freedom, _DOUBT if fit.weights else 0.0)
            fit.evidence[:] += evidence
            np.maximum(fit.tuning, tuning, out=fit.tuning)
            for k, weights in found.items():
                fit.weights[k] = weights = weights[:, 0] if turn is None else (turn @ weights).swapaxes(1, 2)
                fit.offset[:] -= (at_centre := apply(self._centres[k], weights))[:, 0]
                if tied:
                    left = left - apply(played[k], weights) + at_centre
                    left -= (self._share @ left)[:, None]
        return fit


def time_courses(responses: np.ndarray, smooth: bool = True) -> np.ndarray:
    """(cell, bin, course): each cell's smoothed principal time courses, which each get a penalty of their own."""
    bins = np.arange(responses.shape[2])
    blur = np.exp(-((bins[:, None] - bins) ** 2.0).clip(0, 30)) if smooth else np.eye(len(bins))
    return np.linalg.eigh(blur @ (responses.swapaxes(1, 2) @ responses) @ blur)[1][:, :, -32:]


def _eigen(x: np.ndarray, feature_map: FeatureMap) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The eigenvalues and vectors of xᵀx under each of the map's priors, from the smaller of xᵀx and xxᵀ."""
    dual = not feature_map.priors and len(x) < x.shape[1]
    scatter = x @ x.T if dual else x.T @ x
    for prior in feature_map.priors or (None,):
        values, vectors = np.linalg.eigh((scatter if prior is None else prior.T @ scatter @ prior).astype(float))
        kept = values > 100 * np.finfo(x.dtype).eps * values.max(initial=1e-6)
        values, vectors = values[kept], vectors[:, kept]
        yield values, x.T @ (vectors / np.sqrt(values)) if dual else vectors if prior is None else prior @ vectors


def _averaged(
    systems: list[_System], moments: dict[int, np.ndarray], total: np.ndarray, freedom: int, doubt: float
) -> tuple[dict[int, np.ndarray], np.ndarray, np.ndarray]:
    """Posterior mean weights, (cell, course, feature) by map, and the `evidence` and `tuning` of a `Fit`.

    `moments` are xᵀy by map, and `total` is yᵀy, (cell, course). A cell's courses share one map, and each has its own
    gain and noise. `doubt` adds log odds that a gain is 0.
    """
    cells, courses = total.shape
    total = (total + 1e-9 * total.max(1, keepdims=True) + 1e-300).reshape(-1, 1)
    along = [moments[system.position] @ system.vectors for system in systems]
    prior = np.log(np.r_[3 * np.exp(doubt), np.ones(len(GAINS) - 1)])
    prior -= _log_sum(prior)
    shrinks = [GAINS[:, None] / (1 + GAINS[:, None] * system.values) for system in systems]
    likelihoods = [
        -freedom * np.log((1 - moment**2 @ shrink.T / total).clip(1e-6))
        - np.log1p(GAINS[:, None] * system.values).sum(1)
        for system, moment, shrink in zip(systems, along, shrinks, strict=True)
    ]
    joint = (np.stack(likelihoods) / 2 + prior).reshape(len(systems), cells, courses, -1)
    by_course = _log_sum(joint)
    by_map = by_course.sum(2).T
    belief = np.exp(_TEMPER * by_map - _log_sum(_TEMPER * by_map)[:, None])
    weights: dict[int, np.ndarray] = {}
    for k, system in enumerate(systems):
        if (believed := belief[:, k] * (belief[:, k] > 1e-3)).any():
            gains = np.exp(joint[k] - by_course[k, :, :, None]) * believed[:, None, None]
            averaged = (gains.reshape(-1, len(GAINS)) @ shrinks[k] * along[k]) @ system.vectors.T
            weights[system.position] = weights.get(system.position, 0) + averaged.reshape(cells, courses, -1)
    each = by_course.swapaxes(0, 1).reshape(cells, -1)
    return weights, _log_sum(by_map) - np.log(len(systems)), _log_sum(each) - np.log(each.shape[1])


def _log_sum(logs: np.ndarray) -> np.ndarray:
    top = logs.max(-1, keepdims=True)
    return top[..., 0] + np.log(np.exp(logs - top).sum(-1))
