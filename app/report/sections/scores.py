"""The cells' scores as words, as a table and as charts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from statistics import median

import numpy as np
import pandas as pd

from ....analysis import Experiment, scores_table
from ....analysis.snapshot import CellScores
from ....analysis.tuning.summary import CellTuning
from ...charts import Chart, Colour, Layer, Line, Points, Rule
from ...charts.trust import FIELDS, LEVELS, TONES
from ...wording import number
from ..document import EMPTY, Block, Column, Facts, Paragraph, Table, Tone

EXCLUDED = "excluded"
"""It stands in place of a verdict."""
_IN_TABLE = (
    *("trials", "spikes", "response", "q_value", "response_r", "response_ceiling"),
    *("pair_score", "pair_ceiling", "trials_needed"),
)
_ALONE = (
    *("trials", "trials_needed", "spikes", "response", "spontaneous_hz", "responsiveness", "latency_s", "reliability"),
    *("explained", "stability", "guided_over_random"),
)
_FULLER = {"explained": "Variance embedded", "stability": "High/low stability", "responsiveness": "Responsiveness"}
_TITLES = {
    "pair_score_sd": "Its s.d.",
    "row_score": "Row score",
    "row_blind": "Blind row score",
    "beat_chance": "Tuned",
}
_MOST_LABELS = 3
_MOST_NAMED = 16


def titled(table: pd.DataFrame, caption: str) -> Table:
    """A table of scores, with titles in place of the names of its columns."""
    titles = _TITLES | {name: field.title for name, field in FIELDS.items()}
    return Table.of_frame(table.rename(columns=lambda name: titles.get(name, name.capitalize())), caption)


def median_of(cells: Sequence[CellScores], name: str) -> float | None:
    """Of one score, over the cells that have it."""
    values = [value for cell in cells if (value := getattr(cell, name)) is not None]
    return median(values) if values else None


def score_text(name: str, value: float | None) -> str:
    """One of `FIELDS`, with its unit."""
    return EMPTY if value is None else f"{number(value, _form(name))} {FIELDS[name].unit}".strip()


def cells_frame(experiment: Experiment, cells: Sequence[CellScores]) -> pd.DataFrame:
    """The scores of all the experiment's units, followed by their labels."""
    table = scores_table(cells)
    table["verdict"] = [EXCLUDED if cell.unit in experiment.excluded_units else cell.verdict for cell in cells]
    for name, texts in experiment.unit_labels.items():
        table[f"{name} (label)" if name in table else name] = [texts.get(cell.unit, "") for cell in cells]
    return table


def cells_table(
    experiment: Experiment, cells: Sequence[CellScores], pages: Mapping[str, str], tunings: Mapping[str, CellTuning]
) -> Table:
    """A row for each cell, linked to the id of its page. A cell with no page is an excluded one."""
    units, labels = [cell.unit for cell in cells], experiment.unit_labels
    titles = {} if experiment.data.sums.edges_s is None else {"response": "Rate (spikes/s)"}
    verdicts = [cell.verdict if cell.unit in pages else EXCLUDED for cell in cells]
    tones: list[Tone] = [TONES[LEVELS[cell.verdict]] if cell.unit in pages else "" for cell in cells]
    columns = [Column("Unit", units, links=[pages.get(unit, "") for unit in units])]
    columns += [Column(name, [str(labels[name].get(unit, "")) for unit in units]) for name in [*labels][:_MOST_LABELS]]
    columns.append(Column("Verdict", verdicts, tones=tones))
    columns.append(Column("Tuned to", [tunings[cell.unit].headline if cell.tuned else "" for cell in cells]))
    for name in _IN_TABLE:
        values, field = [getattr(cell, name) for cell in cells], FIELDS[name]
        if any(value is not None for value in values):
            columns.append(Column.of_numbers(titles.get(name, field.title), values, _form(name), field.help))
    return Table(columns)


def cell_facts(cell: CellScores, response_unit: str) -> list[Block]:
    """One cell's scores, with the reasons for those that are missing."""

    def text(name: str) -> str:
        return score_text(name, getattr(cell, name))

    values = [("Tells the stimuli apart: p / q", f"{text('p_value')} / {text('q_value')}")] * (cell.p_value is not None)
    for name, kind in (("response_r", "response"), ("pair_score", "pair")):
        if (value := getattr(cell, name)) is not None:
            value, low, high = (
                score_text(name, end) for end in (value, getattr(cell, f"{kind}_low"), getattr(cell, f"{kind}_high"))
            )
            values.append((f"{FIELDS[name].title}, 95% interval", f"{value} ({low} to {high})"))
            ceiling = getattr(cell, f"{kind}_ceiling")
            reached = ceiling is not None and getattr(cell, name) > ceiling
            values.append((FIELDS[f"{kind}_ceiling"].title, text(f"{kind}_ceiling") + ", met within error" * reached))
    unit = {"response": "" if response_unit == "amplitude" else f" {response_unit}"}
    values += [
        (_FULLER.get(n, FIELDS[n].title), text(n) + unit.get(n, "")) for n in _ALONE if getattr(cell, n) is not None
    ]
    reasons = " ".join(dict.fromkeys(why for name, why in cell.reasons.items() if name != "guided_over_random"))
    notes = [Paragraph(remark, "warning") for remark in cell.remarks]
    return [Facts(values, 5), *notes, *([Paragraph(f"Not measured: {reasons}", "muted")] if reasons else [])]


def score_charts(cells: Sequence[CellScores]) -> list[Chart]:
    """The predictions in order, and both scores against their ceilings."""
    scored = sorted((cell for cell in cells if cell.response_r is not None), key=lambda cell: -(cell.response_r or 0))
    titles = "Prediction of each cell", "Responses, against the ceiling", "Distances, against the ceiling"
    if not scored:
        why = next((cell.reasons.get("response_r", "") for cell in cells), "There are no cells.")
        return [Chart(title=title, message=f"No cell could be scored. {why}") for title in titles]

    def column(name: str) -> np.ndarray:
        return np.array([getattr(cell, name) for cell in scored], float)

    tuned, size = np.array([cell.tuned for cell in scored]), 6 if len(scored) < 100 else 3.5
    kinds: list[tuple[np.ndarray, str, Colour]] = [(~tuned, "not shown to be tuned", "faint"), (tuned, "tuned", 0)]
    kinds, rank = [kind for kind in kinds if kind[0].any()], np.arange(len(scored)) + 1

    def against(title: str, score: str, ceiling: str) -> Chart:
        x, y = column(ceiling), column(score)
        if not np.isfinite(x).any():
            return Chart(title=title, message=scored[0].reasons.get(ceiling, "No cell has a ceiling."))
        ends = [np.nanmin([0, *x, *y]), np.nanmax([0.1, *x, *y])]
        marks = [Points(x[chosen], y[chosen], colour=colour, size=size) for chosen, _, colour in kinds]
        diagonal = Line(ends, ends, colour="muted", width=1, dashed=True)
        return Chart([diagonal, *marks], title=title, x="Best possible", y=FIELDS[score].title)

    r, low, high = (column(name) for name in ("response_r", "response_low", "response_high"))
    ranked: list[Layer] = [
        Points(rank[chosen], r[chosen], low=low[chosen], high=high[chosen], name=name, colour=colour, size=size)
        for chosen, name, colour in kinds[::-1]
    ]
    names = {place + 1.0: cell.unit for place, cell in enumerate(scored)} if len(scored) <= _MOST_NAMED else None
    ends = (0.3 - len(scored) / 50, len(scored) * 1.02 + 0.7)
    y = FIELDS["response_r"].title
    return [
        Chart([Rule(y=0), *ranked], title=titles[0], x="Cells, best first", y=y, x_ticks=names, x_range=ends),
        against(titles[1], "response_r", "response_ceiling"),
        against(titles[2], "pair_score", "pair_ceiling"),
    ]


def _form(name: str) -> str:
    return {".0f": ",.0f"}.get(FIELDS[name].format, FIELDS[name].format)
