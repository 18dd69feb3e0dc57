"""What each goal of guidance is worth for each stimulus. Nothing here is rows × rows."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..geometry.directions import LEAST_EVIDENCE
from ..geometry.partitions import threshold
from ..model.base import ResponseModel
from ..model.metric import Metric
from ..model.priors import MISFIT
from ..model.regression import precision
from ..model.surrogate import Surrogate
from .planning import Aim

MOST_SOLVED = 12
"""Goals that need whole metrics solve at most this many of a group's cells."""
_DARING = 1.5
"""How many standard deviations above its mean `drive` hopes a response to be."""


class MapGoal:
    """Shrink the mean variance of the predicted responses over all stimuli."""

    def __init__(self, model: ResponseModel, aim: Aim) -> None:
        self._model, self._data, self._aim, self._cells = model, model.data, aim, list(aim.cells)
        self._who = model.data.units[self._cells[0]] if len(self._cells) == 1 else "the cells"
        self._weights = np.zeros(len(model.data.sums.signed), np.float32)
        self._weights[self._cells] = 1 / max(len(self._cells), 1)
        sums = model.data.sums
        self._repeats = sums.repeats[:, self._cells[0]] if len(self._cells) == 1 else sums.repeats @ self._weights

    def best(self, choices: np.ndarray, waiting: Sequence[int]) -> tuple[int, str]:
        return self.emphasised(choices, waiting, 1.0)

    def emphasised(self, choices: np.ndarray, waiting: Sequence[int], density: np.ndarray | float) -> tuple[int, str]:
        """The best of the stimuli `choices` and the reason, given that those `waiting` will have been played."""
        repeats, variance_surrogate = self._with(waiting), self._model.basis.variance_surrogate
        worth = variance_surrogate.variance_removed(variance_surrogate.covariance(repeats), repeats) / np.sqrt(
            1 + repeats
        )
        if len(self._cells) == 1 and self._repeats.any() and self._model.basis.feature_maps.general.tied:
            worth *= np.sqrt(self._level + 0.2 * self._level.mean() + 1e-30)  # empty bins teach a filter little
        worth = (self._by_stimulus(worth) * density**2)[choices]
        chosen = int(choices[worth.argmax()])
        times = float(worth.max() / max(worth.mean(), 1e-30))
        lead = f"{times:.1f}× the average" if times > 1.05 else "as much as any"
        return chosen, f"Teaches {lead} about {self._who}."

    @cached_property
    def _level(self) -> np.ndarray:
        response_surrogate = self._model.basis.response_surrogate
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


class DriveGoal(MapGoal):
    """An upper confidence bound on the response, from the features and from each stimulus's own trials."""

    def best(self, choices: np.ndarray, waiting: Sequence[int]) -> tuple[int, str]:
        if np.count_nonzero(self._repeats) < 2 or not np.ptp(self._means[self._repeats > 0].sum(1)):
            return _meanwhile("No response stands out yet", super().best(choices, waiting))
        response_surrogate: Surrogate = self._model.basis.response_surrogate
        covariance, weights = response_surrogate.covariance(self._repeats), precision(self._repeats)
        fitted = response_surrogate.predicted(covariance, self._repeats, self._means)
        residuals = (self._means.sum(1) - fitted) * (self._repeats > 0)
        noise = (weights @ residuals**2 + fitted[self._repeats > 0].var()) / (np.count_nonzero(weights) + 1)
        trusted = MISFIT * weights  # how far a stimulus's own trials outweigh what its features predict
        expected, doubt = fitted + trusted * residuals, 1 - MISFIT * precision(self._with(waiting))
        spread = np.sqrt(noise * (doubt**2 * response_surrogate.variance(covariance) + doubt * MISFIT))
        expected, spread = (self._by_stimulus(values, mean=True) for values in (expected, spread))
        chosen = int(choices[(expected + _DARING * spread)[choices].argmax()])
        rank = int((expected[choices] > expected[chosen]).sum())
        why = f"Expected to drive {self._who} hardest."
        if rank:
            why = f"May drive {self._who} hardest; now ranks {rank + 1} of {len(choices)}."
        return chosen, f"{why}"


class _MetricGoal(MapGoal):
    """A goal that works on the learned metric itself, once there is one."""

    @cached_property
    def _metrics(self) -> list[Metric]:
        cells = self._cells[:: len(self._cells) // MOST_SOLVED + 1]
        return self._model.metrics(cells)

    @property
    def _tuned(self) -> bool:
        return any(metric.posterior.evidence > LEAST_EVIDENCE for metric in self._metrics)


class BoundaryGoal(_MetricGoal):
    """Shrink the variance of the stimuli that lie near the border between high and low responses."""

    def best(self, choices: np.ndarray, waiting: Sequence[int]) -> tuple[int, str]:
        if not self._tuned:
            return _meanwhile("There is no border yet", super().best(choices, waiting))
        level = np.mean([metric.posterior.mean for metric in self._metrics], 0)
        border = threshold(level) if self._aim.level is None else self._aim.level
        repeats, variance_surrogate = self._with(waiting), self._model.basis.variance_surrogate
        near = np.exp(-0.5 * (((level - border) / (0.5 * level.std())) ** 2).clip(0, 50))
        worth = variance_surrogate.variance_removed(variance_surrogate.covariance(repeats), repeats, near) * np.sqrt(
            near + 0.05
        )
        chosen = int(choices[self._by_stimulus(worth)[choices].argmax()])
        why = f"Best settles the border between high and low for {self._who}."
        return chosen, f"{why}"


class IsoGoal(_MetricGoal):
    """Test stimuli that the metric puts near a reference, although they are physically far from it."""

    def best(self, choices: np.ndarray, waiting: Sequence[int]) -> tuple[int, str]:
        reference, model = self._aim.reference or 0, self._model
        name, repeats = model.data.stimuli.ids[reference], self._by_stimulus(self._with(waiting), mean=True)
        if not self._tuned:
            return _meanwhile(f"No match to {name} can be predicted yet", super().best(choices, waiting))
        if reference in choices and (repeats[reference] < min(1 + repeats.max(), 5) or len(choices) == 1):
            return reference, "It is the reference, which its matches are compared with."
        points = np.hstack([metric.coordinates for metric in self._metrics]), model.basis.spaces[0].scores
        learned, physical = (
            ((p := self._by_stimulus(places, True)) - p[reference]) ** 2 @ np.ones(places.shape[1]) for places in points
        )
        learned, physical = learned / max(learned.mean(), 1e-300), physical / max(physical.mean(), 1e-300)
        tolerance = max(float(np.quantile(learned, 0.05)), 0.01)
        choices = choices[choices != reference]
        chosen = int(choices[(np.log(physical / (1 + repeats) + 1e-9) / 2 - learned / tolerance / 2)[choices].argmax()])
        return chosen, (
            f"For {self._who} it should be {learned[chosen] ** 0.5:.0%} as far from {name} "
            f"as a typical stimulus is, while physically it is {physical[chosen] ** 0.5:.0%} as far."
        )


def _meanwhile(why: str, choice: tuple[int, str]) -> tuple[int, str]:
    return choice[0], f"{why}, so this maps instead. {choice[1]}"


GOALS: dict[str, type[MapGoal]] = {"map": MapGoal, "drive": DriveGoal, "boundary": BoundaryGoal, "iso": IsoGoal}
