"""Telling a table of ranges from a list of stimuli, and writing one."""

from __future__ import annotations

from pathlib import Path

from .errors import InputError
from .files.saving import write_csv
from .importing.stimulus_files import load_stimuli
from .space import Space
from .stimuli import Stimuli
from .tables.reading import NoHeader, find_table, has_header

_RANGES = ("parameter", "low", "high")


def load_stimuli_or_space(path: Path | str, features: Path | str | None = None) -> Stimuli | Space:
    """What `load_stimuli` reads; or a space, from a table of ranges or a folder that holds one as ``space.csv``."""
    path = Path(path)
    if path.is_dir() and (table := find_table(path, "space")):
        if find_table(path, "stimuli"):
            raise InputError(f"{path} holds both a space and a list of stimuli. Name the table that you mean.")
        space = Space.read(table)
    elif path.is_file() and has_header(path, _RANGES) and not has_header(path, ["stimulus", *_RANGES]):
        space = Space.read(path)
    else:
        try:
            return load_stimuli(path, features)
        except NoHeader:
            if path.is_dir() or "space" not in path.stem.lower():
                raise
            space = Space.read(path)  # which says what a space's header is
    if features:
        raise InputError("A space's stimuli are described by their parameters, and take no features. Leave those out.")
    return space


def write_space(space: Space, path: Path | str) -> None:
    """Write a table that `Space.read` reads back."""
    import pandas as pd

    rows = [
        {"parameter": p.name, "unit": p.unit, "levels": "|".join(p.levels)}
        | ({} if p.levels else {"low": p.low, "high": p.high, "scale": p.scale, "step": p.step})
        for p in space.parameters
    ]
    columns = pd.Index(["parameter", "low", "high", "scale", "unit", "step", "levels", "exclude"])
    table = pd.DataFrame([*rows, *({"exclude": rule} for rule in space.exclude)], columns=columns)
    for name in ("low", "high", "step"):
        numbers = [int(number) if number.is_integer() else number for number in table[name].astype(float)]
        table[name] = pd.Series(numbers, dtype=object)
    write_csv(table, path)
