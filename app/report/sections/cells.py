"""All that a report works out for single cells: their scores, tuning, pages and numbers.

Cells are taken in batches that depend only on the data, so the results are the same in any number of processes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....acquisition.files.names import distinct_file_names
from ....acquisition.progress import Progress, part
from ....analysis.evaluation.assessment import quick_pass, slow_pass
from ....analysis.evaluation.verdicts import Evidence, judged
from ....analysis.geometry.stability import Halves, Placed
from ....analysis.model.base import ResponseModel
from ....analysis.model.metric import Placement
from ....analysis.snapshot import CellScores
from ....analysis.tuning.summary import CellTuning, Describer
from ...charts.cell.tuning import figures_of
from ...charts.directions import leanings
from ...charts.drawing import lay_out
from ...charts.sets import checks_text
from ...charts.trust import LEVELS, TONES, trust_of
from ..document import Block, Figure, Paragraph
from ..outputs.arrays import Numbers, numbers_of
from .facts import SIMULATED, ReportFacts
from .figures import Figures
from .scores import cell_facts

_MOST_CELLS, _FEWEST_BATCHES = 25, 10
_MOST_NUMBERS = 1_500_000
"""A batch holds no more single responses than this, unless one cell has."""


class Batch(NamedTuple):
    """Neighbouring cells, by their positions among the units."""

    cells: Mapping[int, Evidence]
    members: Sequence[int]
    """Those that are in the population."""


class Cell(NamedTuple):
    """What is made of one cell. An excluded one has only its scores."""

    scores: CellScores
    tuning: CellTuning | None = None
    blocks: Sequence[Block] = ()
    numbers: Numbers | None = None
    placement: Placement | None = None
    placed: Mapping[str, Placed] | None = None
    """What the population's checks may use again."""


def cell_names(facts: ReportFacts) -> dict[str, str]:
    """For each cell that is not excluded, the name of its figure and of its arrays."""
    return dict(zip(facts.units, distinct_file_names(facts.units), strict=True))


@dataclass(eq=False)
class CellWorker:
    """Of an experiment in which no cell borrows. It writes the cells' figures into the `folder`."""

    facts: ReportFacts
    sets: int
    folder: Path
    _last: Sequence[int] = ()

    def __getstate__(self) -> dict[str, Any]:
        return {"facts": self.facts, "sets": self.sets, "folder": self.folder}

    @property
    def model(self) -> ResponseModel:
        return self.facts.experiment.model

    @cached_property
    def halves(self) -> Halves:
        return Halves(self.model)

    @cached_property
    def figures(self) -> Figures:
        return Figures(self.facts.experiment)

    def batches(self, cells: Mapping[int, Evidence], members: Sequence[int]) -> list[Batch]:
        """Of about one size, and enough of them to share among processes."""
        sums = self.model.data.sums
        most = np.clip(_MOST_NUMBERS // (sums.repeats.sum(0).max() * sums.bins + 1), 1, _MOST_CELLS)
        most = min(int(most), max(len(cells) // _FEWEST_BATCHES, 1))
        parts = [part.tolist() for part in np.array_split(list(cells), -(-len(cells) // most))]
        return [Batch({cell: cells[cell] for cell in part}, sorted(set(part) & set(members))) for part in parts]

    def tested(self, cells: list[int], progress: Progress) -> dict[int, Evidence]:
        return quick_pass(self.model, cells, progress)

    def described(self, batch: Batch, progress: Progress) -> list[Cell]:
        model, data = self.model, self.model.data
        model.forget(self._last)
        self._last = [cell for cell in batch.cells if data.units[cell] in self._names]
        model.metrics(batch.members)  # by themselves, as the population fits them
        model.metrics(self._last)
        self.halves.metrics(
            [cell for cell in self._last if LEVELS[judged(batch.cells[cell], data).verdict] != "chance"]
        )
        refined = slow_pass(model, batch.cells, self.halves, progress=part(progress, 0, 0.25))
        scores, found = [judged(cell, data) for cell in refined.values()], []
        tunings = {cell.unit: cell for cell in self._describer.of(scores, part(progress, 0.25, 0.3))}
        for done, (cell, scored) in enumerate(zip(refined, scores, strict=True)):
            progress(0.3 + 0.7 * done / len(refined), "")
            found.append(self._cell(cell, scored, tunings[scored.unit]) if scored.unit in tunings else Cell(scored))
        return found

    @cached_property
    def _describer(self) -> Describer:
        return Describer(self.facts.experiment)

    @cached_property
    def _names(self) -> dict[str, str]:
        return cell_names(self.facts)

    def _cell(self, cell: int, scores: CellScores, tuning: CellTuning) -> Cell:
        (metric,), name = self.model.metrics([cell]), self._names[scores.unit]
        placement = metric.placement if len(metric.posterior.rows) else None
        if not scores.trials:
            nothing = Paragraph("This cell was recorded in none of the trials, so there is nothing to draw.", "warning")
            return Cell(scores, tuning, [nothing], None, placement)
        trust, snapshot = trust_of([scores]), self.facts.experiment.snapshot(scores.unit, self.sets, quick=True)
        caption, placed = self.facts.points_text(), None
        if trust.level != "chance":
            snapshot = self.halves.checked(snapshot, placed := self.halves.placed(snapshot))
            caption += f"{features_text(leanings(snapshot))} {checks_text(snapshot.partitions['sets'])}"
        caution = " What is drawn of the metric may be noise." * (trust.level == "unproven")
        drawing = lay_out(self.figures.cell(snapshot, scores, trust.level, tuning))
        figures = "; ".join(f"{title} {value}" for title, value in figures_of(tuning))
        blocks = [
            Paragraph(trust.text + caution, TONES[trust.level], lead=tuning.sentence),
            Figure.saved(drawing, caption, self.folder, f"cells/{name}", SIMULATED * self.facts.simulated),
            *[Paragraph(f"{figures}.", "muted")] * bool(figures),
            *cell_facts(scores, snapshot.response_unit),
        ]
        return Cell(scores, tuning, blocks, numbers_of(name, scores.unit, snapshot), placement, placed)


def features_text(leanings: str) -> str:
    """For the end of a caption."""
    return f" The metric rests on these features: {leanings}." if leanings else ""
