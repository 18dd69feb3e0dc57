"""The experiment's main facts, and the quality of its metrics, in words."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....analysis.response_window import misses
from ....analysis.snapshot import CellScores, CellSnapshot
from ..document import Block, Facts, Paragraph
from .facts import ReportFacts
from .scores import median_of, score_text


def metric_blocks(cells: Sequence[CellScores], population: CellSnapshot) -> list[Block]:
    """What a metric is, and how good these are. `cells` are those not excluded."""
    text = (
        "A cell's metric says which stimuli it treats as alike. Its pair score says how well it predicts the distances "
        "between the responses to stimuli that it was not fitted to."
    )
    shown = [cell for cell in cells if cell.tuned and cell.pair_score is not None]
    return [Paragraph(" ".join([text, _quality(cells, shown), _shape(population)]) if shown else text)]


def facts_blocks(facts: ReportFacts, cells: Sequence[CellScores]) -> list[Block]:
    """The experiment's main facts, after a warning if the window misses the response."""
    experiment, played, blocks = facts.experiment, facts.repeats[facts.repeats > 0], list[Block]()
    if facts.proposed_s and misses(experiment.settings.span_s, facts.proposed_s):
        start, stop = facts.proposed_s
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


def _quality(cells: Sequence[CellScores], shown: Sequence[CellScores]) -> str:
    def typical(among: Sequence[CellScores], name: str) -> str:
        return score_text(name, median_of(among, name))

    best = max(shown, key=lambda cell: cell.pair_score or 0)
    text = f"The median pair score is {typical(cells, 'pair_score')}, where chance is 0"
    if median_of(cells, "pair_ceiling") is not None:
        text += f" and the noise allows {typical(cells, 'pair_ceiling')}"
    if len(shown) < len(cells):
        text += f"; among the tuned cells it is {typical(shown, 'pair_score')}"
    return f"{text}. The highest is that of {best.unit}, at {score_text('pair_score', best.pair_score)}."


def _shape(population: CellSnapshot) -> str:
    explained = population.embeddings["learned"].explained
    if len(explained) == 1:
        return f"The population's metric is one-dimensional: one axis holds {explained[0]:.0%} of its variance."
    return f"Two dimensions hold {explained.sum():.0%} of the variance of the population's metric."


def _less(kept: int, excluded: int) -> str:
    return f"{kept:,}" + f", and {excluded:,} excluded" * bool(excluded)
