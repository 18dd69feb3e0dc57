"""Making snapshots."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from ...acquisition.errors import InputError
from ..embedding import coordinates_of, embed, principal_coordinates
from ..model.base import ResponseModel
from ..model.metric import Metric
from ..responses.activity import baselines_s, raster_of
from ..responses.corrected import measured_coordinates
from ..responses.distances import as_squared, raw_distances
from ..snapshot import CellSnapshot, Embedding, Partition
from ..threads import one_thread
from .directions import directions
from .partitions import adjusted_rand, high_low, k_sets, tight_sets
from .stability import Halves

MOST_SETS = 12
_USUAL_SETS = 3
"""For a method that gives no uncertainty to choose their number by."""
MOST_DIMENSIONS = 64
"""A group's coordinates are cut to this many principal axes in a snapshot."""


@one_thread()
def snapshot_of(
    model: ResponseModel, units: str | Iterable[str], sets: int, previous: CellSnapshot | None, quick: bool
) -> CellSnapshot:
    """See `Experiment.snapshot`."""
    return completed(model, sketch_of(model, units, previous), sets, previous, quick)


def sketch_of(model: ResponseModel, units: str | Iterable[str], previous: CellSnapshot | None) -> CellSnapshot:
    """A snapshot without its directions and the partition "sets", which take most of the time."""
    sums, cells = model.data.sums, model.data.unit_positions(units)
    names = tuple(model.data.units[cell] for cell in cells)
    metrics = model.metrics(cells)
    coordinates = _compact(np.hstack([metric.coordinates for metric in metrics]))
    per_s = 1.0 if sums.edges_s is None else 1 / float(np.diff(sums.edges_s)[0])
    predicted = per_s * np.mean([metric.posterior.counts for metric in metrics], 0)
    measured = per_s * _mean_response(model, names)
    points = _measured_points(model, cells, metrics)
    like = previous.embeddings if previous else {}
    level = _level(metrics)
    learned = embed(coordinates, like.get("learned")) if "learned" in like else _rising(embed(coordinates), level)
    embeddings = {
        "measured": embed(points, learned if learned.explained.size else like.get("measured")),
        "features": model.basis.raw_embedding,
        "learned": learned,
    }
    weights: dict[str, float] = defaultdict(float)
    for metric in (sample := metrics[:: len(metrics) // 16 + 1]):
        for name, share in metric.shares.items():
            weights[name] += share / sum(bool(other.shares) for other in sample)
    return CellSnapshot(
        names,
        model.revision,
        model.data.rows,
        sums.repeats[:, cells].max(1).astype(int),
        sums.edges_s,
        "amplitude" if sums.edges_s is None else "spikes/s",
        measured,
        predicted,
        coordinates,
        points,
        embeddings,
        {"high-low": _partition(high_low(level), measured, ("Low", "High"))},
        (),
        dict(sorted(weights.items(), key=lambda item: -item[1])),
        raster_of(model.data, names, baselines_s(model.data)),
    )


def completed(
    model: ResponseModel, sketch: CellSnapshot, sets: int, previous: CellSnapshot | None, quick: bool
) -> CellSnapshot:
    """The whole snapshot, from the same model's sketch."""
    if not 0 <= sets <= MOST_SETS:
        raise InputError(f"{sets} sets cannot be shown. Ask for 1 to {MOST_SETS}, or for 0 to let the data decide.")
    names, coordinates, cells = sketch.units, sketch.coordinates, model.data.unit_positions(sketch.units)
    level = _level(metrics := model.metrics(cells))
    labels = k_sets(coordinates, level, sets) if sets else _tight_sets(model, cells, metrics, coordinates, level)
    partitions = {**sketch.partitions, "sets": _partition(labels, sketch.measured)}
    snapshot = replace(sketch, partitions=partitions, directions=tuple(directions(model, cells)))
    if not quick:
        return Halves(model).checked(snapshot)
    for name, before in previous.partitions.items() if previous and previous.units == names else ():
        if _same_sets(before, now := snapshot.partitions[name]):
            kept = replace(now, stability=before.stability, checks=before.checks)
            snapshot = replace(snapshot, partitions={**snapshot.partitions, name: kept})
    return snapshot


def snapshot_with(snapshot: CellSnapshot, coordinates: np.ndarray) -> CellSnapshot:
    """The same cell with another method's (row, dimension) `coordinates`: its embedding and partitions are redone."""
    played, totals = snapshot.repeats > 0, snapshot.measured.sum(1)
    scores = np.column_stack([np.ones(len(coordinates)), principal_coordinates(coordinates, 5)[0]])
    level = scores @ np.linalg.lstsq(scores[played], totals[played])[0]
    count = len(snapshot.partitions["sets"].names) or _USUAL_SETS
    return replace(
        snapshot,
        coordinates=coordinates,
        embeddings={**snapshot.embeddings, "learned": embed(coordinates, snapshot.embeddings["learned"])},
        partitions={
            "high-low": _partition(high_low(level), snapshot.measured, ("Low", "High")),
            "sets": _partition(k_sets(coordinates, level, count), snapshot.measured),
        },
        directions=(),
        feature_weights={},
    )


def _level(metrics: list[Metric]) -> np.ndarray:
    return np.sum([metric.response.sum(1) for metric in metrics], 0)


def _compact(coordinates: np.ndarray) -> np.ndarray:
    wide = coordinates.shape[1] > MOST_DIMENSIONS
    return principal_coordinates(coordinates, MOST_DIMENSIONS)[0] if wide else coordinates


def _rising(embedding: Embedding, level: np.ndarray) -> Embedding:
    """With stronger responses to the right and above."""
    signs = np.where((level - level.mean()) @ embedding.coordinates < 0, -1, 1)
    return replace(embedding, coordinates=embedding.coordinates * signs)


def _mean_response(model: ResponseModel, names: tuple[str, ...]) -> np.ndarray:
    total, cells = np.zeros((len(model.data.rows), model.data.sums.bins)), np.zeros((len(model.data.rows), 1))
    for name in names:
        responses = model.data.binned(name)
        total[responses.rows] += responses.mean
        cells[responses.rows] += 1
    return total / np.where(cells, cells, np.nan)


def _measured_points(model: ResponseModel, cells: list[int], metrics: list[Metric]) -> np.ndarray:
    """In a group, a cell that missed a row stands at its own mean there."""
    distance, parts = model.data.settings.distance, []
    played = model.data.sums.repeats[:, cells].any(1)
    for cell, metric in zip(cells, metrics, strict=True):
        if distance == "chi2":
            rows, places = measured_coordinates(model.data.sums, cell)
            places = places * metric.scale
        else:
            rows = (responses := model.data.responses(model.data.units[cell])).rows
            places = coordinates_of(as_squared(distance, raw_distances(distance, responses)), 16)
        parts.append(np.zeros((played.sum(), places.shape[1])))
        parts[-1][np.cumsum(played)[rows] - 1] = places
    places = _compact(np.hstack(parts)) if played.any() else np.empty((0, 0))
    points = np.full((len(model.data.rows), max(places.shape[1], 1)), np.nan)
    points[played] = places if places.shape[1] else 0
    return points


def _tight_sets(
    model: ResponseModel, cells: list[int], metrics: list[Metric], coordinates: np.ndarray, level: np.ndarray
) -> np.ndarray:
    """A large group's uncertainty and noise are taken from a sample of its cells."""
    sample, scatter, noise = list(zip(cells, metrics, strict=True))[:: len(cells) // 16 + 1], np.zeros(len(level)), 0.0
    for cell, metric in sample:
        of_roots, scale = model.data.sums.noise(cell), metric.coordinates.var(0).sum() + 1e-100
        noise += np.inf if of_roots is None else of_roots * scale / (metric.response.var(0).sum() + 1e-100)
        scatter += metric.scatter if len(metric.posterior.rows) > 3 else np.inf
    return tight_sets(coordinates, scatter * len(cells) / len(sample), level, noise * len(cells) / len(sample))


def _same_sets(before: Partition, now: Partition) -> bool:
    """Whether what was found of the sets `before` may still be shown until they are checked again."""
    rows = min(len(before.labels), len(now.labels))
    return before.names == now.names and adjusted_rand(before.labels[:rows] + 1, now.labels[:rows] + 1) > 0.7


def _partition(labels: np.ndarray, measured: np.ndarray, names: tuple[str, ...] = ()) -> Partition:
    played = ~np.isnan(measured[:, 0])
    members = (labels == np.arange(labels.max() + 1)[:, None])[:, played]
    means = members @ measured[played] / np.where(members.any(1), members.sum(1), np.nan)[:, None]
    names = names or tuple(f"Set {k + 1}" for k in range(len(members)))
    return Partition(labels, names if labels.any() else ("All",), means)
