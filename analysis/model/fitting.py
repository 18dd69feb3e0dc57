"""Fitting cells: from the trials of an experiment to each cell's posterior and metric."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ...acquisition.space import Parameter
from ..features import EARLIER
from ..responses.cell import CellResponses
from ..responses.data import ResponseData
from ..responses.distances import as_squared, raw_distances
from . import priors
from .feature_maps import FeatureMap
from .metric import DistanceMetric, Metric, StartingMetric
from .observed import Kind, Observed
from .population import LEAST_ROWS, Population, fading
from .posterior import Inputs, Posterior
from .regression import Fit, Regression
from .stimulus_basis import StimulusBasis

_MOST_KEPT = 10_000_000
"""Fitted cells are forgotten once their responses are more numbers than this."""
_AT_ONCE = 64


class _Trials:
    """Cells' responses in some of the first `count` trials, read when first asked for."""

    def __init__(self, data: ResponseData, count: int, wanted: np.ndarray | None = None) -> None:
        self._data, self.count, self._wanted = data, count, wanted
        self._responses: dict[int, CellResponses] = {}
        self._observed: dict[int, Observed] = {}

    @property
    def wanted(self) -> np.ndarray | None:
        grown = self._wanted is None and self.count < len(self._data.trials)
        return self._data.under()[: self.count] if grown else self._wanted

    def responses(self, cell: int) -> CellResponses:
        if cell not in self._responses:
            if len(self._responses) * self.count * self._data.sums.bins > _MOST_KEPT:
                self._responses.clear()
            self._responses[cell] = self._data.binned(self._data.units[cell], self.wanted)
        return self._responses[cell]

    def observed(self, cell: int) -> Observed:
        if cell not in self._observed:
            sums = self._data.sums
            if len(self._observed) * (self.count + len(self._data.rows) * sums.bins) > _MOST_KEPT:
                self._observed.clear()
            kind: Kind | None = "signed" if sums.signed[cell] else "amplitudes" if sums.fractional[cell] else None
            self._observed[cell] = Observed.of(self.responses(cell), kind)
        return self._observed[cell]


class _Regressions:
    """Only the last is kept, since most cells see the same trials."""

    def __init__(self, basis: StimulusBasis) -> None:
        self._basis, self._last = basis, dict[bytes, Regression]()

    def __call__(self, rows: np.ndarray, repeats: np.ndarray, progress: Progress = no_progress) -> Regression:
        if (key := rows.tobytes() + repeats.astype(float).tobytes()) not in self._last:
            self._last = {key: Regression(self._basis.feature_maps.maps, rows, repeats, progress)}
        return self._last[key]


class CellModels:
    """A `ResponseModel`. It keeps to the trials that there were when it was made, so it costs nothing to make.

    Nothing that it makes refers back to it, so an outdated one is freed at once.
    """

    def __init__(self, data: ResponseData, basis: StimulusBasis) -> None:
        self.data, self.basis, self.revision = data, basis, data.revision
        self._trials, self._regressions = _Trials(data, len(data.trials)), _Regressions(basis)
        self._borrows = data.settings.borrow and (len(data.units) > 1 or EARLIER in basis.stimuli.features)
        self._quick = False
        self._rows: np.ndarray | None = None
        self._metrics: dict[int, Metric] = {}
        self._alone: CellModels | None = None

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self._inputs.parameters

    @property
    def points(self) -> np.ndarray:
        return self._inputs.points

    @property
    def alone(self) -> CellModels:
        if self._borrows and self._alone is None:
            self._alone = self.limited()
        return self._alone or self

    def limited(
        self, trials: np.ndarray | None = None, rows: np.ndarray | None = None, quick: bool = False
    ) -> CellModels:
        model, usual = CellModels(self.data, self.basis), self._trials.wanted
        model.revision, model._borrows, model._quick = self.revision, False, quick
        if trials is None or np.array_equal(trials, self.data.under() if usual is None else usual):
            model._trials = self._trials
            model._regressions = self._regressions if rows is None else model._regressions
        else:
            model._trials = _Trials(self.data, self._trials.count, trials)
        model._rows = self._rows if rows is None else rows
        return model

    def prepare(self, cell: int, progress: Progress = no_progress) -> None:
        observed = self._observed(cell)
        if self._borrows and fading(len(observed.rows)):
            self._population.prepare(progress)
        self._regressions(observed.rows, observed.repeats, progress)

    def regressed(self, cells: Sequence[int], rows: np.ndarray) -> np.ndarray:
        observed = [self._observed(cell) for cell in cells]
        regression, roots = self._regressions(observed[0].rows, observed[0].repeats), [cell.roots for cell in observed]
        return regression.fit(np.stack(roots), only_weights=True).predict(self._inputs.maps, rows)

    def blended(self, cells: Sequence[int], weights: np.ndarray) -> Posterior:
        """That of a weighted sum of some cells' responses, in the rows where most of the weight was recorded."""
        sums, cells = self.data.sums, list(cells)
        recorded = (sums.repeats[:, cells] > 0) @ weights / weights.sum()
        rows = np.flatnonzero(recorded >= 0.5)
        taken = np.ix_(rows, np.array(cells))
        repeats = sums.repeats[taken]
        totals = sums.totals[taken] / repeats.clip(1) @ weights / recorded[rows]
        courses = np.einsum("rcb,c->rb", sums.roots[taken] ** 2, weights) + 1e-30
        means, repeats = totals[:, None] * courses / courses.sum(1, keepdims=True), repeats.max(1).astype(float)
        observed = replace(Observed.of_means(means, repeats), rows=rows)
        fit = self._regressions(rows, repeats).fit(observed.roots[None])
        return Posterior(observed, replace(self._inputs, parameters=()), fit)

    def metrics(self, cells: Sequence[int]) -> list[Metric]:
        if wanted := [cell for cell in dict.fromkeys(cells) if cell not in self._metrics]:
            if len(self._metrics) * len(self.data.rows) * self.data.sums.bins > _MOST_KEPT:
                self._metrics = {cell: self._metrics[cell] for cell in cells if cell in self._metrics}
            self._metrics |= self._borrowing(wanted) if self._borrows else self._fitted(wanted)
        return [self._metrics[cell] for cell in cells]

    def forget(self, cells: Sequence[int]) -> None:
        for cell in cells:
            self._metrics.pop(cell, None)

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs.of(self.basis.design, self.basis.feature_maps.maps)

    @cached_property
    def _population(self) -> Population:
        return Population(self.data, self.basis, self._regressions, self._trials.responses)

    def _observed(self, cell: int) -> Observed:
        return self._trials.observed(cell) if self._rows is None else self._trials.observed(cell).among(self._rows)

    def _fitted(self, cells: Sequence[int]) -> Iterator[tuple[int, Metric]]:
        observed = {cell: self._observed(cell) for cell in cells}
        for alike in _groups(observed):
            first = observed[alike[0]]
            fit = self._regressions(first.rows, first.repeats).fit(np.stack([observed[cell].roots for cell in alike]))
            regressed = cache(partial(fit.predict, self._inputs.maps))
            for position, cell in enumerate(alike):
                mine = fit.of(np.array([position])), partial(_item, regressed, position)
                yield cell, self._metric(cell, Posterior(observed[cell], self._inputs, *mine, quick=self._quick))

    def _borrowing(self, cells: Sequence[int]) -> Iterator[tuple[int, Metric]]:
        """Each cell's own fit, mixed with one to what its team borrows."""
        population, alone = self._population, dict(zip(cells, self.alone.metrics(cells), strict=True))
        observed = {cell: metric.posterior.observed for cell, metric in alone.items()}
        for alike in _groups(observed, population.team):
            rows, repeats = observed[alike[0]].rows, observed[alike[0]].repeats
            if len(rows) < LEAST_ROWS and (start := population.start(alike[0])):
                yield from ((cell, StartingMetric(alone[cell].posterior, start)) for cell in alike)
                continue
            roots, team = np.stack([observed[cell].roots for cell in alike]), population.team(alike[0])
            borrows = fading(len(rows)) > 0 and len(rows) >= LEAST_ROWS
            if not borrows or not (found := population.borrowed(team, rows, repeats, roots)):
                yield from ((cell, alone[cell]) for cell in alike)
                continue
            lent, borrowed = found
            inputs = replace(self._inputs, maps=[*self._inputs.maps, lent], described_otherwise=True)
            for position, cell in enumerate(alike):
                by_itself, other = alone[cell].posterior, borrowed.of(np.array([position]))
                odds = priors.BORROWING_SLOPE * (by_itself.fit.evidence - other.evidence)
                share = fading(len(rows)) / (1 + np.exp(odds.clip(-30, 30)))
                fit = by_itself.fit.blended(other, share, len(self._inputs.maps))
                regressed = partial(_mixed, by_itself.regressed, 1 - share[0], other, lent)
                shared = partial(population.shared_part, cell, observed[cell], fit.held_out[0])
                yield (
                    cell,
                    self._metric(cell, Posterior(observed[cell], inputs, fit, regressed, shared, alone=by_itself)),
                )

    def _metric(self, cell: int, posterior: Posterior) -> Metric:
        if self.data.settings.distance == "chi2":
            return Metric(posterior)
        return DistanceMetric(posterior, partial(_measured, self.data, cell, self._trials.wanted, posterior.rows))


def _groups(observed: Mapping[int, Observed], team: Callable[[int], int] = lambda _: 0) -> Iterator[list[int]]:
    """Some cells at a time that saw the same trials, and are of one `team`."""
    groups = defaultdict(list)
    for cell, seen in observed.items():
        groups[seen.rows.tobytes(), seen.repeats.tobytes(), team(cell)].append(cell)
    for _, alike in sorted(groups.items()):
        yield from (alike[first : first + _AT_ONCE] for first in range(0, len(alike), _AT_ONCE))


def _item(of_all: Callable[[], np.ndarray], position: int) -> np.ndarray:
    return of_all()[position]


def _mixed(alone: Callable[[], np.ndarray], kept: float, borrowed: Fit, lent: FeatureMap) -> np.ndarray:
    return kept * alone() + (1 - kept) * borrowed.predict([lent])[0]


def _measured(data: ResponseData, cell: int, trials: np.ndarray | None, rows: np.ndarray) -> np.ndarray:
    """(row, row) the squared response distances between some played `rows`."""
    responses, distance = data.responses(data.units[cell], trials), data.settings.distance
    return as_squared(distance, raw_distances(distance, responses.only(np.isin(responses.rows, rows)[responses.row])))
