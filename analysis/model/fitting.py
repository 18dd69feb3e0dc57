"""Fitting cells: from the trials of an experiment to each cell's posterior and metric."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ...acquisition.space import Parameter
from ..responses.cell import CellResponses
from ..responses.data import ResponseData
from ..responses.distances import as_squared, raw_distances
from . import priors
from .metric import DistanceMetric, Metric, StartingMetric
from .observed import Kind, Observed
from .population import LEAST_ROWS, Population, fading
from .posterior import Inputs, Posterior
from .regression import Fit, Regression
from .stimulus_basis import StimulusBasis

_MOST_KEPT = 10_000_000
"""Fitted cells are forgotten once their responses are more numbers than this."""
_AT_ONCE = 64


def _posteriors(
    observed: Sequence[Observed],
    inputs: Inputs,
    fit: Fit,
    shared: Callable[[int], np.ndarray | None] = lambda _: None,
    quick: bool = False,
) -> list[Posterior]:
    """Of cells that were fitted together. `shared` gives what other cells foretell for the cell at a position."""
    regressed = cache(partial(fit.predict, inputs.maps))
    return [
        Posterior(cell, inputs, fit.of(np.array([k])), lambda k=k: regressed()[k], partial(shared, k), quick)
        for k, cell in enumerate(observed)
    ]


class CellModels:
    """A `ResponseModel`. It keeps to the trials that there were when it was made, so it costs nothing to make."""

    def __init__(self, data: ResponseData, basis: StimulusBasis) -> None:
        self.data, self.basis, self.revision = data, basis, data.revision
        self._count, self._borrows, self._quick = len(data.trials), data.settings.borrow, False
        self._trials: np.ndarray | None = None
        self._rows: np.ndarray | None = None
        self._cells: dict[int, tuple[CellResponses, Observed | None]] = {}
        """Shared by all models of the same trials."""
        self._regressions: dict[bytes, Regression] = {}
        self._metrics: dict[int, Metric] = {}
        self._by_trials: dict[bytes, dict[int, tuple[CellResponses, Observed | None]]] = {}

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self._inputs.parameters

    @property
    def points(self) -> np.ndarray:
        return self._inputs.points

    @cached_property
    def alone(self) -> CellModels:
        lenders = len(self.data.units) > 1 or self.basis.design.earlier is not None
        return self.limited() if self._borrows and lenders else self

    def limited(
        self, trials: np.ndarray | None = None, rows: np.ndarray | None = None, quick: bool = False
    ) -> CellModels:
        model = CellModels(self.data, self.basis)
        model.revision, model._count, model._borrows, model._quick = self.revision, self._count, False, quick
        model._trials, model._rows = self._trials if trials is None else trials, self._rows if rows is None else rows
        model._by_trials, model._regressions = self._by_trials, self._regressions if rows is None else {}
        if trials is None or (not self.data.conditions.levels and self._trials is None and trials[: self._count].all()):
            model._cells = self._cells
        else:
            while len(self._by_trials) > 8:
                del self._by_trials[next(iter(self._by_trials))]
            model._cells = self._by_trials.setdefault(np.packbits(trials).tobytes(), {})
        return model

    def prepare(self, cell: int, progress: Progress = no_progress) -> None:
        observed = self._observed(cell)
        if self._borrows and fading(len(observed.rows)):
            self._population.prepare(progress)
        self.regression(observed.rows, observed.repeats, progress)

    def regression(self, rows: np.ndarray, repeats: np.ndarray, progress: Progress = no_progress) -> Regression:
        key = rows.tobytes() + repeats.astype(float).tobytes()
        if key not in self._regressions:  # only the last is kept, since most cells see the same trials
            made = Regression(self._inputs.maps, rows, repeats, progress)
            self._regressions.clear()
            self._regressions[key] = made
        return self._regressions[key]

    def metrics(self, cells: Sequence[int]) -> list[Metric]:
        if wanted := [cell for cell in dict.fromkeys(cells) if cell not in self._metrics]:
            if len(self._metrics) * len(self.data.rows) * self.data.sums.bins > _MOST_KEPT:
                self._metrics = {cell: self._metrics[cell] for cell in cells if cell in self._metrics}
            if len(self._cells) * self._count * self.data.sums.bins > _MOST_KEPT:
                self._cells.clear()
            for cell, posterior in self._fitted(wanted):
                self._metrics[cell] = self._metric(cell, posterior)
        return [self._metrics[cell] for cell in cells]

    def regressed(self, cells: Sequence[int], rows: np.ndarray) -> np.ndarray:
        observed = [self._observed(cell) for cell in cells]
        fit = self.regression(observed[0].rows, observed[0].repeats).fit(np.stack([cell.roots for cell in observed]))
        return fit.predict(self._inputs.maps, rows)

    @cached_property
    def _inputs(self) -> Inputs:
        return Inputs.of(self.basis.design, self.basis.feature_maps.maps)

    @cached_property
    def _population(self) -> Population:
        return Population(self.data, self.basis, self.regression, self._responses)

    def _responses(self, cell: int) -> CellResponses:
        if cell not in self._cells:
            self._cells[cell] = self.data.binned(self.data.units[cell], self._wanted()), None
        return self._cells[cell][0]

    def _wanted(self) -> np.ndarray | None:
        grown = self._trials is None and self._count < len(self.data.trials)
        return self.data.under()[: self._count] if grown else self._trials

    def _observed(self, cell: int) -> Observed:
        responses = self._responses(cell)
        if (observed := self._cells[cell][1]) is None:
            sums = self.data.sums
            kind: Kind | None = "signed" if sums.signed[cell] else "amplitudes" if sums.fractional[cell] else None
            self._cells[cell] = responses, (observed := Observed.of(responses, kind))
        return observed if self._rows is None else observed.among(self._rows)

    def _fitted(self, cells: Sequence[int]) -> Iterator[tuple[int, Posterior]]:
        observed, groups = {cell: self._observed(cell) for cell in cells}, defaultdict(list)
        for cell, seen in observed.items():
            borrows = self._borrows and fading(len(seen.rows)) and len(seen.rows) >= LEAST_ROWS
            groups[seen.rows.tobytes(), seen.repeats.tobytes(), self._population.team(cell) if borrows else -1].append(
                cell
            )
        for (*_, team), alike in sorted(groups.items()):
            for first in range(0, len(alike), _AT_ONCE):
                members = alike[first : first + _AT_ONCE]
                yield from zip(
                    members, self._together(members, [observed[cell] for cell in members], team), strict=True
                )

    def _together(self, cells: list[int], observed: list[Observed], team: int) -> list[Posterior]:
        """Cells that saw the same trials, and borrow as one `team` unless that is -1."""
        inputs, rows, repeats = self._inputs, observed[0].rows, observed[0].repeats
        roots = np.stack([cell.roots for cell in observed])
        found = None if team < 0 else self._population.borrowed(team, rows, repeats, roots)
        fit = self.regression(rows, repeats).fit(roots)
        if found is None:
            return _posteriors(observed, inputs, fit, quick=self._quick)
        lent, borrowed = found
        share = 1 / (1 + np.exp(np.clip(priors.BORROWING_SLOPE * (fit.evidence - borrowed.evidence), -30, 30)))
        fit = fit.blended(borrowed, share * fading(len(rows)), len(inputs.maps))
        inputs = replace(inputs, maps=[*inputs.maps, lent], described_otherwise=True)
        return _posteriors(
            observed, inputs, fit, lambda k: self._population.shared_part(cells[k], observed[k], fit.held_out[k])
        )

    def _metric(self, cell: int, posterior: Posterior) -> Metric:
        if self._borrows and len(posterior.rows) < LEAST_ROWS and (start := self._population.start(cell)):
            return StartingMetric(posterior, start)
        if (distance := self.data.settings.distance) == "chi2":
            return Metric(posterior)
        responses = self.data.responses(self.data.units[cell], self._wanted())
        played = responses.only(np.isin(responses.rows, posterior.rows)[responses.row])
        return DistanceMetric(posterior, lambda: as_squared(distance, raw_distances(distance, played)))
