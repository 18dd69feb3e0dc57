"""Writing files so that a failure leaves the old one whole, and text stays text."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yield an unused, hidden name beside `path`, with its ending. A failure to write becomes one message."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    except OSError as error:
        held = isinstance(error, PermissionError) and os.path.isfile(path)  # noqa: PTH113 (never raises)
        fix = "Close the program that has it open, or choose another place" if held else "Choose another place"
        raise InputError(f"Cannot write {path}: {error.strerror or error}. {fix}.") from error


@contextmanager
def atomic(path: Path | str) -> Iterator[Path]:
    """Yield a temporary path with the same ending, which replaces `path` once the block has succeeded."""
    with drafting(Path(path)) as draft:
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_csv(table: pd.DataFrame, path: Path | str) -> None:
    """Write a table for people. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = table.rename(columns=as_text)
    for position, dtype in enumerate(safe.dtypes):
        if dtype.kind == "O":
            safe.isetitem(position, safe.iloc[:, position].astype(object).map(as_text).to_numpy())
    with atomic(path) as draft:
        safe.to_csv(draft, index=False, lineterminator="\n")


def as_text(value: object) -> object:
    """A cell as it is, or behind an apostrophe if a spreadsheet would run it."""
    if not isinstance(value, str) or not value.startswith(_FORMULA_STARTS):
        return value
    try:
        float(value)
    except ValueError:
        return f"'{value}"
    return value
