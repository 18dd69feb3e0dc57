"""A cell's slowly changing gain, judged only between repeats of one stimulus, so that it cannot absorb tuning."""

from __future__ import annotations

import numpy as np

from . import priors


def slow_gains(row: np.ndarray, trial: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """(presentation,) the gain, with a mean of 1, from each presentation's row, trial (ascending) and total response.

    A row whose repeats were played together says nothing of it: there, drift cannot be told from adaptation.
    """
    order = np.cumsum(np.diff(trial, prepend=trial[:1]) > 0)
    epochs = min(priors.EPOCHS, (int(order[-1]) + 1) // priors.EPOCH_TRIALS) if len(row) else 0
    if epochs < 2:
        return np.ones(len(row))
    epoch, repeats = order * epochs // (order[-1] + 1), np.bincount(row)
    first, last = np.zeros((2, len(repeats)), int)
    first[row[::-1]], last[row] = order[::-1], order
    telling = np.flatnonzero((repeats > 1) & (last - first >= 1.5 * repeats) & (np.bincount(row, totals) > 0))
    if not len(telling):
        return np.ones(len(row))
    shown, summed, squared = (
        np.bincount(row * epochs + epoch, weights, len(repeats) * epochs).reshape(-1, epochs)[telling]
        for weights in (None, totals, totals**2)
    )
    response = summed.sum(1)
    means = response / repeats[telling]
    dispersion = (squared.sum() - response @ means) / (means @ (repeats[telling] - 1))
    if dispersion <= 1e-12 * means.mean():
        return np.ones(len(row))

    def evidence_at(log_gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The quasi-Poisson information about the log gains, with each row's mean left free, and its target."""
        shares = shown * np.exp(log_gain)
        shares /= shares.sum(1, keepdims=True)
        expected = shares * response[:, None]
        information = (np.diag(expected.sum(0)) - shares.T @ expected) / dispersion
        return information, (summed - expected).sum(0) / dispersion + information @ log_gain

    lags, kept = np.subtract.outer(np.arange(epochs), np.arange(epochs)), np.exp(-2 / epochs)
    smoothness = (lags >= 0) * kept ** abs(lags) * np.r_[1, [(1 - kept**2) ** 0.5] * (epochs - 1)]  # root of an AR(1)
    log_gain = np.zeros(epochs)
    for _ in range(3):
        information, target = evidence_at(log_gain)
        values, vectors = np.linalg.eigh(smoothness.T @ information @ smoothness)
        along, variances = target @ smoothness @ vectors, priors.DRIFTS[:, None] ** 2
        shrinks = variances / (1 + variances * values)
        odds = (shrinks @ along**2 - np.log1p(variances * values).sum(1)) / 2
        odds[0] += np.log(priors.STEADY_ODDS)
        belief = np.exp(odds - odds.max())
        if belief[0] > belief[1:].sum():
            return np.ones(len(row))
        before, log_gain = log_gain, (smoothness @ vectors @ (belief @ shrinks * along) / belief.sum()).clip(-3, 3)
        if abs(log_gain - before).max() < 0.1:
            break
    gains = np.exp(log_gain)[epoch]
    return gains / gains.mean()
