"""One summary across recordings: a page, a PDF, a row for each recording, and all their cells in one table."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...acquisition.errors import some
from ...acquisition.files.result_folder import ResultFolder
from ...acquisition.files.saving import write_csv
from ...acquisition.progress import Progress, part
from ...analysis.protocols import PROTOCOLS
from ..charts import Chart, Colour, Layer, Points, Rule
from ..charts.drawing import lay_out
from ..charts.trust import LEVELS
from ..report.document import Block, Document, Figure, Paragraph, Section
from ..report.outputs.html import write_page
from ..report.outputs.pdf import write_pdf
from ..report.sections.facts import SIMULATED
from ..report.sections.scores import EXCLUDED, titled
from ..wording import counted
from .groups import groups_sections
from .tasks import Analysing, Outcome, Task

_SCORES = ["pair_score", "pair_ceiling", "row_score", "row_blind", "reliability", "response_r", "response_ceiling"]
_MOST_IN_FIGURE = 60


def summary_files(task: type[Task] | Task) -> dict[str, str]:
    """The names of what a summary is made of. Those of a comparison's differ, so that both can share a folder."""
    prefix = "" if task.owner == Analysing.owner else "methods-"
    names = {"page": "summary.html", "pdf": "summary.pdf", "recordings": "recordings.csv"}
    return {role: prefix + name for role, name in names.items()} | {"table": task.table}


def summary_folder(task: type[Task] | Task, folder: Path) -> ResultFolder:
    """The files of a summary."""
    return ResultFolder(folder, f"{task.owner}-summary")


SUMMARY_FILES = (
    "figures",
    "groups.csv",
    *(name for task in Task.__subclasses__() for name in summary_files(task).values()),
)


@dataclass(frozen=True)
class Entry:
    """One recording of many. `name` is that of its folder of results."""

    name: str
    path: Path
    outcome: Outcome


def write_summary(task: Task, folder: Path, work: Callable[[Progress], list[Entry]], progress: Progress) -> list[Entry]:
    """See that the summary can be written, do the `work`, and summarise the entries that it returns."""
    files = summary_files(task)
    with summary_folder(task, folder).writing(files.values()) as draft:
        entries = work(part(progress, 0, 0.98))
        progress(0.98, "Writing the summary")
        good = [entry for entry in entries if not entry.outcome.error]
        texts = [pd.read_csv(folder / e.name / task.table, dtype=str, keep_default_na=False) for e in good]
        rows = pd.DataFrame(columns=pd.Index(["recording", "unit"]))
        if good:
            renamed = (table.rename(columns={"recording": "recording (label)"}) for table in texts)
            rows = pd.concat(renamed, keys=[entry.name for entry in good], names=["recording"]).reset_index(level=0)
        write_csv(rows, draft / task.table)
        banner = _banner(good)
        scores = rows.assign(**{name: pd.to_numeric(rows[name], errors="coerce") for name in _SCORES if name in rows})
        summarise = _of_reports if isinstance(task, Analysing) else _of_comparisons
        table, blocks = summarise(scores, draft, banner) if good else (rows.filter(["recording"]), [])
        write_csv(_with_outcomes(table, entries), draft / files["recordings"])
        about = f"{counted(len(entries), 'recording')}. Written by isoresponse on {time.strftime('%Y-%m-%d')}."
        sections = [Section("summary", "Summary", blocks)] * bool(good)
        if good and isinstance(task, Analysing):
            sections += groups_sections(rows, {entry.name: folder / entry.name for entry in good}, draft, banner)
        sections += _failures(entries)
        document = Document("Across recordings", about, sections, banner)
        write_page(document, draft / files["page"])
        write_pdf(document, draft / files["pdf"])
    return entries


def _of_reports(cells: Any, folder: Path, banner: str) -> tuple[Any, list[Block]]:
    cells = cells[cells["verdict"] != EXCLUDED]
    cells = cells.assign(beat_chance=cells["verdict"].map(LEVELS) == "shown", trials=cells["trials"].astype(int))
    grouped = cells.groupby("recording", sort=False)
    counts = {"cells": grouped.size(), "beat_chance": grouped["beat_chance"].sum(), "trials": grouped["trials"].max()}
    table = pd.concat(
        [pd.DataFrame(counts), grouped[[name for name in _SCORES if name in cells]].median()], axis=1
    ).reset_index()
    shown = cells["beat_chance"]
    lead = f"{shown.sum():,} of {counted(len(cells), 'cell')} in {counted(len(table), 'recording')} shown to be tuned"
    kinds: list[tuple[Any, str, Colour]] = [
        (cells[~shown], "not shown to be tuned", "faint"),
        (cells[shown], "tuned", 0),
    ]
    blocks: list[Block] = [Paragraph("The scores in the table are medians over each recording's cells.", lead=lead)]
    for first in range(0, len(table), _MOST_IN_FIGURE):
        page = table[first : first + _MOST_IN_FIGURE].set_index("recording")
        chart = _strips(kinds, "recording", page["pair_score"], "median")
        ceilings = Points(
            page["pair_ceiling"], np.arange(len(page)), name="median ceiling", colour="good", symbol="ring", size=9
        )
        drawing = lay_out([(60 + max(10 * len(page), 90), [replace(chart, layers=[*chart.layers, ceilings])])])
        name = f"recordings-{first // _MOST_IN_FIGURE + 1}"
        blocks.append(Figure.saved(drawing, "The cross-validated pair score of every cell.", folder, name, banner))
    listing = titled(table.drop(columns=["row_score", "row_blind"]), "")
    pages = replace(listing.columns[0], links=[f"{name}/report.html" for name in listing.columns[0].texts])
    return table, [*blocks[:1], replace(listing, columns=[pages, *listing.columns[1:]]), *blocks[1:]]


def _of_comparisons(cells: Any, folder: Path, banner: str) -> tuple[Any, list[Block]]:
    scores = [name for name in _SCORES if name in cells]
    grouped = cells.groupby(["recording", "protocol", "method"], sort=False)
    table: Any = pd.concat([grouped["row_score"].count().rename("cells"), grouped[scores].mean()], axis=1).reset_index()
    table["features"] = grouped["features"].first().to_numpy()
    blocks: list[Block] = [Paragraph("Each recording counts once, with the mean over its cells.")]
    for protocol in cells["protocol"].unique():
        of_protocol: Any = table[table["protocol"] == protocol]
        methods = of_protocol.groupby("method", sort=False)
        means = methods[scores].mean()
        means.insert(1, "pair_score_sd", methods["pair_score"].std())
        means.insert(0, "recordings", methods["row_score"].count())
        means["features"] = methods["features"].first()
        means = means.sort_values(["pair_score", "row_score"], ascending=False)
        blocks.append(titled(means.reset_index(), f"{PROTOCOLS[protocol]}: means over recordings"))
        chart = _strips([(of_protocol, "recording", 0)], "method", means["pair_score"], "mean")
        drawing, caption = (
            lay_out([(60 + max(10 * len(means), 90), [chart])]),
            f"{PROTOCOLS[protocol]}: the pair scores.",
        )
        blocks.append(Figure.saved(drawing, caption, folder, f"methods-{protocol}", banner))
    return table, [*blocks, titled(table, "Each recording: means over cells")]


def _strips(kinds: Sequence[tuple[Any, str, Colour]], by: str, centres: Any, centre: str) -> Chart:
    """A line of pair scores for each name in the index of `centres`."""
    if centres.isna().all():
        return Chart(message="There are no pair scores: too few stimuli were held out.")
    line, rng = {name: place for place, name in enumerate(centres.index)}, np.random.default_rng(0)
    layers: list[Layer] = [Rule(0)]
    for rows, name, colour in kinds:
        y = rows[by].map(line).to_numpy(float) + rng.uniform(-0.25, 0.25, len(rows))
        layers += [Points(rows["pair_score"], y, name=name, colour=colour, size=4.5, opacity=0.8)] * bool(len(rows))
    layers.append(Points(centres, np.arange(len(line)), name=centre, colour="ink", size=9))
    return Chart(layers, x="Pair score (ρ)", y_ticks=list(line), y_down=True, y_range=(-0.6, len(line) - 0.4))


def _with_outcomes(table: Any, entries: Sequence[Entry]) -> pd.DataFrame:
    rows = [(entry.name, entry.outcome.simulated, str(entry.path), entry.outcome.error) for entry in entries]
    outcomes = pd.DataFrame(rows, columns=pd.Index(["recording", "simulated", "path", "error"]))
    table = table.astype({name: "Int64" for name, dtype in table.dtypes.items() if dtype.kind == "i"})
    return outcomes[["recording"]].merge(table, how="left").merge(outcomes)


def _failures(entries: Sequence[Entry]) -> list[Section]:
    failed = [Paragraph(f"{entry.name}: {entry.outcome.error}", "bad") for entry in entries if entry.outcome.error]
    return [Section("failed", f"{counted(len(failed), 'recording')} left out", failed)] if failed else []


def _banner(entries: Sequence[Entry]) -> str:
    names = [entry.name for entry in entries if entry.outcome.simulated]
    return SIMULATED * bool(names) + f" in {some(names, 3)}" * (0 < len(names) < len(entries))
