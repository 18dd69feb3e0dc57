"""What else was true of a trial beside its stimulus: a laser, attention, a drug."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from .errors import InputError
from .tables.values import as_label, canonical, natural_key

MOST_CONDITIONS = 32
MOST_CHARACTERS = 200
MOST_LEVELS = 12
"""Whatever takes more values than this is a measurement or a counter, and no condition."""


class Conditions(dict[str, str]):
    """Each condition's level as text, checked once, so that trials can share it. Treat it as read-only.

    ``1``, ``1.0`` and ``"1.00"`` are one level, ``"1"``; `True` and ``"TRUE"`` are ``"true"``. A level that is None,
    NaN or empty is not known, and its condition is left out.
    """

    __slots__ = ()

    @classmethod
    def of(cls, given: Any) -> Conditions:
        """From a mapping of names to text, numbers or truth values, or from None."""
        if isinstance(given, cls):
            return given
        if given is None:
            return cls()
        if not isinstance(given, Mapping):
            raise InputError(f'Conditions are names with their levels, such as {{"laser": "on"}}, not {given!r:.60}.')
        if len(given) > MOST_CONDITIONS:
            raise InputError(f"A trial has {len(given)} conditions, and the limit is {MOST_CONDITIONS}. Give fewer.")
        levels = {_checked_name(name): _level(name, level) for name, level in given.items()}
        if len(levels) < len(given):
            raise InputError("Two conditions of a trial have names that differ only in spaces. Keep one of them.")
        return cls({name: level for name, level in levels.items() if level})


def condition_levels(conditions: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    """The levels that each condition takes in some trials, in natural order."""
    found: dict[str, set[str]] = {}
    for of_trial in conditions:
        for name, level in of_trial.items():
            found.setdefault(name, set()).add(level)
    return {name: sorted(levels, key=natural_key) for name, levels in found.items()}


def _checked_name(name: Any) -> str:
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MOST_CHARACTERS or not name.isprintable():
        raise InputError(f"{name!r:.60} cannot name a condition. Use one line of 1 to {MOST_CHARACTERS} characters.")
    return name.strip()


def _level(name: str, level: Any) -> str:
    if level is None:
        return ""
    usable = isinstance(level, str | bytes | np.bool_ | Real) and level not in (math.inf, -math.inf)
    text = as_label(level) if usable else None
    if text is None or len(text) > MOST_CHARACTERS or not text.isprintable():
        raise InputError(
            f"The condition {name!r} has the level {level!r:.60}. "
            f"Give a finite number, true or false, or one line of at most {MOST_CHARACTERS} characters."
        )
    return text.lower() if text.lower() in ("true", "false") else canonical(text)
