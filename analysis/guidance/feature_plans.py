"""Plans among sounds, images and other features. They hold every stimulus, and nothing that is stimuli × stimuli."""

from __future__ import annotations

from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy

from ..features.rows import Rows
from ..model.posterior import Posterior
from ..model.priors import MISFIT
from . import constants
from .plans import Belief, Candidates, Plan, Subject


class _Updated(NamedTuple):
    """Each stimulus's true response is `mean`, plus `factors` times common normal values, plus a part of its own."""

    mean: np.ndarray
    factors: np.ndarray
    own_variance: np.ndarray

    @property
    def variance(self) -> np.ndarray:
        return np.einsum("sf,sf->s", self.factors, self.factors) + self.own_variance


class FeaturePlan(Plan):
    """The posterior of each stimulus's response, taken as normal. Later trials update it exactly."""

    def __init__(self, posterior: Posterior, rows: Rows, subject: Subject) -> None:
        factors, own_variance = posterior.factors(constants.FACTORS)
        noise = posterior.noise(posterior.mean + np.sqrt((factors**2).sum(1) + own_variance)) + 1e-100
        repeats, segments = np.bincount(posterior.rows, posterior.repeats, len(rows)), np.bincount(rows.stimulus)
        own_variance = np.maximum(own_variance, noise / (1 / MISFIT + repeats))  # any stimulus may yet stand out
        mean, self._noise = rows.by_stimulus(posterior.mean), rows.by_stimulus(noise) / segments
        self._fitted = _Updated(mean, rows.by_stimulus(factors), rows.by_stimulus(own_variance) / segments)
        self.candidates, self._subject, self._signed = Candidates(np.arange(len(mean))), subject, posterior.signed
        self._trials: tuple[tuple[int, float], ...] = ()

    def after(self, candidate: int, totals: np.ndarray | None) -> Self:
        plan, response = copy(self), np.nan if totals is None else self._subject.blend.of(totals[None])[0]
        plan._trials = (*self._trials, (candidate, response))
        vars(plan).pop("updated", None)
        return plan

    @cached_property
    def updated(self) -> _Updated:
        """A trial whose response is not known lessens the doubt, and moves no mean."""
        if not self._trials:
            return self._fitted
        played, responses = (np.array(column) for column in zip(*self._trials, strict=True))
        known = np.isfinite(responses)
        found = self._given(played[known], responses[known])
        return found if known.all() else self._given(played, np.zeros(len(played)))._replace(mean=found.mean)

    def _given(self, played: np.ndarray, responses: np.ndarray) -> _Updated:
        mean, factors, own_variance = self._fitted
        seen, place, repeats = np.unique(played, return_inverse=True, return_counts=True)
        surprise = np.bincount(place, responses, len(seen)) / repeats - mean[seen]
        weights, loaded = 1 / (own_variance[seen] + self._noise[seen] / repeats), factors[seen]
        root = np.linalg.inv(np.linalg.cholesky(np.eye(loaded.shape[1]) + loaded.T * weights @ loaded)).T
        factors, trust = factors @ root, np.zeros(len(mean))
        moved, trust[seen] = factors @ (weights * surprise @ factors[seen]), own_variance[seen] * weights
        moved[seen] += trust[seen] * (surprise - moved[seen])
        return _Updated(mean + moved, factors * (1 - trust[:, None]), own_variance * (1 - trust))

    def _belief(self, candidate: int) -> Belief:
        mean, reach = self.updated.mean[candidate], 1.96 * np.sqrt(self.updated.variance[candidate])
        return Belief(mean, mean - reach if self._signed else max(mean - reach, 0), mean + reach)


class FeatureDrive(FeaturePlan):
    """An upper confidence bound on the response."""

    def __init__(self, posterior: Posterior, rows: Rows, subject: Subject) -> None:
        super().__init__(posterior, rows, subject)
        self._daring = constants.DARING * np.clip(np.sqrt(posterior.repeats.max() / constants.ENOUGH_REPEATS), 1, 2)

    def worth(self) -> np.ndarray:
        return self.updated.mean + self._daring * np.sqrt(self.updated.variance)

    def reason(self, candidate: int) -> str:
        return self._subject.against_best(self._belief(candidate), self.updated.mean.max())


class FeatureBoundary(FeaturePlan):
    """Shrinks the variance of the stimuli that may lie on either side of a level."""

    def __init__(self, posterior: Posterior, rows: Rows, subject: Subject, level: float) -> None:
        super().__init__(posterior, rows, subject)
        self._level = level

    def worth(self) -> np.ndarray:
        (mean, factors, own_variance), variance = self.updated, self.updated.variance
        reach = constants.DARING * np.sqrt(variance)
        squares = (mean - np.clip(self._level, (mean - reach).min(), (mean + reach).max())) ** 2 / variance
        near = np.exp(-0.5 * np.minimum(squares - squares.min(), 50)) / variance
        removed = np.einsum("sf,sf->s", factors @ (factors.T * near @ factors), factors)
        return (removed + near * own_variance * (2 * variance - own_variance)) / (variance + self._noise)

    def reason(self, candidate: int) -> str:
        above = scipy.special.ndtr((self.updated.mean - self._level) / np.sqrt(self.updated.variance))
        return self._subject.against_level(self._belief(candidate), self._level, above, candidate)
