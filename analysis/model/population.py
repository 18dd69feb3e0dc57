"""Fitting cells from the sums, each borrowing strength from the others (Kliper 2013, section 3.4)."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from zlib import crc32

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ..responses.sums import Sums, patterns
from .feature_maps import FeatureMap, FeatureMaps
from .regression import Fit, Regression, time_courses

DONORS = 48
ENOUGH_ROWS = 400
"""A cell borrows less the more rows it has seen, and from here on nothing."""
_TEAMS = 6
_MOST_PATTERNS = 8
_LEAST_ROWS = 3
_BORROWED = 0.8
_SLOPE = 0.2


class Population:
    """The donors' predicted responses are one more map. A cell never borrows from its own team, so not from itself.

    `cells` are the positions in `names` that may lend. Only the `usable` rows' responses are looked at.
    """

    def __init__(
        self,
        feature_maps: FeatureMaps,
        sums: Sums,
        names: Sequence[str],
        cells: Sequence[int],
        earlier: np.ndarray | None = None,
        usable: np.ndarray | None = None,
    ) -> None:
        self._feature_maps, self._sums, self._names, self._cells = feature_maps, sums, names, cells
        self._earlier, self._usable = earlier, usable
        self._played = sums.repeats.copy() if usable is None else sums.repeats
        """Says which rows are fitted, and how much each counts."""
        self._progress: Progress = no_progress
        self._last: tuple[bytes, Regression] | None = None
        self._maps: dict[int, FeatureMap | None] = {}

    def fits(self, cells: Sequence[int]) -> Iterator[tuple[list[int], list[FeatureMap], Fit]]:
        """Some of the cells at a time, with the maps that their fit refers to."""
        maps = self._feature_maps.maps
        for alike, rows, repeats in patterns(self._played, cells, self._usable):
            means = self._sums.means(rows, alike)
            alone = self.regression(rows, repeats).fit(means)
            if len(rows) >= ENOUGH_ROWS:
                yield alike, maps, alone
                continue
            teams = np.array([self._team(cell) for cell in alike])
            for team in np.unique(teams):
                members = np.flatnonzero(teams == team)
                fit, lent = alone.of(members), self._map(team)
                if lent is not None and len(rows) >= _LEAST_ROWS:
                    borrowed = Regression([lent], rows, repeats).fit(means[members])
                    share = 1 / (1 + np.exp(np.clip(_SLOPE * (fit.evidence - borrowed.evidence), -30, 30)))
                    fit = fit.blended(borrowed, share * min(2 - 2 * len(rows) / ENOUGH_ROWS, 1), len(maps))
                yield [alike[member] for member in members], maps if lent is None else [*maps, lent], fit

    def prepare(self, cell: int, progress: Progress) -> None:
        """Do the work that a cell shares with all that saw the same trials."""
        _, rows, repeats = next(patterns(self._played, [cell], self._usable))
        usual, self._progress = self._progress, progress
        try:
            if len(rows) < ENOUGH_ROWS:
                self._map(self._team(cell))
            self.regression(rows, repeats)
        finally:
            self._progress = usual

    def regression(self, rows: np.ndarray, repeats: np.ndarray) -> Regression:
        """On the bank's maps. The last is kept, since most cells see the same trials."""
        key = rows.tobytes() + repeats.tobytes()
        if self._last is None or self._last[0] != key:
            self._last = key, Regression(self._feature_maps.maps, rows, repeats, self._progress)
        return self._last[1]

    def start(self, cell: int) -> tuple[list[FeatureMap], Fit] | None:
        """The population's own metric, for a cell that has seen too few rows to have one. Else None."""
        if np.count_nonzero(self._sums.repeats[:, cell]) >= _LEAST_ROWS:
            return None
        if (lent := self._lent(self._team(cell))) is None:
            return None
        values = lent.reshape(len(lent), -1)
        axes = np.linalg.svd(values[:: len(values) // 1000 + 1], full_matrices=False)[2][:8]
        return [FeatureMap("population", values @ axes.T)], Fit(
            {0: np.eye(len(axes))[None]}, np.zeros((1, len(axes))), np.zeros(1), np.zeros(1)
        )

    def _team(self, cell: int) -> int:
        return crc32(self._names[cell].encode(errors="replace")) % _TEAMS

    @cached_property
    def _donors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's team, and the columns: (row, [bin,] column) predictions in units of their cell's spread."""
        seen = self._sums.repeats.sum(0)
        order = sorted(self._cells, key=lambda cell: (-seen[cell], crc32(self._names[cell].encode(errors="replace"))))
        general = self._feature_maps.general
        teams, columns = [], [np.empty((*general.values.shape[:-1], 0), general.values.dtype)]
        alike = (found for found in patterns(self._played, order[:DONORS], self._usable) if len(found[1]) >= 8)
        for (cells, rows, repeats), _ in zip(alike, range(_MOST_PATTERNS), strict=False):
            means = self._sums.means(rows, cells)
            fit = self.regression(rows, repeats).fit(means)
            self._progress(0.5, "Fitting")
            lent = lendable(fit.predict(self._feature_maps.maps), means, general.tied)
            teams += [self._team(cell) for cell in cells for _ in range(lent.shape[-1] // len(cells))]
            columns.append(lent.astype(general.values.dtype))
        return np.array(teams, int), np.concatenate(columns, -1)

    def _lent(self, team: int) -> np.ndarray | None:
        """What the other teams and an earlier experiment predict, at a total variance of 1."""
        teams, columns = (
            self._donors if len(self._cells) > 1 else (np.empty(0, int), self._feature_maps.general.values[..., :0])
        )
        lent = columns[..., teams != team]
        if self._earlier is not None:
            lent = np.concatenate([lent, (self._earlier - self._earlier.mean(0)).astype(lent.dtype)], -1)
        spread = float(np.sqrt(np.vdot(lent, lent) / np.prod(lent.shape[:-1])))
        return lent / spread if spread > 1e-3 else None

    def _map(self, team: int) -> FeatureMap | None:
        if team not in self._maps:
            lent = self._lent(team)
            parts = (
                ()
                if lent is None
                else (lent * _BORROWED**0.5, self._feature_maps.general.values * (1 - _BORROWED) ** 0.5)
            )
            self._maps[team] = FeatureMap("population", np.concatenate(parts, -1)) if parts else None
        return self._maps[team]


def lendable(predicted: np.ndarray, means: np.ndarray, tied: bool) -> np.ndarray:
    """From (cell, row, bin) predictions: (row, bin, cell) if `tied`, else (row, column) with two time courses a cell.

    They are divided by the spread of the cells' measured `means`, so a cell lends as much as was learned of it.
    """
    spread = np.sqrt(means.var(1).mean(1) if tied else means.var(1).sum(1))[:, None, None]
    predicted = (predicted - predicted.mean(1, keepdims=True)) / np.where(spread > 0, spread, np.inf)
    if tied:
        return predicted.transpose(1, 2, 0)
    return (predicted @ time_courses(predicted)[:, :, -2:]).swapaxes(0, 1).reshape(predicted.shape[1], -1)
