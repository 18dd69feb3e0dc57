"""Choosing a test's reference, matches and controls from the cells' model, and saying how long it will take."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from numbers import Integral, Real

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.iso_plans import IsoPlan
from ...acquisition.stimuli import BLANK
from ..geometry.matches import expected_distances
from ..model.base import ResponseModel
from ..responses.data import ResponseData
from .order import in_blocks
from .sequential import FEWEST_ROUNDS, LEAST_SPIKES, rounds_needed

MOST_STIMULI = 40
MOST_ROUNDS = 500
SPACE_CANDIDATES = 512
_ROUNDS = (40, 150)
"""Unless told otherwise, a test may take three times the rounds that it should need, within these."""
_HELD_BACK = 2 / 3
_PROPOSED_AMONG = 12
_LEAST_PHYSICAL = 0.5
"""A match is at least this far from the reference, as a share of a typical stimulus's physical distance."""
_PHYSICAL_SLACK = 0.25
_PARTS, _KEPT = (3, 5, 10, 20, 50), 0.85
"""The window is cut into the fewest parts that keep this share of the predicted squared distances."""


@dataclass(frozen=True)
class Request:
    """The arguments of `Experiment.start_test`."""

    reference: str | None
    matches: Sequence[str] | int
    controls: Sequence[str] | int | None
    margin: float
    most_trials: int | None
    allowed: Collection[str] | None
    banned: Collection[str]

    def __post_init__(self) -> None:
        for name in ("matches", "controls"):
            if isinstance(given := getattr(self, name), str):
                object.__setattr__(self, name, [given])
        if not isinstance(self.margin, Real) or not 0 < self.margin < 1:
            raise InputError(
                f"The margin is {self.margin!r}. Give a share of the controls' distance, above 0 and below 1."
            )
        if min(self.counts) < 1 or self.size > MOST_STIMULI:
            raise InputError(f"A test needs at least one match and one control, and at most {MOST_STIMULI} stimuli.")
        if twice := sorted({name for name in self.named if self.named.count(name) > 1}):
            raise InputError(f"A stimulus has one role in a test, and {some(twice)} is given twice. Name it once.")
        if barred := [name for name in self.named if name in self.banned]:
            raise InputError(f"A test cannot play {some(barred)}, which is banned. Allow it, or choose another.")
        fewest, most = FEWEST_ROUNDS * self.size, MOST_ROUNDS * self.size
        if self.most_trials is not None and not fewest <= self.most_trials <= most:
            raise InputError(f"A test of {self.size} stimuli can have a limit of {fewest} to {most:,} trials.")

    @property
    def counts(self) -> tuple[int, int]:
        """How many matches and controls there are."""
        matches = _count(self.matches)
        return matches, ceil(matches / 2) if self.controls is None else _count(self.controls)

    @property
    def size(self) -> int:
        return 1 + sum(self.counts)

    @property
    def named(self) -> list[str]:
        return [*([] if self.reference is None else [self.reference]), *_names(self.matches), *_names(self.controls)]


def live_plan(model: ResponseModel, cells: Sequence[int], request: Request) -> IsoPlan:
    """The prediction for trials that are still to be played."""
    choices, (matches, controls) = _open(model.data, request), request.counts
    there = np.union1d(np.flatnonzero(choices), [model.data.stimuli.index(name) for name in request.named])
    if request.controls is None and 0 < (spare := len(there) - 1 - matches) < controls:
        request = replace(request, controls=spare)
    return _Planner(model, cells, request, choices).plan()


def offline_plan(model: ResponseModel, cells: Sequence[int], request: Request) -> IsoPlan:
    """The prediction from each stimulus's first repeats, for its later ones."""
    data = model.data
    units = [data.units[cell] for cell in cells]
    usable = data.unit_trials(units[0]).trial
    for unit in units[1:]:
        usable = np.intersect1d(usable, data.unit_trials(unit).trial)
    played = data.played()[usable]
    repeats, order = np.bincount(played, minlength=len(data.stimuli)), np.argsort(played, kind="stable")
    repeat = np.empty(len(usable), int)
    repeat[order] = np.arange(len(usable)) - (np.cumsum(repeats) - repeats)[played[order]]
    spare = (repeats * _HELD_BACK).astype(int)
    spare[spare < FEWEST_ROUNDS] = 0
    if few := [name for name in request.named if not spare[data.stimuli.index(name)]]:
        raise InputError(f"Holding repeats back needs 5 or more of each stimulus, and {some(few)} has fewer.")
    enough = spare >= max(np.median(spare[spare > 0]) if spare.any() else 0, 1)
    if np.count_nonzero(choices := enough & _open(data, request)) < request.size - len(request.named):
        raise InputError(
            f"Holding repeats back needs {request.size} stimuli with 5 or more repeats each, and there are "
            f"{np.count_nonzero(choices)}. Run the test live instead."
        )
    later = repeat >= (repeats - spare)[played]
    seen = data.under()
    seen[usable[later]] = False
    planner = _Planner(model.limited(seen), cells, request, choices)
    rounds = min(int(spare[planner.positions].min()), (request.most_trials or 10**9) // request.size, MOST_ROUNDS)
    kept = [usable[later & (played == at)][:rounds] for at in planner.positions]
    held_back = np.sort(np.concatenate(kept))
    plan = replace(planner.plan(rounds), held_back=tuple(held_back.tolist()), first=0, stop=len(data.trials))
    if in_blocks(np.column_stack(kept)):
        blocked = "The recording lists each stimulus's repeats together, so drift is not controlled."
        plan = replace(plan, cautions=(*plan.cautions, blocked))
    return plan


def space_candidates(data: ResponseData) -> dict[str, dict]:
    """Points that cover a space and are not yet among its stimuli, under ids that none of those has."""
    space = data.stimuli.space
    assert space
    known = set(map(tuple, space.points_of(data.stimuli.parameters).round(9).tolist()))
    drawn = space.sample(SPACE_CANDIDATES, np.random.default_rng([data.settings.seed, len(data.trials)]))
    points = np.unique(drawn, axis=0)
    values = space.values(points[[tuple(point) not in known for point in points.round(9).tolist()]])
    rows = zip(*(column.tolist() for column in values.values()), strict=True)
    return {f"new point {number}": dict(zip(values, row, strict=True)) for number, row in enumerate(rows, 1)}


class _Planner:
    """`choices` is a (stimulus,) mask of those that it may choose."""

    def __init__(self, model: ResponseModel, cells: Sequence[int], request: Request, choices: np.ndarray) -> None:
        self._model, self._data, self._cells, self._request = model, model.data, cells, request
        if not cells:
            raise InputError("A test needs at least one cell. Name one that is not excluded.")
        self._metrics = model.metrics(cells)
        self._posteriors = [metric.posterior for metric in self._metrics]
        if unseen := [
            self._data.units[c] for c, found in zip(cells, self._posteriors, strict=True) if len(found.rows) < 3
        ]:
            raise InputError(f"Too little is known of {some(unseen)} to predict matches. Play more stimuli first.")
        self._segments = np.bincount(self._data.rows.stimulus)
        self._choices = choices.copy()
        self._choices[self._at(request.named)] = False
        if (lacking := request.size - len(request.named)) > (there := np.count_nonzero(self._choices)):
            raise InputError(
                f"The test needs {lacking} more stimuli, and {there} can be chosen. Ask for fewer matches."
            )

    @cached_property
    def positions(self) -> list[int]:
        """Those of the reference, the matches and the controls."""
        if (reference := self._request.reference) is not None:
            return self._around(self._data.stimuli.index(reference))[0]
        # Of the stimuli that drive the cells, the one whose matches promise most, weighed against how hard it drives.
        drive = sum(self._by_stimulus(found.mean - np.sqrt(found.variance)) for found in self._posteriors)
        assert isinstance(drive, np.ndarray)
        ranked = np.flatnonzero(self._choices)[np.argsort(-drive[self._choices], kind="stable")]
        driving = ranked[drive[ranked] >= (drive[ranked[0]] + np.median(drive[ranked])) / 2]
        tried = driving[np.unique(np.linspace(0, 1, _PROPOSED_AMONG) ** 2 * (len(driving) - 1) // 1).astype(int)]
        return max((self._around(int(at)) for at in tried), key=lambda found: found[1])[0]

    def plan(self, most_rounds: int | None = None) -> IsoPlan:
        request, positions, (matches, controls) = self._request, self.positions, self._request.counts
        apart, doubt, physical = (part[positions] for part in self._distances(positions[0]))
        predicted = np.sqrt((apart + doubt) / ((apart + doubt)[-controls:].mean() + 1e-300))
        edges_s, counts = self._parts()
        control, noise = self._signal_and_noise(counts)
        design = control, noise, counts[:, 0].size, matches, controls, request.margin
        if most_rounds is None and request.most_trials:
            most_rounds = request.most_trials // request.size
        elif most_rounds is None:
            most_rounds = int(np.clip(3 * rounds_needed(*design, _ROUNDS[0]), *_ROUNDS))
        ids = [self._data.stimuli.ids[position] for position in positions]
        plan = IsoPlan(
            tuple(self._data.units[cell] for cell in self._cells),
            ids[0],
            tuple(ids[1:-controls]),
            tuple(ids[-controls:]),
            float(request.margin),
            edges_s,
            tuple(found.observed.kind for found in self._posteriors),
            tuple(predicted.round(3).tolist()),
            tuple(physical.round(3).tolist()),
            rounds_needed(*design, most_rounds),
            most_rounds,
        )
        return replace(plan, cautions=tuple(_cautions(plan, float(counts[:, 0].sum()))))

    def _around(self, reference: int) -> tuple[list[int], float]:
        """The test's stimuli for a reference, and how far inside the margin its worst match is expected to lie."""
        request, (apart, doubt, physical) = self._request, self._distances(reference)
        expected, free = np.sqrt(apart + doubt), self._choices.copy()
        free[reference] = False
        (match_count, control_count), matches = request.counts, self._at(_names(request.matches))
        controls = self._at(_names(request.controls))
        long_enough = self._segments >= self._segments[reference]
        if np.count_nonzero(free & long_enough) >= request.size - 1:
            free &= long_enough
        least = min(_LEAST_PHYSICAL, float(np.median(physical[free]))) if free.any() else 0.0
        while len(matches) < match_count:
            unlike = [self._physical(match) >= least / 2 for match in matches]
            among = _first_with_any(
                np.logical_and.reduce([free, physical >= least, *unlike]), free & (physical >= least), free
            )
            matches.append(int(among[expected[among].argmin()]))
            free[matches[-1]] = False
        targets = np.quantile(physical[matches], (np.arange(control_count) + 0.5) / control_count)
        for target in targets[len(controls) :]:
            among = np.flatnonzero(free & (apart >= np.quantile(apart[free], 0.9) / 4))
            mismatch = np.log((physical[among] + 1e-3) / (target + 1e-3)) / _PHYSICAL_SLACK
            sure = np.sqrt(apart[among] ** 2 / (apart + doubt + 1e-300)[among])
            controls.append(int(among[(np.log(sure + 1e-30) - mismatch**2 / 2).argmax()]))
            free[controls[-1]] = False
        room = request.margin * np.sqrt(apart[controls].mean()) - expected[matches].max()
        return [reference, *matches, *controls], float(room)

    def _distances(self, reference: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return *expected_distances(self._metrics, self._data.rows, reference), self._physical(reference)

    def _physical(self, reference: int) -> np.ndarray:
        """(stimulus,) distances in the stimuli as they are, over their root mean square, segment by segment."""
        places, owner = self._model.basis.spaces[0].scores, self._data.rows.stimulus
        firsts = np.cumsum(self._segments) - self._segments
        against = firsts[reference] + (np.arange(len(owner)) - firsts[owner]).clip(max=self._segments[reference] - 1)
        squared = self._by_stimulus(((places - places[against]) ** 2).sum(1))
        return np.sqrt(squared / (squared.mean() + 1e-300))

    def _parts(self) -> tuple[tuple[float, ...], np.ndarray]:
        """The edges of the parts of the window, and the (cell, stimulus, part) predicted responses in them."""
        data, segments = self._data, int(self._segments[self.positions].min())
        firsts = (np.cumsum(self._segments) - self._segments)[self.positions]
        rows = firsts[:, None] + np.arange(segments)
        fine = np.array([found.counts[rows].reshape(len(rows), -1) for found in self._posteriors])
        if (edges_s := data.sums.edges_s) is None:
            return (), fine
        bins, totals = fine.shape[2], np.pad(fine.cumsum(2), ((0, 0), (0, 0), (1, 0)))
        starts_s = (data.rows.start_s[rows[0], None] + edges_s[:-1]).ravel()
        fine_edges_s = np.maximum.accumulate(np.r_[starts_s, starts_s[-1] + edges_s[1] - edges_s[0]])
        whole = _squared_apart(fine).sum()
        cuts = [np.unique(np.linspace(0, bins, parts + 1).round().astype(int)) for parts in _PARTS]
        cut = next((cut for cut in cuts if _squared_apart(np.diff(totals[..., cut])).sum() >= _KEPT * whole), cuts[-1])
        return tuple(fine_edges_s[cut].round(9).tolist()), np.diff(totals[..., cut])

    def _signal_and_noise(self, counts: np.ndarray) -> tuple[float, float]:
        """The controls' predicted distance, and one trial's variance in a dimension, on the test's scale."""
        controls, squared, noise = self._request.counts[1], [], []
        for found, cell_counts in zip(self._posteriors, counts, strict=True):
            squared.append(_squared_apart(cell_counts[None], found.signed)[-controls:].mean())
            level = found.mean[self._data.rows.stimulus == self.positions[0]].mean()
            variance = float(found.noise(np.array(level)))
            noise.append(variance if found.signed else variance / (4 * level + 1e-30))
        return float(np.sqrt(np.sum(squared))), float(np.average(noise, weights=np.add(squared, 1e-30)))

    def _by_stimulus(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._data.rows.stimulus, values) / self._segments

    def _at(self, names: Sequence[str]) -> list[int]:
        return [self._data.stimuli.index(name) for name in names]


def _cautions(plan: IsoPlan, reference_response: float) -> list[str]:
    cautions, matches = [], slice(1, 1 + len(plan.matches))
    if set(plan.kinds) == {"counts"} and reference_response < LEAST_SPIKES:
        cautions.append("The reference is expected to evoke almost no spikes, and silence confirms nothing.")
    elif plan.rounds_needed > plan.most_rounds:
        cautions.append("The controls are expected to differ too little for a decision within the limit of trials.")
    if doubtful := [name for name, far in zip(plan.matches, plan.predicted[matches], strict=True) if far > plan.margin]:
        cautions.append(f"The model is not confident that {some(doubtful)} will lie within the margin.")
    of_matches, of_controls = np.mean(plan.physical[matches]), np.mean(plan.physical[matches.stop :])
    if not of_matches / 1.5 <= of_controls <= of_matches * 1.5:
        cautions.append(
            f"Physically, the controls lie {'further' if of_controls > of_matches else 'nearer'} than the matches."
        )
    return cautions


def _squared_apart(counts: np.ndarray, signed: bool = False) -> np.ndarray:
    """(stimulus,) from the first, for (cell, stimulus, part) responses."""
    scaled = counts if signed else np.sqrt(counts.clip(0))
    return ((scaled - scaled[:, :1]) ** 2).sum((0, 2))


def _open(data: ResponseData, request: Request) -> np.ndarray:
    stimuli = data.stimuli
    choices = np.full(len(stimuli), request.allowed is None)
    choices[[stimuli.index(name) for name in request.allowed or ()]] = True
    choices[[stimuli.positions[name] for name in (*request.banned, BLANK) if name in stimuli.positions]] = False
    return choices


def _first_with_any(*masks: np.ndarray) -> np.ndarray:
    return np.flatnonzero(next(mask for mask in masks if mask.any()))


def _count(given: Sequence[str] | int) -> int:
    return int(given) if isinstance(given, Integral | int) else len(given)


def _names(given: Sequence[str] | int | None) -> list[str]:
    return [] if given is None or isinstance(given, Integral | int) else list(given)
