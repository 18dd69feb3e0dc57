"""What the stimuli of each iso-response set are like."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .contours import Parameter, varied_parameters
from .embeddings import set_colours
from .layers import Chart, Layer, Pictures, Points
from .stimuli import Gallery

if TYPE_CHECKING:
    from ...analysis.snapshot import CellSnapshot, Partition


def typical_rows(snapshot: CellSnapshot, partition: Partition, label: int) -> np.ndarray:
    """The rows of one set, from the nearest to its centre under the learned distance to the farthest."""
    rows = np.flatnonzero(partition.labels == label)
    places = snapshot.coordinates[rows]
    return rows[np.argsort(((places - places.mean(axis=0)) ** 2).sum(axis=1), kind="stable")] if len(rows) else rows


def gallery_chart(
    snapshot: CellSnapshot, partition: Partition, gallery: Gallery, room: tuple[float, float] = (400, 200)
) -> Chart:
    """Each set's most typical stimuli, as many as fit a `room` of pixels; without pictures, its parameter values."""
    colours = set_colours(len(partition.names))
    counts = np.bincount(partition.labels, minlength=len(colours))
    names = [f"{name} ({count})" for name, count in zip(partition.names, counts, strict=True)]
    lines, layers = (-0.5, len(names) - 0.5), list[Layer]()
    if gallery.has_pictures:
        height = max(room[1] / len(names), 18)
        down = max(1, min(4, int(height // 42)))
        size = min(int(height / down) - 8, 46)
        across = max(2, int(room[0] // (size + 7)))
        for label, colour in enumerate(colours):
            rows = typical_rows(snapshot, partition, label)[: across * down]
            line, x = np.divmod(np.arange(len(rows)), across)
            y, pictures = label + ((down - 1) / 2 - line) * (size + 6) / height, list(map(gallery.thumbnail, rows))
            layers.append(Pictures(x, y, pictures, size=size, colour=colour, ids=rows))
        return Chart(layers, title="Most typical stimuli", y_ticks=names, x_range=(-0.5, across - 0.5), y_range=lines)
    parameters = [Parameter.of(name, gallery.stimuli, gallery.rows) for name in varied_parameters(gallery.stimuli)]
    if not parameters:
        return Chart(title="Stimuli", message="These stimuli have neither pictures nor parameters to show.")
    best = max(parameters, key=lambda parameter: _separation(parameter.values, partition.labels))
    scatter = np.random.default_rng(0).uniform(-0.25, 0.25, len(best.values))
    for label, colour in enumerate(colours):
        rows = np.flatnonzero(partition.labels == label)
        layers.append(Points(best.values[rows], label + scatter[rows], colour=colour, size=6, opacity=0.8, ids=rows))
    title = "Stimuli, by the parameter that parts them most"
    return Chart(
        layers, title=title, x=best.name, x_ticks=best.categories, log_x=best.log, y_ticks=names, y_range=lines
    )


def _separation(values: np.ndarray, labels: np.ndarray) -> float:
    """The share of the values' variance that lies between sets."""
    values, labels = values[np.isfinite(values)], labels[np.isfinite(values)]
    means = np.bincount(labels, values) / np.maximum(np.bincount(labels), 1)
    return float(means[labels].var() / (values.var() or 1))
