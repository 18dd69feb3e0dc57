"""How far to trust a cell, in words and as a learning curve."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from .layers import Chart, Layer, Line, Points, Rule

if TYPE_CHECKING:
    from ...analysis.snapshot import CellScores

Level = Literal["shown", "unproven", "chance"]
"""The cell tells the stimuli apart; or that is not known yet; or a useful effect is ruled out."""

LEVELS: dict[str, Level] = {
    "done": "shown",
    "still improving": "shown",
    "selective, not predicted": "shown",
    "too little data": "unproven",
    "no better than chance": "chance",
}
TONES: dict[Level, Literal["good", "warning", "bad"]] = {"shown": "good", "unproven": "warning", "chance": "bad"}
_MOST_NAMED = 4


class Field(NamedTuple):
    """How one of `CellScores`' numbers is shown."""

    title: str
    format: str
    help: str
    unit: str = ""

    def text(self, value: float) -> str:
        """A value with its unit."""
        return f"{float(value):z{self.format}} {self.unit}".strip()


FIELDS = {
    "response_r": Field("Prediction (r)", ".2f", "Predicted against measured responses to held-out stimuli."),
    "response_ceiling": Field("Best possible r", ".2f", "The prediction that this cell's noise allows."),
    "pair_score": Field("Pair score", ".2f", "Predicted against measured distances among held-out stimuli."),
    "pair_ceiling": Field("Best possible pair", ".2f", "The pair score of a model that knew the true responses."),
    "trials_needed": Field("Trials needed", ".0f", "Roughly how many more trials until the cell is done."),
    "q_value": Field("q (false discovery)", ".2g", "The p-value corrected for the number of cells."),
    "p_value": Field("p", ".2g", "The chance that a cell which ignores the stimuli would seem to tell them apart so."),
    "pair_low": Field("Pair score, low", ".2f", "The lower end of the pair score's 95% interval."),
    "pair_high": Field("Pair score, high", ".2f", "The upper end of the pair score's 95% interval."),
    "reliability": Field("Reliability", ".2f", "Split-half reliability of the responses."),
    "response": Field("Response", ".3g", "The mean in the response window, in spikes/s or as an amplitude."),
    "spontaneous_hz": Field("Spontaneous", ".3g", "The rate before onset.", "spikes/s"),
    "responsiveness": Field("Driven", ".1f", "Responsiveness: response against baseline; negative if suppressed.", "z"),
    "latency_s": Field("Latency", ".3f", "From onset to the start of the response.", "s"),
    "explained": Field("Explained", ".2f", "The share of the learned distances' variance that the embedding shows."),
    "stability": Field("Stability", ".2f", "How well the high and low split survives other trials."),
    "guided_over_random": Field("Guided/random", ".2f", "The mean response in guided trials over that in random ones."),
    "trials": Field("Trials", ".0f", "Trials in which the cell was recorded."),
    "spikes": Field("Spikes", ".0f", "Spikes in the response window."),
}


@dataclass(frozen=True)
class Trust:
    """Whether a picture of the metric means anything, and a sentence that says so."""

    level: Level
    text: str


def trust_of(cells: Sequence[CellScores | None]) -> Trust:
    """For one cell or a group. None stands for a cell that has not been scored yet."""
    levels: list[Level] = [LEVELS[cell.verdict] if cell else "unproven" for cell in cells]
    if not any(cells):
        return Trust("unproven", "Not scored yet, so what is drawn may be noise.")
    if len(cells) > 1 or not (cell := cells[0]):
        level = min(levels, key=list(TONES).index)
        waiting = f"; {levels.count('unproven')} cannot be judged yet" if "unproven" in levels else ""
        return Trust(level, f"{levels.count('shown')} of these {len(cells)} cells are tuned{waiting}.")
    facts = [] if cell.q_value is None else ["q < 0.001" if cell.q_value < 0.001 else f"q = {cell.q_value:.2g}"]
    for name, value, ceiling in (
        ("prediction r", cell.response_r, cell.response_ceiling),
        ("pair score", cell.pair_score, cell.pair_ceiling),
    ):
        if value is not None:
            limit = (
                "" if ceiling is None else " (at its ceiling)" if value > ceiling > 0.1 else f" (ceiling {ceiling:.2f})"
            )
            facts.append(f"{name} {value:z.2f}{limit}")
    sentences = [f"{cell.verdict.capitalize()}{': ' * bool(facts)}{', '.join(facts)}.", *cell.remarks]
    if cell.trials_needed:
        sentences.append(f"About {cell.trials_needed:,} more trials until done.")
    if cell.q_value is None and "p_value" in cell.reasons:
        sentences.append(cell.reasons["p_value"])
    return Trust(levels[0], " ".join(sentences))


def curve_chart(cells: Sequence[CellScores]) -> Chart:
    """The learning curves of some cells; for one cell, against its ceiling and with the last score's interval."""
    layers: list[Layer] = [Rule(y=0, name="chance", colour="faint")]
    curves = [(cell.unit, cell.curve) for cell in cells if cell.curve is not None and len(cell.curve.trials)]
    if len(curves) > _MOST_NAMED:
        x, y = (
            np.concatenate([[*getattr(curve, name), np.nan] for _, curve in curves])
            for name in ("trials", "pair_score")
        )
        layers.append(Line(x, y, name="each cell", width=1, opacity=0.5))
    for colour, (unit, curve) in enumerate(curves if len(curves) <= _MOST_NAMED else ()):
        layers.append(Line(curve.trials, curve.pair_score, name=unit if len(cells) > 1 else "score", colour=colour))
        layers.append(Points(curve.trials, curve.pair_score, colour=colour, size=5))
    if len(layers) == 1:
        reasons = (cell.reasons.get(field) for cell in cells for field in ("curve", "pair_score"))
        return Chart(title="Learning curve", message=next(filter(None, reasons), "Too few trials for a curve."))
    if len(cells) == 1:
        cell = cells[0]
        if cell.pair_score is not None and cell.pair_low is not None and cell.pair_high is not None:
            layers.append(Points([cell.trials], [cell.pair_score], low=[cell.pair_low], high=[cell.pair_high]))
        if cell.pair_ceiling is not None:
            layers.append(Rule(y=cell.pair_ceiling, name="best possible", colour="good"))
    most = max(cell.trials for cell in cells)
    chart = Chart(layers, title="Learning curve", x="Trials", y="Pair score (ρ)", x_range=(0, most * 1.04))
    low, high = chart.view("y")
    return replace(chart, y_range=(min(low, -0.05), max(high, 0.5)))  # noise about 0 must not fill the plot
