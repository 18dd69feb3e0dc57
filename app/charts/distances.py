"""Measured against learned distances, among the played stimuli."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .layers import Chart, Image, Points

if TYPE_CHECKING:
    from ...analysis.snapshot import CellSnapshot, Partition

MOST_ROWS = 150
_MOST_PAIRS = 3000


def distance_rows(snapshot: CellSnapshot, partition: Partition) -> np.ndarray:
    """An even sample of the played rows, sorted by set and then along the learned metric's first dimension."""
    rows = np.flatnonzero(snapshot.repeats)
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), MOST_ROWS)).astype(int)]
    first = snapshot.embeddings["learned"].coordinates[rows, :1].sum(axis=1)
    if len(rows) and first @ (partition.labels[rows] - partition.labels[rows].mean()) < 0:
        first = -first
    return rows[np.lexsort((first, partition.labels[rows]))]


def distance_charts(snapshot: CellSnapshot, rows: np.ndarray) -> tuple[Chart, Chart, Chart]:
    """The measured and the learned matrix among some rows, and one against the other. Distances are squared."""
    measured, learned = _squared(snapshot.measured_coordinates[rows]), _squared(snapshot.coordinates[rows])
    what, total = "Segments" if snapshot.rows.segmented else "Stimuli", np.count_nonzero(snapshot.repeats)
    axis = f"{what}, by set" + (f" ({len(rows)} of {total})" if len(rows) < total else "")

    def matrix(values: np.ndarray, title: str) -> Chart:
        image = Image(values, name="a.u.", limits=(0, float(np.quantile(values, 0.99)) or 1.0))
        return Chart([image], title=title, x=axis, y=f"{what}, by set", equal=True, y_down=True)

    upper = np.triu_indices(len(rows), 1)
    some = np.random.default_rng(0).permutation(len(upper[0]))[:_MOST_PAIRS]
    pairs = Points(learned[upper][some], measured[upper][some], size=3, opacity=0.35 if len(some) > 300 else 0.8)
    scatter = Chart([pairs], title="Pairs, not held out", x="Learned distance (a.u.)", y="Measured distance (a.u.)")
    return matrix(measured, "Measured"), matrix(learned, "Learned"), scatter


def _squared(points: np.ndarray) -> np.ndarray:
    inner = points @ points.T
    return (inner.diagonal()[:, None] + inner.diagonal() - 2 * inner).clip(0)
