"""A cell's held-out scores beside their ceilings, and what more trials would add to them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...acquisition.stimuli import BLANK
from ..model import priors
from ..model.observed import as_roots
from ..model.posterior import Posterior
from ..responses.data import ResponseData
from ..snapshot import LearningCurve
from .cross_validation import Validated
from .measured import Measured
from .reliability import Ceilings, rank_factors
from .stopping import Outlook, coverage_gain, learning_gain, mapping_gain, trials_needed

_MAP_POINTS = 2000


def outlook_of(data: ResponseData, measured: Measured) -> Outlook:
    """What more trials of the cells would be spent on."""
    listed = None if data.stimuli.space else len(data.stimuli) - (BLANK in data.stimuli.positions)
    return Outlook.of(measured.played, listed and max(listed, int(measured.stimulus[-1]) + 1))  # blocks outnumber them


def process_adds(posterior: Posterior) -> bool:
    """Whether a cell's Gaussian process predicts left-out rows clearly better than its regression alone."""
    if not posterior.tuning:
        return False
    roots = posterior.observed.roots - posterior.observed.roots.mean(0)
    regressed, whole = (
        np.vdot(guess - guess.mean(0), roots) / (np.linalg.norm(guess - guess.mean(0)) + 1e-300)
        for guess in (posterior.fit.held_out[0], as_roots(posterior.observed.kind, posterior.held_out))
    )
    return bool(whole > np.sqrt(1 + priors.PROCESS_WORTH) * max(regressed, 0))


def share_mapped(data: ResponseData, posterior: Posterior) -> float:
    """The share of a cell's variance over the whole space that its posterior has settled; 0 in a list."""
    if not (space := data.stimuli.space) or not (tuning := posterior.tuning):
        return 0.0
    columns = [space.names.index(parameter.name) for parameter in posterior.inputs.parameters]
    mean, variance = tuning.as_fitted(space.sample(_MAP_POINTS, np.random.default_rng(0))[:, columns])
    return float(mean.var() / (mean.var() + variance.mean()))


def predictability(
    data: ResponseData, measured: Measured, validated: Validated, stages: list[int], mapped: Sequence[float] = ()
) -> list[dict[str, Any]]:
    """For each cell, those fields of `CellScores`. The learning curve was taken after so many `stages` of trials.

    A cell is also done when little can be added to its share that is `mapped`.
    """
    settings, found = data.settings, []
    columns, gain = _columns(
        measured, validated, outlook_of(data, measured), settings.distance == "chi2", settings.seed
    )
    if gain is not None and any(mapped):
        gain = np.minimum(gain, mapping_gain(np.array(mapped)) - 1)
    trials = np.unique(measured.trials).searchsorted(stages)
    distinct = np.diff(trials, prepend=0) > 0
    for cell in range(len(measured.means)):
        found.append(values := dict[str, Any]((name, float(column[cell])) for name, column in columns.items()))
        if gain is not None:
            values["trials_needed"] = trials_needed(gain[cell], len(np.unique(measured.trials)))
        if validated.pairs:
            values["curve"] = LearningCurve(trials[distinct], validated.pairs.curve[distinct, cell])
    return found


def _columns(
    measured: Measured, validated: Validated, outlook: Outlook, euclidean: bool, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """(cell,) scores with their intervals and ceilings, and the most that four times the trials would add to them."""
    response, pairs, columns = validated.response, validated.pairs, {}
    now, later = Ceilings.of(measured), Ceilings.of(measured, outlook.noise_left)
    most = np.full(len(measured.means), 1 / outlook.noise_left)  # were the responses nearly all noise
    quieter = _rise(now.response**2, later.response**2, most) if now and later else most
    by_trials = quieter * (outlook.played_later / outlook.played if outlook.played else 4) - 1
    if response is None:
        return columns, by_trials if now else None
    low, high = response.interval()
    columns |= {"response_r": response.value, "response_low": low, "response_high": high}
    explained, quieter = response.value.clip(0) ** 2, np.minimum(quieter, 1 / low.clip(1e-3) ** 2)
    if now:
        columns["response_ceiling"] = np.maximum(now.response, low)
        explained = explained / columns["response_ceiling"].clip(1e-3) ** 2
    if pairs is None:
        return columns, quieter / max(outlook.played, 0.25) - 1
    score, ceiling = pairs.score, np.ones(len(quieter))
    columns["pair_score"], (columns["pair_low"], columns["pair_high"]) = score.value, score.interval()
    columns["row_score"], columns["row_blind"] = pairs.row, pairs.blind
    if now and later and euclidean:
        factors = rank_factors(measured, pairs.blocks, outlook.noise_left, np.random.default_rng(seed))
        columns["pair_ceiling"] = ceiling = np.maximum(factors[0] * now.products, columns["pair_low"])
        ranked = _rise(factors[0] * now.products, factors[1] * later.products, most)
        quieter = np.maximum(ranked, quieter**0.25)
    learning = learning_gain(pairs.curve, pairs.gain_error, score.error, ceiling)
    rise = np.minimum(quieter * learning, 1 / score.value.clip(1e-3))  # no score can pass 1
    gain = np.maximum(rise, coverage_gain(outlook, explained)) - 1
    return columns, np.where(low > 0, gain, by_trials)


def _rise(now: np.ndarray, later: np.ndarray, most: np.ndarray) -> np.ndarray:
    """The factor by which a ceiling rises. One that is lost in the noise may rise by the `most`."""
    return np.where(now > 0.05, later / now.clip(0.05), most).clip(1)
