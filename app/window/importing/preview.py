"""All that the import dialog shows for one set of choices, worked out away from the window."""

from __future__ import annotations

import hashlib
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ....acquisition import Choices, InputError, save_choices
from ....acquisition.formats.contents import Events
from ....acquisition.formats.detect import identify
from ....acquisition.formats.layouts.kinds import last
from ....acquisition.formats.layouts.reading import NeedsLayout
from ....acquisition.importing.channels import labels_of, summary
from ....acquisition.importing.saved_choices import read_choices
from ....acquisition.inspection import Inspector, conditions_found, population_psth
from ...home import home
from .readings import Reading, readings_of


@dataclass(frozen=True)
class Channel:
    """An event channel or table, as the dialog lists it."""

    count: int
    first_s: float
    last_s: float
    values: str
    columns: dict[str, int]
    """How many different values each column has."""
    coded: bool
    """It is a stream of codes or texts, which can name the stimuli of another channel's onsets."""

    @classmethod
    def of(cls, name: str, events: Events) -> Channel:
        times_s = events.times_s[np.isfinite(events.times_s)]
        first_s, last_s = (times_s.min(), times_s.max()) if len(times_s) else (np.nan, np.nan)
        columns = {key: len(set(labels_of(column))) for key, column in events.columns.items()}
        coded = events.kind == "events" and bool(columns) and ":line " not in name
        return cls(len(events), first_s, last_s, "\n".join(summary(events)[1:]), columns, coded)


@dataclass(frozen=True)
class Preview:
    choices: Choices
    heading: str = ""
    format: str = ""
    parts: int = 1
    channels: dict[str, Channel] = field(default_factory=dict)
    problem: str = ""
    """Why the choices make no trials; empty if they do."""
    remarks: tuple[str, ...] = ()
    repeats: dict[str, int] = field(default_factory=dict)
    """The trials of each stimulus."""
    psth: tuple[np.ndarray, np.ndarray] | None = None
    arrays: dict[str, str] = field(default_factory=dict)
    """The shape of each of a lab's own arrays."""
    evident_onset: str | None = None
    readings: tuple[Reading, ...] = ()
    """The ways to read them, if there is a choice to make."""

    def of_another_layout(self) -> bool:
        """Whether the choices fail on a lab's own arrays, and name the stimulus by one that is not among them."""
        names = {*self.arrays, *(name for channel in self.channels.values() for name in channel.columns)}
        wanted = self.choices.stimulus.split("+") if self.choices.stimulus and not self.choices.playlist else ()
        return bool(self.problem and self.arrays and set(map(last, wanted)) - set(map(last, names)))


class Previewer:
    """Makes previews of one recording, one at a time."""

    def __init__(self, path: Path) -> None:
        self._inspector = Inspector(path)
        self._described: dict[Events, Channel] = {}

    def __call__(self, choices: Choices) -> Preview:
        try:
            found = self._inspector.inspect(choices)
        except NeedsLayout as question:
            readings = readings_of(question, choices)
            asking = "Choose the reading whose raster looks right, or name the --variable and its --axes."
            return Preview(
                choices, problem=asking if readings else str(question), arrays=question.arrays, readings=readings
            )
        except InputError as error:
            return Preview(choices, problem=str(error))
        self._described = {
            events: self._described.get(events) or Channel.of(name, events) for name, events in found.channels.items()
        }
        recording = found.recording
        played = Counter(trial.stimulus for trial in recording.trials) if recording else Counter()
        timed = recording and recording.trials and recording.trials[0].spikes is not None
        spikes = f", {sum(found.units.values()):,} spikes" if timed or not recording else ""
        return Preview(
            choices,
            f"{found.format}, {len(found.units):,} units{spikes}",
            found.format,
            found.parts,
            {name: self._described[events] for name, events in found.channels.items()},
            str(found.problem or ""),
            (*(conditions_found(recording) if recording else ()), *found.remarks),
            {name: played[name] for name in recording.stimuli.ids} if recording else {},
            population_psth(recording) if recording and timed else None,
            dict(found.arrays),
            found.evident_onset,
        )


def remember(choices: Choices, path: Path) -> None:
    """Keep accepted choices for this recording, and for the next of its format."""
    with suppress(InputError, OSError):  # preferences that cannot be written must not stop an import
        for place in _places(path):
            place.unlink(missing_ok=True)  # it is ours, even if it is damaged
            save_choices(choices, path, place)


def remembered(path: Path) -> Choices:
    """The choices last accepted for this recording or, failing that, for one of its format."""
    with suppress(InputError):
        for place in _places(path):
            if place.is_file():
                return read_choices(place, path)
    return Choices()


def _places(path: Path) -> list[Path]:
    digest = hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]
    return [home() / "imports" / f"{name}.json" for name in (digest, identify(path)[0])]
