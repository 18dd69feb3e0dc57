"""What the cells of a typed table mean: names, ids, and numbers in either decimal convention."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_ABSENT = frozenset(("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—"))
_TRUE = "true t yes y x ja oui si sí sim wahr vrai verdadero verdadeiro vero waar sant sand tosi prawda pravda истина"
_FALSE = "false f no n nein non nee não falsch faux falso onwaar falskt falsk epätosi fałsz nepravda ложь"
_TRUTHS: dict[str, bool] = {word: word in _TRUE.split() for word in (*_TRUE.split(), *_FALSE.split(), *_ABSENT)}
"""As people type them, and as spreadsheets write them in other languages."""
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|[+-]?inf", re.IGNORECASE | re.ASCII)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d*)?") for mark, other in (",.", ".,")}
_SPACED = re.compile(r"(?<=\d)[ '’\u00a0\u202f](?=\d{3}(\D|$))")
_TYPOGRAPHIC = str.maketrans("−－．０１２３４５６７８９", "--.0123456789")
_DECIMAL = re.compile(r"[+-]?(0|[1-9]\d*)?\.\d+([eE][+-]?\d+)?|[+-]?(0|[1-9]\d*)(\.|[eE][+-]\d+)", re.ASCII)
_TOTAL = re.compile(
    r"((grand |sub ?)?total(s|e|t| général| general| result)?|totaal|summe|somme|gesamt(summe|ergebnis)?|ergebnis):?",
    re.IGNORECASE,
)
_VERDICT = re.compile(
    r"(is)?(trial|unit)?((?P<out>excluded?|reject(ed)?|discard(ed)?|ignored?|invalid|bad|art[ie]fact|abort(ed)?)"
    r"|included?|accept(ed)?|valid|good|keep)(trial|unit)?"
)
_LEADING_ZERO = re.compile(r"0\d+")
_PLAIN_NUMBERS = re.compile(r"(?:(?:-?(?:0|[1-9]\d*+)(?:\.\d++)?(?:[eE][+-]?\d++)?)?\0)*+", re.ASCII)
"""Cells that are empty or hold a number as programs write it, each followed by a NUL."""
BLANK_CODES = (-1, -99, -999, -9999, 999, 9999, 99999)


def name_key(name: str) -> str:
    """What is left of a column's name without case, spacing and brackets: ``Onset (s)`` gives ``onsets``."""
    return re.sub(r"[\W_]+", "", name).casefold()


def natural_key(name: str) -> tuple[list[Any], str]:
    """Sorts `"u2"` before `"u10"`."""
    pieces = re.split(r"([0-9]{1,18})", name.casefold())
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)], name


def tidied(cell: str) -> str:
    """A cell without outer spaces, or the apostrophe that keeps a spreadsheet from running it as a formula."""
    cell = unicodedata.normalize("NFC", cell.strip())
    return cell[1:] if cell.startswith(("'=", "'+", "'-", "'@")) else cell


def as_label(value: Any) -> str:
    """A code or a value from a file as an id: 3.0 gives ``3``, and NaN gives nothing."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(int(value)) if value.is_integer() else str(value)
    return (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip(" \t\r\n\0")


def canonical(label: str) -> str:
    """One spelling for each number: ``2.0`` and ``2.00e+00`` give ``2``. Other text, and ``007``, stay as they are."""
    return as_label(float(label)) if _DECIMAL.fullmatch(label) and abs(float(label)) < 2**53 else label


def whole_numbers(ids: Collection[str]) -> list[str]:
    """Ids with ``2.0`` as ``2``, which is what a program that took them for numbers meant.

    Where some are fractions, such as ``2.1`` and ``2.10`` for a channel's units, all stay as they are.
    """
    plain = [canonical(name) for name in ids]
    return list(ids) if any(_DECIMAL.fullmatch(name) for name in plain) else plain


def truth(cell: str) -> bool | None:
    """Whether a cell says true or false. An empty one says false, and any other mark gives None."""
    number = _plain(cell).replace(",", ".")
    return {0.0: False, 1.0: True}.get(float(number)) if _NUMBER.fullmatch(number) else _TRUTHS.get(cell.casefold())


def excludes(name: str) -> bool | None:
    """Whether true in a column of this name leaves a row out, as ``rejected``, or keeps it, as ``valid``."""
    found = _VERDICT.fullmatch(name_key(name))
    return bool(found["out"]) if found else None


def is_total(cell: str) -> bool:
    """Whether a row's first cell says that a spreadsheet added it up from the rows above."""
    return bool(_TOTAL.fullmatch(cell.strip()))


def is_number(cell: str) -> bool:
    cell = _plain(cell)
    return any(pattern.fullmatch(cell) for pattern in (_NUMBER, *_GROUPED.values()))


def is_absent(cell: str) -> bool:
    """Whether a cell among numbers says that there is none."""
    return cell.casefold() in _ABSENT


def is_amount(cell: str) -> bool:
    """Whether a cell is a number, and not an id such as ``007``."""
    return is_number(cell) and not _LEADING_ZERO.fullmatch(cell)


def has_decimal_comma(cells: Iterable[str], separator: str = "") -> bool:
    """Whether a number shows that commas are decimal marks. Between semicolons, ``1,234`` does."""
    return any(
        "," in cell
        and is_number(cell)
        and ((separator == ";" and "." not in cell and cell.count(",") == 1) or _marks(_plain(cell), ","))
        for cell in cells
    )


def as_numbers(column: pd.Series, name: str, path: Path, comma: bool) -> np.ndarray:
    """A column as float64. `comma` says that the rest of the table has decimal commas."""
    if column.dtype.kind in "fiu":
        return column.to_numpy(float)
    codes, cells = distinct(column)

    def where(position: int) -> str:
        return f"{path}, line {column.index[codes == position][0]}: {name} is {cells[position]!r}"

    return _numbers(cells, where, comma)[codes]


def infer(column: pd.Series, name: str, path: Path, comma: bool) -> tuple[np.ndarray, np.ndarray]:
    """A column as float64 if it holds only numbers and else as text, with where it is filled in."""
    if column.dtype.kind == "f":
        return column.to_numpy(), column.notna().to_numpy()
    raw = [str(cell) for cell in column.to_numpy(object, na_value="").tolist()]
    if not comma and any(raw) and _PLAIN_NUMBERS.fullmatch("\0".join(raw) + "\0"):  # many times faster than each alone
        values = np.array([cell or "nan" for cell in raw], float)
        return values, ~np.isnan(values)
    codes, cells = distinct(column)
    filled = np.array([cell != "" for cell in cells], bool)[codes]
    present = [cell for cell in cells if not is_absent(cell)]
    if present and all(map(is_amount, present)):
        return as_numbers(column, name, path, comma), filled
    return np.array(cells, object)[codes], filled


def stray_code(column: np.ndarray) -> float | None:
    """One of the `BLANK_CODES` that is out of step with all the other numbers, and so may stand for none."""
    levels = np.unique(column[np.isfinite(column)]) if column.dtype.kind in "fi" else np.empty(0)
    for ordered in (levels, levels[::-1]) if len(levels) > 3 else ():
        code, (gap, *steps) = ordered[0], np.abs(np.diff(ordered))
        if code == -1 and (ordered[1] < 0 or levels[-1] == 1):  # logarithms or correlations, perhaps
            continue
        if code in BLANK_CODES and (gap > 3 * max(steps) or (code == -1 and min(steps) >= 2 and gap not in steps)):
            return float(code)
    return None


def distinct(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the column's different cells, which end with an empty one."""
    codes, cells = column.factorize()
    return codes, [*(tidied(str(cell)) for cell in cells), ""]


def _plain(cell: str) -> str:
    cell = cell if cell.isascii() else cell.translate(_TYPOGRAPHIC)
    return _SPACED.sub("", cell.strip())


def _marks(cell: str, mark: str) -> bool:
    """Whether `mark` can only be this number's decimal mark."""
    other = "." if mark == "," else ","
    return cell.count(mark) == 1 and cell.rfind(mark) > cell.rfind(other) and not _GROUPED[mark].fullmatch(cell)


def _numbers(cells: list[str], where: Callable[[int], str], comma: bool) -> np.ndarray:
    plain = ["nan" if is_absent(cell) else _plain(cell) for cell in cells]
    commas, points = (any(mark in cell and _marks(cell, mark) for cell in plain) for mark in ",.")
    decimal, group = ",." if commas or (comma and not points) else ".,"
    values = np.empty(len(plain))
    for position, cell in enumerate(plain):
        if cell != "nan" and not is_number(cell):
            raise _not_a_number(where(position))
        if group in cell:
            grouped = _GROUPED[group].fullmatch(cell)
            if grouped and (commas != points or cell.count(group) > 1):
                cell = cell.replace(group, "")
            elif grouped:
                raise InputError(
                    f"{where(position)}, where {group!r} could mark thousands or decimals. "
                    "Save the table with one decimal mark and no thousands separators."
                )
        try:
            values[position] = float(cell.replace(decimal, "."))
        except ValueError as error:
            raise _not_a_number(where(position)) from error
    return values


def _not_a_number(where: str) -> InputError:
    return InputError(f"{where}, which is not a number. Correct it, or delete the row.")
