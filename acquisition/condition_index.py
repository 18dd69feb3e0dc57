"""Which conditions each trial had, and which trials are at the reference levels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from .conditions import MOST_LEVELS, Conditions, condition_levels
from .errors import InputError, some

_NEUTRAL = (
    *("off", "control", "0", "false", "no", "none"),
    *("baseline", "ctrl", "sham", "saline", "vehicle", "pre", "before"),
    *("acsf", "pbs", "normal", "intact", "still", "stationary", "rest"),
)
_WITHOUT = re.compile(r"(?i)(no|non|without)([\W_].*|laser|light|led|opto|drug|stim)|(pre|before)[\W_].*|.*[\W_]off")
"""A level such as "no laser" is neutral too."""
ABSENT = "none"
"""The level of a trial that does not name a condition, unless that has a neutral level such as "off"."""


class ConditionIndex:
    """Keeps the distinct combinations of levels, so that a trial costs the same however many came before.

    The conditions that are `pooled` are passed over.
    """

    def __init__(self, pooled: Collection[str] = ()) -> None:
        self._ignored = set(pooled)
        self._combinations: dict[tuple[tuple[str, str], ...], int] = {}
        self._codes: list[int] = []
        self._trials: Counter[int] = Counter()
        self._filled: list[dict[str, str]] = []
        self._is_reference: list[bool] = []
        self.levels: dict[str, tuple[str, ...]] = {}
        """For each condition that varies, its levels, with the reference first."""
        self.reference: dict[str, str] = {}

    def add(self, conditions: Mapping[str, str]) -> bool:
        """Take the next trial's conditions. True if that changes which earlier trials are at the reference."""
        key = tuple(sorted(item for item in conditions.items() if item[0] not in self._ignored)) if conditions else ()
        new = key not in self._combinations
        self._codes.append(self._combinations.setdefault(key, len(self._combinations)))
        self._trials[self._codes[-1]] += 1
        if not new:
            return False
        before = self._is_reference
        self._choose_reference()
        return self._is_reference[:-1] != before

    def is_reference(self, position: int) -> bool:
        """Whether a trial is at the reference level of every condition."""
        return self._is_reference[self._codes[position]]

    def modelled(self) -> str:
        """Which trials are at the reference levels, as in "12 of 240 trials, with laser off". Empty if all are."""
        if not self.reference:
            return ""
        count = sum(self._trials[code] for code, chosen in enumerate(self._is_reference) if chosen)
        levels = some([f"{name} {level}" for name, level in self.reference.items()])
        return f"{count:,} of {len(self._codes):,} trials, with {levels}"

    def how_to_pool(self) -> str:
        """How many trials are modelled, and the options that would take in the rest. Empty if all are."""
        options = " ".join(
            f'--pool "{name}"' if re.search(r"[^\w.-]", name) else f"--pool {name}" for name in self.levels
        )
        return options and (
            f"The model and the scores use only {self.modelled()}. To use the others too, pool each condition that "
            f"should not divide the trials: {options}."
        )

    def under(self, conditions: Mapping[str, object] | None = None) -> np.ndarray:
        """(trial,) those at some levels, and at the reference level of the other conditions that are not `tied`."""
        wanted, given = dict(self.reference), dict[str, str]()
        for name, level in Conditions.of(conditions).items():
            known = self.levels.get(name) or condition_levels(map(dict, self._combinations)).get(name)
            if name in self._ignored:
                raise InputError(f"The levels of {name!r} are pooled, so none can be chosen. Leave it out.")
            if not known:
                there = f"Use one of: {some(self.levels)}." if self.levels else "Leave it out."
                raise InputError(f"No trial has the condition {name!r}. {there}")
            if level not in known:
                raise InputError(f"No trial has {name} at the level {level!r}. Use one of: {some(known)}.")
            if name in self.levels:
                given[name], tied = level, self.tied(name, level)
                wanted = {other: usual for other, usual in wanted.items() if other not in tied}
        if not self.levels:
            return np.ones(len(self._codes), bool)
        return np.array([(wanted | given).items() <= levels.items() for levels in self._filled])[self._codes]

    def tied(self, name: str, level: str) -> list[str]:
        """The other conditions that always changed with this level, as a laser's power does with its being on."""
        changed, usual = (
            {item for levels in self._filled if levels[name] == at for item in levels.items()}
            for at in (level, self.reference[name])
        )
        shared = {name, *(other for other, _ in changed & usual)}
        return [other for other in self.levels if other not in shared]

    def level_of_trials(self, name: str) -> np.ndarray:
        """(trial,) positions in a condition's `levels`."""
        return np.array([self.levels[name].index(levels[name]) for levels in self._filled], int)[self._codes]

    def _choose_reference(self) -> None:
        combinations = [dict(key) for key in self._combinations]
        ranked: dict[str, list[str]] = {}
        for name, levels in condition_levels(combinations).items():
            if len(levels) > MOST_LEVELS:
                self._ignored.add(name)
            neutral = [level for word in _NEUTRAL for level in levels if level.lower() == word]
            neutral += filter(_WITHOUT.fullmatch, levels)
            if not neutral and any(name not in combination for combination in combinations):
                neutral = [ABSENT]
            levels = list(dict.fromkeys([*neutral[:1], *levels]))
            if len(levels) > 1 and name not in self._ignored:
                ranked[name] = levels
        self._filled = [{name: given.get(name, levels[0]) for name, levels in ranked.items()} for given in combinations]

        def rank(levels: dict[str, str]) -> tuple[int, list[int]]:
            places = [ranked[name].index(level) for name, level in levels.items()]
            return sum(map(bool, places)), places

        self.reference = min(self._filled, key=rank)  # a combination that was really played
        self.levels = {name: tuple(dict.fromkeys([self.reference[name], *ranked[name]])) for name in ranked}
        self._is_reference = [levels == self.reference for levels in self._filled]
