"""Goals among sounds, images and other features, by the surrogates, which need no fit. Nothing here is rows × rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..model.base import ResponseModel
from ..model.priors import MISFIT
from ..model.regression import precision
from . import constants
from .history import Blend


class QuickGoals:
    """Each goal gives the best of the stimuli `choices` and the reason, as if those `waiting` had been played.

    A `blend` without weights is its cells' plain mean.
    """

    def __init__(self, model: ResponseModel, blend: Blend) -> None:
        self._basis, self._data, self._cells, sums = model.basis, model.data, list(blend.cells), model.data.sums
        self._who = model.data.units[self._cells[0]] if len(self._cells) == 1 else f"{len(self._cells)} cells"
        even = np.zeros(len(sums.signed), np.float32)
        even[slice(None) if len(self._cells) == len(even) else self._cells] = 1 / max(len(self._cells), 1)
        self._repeats = sums.repeats[:, self._cells[0]] if len(self._cells) == 1 else sums.repeats @ even
        self._weights = even.copy()
        if len(blend.weights) > 1:
            self._weights[self._cells] = blend.weights

    def map(self, choices: np.ndarray, waiting: Sequence[int], density: np.ndarray | None = None) -> tuple[int, str]:
        """Shrinks the mean variance of the predicted responses over all stimuli, favouring a high `density`."""
        repeats, surrogate = self._with(waiting), self._basis.variance_surrogate
        covariance = surrogate.covariance(repeats)
        worth = surrogate.variance_removed(covariance, repeats) / np.sqrt(1 + repeats)
        if len(self._cells) == 1 and self._repeats.any() and self._basis.feature_maps.general.tied:
            worth *= np.sqrt(self._level + 0.2 * self._level.mean() + 1e-30)  # empty bins teach a filter little
        worth = self._by_stimulus(worth) if density is None else self._by_stimulus(worth) * density**2
        chosen = int(choices[worth[choices].argmax()])
        shared = self._by_stimulus(surrogate.shared(covariance, self._data.sums.rows_of(chosen)), mean=True)
        least, shared[chosen] = 0.3 * shared[chosen], -np.inf
        if not (others := np.count_nonzero(shared > least)):
            return chosen, f"No other stimulus can tell what it does to {self._who}."
        nearest = self._data.stimuli.ids[shared.argmax()] + (f" and {others - 1} more" if others > 1 else "")
        return chosen, f"It also tells what {nearest} would do to {self._who}."

    def drive(self, choices: np.ndarray, waiting: Sequence[int]) -> tuple[int, str]:
        """An upper confidence bound on the response, from the features and from each stimulus's own trials."""
        if np.count_nonzero(self._repeats) < 2 or not np.ptp(self._means[self._repeats > 0].sum(1)):
            chosen, reason = self.map(choices, waiting)
            return chosen, f"No response stands out yet, so this maps instead. {reason}"
        surrogate = self._basis.response_surrogate
        covariance, weights = surrogate.covariance(self._repeats), precision(self._repeats)
        fitted = surrogate.predicted(covariance, self._repeats, self._means)
        residuals = (self._means.sum(1) - fitted) * (self._repeats > 0)
        noise = (weights @ residuals**2 + fitted[self._repeats > 0].var()) / (np.count_nonzero(weights) + 1)
        trusted = MISFIT * weights  # how far a stimulus's own trials outweigh what its features predict
        expected, doubt = fitted + trusted * residuals, 1 - MISFIT * precision(self._with(waiting))
        spread = np.sqrt(noise * (doubt**2 * surrogate.variance(covariance) + doubt * MISFIT))
        expected, spread = (self._by_stimulus(values, mean=True) for values in (expected, spread))
        chosen, best = (
            int(choices[hoped[choices].argmax()]) for hoped in (expected + constants.DARING * spread, expected)
        )
        if rank := int((expected[choices] > expected[chosen]).sum()):
            rival = self._data.stimuli.ids[best]
            return chosen, f"It ranks {rank + 1} of {len(choices)} for {self._who}, and may yet beat {rival}."
        return chosen, f"It is expected to drive {self._who} hardest of {len(choices)}."

    def boundary(
        self, choices: np.ndarray, waiting: Sequence[int], near: np.ndarray, above: np.ndarray
    ) -> tuple[int, str]:
        """Shrinks the variance of the rows `near` the border. `above` is each one's chance of lying above it."""
        repeats, surrogate = self._with(waiting), self._basis.variance_surrogate
        worth = surrogate.variance_removed(surrogate.covariance(repeats), repeats, near) * np.sqrt(near + 0.05)
        chosen = int(choices[self._by_stimulus(worth)[choices].argmax()])
        chance = self._by_stimulus(above, mean=True)[chosen]
        return chosen, f"It best settles the border of {self._who}, and has a {chance:.0%} chance of lying above it."

    @cached_property
    def _level(self) -> np.ndarray:
        response_surrogate = self._basis.response_surrogate
        return response_surrogate.predicted(
            response_surrogate.covariance(self._repeats), self._repeats, self._means
        ).clip(0)

    @cached_property
    def _signed(self) -> bool:
        return bool(self._data.sums.signed[self._cells].any())

    @cached_property
    def _means(self) -> np.ndarray:
        """(row, bin or 1) one cell's mean roots, or the root of a group's mean response."""
        sums, played = self._data.sums, np.maximum(self._repeats, 1e-6)[:, None]
        if len(self._cells) == 1 and not self._signed:
            return sums.roots[:, self._cells[0]] / played
        means = (sums.totals @ self._weights)[:, None] / played
        return means if self._signed else np.sqrt(means.clip(0))

    def _with(self, waiting: Sequence[int]) -> np.ndarray:
        if not waiting:
            return self._repeats
        more = np.bincount(waiting, minlength=len(self._data.stimuli))
        return self._repeats + more[self._data.rows.stimulus].astype(np.float32)

    def _by_stimulus(self, values: np.ndarray, mean: bool = False) -> np.ndarray:
        rows = self._data.rows
        if not rows.segmented:
            return values
        firsts = np.flatnonzero(np.diff(rows.stimulus, prepend=-1))
        return (np.add.reduceat(values, firsts).T / (np.bincount(rows.stimulus) if mean else 1)).T
