"""What the user has said about which stimuli to play: the goal, pins, bans and skips."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...acquisition import InputError, Stimuli
from ...acquisition.errors import check_choice, some
from ...acquisition.journal.log import LogEntry
from ...analysis import GOALS, Budget, Experiment, Suggestion
from ...analysis.guidance.contour import checked_level
from . import messages as m

_STORED = ("goal", "units", "reference", "pinned", "banned", "level", "in_turn", "unreviewed")
_SPARE_DRAWS = 16


def to_json(guidance: m.GuidanceState) -> dict[str, Any]:
    """The part of the guidance that outlasts a run."""
    return {name: getattr(guidance, name) for name in _STORED}


def from_json(stored: Mapping[str, Any]) -> m.GuidanceState:
    if not stored:
        return m.GuidanceState()
    units = tuple(stored["units"]) if stored["units"] else None
    return m.GuidanceState(
        stored["goal"],
        units,
        stored["reference"],
        tuple(stored["pinned"]),
        frozenset(stored["banned"]),
        level=stored.get("level"),
        in_turn=stored.get("in_turn", False),
        unreviewed=frozenset(stored.get("unreviewed", ())),
    )


def overridden(
    guidance: m.GuidanceState,
    stimuli: Stimuli,
    goal: str | None = None,
    reference: str | None = None,
    level: float | None = None,
    in_turn: bool | None = None,
) -> m.GuidanceState:
    """With the parts that are given. One that the goal would not use is refused if new, and dropped if old."""
    check_choice("goal", goal := goal or guidance.goal, GOALS)
    if reference is not None and goal != "iso":
        raise InputError(
            f"A reference is for the goal 'iso', and the goal is {goal!r}. Give that goal, or no reference."
        )
    if (reference := reference or guidance.reference) is not None:
        stimuli.index(reference)
    elif goal == "iso":
        raise InputError("The goal 'iso' needs a reference stimulus. Choose one, or another goal.")
    if level is not None and goal != "boundary":
        raise InputError(f"A level is for the goal 'boundary', and the goal is {goal!r}. Give that goal, or no level.")
    level = None if level is None else checked_level(level)
    if in_turn and goal == "iso":
        raise InputError("The goal 'iso' matches for its cells together, not in turn. Name one cell instead.")
    level = guidance.level if level is None and goal == "boundary" else level
    in_turn = guidance.in_turn and goal != "iso" if in_turn is None else in_turn
    return replace(guidance, goal=goal, reference=reference, level=level, in_turn=in_turn)


def budget_in_words(budget: Budget) -> str:
    """As in "at 500 trials or after 20 minutes"."""
    limits = [f"at {budget.trials:,} trials"] if budget.trials else []
    limits += [f"after {budget.minutes:g} minutes"] if budget.minutes else []
    return " or ".join(limits + ["when the cells are done"] * budget.when_done) or "only when told to"


def steered(
    guidance: m.GuidanceState, command: m.SetGoal | m.Pin | m.Ban, stimuli: Stimuli
) -> tuple[m.GuidanceState, str]:
    """The guidance after a command, and a line for the log. Pinning lifts a ban or a skip, and banning unpins."""
    if isinstance(command, m.SetGoal):
        units = tuple(command.units) if command.units else None
        guidance = replace(guidance, goal=command.goal, units=units, reference=command.reference, level=None)
        guidance = overridden(guidance, stimuli, level=command.level, in_turn=command.in_turn)
        like = f", with the reference {command.reference}" if command.goal == "iso" else ""
        like = " in turn" * command.in_turn + like + ("" if command.level is None else f", at {command.level:g}")
        return guidance, f"Goal: {command.goal}, for {some(units) if units else 'all cells'}{like}."
    named = dict.fromkeys(command.stimuli)
    for stimulus in named:
        stimuli.index(stimulus)
    unpinned = tuple(stimulus for stimulus in guidance.pinned if stimulus not in named)
    unbanned = guidance.banned.difference(named)
    if isinstance(command, m.Ban) or command.pinned:
        guidance = replace(guidance, unreviewed=guidance.unreviewed.difference(named))
    match command:
        case m.Pin(pinned=True):
            pinned, skipped = tuple(dict.fromkeys((*guidance.pinned, *named))), guidance.skipped.difference(named)
            verb, guidance = "Pinned", replace(guidance, pinned=pinned, banned=unbanned, skipped=skipped)
        case m.Pin():
            verb, guidance = "Unpinned", replace(guidance, pinned=unpinned)
        case m.Ban(banned=True):
            verb, guidance = "Banned", replace(guidance, pinned=unpinned, banned=guidance.banned.union(named))
            if len(guidance.banned) >= len(stimuli) and not stimuli.space:
                raise InputError("That would ban every stimulus. Leave at least one, or pause.")
        case m.Ban():
            verb, guidance = "Allowed again", replace(guidance, banned=unbanned)
    return guidance, f"{verb}: {some(named)}."


def last_level(log: Sequence[LogEntry]) -> float | None:
    """The level of the last contour that guidance traced, as `steered` or a rig's request logged it."""
    changes = "\n".join(entry.text for entry in log if entry.kind == "guidance")
    levels = re.findall(r"^Goal: boundary, .*, at (-?[\d.]+(?:e[-+]\d+)?)\.$", changes, re.MULTILINE)
    return float(levels[-1]) if levels else None


def without_pin(guidance: m.GuidanceState, stimulus: str) -> m.GuidanceState:
    if stimulus not in guidance.pinned:
        return guidance
    return replace(guidance, pinned=tuple(pin for pin in guidance.pinned if pin != stimulus))


def suggest(experiment: Experiment, guidance: m.GuidanceState, count: int = 1) -> list[Suggestion]:
    """The next suggestions. The loop and the window's worker both ask here. A space's new points are not kept."""
    units = [unit for unit in guidance.units or () if unit not in experiment.excluded_units] or None
    avoided = _avoided(guidance, experiment.stimuli)
    options: dict[str, Any] = {
        "banned": avoided & experiment.stimuli.positions.keys(),  # held ones are banned before they join
        "pinned": _pins(guidance),
        "pending": guidance.pending,
        "reference": guidance.reference,
        "level": guidance.level,
        "in_turn": guidance.in_turn,
    }
    return experiment.suggest_batch(count, guidance.goal, units, guidance.allowed, keep=False, **options)


def without_model(
    stimuli: Stimuli, guidance: m.GuidanceState, why: str, rng: np.random.Generator, count: int = 1
) -> list[Suggestion]:
    """What to play when the model gives no answer: the pinned stimuli, and then marked random choices."""
    chosen = [
        Suggestion(pin, "You pinned it.", guidance.goal, False, stimuli.point(stimuli.index(pin)))
        for pin in _pins(guidance)[:count]
    ]
    avoided, reason = _avoided(guidance, stimuli), f"Random choice: {why}."
    if (space := stimuli.space) and guidance.allowed is None:
        columns = space.values(space.sample(count + _SPARE_DRAWS, rng))
        for row in range(count + _SPARE_DRAWS):
            values = {name: column.item(row) for name, column in columns.items()}
            if len(chosen) < count and stimuli.id_of(values) not in avoided:
                chosen.append(Suggestion(stimuli.free_id(), reason, guidance.goal, True, values))
        if len(chosen) == count:
            return chosen
    candidates = [stimulus for stimulus in guidance.allowed or stimuli.ids if stimulus not in avoided]
    if not candidates:
        raise InputError("Every stimulus that the space offers is banned. Lift a ban.")
    drawn = [candidates[at] for at in rng.integers(len(candidates), size=count - len(chosen))]
    return chosen + [
        Suggestion(name, reason, guidance.goal, True, stimuli.point(stimuli.index(name))) for name in drawn
    ]


def _pins(guidance: m.GuidanceState) -> tuple[str, ...]:
    return tuple(pin for pin in guidance.pinned if guidance.allowed is None or pin in guidance.allowed)


def _avoided(guidance: m.GuidanceState, stimuli: Stimuli) -> frozenset[str]:
    """The banned and the skipped; but a skip gives way when nothing else is left."""
    if stimuli.space and guidance.allowed is None:
        return guidance.banned | guidance.skipped
    candidates = stimuli.ids if guidance.allowed is None else guidance.allowed
    for avoided in (guidance.banned | guidance.skipped, guidance.banned):
        if not avoided.issuperset(candidates):
            return avoided
    raise InputError("Every stimulus that could be played is banned or used up. Allow some again, or add more.")
