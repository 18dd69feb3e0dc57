"""What the user has said about which stimuli to play: the goal, pins, bans and skips."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...acquisition import InputError, Stimuli
from ...acquisition.errors import check_choice, some
from ...analysis import GOALS, Experiment, Suggestion
from . import messages as m

_STORED = ("goal", "units", "reference", "pinned", "banned")


def to_json(guidance: m.GuidanceState) -> dict[str, Any]:
    """The part of the guidance that outlasts a run."""
    return {name: getattr(guidance, name) for name in _STORED}


def from_json(stored: Mapping[str, Any]) -> m.GuidanceState:
    if not stored:
        return m.GuidanceState()
    units = tuple(stored["units"]) if stored["units"] else None
    return m.GuidanceState(
        stored["goal"], units, stored["reference"], tuple(stored["pinned"]), frozenset(stored["banned"])
    )


def check_goal(guidance: m.GuidanceState, stimuli: Stimuli) -> None:
    check_choice("goal", guidance.goal, GOALS)
    if guidance.reference is not None:
        stimuli.index(guidance.reference)
    elif guidance.goal == "iso":
        raise InputError("The goal 'iso' needs a reference stimulus. Choose one, or another goal.")


def check_reference(goal: str, reference: str | None) -> None:
    """Refuse a reference that has just been given, and that the goal would not use."""
    if reference is not None and goal != "iso":
        raise InputError(
            f"A reference is for the goal 'iso', and the goal is {goal!r}. Give that goal, or no reference."
        )


def check_units(units: Collection[str], known: Collection[str]) -> None:
    for unit in sorted(set(units).difference(known))[:1]:
        check_choice("unit", unit, known)


def steered(
    guidance: m.GuidanceState, command: m.SetGoal | m.Pin | m.Ban, stimuli: Stimuli
) -> tuple[m.GuidanceState, str]:
    """The guidance after a command, and a line for the log. Pinning lifts a ban or a skip, and banning unpins."""
    if isinstance(command, m.SetGoal):
        units = tuple(command.units) if command.units else None
        guidance = replace(guidance, goal=command.goal, units=units, reference=command.reference)
        check_goal(guidance, stimuli)
        like = f", with the reference {command.reference}" if command.goal == "iso" else ""
        return guidance, f"Goal: {command.goal}, for {some(units) if units else 'all cells'}{like}."
    named = dict.fromkeys(command.stimuli)
    for stimulus in named:
        stimuli.index(stimulus)
    unpinned = tuple(stimulus for stimulus in guidance.pinned if stimulus not in named)
    unbanned = guidance.banned.difference(named)
    match command:
        case m.Pin(pinned=True):
            pinned, skipped = tuple(dict.fromkeys((*guidance.pinned, *named))), guidance.skipped.difference(named)
            verb, guidance = "Pinned", replace(guidance, pinned=pinned, banned=unbanned, skipped=skipped)
        case m.Pin():
            verb, guidance = "Unpinned", replace(guidance, pinned=unpinned)
        case m.Ban(banned=True):
            verb, guidance = "Banned", replace(guidance, pinned=unpinned, banned=guidance.banned.union(named))
            if len(guidance.banned) >= len(stimuli):
                raise InputError("That would ban every stimulus. Leave at least one, or pause.")
        case m.Ban():
            verb, guidance = "Allowed again", replace(guidance, banned=unbanned)
    return guidance, f"{verb}: {some(named)}."


def without_pin(guidance: m.GuidanceState, stimulus: str) -> m.GuidanceState:
    if stimulus not in guidance.pinned:
        return guidance
    return replace(guidance, pinned=tuple(pin for pin in guidance.pinned if pin != stimulus))


def suggest(experiment: Experiment, guidance: m.GuidanceState, count: int = 1) -> list[Suggestion]:
    """The next suggestions. The loop and the window's worker both ask here, and so get the same."""
    units = [unit for unit in guidance.units or () if unit not in experiment.excluded_units] or None
    avoided = _avoided(guidance, experiment.stimuli)
    options: dict[str, Any] = {
        "banned": avoided,
        "pinned": _pins(guidance),
        "pending": guidance.pending,
        "reference": guidance.reference,
    }
    if count == 1:
        return [experiment.suggest(guidance.goal, units, guidance.allowed, **options)]
    return experiment.suggest_batch(count, guidance.goal, units, guidance.allowed, **options)


def without_model(
    stimuli: Stimuli, guidance: m.GuidanceState, why: str, rng: np.random.Generator, count: int = 1
) -> list[Suggestion]:
    """What to play when the model gives no answer: the pinned stimuli, and then marked random choices."""
    pinned = [Suggestion(pin, "You pinned it.", guidance.goal, False) for pin in _pins(guidance)[:count]]
    avoided = _avoided(guidance, stimuli)
    candidates = [stimulus for stimulus in guidance.allowed or stimuli.ids if stimulus not in avoided]
    drawn = rng.integers(len(candidates), size=count - len(pinned))
    return pinned + [Suggestion(candidates[at], f"Random choice: {why}.", guidance.goal, True) for at in drawn]


def _pins(guidance: m.GuidanceState) -> tuple[str, ...]:
    return tuple(pin for pin in guidance.pinned if guidance.allowed is None or pin in guidance.allowed)


def _avoided(guidance: m.GuidanceState, stimuli: Stimuli) -> frozenset[str]:
    """The banned and the skipped; but a skip gives way when nothing else is left."""
    candidates = stimuli.ids if guidance.allowed is None else guidance.allowed
    for avoided in (guidance.banned | guidance.skipped, guidance.banned):
        if not avoided.issuperset(candidates):
            return avoided
    raise InputError("Every stimulus that could be played is banned or used up. Allow some again, or add more.")
