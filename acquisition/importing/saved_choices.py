"""Import choices in a file, for this recording and the next.

A playlist or table of trials belongs to one recording, and so does a repair such as a skipped pulse. Reusing either
would mislabel the next recording, so the files are looked for beside each recording, and the repairs are left behind.
"""

from __future__ import annotations

import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from ..choices import Choices
from ..errors import InputError
from ..files.saving import atomic

VERSION = 1
_FIELDS = {choice.name: choice.metadata for choice in fields(Choices)}


def save_choices(choices: Choices, source: Path | str, path: Path | str) -> None:
    """Write import choices, for ``load(..., choices=path)`` or ``--choices``.

    Parameters
    ----------
    choices : Choices
        What was chosen.
    source : path
        The recording that they were made for. Its repairs are not applied to others.
    path : path
        The JSON file to write. Only a file of import choices is ever replaced.
    """
    check_replaceable(Path(path))
    source, given = Path(source).resolve(), choices.given()
    for name, value in given.items():
        if _FIELDS[name]["kind"].startswith("path"):
            given[name] = (
                str(Path(value).resolve()) if isinstance(value, str) else [str(Path(v).resolve()) for v in value]
            )
    saved = {"version": VERSION, "recording": str(source), "choices": given}
    with atomic(path) as draft:
        draft.write_text(json.dumps(saved, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def check_replaceable(path: Path) -> None:
    """Refuse to save choices over anything but choices."""
    if path.exists() and not (path.is_file() and not path.stat().st_size):
        try:
            saved = json.loads(path.read_bytes()) if path.stat().st_size < 2**20 else None
        except (OSError, ValueError, RecursionError):
            saved = None
        if not isinstance(saved, dict) or saved.keys() != {"version", "recording", "choices"}:
            raise InputError(f"{path} exists, and holds something other than import choices. Choose another name.")


def read_choices(path: Path | str, source: Any) -> Choices:
    """The saved choices, as they apply to the recording `source`."""
    path = Path(path)
    try:
        saved = json.loads(path.read_text(encoding="utf-8-sig"))
        newer, given = saved["version"] > VERSION, dict(saved["choices"])
        origin = Path(saved["recording"]).resolve()
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as saved import choices ({error}). Save them again.") from error
    if newer:
        raise InputError(f"{path} was saved by a newer isoresponse. Update, or make the choices again.")
    return carried_over(Choices.of(given), origin, source)


def carried_over(choices: Choices, origin: Path, source: Any) -> Choices:
    """The choices made for the recording `origin`, as they apply to `source`."""
    origin, target = origin.resolve(), Path(source).resolve() if isinstance(source, str | os.PathLike) else None
    if target == origin:
        return choices
    kept = {}
    for name, value in choices.given().items():
        if _FIELDS[name]["reuse"] == "always":
            kept[name] = value
        elif _FIELDS[name]["reuse"] == "beside" and target and (twin := _twin(Path(value).resolve(), origin, target)):
            kept[name] = twin
    return Choices(**kept)


def _twin(file: Path, origin: Path, target: Path) -> Path | None:
    """The file that stands to `target` as `file` does to `origin`: ``day1/order.csv`` gives ``day2/order.csv``."""
    for up, (old, new) in enumerate(zip((origin, *origin.parents[:3]), (target, *target.parents[:3]), strict=False)):
        if file.is_relative_to(old):
            relative = str(file.relative_to(old))
            twin = new / (relative.replace(origin.stem, target.stem) if up == 1 else relative)
            return None if twin == file else twin
    return None
