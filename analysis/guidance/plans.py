"""Plans: a few hundred candidates with what a trial of each is worth, kept up to date between fits at a fixed cost."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from ..model.parametric import Noise
from ..model.parametric.likelihood import Link, Normal, Observed, Tilted
from . import constants
from .history import Blend


@dataclass(frozen=True, eq=False)
class Candidates:
    keys: np.ndarray
    """(candidate,) in a list their positions, and in a space `keys_of` their points."""
    points: np.ndarray | None = None
    """(candidate, parameter) in a space."""


class Plan(ABC):
    """Candidates are given by their positions. Methods that take in a trial give a new plan."""

    candidates: Candidates

    def told(self, key: float, totals: np.ndarray | None = None) -> Self:
        """`after` a trial of the candidate with this key. Any other trial waits for the next plan."""
        found = np.flatnonzero(self.candidates.keys == key)
        return self.after(int(found[0]), totals) if len(found) else self

    @abstractmethod
    def worth(self) -> np.ndarray:
        """(candidate,) what a trial of each is worth now."""

    @abstractmethod
    def after(self, candidate: int, totals: np.ndarray | None) -> Self:
        """After a trial with these (unit,) responses, or whose responses are not known."""

    @abstractmethod
    def reason(self, candidate: int) -> str:
        """Why it would be played."""


class CountingPlan(Plan):
    """One that does not look at responses, but only counts how often each candidate was played."""

    plays: np.ndarray

    def after(self, candidate: int, totals: np.ndarray | None) -> Self:
        plan = copy(self)
        plan.plays = self.plays + (np.arange(len(self.plays)) == candidate)
        return plan


@dataclass(eq=False)
class SpreadPlan(CountingPlan):
    """Plays an evenly spread sequence, taking each region's points at a pace in proportion to its `density`.

    Whatever the density was earlier, the points played by any time are then spread evenly at the present one.
    """

    candidates: Candidates
    plays: np.ndarray
    density: np.ndarray
    """(candidate,) with a mean of 1."""
    answering: np.ndarray | None = None
    """(candidate,) how many cells that are worth mapping should answer it."""

    def worth(self) -> np.ndarray:
        return self.density / (1 + np.arange(len(self.plays)) + len(self.plays) * self.plays)

    def reason(self, candidate: int) -> str:
        if self.answering is None or not (count := round(float(self.answering[candidate]))):
            return "Fills a gap among the stimuli played so far."
        return f"Fills a gap where {count} of the cells being mapped should answer."


@dataclass(eq=False)
class MatchPlan(CountingPlan):
    """Plays what the cells should treat like a reference, although it is physically far from it."""

    candidates: Candidates
    plays: np.ndarray
    learned: np.ndarray
    physical: np.ndarray
    """Both (candidate,) squared distances from the reference, as shares of their means over all stimuli."""
    reference: int
    """Its position among the candidates."""
    who: str
    name: str

    def worth(self) -> np.ndarray:
        others = np.delete(self.learned, self.reference)  # doubt about the reference itself adds to all of these
        tolerance = np.clip(np.quantile(others, 0.1) - others.min(), *constants.MATCH_TOLERANCE)
        worth = (np.log(self.physical / (1 + self.plays) + 1e-9) - self.learned / tolerance) / 2
        worth[self.reference] = np.inf if self.plays[self.reference] < min(1 + self.plays.max(), 5) else -1e9
        return worth

    def reason(self, candidate: int) -> str:
        if candidate == self.reference:
            return "It is the reference, which its matches are compared with."
        return (
            f"For {self.who} it should be {self.learned[candidate] ** 0.5:.0%} as far from {self.name} as a typical "
            f"stimulus is, while physically it is {self.physical[candidate] ** 0.5:.0%} as far."
        )


class Belief(NamedTuple):
    """A candidate's expected total in a trial, with its 95% interval."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Subject:
    """Whose posterior a plan holds, and how to speak of it."""

    blend: Blend
    who: str
    per_total: float
    """What turns a trial's total into the units of `Experiment.predict`."""
    unit: str

    def amount(self, total: float) -> str:
        shown = total * self.per_total
        if len(self.blend.cells) > 1:
            return f"{total:.2f}"
        return f"{shown:.3g}" if abs(shown) < 1000 else f"{shown:.0f}"

    def forecast(self, belief: Belief) -> str:
        """The start of a reason."""
        if len(self.blend.cells) > 1:
            return f"It should give {self.who} {self.amount(belief.mean)} times their mean response so far"
        return f"It should give {self.who} {self.amount(belief.low)} to {self.amount(belief.high)}{self.unit}"

    def against_best(self, belief: Belief, best: float) -> str:
        if belief.mean >= best:
            return f"{self.forecast(belief)}: the best so far."
        relation = "and may beat" if belief.high > best else "short of"
        return f"{self.forecast(belief)}, {relation} the best so far, {self.amount(best)}."

    def against_level(self, belief: Belief, level: float, above: np.ndarray, candidate: int) -> str:
        """`above` is each candidate's chance of lying above it."""
        forecast, border = self.forecast(belief), self.amount(level)
        if (crossing := min(above.max(), 1 - above.min())) < 0.5:
            state = "seems out of the cell's reach" if crossing < 0.1 else "has not been reached yet"
            return f"{forecast}. The level of {border} {state}, so this tries the nearest."
        if not 0.01 < above[candidate] < 0.99:
            return f"{forecast}, and shows whether others near it cross the border at {border}."
        return f"{forecast}, and is {above[candidate]:.0%} likely to lie above the border at {border}."


class PosteriorPlan(Plan):
    """The joint posterior of the candidates' latent values. Each trial updates it by assumed density filtering.

    `areas` (candidate,) are the shares of all stimuli that each stands for. `unshared` is the latent variance of a
    trial that tells nothing about any candidate.
    """

    def __init__(
        self,
        candidates: Candidates,
        areas: np.ndarray,
        mean: np.ndarray,
        covariance: np.ndarray,
        link: Link,
        noise: Noise,
        unshared: float,
        subject: Subject,
        level: float,
    ) -> None:
        self.candidates, self._areas, self._subject, self._level = candidates, areas, subject, level
        self._link, self._noise, self._unshared = link, noise, unshared
        self._set(mean, covariance)

    @classmethod
    @abstractmethod
    def importance(cls, latent: Normal, link: Link, level: float) -> np.ndarray:
        """(point,) how much it matters to the goal, for choosing candidates."""

    @abstractmethod
    def doubt(self) -> float:
        """The share of what the goal seeks that is still unknown."""

    def _set(self, mean: np.ndarray, covariance: np.ndarray) -> None:
        self._covariance, self._latent = covariance, Normal(mean, np.maximum(covariance.diagonal(), 1e-6, dtype=float))
        self._mean, self._variance, self._slope = self._link.moments(mean, self._latent.variance + self._unshared)
        noise = self._noise
        self._spread = self._variance * (1 + noise.gain * (not noise.signed)) + noise.variance(self._mean)

    def after(self, candidate: int, totals: np.ndarray | None) -> Self:
        prior = Normal(self._latent.mean[[candidate]], self._latent.variance[[candidate]] + self._unshared)
        value = np.full(1, np.nan) if totals is None else self._subject.blend.of(totals[None])
        if np.isfinite(value[0]):
            value = value if self._noise.signed else value.clip(0)
            sites = Tilted(
                Observed(value, *np.array([[1.0], [1.0], [0.0]])), self._link, self._noise, prior, prior
            ).sites()
            gain, surprise = 1 / (prior.variance[0] + 1 / sites.precision[0]), sites.values[0] - prior.mean[0]
        else:
            gain, surprise = self._slope[candidate] ** 2 / self._spread[candidate], 0.0
        plan, shared = copy(self), self._covariance[candidate]
        covariance = np.multiply.outer(shared * np.float32(-gain), shared)
        covariance += self._covariance
        plan._set(self._latent.mean + shared * (gain * surprise), covariance)
        return plan

    def _removed(self, weights: np.ndarray) -> np.ndarray:
        """(candidate,) how far a trial lowers the weighted sum of the latent variances."""
        weights = (weights / weights.max()).astype(np.float32)
        removed = weights @ np.square(self._covariance) * (self._slope**2 / self._spread)
        return removed / (weights @ self._latent.variance)

    def _belief(self, candidate: int) -> Belief:
        reach = 1.96 * np.sqrt(self._latent.variance[candidate] + self._unshared)
        ends = self._link(self._latent.mean[candidate] + np.array([-reach, reach]))
        return Belief(self._mean[candidate], *ends)


class MapPlan(PosteriorPlan):
    """Shrinks the variance of the response, averaged over all stimuli. In a list it is that of the response's root,
    the scale on which its distances are taken."""

    @classmethod
    def importance(cls, latent: Normal, link: Link, level: float) -> np.ndarray:
        mean, _, slope = link.moments(*latent)
        return cls._weights(mean, slope, np.ones(len(mean))) * latent.variance

    @staticmethod
    def _weights(mean: np.ndarray, slope: np.ndarray, areas: np.ndarray) -> np.ndarray:
        """What latent variance costs. Below the median it counts for more, since the link understates a dip's edges."""
        order = np.argsort(mean)
        median = order[np.cumsum(areas[order]).searchsorted(areas.sum() / 2)]
        apart = mean - mean[median]
        dip = np.minimum(apart, 0) ** 2 / (np.average(apart**2, weights=areas) + 1e-300)
        return areas * np.where(dip > constants.LEAST_DIP, slope[median], slope) ** 2 * (1 + dip)

    def worth(self) -> np.ndarray:
        rooted = self.candidates.points is None and not self._noise.signed
        return self._removed(
            self._weights(self._mean, self._slope, self._areas) / (self._mean if rooted else 1) + 1e-30
        )

    def doubt(self) -> float:
        areas = self._areas / self._areas.sum()
        unknown = areas @ self._variance
        return float(unknown / (unknown + areas @ (self._mean - areas @ self._mean) ** 2 + 1e-300))

    def reason(self, candidate: int) -> str:
        forecast = self._subject.forecast(self._belief(candidate))
        return f"{forecast}. About {self.doubt():.0%} of that map is still in doubt."


class SearchPlan(MapPlan):
    """Maps the cell that is hoped for. Its forecasts are not the real cell's, so it states none."""

    def reason(self, candidate: int) -> str:
        return f"No tuning of {self._subject.who} stands out yet, so this looks for a strong response."


class BoundaryPlan(PosteriorPlan):
    """Shrinks the variance where the response may lie on either side of a level."""

    @classmethod
    def importance(cls, latent: Normal, link: Link, level: float) -> np.ndarray:
        within_reach = min(link.inverse(level), (latent.mean + np.sqrt(latent.variance)).max())
        logs = -0.5 * (latent.mean - within_reach) ** 2 / latent.variance
        return np.exp(np.maximum(logs - logs.max(), -30)) * np.sqrt(latent.variance)

    def worth(self) -> np.ndarray:
        importance = self.importance(self._latent, self._link, self._level)
        return self._removed(self._areas * importance / self._latent.variance + 1e-30)

    @property
    def _above(self) -> np.ndarray:
        if self._level <= self._link.lowest:
            return np.ones(len(self._areas))
        return scipy.special.ndtr(
            (self._latent.mean - self._link.inverse(self._level)) / np.sqrt(self._latent.variance)
        )

    def doubt(self) -> float:
        above, areas = self._above, self._areas
        smaller_side = min(areas @ above, areas @ (1 - above))
        return float(areas @ np.minimum(above, 1 - above) / max(smaller_side, constants.LEAST_AREA))

    def reason(self, candidate: int) -> str:
        return self._subject.against_level(self._belief(candidate), self._level, self._above, candidate)


class DrivePlan(PosteriorPlan):
    """The knowledge gradient: plays what may most raise the best expected response, and then that best itself."""

    @classmethod
    def importance(cls, latent: Normal, link: Link, level: float) -> np.ndarray:
        hoped = latent.mean + constants.DARING * np.sqrt(latent.variance)
        return (1.0 + np.argsort(np.argsort(-hoped))) ** -2

    def worth(self) -> np.ndarray:
        mean, spread = self._mean, np.sqrt(self._variance)
        rivals = np.r_[np.argsort(-(mean + spread))[:63], mean.argmax()]
        moved = self._covariance[rivals] * (constants.SURPRISE * self._slope[rivals, None]).astype(np.float32)
        moved *= (self._slope / np.sqrt(self._spread)).astype(np.float32)
        behind = (mean[rivals, None] - mean.max()).astype(np.float32)
        return (behind + moved).max(0) + (behind - moved).max(0) + constants.GREED * mean

    def doubt(self) -> float:
        best, variance = int(self._mean.argmax()), self._latent.variance
        apart = np.sqrt((variance + variance[best] - 2 * self._covariance[best]).clip(0))
        height = self._mean[best] - max(self._link.lowest, self._mean.min())
        return float(
            np.clip((self._link(self._latent.mean + apart).max() - self._mean[best]) / (height + 1e-300), 0, 1)
        )

    def reason(self, candidate: int) -> str:
        return self._subject.against_best(self._belief(candidate), self._mean.max())


PLANS: dict[str, type[PosteriorPlan]] = {
    "map": MapPlan,
    "search": SearchPlan,
    "drive": DrivePlan,
    "boundary": BoundaryPlan,
}


def drawn(importance: np.ndarray, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """About `count` distinct positions by systematic sampling, with the share of all that each stands for."""
    if len(importance) <= count:
        return np.arange(len(importance)), np.full(len(importance), 1 / len(importance))
    chances = (importance / max(importance.max(), 1e-300)) ** constants.FLATTENING + 1e-6
    for _ in range(6):
        chances = np.minimum(chances * count / chances.sum(), 1)
    chosen = np.flatnonzero(np.diff(np.floor(np.r_[0, np.cumsum(chances)] + rng.random())))
    return chosen, 1 / (len(importance) * chances[chosen])


def positions_of(keys: Sequence[float] | np.ndarray, among: np.ndarray) -> np.ndarray:
    """Those in `among` of the `keys` that it holds."""
    order = np.argsort(among)
    found = order[among.searchsorted(keys, sorter=order).clip(0, len(among) - 1)]
    return found[among[found] == keys]
