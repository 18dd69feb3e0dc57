"""Bayesian ridge regression of responses on a bank of maps, averaged by marginal likelihood.

Regressing double-centred squared distances on all pairs gives A = WWᵀ, where W regresses the response vectors on the
features. So no pair is ever listed, and cells that saw the same trials share every factorisation.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ..features.threads import in_threads
from . import priors
from .feature_maps import FeatureMap

_LEAST_SPARED = 0.05
"""One less a row's leverage is taken to be at least this, since the leverages of several maps are only added up."""
_MOST_ROWS, _MOST_KEPT = 4096, 1 << 24
"""More rows of a map than the first, or more numbers than the second, are worked through in pieces of `_PIECE`."""
_PIECE = 1 << 20


@dataclass(frozen=True, eq=False)
class Weights:
    """The weights of some cells on some maps."""

    weights: dict[int, np.ndarray]
    """By the map's position: (cell, feature, bin), or (cell, feature) for a tied map."""
    offset: np.ndarray
    """(cell, bin) the response where all features are 0."""

    def predict(self, maps: Sequence[FeatureMap], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(cell, row, bin) responses."""
        count = np.arange(len(maps[0].values))[rows].size
        total = np.repeat(self.offset[:, None], count, 1)
        for position, weights in self.weights.items():
            values = maps[int(position)].values  # a saved position comes back as text
            for piece, x in _pieces(values, rows):
                total[:, piece] += apply(x, weights)
        return total


class _Doubt(NamedTuple):
    """What remains uncertain of the weights on one map, under one prior."""

    position: int
    centre: np.ndarray
    vectors: np.ndarray
    variances: np.ndarray
    """(cell, vector) over that of the noise, for the response summed over bins."""
    squares: dict[FeatureMap, np.ndarray | None]
    """(row, vector) the squared projections of the fitted map, if small. They serve all cells with the same trials."""


@dataclass(frozen=True, eq=False)
class Fit(Weights):
    """Posterior mean weights, with what is known of their error."""

    evidence: np.ndarray
    """(cell,) the log marginal likelihood, over that of a cell with no tuning."""
    tuning: np.ndarray
    """(cell,) the same for the one time course that is best predicted, so that the others' noise cannot hide it."""
    held_out: np.ndarray
    """(cell, played, bin) what each played row would have been predicted to give, had it not been played."""
    row_weights: np.ndarray
    """(played,) with a mean of 1."""
    doubts: tuple[_Doubt, ...] = ()

    @classmethod
    def identity(cls, size: int) -> Fit:
        """Of one cell whose responses are the features of one map."""
        none = np.zeros(1)
        return cls({0: np.eye(size)[None]}, np.zeros((1, size)), none, none, np.zeros((1, 0, size)), none[:0])

    def only_weights(self) -> Weights:
        return Weights(self.weights, self.offset)

    def of(self, cells: np.ndarray) -> Fit:
        """The fit of some of the cells, without the maps that none of them uses."""
        weights = {position: part[cells] for position, part in self.weights.items() if part[cells].any()}
        doubts = (doubt._replace(variances=doubt.variances[cells]) for doubt in self.doubts)
        used = tuple(doubt for doubt in doubts if doubt.variances.any())
        evidence, tuning = self.evidence[cells], self.tuning[cells]
        return Fit(weights, self.offset[cells], evidence, tuning, self.held_out[cells], self.row_weights, used)

    def blended(self, other: Fit, share: np.ndarray, shift: int) -> Fit:
        """Each cell's `share` of `other`, whose maps stand `shift` places later, and the rest of this fit."""
        weights, doubts = {}, []
        for fit, part, moved in ((self, 1 - share, 0), (other, share, shift)):
            weights |= {position + moved: (values.T * part).T for position, values in fit.weights.items()}
            doubts += [
                doubt._replace(position=doubt.position + moved, variances=doubt.variances * part[:, None])
                for doubt in fit.doubts
            ]
        offset = self.offset + share[:, None] * (other.offset - self.offset)
        held_out = self.held_out + share[:, None, None] * (other.held_out - self.held_out)
        return replace(self, weights=weights, offset=offset, held_out=held_out, doubts=tuple(doubts))

    def loadings(self, maps: Sequence[FeatureMap], rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """(row, factor) for the first cell. Their products are the covariance of its summed responses, over noise."""
        count = np.arange(len(maps[0].values))[rows].size
        parts, centred = [np.full((count, 1), max(len(self.row_weights), 1) ** -0.5)], {}
        for position, centre, vectors, variances, _ in self.doubts:
            if position not in centred:
                centred[position] = _summed(maps[position].values, rows, centre)
            parts.append(centred[position] @ (vectors * np.sqrt(variances[0])).astype(centred[position].dtype))
        return np.hstack(parts)

    def doubt(self, maps: Sequence[FeatureMap]) -> np.ndarray:
        """(row,) the summed squares of the `loadings`: the variance of the first cell's summed response, over noise."""
        total, centred = np.full(len(maps[0].values), 1 / max(len(self.row_weights), 1)), {}
        for position, centre, vectors, variances, known in self.doubts:
            if (squares := known.get(maps[position])) is None:
                if position not in centred:
                    centred[position] = _summed(maps[position].values, slice(None), centre)
                squares = np.square(centred[position] @ vectors.astype(centred[position].dtype))
                if squares.size <= _PIECE and maps[position] in known:
                    known[maps[position]] = squares
            total += squares @ variances[0].astype(squares.dtype)
        return total


def _summed(values: np.ndarray, rows: np.ndarray | slice, centre: np.ndarray) -> np.ndarray:
    """(row, feature) a map's centred values for the response summed over bins."""
    return _joined(
        [
            x - centre if x.ndim == 2 else (x.sum(1) - centre.sum(1)) / x.shape[1] ** 0.5
            for _, x in _pieces(values, rows)
        ]
    )


def apply(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(cell, row, bin) from a map's values and some cells' weights on it."""
    if values.ndim == 2:
        columns = weights.swapaxes(0, 1).reshape(values.shape[1], -1).astype(values.dtype)
        return (values @ columns).reshape(len(values), len(weights), weights.shape[2]).swapaxes(0, 1)
    flat = weights.astype(values.dtype) @ values.reshape(-1, values.shape[2]).T
    return flat.reshape(len(weights), *values.shape[:2])


def _pieces(values: np.ndarray, rows: np.ndarray | slice) -> Iterator[tuple[slice, np.ndarray]]:
    """`values[rows]`, whole or a part at a time, each with its place among the rows."""
    width = max(prod(values.shape[1:]), 1)
    if isinstance(rows, slice) or len(rows := np.arange(len(values))[rows]) <= min(_MOST_ROWS, _MOST_KEPT / width):
        yield slice(None), values[rows]
        return
    for first in range(0, len(rows), size := max(_PIECE // width, values.shape[-1])):
        yield (piece := slice(first, first + size)), values[rows[piece]]


class _Played:
    """The played rows of one map, centred and weighted. Iterating gives them as `_pieces` does."""

    def __init__(self, values: np.ndarray, rows: np.ndarray, share: np.ndarray, root: np.ndarray) -> None:
        self._values, self._rows, self._root = values, rows, root.astype(values.dtype)
        self.centre, share = np.zeros((1, *values.shape[1:]), values.dtype), share.astype(values.dtype)
        self._kept, self._places = None, []
        for piece, x in _pieces(values, rows):
            self._places.append(piece)
            self.centre += (share[piece] @ x.reshape(len(x), -1)).reshape(self.centre.shape)
            self._kept = [(piece, self._weighted(piece, x))] if len(x) == len(rows) else None

    def scatter(self) -> np.ndarray:
        """(feature, feature) xᵀx."""

        def of(piece: slice) -> np.ndarray:
            x = self._kept[0][1] if self._kept else self._weighted(piece, self._values[self._rows[piece]])
            return (x := x.reshape(-1, x.shape[-1])).T @ x

        return sum(products := in_threads(of, self._places), next(products))

    def __iter__(self) -> Iterator[tuple[slice, np.ndarray]]:
        return iter(self._kept or ((piece, self._weighted(piece, x)) for piece, x in _pieces(self._values, self._rows)))

    def moments(self, targets: np.ndarray) -> np.ndarray:
        """(target, feature) xᵀy, from (target, played, bin or 1)."""
        products = (
            targets[:, piece].reshape(len(targets), -1).astype(x.dtype) @ x.reshape(-1, x.shape[-1])
            for piece, x in self
        )
        return sum(products, next(products))

    def _weighted(self, piece: slice, x: np.ndarray) -> np.ndarray:
        x -= self.centre
        x *= self._root[piece].reshape(-1, *[1] * (x.ndim - 1))
        return x


def precision(repeats: np.ndarray) -> np.ndarray:
    """The weight of a mean over so many repeats."""
    return repeats / (1 + priors.MISFIT * repeats)


@dataclass(frozen=True, eq=False)
class _System:
    """One prior on one map, in the eigenbasis of the played rows' scatter."""

    position: int
    values: np.ndarray
    vectors: np.ndarray
    """(feature, eigenvalue)."""
    squares: dict[FeatureMap, np.ndarray | None]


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
        self._share /= self._share.sum() or 1
        self._root = np.sqrt(self._share * len(rows))[:, None]
        self._played: list[_Played] = []
        self._systems: list[_System] = []
        self._projected: dict[_System, np.ndarray] = {}
        for position, feature_map in enumerate(maps if len(rows) > 1 else ()):
            self._played.append(played := _Played(feature_map.values, rows, self._share, self._root))
            for found in _eigen(played, feature_map):
                self._systems.append(_System(position, *found, {feature_map: None}))
                progress(position / len(maps), "Fitting")

    def fit(self, responses: np.ndarray, smooth: bool = True, only_weights: bool = False) -> Fit:
        """To (cell, played, bin) `responses`. Tied maps go first, and the rest fit what they leave.

        `smooth` says that neighbouring bins are alike, as those of a response in time are. With `only_weights`,
        the held-out predictions and the errors are not worked out, and must not be used.
        """
        offset, zeros = self._share @ responses, np.zeros((2, len(responses)))
        weights, doubts, evidence, tuning = {}, [], *zeros
        varies = np.ptp(responses, axis=1) > 1e-12 * np.abs(offset) if self._systems else 0 * offset
        left = (responses - offset[:, None]) * varies[:, None]
        missed, spared = left / (1 - self._share[:, None]).clip(_LEAST_SPARED), 1.0
        for tied in (True, False):
            if not (systems := [system for system in self._systems if self._maps[system.position].tied == tied]):
                continue
            turn = None if tied else time_courses(left * self._root, smooth)
            targets = left[:, None] if turn is None else (left @ turn).swapaxes(1, 2)[..., None]
            weighted = (targets * self._root).reshape(*targets.shape[:2], -1)
            total, flat = np.einsum("uck,uck->uc", weighted, weighted), weighted.reshape(-1, *targets.shape[2:])
            played = {system.position: self._played[system.position] for system in systems}
            moments = {k: x.moments(flat) for k, x in played.items()}
            freedom = targets.shape[3] * (len(self._rows) - 1)
            found = _averaged(systems, moments, total, freedom, priors.DOUBT if weights else 0.0)
            evidence, tuning = evidence + found.evidence, np.maximum(tuning, found.tuning)
            for k, part in found.weights.items():
                weights[k] = part = part[:, 0] if turn is None else (turn @ part).swapaxes(1, 2)
                offset = offset - apply(played[k].centre, part)[:, 0]
                if tied or not only_weights:
                    left = left - _joined([apply(x, part) for _, x in played[k]], 1) / self._root
            if only_weights:
                continue
            leverage = self._leverage(found.variances, targets.shape)
            in_total = np.ones((len(left), 1)) if turn is None else turn.sum(1) ** 2 / turn.shape[1]
            for system, variances in found.variances:
                k, summed = system.position, (in_total[:, None] @ variances)[:, 0]
                doubts.append(_Doubt(k, played[k].centre, system.vectors, summed, system.squares))
            kept = (1 - leverage - self._share[:, None]).clip(_LEAST_SPARED)
            if turn is None:
                missed, spared = left / kept[:, 0], (1 - leverage[:, 0]).clip(_LEAST_SPARED)
            else:
                along = (left / spared) @ turn
                missed = left / spared + (along / kept[..., 0].swapaxes(1, 2) - along) @ turn.swapaxes(1, 2)
        return Fit(weights, offset, evidence, tuning, responses - missed, self._root[:, 0] ** 2, tuple(doubts))

    def _leverage(self, believed: list[tuple[_System, np.ndarray]], shape: tuple[int, ...]) -> np.ndarray:
        """(cell, course, played, bin or 1), from the squared projections of the weighted rows on each system."""
        leverage = np.zeros(shape)
        for position in dict.fromkeys(system.position for system, _ in believed):
            for piece, x in self._played[position]:
                for system, variances in (pair for pair in believed if pair[0].position == position):
                    if (squares := self._projected.get(system)) is None:
                        squares = np.square(x.reshape(-1, x.shape[-1]) @ system.vectors.astype(x.dtype))
                        if len(x) == len(self._rows):
                            self._projected[system] = squares
                    found = variances.reshape(shape[0] * shape[1], -1) @ squares.T
                    leverage[:, :, piece] += found.reshape(*shape[:2], len(x), shape[3])
        return leverage


def time_courses(responses: np.ndarray, smooth: bool = True) -> np.ndarray:
    """(cell, bin, course): each cell's smoothed principal time courses, which each get a penalty of their own."""
    bins = np.arange(responses.shape[2])
    blur = np.exp(-((bins[:, None] - bins) ** 2.0).clip(0, 30)) if smooth else np.eye(len(bins))
    return np.linalg.eigh(blur @ (responses.swapaxes(1, 2) @ responses) @ blur)[1][:, :, -32:]


def _joined(parts: list[np.ndarray], axis: int = 0) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)


def _eigen(played: _Played, feature_map: FeatureMap) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The eigenvalues and vectors of xᵀx under each of the map's priors, from the smaller of xᵀx and xxᵀ."""
    x = next(x.reshape(-1, x.shape[-1]) for _, x in played)
    dual = not feature_map.priors and len(x) < x.shape[1]
    scatter = x @ x.T if dual else played.scatter()
    for prior in feature_map.priors or (None,):
        values, vectors = np.linalg.eigh((scatter if prior is None else prior.T @ scatter @ prior).astype(float))
        kept = values > 100 * np.finfo(x.dtype).eps * values.max(initial=1e-6)
        values, vectors = values[kept], vectors[:, kept]
        yield values, x.T @ (vectors / np.sqrt(values)) if dual else vectors if prior is None else prior @ vectors


class _Averaged(NamedTuple):
    weights: dict[int, np.ndarray]
    """(cell, course, feature) by map."""
    variances: list[tuple[_System, np.ndarray]]
    """(cell, course, vector) those of the weights, over the noise's, times the belief in the system."""
    evidence: np.ndarray
    tuning: np.ndarray


def _averaged(
    systems: list[_System], moments: dict[int, np.ndarray], total: np.ndarray, freedom: int, doubt: float
) -> _Averaged:
    """The posterior over systems and gains.

    `moments` are xᵀy by map, and `total` is yᵀy, (cell, course). A cell's courses share one map, and each has its own
    gain and noise. `doubt` adds log odds that a gain is 0.
    """
    cells, courses = total.shape
    total = (total + 1e-9 * total.max(1, keepdims=True) + 1e-300).reshape(-1, 1)
    along = [moments[system.position] @ system.vectors for system in systems]
    prior = np.log(np.r_[3 * np.exp(doubt), np.ones(len(priors.GAINS) - 1)])
    prior -= _log_sum(prior)
    shrinks = [priors.GAINS[:, None] / (1 + priors.GAINS[:, None] * system.values) for system in systems]
    likelihoods = [
        -freedom * np.log((1 - moment**2 @ shrink.T / total).clip(1e-6))
        - np.log1p(priors.GAINS[:, None] * system.values).sum(1)
        for system, moment, shrink in zip(systems, along, shrinks, strict=True)
    ]
    joint = (np.stack(likelihoods) / 2 + prior).reshape(len(systems), cells, courses, -1)
    by_course = _log_sum(joint)
    by_map = by_course.sum(2).T
    belief = np.exp(by_map - _log_sum(by_map)[:, None])
    weights: dict[int, np.ndarray] = {}
    variances = []
    for k, system in enumerate(systems):
        if (believed := belief[:, k] * (belief[:, k] > 1e-3)).any():
            gains = np.exp(joint[k] - by_course[k, :, :, None]) * believed[:, None, None]
            variance = gains.reshape(-1, len(priors.GAINS)) @ shrinks[k]
            variances.append((system, variance.reshape(cells, courses, -1)))
            averaged = (variance * along[k]) @ system.vectors.T
            weights[system.position] = weights.get(system.position, 0) + averaged.reshape(cells, courses, -1)
    each = by_course.swapaxes(0, 1).reshape(cells, -1)
    return _Averaged(
        weights, variances, _log_sum(by_map) - np.log(len(systems)), _log_sum(each) - np.log(each.shape[1])
    )


def _log_sum(logs: np.ndarray) -> np.ndarray:
    top = logs.max(-1, keepdims=True)
    return top[..., 0] + np.log(np.exp(logs - top).sum(-1))
