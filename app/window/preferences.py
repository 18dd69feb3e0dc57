"""What the window remembers from one day to the next."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from ...acquisition.files.saving import atomic
from ..home import home

VERSION = 1
_MOST_RECENT = 8


@dataclass
class Preferences:
    """Nothing in them depends on one recording, so they are safe with any."""

    theme: str = ""
    """The name of a theme. Empty: as the desktop is."""
    geometry: str = ""
    layouts: dict[str, str] = field(default_factory=dict)
    """For each layout that was used, Qt's description of its docks."""
    recent: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The latest files first, each with the choices that imported it."""
    saved: dict[str, str] = field(default_factory=dict)
    """For a recording, the experiment file in which work on it was last saved."""

    @classmethod
    def read(cls) -> "Preferences":
        """The saved preferences, with defaults for whatever is absent or damaged."""
        found, saved = cls(), {}
        with suppress(OSError, ValueError, RecursionError):
            saved = json.loads(_file().read_bytes())
        for name, default in asdict(found).items():
            if isinstance(saved, dict) and isinstance(saved.get(name), type(default)):
                setattr(found, name, saved[name])
        found.layouts = {name: state for name, state in found.layouts.items() if isinstance(state, str)}
        found.recent = {path: choices for path, choices in found.recent.items() if isinstance(choices, dict)}
        found.saved = {path: file for path, file in found.saved.items() if isinstance(file, str)}
        return found

    def write(self) -> None:
        """Save them, replacing the file in one step."""
        with atomic(_file()) as draft:
            draft.write_text(json.dumps({"version": VERSION} | asdict(self), indent=1, default=str), encoding="utf-8")

    def remember(self, path: Path, choices: dict[str, Any]) -> None:
        """Put a file first among the recent ones."""
        name = str(path.resolve())
        others = [(other, its) for other, its in self.recent.items() if other != name]
        self.recent = dict([(name, choices), *others][:_MOST_RECENT])


def _file() -> Path:
    return home() / "window.json"
