"""What the stimuli of each set are like, and whether the cell really treats them alike."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..wording import listed
from .contours import Parameter, varied_parameters
from .embeddings import set_colours
from .layers import Bars, Chart, Layer, Pictures, Points
from .stimuli import Gallery

if TYPE_CHECKING:
    from ...analysis.snapshot import CellSnapshot, Partition

_NO_SETS = "No stimuli are surely alike yet."


def typical_rows(snapshot: CellSnapshot, partition: Partition, label: int) -> np.ndarray:
    """The rows of one set, from the nearest to its centre under the learned distance to the farthest."""
    rows = np.flatnonzero(partition.labels == label)
    places = snapshot.coordinates[rows]
    return rows[np.argsort(((places - places.mean(axis=0)) ** 2).sum(axis=1), kind="stable")] if len(rows) else rows


def gallery_chart(
    snapshot: CellSnapshot, partition: Partition, gallery: Gallery, room: tuple[float, float] = (400, 200)
) -> Chart:
    """Each set's most typical stimuli, as many as fit a `room` of pixels; without pictures, its parameter values."""
    if not (colours := set_colours(len(partition.names))):
        return Chart(title="Stimuli", message=_NO_SETS)
    counts = np.bincount(partition.labels[partition.labels >= 0], minlength=len(colours))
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
    title = "Stimuli in each set"
    return Chart(
        layers, title=title, x=best.name, x_ticks=best.categories, log_x=best.log, y_ticks=names, y_range=lines
    )


def checks_chart(partition: Partition) -> Chart:
    """Each set's held-out distances. In an iso-response set the bar is under half of the disc, and below the ring."""
    title, checked = "Held-out distances", [(k, check) for k, check in enumerate(partition.checks) if check]
    if not checked:
        return Chart(title=title, message=checks_text(partition) if partition.names else "No sets.")
    x, checks = zip(*checked, strict=True)
    layers = [
        Bars(x, [check.within for check in checks], name="within", colour="faint"),
        Points(x, [check.between for check in checks], name="to others", colour="ink"),
        Points(x, [check.repeats for check in checks], name="repeats", colour="muted", symbol="ring", size=11),
    ]
    top = 1.35 * max(max(check.within, check.between, check.repeats, 1e-9) for check in checks)
    ticks = [name.removeprefix("Set ") for name in partition.names]
    return Chart(layers, title=title, x="Set", x_ticks=ticks, y="Distance (a.u.)", y_range=(0, top))


def checks_text(partition: Partition) -> str:
    """Which sets are iso-response, and on what figures."""
    if not partition.names:
        return _NO_SETS
    if not any(partition.checks):
        return "Checking the sets needs repeated stimuli." if partition.checks else "The sets are not checked yet."
    checks = {name: check for name, check in zip(partition.names, partition.checks, strict=True) if check}
    shares = {
        name: f"{min(c.within / (c.between or 1e-9), 1):.0%}" if c.between else "100%" for name, c in checks.items()
    }
    iso, rest = ([f"{name} ({shares[name]})" for name, c in checks.items() if c.iso == kind] for kind in (True, False))
    sentences = [f"Iso-response: {listed(iso)}."] if iso else []
    sentences += [f"Not shown to be{'' if iso else ' iso-response'}: {listed(rest)}."] if rest else []
    sentences.append("In brackets, the held-out distance within a set over that to other stimuli.")
    return " ".join(sentences + ([] if partition.stability is None else [f"Stability {partition.stability:z.2f}."]))


def _separation(values: np.ndarray, labels: np.ndarray) -> float:
    """How far beyond chance the values tell the sets apart, as χ². A set may lie on both sides of another."""
    values, labels = values[np.isfinite(values)], labels[np.isfinite(values)]
    if not len(values):
        return -np.inf
    stretches = np.quantile(values, np.arange(1, 12) / 12).searchsorted(values)
    stretches, labels = (np.unique(column, return_inverse=True)[1] for column in (stretches, labels))
    counts = np.zeros((stretches.max() + 1, labels.max() + 1))
    np.add.at(counts, (stretches, labels), 1)
    expected = np.outer(counts.sum(1), counts.sum(0)) / len(values)
    return float(((counts - expected) ** 2 / expected).sum() - stretches.max() * labels.max())
