"""Choosing the next stimuli: which are open, which choices are blanks, random or repeats, and the order of a batch."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from math import ceil, inf
from typing import Any

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ...acquisition.stimuli import BLANK, Stimuli
from ..model.base import ResponseModel
from ..model.observed import kind_of
from ..responses.data import ResponseData, Units
from ..threads import one_thread
from .choosing import ListChooser, SpaceChooser
from .contour import checked_level
from .following import Guide
from .planning import Aim

GOALS = ("map", "drive", "boundary", "iso")
MOST_AT_ONCE = 1000
_BLOCK = 20
"""So many trials in a row at another level of a condition are a block, such as that of a drug."""
_TRIALS_TO_TELL = 20
"""Fewer values than this may all be whole and positive by chance, though they are signed."""


@dataclass(frozen=True)
class Suggestion:
    """A stimulus to play, and why, in plain words."""

    stimulus: str
    reason: str
    goal: str = "map"
    random: bool = False
    """A marked random choice, against which the guided ones can be checked."""
    parameters: dict[str, Any] | None = field(default=None, hash=False)
    """The stimulus's values by name: numbers, or text for a category. None for a blank."""


@one_thread()
def suggestions(
    model: ResponseModel,
    guide: Guide,
    aim: Aim,
    count: int,
    allowed: Collection[str] | None,
    banned: Collection[str],
    pinned: Sequence[str],
    pending: Sequence[str],
) -> list[Suggestion]:
    """See `Experiment.suggest_batch`. This adds nothing to the stimuli: a space's new points get the next free ids."""
    if not 1 <= count <= MOST_AT_ONCE:
        raise InputError(f"A batch of {count} cannot be made. Ask for 1 to {MOST_AT_ONCE} stimuli.")
    data, stimuli, settings = model.data, model.data.stimuli, model.data.settings
    barred, waiting = set(_positions(stimuli, banned)), _positions(stimuli, pending)
    if stimuli.space and allowed is None:
        chooser = SpaceChooser(model, guide, aim, barred)
    else:
        chooser = ListChooser(model, guide, aim, barred, None if allowed is None else _positions(stimuli, allowed))
    for position in waiting:
        chooser.wait_for(position)
    first, batch = [position for position in _positions(stimuli, pinned) if chooser.is_open(position)], []
    shares = settings.blank_share, settings.random_share, settings.repeat_share
    again_from, earlier = _to_play_again(data) if aim.goal == "map" else (inf, [])
    for step in range(len(data.trials) + len(waiting), len(data.trials) + len(waiting) + count):
        kind = None if first or step >= again_from else _kind_of(step, shares, settings.seed)
        if first:
            chosen, reason = first.pop(0), "You pinned it."
        elif step >= again_from:
            if (turn := step - int(again_from)) < len(earlier) and chooser.is_open(earlier[turn]):
                chosen, reason = earlier[turn], "The conditions have changed, so the earlier stimuli come again."
            else:
                chosen = chooser.random(np.random.default_rng([settings.seed, step, 1]))
                reason = "Guidance learns nothing under these conditions, so it chooses at random."
        elif kind == "blank" and (chosen := chooser.blank()) is not None:
            reason = f"A blank, as {settings.blank_share:.0%} are, to keep the baseline measured."
        elif kind == "random":
            chosen = chooser.random(np.random.default_rng([settings.seed, step, 1]))
            reason = f"A random choice, as {settings.random_share:.0%} are, to check the guided ones against."
        elif (
            kind == "repeat" and (chosen := chooser.repeat(np.random.default_rng([settings.seed, step, 1]))) is not None
        ):
            reason = f"An exact repeat, as {settings.repeat_share:.0%} are, to keep the noise measured."
        else:
            chosen, reason = chooser.best()
        name, parameters, label = chooser.described(chosen)
        batch.append(
            Suggestion(
                name, f"{label} {reason}".strip(), aim.goal, kind == "random", None if name == BLANK else parameters
            )
        )
        if len(batch) < count:
            chooser.wait_for(chosen)
    return batch


def _to_play_again(data: ResponseData) -> tuple[float, list[int]]:
    """In a block away from the reference levels, the step from which to play their stimuli again, and those stimuli.

    Such trials teach guidance nothing, so it would keep choosing the same few.
    """
    if len(data.trials) <= _BLOCK or any(map(data.conditions.is_reference, range(-1, -_BLOCK - 1, -1))):
        return inf, []
    usual = np.flatnonzero(data.under())
    return int(usual[-1]) + 1 + _BLOCK, [position for position, _ in groupby(data.played()[usual].tolist())]


def _are_counts(data: ResponseData) -> bool:
    if data.sums.edges_s is not None:
        return len(data.trials) > 0  # until then, values may come in place of spikes
    return len(data.trials) >= _TRIALS_TO_TELL and kind_of(data.sums.totals) == "counts"


def aim_of(
    data: ResponseData, goal: str, units: Units | None, reference: str | None, level: float | None, in_turn: bool
) -> Aim:
    """The arguments of `Experiment.suggest`, checked."""
    check_choice("goal", goal, GOALS)
    if goal == "iso" and reference is None:
        raise InputError("The goal 'iso' needs a reference stimulus to match. Choose one.")
    if goal == "iso" and in_turn:
        raise InputError(
            "The goal 'iso' matches for its cells together, not in turn. Name one cell, or leave that out."
        )
    if level is not None:
        if goal != "boundary":
            raise InputError(f"A level is for the goal 'boundary', not {goal!r}. Leave it out, or change the goal.")
        if checked_level(level) <= 0 and _are_counts(data):
            raise InputError(f"The level is {level:g}, and a mean count of spikes never crosses it. Give one above 0.")
        level = float(level) * (1 if data.sums.edges_s is None else float(np.ptp(data.sums.edges_s)))
    position = None if reference is None else data.stimuli.index(reference)
    return Aim(goal, tuple(data.unit_positions(units)), level, position if goal == "iso" else None, in_turn)


def _positions(stimuli: Stimuli, names: Collection[str]) -> list[int]:
    positions = stimuli.positions
    names = [names] if isinstance(names, str) else names
    return [positions[name] if name in positions else stimuli.index(name) for name in names]


def _kind_of(step: int, shares: tuple[float, float, float], seed: int) -> str | None:
    """Each kind takes one step in each run of 1 / share of those left to it, at a place that is itself random."""
    left = 1.0
    for kind, whole_share in zip(("blank", "random", "repeat"), shares, strict=True):
        if not whole_share or left <= 1e-9:
            continue
        share, left = min(whole_share / left, 1), left - whole_share
        run = int(step * share + 1e-9)
        first, stop = (ceil(edge / share - 1e-9) for edge in (run, run + 1))
        taken = first + (hash((seed, run)) >> 8) % max(stop - first, 1)
        if step == taken:
            return kind
        step, seed = step - run - (step > taken), seed + (kind == "random")
    return None
