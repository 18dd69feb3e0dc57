"""The cells' metrics, embeddings and partitions as CSV and NPZ, written a cell at a time to keep memory small."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import astuple
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ....acquisition.files.saving import as_text
from ....analysis import Experiment
from ....analysis.snapshot import CellSnapshot

VERSION = 1
FILES = ("metrics.csv", "embeddings.csv", "partitions.csv", "results.npz")
_KINDS = ("measured", "features", "learned")


class Numbers(NamedTuple):
    """One snapshot's part of the files."""

    unit: str
    lines: Mapping[str, list[str]]
    """For each table, each row's values, after commas."""
    dimensions: int
    arrays: Mapping[str, Any]


def numbers_of(name: str, unit: str, snapshot: CellSnapshot) -> Numbers:
    """`name` is the folder in the NPZ, and `unit` stands in the tables."""
    embeddings = {kind: snapshot.embeddings[kind].coordinates for kind in _KINDS}
    high, sets = snapshot.partitions["high-low"].labels, snapshot.partitions["sets"].labels + 1
    responses = [snapshot.repeats, snapshot.measured.mean(1), snapshot.predicted.mean(1), high, sets]
    lines = {
        "metrics.csv": _lines(snapshot.coordinates),
        "embeddings.csv": _lines(np.hstack([_widened(embedding, 2) for embedding in embeddings.values()])),
        "partitions.csv": _lines(np.column_stack(responses)),
    }
    arrays = {"units": snapshot.units, "coordinates": snapshot.coordinates, "high": high, "set": sets}
    arrays |= {"repeats": snapshot.repeats, "measured": snapshot.measured, "predicted": snapshot.predicted}
    for kind, points in embeddings.items():
        arrays |= {f"embedding_{kind}": points, f"explained_{kind}": snapshot.embeddings[kind].explained}
    arrays |= {
        f"axis_{p}s": [getattr(direction, p) for direction in snapshot.directions] for p in ("name", "kind", "share")
    }
    effects = [direction.effect for direction in snapshot.directions]
    arrays["axis_effects"] = np.reshape([astuple(effect) if effect else [np.nan] * 4 for effect in effects], (-1, 4))
    arrays |= {f"axis_{number}": direction.pattern for number, direction in enumerate(snapshot.directions, 1)}
    return Numbers(unit, lines, snapshot.coordinates.shape[1], {f"{name}/{key}": arrays[key] for key in arrays})


class NumberFiles:
    """Takes one cell's numbers after another, of at most `dimensions`. The `stack` closes its files."""

    def __init__(self, experiment: Experiment, folder: Path, prefix: str, dimensions: int, stack: ExitStack) -> None:
        rows, self._dimensions = experiment.rows, dimensions
        stimuli = [experiment.stimuli.ids[position] for position in rows.stimulus]
        starts = [f",{start:.6g}" for start in rows.start_s] if rows.segmented else [""] * len(rows)
        self._rows = [_field(name) + start for name, start in zip(stimuli, starts, strict=True)]
        columns = {
            "metrics.csv": [f"dimension_{number + 1}" for number in range(dimensions)],
            "embeddings.csv": [f"{kind}_{number}" for kind in _KINDS for number in (1, 2)],
            "partitions.csv": ["repeats", "measured", "predicted", "high", "set"],
        }
        self._tables = {}
        for name, values in columns.items():
            self._tables[name] = stack.enter_context((folder / (prefix + name)).open("w", encoding="utf-8", newline=""))
            self._tables[name].write(",".join(["unit", "stimulus", *["start_s"] * rows.segmented, *values]) + "\n")
        self._archive = stack.enter_context(zipfile.ZipFile(folder / f"{prefix}results.npz", "w"))
        shared = {"version": VERSION, "stimuli": stimuli, "start_s": rows.start_s}
        edges_s = experiment.data.sums.edges_s
        self._store(shared | {"bin_edges_s": () if edges_s is None else edges_s})

    def add(self, numbers: Numbers) -> None:
        unit = _field(numbers.unit)
        for table, lines in numbers.lines.items():
            end = "," * (self._dimensions - numbers.dimensions) * (table == "metrics.csv") + "\n"
            self._tables[table].write("".join([f"{unit},{a}{b}{end}" for a, b in zip(self._rows, lines, strict=True)]))
        self._store(numbers.arrays)

    def _store(self, arrays: Mapping[str, Any]) -> None:
        for name, array in arrays.items():
            with self._archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.save(file, np.asarray(array), allow_pickle=False)


def _lines(values: np.ndarray) -> list[str]:
    """One format call for all the rows, which is ten times quicker than pandas."""
    text = (",%.6g" * values.shape[1] + "\n") * len(values) % tuple(values.ravel().tolist())
    return text.replace("nan", "").splitlines()


def _widened(values: np.ndarray, columns: int) -> np.ndarray:
    return np.hstack([values, np.full((len(values), columns - values.shape[1]), np.nan)])


def _field(text: str) -> str:
    text = str(as_text(text))
    return '"' + text.replace('"', '""') + '"' if any(letter in text for letter in ',"\r\n') else text
