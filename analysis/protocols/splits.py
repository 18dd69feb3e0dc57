"""Which rows each protocol trains and tests on. The segments of one sound always stay together."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...acquisition.errors import InputError, check_choice, some
from ...acquisition.stimuli import Stimuli
from ..evaluation.folds import stimulus_folds
from ..features.recognition import parameters_of
from ..scores import LEAST_HELD_OUT
from .plan import Plan

LEAST_TRAINING = 4
"""Rows to learn from. With fewer, a rank correlation along a row means nothing."""

MOST_GROUPS = 12
_LEFT_OUT = {"leave-one-out": 1, "leave-five-out": 5, "leave-ten-out": 10}
_MOST_SINGLES = 64
_REPETITIONS = 20


@dataclass(frozen=True, eq=False)
class Fold:
    """One training set, as positions among a cell's rows, and the sets that it is tested on."""

    protocol: str
    train: np.ndarray
    tests: Mapping[str, np.ndarray]
    """By stimulus group; the only name is "" outside that protocol."""
    trained_on: str = ""

    def paired(self, test: np.ndarray) -> bool:
        """Whether a test set is large enough for a pair score."""
        return len(test) >= LEAST_HELD_OUT <= _LEFT_OUT.get(self.protocol, LEAST_HELD_OUT)


def folds_of(protocol: str, stimulus: np.ndarray, group: np.ndarray, plan: Plan, notes: list[str]) -> list[Fold]:
    """The folds over rows with this `stimulus` and stimulus `group`, both (row,). What was changed goes in `notes`."""
    rng, rows, played = np.random.default_rng(plan.seed), np.arange(len(stimulus)), np.unique(stimulus)
    if protocol == "fit":
        found = [Fold(protocol, rows, {"": rows})]
    elif protocol == "groups":
        found = _across_groups(stimulus, group, plan.folds, rng, notes)
    else:
        if protocol == "folds":
            held = _partition(stimulus, plan.folds, rng)
            if 1 < len(held) < plan.folds:
                notes.append(
                    f"{len(played)} stimuli were split into {len(held)} folds, as {plan.folds} would be too small."
                )
        elif protocol == "leave-one-out":
            chosen = np.sort(rng.permutation(played)[: plan.splits or _MOST_SINGLES])
            held = [rows[stimulus == left_out] for left_out in chosen]
            if len(chosen) < len(played):
                notes.append(f"Subsampled: {len(chosen)} of {len(played)} stimuli took a turn at being left out.")
        else:
            draws = (rng.permutation(played)[: _LEFT_OUT[protocol]] for _ in range(plan.splits or _REPETITIONS))
            held = [rows[np.isin(stimulus, drawn)] for drawn in draws]
        found = [Fold(protocol, np.delete(rows, test), {"": test}) for test in held]
    return [fold for fold in found if len(fold.train) >= LEAST_TRAINING]


def stimulus_groups(stimuli: Stimuli, parameter: str | None) -> np.ndarray:
    """(stimulus,) the name of each one's group, "" for none: its `group`, or the value of a `parameter`."""
    if parameter is None or (parameter == "group" and parameter not in stimuli.parameters):
        found = np.array(stimuli.groups, str)
    else:
        check_choice("stimulus parameter", parameter, stimuli.parameters)
        found = stimuli.parameters[parameter]
        if found.dtype.kind == "f":
            read = [column for column in parameters_of(stimuli) if column.name == parameter]
            found = _halves(parameter, read[0].numbers(found) if read else found)
    names = sorted(set(found.tolist()) - {""})
    if not 2 <= len(names) <= MOST_GROUPS:
        raise InputError(
            f"Training on stimulus groups needs 2 to {MOST_GROUPS} of them; there are {len(names)}. Add a group column "
            f"to the stimuli, or group them by a parameter: {some(stimuli.parameters)}."
        )
    return found.astype(str)


def _halves(name: str, values: np.ndarray) -> np.ndarray:
    known = values[np.isfinite(values)]
    lower = known[known < known.max()] if len(known) else known
    if not len(lower):
        return np.full(len(values), "")
    border = min(np.quantile(known, 0.5, method="lower"), lower.max())
    return np.select([values <= border, values > border], [f"{name} ≤ {border:g}", f"{name} > {border:g}"], "")


def _partition(stimulus: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Up to `count` folds: fewer where that makes them large enough for a pair score."""
    roomy = len(stimulus) // LEAST_HELD_OUT
    count = min(count, len(np.unique(stimulus)), roomy if roomy >= 2 else count)
    return stimulus_folds(stimulus, count, rng) if count > 1 else []


def _across_groups(
    stimulus: np.ndarray, group: np.ndarray, count: int, rng: np.random.Generator, notes: list[str]
) -> list[Fold]:
    """Each group trains without one of its folds, and is tested on that fold and on one fold of every other group."""
    parts = {}
    for name in sorted(set(group.tolist()) - {""}):
        rows = np.flatnonzero(group == name)
        held = _partition(stimulus[rows], count, rng)
        if held and len(rows) - max(map(len, held)) >= LEAST_TRAINING:
            parts[name] = [rows[fold] for fold in held]
        else:
            notes.append(f"The stimulus group {name!r} has too few played stimuli, and was left out.")
    return [
        Fold("groups", np.setdiff1d(np.concatenate(folds), test), {to: p[i % len(p)] for to, p in parts.items()}, name)
        for name, folds in parts.items()
        for i, test in enumerate(folds)
    ]
