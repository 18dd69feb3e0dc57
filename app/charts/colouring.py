"""Colouring the marks of an embedding by a parameter, a group, a condition or the response."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from ..wording import number
from .colours import Colour, Scale, scale_colours
from .contours import Parameter, quantities
from .embeddings import places_of
from .layers import Chart, Layer, Pictures, Points
from .ticks import round_ticks

if TYPE_CHECKING:
    from ...acquisition import Stimuli
    from ...analysis.snapshot import CellSnapshot

_MOST_CLASSES = 8


@dataclass(frozen=True, eq=False)
class Colouring:
    """A class for each row, or −1 for none, and each class's name and colour."""

    title: str
    labels: np.ndarray
    names: Sequence[str]
    colours: Sequence[Colour]

    @classmethod
    def of_texts(cls, title: str, texts: Sequence[str] | np.ndarray) -> Colouring:
        """The commonest get a colour each."""
        distinct, position, counts = np.unique(texts, return_inverse=True, return_counts=True)
        kept = [place for place in np.argsort(-counts, kind="stable") if distinct[place]][:_MOST_CLASSES]
        label = np.full(len(distinct), -1)
        label[sorted(kept)] = range(len(kept))
        return cls(title, label[position], distinct[sorted(kept)].tolist(), range(len(kept)))

    @classmethod
    def of_numbers(cls, title: str, values: np.ndarray, log: bool = False, scale: Scale = "sequential") -> Colouring:
        """A few values each get a colour of the scale; more are divided into ranges."""
        known = np.isfinite(values)
        levels = np.unique(values[known])
        if len(levels) <= _MOST_CLASSES:
            labels, names, places = levels.searchsorted(values), [number(level, ".3g") for level in levels], levels
        else:
            if log:
                borders = np.unique([float(f"{edge:.2g}") for edge in np.geomspace(levels[0], levels[-1], 7)[1:-1]])
            else:
                borders = np.array(
                    [at for at, _ in round_ticks(levels[0], levels[-1], 5) if levels[0] < at < levels[-1]]
                )
            labels, edges = borders.searchsorted(values, "right"), np.r_[levels[0], borders, levels[-1]]
            texts = [number(border, ".3g") for border in borders]
            names = [f"< {texts[0]}" if texts else "all", *(f"≥ {text}" for text in texts)]
            places = (edges[:-1] + edges[1:]) / 2
        shares = np.linspace(0.12, 0.92, len(names))
        if scale == "diverging":
            shares = 0.5 + np.sign(places) * (0.15 + 0.35 * np.abs(places) / (np.abs(places).max(initial=0) or 1))
        colours = [(r, g, b) for r, g, b in scale_colours(scale)[(255 * shares).astype(int)].tolist()]
        return cls(title, np.where(known, labels, -1), names, colours)

    def key(self) -> Chart:
        """The legend."""
        marks = [
            Points([], [], name=name, colour=colour) for name, colour in zip(self.names, self.colours, strict=True)
        ]
        return Chart(marks, title=self.title)

    def applied(self, chart: Chart) -> Chart:
        """A chart whose marks have rows as ids, in these colours and without the sets' shading."""
        layers, colours = list[Layer](), [*self.colours, "faint"]
        for symbol in ("ring", "disc"):
            alike = [mark for mark in chart.layers if isinstance(mark, Points) and mark.symbol == symbol]
            if not (alike := [mark for mark in alike if mark.ids is not None]):
                continue
            x, y, rows = (np.concatenate([getattr(mark, part) for mark in alike]) for part in ("x", "y", "ids"))
            for label in np.unique(self.labels[rows]).tolist():
                chosen, name = self.labels[rows] == label, self.names[label] if label >= 0 else ""
                layers.append(
                    replace(alike[0], x=x[chosen], y=y[chosen], ids=rows[chosen], name=name, colour=colours[label])
                )
        for layer in chart.layers:
            if isinstance(layer, Pictures) and layer.ids is not None:
                layers.append(replace(layer, frames=[colours[label] for label in self.labels[np.asarray(layer.ids)]]))
        return replace(chart, layers=layers)


def ringed(chart: Chart, rows: Sequence[int] | np.ndarray) -> Chart:
    """With rings about the rows that were held out."""
    ring = Points(*places_of(chart, list(rows)), symbol="ring", size=13, colour="good", name="held out")
    return chart if chart.message else replace(chart, layers=[*chart.layers, ring])


def colourings(stimuli: Stimuli, levels: Sequence[str]) -> dict[str, str]:
    """The ways to colour, each with its name. `levels` are those of conditions, such as "laser on"."""
    ways = {"measured": "Measured response", "halves": "Measured, high or low", "predicted": "Predicted response"}
    ways |= {"group": "Group"} if stimuli.groups else {}
    ways |= {f"parameter {name}": quantity.title for name, quantity in quantities(stimuli).items()}
    return ways | {f"condition {name}": f"Change with {name}" for name in levels}


def colouring(way: str, snapshot: CellSnapshot, stimuli: Stimuli, changes: Mapping[str, np.ndarray]) -> Colouring:
    """One of the `colourings`. `changes` has, for each level of a condition, the change in each row's response."""
    (kind, _, name), unit = way.partition(" "), snapshot.response_unit
    if kind == "group":
        return Colouring.of_texts("Group", np.array(stimuli.groups)[snapshot.rows.stimulus])
    if kind == "halves":
        means, played = snapshot.measured.mean(1), snapshot.repeats > 0
        labels = np.where(played, means > np.mean(means[played]) if played.any() else 0, -1)
        return Colouring("Measured response", labels, ("below the mean", "above it"), ("low", "high"))
    if kind == "condition":
        change = np.r_[changes.get(name, []), np.full(len(snapshot.rows), np.nan)][: len(snapshot.rows)]
        return Colouring.of_numbers(f"Change ({unit})", change, scale="diverging")
    if kind != "parameter":
        return Colouring.of_numbers(f"{kind.capitalize()} ({unit})", getattr(snapshot, kind).mean(1))
    parameter = Parameter.of(name, stimuli, snapshot.rows)
    if parameter.categories:
        texts = np.array([*parameter.categories, ""])[np.nan_to_num(parameter.values, nan=-1).astype(int)]
        return Colouring.of_texts(parameter.name, texts)
    return Colouring.of_numbers(parameter.name, parameter.values, parameter.log)
