"""Playlists as people and stimulus programs save them."""

from __future__ import annotations

from collections import Counter
from pathlib import Path

import numpy as np

from ...choices import NeedsChoices
from ...errors import InputError, some
from ...formats.layouts.lists import ARRAY_ENDINGS, read_arrays
from ...tables.reading import read_table
from ...tables.values import name_key
from ..channels import find_name
from ..tabular.columns import describing

_HEADERS = ("stimulus", "stim", "stimulus_id", "file", "filename", "sound", "image", "name", "condition", "code", "id")


def read_playlist(path: Path, wanted: str | None) -> tuple[dict[str, np.ndarray], str]:
    """A table, arrays, or a bare list of ids or file names; and what names the stimulus in it."""
    if path.suffix.lower() in ARRAY_ENDINGS:
        return _from_arrays(path, wanted)
    bare = read_table(path, header=False, text=["1"])
    keys = [name_key(name) for name in (*(wanted or "").split("+"), *_HEADERS) if name]
    if len(bare.columns) == 1:
        ids = bare["1"].to_numpy(object)
        heading = next((row for row, cell in enumerate(ids[:5]) if name_key(cell) in keys), -1)
        name = ids[heading] if heading >= 0 else "stimulus"
        ids, counts = ids[heading + 1 :], Counter(ids[heading + 1 :])
        if heading < 0 and len(ids) > 2 and counts.pop(ids[0]) == 1 and min(counts.values()) > 1:
            raise InputError(
                f"{path} starts with {ids[0]!r}, which occurs nowhere else and may be a heading. "
                "Make the first line 'stimulus', to be clear."
            )
        name = name if wanted or name_key(name) == "code" else "stimulus"
        return {name: ids}, wanted or name
    columns = {str(key): np.asarray(column) for key, column in read_table(path, text=_HEADERS).items()}
    return columns, wanted or _naming_column(columns, loop_columns(columns), path)


def _from_arrays(path: Path, wanted: str | None) -> tuple[dict[str, np.ndarray], str]:
    """The lists that are as long as the one that names the stimulus. A matrix gives a list for each column."""
    lists = {}
    for name, values in read_arrays(path, "stimulus").items():
        if values.ndim == 2:
            lists |= {f"{name}{number}": column for number, column in enumerate(values.T, 1)}
        elif values.ndim == 1:
            lists[name] = values
    wanted = wanted or _naming_column(lists, list(lists), path)
    first = find_name(wanted.partition("+")[0].strip(), lists)
    if first is None:
        raise NeedsChoices(f"{path} has no list {wanted!r}. Choose with --stimulus: {some(lists)}.")
    return {name: values for name, values in lists.items() if len(values) == len(lists[first])}, wanted


def _naming_column(columns: dict[str, np.ndarray], candidates: list[str], path: Path) -> str:
    known = [name for header in _HEADERS for name in columns if name_key(name) == name_key(header)]
    if not known and len(candidates) != 1:
        raise NeedsChoices(f"{path} has no column 'stimulus'. Choose with --stimulus: {some(candidates or columns)}.")
    return (known or candidates)[0]


def loop_columns(columns: dict[str, np.ndarray]) -> list[str]:
    """In a log of PsychoPy's, the columns of the table that its loop ran through. They come before its counters."""
    names = list(columns)
    end = next((place for place, name in enumerate(names) if name.endswith(".thisRepN")), 0)
    return list(describing({name: columns[name] for name in names[:end]}))
