"""The user's own features for the stimuli. Rows go with their ids wherever the file has any."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError, some
from ..formats.layouts.lists import ARRAY_ENDINGS, read_arrays
from ..stimuli import Stimuli
from ..tables.reading import check_filled, find_table, read_table
from ..tables.values import as_numbers, is_absent, is_number, name_key
from .channels import labels_of
from .naming import rows_for

OWN_FEATURES = "user"
"""The name in `Stimuli.features` of what `read_features` reads."""
_UNNAMED = "row name"
_IDS = ("stimulus", "stimulus_id", "stim", "stim_id", "id", "name", "file", "filename", "image", "sound", _UNNAMED)
_NUMBERING = re.compile(r"(stimulus|stim|image|sound)?(number|num|no|nr|index|idx|code)")


def find_features(folder: Path) -> Path | None:
    """The folder's table or array of features."""
    found = [folder / f"features{ending}" for ending in ARRAY_ENDINGS] + [find_table(folder, "features")]
    found = [path for path in found if path and path.is_file()]
    if len(found) > 1:
        raise InputError(f"{folder} has {' and '.join(path.name for path in found)}. Choose one with --features.")
    return found[0] if found else None


def read_features(path: Path | str, stimuli: Stimuli, name: str = OWN_FEATURES) -> Stimuli:
    """These stimuli with one more feature set.

    Parameters
    ----------
    path : path
        A table with a column of ids or file names, and a column of numbers for each feature. Or a ``.npy`` or ``.mat``
        array of shape (stimulus, feature) or (stimulus, frame, channel). Only a file with no ids at all is taken to be
        in the order of `stimuli.ids`.
    stimuli : Stimuli
        Those that the features describe.
    name : str
        The name of the set in `Stimuli.features`.

    Returns
    -------
    Stimuli
    """
    path = Path(path)
    values = (_from_arrays if path.suffix.lower() in ARRAY_ENDINGS else _from_table)(path, stimuli)
    if not values.size:
        raise InputError(f"{path} holds no numbers. Give one row of features for each stimulus.")
    if len(stimuli) == 1 < len(values) and values.ndim < 3 and path.suffix.lower() in ARRAY_ENDINGS:
        values = values.reshape(1, len(values), -1)  # the frames of the only stimulus
    if len(values) != len(stimuli):
        raise InputError(f"{path} has {len(values)} rows of features for {len(stimuli)} stimuli. Give one for each.")
    return stimuli.with_features(name, values)


def _from_arrays(path: Path, stimuli: Stimuli) -> np.ndarray:
    arrays, keys = read_arrays(path, "features"), set(map(name_key, _IDS))
    ids = [
        name
        for name, array in arrays.items()
        if array.ndim == 1 and (array.dtype.kind in "US" or name_key(name) in keys)
    ]
    numbers = [name for name, array in arrays.items() if array.dtype.kind in "fiub" and name not in ids]
    numbers = [name for name in numbers if name_key(name) == "features"] or numbers
    if len(numbers) != 1:
        raise InputError(
            f"{path} does not hold one array of numbers, but {some(numbers)}. "
            "Save one, named features, with a row for each stimulus."
        )
    values = arrays[numbers[0]]
    if any(len(arrays[name]) != len(values) for name in ids):
        raise InputError(f"{path} has {len(values)} rows of features, but not as many ids. Give one row for each id.")
    return values[_rows([labels_of(arrays[name]) for name in ids], stimuli, path)] if ids else values


def _from_table(path: Path, stimuli: Stimuli) -> np.ndarray:
    table = read_table(path, text=_IDS, unnamed=_UNNAMED)
    first, *rest = map(str, table.columns)
    if len(table) != len(stimuli) and all(map(is_number, rest)) and (is_number(first) or rows_for([first], stimuli, 1)):
        table = read_table(path, header=False, text=[] if is_number(first) else ["1"])
    names = list(map(str, table.columns))
    numbers = all(column.dtype.kind == "f" for _, column in table.items())
    if numbers and not any(map(is_number, names)) and set(names) == set(stimuli.ids):  # a column for each stimulus
        check_filled(table, names, path)
        return table[list(stimuli.ids)].to_numpy(float).T
    ids = [np.asarray(table.pop(key), object) for key in _IDS if key in table]
    numbered = first == _UNNAMED and ids[-1].tolist() in [[str(n + row) for row in range(len(table))] for n in (0, 1)]
    if numbered:  # as pandas and R count the rows of any table
        counted = ids.pop().tolist()
        if not ids and set(counted) == set(stimuli.ids):
            ids.append(np.array(counted, object))
    for key in list(table.columns):
        cells = labels_of(np.asarray(table[key]))
        numeric = table[key].dtype.kind == "f"
        if (
            not numeric
            and not all(is_number(cell) or is_absent(cell) for cell in cells)
            and not any(map(is_number, cells))
        ):
            ids.append(np.asarray(table.pop(key), object))
        elif not ids and set(cells) == set(stimuli.ids) and key == table.columns[0] and len(table.columns) > 1:
            ids.append(cells)
            del table[key]
        elif not numeric:
            table[key] = as_numbers(table.loc[:, key].astype(object), str(key), path, comma=False)
    if ids:
        table = table.iloc[_rows(ids, stimuli, path)]
    elif first in table and _NUMBERING.fullmatch(name_key(first)) and not table[first].is_monotonic_increasing:
        raise InputError(
            f"{path} seems to number its rows in {first!r}, and not in order. Give the stimuli's ids in a column "
            "'stimulus'."
        )
    check_filled(table, list(table.columns), path)
    return table.to_numpy(float)


def _rows(columns: Sequence[np.ndarray], stimuli: Stimuli, path: Path) -> list[int]:
    """Each stimulus's row, by the first of these columns that names them all."""
    for ids in columns:
        if rows := rows_for(ids.tolist(), stimuli, len(stimuli)):
            return rows
    counts = Counter(columns[0].tolist())
    if twice := [name for name in stimuli.ids if counts[name] > 1]:
        raise InputError(f"{path} has more than one row for {some(twice)}. Keep one for each stimulus.")
    raise InputError(
        f"{path} has no row for the stimuli {some([name for name in stimuli.ids if name not in counts])}; its rows are "
        f"named {some(counts, 3)}. Give features for every stimulus, with its id in a column 'stimulus'."
    )
