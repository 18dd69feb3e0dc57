"""A text file or a sheet as arrays: a table's columns, or bare lines of numbers."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...tables.reading import read_table
from ...tables.values import is_absent, is_number
from .kinds import as_cells, evenly_spaced

_MOST_LINE_BYTES = 2**26
_BIN = re.compile(r"(|t|time|bin)[ _]?(-?\d+(?:[.,]\d+)?) ?(m?s)?", re.IGNORECASE)
_NUMBERS_ONLY = re.compile(r"(?:[-+\d.,;\s]|(?<=\d)e|nan)*+", re.IGNORECASE | re.ASCII)


def read_text(path: Path) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """The arrays by column name, or under ``""`` if there is no header; and then also a cell for each line."""
    if path.suffix.lower() not in (".xlsx", ".gz") and path.stat().st_size <= _MOST_LINE_BYTES:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        text = re.sub(r"\A(?:(?:[#%]|sep=).*\n)+", "", unicodedata.normalize("NFKC", text)).replace('"', "")
        if _NUMBERS_ONLY.fullmatch(text):
            return _bare(text, path)
    table = read_table(path)
    names = [str(name) for name in table.columns]
    bins = {name: found for name in names if (found := _BIN.fullmatch(name))}
    starts = {name: float(found[2].replace(",", ".")) for name, found in bins.items()}
    times = np.sort(list(starts.values()))
    raster = len(bins) >= 10 and evenly_spaced(times)
    if not raster and 2 * sum(map(is_number, names)) >= len(names) and len(bins) < 10:
        table = read_table(path, header=False)
        names = [f":{name}" for name in table.columns]
    columns = {
        name: column.to_numpy() if column.dtype.kind == "f" else column.to_numpy(str)
        for name, (_, column) in zip(names, table.items(), strict=True)
    }
    for name, column in columns.items():
        if column.dtype.kind == "U" and len(column) > 10:
            odd = [cell for cell in column[:1000].tolist() if not (is_number(cell) or is_absent(cell))]
            if 0 < len(odd) <= 3 and len(np.unique(column[:1000])) > 30:
                raise InputError(f"{path} has {odd[0]!r} among the numbers of {name}. Correct it, or delete the row.")
    if raster:
        matrix = np.stack([columns.pop(name) for name in sorted(bins, key=starts.__getitem__)], 1)
        columns |= {"raster": matrix, f"time_{next(iter(bins.values()))[3] or 'bins'}": times}
    return columns, None


def _bare(text: str, path: Path) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    if "," in text and "." not in text:
        if re.search(r";|\d[ \t]+-?\d", text):
            text = text.replace(",", ".")
        elif not re.search(r",.*,", text):
            raise InputError(
                f"{path} has no header, and either two columns or decimal commas. "
                "Name each column in a first row, or save it with decimal points."
            )
    lines = text.splitlines()
    if not re.search(r"[,;\t]|\S +\S", text):
        rows = np.array([line.strip() or "nan" for line in lines], float)
        cells = [row[~np.isnan(row)] for row in rows[:, None]] if len(rows) <= 10_000 else None
        return {"": rows[~np.isnan(rows)]}, None if cells is None else as_cells(cells, (-1,)).reshape(-1)
    mark = next((mark for mark in ";\t," if mark in text), None)
    try:
        rows = [np.array([cell.strip() or "nan" for cell in line.split(mark)], float) for line in lines]
    except ValueError as error:
        raise InputError(f"{path} mixes separators or marks ({error}). Save it with one of each.") from error
    cells = as_cells([row[~np.isnan(row)] for row in rows], (-1,)).reshape(-1)
    filled = [row for row, cell in zip(rows, cells, strict=True) if cell.size]
    if len({len(row) for row in filled}) != 1:
        return {"": cells}, cells
    matrix = np.array(filled)
    return {"": matrix[:, ~np.isnan(matrix).all(0)].squeeze()}, cells
