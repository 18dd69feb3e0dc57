"""Whether a partition holds in trials that it never saw."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..model.base import ResponseModel
from ..model.metric import Metric
from ..model.posterior import Posterior
from ..responses.cell import CellResponses
from ..responses.grouping import occurrences, rooted
from ..snapshot import CellSnapshot, Partition, SetCheck
from .partitions import adjusted_rand, high_low

LEAST_ROWS = 8
MOST_WITHIN = 0.5
"""Members of an iso-response set lie at most this share as far from each other as from the other stimuli."""
_MOST_ROWS = 2000
_MOST_CELLS = 16
_LEAST_FREEDOM = 6


class Placed(NamedTuple):
    """Where each half puts some rows for one cell."""

    rows: np.ndarray
    points: Sequence[np.ndarray]
    """For each half, (row, dimension)."""


def sampled(units: Sequence[str]) -> Sequence[str]:
    """The cells of a group on which its partitions are checked."""
    return units[:: len(units) // _MOST_CELLS + 1]


class Halves:
    """Each stimulus's trials dealt into two halves. What the model makes of one is checked against the other."""

    def __init__(self, model: ResponseModel) -> None:
        self._data, played = model.data, model.data.played()
        used = model.data.counted()
        first = np.zeros(len(played), bool)
        if used.any():  # a repeat's half is drawn by lot within each pair, so that no rhythm of the run can follow it
            pair, second = np.divmod(occurrences(played[used]), 2)
            pairs = np.unique(pair * len(model.data.stimuli) + played[used], return_inverse=True)[1]
            first[used] = np.random.default_rng(0).integers(0, 2, pairs.max() + 1)[pairs] == second
        self._trials = first, used & ~first
        self._models = [model.limited(trials, quick=True) for trials in self._trials]
        self._fitted: list[int] = []

    def metrics(self, cells: Sequence[int]) -> list[list[Metric]]:
        """Those of each half. Cells are fitted quickest together, and are kept until others are asked for."""
        if not set(cells) <= set(self._fitted):
            for model in self._models:
                model.forget([cell for cell in self._fitted if cell not in cells])
            self._fitted = list(cells)
        return [model.metrics(cells) for model in self._models]

    def high_low_stability(self, cells: Sequence[int], played: np.ndarray) -> list[float | None]:
        """For each cell, the adjusted Rand index between the halves' high and low splits of its `played` rows."""
        if len(played) < LEAST_ROWS:
            return [None] * len(cells)
        rows = played[:: len(played) // _MOST_ROWS + 1]
        first, second = ([_level(metric.posterior, rows) for metric in half] for half in self.metrics(cells))
        return [adjusted_rand(high_low(a), high_low(b)) for a, b in zip(first, second, strict=True)]

    def placed(self, snapshot: CellSnapshot, known: Mapping[str, Placed] | None = None) -> dict[str, Placed]:
        """For a sample of the played rows and of a large group's cells. What is `known` of those is not redone."""
        rows, units = np.flatnonzero(snapshot.repeats), sampled(snapshot.units)
        rows = rows[:: len(rows) // _MOST_ROWS + 1]
        if len(rows) < 4:
            return {}
        found = {unit: cell for unit, cell in (known or {}).items() if np.array_equal(cell.rows, rows)}
        if wanted := [unit for unit in units if unit not in found]:
            for unit, *halves in zip(wanted, *self.metrics(self._data.unit_positions(wanted)), strict=True):
                found[unit] = Placed(rows, [metric.at(rows)[1] for metric in halves])
        return {unit: found[unit] for unit in units}

    def checked(self, snapshot: CellSnapshot, known: Mapping[str, Placed] | None = None) -> CellSnapshot:
        """With each partition's stability and checks, from what is `placed`."""
        if not (units := self.placed(snapshot, known)):
            return snapshot
        rows = next(iter(units.values())).rows
        points = [np.hstack([cell.points[half] for cell in units.values()]) for half in range(2)]
        responses = [self._data.binned(unit) for unit in units]
        others = [[_Half(cell, trials, rows) for cell in responses] for trials in self._trials[::-1]]
        partitions = {name: _checked(sets, rows, points, others) for name, sets in snapshot.partitions.items()}
        return replace(snapshot, partitions=partitions)


def _level(cell: Posterior, rows: np.ndarray) -> np.ndarray:
    """(row,) the rooted response summed over bins, with own parts but without a Gaussian process."""
    if cell.inputs.parameters:
        cell = Posterior(cell.observed, replace(cell.inputs, parameters=()), cell.fit, cell.regressed)
    return cell.roots_of(rows).sum(1)


class _Half:
    """One cell's mean rooted responses to some rows in half of the trials, and each row's noise in all of them."""

    def __init__(self, responses: CellResponses, trials: np.ndarray, rows: np.ndarray) -> None:
        singles, kept = rooted(responses.counts), trials[responses.trial]
        left = singles - (responses.summed(singles) / responses.repeats[:, None])[responses.row]
        present = np.isin(rows, responses.rows)
        at = responses.rows.searchsorted(rows[present])
        self.repeats, self.freedom, self.squares = np.zeros((3, len(rows)))
        self.means = np.zeros((len(rows), singles.shape[1]))
        self.repeats[present] = np.bincount(responses.row, kept)[at]
        self.freedom[present] = responses.repeats[at] - 1
        self.squares[present] = np.bincount(responses.row, (left**2).sum(1))[at]
        self.means[present] = responses.summed(singles * kept[:, None])[at] / self.repeats[present, None].clip(1)

    def figures(self, members: np.ndarray) -> np.ndarray:
        """Squared distances: within the `members`, its variance, from them to the rest, and between two repeats."""
        inside, outside = members & (self.repeats > 0), ~members & (self.repeats > 0)
        if inside.sum() < 2 or not outside.any() or self.freedom.sum() < _LEAST_FREEDOM:
            return np.full(4, np.nan)
        near, far = self.means[inside], self.means[outside]
        centres = [np.ones(len(side)) @ side / len(side) for side in (near, far)]
        near, far, count = near - centres[0], far - centres[1], len(near)
        scatter, noises = near.T @ near / (count - 1), [self._noise(side) for side in (inside, outside)]
        errors = noises[0] * (1 / self.repeats[inside]).mean(), noises[1] * (1 / self.repeats[outside]).mean()
        within = scatter.trace() - errors[0]
        between = ((centres[0] - centres[1]) ** 2).sum() + np.vdot(near, near) / count + np.vdot(far, far) / len(far)
        return np.array([2 * within, 8 * (scatter**2).sum() / (count + 1), between - sum(errors), 2 * noises[0]])

    def _noise(self, rows: np.ndarray) -> float:
        """That of some rows, drawn towards that of all where they have few repeats."""
        usual = self.squares.sum() / self.freedom.sum()
        return (self.squares[rows].sum() + _LEAST_FREEDOM * usual) / (self.freedom[rows].sum() + _LEAST_FREEDOM)


def _checked(partition: Partition, rows: np.ndarray, points: list[np.ndarray], others: list[list[_Half]]) -> Partition:
    """Each set is chosen anew from one half's `points`, as the rows nearest its centre, and measured in the other."""
    labels, checks = partition.labels[rows], []
    if len(partition.names) == 0 or not np.ptp(labels):
        return partition
    nearest = np.full((2, len(rows)), np.inf)
    again = np.full((2, len(rows)), -1)
    for label in range(len(partition.names)):
        found, size = np.full((2, 4), np.nan), np.count_nonzero(labels == label)
        for half in range(2 if size else 0):
            apart = ((points[half] - points[half][labels == label].mean(0)) ** 2).sum(1)
            members = np.zeros(len(rows), bool)
            members[apart.argsort(kind="stable")[:size]] = True
            found[half] = sum(cell.figures(members) for cell in others[half])
            closer = (apart < nearest[half]) & (members | (labels >= 0).all())
            again[half, closer], nearest[half, closer] = label, apart[closer]
        found = found[~np.isnan(found[:, 0])]
        if not len(found):
            checks.append(None)
            continue
        within, variance, between, noise = found.mean(0)
        most = max(within, 0) + np.sqrt(variance / len(found))
        iso = bool(between > 0 and most <= MOST_WITHIN**2 * between and max(within, 0) <= noise + 0.01 * between)
        within, between, noise = np.sqrt(np.maximum([within, between, noise], 0)).tolist()
        checks.append(SetCheck(within, between, noise, iso))
    stability = adjusted_rand(*(again + 1)) if len(rows) >= LEAST_ROWS else None
    return replace(partition, stability=stability, checks=tuple(checks))
