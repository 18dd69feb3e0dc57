"""A comparison's charts, the counterparts of the thesis's figures, for the panel, the command and the report."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...acquisition.files.result_folder import ResultFolder
from ...acquisition.progress import Progress, no_progress, part
from ...analysis.protocols import PROTOCOLS, Comparison
from . import Bars, Chart, Colour, Image, Layer, Line, Points, Rule, save_chart

_MOST_PLOTS = 3
_SHORT = {
    "folds": "Folds",
    "fit": "Fit",
    "leave-one-out": "1 out",
    "leave-five-out": "5 out",
    "leave-ten-out": "10 out",
}


@dataclass(frozen=True)
class Focus:
    """Which part of a comparison to draw. Marks that stand for cells have the units as their ids."""

    comparison: Comparison
    protocol: str
    method: str
    unit: str

    @classmethod
    def of(cls, comparison: Comparison, protocol: str = "", method: str = "", unit: str = "") -> Focus:
        """By default the first protocol and method, and the cell that they predict best."""
        protocol, method = protocol or comparison.plan.protocols[0], method or comparison.plan.methods[0]
        scored = cls(comparison, protocol, method, unit).rows("methods", "protocol", "method")
        if len(scored) and unit not in set(scored["unit"]):
            unit = scored.sort_values(["pair_score", "row_score"], ascending=False)["unit"].iloc[0]
        return cls(comparison, protocol, method, unit)

    def rows(self, table: str, *keys: str) -> Any:
        """The scored rows of a table that match this focus in `keys`."""
        found: Any = self.comparison.tables.get(table)
        if found is None:
            return ()
        for key in keys:
            found = found[found[key] == getattr(self, key)]
        return found.dropna(subset="row_score") if "row_score" in found else found


def _by_method(focus: Focus, score: str, name: str, *rules: Layer) -> Chart:
    rows, methods = focus.rows("methods", "protocol").dropna(subset=score), list(focus.comparison.plan.methods)
    if not len(rows):
        return Chart(message=f"No {name.lower()}: too few stimuli are held out.")
    jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(rows))
    means = rows.groupby("method")[score].mean().reindex(methods)
    cells = Points(
        rows[score],
        rows["method"].map(methods.index) + jitter,
        ids=rows["unit"].tolist(),
        size=3,
        opacity=0.5,
        name="cell",
    )
    layers = [*rules, cells, Points(means, np.arange(len(methods)), colour="ink", size=8, name="mean")]
    return Chart(layers, x=name, y_ticks=methods, y_down=True, y_range=(-0.6, len(methods) - 0.4))


def _scores(focus: Focus) -> list[Chart]:
    blind = Rule(focus.rows("methods", "protocol")["row_blind"].mean(), name="blind")
    return [
        _by_method(focus, "pair_score", "Pair score", Rule(0, name="blind")),
        _by_method(focus, "row_score", "Row score", blind),
    ]


def _clusters(focus: Focus) -> list[Chart]:
    adjusted = _by_method(focus, "adjusted_rand", "Adjusted Rand index", Rule(0, name="chance"))
    return [_by_method(focus, "rand_index", "Rand index"), adjusted]


def _by_protocol(focus: Focus, series: Mapping[str, tuple[str, Colour]], y: str) -> Chart:
    """Bars with standard errors over cells, a cluster for each protocol."""
    grouped, protocols = focus.rows("methods", "method").groupby("protocol"), list(focus.comparison.plan.protocols)
    width, layers = 0.8 / len(series), []
    for place, (column, (name, colour)) in enumerate(series.items()):
        mean, error = grouped[column].mean().reindex(protocols), grouped[column].sem().reindex(protocols)
        x = np.arange(len(protocols)) - 0.4 + (place + 0.5) * width
        layers.append(Bars(x, mean, low=mean - error, high=mean + error, width=width * 0.9, name=name, colour=colour))
    ticks = [(PROTOCOLS if len(protocols) < 3 else _SHORT).get(protocol, "Groups") for protocol in protocols]
    return Chart(layers, y=y, x_ticks=ticks, title=focus.method, x_range=(-0.7, len(protocols) - 0.3))


def _generalisation(focus: Focus) -> list[Chart]:
    series: dict[str, tuple[str, Colour]] = {
        "train_score": ("training", 5),
        "row_score": ("test", 0),
        "row_euclidean": ("raw features", 1),
        "row_blind": ("blind", "faint"),
    }
    return [_by_protocol(focus, series, "Row score (± s.e.m.)")]


def _prediction(focus: Focus) -> list[Chart]:
    errors: dict[str, tuple[str, Colour]] = {
        "neighbour_error": ("learned neighbour", 0),
        "feature_error": ("raw-feature neighbour", 1),
        "regression_error": ("linear regression", 2),
    }
    shares = {"as_good_as_features": errors["feature_error"], "as_good_as_regression": errors["regression_error"]}
    return [
        _by_protocol(focus, errors, "Error (s.d. of the response)"),
        _by_protocol(focus, shares, "Share at least as good as"),
    ]


def _example(focus: Focus) -> list[Chart]:
    rows = focus.rows("examples", "protocol", "method", "unit")
    spread = rows["measured"].nunique() > 1 and rows["predicted"].nunique() > 1
    score = rows["measured"].rank().corr(rows["predicted"].rank()) if spread else 0.0
    title = f"{focus.unit}, from {rows['held_out'].iloc[0]}: ρ = {score:.2f}"
    x = f"Measured distance ({focus.comparison.plan.distance}, squared scale)"
    return [Chart([Points(rows["measured"], rows["predicted"])], x=x, y=f"Predicted by {focus.method}", title=title)]


def _histograms(series: Mapping[str, Any]) -> list[Layer]:
    """Outlines on the same bins, closed at both ends."""
    edges = np.histogram_bin_edges(np.concatenate([[0], *series.values()]), 12)
    x = np.repeat(edges, 2)
    heights = {name: np.pad(np.repeat(np.histogram(values, edges)[0], 2), 1) for name, values in series.items()}
    return [Line(x, y, name=name, colour=place) for place, (name, y) in enumerate(heights.items())]


def _places(names: list[str], most_named: int) -> dict[float, str]:
    """Ticks for things in a row, counted from 1: their names if they are few, else some whole numbers."""
    if len(names) <= most_named:
        return dict(enumerate(names, 1))
    step = 5 * (len(names) // 50 + 1)
    return {place: str(place) for place in (1, *range(step, len(names) + 1, step))}


def _training(focus: Focus) -> list[Chart]:
    rows = focus.rows("methods", "protocol", "method")
    train, test = rows["train_score"], rows["row_score"]
    title = focus.method + (f": r = {train.corr(test):.2f}" if min(train.nunique(), test.nunique()) > 2 else "")
    ends = [min(train.min(), test.min(), 0), max(train.max(), test.max())]
    marks = [Line(ends, ends, colour="faint", dashed=True), Points(train, test, ids=rows["unit"].tolist())]
    spread = [
        *_histograms({"test": test, "training": train}),
        Rule(rows["row_blind"].mean(), name="blind"),
    ]
    return [
        Chart(marks, x="Training row score", y="Test row score", title=title),
        Chart(spread, x="Row score", y="Cells"),
    ]


def _cells(focus: Focus) -> list[Chart]:
    """One chart for each group of cells, such as two areas, if there are two or three."""
    rows = focus.rows("methods", "protocol", "method").sort_values("row_score", ascending=False)
    shares = focus.rows("histograms", "protocol", "method").pivot(index="row_score", columns="unit", values="share")
    groups = rows["unit"].map(lambda unit: focus.comparison.cell_groups.get(unit) or "other cells")
    found = []
    for name, cells in rows.groupby(groups) if 1 < groups.nunique() <= _MOST_PLOTS else [(focus.method, rows)]:
        units = cells["unit"].tolist()
        layers = [
            Image(shares[units].to_numpy(), (0.5, len(units) + 0.5), (-1, 1), name="Share of stimuli"),
            Rule(y=cells["row_score"].mean(), name="mean", colour=5),
            Rule(y=cells["row_blind"].mean(), name="blind", colour=3),
            Points(np.arange(len(units)) + 1, cells["row_score"], ids=units, colour=1, size=5, name="cell"),
        ]
        ticks = _places(units, 4)
        found.append(Chart(layers, x="Cell, best first", y="Row score", title=str(name), x_ticks=ticks))
    return found


def _groups(focus: Focus) -> list[Chart]:
    rows = focus.rows("groups", "method")
    if not len(rows):
        return [Chart(message="Tick the protocol “Stimulus groups”, and compare again.")]
    score, name = ("pair_score", "Pair score") if rows["pair_score"].notna().all() else ("row_score", "Row score")
    within = rows[rows["trained_on"] == rows["tested_on"]].groupby("trained_on")
    spread: list[Layer] = _histograms({group: cells[score] for group, cells in within})
    means = rows.pivot_table(score, "tested_on", "trained_on")
    width, places = 0.8 / len(means.columns), np.arange(len(means)) - 0.4
    bars: list[Layer] = [
        Bars(places + (place + 0.5) * width, means[group], width=width * 0.9, colour=place, name=f"from {group}")
        for place, group in enumerate(means.columns)
    ]
    if score == "row_score":
        spread.append(Rule(rows["row_blind"].mean(), name="blind"))
        bars.append(Rule(y=rows["row_blind"].mean(), name="blind"))
    return [
        Chart(spread, x=f"{name} within the group", y="Cells", title=focus.method),
        Chart(bars, x="Tested on", y=name, x_ticks=list(means.index)),
    ]


def _stimuli(focus: Focus) -> list[Chart]:
    rows = focus.rows("predictability", "protocol", "method").sort_values("row_score", ascending=False)
    ids = rows["stimulus"].tolist()
    blind = Rule(y=focus.rows("methods", "protocol")["row_blind"].mean(), name="blind")
    bars = Bars(np.arange(len(ids)) + 1, rows["row_score"], ids=ids, name=focus.method)
    ticks = _places(ids, 8)
    return [Chart([bars, blind], x="Stimulus, best first", y="Row score, mean over cells", x_ticks=ticks)]


@dataclass(frozen=True)
class View:
    """One or more charts that belong together."""

    title: str
    draw: Callable[[Focus], list[Chart]]
    by_protocol: bool = True

    def charts(self, focus: Focus) -> list[Chart]:
        """Up to three charts, or one that says why there is nothing to draw."""
        if not len(focus.rows("methods", *(("protocol",) if self.by_protocol else ()))):
            return [Chart(message="No cell could be scored. The notes say why.")]
        used = "the thesis's features (mahalanobis: all)" if focus.comparison.plan.thesis_features else "all features"
        return [
            replace(chart, title=f"{chart.title}; {used}" if chart.title else f"With {used}")
            for chart in self.draw(focus)
        ]


VIEWS = {
    "scores": View("Scores of every cell", _scores),
    "generalisation": View("Fit and generalisation (thesis figure 2.3)", _generalisation, by_protocol=False),
    "prediction": View("Response prediction (2.4)", _prediction, by_protocol=False),
    "example": View("One held-out stimulus (3.5)", _example),
    "training": View("Training against test (3.6)", _training),
    "cells": View("Cell by cell (3.7, 3.8)", _cells),
    "groups": View("Stimulus groups (3.9, 3.10)", _groups, by_protocol=False),
    "stimuli": View("Predictability of each stimulus", _stimuli),
    "clusters": View("Agreement of clusters", _clusters),
}


def comparison_charts(comparison: Comparison) -> Iterator[tuple[str, Chart]]:
    """Every chart that has something to show, with a name for its file, for the first protocol and method."""
    focus = Focus.of(comparison)
    for name, view in VIEWS.items():
        for number, chart in enumerate(view.charts(focus), 1):
            if not chart.message:
                yield f"{name}-{number}", chart


def write_comparison(comparison: Comparison, folder: Path, progress: Progress = no_progress) -> None:
    """As `Comparison.write`, with the charts as methods-NAME.png."""
    with ResultFolder(folder, comparison.OWNER).writing() as draft:
        draft_comparison(comparison, draft, progress)


def draft_comparison(comparison: Comparison, draft: Path, progress: Progress) -> None:
    """As `Comparison.draft`, with the charts."""
    comparison.draft(draft)
    charts, drawing = dict(comparison_charts(comparison)), part(progress, 0.1, 1)
    for done, (name, chart) in enumerate(charts.items()):
        drawing(done / len(charts), "Drawing the figures")
        save_chart(chart, draft / f"methods-{name}.png")
