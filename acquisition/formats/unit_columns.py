"""The units in a folder's tables: their ids, their labels, and the other columns that bear on them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InputError, some
from ..tables.reading import check_filled, find_table, read_table
from ..tables.values import as_label, excludes, name_key, truth, whole_numbers
from .contents import QUALITY, count_each, counted_afresh, look_up, positions_in, unit_ids

if TYPE_CHECKING:
    import pandas as pd

_SITES = ("animal", "subject", "mouse", "area", "probe", "shank", "tetrode", "tt", "electrode", "channel", "chan", "ch")
"""Columns within whose values a sorter may count its units afresh."""


@dataclass
class TableUnits:
    """The units of a table of spikes or responses, with those that the folder's ``units`` table lists."""

    ids: tuple[str, ...]
    rows: np.ndarray
    """(row,) positions in `ids`."""
    labels: dict[str, dict[str, str]]
    used: list[str] = field(default_factory=list)
    """The columns that went into the ids and labels."""
    remarks: list[str] = field(default_factory=list)


def table_units(table: pd.DataFrame, path: Path, reserved: Collection[str]) -> TableUnits:
    """Any column that is not `reserved`, and has one value for each unit, is a label."""
    check_filled(table, ["unit"], path)
    names, rows, sites = _ids_within_sites(table, path, reserved)
    listed, labels = _listed(path.parent, names)
    ids = unit_ids({*names, *listed} - {""})
    found = TableUnits(ids, look_up(positions_in(ids, names), rows), labels, ["unit", *sites])
    if sites:
        found.remarks.append(f"Units are counted afresh on each {sites[-1]}, so their ids read like {names[rows[0]]}.")
    others = [str(name) for name in table.columns if name not in (*reserved, "unit")]
    present = np.flatnonzero(count_each(rows, len(names))).tolist() if others else []
    for name in others:
        codes, cells = table[name].factorize(use_na_sentinel=False)
        of_unit = np.zeros(len(names), int)
        of_unit[rows] = codes
        if (of_unit[rows] == codes).all() and (len(cells) > 1 or "value" not in reserved):
            texts = {names[unit]: text for unit in present if (text := as_label(cells[of_unit[unit]]))}
            key = QUALITY if name_key(name) == QUALITY else name
            labels[key] = texts | labels.get(key, {})
            found.used.append(name)
    return found


def known_ids(table: pd.DataFrame, known: Collection[str]) -> list[str]:
    """Each row's unit in a side table, spelt as among the `known` ids wherever it is one of them."""
    known, typed = set(known), table["unit"].tolist()
    ids = [name if name in known else plain for name, plain in zip(typed, whole_numbers(typed), strict=True)]
    sites = [whole_numbers([as_label(cell) for cell in table[name]]) for name in _site_columns(table)]
    if known & set(ids):
        return ids
    choices = combinations(sites, min(len(sites), max((name.count("#") for name in known), default=0)))
    spellings = (["#".join(parts) for parts in zip(*chosen, ids, strict=True)] for chosen in choices)
    return max(spellings, key=lambda spelling: len(known.intersection(spelling)))


def excluded_units(labels: Mapping[str, Mapping[str, str]]) -> frozenset[str]:
    """The units that a label such as ``excluded`` marks."""
    marks = next((by_unit for name, by_unit in labels.items() if name_key(name) in ("excluded", "exclude")), {})
    if odd := [f"{mark!r} for {unit}" for unit, mark in marks.items() if truth(mark) is None]:
        raise InputError(f"A unit's column 'excluded' says {some(odd, 3)}. Write 1 or true, and 0, false or nothing.")
    return frozenset(
        unit for name, by_unit in labels.items() if excludes(name) for unit, mark in by_unit.items() if truth(mark)
    )


def _site_columns(table: pd.DataFrame) -> list[str]:
    keys = {name: re.sub(r"(id|number|num|no|nr|index|name)$", "", name_key(name)) for name in map(str, table.columns)}
    return [name for site in _SITES for name, key in keys.items() if key == site]


def _describes_stimulus(table: pd.DataFrame, name: str) -> bool:
    """Whether a column is the same in all the rows of each stimulus, as a patch's area is."""
    return "stimulus" in table and len(table[["stimulus", name]].drop_duplicates()) == len(set(table["stimulus"]))


def _ids_within_sites(
    table: pd.DataFrame, path: Path, reserved: Collection[str]
) -> tuple[list[str], np.ndarray, list[str]]:
    """The ids, each row's position among them, and the columns that it took to tell the units apart."""
    import pandas as pd

    names, merged = np.unique(np.array(whole_numbers(table["unit"].cat.categories), object), return_inverse=True)
    rows = look_up(merged.astype(np.int32), table["unit"].cat.codes.to_numpy())
    sites = [name for name in _site_columns(table) if name not in reserved and not _describes_stimulus(table, name)]
    if not sites:
        return names.tolist(), rows, []
    grouped = pd.DataFrame({name: table[name] for name in sites} | {"unit": rows}).groupby(
        [*sites, "unit"], dropna=False, observed=True
    )
    found = grouped.size().index.to_frame(index=False)
    for name in list(sites):  # one that the others already imply is only a label
        if not found.drop(columns=name).duplicated().any():
            found = found.drop(columns=name)
            sites.remove(name)
    if not sites:
        return names.tolist(), rows, []
    pairs = [(*map(as_label, key[:-1]), str(names[key[-1]])) for key in found.itertuples(index=False)]
    if not counted_afresh(pairs):
        raise InputError(
            f"In {path}, some units have spikes on more than one {sites[-1]}, so they could be one cell or several. "
            f"If each {sites[-1]} has its own units, give them different ids; otherwise delete that column."
        )
    return ["#".join(pair) for pair in pairs], grouped.ngroup().to_numpy(), sites


def _listed(folder: Path, known: list[str]) -> tuple[list[str], dict[str, dict[str, str]]]:
    """The units that a folder's ``units`` table lists, and their labels."""
    path = find_table(folder, "units")
    if path is None:
        return [], {}
    inferred = read_table(path, ["unit"])
    table = read_table(path, ["unit"], text=[str(name) for name in inferred.columns])
    for name, column in inferred.drop(columns="unit").items():
        if column.dtype.kind == "f" and any("," in cell or not cell.isascii() for cell in table[name]):
            table[name] = column.map(as_label)  # labels stay as typed, but for decimal commas
    check_filled(table, ["unit"], path)
    units, seen = known_ids(table, known), set()
    unlisted = {name.casefold().lstrip("0"): name for name in set(known) - {"", *units}}
    for line, unit in zip(table.index, units, strict=True):
        if unit in seen:
            raise InputError(f"{path}, line {line}: the unit is listed twice. Keep one row for each.")
        if (twin := unlisted.get(unit.casefold().lstrip("0"))) and unit not in known:
            raise InputError(f"{path}, line {line}: the unit {unit!r} is {twin!r} in the other table. Spell it alike.")
        seen.add(unit)
    labels = {
        QUALITY if name_key(str(name)) == QUALITY else str(name): {
            unit: as_label(cell) for unit, cell in zip(units, column, strict=True) if cell
        }
        for name, column in table.drop(columns="unit").items()
    }
    return units, labels
