"""Checks on where a result is to go, made before the work starts."""

from collections.abc import Iterable
from pathlib import Path

from ...acquisition.errors import InputError
from ...acquisition.sounds import SOUND_ENDINGS


def check_ending(path: Path | str, what: str, *endings: str) -> None:
    """Refuse a name under which `what` would not be recognised."""
    if Path(path).suffix.lower() not in endings:
        raise InputError(f"Cannot save {what} as {Path(path).name}. End the name with {' or '.join(endings)}.")


def check_table_name(path: Path) -> None:
    """Refuse a folder, or the name of a sound, a model or a TextGrid, which a slip would replace with a table."""
    if path.is_dir() or path.suffix.lower() in (*SOUND_ENDINGS, ".npz", ".sofa", ".textgrid"):
        raise InputError(f"--out names {path}, which is not a table. Give a name such as results.csv.")


def check_not_input(out: Path | str | None, inputs: Iterable[object]) -> None:
    """Refuse to write over any of the `inputs` that are paths."""
    if out and Path(out).exists():
        for path in inputs:
            if isinstance(path, Path) and path.exists() and path.samefile(out):
                raise InputError(f"Writing to {out} would replace a recording that is being read. Choose another name.")
