"""How repeatable a cell's responses are, and the best pair score that this allows."""

import numpy as np

from ..responses.cell import CellResponses

LEAST_REPEATED = 4
LEAST_FREEDOM = 30
"""A ceiling needs this many presentations beyond each row's first."""


def split_half(responses: CellResponses) -> float | None:
    """Pearson's r between odd and even repeats' mean responses, less the time course that all rows share."""
    repeated = responses.repeats > 1
    if repeated.sum() < LEAST_REPEATED:
        return None
    order = np.argsort(responses.row, kind="stable")
    odd = np.empty(len(order), bool)
    odd[order] = (np.arange(len(order)) - (np.cumsum(responses.repeats) - responses.repeats)[responses.row[order]]) % 2
    halves = []
    for half in (odd, ~odd):
        repeats = np.bincount(responses.row, half)[repeated, None]
        means = responses.summed(responses.counts * half[:, None])[repeated] / repeats
        halves.append((means - means.mean(0)).ravel())
    scale = np.sqrt((halves[0] @ halves[0]) * (halves[1] @ halves[1]))
    return float(halves[0] @ halves[1] / scale) if scale else 0.0


def pair_ceiling(responses: CellResponses, stimulus: np.ndarray) -> float | None:
    """The correlation that the true distances would have with the measured ones, both double-centred.

    Those are inner products of responses, whose variance is tr(S²) for the signal's covariance S over bins, and
    tr((S + N)²) with the noise's N. `stimulus` is that of each played row; a sound's own segments are not compared.
    """
    counts, extra = responses.counts, responses.repeats - 1
    if (extra > 0).sum() < LEAST_REPEATED or extra.sum() < LEAST_FREEDOM or not counts[extra[responses.row] > 0].any():
        return None
    signed, offset = (counts < 0).any(), counts.mean() / 2 + min(counts.mean(), 0.5)
    values = counts if signed else np.sqrt(counts + offset)
    # Guidance repeats the rows that evoke most, whose noise is not that of the rest.
    noisiness = np.ones(len(extra)) if signed else (level := responses.mean.mean(1)) / (level + offset)
    means = responses.summed(values) / responses.repeats[:, None]
    residuals, freedom = values - means[responses.row], extra.sum()
    noise = residuals.T @ residuals / (extra @ noisiness) * (noisiness / responses.repeats).mean()
    means -= means.mean(0)
    scatter, sizes = means.T @ means, np.bincount(stimulus)
    within = [means[stimulus == sound] for sound in np.flatnonzero(sizes > 1)]
    alone = (means[sizes[stimulus] == 1] ** 2).sum(1)
    same_sound = alone @ alone + sum(((part.T @ part) ** 2).sum() for part in within)
    measured = ((scatter**2).sum() - same_sound) / max(len(means) ** 2 - sizes @ sizes, 1)
    noise_squared = (noise**2).sum() - (np.trace(noise) ** 2 + (noise**2).sum()) / (freedom + 1)
    signal = measured - 2 * np.vdot(scatter / len(means), noise) + noise_squared
    return float(np.sqrt(np.clip(signal / measured, 0, 1))) if measured > 0 else 0.0
