"""Choosing the next stimuli: which are open, which choices are random, and the order of a batch."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...acquisition.errors import InputError, check_choice
from ..model.base import ResponseModel
from .goals import GOALS

MOST_AT_ONCE = 1000


@dataclass(frozen=True)
class Suggestion:
    """A stimulus to play, and why, in plain words."""

    stimulus: str
    reason: str
    goal: str = "map"
    random: bool = False
    """A marked random choice, against which the guided ones can be checked."""


def suggestions(
    model: ResponseModel,
    count: int,
    goal: str,
    units: str | Iterable[str] | None,
    allowed: Collection[str] | None,
    banned: Collection[str],
    pinned: Sequence[str],
    pending: Sequence[str],
    reference: str | None,
) -> list[Suggestion]:
    """See `Experiment.suggest_batch`. The answer depends only on the trials, the settings and these arguments."""
    check_choice("goal", goal, GOALS)
    if not 1 <= count <= MOST_AT_ONCE:
        raise InputError(f"A batch of {count} cannot be made. Ask for 1 to {MOST_AT_ONCE} stimuli.")
    stimuli, settings = model.data.stimuli, model.data.settings
    open_ = np.full(len(stimuli), allowed is None)
    open_[_positions(model, allowed or ())] = True
    open_[_positions(model, banned)] = False
    if not open_.any():
        raise InputError("No stimulus is both allowed and not banned. Allow more, or lift a ban.")
    aim = GOALS[goal](model, units, None if reference is None else stimuli.index(reference))
    waiting, first = _positions(model, pending), [at for at in _positions(model, pinned) if open_[at]]
    last = [stimuli.positions[trial.stimulus] for trial in model.data.trials[-1:]]
    batch = []
    while len(batch) < count:
        fresh = open_.copy()
        fresh[last + waiting] = False  # a stimulus played twice in a row would adapt the cell
        if not fresh.any():
            fresh = open_.copy()
            fresh[(last + waiting)[-1]] = open_.sum() == 1 and open_[(last + waiting)[-1]]
        choices = np.flatnonzero(fresh)
        step = len(model.data.trials) + len(waiting)
        if first:
            chosen, reason, random = first.pop(0), "You pinned it.", False
        elif random := _is_random(step, settings.random_share, settings.seed):
            chosen = int(np.random.default_rng([settings.seed, step, 1]).choice(choices))
            reason = f"A random choice, as {settings.random_share:.0%} are, to check the guided ones against."
        else:
            chosen, reason = aim.best(choices, waiting)
        batch.append(Suggestion(stimuli.ids[chosen], reason, goal, random))
        waiting.append(chosen)
    return batch


def _positions(model: ResponseModel, names: Collection[str]) -> list[int]:
    positions = model.data.stimuli.positions
    names = [names] if isinstance(names, str) else names
    return [positions[name] if name in positions else model.data.stimuli.index(name) for name in names]


def _is_random(step: int, share: float, seed: int) -> bool:
    """One step in each run of 1 / share is random, at a place that is itself random."""
    run = int(step * share + 1e-9)
    if not share:
        return False
    first, stop = (int(np.ceil(edge / share - 1e-9)) for edge in (run, run + 1))
    return step == first + (hash((seed, run)) >> 8) % max(stop - first, 1)
