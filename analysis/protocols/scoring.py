"""Fitting methods to a batch of cells on one fold, and every score of the result."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ...acquisition.progress import Progress, no_progress
from ..estimator import DistanceModel
from ..features.design import Design
from ..geometry.partitions import rand_indices
from ..methods.base import Target, fit_cells, predict_cells
from ..methods.constraints import CLUSTERS, complete_linkage
from ..methods.pairs import Pairs, agreement
from ..methods.strf import ReceptiveField
from ..scores import HeldOutPairs, unit_ranks
from ..threads import one_thread
from .batches import Batch
from .feature_choice import FeatureChoice, Offer
from .splits import Fold

MOST_SHOWN = 64
"""The training score, the Rand index and the example use at most so many of the training rows."""


@dataclass(frozen=True, eq=False)
class Scored:
    """One method on one test set."""

    method: str
    fold: Fold
    tested_on: str
    scores: Mapping[str, np.ndarray]
    """(cell,) by column of the table of methods."""
    row_scores: np.ndarray
    """(cell, tested row)"""
    shown: np.ndarray
    example: np.ndarray
    """(2, cell, shown) measured and predicted distances from the middle tested row to the training rows `shown`."""
    subsampled: bool
    """The method learned from only some of the pairs."""
    feature_sets: np.ndarray
    """(cell,) the name of what it learned from."""


@one_thread()
def score_fold(
    methods: Mapping[str, DistanceModel],
    x: Design,
    stimulus: np.ndarray,
    batch: Batch,
    fold: Fold,
    seed: int,
    thesis_features: bool,
    progress: Progress = no_progress,
) -> list[Scored]:
    """Fit each method to every cell of `batch`, whose rows have the features `x` and belong to these `stimulus`."""
    train, targets = fold.train, batch.targets(fold.train)
    shown = np.sort(np.random.default_rng(seed).permutation(len(train))[:MOST_SHOWN])
    among_shown, choice = batch.between(train[shown], train[shown]), FeatureChoice(x, train, targets, thesis_features)
    plain = choice.plain.design
    totals = [_totals(target) for target in targets]
    linear = fit_cells(ReceptiveField(seed=seed), plain.raw[train], totals, stimulus[train])
    tests = {
        name: _Test(plain, stimulus, batch, fold, rows, shown, among_shown, linear) for name, rows in fold.tests.items()
    }
    found, parts = [], {}

    def rows_of(offer: Offer, rows: np.ndarray) -> Design:
        """The same object each time, by which a model knows the features that it has prepared."""
        if (key := (offer, rows.tobytes())) not in parts:
            parts[key] = offer.design[rows]
        return parts[key]

    for done, (method, template) in enumerate(methods.items()):
        progress(done / len(methods), method)
        learned, sets = np.empty(among_shown.shape), np.empty(len(targets), object)
        predicted = {name: np.empty((len(targets), len(test.rows), len(test.columns))) for name, test in tests.items()}
        subsampled = False
        for offer in choice.offers(template):
            models = fit_cells(
                template, rows_of(offer, train), [targets[cell] for cell in offer.cells], stimulus[train]
            )
            learned[offer.cells], sets[offer.cells] = predict_cells(models, rows_of(offer, train[shown])), offer.name
            for name, test in tests.items():
                sides = rows_of(offer, test.rows), rows_of(offer, test.columns)
                predicted[name][offer.cells] = predict_cells(models, *sides)
            pairs = getattr(models[0], "pairs_", None)
            subsampled |= isinstance(pairs, Pairs) and len(pairs) < pairs.available
        train_score = agreement(_off_diagonal(learned), _off_diagonal(among_shown)).mean(1)
        for name, test in tests.items():
            scores, row_scores, example = test.score(predicted[name], learned)
            scores["train_score"] = train_score
            found.append(Scored(method, fold, name, scores, row_scores, train[shown], example, subsampled, sets))
    return found


class _Test:
    """What the measured responses say about one test set, worked out once for all methods."""

    def __init__(
        self,
        x: Design,
        stimulus: np.ndarray,
        batch: Batch,
        fold: Fold,
        rows: np.ndarray,
        shown: np.ndarray,
        among_shown: np.ndarray,
        linear: list[ReceptiveField],
    ) -> None:
        self.fitting, self.paired, self.shown, self.known = (
            fold.protocol == "fit",
            fold.paired(rows),
            shown,
            len(fold.train),
        )
        columns = fold.train if self.fitting else np.concatenate([fold.train, rows])
        self.rows, self.columns = rows, columns
        measured = batch.between(rows, columns)
        self.example = measured[:, len(rows) // 2, shown]
        self.row_ranks = [unit_ranks(cell) for cell in self._across(measured)]
        self.pairs, self.pair_ranks = HeldOutPairs(stimulus[rows]), None
        if self.paired and np.ptp(stimulus[rows]):
            self.pair_ranks = [self.pairs.ranks(cell.take(rows, 0).take(rows, 1)) for cell in np.asarray(batch.scored)]
        self.clusters = self._clusters(measured, among_shown)
        totals = np.asarray(batch.mean).sum(2)
        self.taught, self.actual, self.spread = totals[:, fold.train], totals[:, rows], batch.spread[:, rows]
        self.feature_error = self._neighbour_error(cdist(x.raw[rows], x.raw[columns], "sqeuclidean")[None])
        self.regression_error = self._error(np.array([model.predict_responses(x.raw[rows])[:, 0] for model in linear]))

    def score(self, predicted: np.ndarray, learned: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        """`predicted` is from the tested rows to `columns`, and `learned` among the shown training rows."""
        row_scores = np.array(
            [
                (unit_ranks(cell) * ranks).sum(1)
                for cell, ranks in zip(self._across(predicted), self.row_ranks, strict=True)
            ]
        )
        skipped = 0 if self.fitting else len(self.shown)
        clusters = zip(self._clusters(predicted, learned), self.clusters, strict=True)
        rand, error = np.array([rand_indices(a, b, skipped) for a, b in clusters]), self._neighbour_error(predicted)
        scores = {
            "pair_score": np.full(len(predicted), np.nan),
            "row_score": row_scores.mean(1),
            "rand_index": rand[:, 0],
            "adjusted_rand": rand[:, 1],
            "neighbour_error": error.mean(1),
            "feature_error": self.feature_error.mean(1),
            "regression_error": self.regression_error.mean(1),
            "as_good_as_features": (error <= self.feature_error + 1e-9).mean(1),
            "as_good_as_regression": (error <= self.regression_error + 1e-9).mean(1),
        }
        if self.pair_ranks is not None:
            scores["pair_score"] = np.array(
                [
                    self.pairs.ranks(cell) @ ranks
                    for cell, ranks in zip(self._among(predicted), self.pair_ranks, strict=True)
                ]
            )
        return scores, row_scores, np.array([self.example, predicted[:, predicted.shape[1] // 2, self.shown]])

    def _across(self, distances: np.ndarray) -> np.ndarray:
        """From each tested row to the training rows other than itself."""
        return _off_diagonal(distances) if self.fitting else distances[..., : self.known]

    def _among(self, distances: np.ndarray) -> np.ndarray:
        return distances if self.fitting else distances[..., self.known :]

    def _clusters(self, distances: np.ndarray, among_shown: np.ndarray) -> list[np.ndarray]:
        """Labels of the shown training rows followed by the tested ones, as many clusters as for the constraints."""
        if not self.fitting:
            across = distances[..., self.shown]
            distances = np.block([[among_shown, across.swapaxes(1, 2)], [across, self._among(distances)]])
        return [complete_linkage(cell, min(CLUSTERS, len(cell) // 2)) for cell in distances]

    def _neighbour_error(self, distances: np.ndarray) -> np.ndarray:
        """(cell, tested row) that of the nearest training row's response, averaged over rows that tie for nearest."""
        distances = distances[..., : self.known]
        if self.fitting:
            distances = distances + np.diag(np.full(self.known, np.inf))
        least = distances.min(2, keepdims=True)
        nearest = np.broadcast_to(distances <= least + 1e-9 * np.abs(least), (len(self.taught), *distances.shape[1:]))
        return self._error(
            np.array([tied @ taught / tied.sum(1) for tied, taught in zip(nearest, self.taught, strict=True)])
        )

    def _error(self, predicted: np.ndarray) -> np.ndarray:
        return np.abs(predicted - self.actual) / self.spread


def _totals(target: Target) -> Target:
    return Target(target.y.sum(1))


def _off_diagonal(squares: np.ndarray) -> np.ndarray:
    """(cell, n, n − 1) each row without its own entry."""
    cells, n, _ = squares.shape
    return squares[:, ~np.eye(n, dtype=bool)].reshape(cells, n, n - 1)
