"""Areas, days and conditions compared, within one recording or across several."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ....acquisition.quantities import Quantity
from ....analysis.tuning.groups import MOST_GROUPS, Difference, Estimate, differences
from ...charts import Chart, Points
from ...charts.cell.tuning import INDICES
from ...charts.drawing import Row
from ...charts.trust import LEVELS
from ...wording import number
from ..document import Block, Column, Paragraph, Table

FILE = "groups.csv"
CLEAR_Q = 0.05
_MEASURES = {
    "response": "Mean response",
    "latency_s": "Latency (s)",
    "response_r": "Prediction (r)",
    "sparseness": "Sparseness",
}
_PREFIXES = {"best": "Best", "width": "Width in", "threshold": "Half-height"}
_NO_GROUPS = ("x_um", "y_um", "peak_channel", "channel", "ch", "electrode", "tetrode", "site")
_MOST_CHARTS = 8
_GAIN = "Gain with "


@dataclass(frozen=True, eq=False)
class Grouping:
    """The cells of a table like cells.csv, divided by one label, with the differences between its groups."""

    label: str
    groups: np.ndarray
    measures: Mapping[str, np.ndarray]
    differences: Sequence[Difference]
    clusters: str
    """What counts as independent, such as "recordings"."""

    @classmethod
    def of(
        cls, cells: Any, label: str, by: Sequence[Any], clusters: str, quantities: Mapping[str, Quantity]
    ) -> Grouping:
        """`by` has each cell's cluster."""
        groups, measures = cells[label].fillna("").astype(str).to_numpy(str), _measures(cells, quantities)
        return cls(label, groups, measures, differences(measures, groups.tolist(), by), clusters)

    def findings(self) -> list[str]:
        """A sentence for each clear difference, the clearest first."""
        clear = sorted((d for d in self.differences if d.q_value < CLEAR_Q), key=lambda d: d.q_value)
        return list(map(_finding, clear))

    def blocks(self, saved: Callable[[Sequence[Row], str], Block]) -> list[Block]:
        """`saved` makes a figure of rows of charts and a caption."""
        found, text = self.differences, f"The independent units are {self.clusters}, not cells."
        if not any(np.isfinite(d.q_value) for d in found):
            text += " Each group needs two of them for a test, so the means are only described."
        charts = [self._chart(name) for name in self.measures if name != "Share tuned"][:_MOST_CHARTS]
        rows = [(125, [*charts[first : first + 4], *[Chart()] * 3][:4]) for first in range(0, len(charts), 4)]
        columns = [
            Column("Measure", [d.measure for d in found]),
            Column("Groups", [" / ".join(d.groups) for d in found]),
            Column("Cells", ["{} / {}".format(*d.cells) for d in found]),
            Column("Clusters", ["{} / {}".format(*d.clusters) for d in found]),
            Column("Means", [" / ".join(number(mean, ".3g") for mean in d.means) for d in found]),
            Column("Difference (95% interval)", [estimate_text(d.estimate) for d in found]),
            Column.of_numbers("q", [d.q_value for d in found], ".2g", "The p-value, corrected for this table's rows."),
        ]
        caption = "Each dot is a cell, and black marks the mean. All but the mean response are of tuned cells."
        return [Paragraph(text, lead=f"By {self.label}"), *([saved(rows, caption)] if rows else []), Table(columns)]

    def _chart(self, measure: str) -> Chart:
        values, names = self.measures[measure], [name for name in dict.fromkeys(self.groups.tolist()) if name]
        layers, rng = [], np.random.default_rng(0)
        for place, name in enumerate(names):
            if len(members := values[(self.groups == name) & np.isfinite(values)]):
                x = place + rng.uniform(-0.25, 0.25, len(members))
                layers += [
                    Points(x, members, colour=place, size=4, opacity=0.6),
                    Points([place], [members.mean()], colour="ink", size=8),
                ]
        return Chart(layers, y=measure, x_ticks=names, x_range=(-0.6, len(names) - 0.4))


def with_gains(cells: Any, effects: Any, keys: list[str]) -> Any:
    """With a column for each level of each condition, from a table like conditions.csv. The `keys` name a cell."""
    for (condition, level), alike in effects.groupby(["condition", "level"], sort=False):
        gains = alike[[*keys, "gain"]].rename(columns={"gain": f"{_GAIN}{condition} {level}"})
        cells = cells.merge(gains, how="left", on=keys)
    return cells


def dividing(cells: Any, labels: Sequence[str]) -> list[str]:
    """The labels that put the cells into a few groups, of which at least two have several cells."""
    found = []
    for label in labels:
        counts = cells[label][cells[label].fillna("") != ""].value_counts()
        if label.lower() not in _NO_GROUPS and len(counts) <= MOST_GROUPS and (counts > 1).sum() > 1:
            found.append(label)
    return found


def groups_frame(groupings: Sequence[Grouping]) -> pd.DataFrame:
    """groups.csv: a row for each difference."""
    rows = []
    for grouping in groupings:
        for found in grouping.differences:
            row: dict[str, Any] = {"label": grouping.label, "measure": found.measure}
            for name, both in zip(
                ("group", "cells", "clusters", "mean"),
                (found.groups, found.cells, found.clusters, found.means),
                strict=True,
            ):
                row |= {f"{name}_1": both[0], f"{name}_2": both[1]}
            estimate = asdict(found.estimate)
            rows.append(row | {"difference": estimate.pop("value"), **estimate, "q_value": found.q_value})
    return pd.DataFrame(rows)


def estimate_text(estimate: Estimate, shown: Callable[[float], float] = float) -> str:
    """As in "0.52 (0.47 to 0.58)"."""
    value, low, high = (number(shown(part), ".3g") for part in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low} to {high})" if np.isfinite(estimate.low) else value


def _finding(found: Difference) -> str:
    """Means of logarithms are given as geometric means."""
    measure = found.measure.replace(" (log₂)", "").replace("(log₂ ", "(")
    first, second = (number(mean if measure == found.measure else 2**mean, ".3g") for mean in found.means)
    q = "< 0.001" if found.q_value < 0.001 else f"= {found.q_value:.2g}"
    return f"{measure} is {first} in {found.groups[0]} and {second} in {found.groups[1]} (q {q})."


def _measures(cells: Any, quantities: Mapping[str, Quantity]) -> dict[str, np.ndarray]:
    tuned = (cells["verdict"].map(LEVELS) == "shown").to_numpy()
    found = {"Share tuned": tuned.astype(float)}
    for column in sorted(cells.columns, key=lambda column: not str(column).startswith(_GAIN)):
        values: Any = np.asarray(pd.to_numeric(cells[column], errors="coerce"), float)
        kind, _, name = str(column).partition("_")
        title, quantity = _MEASURES.get(column, column * str(column).startswith(_GAIN)), quantities.get(name)
        angle = any(f"{index}_{name}" in cells for index in INDICES) or (
            quantity and quantity.parameter.scale == "circular"
        )
        if f"{column}_low" in cells and kind in ("osi", "dsi"):
            title = INDICES[kind].capitalize()
        elif f"{column}_low" in cells and kind in _PREFIXES and (kind == "width" or not angle):
            title = f"{_PREFIXES[kind]} {name}"
            if quantity and kind == "width":
                title, values = f"Width in {quantity.name} ({quantity.width_unit})", quantity.width(1.0) * values
            elif quantity:
                unit, values = quantity.unit, quantity.shown(values)
                unit, values = (f"log₂ {unit}".strip(), np.log2(values)) if quantity.log else (unit, values)
                title = f"{_PREFIXES[kind]} {quantity.name} ({unit})"
        values = values if column == "response" else np.where(tuned, values, np.nan)
        if title and np.isfinite(values).any():
            found[title.removesuffix(" ()")] = values
    return found
