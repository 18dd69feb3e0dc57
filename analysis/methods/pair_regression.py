"""ε-insensitive regression on pairs of stimuli, tuned by inner folds (Kliper 2013, sections 3.1.2 and 3.3.2)."""

from __future__ import annotations

import warnings
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..features.design import Design
from . import DEFAULT_PAIRS
from .base import Method, Scaling, Target, choices
from .pairs import Pairs, agreement
from .solver import held_out_fits, precision, solve

C_GRID = (0.03, 0.3, 3.0)
EPSILON_GRID = (0.05, 0.3)
GAMMA_GRID = (0.1, 0.4, 1.6)
KERNELS = ("linear", "poly", "rbf")

Grid = float | Sequence[float]


class PairRegression(Method):
    """The fitting that distance regression and pairwise relations share. They differ in their kernel on pairs.

    Features are scaled so that two stimuli are on average 1 apart, and targets to a root mean square of 1;
    C, ε and γ are in those units. Each is a number, or several to choose among by five inner folds.
    `tolerance` is the relative duality gap of the final fit; fits for tuning stop at ten times that.

    Attributes
    ----------
    c_, epsilon_, gamma_
        The chosen settings.
    pairs_
        The pairs learned from; fewer than `pairs_.available` where they were subsampled.
    dual_coef_
        (pair,) ν − ν̂, for targets divided by `target_scale_`.
    """

    _rbf_gammas: ClassVar[tuple[float, ...]] = GAMMA_GRID

    c_: float
    epsilon_: float
    gamma_: float
    pairs_: Pairs
    dual_coef_: np.ndarray
    target_scale_: float
    scaling_: Scaling
    stimuli_: np.ndarray

    def __init__(
        self,
        kernel: str = "rbf",
        c: Grid = C_GRID,
        epsilon: Grid = EPSILON_GRID,
        gamma: Grid | None = None,
        most_pairs: int = DEFAULT_PAIRS,
        tolerance: float = 1e-3,
        seed: int = 0,
    ) -> None:
        self.kernel = kernel
        self.c = c
        self.epsilon = epsilon
        self.gamma = gamma
        self.most_pairs = most_pairs
        self.tolerance = tolerance
        self.seed = seed

    @abstractmethod
    def _sample(self, groups: np.ndarray) -> Pairs:
        """The pairs to learn from."""

    @abstractmethod
    def _values(self, distances: np.ndarray, pairs: Pairs) -> np.ndarray:
        """(pair,) what is regressed."""

    @abstractmethod
    def _gram(self, x: np.ndarray, pairs: Pairs, gamma: float) -> np.ndarray:
        """(pair, pair) the kernel among the pairs of the scaled stimuli `x`."""

    def _learn(self, models: Sequence[Self], x: Design, targets: Sequence[Target], groups: np.ndarray) -> None:
        cs, epsilons = choices("C", self.c), np.array(choices("epsilon", self.epsilon, zero=True))
        gammas = choices(
            "gamma", self.gamma if self.gamma is not None else self._rbf_gammas if self.kernel == "rbf" else 0.5
        )
        scaling, pairs = Scaling.of(x.raw), self._sample(groups)
        stimuli = scaling(x.raw)
        values = np.array([self._values(target.measured, pairs) for target in targets])
        scales = np.sqrt((values**2).mean(1))
        values /= np.where(scales > 0, scales, 1)[:, None]
        best = np.full(len(models), -np.inf)
        for gamma in gammas:
            gram = self._gram(stimuli, pairs, gamma)
            scores = np.zeros((len(models), len(cs), len(epsilons)))
            if scores[0].size * len(gammas) > 1:
                scores = self._validate(gram, pairs, values, cs, epsilons)
            top = scores.max((1, 2))
            which_c, which_epsilon = np.divmod(scores.reshape(len(models), -1).argmax(1), len(epsilons))
            for position in np.unique(which_c[top > best]):
                cells = np.flatnonzero((top > best) & (which_c == position))
                chosen = epsilons[which_epsilon[cells]]
                found = self._solved(gram, values[cells], cs[position], chosen)
                for cell, epsilon, coefficients in zip(cells.tolist(), chosen, found, strict=True):
                    model = models[cell]
                    model.c_, model.epsilon_, model.gamma_ = cs[position], float(epsilon), gamma
                    model.dual_coef_, model.target_scale_ = coefficients, float(scales[cell])
                    model.pairs_, model.scaling_, model.stimuli_ = pairs, scaling, stimuli
            best = np.maximum(best, top)

    def _validate(
        self, gram: np.ndarray, pairs: Pairs, values: np.ndarray, cs: Sequence[float], epsilons: np.ndarray
    ) -> np.ndarray:
        """(cell, C, ε) the agreement on pairs with a held-out stimulus, summed over the inner folds."""
        scores = np.zeros((len(values), len(cs), len(epsilons)))
        tolerance, repeated = 10 * self.tolerance, np.repeat(values, len(epsilons), 0)
        gram = np.ascontiguousarray(gram, precision(gram, max(cs), tolerance))
        for _, known, held in pairs.splits():
            found = held_out_fits(gram, repeated, known, held, cs, np.tile(epsilons, len(values)), tolerance)
            predicted = np.reshape(found, (len(cs), len(values), len(epsilons), -1))
            scores += agreement(predicted, values[:, None, held]).swapaxes(0, 1)
        return scores

    def _solved(self, gram: np.ndarray, values: np.ndarray, c: float, epsilons: np.ndarray) -> np.ndarray:
        coefficients, gap = solve(gram, values, c, epsilons, self.tolerance)
        if gap.max() > self.tolerance:
            text = f"The regression stopped {gap.max():.1g} from its optimum. Lower C, or raise the tolerance."
            warnings.warn(text, ConvergenceWarning, stacklevel=2)
        return coefficients

    @staticmethod
    def _by_width(models: Sequence[PairRegression]) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
        """Each chosen γ, the cells that chose it, and their coefficients, (cell, pair), in the targets' own units."""
        gammas = np.array([model.gamma_ for model in models])
        weights = np.array([model.dual_coef_.astype(float) * model.target_scale_ for model in models])
        for gamma in np.unique(gammas):
            cells = np.flatnonzero(gammas == gamma)
            yield float(gamma), cells, weights[cells]
