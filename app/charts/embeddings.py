"""A cell's embeddings, coloured by its sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .colours import Colour
from .layers import Area, Chart, Layer, Pictures, Points, Span
from .smoothing import outlines, spread
from .trust import Level

if TYPE_CHECKING:
    from ...analysis.snapshot import CellSnapshot, Partition

EMBEDDINGS = {"measured": "Measured", "features": "Stimulus features", "learned": "Learned"}
_NOTHING = {
    "measured": "The responses do not differ between stimuli yet.",
    "features": "The stimuli's features do not differ.",
    "learned": "The model tells no stimuli apart yet.",
}
_NO_SET: tuple[str, Colour] = "In no set", "faint"
_GRID = 64


def set_colours(count: int, level: Level = "shown") -> list[Colour]:
    """A colour for each set, from the weakest response to the strongest. Sets that mean nothing are all grey."""
    if level == "chance":
        return ["muted"] * count
    return ["low", *(2, 3, 4, 5, 6, 7, *range(8, count))[: max(count - 2, 0)], "high"][:count]


def embedding_chart(
    snapshot: CellSnapshot,
    kind: str,
    partition: Partition,
    level: Level,
    thumbnail: Callable[[int], np.ndarray] | None = None,
    first: Sequence[int] = (),
) -> Chart:
    """One of `EMBEDDINGS`. Marks have their rows as ids.

    `thumbnail` adds pictures where there is room, beginning with the rows in `first`.
    A metric with one dimension is drawn as dots stacked along one axis. Only the sets of a tuned cell are shaded.
    """
    embedding, title = snapshot.embeddings[kind], EMBEDDINGS[kind]
    places, played = embedding.coordinates, snapshot.repeats > 0
    if not places.shape[1] or not (placed := np.isfinite(places[:, 0])).any():
        return Chart(title=title, message=_NOTHING[kind])
    flat, colours = places.shape[1] == 1, set_colours(len(partition.names), level)
    x = places[:, 0]
    y = _stacked(x, placed, ~played) if flat else places[:, 1]
    layers: list[Layer] = []
    if kind == "learned" and level == "shown":
        layers += _stretches(x, partition.labels, colours) if flat else _regions(places, partition.labels, colours)
    size = float(np.clip(90 / np.sqrt(placed.sum()), 4.5, 8))
    for was_played in (False, True):
        for label, (name, colour) in enumerate([_NO_SET, *zip(partition.names, colours, strict=True)], -1):
            rows = np.flatnonzero(placed & (played == was_played) & (partition.labels == label))
            state = "played" if was_played else "not played"
            symbol, opacity = (
                "disc" if was_played else "ring",
                (0.9 if was_played else 0.6) * (1 if level == "shown" else 0.65),
            )
            style: dict[str, Any] = {"size": size, "symbol": symbol, "opacity": opacity, "colour": colour}
            layers += [Points(x[rows], y[rows], ids=rows, name=f"{name}, {state}", **style)] if len(rows) else []
    if thumbnail:
        rows = np.flatnonzero(placed)
        rows = rows[np.argsort(~np.isin(rows, first), kind="stable")]
        frames = [[*colours, _NO_SET[1]][label] for label in partition.labels[rows].tolist()]
        layers.append(Pictures(x[rows], y[rows], _Lazy(rows, thumbnail), ids=rows, frames=frames, size=26))
    names = [f"Dimension {i + 1} ({share:.0%} of variance)" for i, share in enumerate(embedding.explained)]
    if flat:
        only = "The only dimension (a.u.)" if embedding.explained[0] > 0.995 else names[0]
        top = max(float(np.nanmax(y)), 8) * 1.1
        foot = -top / 12 if thumbnail else 0
        return Chart(layers, title=f"{title}: one-dimensional", x=only, y="Stimuli (count)", y_range=(foot, top))
    return Chart(layers, title=title, x=names[0], y=names[1], equal=True)


def embedding_key(snapshot: CellSnapshot, partition: Partition, level: Level) -> Chart:
    """One short legend for all three embeddings."""
    colours = set_colours(len(partition.names), level)
    sets = [*zip(partition.names, colours, strict=True), *[_NO_SET] * bool(partition.labels.min() < 0)]
    sets = [] if level == "chance" else sets
    layers = [Points([], [], name=name, colour=colour) for name, colour in sets]
    if not snapshot.repeats.all():
        layers.append(Points([], [], name="played", colour="muted"))
        layers.append(Points([], [], name="not played", colour="muted", symbol="ring"))
    return Chart(layers)


def places_of(chart: Chart, rows: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of the points that have these ids."""
    x, y = [np.empty(0)], [np.empty(0)]
    for layer in chart.layers:
        if isinstance(layer, Points) and layer.ids is not None:
            found = np.isin(layer.ids, rows)
            x.append(np.asarray(layer.x)[found])
            y.append(np.asarray(layer.y)[found])
    return np.concatenate(x), np.concatenate(y)


class _Lazy(Sequence[np.ndarray]):
    """Thumbnails that are made only if they are drawn."""

    def __init__(self, rows: np.ndarray, make: Callable[[int], np.ndarray]) -> None:
        self._rows, self._make = rows, make

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, position: Any) -> Any:
        return self._make(int(self._rows[position]))


def _stacked(x: np.ndarray, placed: np.ndarray, on_top: np.ndarray) -> np.ndarray:
    """Each point's height, from 1, in a histogram made of the points themselves."""
    rows = np.flatnonzero(placed)
    stacks = round(float(np.clip(1.6 * np.sqrt(len(rows)), 8, 40)))
    stack = ((x[rows] - x[rows].min()) / (np.ptp(x[rows]) or 1) * (stacks - 1e-6)).astype(int)
    order = np.lexsort((on_top[rows], stack))
    heights = np.full(len(x), np.nan)
    heights[rows[order]] = np.arange(len(rows)) - stack[order].searchsorted(stack[order]) + 1
    return heights


def _stretches(x: np.ndarray, labels: np.ndarray, colours: list[Colour]) -> list[Layer]:
    """Each set's stretch of a line, from border to border, or from end to end if some rows are in no set."""
    if labels.min() < 0:
        ends = [(x[labels == label].min(), x[labels == label].max()) for label in range(len(colours))]
        return [Span(*ends[label], colour=colour, opacity=0.13) for label, colour in enumerate(colours)]
    sets = sorted(np.unique(labels), key=lambda label: np.median(x[labels == label]))
    borders = np.quantile(x, np.cumsum([0, *((labels == label).mean() for label in sets)]).clip(0, 1))
    return [Span(*borders[i : i + 2], colour=colours[label], opacity=0.13) for i, label in enumerate(sets)]


def _regions(places: np.ndarray, labels: np.ndarray, colours: list[Colour]) -> list[Layer]:
    """Where each set's points are the densest, and dense enough to speak of."""
    if not colours:
        return []
    reach = float(np.ptp(places, axis=0).max())
    width = reach * float(np.clip(0.8 / np.sqrt(len(places)), 0.03, 0.05))
    x, y = (np.linspace(column.min() - 3 * width, column.max() + 3 * width, _GRID) for column in places.T)
    sets = labels[:, None] == np.arange(len(colours))
    density = spread(places, sets.astype(float), x, y, (width, width))
    layers: list[Layer] = []
    for label, colour in enumerate(colours):
        rivals = np.delete(density, label, axis=0).max(axis=0, initial=0.35)
        lead = np.pad((density[label] - rivals)[1:-1, 1:-1], 1, constant_values=-1)  # so that every outline closes
        layers.append(Area(*outlines(x, y, lead, 0), colour=colour))
    return layers
