"""The cells' scores as words, as a table and as charts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np
import pandas as pd

from ....analysis import Experiment, scores_table
from ....analysis.snapshot import CellScores
from ...charts import Chart, Colour, Layer, Line, Points, Rule
from ...charts.trust import FIELDS, LEVELS, TONES
from ..document import EMPTY, Block, Column, Facts, Paragraph, Table, Tone, number

EXCLUDED = "excluded"
"""It stands in place of a verdict."""
_IN_TABLE = (
    *("trials", "spikes", "response", "reliability", "pair_score", "pair_ceiling"),
    *("row_score", "row_blind", "p_value", "q_value"),
)
_ALONE = (
    *("trials", "spikes", "response", "spontaneous_hz", "responsiveness", "latency_s", "reliability"),
    *("explained", "stability", "guided_over_random"),
)
_FULLER = {"explained": "Variance embedded", "stability": "High/low stability", "responsiveness": "Responsiveness"}
_MOST_LABELS = 3
_MOST_NAMED = 16


def beats_chance(cell: CellScores) -> bool:
    return LEVELS[cell.verdict] == "shown"


def median_of(cells: Sequence[CellScores], name: str) -> float | None:
    """Of one score, over the cells that have it."""
    values = [value for cell in cells if (value := getattr(cell, name)) is not None]
    return median(values) if values else None


def score_text(name: str, value: float | None) -> str:
    """One of `FIELDS`, with its unit."""
    return EMPTY if value is None else f"{number(value, _form(name))} {FIELDS[name].unit}".strip()


def cells_frame(experiment: Experiment, cells: Sequence[CellScores]) -> pd.DataFrame:
    """cells.csv: the scores of all the experiment's units, followed by their labels."""
    table = scores_table(cells)
    table["verdict"] = [EXCLUDED if cell.unit in experiment.excluded_units else cell.verdict for cell in cells]
    for name, texts in experiment.unit_labels.items():
        table[f"{name} (label)" if name in table else name] = [texts.get(cell.unit, "") for cell in cells]
    return table


def cells_table(experiment: Experiment, cells: Sequence[CellScores], pages: Mapping[str, str]) -> Table:
    """A row for each cell, linked to the id of its page. A cell with no page is an excluded one."""
    units, labels = [cell.unit for cell in cells], experiment.unit_labels
    titles = {} if experiment.data.sums.edges_s is None else {"response": "Rate (spikes/s)"}
    verdicts = [cell.verdict if cell.unit in pages else EXCLUDED for cell in cells]
    tones: list[Tone] = [TONES[LEVELS[cell.verdict]] if cell.unit in pages else "" for cell in cells]
    columns = [Column("Unit", units, links=[pages.get(unit, "") for unit in units])]
    columns += [Column(name, [str(labels[name].get(unit, "")) for unit in units]) for name in [*labels][:_MOST_LABELS]]
    columns.append(Column("Verdict", verdicts, tones=tones))
    for name in _IN_TABLE:
        values, field = [getattr(cell, name) for cell in cells], FIELDS[name]
        if any(value is not None for value in values):
            columns.append(Column.of_numbers(titles.get(name, field.title), values, _form(name), field.help))
    return Table(columns)


def cell_facts(cell: CellScores, response_unit: str) -> list[Block]:
    """One cell's scores, with the reasons for those that are missing."""

    def text(name: str) -> str:
        return score_text(name, getattr(cell, name))

    scored, values = cell.pair_score is not None, list[tuple[str, str]]()
    if scored:
        values = [
            ("Pair score (95% interval)", f"{text('pair_score')} ({text('pair_low')} to {text('pair_high')})"),
            ("Its ceiling", text("pair_ceiling")),
            ("Row score / blind", f"{text('row_score')} / {text('row_blind')}"),
            ("p / q", f"{text('p_value')} / {text('q_value')}"),
        ]
    unit = {"response": "" if response_unit == "amplitude" else f" {response_unit}"}
    values += [
        (_FULLER.get(n, FIELDS[n].title), text(n) + unit.get(n, "")) for n in _ALONE if getattr(cell, n) is not None
    ]
    reasons = " ".join(dict.fromkeys(why for name, why in cell.reasons.items() if name != "guided_over_random"))
    return [Facts(values, 5), *([Paragraph(f"Not measured: {reasons}", "muted")] if reasons else [])]


def score_charts(cells: Sequence[CellScores]) -> list[Chart]:
    """Pair scores in order and against their ceilings, and row scores against the blind ones."""
    scored = sorted((cell for cell in cells if cell.pair_score is not None), key=lambda cell: -(cell.pair_score or 0))
    titles = "Pair score of each cell", "Against the ceiling", "Row score against blind"
    if not scored:
        why = next((cell.reasons.get("pair_score", "") for cell in cells), "There are no cells.")
        return [Chart(title=title, message=f"No cell could be scored. {why}") for title in titles]
    pair, low, high, ceiling, row, blind = (
        np.array([getattr(cell, name) for cell in scored], float)
        for name in ("pair_score", "pair_low", "pair_high", "pair_ceiling", "row_score", "row_blind")
    )
    shown, size = np.array([beats_chance(cell) for cell in scored]), 6 if len(scored) < 100 else 3.5
    kinds: list[tuple[np.ndarray, str, Colour]] = [
        (~shown, "not shown to beat chance", "faint"),
        (shown, "beats chance", 0),
    ]
    kinds, rank = [kind for kind in kinds if kind[0].any()], np.arange(len(scored)) + 1

    def against(x: np.ndarray, y: np.ndarray) -> list[Layer]:
        ends = [np.nanmin([0, *x, *y]), np.nanmax([0.1, *x, *y])]
        marks = [Points(x[chosen], y[chosen], colour=colour, size=size) for chosen, _, colour in kinds]
        return [Line(ends, ends, colour="muted", width=1, dashed=True), *marks]

    ranked: list[Layer] = [
        Points(rank[chosen], pair[chosen], low=low[chosen], high=high[chosen], name=name, colour=colour, size=size)
        for chosen, name, colour in kinds[::-1]
    ]
    names = {place + 1.0: cell.unit for place, cell in enumerate(scored)} if len(scored) <= _MOST_NAMED else None
    ends = (0.3 - len(scored) / 50, len(scored) * 1.02 + 0.7)
    return [
        Chart(
            [Rule(y=0), *ranked],
            title=titles[0],
            x="Cells, best first",
            y="Pair score (ρ)",
            x_ticks=names,
            x_range=ends,
        ),
        Chart(against(ceiling, pair), title=titles[1], x="Noise ceiling (ρ)", y="Pair score (ρ)")
        if np.isfinite(ceiling).any()
        else Chart(title=titles[1], message=scored[0].reasons.get("pair_ceiling", "No cell has a ceiling.")),
        Chart(against(blind, row), title=titles[2], x="Blind row score (ρ)", y="Row score (ρ)"),
    ]


def _form(name: str) -> str:
    return {".0f": ",.0f"}.get(FIELDS[name].format, FIELDS[name].format)
