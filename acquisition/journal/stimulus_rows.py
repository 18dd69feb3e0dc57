"""Stimuli as an experiment file holds them: ids, the files' hashes, and every array that the model needs."""

from __future__ import annotations

import hashlib
import json
import math
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..sounds import Sound
from ..stimuli import Stimuli
from .schema import details_column


class Fingerprint(NamedTuple):
    """A stimulus file as it was when it joined the experiment."""

    file: str
    relative_file: str
    """From the experiment file's folder, so that the two can move together."""
    bytes: int
    modified_ns: int
    sha256: str

    @classmethod
    def of(cls, file: Path, folder: Path) -> Fingerprint:
        file = file.resolve()
        relative = os.path.relpath(file, folder) if file.drive == folder.drive else file.name
        try:
            facts = file.stat()
            return cls(str(file), Path(relative).as_posix(), facts.st_size, facts.st_mtime_ns, _sha256(file))
        except OSError as error:
            raise InputError(f"Cannot read the stimulus {file}: {error.strerror}. Check its name.") from error

    def matches(self, file: Path) -> bool:
        """Whether a file has this content. It is read only if it has been moved or touched."""
        try:
            facts = file.stat()
            untouched = (str(file), facts.st_mtime_ns) == (self.file, self.modified_ns)
            return facts.st_size == self.bytes and (untouched or _sha256(file) == self.sha256)
        except OSError:
            return False


@dataclass(frozen=True, eq=False)
class StimulusRows:
    """What to write so that a file holds `stimuli`. Making it is the slow part, and needs no access to the file."""

    stimuli: Stimuli
    listed: list[tuple[Any, ...]]
    arrays: list[tuple[str, str, int, np.ndarray]]
    table: str
    """The state "stimuli"."""

    @classmethod
    def of(cls, stimuli: Stimuli, stored: Stimuli, folder: Path) -> StimulusRows:
        """The rows that turn `stored` into `stimuli`, which must begin with the same ids."""
        if stimuli.ids[: len(stored)] != stored.ids:
            raise InputError("An experiment file's stimuli can only be added to. Give a new file for other stimuli.")
        listed, arrays = [], []
        for position in range(len(stored), len(stimuli)):
            medium = stimuli.media[position] if stimuli.media else None
            found = Fingerprint.of(medium, folder) if isinstance(medium, Path) else (None,) * len(Fingerprint._fields)
            details = (recipe := stimuli.recipes.get(stimuli.ids[position])) and json.dumps({"recipe": recipe})
            listed.append((position, stimuli.ids[position], getattr(medium, "rate_hz", None), *found, details))
            if isinstance(medium, Sound):  # it has no file, so this is its only home
                arrays.append(("sound", "", position, medium.samples))
        for role in ("features", "descriptors"):
            for name, column in getattr(stimuli, role).items():
                old = getattr(stored, role).get(name, ())
                new = (i for i in range(len(column)) if i >= len(old) or not _same(old[i], column[i]))
                arrays += [(role, name, i, np.asarray(column[i])) for i in (new if old is not column else ())]
        table = {
            "kind": stimuli.kind,
            "groups": stimuli.groups,
            "parameters": {name: [_plain(x) for x in column.tolist()] for name, column in stimuli.parameters.items()},
            "features": list(stimuli.features),
            "descriptors": list(stimuli.descriptors),
            **stimuli.extras(),
            "recipes": {},
        }
        return cls(stimuli, listed, arrays, json.dumps(table))

    def write(self, database: sqlite3.Connection) -> None:
        database.executemany("INSERT INTO stimuli VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", self.listed)
        database.executemany("REPLACE INTO arrays VALUES (?, ?, ?, ?, ?, ?)", self._array_rows())
        database.execute("REPLACE INTO state VALUES ('stimuli', ?)", [self.table])

    def _array_rows(self) -> Iterator[tuple[Any, ...]]:
        for role, name, position, array in self.arrays:
            yield role, name, position, array.dtype.str, " ".join(map(str, array.shape)), array.tobytes()


def read_fingerprints(database: sqlite3.Connection, start: int) -> dict[str, Fingerprint]:
    """By stimulus, for those that have a file."""
    query = f"SELECT id, {', '.join(Fingerprint._fields)} FROM stimuli WHERE position >= ? AND file > ''"
    return {name: Fingerprint(*rest) for name, *rest in database.execute(query, [start])}


def read_stimuli(
    database: sqlite3.Connection, table: Mapping[str, Any], folder: Path, start: int = 0
) -> tuple[Stimuli, list[str]]:
    """The stimuli from `start` on, and the ids of those whose file has changed. Such a file is None in `media`."""
    query = f"SELECT id, rate_hz, {details_column(database)} FROM stimuli WHERE position >= ? ORDER BY position"
    listed = [(name, rate_hz, json.loads(text or "{}")) for name, rate_hz, text in database.execute(query, [start])]
    arrays: dict[tuple[str, str], dict[int, np.ndarray]] = defaultdict(dict)
    for role, name, position, dtype, shape, data in database.execute(
        "SELECT * FROM arrays WHERE stimulus >= ?", [start]
    ):
        arrays[role, name][position - start] = np.frombuffer(data, _numeric(dtype)).reshape(
            [int(n) for n in shape.split()]
        )
    fingerprints, media, changed = read_fingerprints(database, start), [], []
    for position, (name, rate_hz, _) in enumerate(listed):
        medium = Sound(arrays["sound", ""][position], rate_hz) if rate_hz else None
        if known := fingerprints.get(name):
            places = dict.fromkeys([Path(os.path.normpath(folder / known.relative_file)), Path(known.file)])
            present = [place for place in places if os.path.isfile(place)]  # noqa: PTH113 (never raises)
            medium = next((place for place in present if known.matches(place)), None)
            changed += [name] if present and not medium else []
        media.append(medium)

    def columns(role: str) -> dict[str, Sequence[np.ndarray]]:
        return {name: [arrays[role, name][i] for i in range(len(listed))] for name in table[role]}

    parameters = {name: values[start:] for name, values in table["parameters"].items()}
    if table.get("space"):  # the points that were added one by one follow those of the table
        points = [details.get("parameters", {}) for *_, details in listed[len(next(iter(parameters.values()))) :]]
        for parameter in table["space"]["parameters"]:
            name, absent = parameter["name"], "" if parameter["levels"] else None
            parameters[name] += [point.get(name, absent) for point in points]
    stimuli = Stimuli(
        tuple(name for name, *_ in listed),
        table["kind"],
        () if table["kind"] == "parameters" else tuple(media),
        {name: _column(values) for name, values in parameters.items()},
        tuple(table["groups"][start:]),
        columns("features"),
        columns("descriptors"),
    )
    recipes = {name: details["recipe"] for name, _, details in listed if "recipe" in details}
    return stimuli.with_extras({**table, "recipes": recipes}), changed


def _same(old: np.ndarray, new: np.ndarray) -> bool:
    return old is new or np.array_equal(old, new)


def _numeric(dtype: str) -> np.dtype:
    if len(dtype) < 3 or dtype[1] not in "biuf" or not dtype[2:].isdigit():
        raise ValueError(f"an array has the type {dtype!r}")
    return np.dtype(dtype)


def _plain(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value


def _column(values: list[Any]) -> np.ndarray:
    return np.array(values, str if any(isinstance(value, str) for value in values) else float)


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
