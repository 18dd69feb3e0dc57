"""What a cell borrows from the others (Kliper 2013, section 3.4): their tuning, and the own parts that they share."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple
from zlib import crc32

import numpy as np

from ...acquisition.progress import Progress, no_progress
from ..responses.cell import CellResponses
from ..responses.data import ResponseData
from ..responses.sums import patterns
from . import priors
from .feature_maps import FeatureMap
from .observed import Observed
from .regression import Fit, Regression, apply, time_courses
from .stimulus_basis import StimulusBasis

_TEAMS = 6
_MOST_PATTERNS = 8
LEAST_ROWS = 3
_MOST_REPEATS = 40
"""With more than this, a row's own trials leave other cells nothing to add."""


class _Donors(NamedTuple):
    """Cells that saw the same trials."""

    cells: list[int]
    rows: np.ndarray
    errors: np.ndarray
    """(cell, played, bin) those of their held-out predictions."""
    lent: np.ndarray
    """(row, [bin,] column)."""
    held_out_changes: np.ndarray
    """(played, [bin,] column) how that would change if a row had not been played."""


def fading(rows: int) -> float:
    """How far a cell that has seen so many rows borrows, from 0 to 1."""
    return float(np.clip(2 - 2 * rows / priors.ENOUGH_ROWS, 0, 1))


class Population:
    """Donors' predicted responses are one more map. A cell never borrows from its own team, so not from itself.

    `regression` gives the shared work for some rows and their repeats, and `responses` a cell's single trials.
    """

    def __init__(
        self,
        data: ResponseData,
        basis: StimulusBasis,
        regression: Callable[[np.ndarray, np.ndarray, Progress], Regression],
        responses: Callable[[int], CellResponses],
    ) -> None:
        self._data, self._basis, self._regression, self._responses = data, basis, regression, responses
        self._donors: list[_Donors] | None = None
        self._maps: dict[int, tuple[FeatureMap, float] | None] = {}
        self._patterns: dict[int, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def team(self, cell: int) -> int:
        return self._hash(cell) % _TEAMS

    def prepare(self, progress: Progress = no_progress) -> list[_Donors]:
        """Fit the donors, unless that is done."""
        if self._donors is None:
            sums, cells, feature_maps = self._data.sums, self._data.unit_positions(), self._basis.feature_maps
            seen, donors = sums.repeats.sum(0), []
            order = sorted(cells, key=lambda cell: (-seen[cell], self._hash(cell)))[: priors.DONORS * (len(cells) > 1)]
            groups = (group for group in patterns(sums.repeats, order) if len(group[1]) >= 8)
            for (alike, rows, repeats), _ in zip(groups, range(_MOST_PATTERNS), strict=False):
                means = sums.means(rows, alike)
                fit = self._regression(rows, repeats, progress).fit(means)
                progress(0.5, "Fitting")
                predicted = fit.predict(feature_maps.maps)
                lend = lending(predicted, means, feature_maps.general.tied)
                lent = lend(predicted - predicted.mean(1, keepdims=True)).astype(feature_maps.general.values.dtype)
                donors.append(_Donors(alike, rows, means - fit.held_out, lent, lend(fit.held_out - predicted[:, rows])))
            self._donors = donors
        return self._donors

    def borrowed(
        self, team: int, rows: np.ndarray, repeats: np.ndarray, roots: np.ndarray
    ) -> tuple[FeatureMap, Fit] | None:
        """The map that a team borrows, if anybody lends, and its fit to some cells' (cell, played, bin) `roots`.

        A row is held out of the donors' fits too, or their responses to it would flatter the held-out predictions.
        """
        if team not in self._maps:
            self._maps[team] = self._map(team)
        if (found := self._maps[team]) is None:
            return None
        feature_map, scale = found
        fit, first = Regression([feature_map], rows, repeats).fit(roots), 0
        for donors in self.prepare() if fit.weights else ():
            changes = donors.held_out_changes[..., self._lenders(donors, team)]
            _, mine, theirs = np.intersect1d(rows, donors.rows, assume_unique=True, return_indices=True)
            weights, first = fit.weights[0][:, first : first + changes.shape[-1]], first + changes.shape[-1]
            if changes.size:
                fit.held_out[:, mine] += apply(changes[theirs] * scale, weights)
        return feature_map, fit

    def start(self, cell: int) -> FeatureMap | None:
        """The population's own coordinates, for a cell that has seen too few rows to have any."""
        lent, spread = self._lent(self.team(cell))
        if not spread:
            return None
        values = lent.reshape(len(lent), -1) / spread
        axes = np.linalg.svd(values[:: len(values) // 1000 + 1], full_matrices=False)[2][:8]
        return FeatureMap("population", values @ axes.T)

    def shared_part(self, cell: int, observed: Observed, held_out: np.ndarray) -> np.ndarray | None:
        """(played, bin) what other cells' errors on the played rows foretell of this cell's.

        Cells that were recorded together share noise too. Single trials show how much, and that is taken off.
        """
        repeats, responses = observed.repeats, self._responses(cell)
        if not fading(len(repeats)) or not 1.5 <= repeats.mean() <= _MOST_REPEATS:
            return None
        if (found := self._error_patterns(self.team(cell))) is None or not np.array_equal(found[0], responses.trial):
            return None
        _, shapes, noises = found
        errors = (observed.roots - held_out).ravel()
        along = shapes @ errors / len(errors) - noises @ _trial_noise(responses) * _noise_scale(responses)
        along *= max(1 - 1.3 * errors.var() / len(errors) * len(along) / (along @ along + 1e-300), 0)  # James-Stein
        return (fading(len(repeats)) * along @ shapes).reshape(held_out.shape)

    def _error_patterns(self, team: int) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """The trials of the donors, the main patterns of other teams' held-out errors, and those patterns' noise."""
        if team not in self._patterns:
            if self._donor_errors is None:
                return None
            teams, trials, errors, noises = self._donor_errors
            errors, noises = errors[teams != team], noises[teams != team]
            values, vectors = np.linalg.eigh(errors @ errors.T / errors.shape[1])
            leading = np.flatnonzero(values > 1e-6)[::-1][: priors.SHARED_PARTS]
            axes = (vectors[:, leading] / np.sqrt(values[leading])).T
            self._patterns[team] = trials, axes @ errors, axes.astype(np.float32) @ noises
        return self._patterns[team]

    @cached_property
    def _donor_errors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray] | None:
        """Of the largest group of donors: teams, trials, (cell, played × bin) errors and single trials' noise."""
        if not (donors := self.prepare()):
            return None
        cells, rows, errors, _, _ = max(donors, key=lambda group: len(group.cells))
        if not np.array_equal(rows, (first := self._responses(cells[0])).rows):
            return None
        same = np.array([np.array_equal(self._responses(cell).trial, first.trial) for cell in cells])
        cells, errors, trials = np.array(cells)[same], errors.reshape(len(cells), -1)[same], first.trial
        spread = errors.std(1, keepdims=True) + 1e-30
        noises = np.array([_trial_noise(self._responses(cell)) for cell in cells], np.float32) / spread.astype(
            np.float32
        )
        return np.array([self.team(cell) for cell in cells]), trials, errors / spread, noises

    def _hash(self, cell: int) -> int:
        return crc32(self._data.units[cell].encode(errors="replace"))

    def _lenders(self, donors: _Donors, team: int) -> np.ndarray:
        """(column,) those of other teams."""
        others = np.array([self.team(cell) != team for cell in donors.cells])
        return np.repeat(others, donors.lent.shape[-1] // len(others))

    def _lent(self, team: int) -> tuple[np.ndarray, float]:
        """What the other teams and an earlier experiment predict, and its spread, which is 0 if that is nothing."""
        parts = [self._basis.feature_maps.general.values[..., :0]]
        parts += [donors.lent[..., self._lenders(donors, team)] for donors in self.prepare()]
        if (earlier := self._basis.design.earlier) is not None:
            parts.append((earlier - earlier.mean(0)).astype(parts[0].dtype))
        lent = np.concatenate(parts, -1)
        spread = float(np.sqrt(np.vdot(lent, lent) / np.prod(lent.shape[:-1])))
        return lent, spread if spread > 1e-3 else 0.0

    def _map(self, team: int) -> tuple[FeatureMap, float] | None:
        """With what the lent columns were multiplied by."""
        lent, spread = self._lent(team)
        return (FeatureMap("population", lent / spread), 1 / spread) if spread else None


def _trial_noise(responses: CellResponses) -> np.ndarray:
    """(presentation × bin,) each root's departure from its row's mean."""
    roots = responses.counts if (responses.counts < 0).any() else np.sqrt(responses.counts)
    return (roots - (responses.summed(roots) / responses.repeats[:, None])[responses.row]).ravel()


def _noise_scale(responses: CellResponses) -> float:
    """Turns a sum of products of `_trial_noise` into the mean covariance of two rows' means."""
    return float((1 / responses.repeats).mean() / ((responses.repeats - 1).sum() * responses.counts.shape[1]))


def lending(predicted: np.ndarray, means: np.ndarray, tied: bool) -> Callable[[np.ndarray], np.ndarray]:
    """What turns (cell, row, bin) into (row, bin, cell) if `tied`, else (row, column) with two time courses a cell.

    It divides by the spread of the cells' measured `means`, so a cell lends as much as was learned of it.
    """
    spread = np.sqrt(means.var(1).mean(1) if tied else means.var(1).sum(1))[:, None, None]
    spread = np.where(spread > 0, spread, np.inf)
    if tied:
        return lambda responses: (responses / spread).transpose(1, 2, 0)
    courses = time_courses(predicted - predicted.mean(1, keepdims=True))[:, :, -2:] / spread
    return lambda responses: (responses @ courses).swapaxes(0, 1).reshape(responses.shape[1], -1)
