"""Making plans over parameters from the leading trials: whom they serve, by which fit, and with which candidates.

This is all the slow work of such guidance. It reads only what it is given, so it may run on a thread of its own.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil

import numpy as np

from ...acquisition.trials import Trial
from ..model.parametric import Tuning, fit_tuning, hopeful_tuning
from ..model.parametric.inference import GOLDEN
from ..model.stimulus_basis import StimulusBasis
from ..settings import Settings
from . import constants
from .domain import Domain, distinct, keys_of
from .groups import Turns, fair_blend, focus, tuned_cells
from .history import Blend, History
from .plans import PLANS, Candidates, MatchPlan, Plan, PosteriorPlan, SpreadPlan, Subject, drawn, positions_of
from .screening import Banks, Screen, screen


@dataclass(frozen=True)
class Aim:
    """What is asked of guidance. Cells and the reference are positions, and the level is a trial's total."""

    goal: str
    cells: tuple[int, ...]
    level: float | None = None
    reference: int | None = None
    in_turn: bool = False


@dataclass(frozen=True, eq=False)
class Known:
    """The experiment as far as a plan may know it."""

    history: History
    points: np.ndarray
    """(stimulus, parameter) shares."""
    trials: Sequence[Trial]
    """Those of the `history`."""
    basis: StimulusBasis
    units: tuple[str, ...]
    settings: Settings
    usable: tuple[frozenset[int], object]
    """The excluded trials, and whatever else decides which trials count."""

    @property
    def stimuli(self) -> tuple[str, ...]:
        return self.basis.stimuli.ids

    @property
    def window_s(self) -> float | None:
        """None for amplitudes."""
        return None if self.basis.bin_edges_s is None else float(np.ptp(self.basis.bin_edges_s))


def checkpoints(trials: int, opening: int = constants.OPENING) -> tuple[int, int]:
    """How many of so many trials the Mahalanobis matrices are learned from, and how many the plan is made from."""
    if trials < opening:
        return 0, 0
    refit = opening
    while (following := ceil(refit * constants.REFIT_GROWTH)) <= trials:
        refit = following
    length = following - refit
    plans = max(round(length / max(constants.PLAN_TRIALS, refit / constants.PLAN_SHARE * (refit > 200))), 1)
    return refit, trials - (trials - refit) % ceil(length / plans)


class Planner:
    """Keeps the fits of the latest checkpoint. But for cells taken in turn, a plan depends only on the arguments."""

    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self._basis: tuple[int, object] = 0, None
        self._fits: dict[tuple[int, ...], Tuning] = {}
        self._screens: dict[tuple[int, ...], Screen] = {}
        self._densities: dict[tuple[int, ...], tuple[np.ndarray, np.ndarray]] = {}
        self._turns: dict[Aim, Turns] = {}

    def plan(self, aim: Aim, known: Known) -> Plan:
        if (basis := (checkpoints(len(known.history))[0], known.usable)) != self._basis:
            self._basis, self._fits, self._screens, self._densities = basis, {}, {}, {}
        if not aim.cells or known.history.usable.sum() < constants.OPENING // 2:
            return self.spread(known)
        if aim.goal == "iso":
            return self._matching(aim, known)
        if len(aim.cells) == 1:
            return self._aimed_or_searching(aim, Blend(aim.cells), known)
        found, trials = self._screen(aim, known), len(known.history)
        plan = self._in_turn(aim, known, found) if aim.in_turn else self._together(aim, known, found)
        settled = aim.goal != "drive" and isinstance(plan, PosteriorPlan) and plan.doubt() < constants.SETTLED[aim.goal]
        unfound = settled and self.domain.space and (found.tuned[known.history.present(aim.cells)] < 0.5).any()
        return self.spread(known) if unfound and trials * GOLDEN % 1 < 0.5 else plan

    def _together(self, aim: Aim, known: Known, found: Screen) -> Plan:
        trials = len(known.history)
        if aim.goal == "drive":
            if trials * GOLDEN % 1 < constants.SEARCH_TRIALS / trials:
                return self.spread(known)
            return self._aimed_or_searching(
                aim, fair_blend(aim.cells, found, known.history.totals[known.history.usable]), known
            )
        (chosen, rng), shares = focus(found, trials, self.domain.seed), found.learnable / found.learnable.sum()
        crowded = aim.goal == "map" and rng.random() > (constants.FEW_CELLS * (shares @ shares)) ** 2
        if crowded or found.tuned[chosen] < 0.5:
            return self.spread(known, *self._density(aim, found))
        return self._aimed_or_searching(aim, Blend((aim.cells[chosen],)), known)

    def unfitted(self, known: Known) -> Plan:
        return self.spread(known)

    def spread(
        self, known: Known, density: np.ndarray | None = None, answering: np.ndarray | None = None
    ) -> SpreadPlan:
        """The plan that needs no fit."""
        domain = self.domain
        candidates = (
            Candidates(domain.keys, domain.points) if domain.space else Candidates(np.arange(len(domain.points)))
        )
        density = np.ones(len(domain.points)) if density is None else density
        return SpreadPlan(candidates, self._plays(candidates, known), density, answering)

    def _plays(self, candidates: Candidates, known: Known) -> np.ndarray:
        rows = known.history.rows
        keys = keys_of(known.points[rows]) if self.domain.space else rows
        return np.bincount(positions_of(keys, candidates.keys), minlength=len(candidates.keys))

    def _tuning(self, blend: Blend, known: Known) -> Tuning:
        """With the matrix of the last checkpoint, and all the trials."""
        history, refit, parameters = known.history, self._basis[0], self.domain.parameters
        key = blend.cells if len(blend.cells) == 1 else (*blend.cells, len(history))
        if key not in self._fits:
            trials = history.first(refit) if len(key) == 1 else history
            self._fits[key] = fit_tuning(parameters, *trials.sums(blend, known.points))
        if len(history) == refit or len(key) > 1:
            return self._fits[key]
        sums, kind = history.sums(blend, known.points)
        unchanged = (kind == "signed") == self._fits[key].noise.signed
        return fit_tuning(parameters, sums, kind, like=self._fits[key] if unchanged else None)

    def _aimed_or_searching(self, aim: Aim, blend: Blend, known: Known) -> Plan:
        """Until a response stands out, the learned matrix says only that all is alike, and is no guide to searching."""
        tuning = self._tuning(blend, known)
        if stands_out(tuning):
            return self._aimed(aim, blend, tuning, known)
        usual = np.median(tuning.observed.means) if len(tuning.played) else 0.0
        lively = tuning.noise.signed or usual**2 > constants.LIVELY * tuning.noise.variance(np.array(usual))
        if not len(tuning.played) or (lively and aim.goal != "drive"):
            return self.spread(known)
        hoped = hopeful_tuning(self.domain.parameters, *known.history.sums(blend, known.points))
        searching = aim.goal == "drive" and (lively or not self.domain.space)
        return self._aimed(aim if searching else Aim("search", aim.cells), blend, tuning if lively else hoped, known)

    def _aimed(self, aim: Aim, blend: Blend, tuning: Tuning, known: Known) -> PosteriorPlan:
        domain, kind = self.domain, PLANS[aim.goal]
        rng, link = np.random.default_rng([domain.seed, len(known.history), 3]), tuning.hyper.link
        surveyed, best = domain.surveyed(rng), tuning.played[np.argsort(-tuning.solution.marginal.mean)[:8]]
        if domain.space:
            latent = tuning.smooth(domain.points[surveyed], np.float32)
        else:
            surveyed = np.union1d(surveyed, best)
            latent = tuning.latent(domain.points[surveyed], surveyed)
        level = float(link(np.array([latent.mean.min(), latent.mean.max()])).mean()) if aim.level is None else aim.level
        importance = kind.importance(latent, link, level)
        moved = int(constants.CANDIDATES * (0.65 if aim.goal == "drive" else constants.NEARBY_SHARE)) * bool(
            domain.space
        )
        chosen, areas = drawn(importance, constants.CANDIDATES - moved, rng)
        points = domain.points[surveyed[chosen]]
        if domain.space:
            promising = points[np.argsort(-importance[chosen])[: 8 if aim.goal == "drive" else 40]]
            kept = known.points[best[: 8 * (aim.goal == "drive")]]
            kept = kept[np.isfinite(kept).all(1)]
            starts = rng.choice(np.vstack([promising, kept, kept]), moved)
            steps = rng.standard_normal(starts.shape) * rng.uniform(0.3, 1.5, (moved, 1))
            nearby = starts + steps * constants.NEARBY_LENGTHS * np.minimum(tuning.hyper.kernel.lengths, 0.8)
            points = distinct(np.vstack([points, domain.space.playable(np.vstack([kept, nearby]))]))
            candidates, areas = Candidates(keys_of(points), points), np.pad(areas, (0, len(points) - len(areas)))
            (mean, covariance), unshared = tuning.joint(points, np.float32), tuning.hyper.own_variance
        else:
            candidates = Candidates(surveyed[chosen])
            (mean, covariance), unshared = tuning.joint(points, np.float32, candidates.keys), 0.0
        return kind(candidates, areas, mean, covariance, link, tuning.noise, unshared, subject_of(blend, known), level)

    def _matching(self, aim: Aim, known: Known) -> Plan:
        """Distances are between the roots of the mean responses, with the variances of both ends."""
        domain, reference = self.domain, aim.reference or 0
        cells = aim.cells if len(aim.cells) == 1 else tuned_cells(aim.cells, self._screen(aim, known))
        tunings = [self._tuning(Blend((cell,)), known) for cell in cells[: constants.MOST_MATCHED]]
        if not any(map(stands_out, tunings)):
            return self.spread(known)
        points = distinct(np.vstack([known.points[reference], domain.points[: 2 * constants.SURVEYED]]))
        rows, learned = np.r_[reference, np.full(len(points) - 1, -1)], np.zeros(len(points))
        for tuning in tunings:
            mean, variance = tuning.as_fitted(points, rows)
            if not tuning.noise.signed:
                mean, variance = np.sqrt(mean), variance / (4 * mean + 2 * np.sqrt(variance))
            learned += (mean - mean[0]) ** 2 + variance + variance[0]
        places = tunings[0].hyper.kernel.encoder(points).places
        physical, candidates = ((places - places[0]) ** 2).sum(1), Candidates(keys_of(points), points)
        who = known.units[cells[0]] if len(aim.cells) == 1 else f"{len(tunings)} tuned cells"
        shares = learned / learned.mean(), physical / physical.mean()
        return MatchPlan(candidates, self._plays(candidates, known), *shares, 0, who, known.stimuli[reference])

    def _in_turn(self, aim: Aim, known: Known, found: Screen) -> Plan:
        turns = self._turns.setdefault(aim, Turns(constants.LONGEST_TURN * len(self.domain.parameters)))
        if (cell := turns.cell(tuned_cells(aim.cells, found), len(known.history))) is None:
            return self.spread(known)
        if not stands_out(tuning := self._tuning(Blend((cell,)), known)):
            turns.review(aim.goal, 0.0, len(known.history))  # its own fit does not bear the screen out
            return self.spread(known)
        plan = self._aimed(aim, Blend((cell,)), tuning, known)
        turns.review(aim.goal, plan.doubt(), len(known.history))
        return plan

    @cached_property
    def _banks(self) -> Banks:
        return Banks(self.domain)

    def _screen(self, aim: Aim, known: Known) -> Screen:
        if aim.cells not in self._screens:
            history = known.history.first(self._basis[0])
            points = known.points[history.rows]
            used = history.usable & (np.isfinite(points).any(1) | ~history.usable.any())
            used = used if used.sum() > 2 else np.ones(len(used), bool)
            responses = np.where(history.usable[:, None], history.totals[:, aim.cells], np.nan)[used]
            self._screens[aim.cells] = screen(self._banks(points[used]), responses, min(len(responses) // 40, 4))
        return self._screens[aim.cells].among(known.history.present(aim.cells))

    def _density(self, aim: Aim, found: Screen) -> tuple[np.ndarray, np.ndarray]:
        """Where the cells that can be learned depart from their usual response, and how many of them do."""
        if aim.cells not in self._densities:
            cells = np.argsort(-found.learnable)[:256]
            banks = zip(self._banks.of_domain, found.weights, strict=True)
            maps = np.sum([bank @ weights[:, cells].astype(np.float32) for bank, weights in banks], 0)
            maps -= np.median(maps[: constants.SURVEYED] if self.domain.space else maps, 0)
            maps = (maps * np.sign((maps**3).sum(0))).clip(0) ** 2  # a suppressed cell departs downwards
            maps /= maps.mean(0) + 1e-30
            sure = found.tuned[cells] ** 2
            importance = maps @ (found.learnable[cells] * sure) / found.learnable.sum()
            importance += 1 - importance.mean() + constants.EVEN_SHARE
            density = importance**constants.DENSITY_POWER
            self._densities[aim.cells] = density / density.mean(), (maps > 2) @ (found.tuned[cells] > 0.5).astype(float)
        return self._densities[aim.cells]


def stands_out(tuning: Tuning) -> bool:
    return tuning.evidence > constants.FOUND_EVIDENCE


def subject_of(blend: Blend, known: Known) -> Subject:
    who = known.units[blend.cells[0]] if len(blend.cells) == 1 else f"{len(blend.cells)} cells"
    return Subject(blend, who, 1 / (known.window_s or 1), " spikes/s" if known.window_s else "")
