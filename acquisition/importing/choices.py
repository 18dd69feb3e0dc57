"""What the user says about a file so that its events become trials: the same in Python, commands and the dialog."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ..errors import InputError, check_choice
from ..saving import atomic

VERSION = 1
TIME_UNITS = ("s", "ms", "us", "samples")
PAIRINGS = ("before", "after")


class NeedsChoices(InputError):
    """The file can be read, but only the user can say how. The import dialog asks."""


def _choice(kind: str, text: str, default: Any = None, *, reusable: bool = True) -> Any:
    return field(default=default, metadata={"kind": kind, "help": text, "reusable": reusable})


@dataclass(frozen=True)
class Choices:
    """The keywords of `load`. Each is a command-line option too, and the metadata holds its help."""

    stimuli: str | None = _choice("path", "A stimulus table, or a folder of sounds or images.")
    trials: str | None = _choice("path", "A table of stimulus and onset_s, in place of the file's events.")
    features: str | None = _choice("path", "Your own features for the stimuli, as .npy or a table.")
    events: str | None = _choice("path", "Another file or folder that holds the events.", reusable=False)
    onset: str | None = _choice("text", "The event channel or table that gives the onsets; TABLE:COLUMN for a column.")
    codes: tuple[str, ...] = _choice("texts", "Only events with these codes or texts count: 3,5,10-20,tone*.", ())
    stimulus: str | None = _choice("text", "What names the stimulus: COLUMN[+COLUMN], CHANNEL or CHANNEL:COLUMN.")
    pairing: str | None = _choice("text", "Whether a code on another channel comes before or after its onset.")
    playlist: str | None = _choice("path", "A table or list of the stimuli in the order played.")
    skip_onsets: tuple[int, ...] = _choice("counts", "Onsets, from 1, that were no trial.", (), reusable=False)
    skip_rows: tuple[int, ...] = _choice("counts", "Playlist rows, from 1, that got no pulse.", (), reusable=False)
    duration: float | None = _choice("positive", "Each trial's duration in seconds.")
    sample_rate: float | None = _choice("positive", "Samples per second, where the file does not say.")
    time_unit: str | None = _choice("text", "The unit that onsets are really in: s, ms, us or samples.")
    spike_unit: str | None = _choice("text", "The unit that spike times are really in: s, ms, us or samples.")
    offset: float | None = _choice("number", "Seconds to add to each onset, onto the spikes' clock.", reusable=False)
    part: int | None = _choice("count", "Which part, from 1, of a file whose clock restarts.", reusable=False)
    keep_noise: bool = _choice("flag", "Keep the units that are labelled as noise.", False)
    variable: str | None = _choice("text", "The MATLAB variable that holds the spikes.")
    axes: str | None = _choice("text", "The axes of that variable, such as stimulus,trial,time.")
    raster_bin: float | None = _choice("positive", "Seconds in each time bin of a MATLAB raster.")
    raster_start: float | None = _choice("number", "Seconds from onset at which a MATLAB raster starts.")

    def __post_init__(self) -> None:
        for one in fields(self):
            value = getattr(self, one.name)
            try:
                clean = one.default if value is None else _clean(one.metadata["kind"], value)
            except (TypeError, ValueError, OverflowError) as error:
                raise InputError(f"{value!r} cannot be used as {one.name}. {one.metadata['help']}") from error
            object.__setattr__(self, one.name, clean)
        for name, allowed in (("time_unit", TIME_UNITS), ("spike_unit", TIME_UNITS), ("pairing", PAIRINGS)):
            if getattr(self, name) is not None:
                check_choice(name.replace("_", " "), getattr(self, name), allowed)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Choices:
        """From keywords. ``choices`` names a saved file, which the others override."""
        given = {name: value for name, value in given.items() if value is not None}
        saved = _read(Path(given.pop("choices"))) if "choices" in given else {}
        for name in (*saved, *given):
            check_choice("import choice", name, [one.name for one in fields(cls)])
        return cls(**saved | given)

    def given(self, *, reusable: bool = False) -> dict[str, Any]:
        """The choices that were made, as keywords; with `reusable`, less the repairs to one particular recording."""
        return {
            one.name: getattr(self, one.name)
            for one in fields(self)
            if getattr(self, one.name) != one.default and (one.metadata["reusable"] or not reusable)
        }

    def save(self, path: Path | str) -> None:
        """Write the choices as JSON, for ``load(..., choices=path)`` or ``--choices``."""
        given = {name: str(Path(v).absolute()) if name in _PATHS else v for name, v in self.given().items()}
        with atomic(path) as draft:
            draft.write_text(json.dumps({"version": VERSION, "choices": given}, indent=2) + "\n", encoding="utf-8")


_PATHS = frozenset(one.name for one in fields(Choices) if one.metadata["kind"] == "path")


def _clean(kind: str, value: Any) -> Any:
    if kind in ("texts", "counts"):
        items = value.split(",") if isinstance(value, str) else value if hasattr(value, "__iter__") else [value]
        return tuple(_clean(kind[:-1], item) for item in items if str(item).strip())
    if kind in ("path", "text"):
        return (str(value) if kind == "path" else str(value).strip()) or None
    if kind == "flag":
        if value not in (True, False):
            raise ValueError(value)
        return bool(value)
    number = float(value.simplified if hasattr(value, "simplified") else value)
    if not math.isfinite(number) or (kind != "number" and number <= 0) or (kind == "count" and number % 1):
        raise ValueError(value)
    return int(number) if kind == "count" else number


def _read(path: Path) -> dict[str, Any]:
    try:
        saved = json.loads(path.read_text(encoding="utf-8-sig"))
        newer, choices = saved["version"] > VERSION, dict(saved["choices"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as saved import choices ({error}). Save them again.") from error
    if newer:
        raise InputError(f"{path} was saved by a newer isoresponse. Update, or make the choices again.")
    return {name: str(path.parent / str(v)) if name in _PATHS and v else v for name, v in choices.items()}
