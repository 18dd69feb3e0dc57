"""The search for new stimuli: candidates are bred from parents, judged by a goal, and the best changed further."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ...acquisition.progress import Progress
from ...acquisition.stimuli import Stimuli
from ..features import rows_of
from ..features.design import Design
from ..features.rows import Rows
from ..model.stimulus_basis import StimulusBasis
from .changes import Change, Step, drawn

FEWEST = 12
"""The search is as wide as for so many stimuli, even if fewer are wanted."""


class Workshop(Protocol):
    """Makes sounds or images within the pool's limits. Parents and mates are positions in the stimuli."""

    def changes(self) -> Mapping[str, Change]: ...

    def made(self, stimuli: Stimuli, parent: int, mate: int, steps: Sequence[Step]) -> Any | None: ...

    def described(self, stimuli: Stimuli, drafts: Sequence[Any]) -> Stimuli: ...

    def ending(self, stimuli: Stimuli, parent: int) -> str: ...

    def write(self, stimuli: Stimuli, parent: int, mate: int, steps: Sequence[Step], file: Path) -> bool: ...


@dataclass(frozen=True)
class Candidate:
    parent: int
    mate: int
    steps: list[Step]

    def parents(self, changes: Mapping[str, Change]) -> tuple[int, int]:
        """The parent, and the mate if a step uses it or else the parent again."""
        return self.parent, self.mate if any(changes[step["change"]].mated for step in self.steps) else self.parent


class Goal(Protocol):
    """What new stimuli are for. It remembers the candidates that it was shown, in order."""

    tried: tuple[int, ...]
    """For each stimulus that is wanted, the candidates in each round. Later rounds change the best so far once more."""

    def couple(self, rng: np.random.Generator) -> tuple[int, int]:
        """A promising parent, and a mate for it."""
        ...

    def show(self, candidates: Sequence[Candidate], design: Design, rows: Rows) -> None: ...

    def best(self, count: int) -> list[tuple[int, dict[str, float]]]:
        """The best so far, best first and unlike each other, with what is expected of each."""
        ...


def search(
    goal: Goal, workshop: Workshop, basis: StimulusBasis, count: int, rng: np.random.Generator, progress: Progress
) -> list[tuple[Candidate, dict[str, float]]]:
    """The best candidates in order: more than `count`, since some may fail at full size."""
    stimuli, changes, width = basis.stimuli, workshop.changes(), max(count, FEWEST)
    shown: list[Candidate] = []
    batches = [(stage, width) for stage, times in enumerate(goal.tried) for _ in range(times)]
    leaders: list[Candidate] = []
    for number, (stage, size) in enumerate(batches):
        progress(number / len(batches), f"Trying out new {stimuli.kind}s")
        if shown and stage != batches[number - 1][0]:
            leaders = [shown[place] for place, _ in goal.best(width)]
        candidates, drafts = [], []
        for place in range(size):
            base = leaders[place % len(leaders)] if leaders else Candidate(*goal.couple(rng), [])
            steps = base.steps + drawn(changes, 1 if leaders else 1 + (rng.random() < 0.3), rng)
            candidate = Candidate(base.parent, base.mate, steps)
            if (draft := workshop.made(stimuli, *candidate.parents(changes), steps)) is not None:
                candidates.append(candidate)
                drafts.append(draft)
        if drafts:
            rows = rows_of(described := workshop.described(stimuli, drafts), basis.rows.segment_s)
            goal.show(candidates, basis.features.transform(described, rows), rows)
            shown += candidates
    return [(shown[place], expected) for place, expected in goal.best(2 * width)] if shown else []
