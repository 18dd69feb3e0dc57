"""Stimuli from a table or a folder of sounds or images, and the user's own features for them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, some
from ..formats.arrays import read_npy
from ..sounds import SOUND_ENDINGS
from ..space import Space
from ..stimuli import IMAGE_ENDINGS, Kind, Stimuli
from ..tables.reading import check_filled, find_table, read_table
from ..tables.values import as_numbers, is_absent, is_amount, is_number, name_key, natural_key, tidied

if TYPE_CHECKING:
    import pandas as pd

OWN_FEATURES = "user"
"""The name in `Stimuli.features` of what `read_features` reads."""
_WITH_UNIT = re.compile(r"(.{0,30}?\d) ?(k?hz|db(?: spl)?|[mµu]?s|[mµuc]m|[mµu][va]|deg|rad|cpd|px|°|%)", re.IGNORECASE)


def load_stimuli(
    path: Path | str, features: Path | str | None = None, *, categories: Collection[str] = (), home: Path | None = None
) -> Stimuli:
    """Read a stimulus table, a folder that holds one, or simply a folder of sounds or images.

    Parameters
    ----------
    path : path
        Without a table, each file's name less its ending is its id, and its subfolder is its group. A table
        ``scales.csv`` beside ``stimuli.csv``, with the columns of a `Space`, declares what some parameters are.
    features : path, optional
        For `read_features`. By default the folder's ``features.npy`` or ``features.csv``, if it has one.
    categories : collection of str
        Columns that are categories even if they hold numbers.
    home : path, optional
        Another folder in which to look for the files that the table names.

    Returns
    -------
    Stimuli
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a stimulus table, or a folder of sounds or images.")
    table = find_table(path, "stimuli") if path.is_dir() else path
    stimuli = _from_table(table, categories, home) if table else _from_folder(path)
    if path.is_dir() or path.name.lower().startswith("stimuli."):
        folder = path if path.is_dir() else path.parent
        features = find_features(folder) if features is None else features
        if table and (scales := find_table(folder, "scales")):
            stimuli = replace(stimuli, declared=tuple(Space.read(scales).parameters))
    return read_features(features, stimuli) if features else stimuli


def find_features(folder: Path) -> Path | None:
    """The folder's ``features.npy`` or table of features."""
    return folder / "features.npy" if (folder / "features.npy").is_file() else find_table(folder, "features")


def read_features(path: Path | str, stimuli: Stimuli, name: str = OWN_FEATURES) -> Stimuli:
    """These stimuli with one more feature set.

    Parameters
    ----------
    path : path
        A ``.npy`` file of shape (stimulus, feature) or (stimulus, frame, channel), in the order of `stimuli.ids`. Or a
        table with the ids and a column of numbers for each feature; without ids, its rows are in that order too.
    stimuli : Stimuli
        Those that the features describe.
    name : str
        The name of the set in `Stimuli.features`.

    Returns
    -------
    Stimuli
    """
    path = Path(path)
    if path.suffix.lower() == ".npy":
        values = np.array(read_npy(path))
        if values.dtype.kind not in "fiub" or not values.ndim:
            raise InputError(f"{path} does not hold an array of numbers. Save one row of features for each stimulus.")
    else:
        table = read_table(path, text=["stimulus"])
        if len(table) != len(stimuli) and all(map(is_number, table.columns)):
            table = read_table(path, header=False)
        if "stimulus" in table:
            check_filled(table, ["stimulus"], path)
            table = _in_order(table, stimuli, path)
        for key in [key for key, dtype in table.dtypes.items() if dtype.kind != "f"]:
            column = table.pop(key)
            if any(map(is_number, column)):
                table[key] = as_numbers(column, str(key), path, comma=False)
        check_filled(table, list(table.columns), path)
        values = table.to_numpy(float)
    if not values.size:
        raise InputError(f"{path} holds no numbers. Give one row of features for each stimulus.")
    if len(values) != len(stimuli):
        raise InputError(f"{path} has {len(values)} rows of features for {len(stimuli)} stimuli. Give one for each.")
    return stimuli.with_features(name, values)


def _in_order(table: pd.DataFrame, stimuli: Stimuli, path: Path) -> pd.DataFrame:
    ids = table["stimulus"].tolist()
    rows = {name: row for row, name in enumerate(ids)}
    if len(rows) < len(ids):
        twice = {name for row, name in enumerate(ids) if rows[name] != row}
        raise InputError(f"{path} has more than one row for {some(sorted(twice))}. Keep one for each stimulus.")
    if lacking := [name for name in stimuli.ids if name not in rows]:
        raise InputError(f"{path} has no row for the stimuli {some(lacking)}. Give features for every stimulus.")
    return table.iloc[[rows[name] for name in stimuli.ids]].drop(columns="stimulus")


def _from_table(path: Path, categories: Collection[str], home: Path | None) -> Stimuli:
    table = read_table(path, ["stimulus"], text=["stimulus", "file", "group", *categories])
    if table.empty:
        raise InputError(f"{path} lists no stimuli. Give one row for each.")
    check_filled(table, ["stimulus"], path)
    kind, media = "parameters", ()
    if "file" in table and any(table["file"]):
        check_filled(table, ["file"], path)
        media = _locate(table["file"].tolist(), path, home)
        kind = _kind(media, path)
    parameters = {}
    for name, column in table.items():
        if name in categories:
            parameters[name] = column.to_numpy(object).astype(str)
        elif name not in ("stimulus", "file", "group"):
            parameters |= _parameter(column, path)
    if endless := [name for name, values in parameters.items() if values.dtype.kind == "f" and np.isinf(values).any()]:
        raise InputError(f"{path}: {some(endless)} holds an infinite value. Use a finite one, or leave the cell empty.")
    groups = tuple(table["group"]) if "group" in table else ()
    return Stimuli(tuple(table["stimulus"]), kind, media, parameters, groups if any(groups) else ())


def _parameter(column: pd.Series, path: Path) -> dict[str, np.ndarray]:
    """A column as amounts or categories. One odd cell must not turn amounts into categories unnoticed."""
    name = str(column.name)
    if column.dtype.kind == "f":
        return {name: column.to_numpy(float)}
    cells = column.to_numpy(object).astype(str)
    present = {cell for cell in cells.tolist() if not is_absent(cell)}
    measured = {cell: found for cell in present if (found := _WITH_UNIT.fullmatch(cell)) and is_number(found[1])}
    words = {cell for cell in present if not is_number(cell)} - measured.keys()
    amounts = {cell for cell in present if is_amount(cell)}
    numeric = len(amounts) + len(measured)
    if numeric < 2 * max(len(words), 1) or numeric + len(words) < len(present):
        return {name: cells}
    if len(units := {found[2].casefold() for found in measured.values()}) > 1:
        raise InputError(f"{path}: {name} mixes the units {some(sorted(units))}. Give every value in one unit.")
    # Plain words, such as "silence" among frequencies, become a category beside the amount. Other text is a slip.
    words = {word for word in words if not re.search(r"[\d#]", word)}
    bare = column.map(lambda cell: measured[cell][1] if cell in measured else "" if cell in words else cell)
    values = {name: as_numbers(bare.astype(object), name, path, comma=False)}
    return values | ({f"{name} (text)": np.where(np.isin(cells, list(words)), cells, "")} if words else {})


def _locate(names: list[str], table: Path, home: Path | None) -> tuple[Path, ...]:
    """Each file, under ``stimuli/`` or beside the table. Tables typed on Windows differ in slashes and case."""
    folder = table.absolute().parent
    roots = [path for path in folder.iterdir() if name_key(path.name) == "stimuli" and path.is_dir()] + [folder]
    roots += [home.absolute() / "stimuli", home.absolute()] if home else []
    found = [
        next(filter(os.path.isfile, (root / name for root in roots)), None)  # Path.is_file raises on a long name
        for name in (name.replace("\\", "/") for name in names)
    ]
    if None in found:
        present = {_file_key(name): roots[0] / name for name in _media_in(roots[0])}
        found = [path or present.get(_file_key(name)) for path, name in zip(found, names, strict=True)]
    if lacking := [name for name, path in zip(names, found, strict=True) if path is None]:
        raise InputError(
            f"{table} names files that do not exist: {some(lacking, 5)}. Put them in {folder / 'stimuli'}."
        )
    return tuple(path for path in found if path)


def _file_key(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


def _media_in(folder: Path, depth: int = 2) -> list[str]:
    """The sounds and images in a folder and `depth` levels below it, as names with forward slashes."""
    found = []
    with suppress(PermissionError), os.scandir(folder) as entries:
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            if entry.name.lower().endswith(SOUND_ENDINGS + IMAGE_ENDINGS):
                found.append(entry.name)
            elif depth and entry.is_dir():
                found += [f"{entry.name}/{name}" for name in _media_in(Path(entry), depth - 1)]
    return found


def _from_folder(folder: Path) -> Stimuli:
    folder = folder.absolute()
    names = sorted(_media_in(folder), key=natural_key)
    if not names:
        raise InputError(f"{folder} holds no stimuli.csv, sounds or images. Give the folder or table that does.")
    files = tuple(folder / name for name in names)
    ids = [tidied(path.stem) for path in files]
    if len(set(ids)) < len(ids):
        ids = [tidied(name.rpartition(".")[0]) for name in names]
    groups = tuple(f"/{name}".split("/")[-2] for name in names)
    return Stimuli(tuple(ids), _kind(files, folder), files, groups=groups if len(set(groups)) > 1 else ())


def _kind(files: tuple[Path, ...], source: Path) -> Kind:
    endings = {path.suffix.lower() for path in files}
    if endings <= set(SOUND_ENDINGS):
        return "sound"
    if endings <= set(IMAGE_ENDINGS):
        return "image"
    raise InputError(
        f"The stimuli in {source} end in {some(sorted(endings))}. "
        f"Use only sounds ({some(SOUND_ENDINGS)}) or only images ({some(IMAGE_ENDINGS)})."
    )
