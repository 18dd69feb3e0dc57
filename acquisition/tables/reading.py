"""The one reader of tables that people type or save: CSV, TSV, gzipped or Excel."""

from __future__ import annotations

import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError, denied, some
from .values import as_numbers, distinct, has_decimal_comma, infer, is_number, is_total, name_key, tidied

if TYPE_CHECKING:
    import pandas as pd

TABLE_ENDINGS = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".xlsx", ".txt")
MOST_BYTES = 8 * 2**30
MOST_WORKBOOK_BYTES = 2**29
MOST_COLUMNS = 20_000
_HEAD_CHARACTERS = 2**20
_HEAD_ROWS = 60
_FRACTION = re.compile(r"-?\d+[.,]\d+([eE][+-]?\d+)?")
_SEPARATORS = (",", ";", "\t", "|", " ")


class NoHeader(InputError):
    """No row of a table has the names that were required."""


@dataclass(frozen=True)
class _Layout:
    separator: str
    skipped: int
    """Rows ahead of the data, the header included."""
    names: list[str]
    sample: list[list[str]]


def read_table(
    path: Path | str,
    required: Collection[str] = (),
    *,
    text: Collection[str] = (),
    numbers: Collection[str] = (),
    header: bool = True,
    unnamed: str = "",
) -> pd.DataFrame:
    """Read a table, whatever its separator, decimal mark, letter case, empty rows, title or row of totals.

    Columns named in `required`, `text` or `numbers` are found in any case and spacing, and come back under the name
    asked for. `text` columns are categorical text, so ``007`` and ``NA`` stay as typed; `numbers` are float64. Any
    other column is float64 if it holds only numbers, and text otherwise. Empty cells are NaN or ``""``. The index is
    the row's line in the file. Without a `header`, columns are named ``"1"``, ``"2"`` and so on. Columns with no
    name are left out, but for a first one, which gets the name `unnamed` if that is given.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"The table {path} does not exist. Check the name and the folder.")
    wanted = {name_key(name): name for name in (*required, *text, *numbers)}
    try:
        for stream in _sheets(path):
            with stream:
                head = stream.read(_HEAD_CHARACTERS)
                if "\0" in head:
                    raise UnicodeError
                if layout := _layout(head, required if header else (), header):
                    stream.seek(0)
                    return _parse(stream, _with_row_names(layout, unnamed), path, wanted, text, numbers)
    except UnicodeError as error:
        raise InputError(f"{path} is not text in UTF-8. Save it as 'CSV UTF-8' or as .xlsx.") from error
    except PermissionError as error:
        raise denied(path) from error
    except (OSError, EOFError, zlib.error, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}. It may be cut short; copy or save it again.") from error
    needs = f"has no header row with the columns {some(required)}" if required else "is empty"
    raise NoHeader(f"{path} {needs}. Put the column names in the first row, and the data below them.")


def has_header(path: Path, names: Collection[str]) -> bool:
    """Whether a table has these columns, from its start alone. One that is unreadable is left to `read_table`."""
    with suppress(UnicodeError, OSError, EOFError, zlib.error, csv.Error):
        for stream in _sheets(path):
            with stream:
                if "\0" in (head := stream.read(_HEAD_CHARACTERS // 8)) or _layout(head, names, True):
                    return True
        return False
    return True


def find_table(folder: Path, name: str) -> Path | None:
    """The table of this name in a folder, in any letter case and with any ending of `TABLE_ENDINGS`."""
    names = {name + ending for ending in TABLE_ENDINGS}
    found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(found) > 1:
        raise InputError(f"{folder} has {' and '.join(path.name for path in found)}. Keep only the one to use.")
    return found[0] if found else None


def check_filled(table: pd.DataFrame, columns: Collection[str], path: Path | str) -> None:
    """Refuse a table from `read_table` in which one of these columns has an empty cell."""
    for name in columns:
        column = table[name]
        empty = ~np.isfinite(column.to_numpy()) if column.dtype.kind == "f" else (column == "").to_numpy()
        if empty.any():
            raise InputError(
                f"{path}, line {table.index[empty][0]}: {name} has no value. Fill it in or delete the row."
            )


def _sheets(path: Path) -> Iterator[IO[str]]:
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from _workbook(path)
    elif path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than {MOST_BYTES >> 30} GB, the limit for a table. Split the recording.")
    else:
        raw = _Unpacked(path, "rb") if path.suffix.lower() == ".gz" else path.open("rb")
        yield io.TextIOWrapper(raw, encoding="utf-8-sig")


class _Unpacked(gzip.GzipFile):
    """A gzipped file that stops as soon as it has unpacked to far more than any table does."""

    def read1(self, size: int = -1) -> bytes:
        most = min(MOST_BYTES, 2**26 + 200 * (self.myfileobj.tell() if self.myfileobj else 0))
        if self.tell() > most:
            raise InputError(f"{self.name} unpacks to over {most >> 20} MB. Unpack it yourself, and check it.")
        return super().read1(size)


def _workbook(path: Path) -> list[IO[str]]:
    """Each sheet as comma-separated text, the active one first."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MOST_WORKBOOK_BYTES:
            raise ValueError(f"it unpacks to over {MOST_WORKBOOK_BYTES >> 20} MB")
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            streams: list[IO[str]] = []
            for sheet in sorted(book.worksheets, key=lambda sheet: sheet is not book.active):
                sheet.reset_dimensions()  # pyright: ignore[reportAttributeAccessIssue] (read-only sheets have it)
                streams.append(stream := io.StringIO())
                csv.writer(stream, lineterminator="\n").writerows(map(_shown, row) for row in sheet.iter_rows())
                stream.seek(0)
            return streams
    except PermissionError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{path} cannot be read as a workbook: {error}. Save it again, or as CSV.") from error


def _shown(cell: Any) -> Any:
    """A cell's value, with the leading zeros that its format shows."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _layout(head: str, required: Collection[str], header: bool) -> _Layout | None:
    """Find the separator and the header row: the reading under which most rows line up below a header."""
    keys = {name_key(name) for name in required}
    lines = list(islice(io.StringIO(re.sub(r"\Asep=.", "", head)), _HEAD_ROWS))
    best, best_score = None, None
    for separator in _SEPARATORS:
        if separator == " " and len(keys) < 2 and header:
            break
        if separator != "," and separator not in head:
            continue
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"))
        filled = [(number, row) for number, row in enumerate(rows) if any(cell.strip() for cell in row)]
        if keys:
            filled = _from_header(filled, keys)
        elif filled:
            # A header need not name its first column.
            used = [sum(bool(cell.strip()) for cell in row) + (not row[0] and all(row[1:])) for _, row in filled]
            usual = Counter(used).most_common(1)[0][0]
            filled = filled[next(n for n, count in enumerate(used) if count >= min(usual, max(2, usual - 1))) :]
        if not filled:
            continue
        (number, first), body = filled[0], [row for _, row in filled[1:]]
        if separator == " " and not header and not all(map(is_number, filter(None, first))):
            continue
        aligned = sum(len(row) == len(first) for row in body) >= 0.8 * len(body)
        score = (len(first) > 1 and aligned, separator in ";\t", len(first))
        if best_score is None or score > best_score:
            names = first if header else [str(n + 1) for n in range(len(first))]
            best, best_score = _Layout(separator, number + header, names, body if header else [first, *body]), score
    return best


def _with_row_names(layout: _Layout, name: str) -> _Layout:
    """With a name for the first column, which pandas leaves empty and R may leave out."""
    if name and layout.sample and all(len(row) == len(layout.names) + 1 and row[-1] for row in layout.sample):
        return replace(layout, names=[name, *layout.names])
    return replace(layout, names=[layout.names[0].strip() or name, *layout.names[1:]])


def _from_header(rows: list[tuple[int, list[str]]], keys: set[str]) -> list[tuple[int, list[str]]]:
    """The rows from the header on. A title may repeat a column's name, so the fullest candidate wins."""
    found = [(sum(map(bool, row)), -n) for n, (_, row) in enumerate(rows) if keys <= set(map(name_key, row))]
    return rows[-max(found)[1] :] if found else []


def _parse(
    stream: IO[str],
    layout: _Layout,
    path: Path,
    wanted: dict[str, str],
    text: Collection[str],
    numbers: Collection[str],
) -> pd.DataFrame:
    import pandas as pd

    names = [wanted.get(name_key(name), tidied(name)) for name in layout.names]
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{path} has more than {MOST_COLUMNS} columns, which is the limit. Save arrays as .npy.")
    if twice := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise InputError(f"{path} has more than one column named {some(twice)}. Rename or delete the others.")
    names += [""] * (max(map(len, [names, *layout.sample])) + 1 - len(names))
    typed = [cell for row in layout.sample for name, cell in zip(names, row, strict=False) if name not in text]
    comma = has_decimal_comma(typed, layout.separator)
    # A column that starts with a fraction holds no ids, so pandas may parse it, which is many times faster.
    fractions = {
        name
        for name, cell in zip(names, layout.sample[0] if layout.sample else (), strict=False)
        if _FRACTION.fullmatch(cell)
    }
    quick = {"", *numbers, *fractions.difference(text)}
    for _ in islice(csv.reader(iter(stream.readline, ""), delimiter=layout.separator), layout.skipped):
        pass
    try:
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            raw = pd.read_csv(
                _Headed(layout.separator.join(map(str, range(len(names)))) + "\n", stream),
                sep=layout.separator,
                dtype={str(n): object for n, name in enumerate(names) if name not in quick},
                keep_default_na=False,
                na_values={str(n): [""] for n, name in enumerate(names) if name in quick},
                skip_blank_lines=False,
                skipinitialspace=layout.separator != "\t",
                decimal="," if comma and layout.separator != "," else ".",
            )
    except pd.errors.ParserError as error:
        line = re.search(r"in line (\d+)", str(error))
        if line is None:
            raise InputError(f"{path} has a quotation mark that is never closed. Close or remove it.") from error
        raise _too_wide(path, int(line[1]) + layout.skipped - 1) from error
    raw.index = pd.RangeIndex(layout.skipped + 1, layout.skipped + 1 + len(raw))
    raw = _without_totals(raw)

    columns, used = {}, np.zeros(len(raw), bool)
    for position, (name, (_, column)) in enumerate(zip(names, raw.items(), strict=True)):
        if name in numbers:
            columns[name] = as_numbers(column, name, path, comma)
            used |= ~np.isnan(columns[name])
        elif name in text or not name:
            codes, cells = distinct(column)
            cleaned, merged = np.unique(np.array(cells, object), return_inverse=True)
            codes = merged.astype(np.int32)[codes]
            if name:
                columns[name] = pd.Categorical.from_codes(codes, pd.Index(cleaned, dtype=object))
                used |= codes > 0
            elif position >= len(layout.names) and codes.any():
                raise _too_wide(path, int(raw.index[codes > 0][0]))
        else:
            columns[name], filled = infer(column, name, path, comma)
            used |= filled
    table = pd.DataFrame(columns, index=raw.index, copy=False)
    return table if used.all() else table.loc[used]


def _without_totals(raw: pd.DataFrame) -> pd.DataFrame:
    """Less the row of totals that ends a sheet, and the subtotals that go with a grand total."""
    for _, column in islice(raw.items(), 2):
        tail = [cell for cell in column.iloc[-_HEAD_ROWS:].tolist() if isinstance(cell, str) and cell.strip()]
        if tail and is_total(tail[-1]):
            codes, cells = distinct(column)
            if (codes == cells.index(tidied(tail[-1]))).sum() == 1:
                totals = [is_total(cell) or cell.casefold().endswith((" total", " ergebnis")) for cell in cells]
                return raw.loc[~np.array(totals)[codes]]
    return raw


class _Headed(io.StringIO):
    """A stream behind a header of our own, which is wider than any row, so that pandas drops and shifts nothing."""

    def __init__(self, header: str, rest: IO[str]) -> None:
        super().__init__(header)
        self._rest = rest

    def read(self, size: int | None = -1, /) -> str:
        return super().read(size) or self._rest.read(-1 if size is None else size)


def _too_wide(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line} has more cells than the header has names. "
        "Name every column, and put quotation marks round any value that holds the separator."
    )
