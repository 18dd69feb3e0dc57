"""A quick linear model of all units at once, which says which of them are worth a trial and a fit of their own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from ..model.parametric.inference import evenly
from ..model.parametric.kernel import Encoder, Kernel, matern
from ..model.parametric.priors import USUAL_SCALES
from . import constants
from .domain import Domain


@dataclass(frozen=True, eq=False)
class Screen:
    """Each array has a value for each cell, in the order given."""

    tuned: np.ndarray
    """The probability that it is tuned."""
    explained: np.ndarray
    """The share of one trial's variance that the fitted tuning explains."""
    unknown: np.ndarray
    """The share of its tuning's variance that is still in doubt."""
    weights: list[np.ndarray]
    """(feature, cell) for each bank of features; 0 in the banks that suit the cell less."""

    def among(self, present: np.ndarray) -> Screen:
        """With only the cells that are `present` taken as tuned."""
        return replace(self, tuned=self.tuned * present)

    @property
    def learnable(self) -> np.ndarray:
        """How fast trials shrink the doubt: little for a cell that is mapped, and little for one lost in noise."""
        return self.tuned * self.unknown * (1 - self.unknown) + 1e-12


def screen(banks: Sequence[np.ndarray], responses: np.ndarray, trends: int = 0) -> Screen:
    """Bayesian ridge regression of (sample, cell) `responses` on each bank of (sample, feature) values.

    Features have a total variance of 1 over all stimuli. NaN is unrecorded. If samples are trials in order, that many
    slow `trends` are taken out of both sides, so that drift does not pass for tuning.
    """
    count, recorded = len(responses), np.isfinite(responses)
    responses = np.where(recorded, responses, 0).astype(float)
    responses = np.where((responses < 0).any(0), responses, np.sqrt(np.abs(responses)))
    responses = recorded * (responses - responses.sum(0) / np.maximum(recorded.sum(0), 1))
    slow = np.cos(np.outer((np.arange(count) + 0.5) * np.pi / count, np.arange(trends + 1)))
    slow /= np.linalg.norm(slow, axis=0)
    responses -= slow @ (slow.T @ responses)
    responses /= np.maximum(np.linalg.norm(responses, axis=0), 1e-30)
    gains, fits, evidence = np.array(constants.SCREEN_GAINS)[:, None], [], []
    for features in banks:
        features = features - slow @ (slow.T @ features)
        wide = count < features.shape[1]
        strengths, axes = np.linalg.eigh(features @ features.T if wide else features.T @ features)
        strengths = strengths.clip(1e-9)
        axes = features.T @ axes / np.sqrt(strengths) if wide else axes
        moments = axes.T @ (features.T @ responses)
        shrinking = gains / (1 + gains * strengths)
        left = np.maximum(1 - shrinking @ moments**2, 1e-9)
        evidence.append(-0.5 * (np.log1p(gains * strengths).sum(1)[:, None] + (count - trends - 1) * np.log(left)))
        fits.append((axes, strengths, moments, shrinking))
    evidence = np.concatenate(evidence)
    bank, gain = np.divmod(evidence.argmax(0), len(gains))
    (explained, freedom), weights = np.zeros((2, len(bank))), []
    for number, (axes, strengths, moments, shrinking) in enumerate(fits):
        along = moments * shrinking[gain].T * (bank == number)
        explained += strengths @ along**2
        freedom += (shrinking @ strengths)[gain] * (bank == number)
        weights.append(axes @ along)
    log_odds = scipy.special.logsumexp(evidence, 0) - np.log(len(evidence)) + constants.SCREEN_LOG_ODDS
    tuned = scipy.special.expit(log_odds) * responses.any(0)
    error = freedom / count * (1 - explained)
    return Screen(tuned, explained, (error / (error + explained + 1e-30)).clip(0.01, 0.95), weights)


class Banks:
    """Features of points for `screen`, at a broad and at a sharp scale: Nyström's, for the cells' own kernel."""

    def __init__(self, domain: Domain) -> None:
        self._domain, self._encoder = domain, Encoder(domain.parameters)
        first = slice(constants.ANCHORS) if domain.space else evenly(len(domain.points), constants.ANCHORS)
        anchors, self._parts = self._encoder(domain.points[first]), []
        for scale in USUAL_SCALES:
            kernel = Kernel.usual(self._encoder, scale, 1.0, 1.0)
            places = kernel.scaled(anchors).places
            strengths, axes = np.linalg.eigh(matern(places, places)[0])
            self._parts.append((kernel, places, axes / np.sqrt(strengths.clip(0) + 1e-3)))
        self._sizes = [np.sqrt(bank.var(0).sum()) or 1 for bank in self._unscaled(domain.points[first])]

    def __call__(self, points: np.ndarray) -> list[np.ndarray]:
        return [bank / size for bank, size in zip(self._unscaled(points), self._sizes, strict=True)]

    @cached_property
    def of_domain(self) -> list[np.ndarray]:
        return [bank.astype(np.float32) for bank in self(self._domain.points)]

    def _unscaled(self, points: np.ndarray) -> list[np.ndarray]:
        encoded, banks = self._encoder(points), []
        for kernel, anchors, whitening in self._parts:
            scaled = kernel.scaled(encoded)
            banks.append(np.hstack([matern(scaled.places, anchors)[0] @ whitening, 0.7 * scaled.waves]))
        return banks
