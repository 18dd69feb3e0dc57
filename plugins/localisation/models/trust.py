"""From evidence to probabilities. Each kind of evidence counts for less, the worse the recording fits the model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..heads import wrapped

NEAR_DEG = 15.0
"""An answer is right if it lies within this angle of the talker."""
_MISFITS = (0.08, 0.17)
"""The model's own head in the open stays below the first, and rooms and other heads mostly lie above the second."""
_BLUR_DEG = 12.0
_UNFORESEEN = 0.01


@dataclass(frozen=True, eq=False)
class Evidence:
    """What one method finds in each window."""

    kinds: np.ndarray
    """(window, direction, kind): log likelihoods, each up to a factor."""
    signs: np.ndarray
    """(window, sign): 1, and then measures of how well the best direction explains the sound."""

    def logs(self, trust: np.ndarray) -> np.ndarray:
        """(window, direction) log probabilities up to a constant. `trust` is (sign, kind), for the first signs."""
        factors = np.exp((self.signs[:, : len(trust)] @ trust).clip(-20, 10)).astype(np.float32)
        return (self.kinds @ factors[..., None])[..., 0]


def fit_trust(evidence: Evidence, azimuths_deg: np.ndarray, true_deg: np.ndarray, signs: int | None) -> np.ndarray:
    """The `trust`, on so many signs, that makes the true direction of each window likeliest."""
    from scipy.optimize import minimize

    kinds = evidence.kinds[:, : len(azimuths_deg)].transpose(0, 2, 1).astype(float)
    kinds -= kinds.max(2, keepdims=True)
    scale, known = kinds.std((0, 2)) + 1e-9, evidence.signs[:, :signs].astype(float)
    kinds /= scale[:, None]
    centre, spread = np.r_[0, known[:, 1:].mean(0)], np.r_[1, known[:, 1:].std(0) + 1e-3]
    known = (known - centre) / spread
    errors_deg = np.abs(wrapped(azimuths_deg - true_deg[:, None]))
    errors_deg -= errors_deg.min(1, keepdims=True)
    # A hit counts fully within a few degrees, and in part as far as an answer is still right.
    credit = np.exp(-np.square(errors_deg / 5)) + 0.3 * (errors_deg < NEAR_DEG) + 1e-4

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        factors = np.exp((known @ flat.reshape(known.shape[1], -1)).clip(-20, 10))
        logs = (factors[:, None] @ kinds)[:, 0]
        shares = np.exp((logs - logs.max(1, keepdims=True)).clip(-50))
        shares /= shares.sum(1, keepdims=True)
        earned = (shares * credit).sum(1, keepdims=True)
        slope = (kinds @ (shares * (1 - credit / earned))[..., None])[..., 0] * factors
        return -np.log(earned).sum() + 0.3 * flat @ flat, (known.T @ slope).ravel() + 0.6 * flat

    start = np.zeros(known.shape[1] * len(scale))
    trust = minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-5).x.reshape(-1, len(scale)) / spread[:, None]
    trust[0] -= centre @ trust + np.log(scale)
    return trust.astype(np.float32)


def doubted(shares: np.ndarray, azimuths_deg: np.ndarray, misfit: np.ndarray) -> np.ndarray:
    """(window, direction) probabilities, allowing that the model may not apply.

    `misfit` is the share of the two ears' agreement that no direction explains. Where it is large, errors are alike in
    every band and more evidence does not lessen them, so up to half the belief goes to nearby and mirrored directions.
    """
    apart = wrapped(azimuths_deg - np.array([azimuths_deg, 180 - azimuths_deg])[..., None])
    spread = np.exp(-0.5 * (apart / _BLUR_DEG) ** 2).sum(0) + 0.03
    spread = (spread / spread.sum(1, keepdims=True)).astype(np.float32)
    doubt = np.interp(misfit, _MISFITS, (0, 0.5))[:, None]
    return (1 - _UNFORESEEN) * ((1 - doubt) * shares + doubt * (shares @ spread)) + _UNFORESEEN / len(azimuths_deg)


def answers(shares: np.ndarray, azimuths_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From (window, direction) probabilities: the best azimuth, and the probability that it is right."""
    offsets = wrapped(azimuths_deg - azimuths_deg[:, None])
    # Of the places that are equally likely to be right, the slight slope prefers the one on the peak.
    best = (shares @ ((np.abs(offsets) <= NEAR_DEG) * (1 - np.abs(offsets) / 60)).astype(np.float32)).argmax(1)
    near = shares * (np.abs(offsets[best]) <= NEAR_DEG)
    chance = near.sum(1)
    return wrapped((azimuths_deg[best] + (near * offsets[best]).sum(1) / (chance + 1e-30)).round(1)).round(1), chance
