"""MATLAB, NumPy, HDF5, JSON and text files, and folders of them, as one tree of named arrays."""

from __future__ import annotations

import json
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError, check_choice
from ...tables.reading import TABLE_ENDINGS
from ...tables.values import as_label, natural_key
from ..arrays import damaged, open_hdf5, read_npy, values_of
from . import kinds
from .matlab import DEEPEST, flattened, read_variables
from .text import read_text

ENDINGS = (".mat", ".npy", ".npz", ".h5", ".hdf5", ".hdf", *TABLE_ENDINGS)
MOST_FILES = 20_000
MOST_BYTES = 2**32
_NOT_ARRAYS = re.compile(r"(stimuli|features|trials|scales|readme|licen[cs]e)(\.[a-z]+)?(\.gz)?|[._]{2}.*|\..*", re.I)
"""What a folder holds for other readers. ``trials.angle.npy`` is not among these."""
_PIECE = r"(?:[^/.:]|(?<=\d)\.(?=\d))"
"""A character of one level of a name. The point in ``0.5`` parts no levels."""
_MOST_COLUMNS = 12


@dataclass(frozen=True, eq=False)
class Tree:
    """Arrays by name. ``/`` follows a file or folder, ``.`` a structure, and ``:`` gives a matrix's column."""

    arrays: dict[str, np.ndarray]
    unreadable: dict[str, str] = field(default_factory=dict)
    lines: dict[str, np.ndarray] = field(default_factory=dict)
    """For bare text files, a cell for each line."""

    def outline(self) -> dict[str, str]:
        """Each array's shape and kind in words, and why the others are unreadable."""
        words = {"O": "cells", "U": "text"}
        return {
            name: f"{' × '.join(map(str, values.shape)) or 1} {words.get(values.dtype.kind, 'numbers')}"
            for name, values in self.arrays.items()
        } | {name: f"unreadable: {reason}" for name, reason in self.unreadable.items()}

    @cached_property
    def vectors(self) -> dict[str, np.ndarray]:
        """All that has one number or text in each row, with the columns of narrow matrices."""
        found = {}
        for name, values in self.arrays.items():
            if (vector := kinds.as_vector(values)) is not None:
                found[name] = vector
            elif values.ndim == 2 and kinds.numeric(values) and not kinds.called(kinds.last(name), "about units"):
                table = values if len(values) >= values.shape[1] else values.T
                if table is not values and len(table) > 1000 and not any(map(kinds.rising, values[:_MOST_COLUMNS])):
                    continue  # a row for each unit, and a column for each moment
                if 0 < table.shape[1] <= _MOST_COLUMNS and len(table) >= max(12, 3 * table.shape[1]):
                    found |= dict(zip(self._headings(name, table.shape[1]), table.T, strict=True))
        return found

    def _headings(self, name: str, count: int) -> list[str]:
        stem = name.removesuffix(kinds.last(name))
        for other, values in self.arrays.items():
            if values.shape == (count,) and re.fullmatch(rf"{re.escape(stem)}\w*(name|column|header)s?", other, re.I):
                texts = kinds.as_vector(values)
                if texts is not None and texts.dtype.kind == "U" and len(set(texts)) == count:
                    return [f"{stem}{text}" for text in texts]
        return [f"{name}:{number}" for number in range(1, count + 1)]

    def families(self) -> list[str]:
        """Patterns for arrays that differ only by number, such as ``cell*/spikes``, or that fill one folder."""
        found = Counter(re.sub(rf"-?\d{_PIECE}*", "*", name) for name in self.arrays if ":" not in name)
        patterns = [pattern for pattern, members in found.items() if members > 1]
        loose = Counter(
            re.sub(rf"{_PIECE}+$", "*", re.sub(rf"-?\d{_PIECE}*", "*", name))
            for name in self.lines
            if not re.search(r"\d", kinds.last(name))
        )
        return patterns + [pattern for pattern, members in loose.items() if members > 2]

    def members(self, pattern: str) -> dict[tuple[str, ...], str]:
        """The names that fit a pattern, by their levels that have a ``*``."""
        levels = [
            f"({re.escape(level).replace(re.escape('*'), _PIECE + '*')})" if "*" in level else re.escape(level)
            for level in re.split(r"([/.:])", pattern)
        ]
        fits = re.compile("".join(levels)).fullmatch
        return {found.groups(): name for name in self.arrays if (found := fits(name))}

    def left_out(self, pattern: str) -> list[str]:
        """The files or structures whose names fit a pattern, but in which nothing does."""
        head = re.match(r"[^*]*\*[^/.:]*", pattern)
        fits = re.compile(re.escape(head[0]).replace(re.escape("*"), rf"-?\d{_PIECE}*") if head else "(?!)").match
        used = {found[0] for name in self.members(pattern).values() if (found := fits(name))}
        return sorted({found[0] for name in (*self.arrays, *self.unreadable) if (found := fits(name))} - used)

    def gathered(self, pattern: str) -> tuple[np.ndarray, list[list[str]]]:
        """An array, or all that fit a pattern with a leading axis for each ``*``; and the names along those axes."""
        members = self.members(pattern) if "*" in pattern else {}
        if not members:
            check_choice("variable", pattern, self.arrays | self.vectors)
            values = self.arrays[pattern] if pattern in self.arrays else self.vectors[pattern]
            lists = None if kinds.called(kinds.last(pattern), "amount") else kinds.padded_lists(values)
            return values if lists is None else lists, []
        labels = [sorted(set(level), key=natural_key) for level in zip(*members, strict=True)]
        shape, arrays = tuple(map(len, labels)), {key: self.arrays[name] for key, name in members.items()}
        if np.prod(shape, dtype=float) > 20 * len(members):
            return np.empty(0), labels
        if all(name in self.lines for name in members.values()) and any(
            a.ndim > 1 or a.dtype == object for a in arrays.values()
        ):
            lines = {key: self.lines[name] for key, name in members.items()}
            filled = {key: cells[[bool(cell.size) for cell in cells]] for key, cells in lines.items()}
            if len(set(map(len, lines.values()))) > 1 == len(set(map(len, filled.values()))):
                lines = filled  # only without their empty lines do the files agree, so those are no trials
            arrays = lines if all(map(kinds.spike_lists, lines.values())) else arrays
        keys = [tuple(level[at] for level, at in zip(labels, place, strict=True)) for place in np.ndindex(shape)]
        cells = kinds.as_cells([arrays.get(key, np.empty(0)) for key in keys], shape)
        alike = len(arrays) == len(keys) and len({values.shape for values in arrays.values()}) == 1
        if alike and all(map(kinds.numeric, arrays.values())) and not kinds.spike_lists(cells):
            cells = np.stack([arrays[key] for key in keys]).reshape(*shape, *arrays[keys[0]].shape).squeeze()
        return cells, [level for level in labels if len(level) > 1]

    def branches(self, pattern: str) -> dict[str, Tree]:
        """What lies under each name that fits a pattern's first ``*``, where that is a file or a structure."""
        head = re.match(r"([^*]*\*[^/.]*)[/.]", pattern)
        if not head:
            return {}
        fits = re.compile(f"({re.escape(head[1]).replace(re.escape('*'), _PIECE + '*')})[/.](.+)").fullmatch
        found: dict[str, Tree] = {}
        for name, values in self.arrays.items():
            if match := fits(name):
                branch = found.setdefault(match[1], Tree({}))
                branch.arrays[match[2]] = values
                branch.lines.update({match[2]: self.lines[name]} if name in self.lines else {})
        return {name: found[name] for name in sorted(found, key=natural_key)}


def array_files(folder: Path, depth: int = 2) -> Iterator[Path]:
    """The files of a folder, and of two levels below it, that could hold arrays."""
    for path in sorted(folder.iterdir()):
        if not _NOT_ARRAYS.fullmatch(path.name):
            if path.is_dir():
                yield from array_files(path, depth - 1) if depth else ()
            elif path.name.lower().endswith((*ENDINGS, "info.json", ".pqt", ".pkl")):
                yield path


def read_tree(path: Path) -> Tree:
    """All the arrays in a file or a folder."""
    files = [path] if path.is_file() else [f for f, _ in zip(array_files(path), range(MOST_FILES + 1), strict=False)]
    if len(files) > MOST_FILES:
        raise InputError(f"{path} holds over {MOST_FILES:,} files, which is the limit. Open one recording's folder.")
    tree = Tree({})
    for file in files:
        found, lines = _read(file)
        stem = re.sub(r"(\.[ct]sv)?\.\w+$", "", file.relative_to(path).as_posix() if file != path else file.name)
        for key, values in found.items():
            name = stem + key if key[:1] in ("", ":") else f"{stem}.{key}" if file.suffix == ".npy" else key
            name = f"{stem}/{key}" if name == key and len(files) > 1 else name
            if name in tree.arrays:
                raise InputError(f"{path} holds {name} twice, in files with different endings. Keep only one.")
            if isinstance(values, str):
                tree.unreadable[name] = values
            else:
                tree.arrays[name] = values
        tree.lines.update({} if lines is None else {stem: lines})
    return tree


def _read(path: Path) -> tuple[dict[str, Any], np.ndarray | None]:
    ending = path.suffix.lower()
    if ending == ".mat":
        return read_variables(path), None
    if ending in (".pqt", ".pkl"):
        return {"": "a pickle, which is never opened" if ending == ".pkl" else "Parquet; save it as CSV"}, None
    if ending == ".npy":
        with path.open("rb") as file:
            found = {"": _PICKLED if _is_pickled(file) else _fields(np.asarray(read_npy(path)))}
        found = found[""] if isinstance(found[""], dict) else found
    elif ending == ".npz":
        found = _from_npz(path)
    elif ending == ".json":
        listed = json.loads(path.read_bytes())
        found = {key: listed[key] for key in ("sampling_frequency", "unit_ids") if key in listed}
        found = {key: np.array(value) for key, value in found.items()}
    elif ending.startswith(".h"):
        with open_hdf5(path) as file:
            found = _from_group(file, 0)
    else:
        return read_text(path)
    return dict(flattened(found)), None


_PICKLED = "pickled objects, which are never opened"


def _is_pickled(file: Any) -> bool:
    return b"'|O'" in file.read(1024).partition(b"\n")[0]


def _fields(values: np.ndarray) -> Any:
    if values.dtype.names:
        return {name: _fields(values[name]) for name in values.dtype.names}
    if values.dtype.kind in "SO" and all(isinstance(cell, bytes | str) for cell in values.flat):
        return np.array([as_label(cell) for cell in values.flat], str).reshape(values.shape).squeeze()
    if values.dtype == object:
        return kinds.as_cells([np.asarray(cell) for cell in values.flat], values.shape)
    return values.squeeze()


def _from_npz(path: Path) -> dict[str, Any]:
    found = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                with archive.open(member) as file:
                    problem = _PICKLED if _is_pickled(file) else "over 4 GB" * (member.file_size > MOST_BYTES)
                    file.seek(0)
                    found[member.filename.removesuffix(".npy")] = problem or _fields(np.lib.format.read_array(file))
    except zipfile.BadZipFile as error:
        raise damaged(path, f"it is cut short, or is not a NumPy archive ({error})") from error
    return found


def _from_group(group: Any, depth: int) -> dict[str, Any]:
    found = {name: np.array(v) for name, v in group.attrs.items() if isinstance(v, int | float | str | np.number)}
    items: dict[str, Any] = {}
    for name in group:
        if type(group.get(name, getlink=True)).__name__ != "HardLink" or depth > DEEPEST:
            items[name] = "a link, or nested too deeply"
        elif hasattr(item := group[name], "items"):
            items[name] = _from_group(item, depth + 1)
        elif item.shape is None or item.nbytes > MOST_BYTES or (item.dtype.metadata or {}).get("ref"):
            items[name] = "empty, references, or over 4 GB"
        else:
            items[name] = _fields(values_of(item))
    return found | items
