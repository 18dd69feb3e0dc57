"""Can a cell's responses be predicted? Folds of whole stimuli, with all the fitting inside them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ..model import priors
from ..model.base import ResponseModel
from ..responses.grouping import centred, group_means
from ..scores import LEAST_HELD_OUT, HeldOutPairs, unit_ranks
from .folds import LEAST_STIMULI, ancestors, pair_blocks, steady_folds
from .measured import Measured, scored_distances

FOLDS = 5
_SMALL_FOLDS = 12
"""Where the stimuli are too few for five folds of pairs, responses are predicted in so many small folds."""
_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Estimate:
    """(cell,) correlations with their standard errors."""

    value: np.ndarray
    error: np.ndarray

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """The 95% interval, symmetric after Fisher's transform."""
        value = self.value.clip(-0.9999, 0.9999)
        margin = 1.96 * self.error / np.maximum(1 - value**2, self.error)
        return np.tanh(np.arctanh(value) - margin), np.maximum(np.tanh(np.arctanh(value) + margin), self.value)


@dataclass(frozen=True, eq=False)
class PairScores:
    """How well distances among held-out stimuli were predicted."""

    score: Estimate
    curve: np.ndarray
    """(stage, cell) the score after each of `Validation.stages`."""
    gain_error: np.ndarray
    """(cell,) the standard error of the last stage's score less the first's."""
    row: np.ndarray
    blind: np.ndarray
    blocks: list[tuple[np.ndarray, HeldOutPairs]]
    """The positions among the played rows that were scored together."""


@dataclass(frozen=True, eq=False)
class Validated:
    """None where there are too few stimuli."""

    predicted: np.ndarray | None = None
    """(cell, played, bin) each row's response from the fold that left it out, about that fold's mean prediction."""
    response: Estimate | None = None
    pairs: PairScores | None = None


class Validation:
    """Scores cells after a quarter, half and all of the trials, always against all the responses.

    Unless it is `whole`, the model in each fold is the regression alone, without a Gaussian process over parameters.
    """

    def __init__(self, model: ResponseModel, whole: bool) -> None:
        self._settings, count = model.data.settings, len(model.data.trials)
        self.stages = sorted({-(-count // part) for part in (4, 2, 1)})
        """The trials so far at each point of the learning curves."""
        self._models = [model.limited(model.data.under() & (np.arange(count) < stage)) for stage in self.stages]
        self._whole = whole or self._settings.distance != "chi2"
        self._rows = len(model.data.rows)
        self._stimulus, self._ancestors = model.data.rows.stimulus, ancestors(model.data.stimuli)

    def run(self, cells: Sequence[int], measured: Measured, progress: Progress = no_progress) -> Validated:
        """For cells that saw the same trials."""
        rng, family = np.random.default_rng(self._settings.seed), self._families(measured)
        if (families := family.max() + 1) < LEAST_STIMULI:
            return Validated()
        count = min(FOLDS, len(family) // LEAST_HELD_OUT, families // 3)
        predicted, played = np.zeros(measured.means.shape), family[measured.stimulus.searchsorted(measured.played)]
        folds = steady_folds(family, played, count, self._settings.seed) if count > 1 else []
        pairs = self._pairs(cells, measured, folds, predicted, rng, progress)
        if count < FOLDS or not pairs:
            for held in steady_folds(family, played, min(families, _SMALL_FOLDS), self._settings.seed):
                progress(1, "")
                self._fold(cells, measured, held, self._models[-1], predicted)
        return Validated(predicted, response_correlation(predicted, measured), pairs)

    def _families(self, measured: Measured) -> np.ndarray:
        """(played,) what is held out together, from 0. A made stimulus is a near copy, and goes with its ancestor."""
        stimulus = self._stimulus[measured.rows]
        roots, family = np.unique(self._ancestors[stimulus], return_inverse=True)
        return family if len(roots) < len(np.unique(stimulus)) else measured.stimulus

    def _fold(
        self, cells: Sequence[int], measured: Measured, held: np.ndarray, model: ResponseModel, predicted: np.ndarray
    ) -> np.ndarray:
        """(cell, played, dimension) coordinates learned without the `held` rows, whose `predicted` is filled in."""
        usable = np.ones(self._rows, bool)
        usable[measured.rows[held]] = False
        model = model.limited(rows=usable, quick=True)
        if self._whole:
            each, places = zip(*(metric.at(measured.rows) for metric in model.metrics(cells)), strict=True)
            width = max(cell.shape[1] for cell in places)
            responses = np.stack(each)
            points = np.stack([np.pad(cell, ((0, 0), (0, width - cell.shape[1]))) for cell in places])
        else:
            responses = points = model.regressed(cells, measured.rows)
        predicted[:, held] = centred(responses, measured.place)[:, held]
        return points

    def _pairs(
        self,
        cells: Sequence[int],
        measured: Measured,
        folds: list[np.ndarray],
        predicted: np.ndarray,
        rng: np.random.Generator,
        progress: Progress,
    ) -> PairScores | None:
        by_fold = [pair_blocks(held, measured.stimulus[held], rng) for held in folds]
        if not any(by_fold):
            return None
        distance, matrices = self._settings.distance, None
        if distance != "chi2":
            matrices = np.stack([scored_distances(distance, cell) for cell in measured.responses])

        def between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return distances(measured.means, a, b) if matrices is None else matrices[:, a[:, None], b]

        curve, variances, rows, blocks = [], [], [], []
        for done, (held, parts) in enumerate(zip(folds, by_fold, strict=True)):
            points = []
            for model in self._models:
                progress(done / len(folds), "")
                points.append(self._fold(cells, measured, held, model, predicted))
            for block in parts:
                blocks.append((block, pairs := HeldOutPairs(measured.stimulus[block])))
                truth = pairs.ranks(between(block, block))
                ranks = [pairs.ranks(distances(stage, block, block)) for stage in points]
                curve.append([(stage * truth).sum(1) for stage in ranks])
                before, now = (pairs.influence(stage, truth) for stage in (ranks[0], ranks[-1]))
                variances.append([(now**2).sum(1), ((now - before) ** 2).sum(1)])
            trained = np.setdiff1d(np.arange(len(measured.rows)), held)
            tested, columns = (rng.permutation(part)[:_COLUMNS] for part in (held, trained))
            truth, blind = unit_ranks(between(tested, columns)), between(columns, columns).sum(1)
            guesses = unit_ranks(distances(points[-1], tested, columns)), unit_ranks(blind)[:, None]
            rows.append([(guess * truth).sum(2).mean(1) for guess in guesses])
        scores = np.mean(curve, 0)
        row, blind = np.mean(rows, 0)
        error, gain_error = np.sqrt(np.sum(variances, 0)) / len(variances)
        return PairScores(Estimate(scores[-1], priors.SCORE_WIDENING * error), scores, gain_error, row, blind, blocks)


def response_correlation(predicted: np.ndarray, measured: Measured) -> Estimate:
    """Pearson's r over the played rows and bins, without the time course that all stimuli share."""
    a, b = centred(predicted, measured.place), measured.tuning
    a, b = (side / np.sqrt((side**2).sum((1, 2), keepdims=True) + 1e-300) for side in (a, b))
    products = (a * b).sum(2)
    r, sizes = products.sum(1), np.bincount(measured.stimulus)
    influence = group_means(products - r[:, None] * (a**2 + b**2).sum(2) / 2, measured.stimulus) * sizes
    variance = np.maximum((influence**2).sum(1), (1 - r**2) ** 2 / a[0].size) * len(sizes) / (len(sizes) - 3)
    return Estimate(r, priors.SCORE_WIDENING * np.sqrt(variance))


def distances(points: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(cell, a, b) squared, between some of (cell, row, dimension) `points`."""
    first, second = (points[:, rows].astype(float) - points[:, :1] for rows in (a, b))
    return (first**2).sum(2)[:, :, None] + (second**2).sum(2)[:, None] - 2 * first @ second.swapaxes(1, 2)
