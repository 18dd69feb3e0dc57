"""The prediction that an iso-response test freezes before its trials. A recording keeps one for each test."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any


@dataclass(frozen=True)
class IsoPlan:
    """Everything that a test decides beforehand. Its outcome follows from this and the trials, and is never stored."""

    units: tuple[str, ...]
    reference: str
    matches: tuple[str, ...]
    controls: tuple[str, ...]
    margin: float
    """The distance from the reference within which a match must lie, as a share of the controls' distance."""
    edges_s: tuple[float, ...]
    """From onset, the parts of the window in which spikes are counted. Empty for values."""
    kinds: tuple[str, ...]
    """For each unit, whether its responses are "counts", "amplitudes" or "signed" amplitudes."""
    predicted: tuple[float, ...]
    """For each of `stimuli`, its expected distance from the reference, as a share of the controls'."""
    physical: tuple[float, ...]
    """For each of `stimuli`, its physical distance from the reference, as a share of a typical stimulus's."""
    rounds_needed: int
    """About how many rounds confirm true matches, nine times in ten. A round plays each of `stimuli` once."""
    most_rounds: int
    first: int = 0
    """The position of the first trial that may count."""
    stop: int | None = None
    """If the test was stopped, or another was started, the position of the first trial that no longer counts."""
    held_back: tuple[int, ...] = ()
    """For a test made offline, the positions of its trials. The prediction was made without them."""
    cautions: tuple[str, ...] = ()
    points: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, hash=False)
    """Until a test in a space is started, the parameters of those of its stimuli that are new."""

    @property
    def stimuli(self) -> tuple[str, ...]:
        """The reference, the matches and the controls."""
        return self.reference, *self.matches, *self.controls

    @property
    def trials_needed(self) -> int:
        return self.rounds_needed * len(self.stimuli)

    @property
    def most_trials(self) -> int:
        return self.most_rounds * len(self.stimuli)

    def with_stimuli_renamed(self, names: Mapping[str, str]) -> IsoPlan:
        reference, *others = (names.get(stimulus, stimulus) for stimulus in self.stimuli)
        matches, controls = others[: len(self.matches)], others[len(self.matches) :]
        named = re.compile(rf"\b({'|'.join(map(re.escape, names))})\b")
        cautions = tuple(named.sub(lambda found: names[found[0]], text) if names else text for text in self.cautions)
        return replace(self, reference=reference, matches=tuple(matches), controls=tuple(controls), cautions=cautions)

    def stopped(self, position: int) -> IsoPlan:
        """With no trial counting from this position on, unless it was stopped before."""
        return replace(self, stop=position) if self.stop is None else self

    def moved(self, places: Mapping[int, int]) -> IsoPlan:
        """For trials that were numbered anew. `places` gives each kept trial's new position by its old one."""
        kept = sorted(places)

        def edge(position: int) -> int:
            at = bisect_left(kept, position)
            return places[kept[at]] if at < len(kept) else max(places.values(), default=-1) + 1

        held_back = tuple(places[position] for position in self.held_back if position in places)
        return replace(self, first=edge(self.first), stop=self.stop and edge(self.stop), held_back=held_back)


def plans_to_json(plans: Iterable[IsoPlan]) -> list[dict[str, Any]]:
    return [{name: value for name, value in vars(plan).items() if name != "points"} for plan in plans]


def plans_from_json(stored: Sequence[Mapping[str, Any]]) -> tuple[IsoPlan, ...]:
    def plan(values: Mapping[str, Any]) -> IsoPlan:
        known: dict[str, Any] = {part.name: values[part.name] for part in fields(IsoPlan) if part.name in values}
        known |= {name: tuple(value) for name, value in known.items() if isinstance(value, list)}
        return IsoPlan(**known)

    return tuple(map(plan, stored))
