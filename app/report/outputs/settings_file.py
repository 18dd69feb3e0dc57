"""The settings file, from which `analyze` makes the same report again."""

from __future__ import annotations

import json
import platform
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ....acquisition.choices import Choices
from ....acquisition.errors import InputError

FILE = "settings.json"
FORMAT, VERSION = "isoresponse report settings", 1
_MOST_BYTES = 10_000_000


@dataclass(frozen=True)
class ReportSettings:
    """All that decides a report's numbers."""

    recording: Path
    choices: dict[str, Any] = field(default_factory=dict)
    """The keywords of `load`."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The keywords of `Experiment.of`."""
    sets: int = 0
    comparison: dict[str, Any] | None = None
    """The keywords of `compare`, if the methods are compared."""
    checksum: str = ""
    """That of the recording when the report was made."""
    sections: Path | None = None
    """The file that holds the plugins' sections, if there are any."""

    def write(self, path: Path) -> None:
        content = {"format": FORMAT, "version": VERSION, **asdict(self), "made_with": versions()}
        path.write_text(json.dumps(content, indent=2, default=str) + "\n", "utf-8")

    @classmethod
    def read(cls, path: Path) -> ReportSettings:
        """From a settings file. A relative path in it counts from the file's own folder."""
        from ....analysis import Settings
        from ....analysis.geometry.snapshots import MOST_SETS
        from ....analysis.protocols import Plan

        try:
            if path.stat().st_size > _MOST_BYTES:
                raise ValueError(f"it is larger than {_MOST_BYTES // 10**6} MB")
            content = json.loads(path.read_bytes())
            if content["format"] != FORMAT:
                raise ValueError("it is of another format")
            if content["version"] > VERSION:
                raise ValueError("a newer isoresponse wrote it")
            recipe = cls(**{field.name: content[field.name] for field in fields(cls) if field.name in content})
            Settings(**recipe.settings)  # each of these refuses a bad value
            Choices.of(recipe.choices)
            Plan(**recipe.comparison or {})
            if type(recipe.sets) is not int or not 0 <= recipe.sets <= MOST_SETS:
                raise ValueError(f"sets must be a whole number from 0 to {MOST_SETS}")
            if not isinstance(recipe.choices, dict) or not isinstance(recipe.comparison, dict | None):
                raise ValueError("choices and comparison must be names with their values")
            sections = None if recipe.sections is None else path.parent / recipe.sections
            if recipe.comparison:  # one that does not say was made with the thesis's features
                recipe = replace(recipe, comparison={"thesis_features": True} | recipe.comparison)
            return replace(recipe, recording=path.parent / recipe.recording, sections=sections)
        except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "strerror", None) or error
            raise InputError(
                f"{path} cannot be used as a report's settings: {str(cause).rstrip('.')}. "
                f"Give a recording, or the {FILE} that lies beside a report."
            ) from error


def versions() -> dict[str, str]:
    """Of the programs that the numbers depend on."""
    packages = {"isoresponse": "isoresponse", "NumPy": "numpy", "SciPy": "scipy", "scikit-learn": "scikit-learn"}
    return {name: version(package) for name, package in packages.items()} | {"Python": platform.python_version()}


def absolute_choices(choices: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords of `load` that mean the same from any folder."""
    found, kinds = dict(choices), {field.name: field.metadata["kind"] for field in fields(Choices)}
    for name, value in choices.items():
        if kinds.get(name) == "paths":
            found[name] = [str(Path(path).absolute()) for path in value]
        elif name == "choices" or kinds.get(name) == "path":
            found[name] = str(Path(value).absolute())
    return found
