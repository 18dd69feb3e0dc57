"""Dist-Boost and Kernel-Boost (Hertz, Bar-Hillel and Weinshall 2004 and 2006; Kliper 2013, section 2.1.4)."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from ...acquisition.errors import InputError
from ..features.design import Design
from . import DEFAULT_PAIRS
from .base import Method, Scaling, Target, choices
from .constraints import APART, CLUSTERS, Constraints
from .mixtures import Mixture
from .pairs import Pairs, agreement

_MOST_FEATURES = 20
"""More are reduced to so many principal components, the thesis's own number."""

_MOST_NEIGHBOURS = 10
_TUNING_ROUNDS = 3

Ensemble = list[tuple[float, Mixture]]
"""The mixtures that did better than chance, each after its vote α."""


class Boosting(Method):
    """A vote among Gaussian mixtures, each fitted under the constraints with more weight on pairs that others missed.

    The constraints come from `clusters` complete-linkage clusters of the responses, negative among the `apart`
    furthest. Each of `rounds` mixtures has `components` Gaussians: a number, or several to choose among by five inner
    folds. Their covariances are drawn towards the pooled one by `shrinkage` stimuli for each feature. `dissolve` turns
    label dissolve on or off. Every stimulus enters the mixtures; `most_pairs` limits the pairs that carry weights.

    Attributes
    ----------
    constraints_, pairs_, components_
        What it learned from, and the chosen number of Gaussians.
    ensemble_
        The mixtures that did better than chance, with their votes α.
    """

    _dissolves: ClassVar[bool]

    constraints_: Constraints
    pairs_: Pairs
    components_: int
    ensemble_: Ensemble
    scaling_: Scaling
    axes_: np.ndarray

    def __init__(
        self,
        rounds: int = 20,
        components: int | Sequence[int] = (APART, CLUSTERS),
        shrinkage: float = 8.0,
        dissolve: bool | None = None,
        clusters: int = CLUSTERS,
        apart: int = APART,
        most_pairs: int = DEFAULT_PAIRS,
        seed: int = 0,
    ) -> None:
        self.rounds = rounds
        self.components = components
        self.shrinkage = shrinkage
        self.dissolve = dissolve
        self.clusters = clusters
        self.apart = apart
        self.most_pairs = most_pairs
        self.seed = seed

    def _learn(self, models: Sequence[Self], x: Design, targets: Sequence[Target], groups: np.ndarray) -> None:
        sizes = [int(size) for size in choices("components", self.components)]
        choices("shrinkage", self.shrinkage)
        if self.rounds < 1 or self.clusters > 16 or not 2 <= self.apart <= min(self.clusters, *sizes):
            raise InputError("Boosting needs a round or more, 2 ≤ apart ≤ clusters ≤ 16, and apart ≤ components.")
        scaling, pairs = Scaling.of(x.raw), Pairs.sample(groups, self.most_pairs, self.seed)
        axes = np.linalg.svd(scaling(x.raw), full_matrices=False)[2][:_MOST_FEATURES].T
        stimuli, splits = scaling(x.raw) @ axes, list(pairs.splits()) if len(sizes) > 1 else []
        for model, target in zip(models, targets, strict=True):
            constraints = Constraints.of(target.measured, self.clusters, self.apart)
            weighed = np.array([pairs.first, pairs.second])
            if len(pairs) < pairs.available:  # the furthest clusters are often small, and a sample would miss them
                weighed = np.hstack([weighed, constraints.negatives(len(pairs) // 2, np.random.default_rng(self.seed))])
            scores = np.zeros(len(sizes))
            for fold, _, held in splits:
                inside = pairs.fold != fold
                known = (np.cumsum(inside) - 1)[weighed[:, inside[weighed].all(0)]]
                tried = self._ensembles(stimuli[inside], constraints[inside], known, sizes, _TUNING_ROUNDS)
                a, b = pairs.first[held], pairs.second[held]
                apart = np.zeros((len(tried), len(held)))
                for votes, ensemble in zip(apart, tried, strict=True):
                    for vote, mixture in ensemble:
                        votes -= vote * self._alike(mixture.memberships(stimuli), a, b)
                scores += agreement(apart, target.measured[a, b])
            best = sizes[scores.argmax()]
            (model.ensemble_,) = self._ensembles(stimuli, constraints, weighed, [best], self.rounds)
            model.constraints_, model.pairs_, model.components_ = constraints, pairs, best
            model.scaling_, model.axes_ = scaling, axes

    def _ensembles(
        self, x: np.ndarray, constraints: Constraints, pairs: np.ndarray, sizes: Sequence[int], rounds: int
    ) -> list[Ensemble]:
        """One for each size of mixture. Over the rounds the labels dissolve into ever smaller sets."""
        reach = np.geomspace(min(_MOST_NEIGHBOURS, len(x) / 8 + 1), 1, rounds).round().astype(np.int64)
        dissolve = self._dissolves if self.dissolve is None else self.dissolve
        chunklets = constraints.chunklets(x, reach if dissolve else None)
        draws = np.random.default_rng(self.seed).random((rounds, max(sizes)))
        side, signs = constraints.sides, constraints.signs(*pairs)
        ends, degree = pairs.ravel(), np.bincount(pairs.ravel(), minlength=len(x))
        kind = signs.astype(int) + 1
        found: list[Ensemble] = []
        for size in sizes:
            found.append([])
            weight = 1 / np.bincount(kind)[kind]  # alike, different and unknown start equal, so chance has no edge
            for stage in range(rounds):
                weight /= weight.sum()
                mass = (np.bincount(ends, np.concatenate([weight, weight]), len(x)) + 1 / len(weight)) / (degree + 1)
                mass *= len(x) / mass.sum()
                mixture = Mixture.fitted(
                    x, mass, chunklets[stage % len(chunklets)], side, draws[stage, :size], self.shrinkage * x.shape[1]
                )
                right = signs * self._alike(mixture.memberships(x), *pairs)
                if (edge := min(weight @ right, 0.999)) > 1e-9:
                    vote = float(np.arctanh(edge))
                    found[-1].append((vote, mixture))
                    weight *= np.exp(-vote * np.where(signs, right, 1))
        return found

    @staticmethod
    @abstractmethod
    def _alike(member: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """(pair,) one mixture's weak hypothesis, from −1 to 1, given its memberships, (stimulus, component)."""

    def _shares(self, x: Design | np.ndarray) -> np.ndarray:
        """(stimulus, round, component) memberships, scaled so that their products add up to a weighted vote."""
        x = self.scaling_(Design.of(x).raw) @ self.axes_
        found, total = np.empty((len(x), len(self.ensemble_), self.components_)), sum(v for v, _ in self.ensemble_)
        for stage, (vote, mixture) in enumerate(self.ensemble_):
            found[:, stage] = mixture.memberships(x) * np.sqrt(vote / total)
        return found


class KernelBoost(Boosting):
    """The kernel is the weighted mean probability that two stimuli come from one Gaussian; label dissolve is on.

    The distance is the one that this kernel induces. See `Boosting` for the settings.
    """

    _dissolves = True

    def transform(self, x: Design | np.ndarray) -> np.ndarray:
        """(stimulus, feature) whose inner products are the learned kernel."""
        return self._shares(x).reshape(len(x), -1)

    @staticmethod
    def _alike(member: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return 2 * np.einsum("pc,pc->p", member.take(first, 0), member.take(second, 0)) - 1

    def _between(self, models: Sequence[Self], a: Design, b: Design) -> list[np.ndarray]:
        sides = ((model.transform(a), model.transform(b)) for model in models)
        return [np.maximum((p**2).sum(1)[:, None] + (q**2).sum(1) - 2 * p @ q.T, 0) for p, q in sides]


class DistBoost(Boosting):
    """The distance is the weighted vote that two stimuli's most probable Gaussians differ; label dissolve is off.

    It runs from 0 to 1 and need not be a metric. See `Boosting` for the settings.
    """

    _dissolves = False

    @staticmethod
    def _alike(member: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        best = member.argmax(1)
        top = member[np.arange(len(best)), best]
        return top[first] * top[second] * (2.0 * (best[first] == best[second]) - 1)

    def _between(self, models: Sequence[Self], a: Design, b: Design) -> list[np.ndarray]:
        found = []
        for model in models:
            (p, top_p), (q, top_q) = _winners(model._shares(a)), _winners(model._shares(b))
            found.append(np.maximum((bool(model.ensemble_) + top_p @ top_q.T) / 2 - p @ q.T, 0))
        return found


def _winners(shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(stimulus, round × component) with all but each round's largest share made 0, and (stimulus, round) that one."""
    won = shares.argmax(2)[..., None] == np.arange(shares.shape[2])
    return (shares * won).reshape(len(shares), -1), shares.max(2)
