"""What the user says about a file so that its events become trials: the same in Python, commands and the dialog."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass, field, fields
from typing import Any

from .errors import InputError, check_choice

PathLike = str | os.PathLike[str]

TIME_UNITS = ("s", "ms", "us", "samples")
PAIRINGS = ("before", "after")
JOINED_UNITS = ("same", "separate")


class NeedsChoices(InputError):
    """The file can be read, but only the user can say how. The import dialog asks."""


def _choice(kind: str, text: str, default: Any = None, *, reuse: str = "always") -> Any:
    """`reuse` says whether a saved choice holds for the next recording: always, never, or as a file beside it."""
    return field(default=default, metadata={"kind": kind, "help": text, "reuse": reuse})


@dataclass(frozen=True)
class Choices:
    """The keywords of `load`. Each is a command-line option too, and the metadata holds its help."""

    stimuli: str | None = _choice("path", "A stimulus table, or a folder of sounds or images.")
    trials: str | None = _choice("path", "A table of stimulus and onset_s, or a live run's file.", reuse="beside")
    features: str | None = _choice("path", "Your own features for the stimuli, as .npy or a table.")
    frame_rate: float | None = _choice("positive", "Frames a second, of the movies or of features that run in time.")
    events: str | None = _choice("path", "Another recording, table or list that holds the events.", reuse="beside")
    onset: str | None = _choice("text", "The event channel or table that gives the onsets, as inspect names it.")
    onset_codes: tuple[str, ...] = _choice("texts", "Only events with these codes are onsets: 3,10-20,start*.", ())
    stimulus: str | None = _choice("text", "What names the stimulus: COLUMN[+COLUMN], lines 2-9 or CHANNEL[:COLUMN].")
    codes: tuple[str, ...] = _choice("texts", "Only these codes or texts are stimuli: 1-64,tone*,stim={}.", ())
    pairing: str | None = _choice("text", "Whether a code on another channel comes before or after its onset.")
    playlist: str | None = _choice("path", "A table or list of the stimuli in the order played.", reuse="beside")
    skip_onsets: tuple[int, ...] = _choice("counts", "Onsets, from 1, that were no trial.", (), reuse="never")
    skip_rows: tuple[int, ...] = _choice("counts", "Playlist rows, from 1, that got no pulse.", (), reuse="never")
    trust_order: bool = _choice("flag", "Follow the playlist although the pulses are uneven.", False, reuse="never")
    sync_is_signal: bool = _choice("flag", "Use a TTL line although it looks like a probe's 1 Hz sync wave.", False)
    duration: float | None = _choice("positive", "Each trial's duration in seconds.")
    sample_rate: float | None = _choice("positive", "Samples per second, where the file does not say.")
    time_unit: str | None = _choice("text", "The unit that onsets are really in: s, ms, us or samples.")
    spike_unit: str | None = _choice("text", "The unit that spike times are really in: s, ms, us or samples.")
    offset: float | None = _choice("number", "Seconds to add to each onset, onto the spikes' clock.", reuse="never")
    part: int | None = _choice("count", "Use only this part, from 1, of a recording in parts.", reuse="never")
    keep_noise: bool = _choice("flag", "Keep the units that are labelled as noise.", False)
    keep_silent: bool = _choice("flag", "Keep a stretch of trials in which no unit has a spike.", False, reuse="never")
    sort: str | None = _choice("text", "The offline sort of a TDT block, or the folder name of a run's sortings.")
    probe: tuple[str, ...] = _choice("texts", "The stream of each sorting, or a run's probes to use: imec0,imec1.", ())
    variable: str | None = _choice("text", "The array that holds the spikes, or a pattern such as cell*/spikes.")
    axes: str | None = _choice("text", "The axes of that variable, such as unit,stimulus,trial.")
    unit_ids: str | None = _choice("text", "For one list of all spikes, the array of their units: ARRAY[+ARRAY].")
    trial_ids: str | None = _choice("text", "For one list of all spikes, the array of their trials.")
    raster_bin: float | None = _choice("positive", "Seconds in each time bin of a raster.")
    raster_start: float | None = _choice("number", "Seconds from onset at which an array's trials start.")
    join: tuple[str, ...] = _choice("paths", "Another recording of these stimuli; repeatable.", (), reuse="never")
    joined_units: str | None = _choice("text", "Whether one id in joined recordings is one unit: same or separate.")

    def __post_init__(self) -> None:
        for choice in fields(self):
            value = getattr(self, choice.name)
            try:
                clean = choice.default if value is None else _clean(choice.metadata["kind"], value)
            except (TypeError, ValueError, OverflowError) as error:
                raise InputError(f"{value!r} cannot be used as {choice.name}. {choice.metadata['help']}") from error
            object.__setattr__(self, choice.name, clean)
        fixed = {"time_unit": TIME_UNITS, "spike_unit": TIME_UNITS, "pairing": PAIRINGS, "joined_units": JOINED_UNITS}
        for name, allowed in fixed.items():
            if getattr(self, name) is not None:
                check_choice(name.replace("_", " "), getattr(self, name), allowed)

    @classmethod
    def of(cls, given: dict[str, Any]) -> Choices:
        """From keywords, of which one may be misspelt."""
        for name in given:
            check_choice("import choice", name, [choice.name for choice in fields(cls)])
        return cls(**given)

    def given(self) -> dict[str, Any]:
        """The choices that were made, as keywords."""
        return {
            choice.name: value for choice in fields(self) if (value := getattr(self, choice.name)) != choice.default
        }


def _clean(kind: str, value: Any) -> Any:
    if kind in ("texts", "counts", "paths"):
        if isinstance(value, str) and kind != "paths":
            value = value.split(",")
        items = value if hasattr(value, "__iter__") and not isinstance(value, str) else [value]
        return tuple(_clean(kind[:-1], item) for item in items if str(item).strip())
    if kind == "path":
        if "\0" in os.fspath(value):
            raise ValueError(value)
        return os.fspath(value) or None
    if kind == "text":
        return str(value).strip() or None
    if kind == "flag":
        if value not in (True, False):
            raise ValueError(value)
        return bool(value)
    number = float(value.simplified if hasattr(value, "simplified") else value)
    if not math.isfinite(number) or (kind != "number" and number <= 0) or (kind == "count" and number % 1):
        raise ValueError(value)
    return int(number) if kind == "count" else number
