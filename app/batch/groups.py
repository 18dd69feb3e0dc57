"""Areas, days and conditions compared across recordings."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...acquisition.files.saving import write_csv
from ...analysis.tuning.groups import clustered_mean
from ..charts.drawing import lay_out
from ..report.document import Block, Column, Figure, Paragraph, Section, Table
from ..report.sections.groups import FILE, Grouping, dividing, estimate_text, groups_frame, with_gains
from ..report.sections.scores import EXCLUDED

_WITHIN = "clusters of cells within a recording, so a difference is one between these very recordings"


def groups_sections(cells: Any, reports: Mapping[str, Path], folder: Path, banner: str) -> list[Section]:
    """From all the recordings' cells.csv as text, and each one's folder. It writes its files to `folder`."""
    cells = cells[cells["verdict"] != EXCLUDED].reset_index(drop=True)
    if len(reports) < 2 or "cluster" not in cells or cells.empty:
        return []
    labels = [name for path in reports.values() for name in _labels(path)]
    effects, recordings = _effects(reports), cells["recording"].tolist()
    cells = with_gains(cells, effects, ["recording", "unit"])
    groupings = [
        Grouping.of(cells, label, recordings, "recordings", {}) for label in dividing(cells, [*dict.fromkeys(labels)])
    ]
    clusters = (cells["recording"] + "/" + cells["cluster"].fillna("")).tolist()
    groupings.append(Grouping.of(cells, "recording", clusters, _WITHIN, {}))
    write_csv(groups_frame(groupings), folder / FILE)
    blocks = _conditions(effects.query("gain > 0"))
    for number, grouping in enumerate(groupings, 1):
        name = f"groups-{number}"
        blocks += grouping.blocks(lambda rows, text, name=name: Figure.saved(lay_out(rows), text, folder, name, banner))
    return [Section("groups", "Groups of cells compared", blocks)]


def _labels(report: Path) -> list[str]:
    """In cells.csv they follow the notes."""
    names = pd.read_csv(report / "cells.csv", nrows=0).columns.tolist()
    return [name for name in names[names.index("notes") + 1 :] if name != "recording"]


def _effects(reports: Mapping[str, Path]) -> Any:
    """Their conditions.csv, one after another."""
    tables = [pd.DataFrame(columns=pd.Index(["recording", "unit", "condition", "level", "gain"]))]
    for name, path in reports.items():
        if (file := path / "conditions.csv").is_file():
            tables.append(pd.read_csv(file, dtype=str, keep_default_na=False).assign(recording=name))
    effects: Any = pd.concat(tables)
    return effects.assign(gain=pd.to_numeric(effects["gain"], errors="coerce"))


def _conditions(effects: Any) -> list[Block]:
    rows = []
    for (condition, level), alike in effects.groupby(["condition", "level"], sort=False):
        gain = clustered_mean(np.log(alike["gain"].to_numpy()), alike["recording"].tolist())
        rows.append(
            (f"{condition} {level}", str(len(alike)), str(alike["recording"].nunique()), estimate_text(gain, np.exp))
        )
    titles = "Condition", "Cells", "Recordings", "Gain (95% interval)"
    text = "The geometric mean of the cells' gains. The independent units are recordings, not cells."
    columns = [Column(title, texts) for title, texts in zip(titles, zip(*rows, strict=True), strict=False)]
    return [Paragraph(text, lead="By condition"), Table(columns)] if rows else []
