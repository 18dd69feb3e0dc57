"""Stimuli from a table or a folder of sounds or images, and the user's own features for them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, denied, some
from ..movies import MOVIE_ENDINGS, STACK_ENDINGS, VIDEO_ENDINGS, is_movie
from ..sounds import SOUND_ENDINGS
from ..space import Space
from ..stimuli import IMAGE_ENDINGS, Kind, Stimuli
from ..tables.reading import check_filled, find_table, read_table
from ..tables.values import as_numbers, is_absent, is_amount, is_number, name_key, natural_key, tidied
from .feature_files import find_features, read_features
from .naming import rows_for
from .tabular.columns import marked

if TYPE_CHECKING:
    import pandas as pd

_OTHER_MEDIA = (
    ".m4a",
    ".aac",
    ".wma",
    ".opus",
    ".au",
    ".mp3",
    ".pgm",
    ".ppm",
    ".svg",
    ".heic",
    ".avif",
    ".jp2",
    ".psd",
)
_DEEPEST, _MOST_FILES = 16, 1_000_000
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


def _from_table(path: Path, categories: Collection[str], home: Path | None) -> Stimuli:
    table = read_table(path, ["stimulus"], text=["stimulus", "file", "group", *categories])
    if table.empty:
        raise InputError(f"{path} lists no stimuli. Give one row for each.")
    check_filled(table, ["stimulus"], path)
    for marks in [str(name) for name in table.columns if name_key(str(name)) == "excluded"]:
        if marked(np.asarray(table.pop(marks)), marks, lambda row: f"{path}, line {table.index[row]}").any():
            raise InputError(f"{path} cannot exclude a stimulus. Mark its trials instead, or delete the unplayed row.")
    kind, media, ids = "parameters", (), table["stimulus"].tolist()
    if set(table.columns) <= {"stimulus", "group"} and (named := _files_named_as(ids, path)):
        table["file"] = named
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


def _files_named_as(ids: list[str], table: Path) -> list[str]:
    """The files in ``stimuli/`` beside a table of bare ids, if each id has one of its name."""
    names = [name for name in _files_in(table.parent / "stimuli") if _is_medium(name)]
    return [names[row] for row in rows_for(names, Stimuli(tuple(ids)), len(ids))] if names else []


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
        present = {_file_key(name): roots[0] / name for name in _files_in(roots[0])}
        found = [path or present.get(_file_key(name)) for path, name in zip(found, names, strict=True)]
    if lacking := [name for name, path in zip(names, found, strict=True) if path is None]:
        raise InputError(
            f"{table} names files that do not exist: {some(lacking, 5)}. Put them in {folder / 'stimuli'}."
        )
    return tuple(path for path in found if path)


def _file_key(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\\", "/").casefold()


def _files_in(folder: Path) -> list[str]:
    """The files in and below a folder, but for hidden ones, as names with forward slashes."""
    found, visited = [], set()
    for place, folders, files in os.walk(folder, onerror=_unless_absent, followlinks=True):
        below = Path(place).relative_to(folder).parts
        if len(below) > _DEEPEST or len(found) > _MOST_FILES:
            raise InputError(
                f"{folder} holds over {_MOST_FILES:,} files, or folders over {_DEEPEST} deep. Give the stimuli's own."
            )
        visited.add(Path(place).resolve())
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__MACOSX")) and Path(place, name).resolve() not in visited
        ]
        found += ["/".join((*below, name)) for name in files if not name.startswith(".")]
    return sorted(found, key=natural_key)


def _unless_absent(error: OSError) -> None:
    if isinstance(error, PermissionError):
        raise denied(error.filename) from error


def _is_medium(name: str) -> bool:
    return name.lower().endswith(SOUND_ENDINGS + IMAGE_ENDINGS + VIDEO_ENDINGS)


def unlisted_files(stimuli: Stimuli, folder: Path) -> list[str]:
    """A remark on the sounds, images and movies in a folder of stimuli that none of these stimuli uses."""
    used = {medium.resolve() for medium in stimuli.media if isinstance(medium, Path)}
    names = [name for name in _files_in(folder) if _is_medium(name)]
    unused = [name for name in names if (folder / name).resolve() not in used]
    return [f"These files in {folder.name} are not named in the stimulus table: {some(unused, 5)}."] if unused else []


def _from_folder(folder: Path) -> Stimuli:
    folder = folder.absolute()
    present = _files_in(folder)
    arrays = [name for name in present if name.lower().endswith(".npy") and name != "features.npy"]
    names = [name for name in present if _is_medium(name)] or arrays
    if others := [name for name in present if name.lower().endswith(_OTHER_MEDIA) and not _is_medium(name)]:
        raise InputError(
            f"{folder} holds stimuli that cannot be read: {some(others, 5)}. Convert them to WAV or "
            "PNG, move them away, or list the stimuli in a stimuli.csv with parameters or your own features."
        )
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
    if endings <= {*MOVIE_ENDINGS, *STACK_ENDINGS} and any(map(is_movie, files)):
        return "movie"
    if endings <= set(IMAGE_ENDINGS):
        return "image"
    examples = {path.suffix.lower(): path.name for path in files}.values()
    raise InputError(
        f"The stimuli in {source} are of several or unknown kinds, such as {some(examples)}. "
        f"Use only sounds ({some(SOUND_ENDINGS)}), only images ({some(IMAGE_ENDINGS)}) or only movies."
    )
