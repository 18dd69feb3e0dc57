"""What a supervisor reads in a minute."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ....analysis.snapshot import CellScores, CellSnapshot
from ...wording import counted, listed
from ..document import Block, Facts, Paragraph
from .facts import ReportFacts
from .scores import beats_chance, median_of, score_text

_LEAST_OVERLAP = 0.5
"""Where the window used holds less than this of the one proposed, the summary says so."""


def summary_blocks(facts: ReportFacts, cells: Sequence[CellScores], population: CellSnapshot | None) -> list[Block]:
    """The findings in a few sentences, and the experiment's main facts. `cells` are those not excluded."""
    experiment, shown = facts.experiment, [cell for cell in cells if beats_chance(cell)]
    verdicts, played = Counter(cell.verdict for cell in cells), facts.repeats[facts.repeats > 0]
    verb = "has" if len(shown) == 1 else "have"
    lead = f"{len(shown):,} of {counted(len(cells), 'cell')} {verb} a metric that beats chance"
    rest = {"no better than chance": "no better than chance", "too little data": "with too little data to tell"}
    text = (
        "A cell's metric says which stimuli it treats as alike. It beats chance if it predicts how far apart the "
        "responses are to stimuli that it was not fitted to."
    )
    if others := [f"{verdicts[verdict]:,} {words}" for verdict, words in rest.items() if verdicts[verdict]]:
        text += f" That leaves {listed(others)}."
    blocks: list[Block] = [Paragraph(text, lead=lead)]
    if shown:
        blocks.append(Paragraph(_quality(cells, shown, verdicts["done"])))
    if shown and population:
        blocks.append(Paragraph(_shape(population)))
    if facts.proposed_s:
        (start, stop), (first, last) = facts.proposed_s, experiment.settings.span_s
        if min(stop, last) - max(start, first) < _LEAST_OVERLAP * (stop - start):
            advice = (
                f"Most of the span in which the cells respond lies outside the window. Try --window {start:g} {stop:g}."
            )
            blocks.append(Paragraph(advice, "warning"))
    repeats = f"{played.min()} to {played.max()}, median {np.median(played):g}" if np.ptp(played) else f"{played[0]}"
    overview = [
        ("Cells", _less(len(cells), len(experiment.excluded_units))),
        ("Trials", _less(int(played.sum()), len(experiment.excluded_trials))),
        ("Stimuli played", f"{len(played):,} of {len(experiment.stimuli):,}"),
        ("Repeats of each", repeats),
        *facts.windows(),
        ("Response distance", experiment.settings.distance.replace("chi2", "χ²")),
    ]
    if (reliability := median_of(cells, "reliability")) is not None:
        overview.append(("Median reliability", score_text("reliability", reliability)))
    return [*blocks, Facts(overview)]


def _quality(cells: Sequence[CellScores], shown: Sequence[CellScores], done: int) -> str:
    def typical(among: Sequence[CellScores], name: str) -> str:
        return score_text(name, median_of(among, name))

    best = max(shown, key=lambda cell: cell.pair_score or 0)
    text = f"The median pair score is {typical(cells, 'pair_score')}, where chance is 0"
    if median_of(cells, "pair_ceiling") is not None:
        text += f" and the noise allows {typical(cells, 'pair_ceiling')}"
    if len(shown) < len(cells):
        text += f"; among the cells that beat chance it is {typical(shown, 'pair_score')}"
    text += f". The best cell is {best.unit}, at {score_text('pair_score', best.pair_score)}. "
    if done == len(shown):
        return f"{text}The learning curves of the cells that beat chance have levelled off."
    return f"{text}For {counted(len(shown) - done, 'cell')}, more trials may still raise the score."


def _shape(population: CellSnapshot) -> str:
    explained = population.embeddings["learned"].explained
    if len(explained) == 1:
        return f"The population's metric is one-dimensional: one axis holds {explained[0]:.0%} of its variance."
    return f"Two dimensions hold {explained.sum():.0%} of the variance of the population's metric."


def _less(kept: int, excluded: int) -> str:
    return f"{kept:,}" + f", and {excluded:,} excluded" * bool(excluded)
