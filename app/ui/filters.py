"""The small language in which tables are filtered."""

import operator
import re
from collections.abc import Mapping

import numpy as np

from ...acquisition.errors import InputError, some

_COMPARISONS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt, "=": operator.eq}
_TERM = re.compile(r'(?:([^\s<>=!"]++)\s*+(<=|>=|!=|==|<|>|=)\s*+)?("[^"]*+"|\S++)')


def matching(text: str, columns: Mapping[str, np.ndarray], strict: bool = True) -> np.ndarray:
    """(row,) True where every term of `text` holds.

    A term is a word to find in any column of text, or a comparison such as `pair > 0.2` or `area != "V4 left"`, in
    which the start of a column's title names it. A term that makes no sense is refused if `strict`, or else ignored.
    """
    kept = np.ones(max(map(len, columns.values()), default=0), bool)
    for name, sign, value in _TERM.findall(text):
        try:
            kept &= _holds(name, sign.replace("==", "="), value.strip('"'), columns)
        except InputError:
            if strict:
                raise
    return kept


def _holds(name: str, sign: str, value: str, columns: Mapping[str, np.ndarray]) -> np.ndarray:
    if not sign:
        if set(value) & set("<>="):
            raise InputError("Finish the comparison, as in: pair > 0.2")
        return np.any([_contains(column, value) for column in columns.values() if column.dtype.kind == "U"], axis=0)
    titles = [title for title in columns if _plain(title).startswith(_plain(name))]
    if not titles:
        raise InputError(f"No column starts with {name!r}. Use one of: {some(columns, 20)}.")
    title = min(titles, key=lambda candidate: _plain(candidate) != _plain(name))
    column, compare = columns[title], _COMPARISONS.get(sign, operator.ne)
    if column.dtype.kind == "U" and sign in ("=", "!="):
        exact = np.char.lower(column) == value.lower()
        return (exact if exact.any() else _contains(column, value)) == (sign == "=")
    try:
        numbers = np.where(column == "", "nan", column).astype(float) if column.dtype.kind == "U" else column
        return compare(numbers, float(value.replace(",", "."))) & np.isfinite(numbers)
    except ValueError as error:
        raise InputError(f"{title} {sign} {value} does not compare numbers. For text, use = or !=.") from error


def _contains(column: np.ndarray, word: str) -> np.ndarray:
    return np.char.find(np.char.lower(column), word.lower()) >= 0


def _plain(title: str) -> str:
    return re.sub(r"[\W_]", "", title.lower())
