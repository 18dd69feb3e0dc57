"""Cross-validation of the online model: folds of whole stimuli, with all fitting and borrowing inside them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..model.base import ResponseModel
from ..model.fitting import regress_distances
from ..model.metric import Metric
from ..model.population import Population
from ..responses.cell import CellResponses
from ..responses.corrected import corrected_chi_square, dispersion
from ..responses.distances import as_squared, raw_distances
from ..responses.sums import Sums
from ..scores import LEAST_HELD_OUT, unit_ranks
from .folds import stimulus_folds
from .pair_test import HeldOutPairs

FOLDS = 5
_COLUMNS = 64
_OVERLAP = np.sqrt(2)
"""Each fold trains the others' models, which at most doubles the variance of their mean score."""


@dataclass(frozen=True, eq=False)
class Validated:
    """(cell,) each, but for the curve."""

    pair: np.ndarray
    error: np.ndarray
    gain_error: np.ndarray
    """The standard error of what the last stage added to the score."""
    p_value: np.ndarray
    row: np.ndarray
    blind: np.ndarray
    curve: np.ndarray
    """(stage, cell)."""


class Validation:
    """Scores cells after an eighth, a quarter, half and all of the trials, always against all the responses."""

    def __init__(self, model: ResponseModel) -> None:
        self._model, self._data = model, model.data
        count = len(model.data.trials)
        self.stages = sorted({-(-count // part) for part in (8, 4, 2, 1)})
        """The trials so far at each point of the learning curves."""
        self._sums: list[Sums] = []
        sums, done = Sums(model.data.rows, model.data.sums.edges_s, len(model.data.units)), 0
        for stage in self.stages[:-1]:
            for position in sorted(set(range(done, stage)) - model.data.excluded_trials):
                model.data.add_to(sums, model.data.trials[position])
            self._sums.append(sums)
            sums, done = sums.for_rows(model.data.rows), stage
        self._sums.append(model.data.sums)
        self._populations: tuple[bytes, list[list[Population]]] = b"", []

    def run(self, cells: Sequence[int], responses: Sequence[CellResponses]) -> Validated | None:
        """For cells that saw the same trials. None if those have too few stimuli."""
        model, played = self._model, responses[0].rows
        rng, stimulus = np.random.default_rng(model.data.settings.seed), model.data.rows.stimulus[played]
        count = min(FOLDS, len(played) // LEAST_HELD_OUT, len(np.unique(stimulus)) // 3)
        folds = stimulus_folds(stimulus, count, rng) if count > 1 else []
        blocks = [HeldOutPairs.among(held, stimulus[held], rng) for held in folds]
        if not any(blocks):
            return None
        measured, curve, nulls, variances, rows = _Measured(model, cells, responses), [], [], [], []
        for held, fold_blocks, populations in zip(folds, blocks, self._populations_for(played, folds), strict=True):
            trained = np.setdiff1d(np.arange(len(played)), held)
            tested, columns = (rng.permutation(part)[:_COLUMNS] for part in (held, trained))
            asked = np.unique(np.concatenate([tested, columns, *(block.rows for block in fold_blocks)]))
            points = [self._points(cells, measured, trained, asked, *step) for step in enumerate(populations)]
            for block in fold_blocks:
                truth = block.ranks(measured.between(block.rows, block.rows))
                ranks = [block.ranks(_distances(stage, asked, block.rows, block.rows)) for stage in points]
                curve.append([(stage * truth).sum(1) for stage in ranks])
                before, now = (block.influence(stage, truth) for stage in (ranks[len(ranks) - 2], ranks[-1]))
                variances.append([(now**2).sum(1), ((now - before) ** 2).sum(1)])
                nulls.append(block.shuffled(ranks[-1], truth, rng))
            truth, blind = unit_ranks(measured.between(tested, columns)), measured.between(columns, columns).sum(1)
            guesses = unit_ranks(_distances(points[-1], asked, tested, columns)), unit_ranks(blind)[:, None]
            rows.append([(guess * truth).sum(2).mean(1) for guess in guesses])
        scores, null = np.mean(curve, 0, dtype=float), np.mean(nulls, 0)
        null = null.mean(0) + _OVERLAP * (null - null.mean(0))
        p_value = (1 + (null >= scores[-1] - 1e-6).sum(0)) / (1 + len(null))
        error, gain_error = np.sqrt(np.sum(variances, 0, dtype=float)) / len(variances)
        row, blind = np.mean(rows, 0)
        return Validated(scores[-1], error, gain_error, p_value, row, blind, scores)

    def _populations_for(self, played: np.ndarray, folds: list[np.ndarray]) -> list[list[Population]]:
        """By fold and stage. They are kept while cells share their played rows, and so their folds."""
        if self._populations[0] != played.tobytes():
            masks = [~np.isin(np.arange(len(self._data.rows)), played[held]) for held in folds]
            made = [[self._model.population_of(sums, usable) for sums in self._sums] for usable in masks]
            self._populations = played.tobytes(), made
        return self._populations[1]

    def _points(
        self,
        cells: Sequence[int],
        measured: _Measured,
        trained: np.ndarray,
        asked: np.ndarray,
        stage: int,
        population: Population,
    ) -> np.ndarray:
        """(cell, asked, dimension) learned coordinates. `trained` and `asked` are positions among the played rows."""
        found = {}
        for alike, maps, fit in population.fits(cells):
            if measured.distance == "chi2":
                found |= zip(alike, fit.predict(maps, measured.rows[asked]), strict=True)
                continue
            for position, cell in enumerate(alike):
                known = measured.early(cell, trained, self.stages[stage])
                others, distance_fit = regress_distances(*known, Metric.of(maps, fit.of(np.array([position]))))
                found[cell] = distance_fit.predict(others, measured.rows[asked])[0]
        width = max(points.shape[1] for points in found.values())
        return np.stack([np.pad(found[cell], ((0, 0), (0, width - found[cell].shape[1]))) for cell in cells])


class _Measured:
    """Squared distances between the played rows of cells that saw the same trials."""

    def __init__(self, model: ResponseModel, cells: Sequence[int], responses: Sequence[CellResponses]) -> None:
        self._data, self._responses = model.data, dict(zip(cells, responses, strict=True))
        self.distance, self.rows, self._repeats = model.data.settings.distance, responses[0].rows, responses[0].repeats
        self._means = np.stack([cell.mean for cell in responses])
        self._noise, self._signed = np.array([dispersion(cell) for cell in responses]), model.data.sums.signed[cells]
        self._early: dict[tuple[int, int], tuple[np.ndarray, CellResponses]] = {}

    def between(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(cell, a, b) for positions among the played rows."""
        if self.distance == "chi2":
            return corrected_chi_square(self._means, self._repeats, self._noise, self._signed, a, b)
        return np.stack([self._matrix(cell, len(self._data.trials))[0][np.ix_(a, b)] for cell in self._responses])

    def early(self, cell: int, among: np.ndarray, trials: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distances, rows and repeats `among` some played rows, as the first `trials` measured them."""
        matrix, responses = self._matrix(cell, trials)
        kept = np.flatnonzero(np.isin(responses.rows, self.rows[among]))
        return matrix[np.ix_(kept, kept)], responses.rows[kept], responses.repeats[kept]

    def _matrix(self, cell: int, trials: int) -> tuple[np.ndarray, CellResponses]:
        if (cell, trials) not in self._early:
            data, responses = self._data, self._responses[cell]
            recorded = data.unit_trials(data.units[cell]).trial
            shown = np.bincount(data.rows.stimulus)[data.played()[recorded[recorded < trials]]].sum()
            responses = responses.only(np.arange(len(responses.row)) < shown)
            matrix = as_squared(self.distance, raw_distances(self.distance, responses))
            self._early[cell, trials] = matrix, responses
        return self._early[cell, trials]


def _distances(points: np.ndarray, asked: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(cell, a, b) squared, from the `points` of the rows `asked` for."""
    points, a, b = points - points[:, :1], asked.searchsorted(a), asked.searchsorted(b)
    squares = (points**2).sum(2)
    return squares[:, a, None] + squares[:, None, b] - 2 * points[:, a] @ points[:, b].swapaxes(1, 2)
