"""The import choices as a form that shows only the fields that matter just now."""

from __future__ import annotations

import os
import re
from dataclasses import fields
from itertools import combinations
from typing import Any

from PyQt6.QtWidgets import QComboBox

from ....acquisition import Choices
from ....acquisition.importing.channels import find_name
from ....acquisition.tables.values import as_label
from ...ui import Check, Choice, Form, PathField, Text
from .preview import Channel, Preview

_HELP = {choice.name: choice.metadata["help"] for choice in fields(Choices)}
_PLAYLIST, _TYPED = ("playlist",), ("typed",)
"""The two entries in the list of what names the stimulus that are not columns."""
_TIME_UNITS = {
    None: "As the file says",
    "s": "Seconds",
    "ms": "Milliseconds",
    "us": "Microseconds",
    "samples": "Samples",
}
_ALWAYS = ("onset", "named_by", "stimuli")
_FOR_ARRAYS = ("variable", "axes", "unit_ids", "trial_ids", "raster_bin", "raster_start")
_MOST_PAIRED = 5
"""With more columns than this, their pairs would be too many to list, and are typed."""
_BY_FORMAT = {"TDT": ("sort",)}


class ChoicesForm(Form):
    """Every field of `Choices`, with lists filled from what the file holds."""

    def __init__(self) -> None:
        entries: dict[str, tuple[str, Any]] = {
            "sample_rate": ("Sample rate (Hz)", Text(hint="such as 30000")),
            "variable": ("Variable", Text(hint="the array of spikes, if in doubt")),
            "axes": ("Axes", Text(hint="such as unit,stimulus,trial")),
            "unit_ids": ("Each spike's unit", Text(hint="such as clusters")),
            "trial_ids": ("Each spike's trial", Text()),
            "raster_bin": ("Raster bin (s)", Text(hint="such as 0.001")),
            "raster_start": ("Raster start (s)", Text(hint="0")),
            "sort": ("Sorting", Text()),
            "probe": ("Probe", Text(hint="such as imec0")),
            "part": ("Part", Text(hint="all")),
            "events": ("Events from", PathField("either", hint="this recording")),
            "trials": ("Live run or trials", PathField("file", hint=".isor, or a table")),
            "onset": ("Onsets", Choice()),
            "onset_codes": ("Onset codes", Text(hint="all, or 3, 10-20, start*")),
            "named_by": ("Stimulus named by", Choice()),
            "playlist": ("Playlist", PathField("file")),
            "stimulus": ("Columns or lines", Text(hint="such as size+contrast, or lines 2-9")),
            "codes": ("Stimulus codes", Text(hint="all, or 1-64, tone*, stim={}")),
            "pairing": (
                "Code comes",
                Choice({None: "As the timing shows", "before": "Before its onset", "after": "After its onset"}),
            ),
            "stimuli": ("Stimuli", PathField("either", hint="optional")),
            "features": ("Own features", PathField("file", hint="optional")),
            "frame_rate": ("Frame rate (Hz)", Text(hint="as the files say")),
            "duration": ("Duration (s)", Text(hint="as the file says")),
            "skip_onsets": ("Skip onsets", Text(hint="such as 1, 57")),
            "skip_rows": ("Skip rows", Text(hint="such as 12")),
            "trust_order": ("Trust the order", Check()),
            "sync_is_signal": ("Use the 1 Hz line", Check()),
            "time_unit": ("Onsets are in", Choice(_TIME_UNITS)),
            "spike_unit": ("Spike times are in", Choice(_TIME_UNITS)),
            "offset": ("Add to onsets (s)", Text()),
            "keep_noise": ("Keep noise units", Check()),
            "keep_silent": ("Keep silent trials", Check()),
            "join": ("Join with", PathField("either", hint=f"several: part them with {os.pathsep}")),
            "joined_units": (
                "One id in each is",
                Choice({None: "", "same": "The same unit", "separate": "A separate unit"}),
            ),
        }
        tips = _HELP | {"named_by": "What says which stimulus was played at each onset."}
        super().__init__(False, **{name: (label, field, tips[name]) for name, (label, field) in entries.items()})
        self._titles = {name: label for name, (label, _) in entries.items()}
        self._channels: dict[str, Channel] = {}
        self._asked_for: set[str] = set()
        self._preview = Preview(Choices())
        self._onset: str | None = None
        self._everything = False
        for name in ("onset", "named_by"):
            self.fields[name].setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.changed.connect(self._arrange)
        self.show_choices(Choices())

    def choices(self) -> Choices:
        """Raises `InputError` for a field that cannot be understood."""
        values = {name: None if value == "" else value for name, value in self.values().items()}
        named_by = values.pop("named_by")
        if named_by not in (_PLAYLIST, _TYPED) and not self._from_table():
            values["stimulus"] = named_by
        if named_by != _PLAYLIST:
            values |= {"playlist": None, "skip_rows": None, "trust_order": None}
        if values["trials"]:
            values |= dict.fromkeys(("playlist", "onset_codes", "codes", "pairing"))
            values["onset"] = values["onset"] if self._live_run() else None
        values["join"] = str(values["join"] or "").split(os.pathsep)
        return Choices.of(values | ({} if any(values["join"]) else {"joined_units": None}))

    def show_choices(self, choices: Choices) -> None:
        """Fill in every field, without signalling."""
        values = {choice.name: getattr(choices, choice.name) for choice in fields(Choices)}
        values["join"] = os.pathsep.join(values["join"])
        for name, value in values.items():
            if isinstance(self.fields[name], Text):
                values[name] = (
                    ", ".join(map(str, value)) if isinstance(value, tuple) else as_label("" if value is None else value)
                )
        self._offer(choices.onset, _PLAYLIST if choices.playlist else choices.stimulus)
        self.put(
            **values
            | {"onset": self["onset"], "stimulus": values["stimulus"] if choices.playlist or not choices.onset else ""}
        )
        self._arrange()

    def show_preview(self, preview: Preview) -> None:
        """Offer the channels that were found, and show the fields that the problem names."""
        self._preview, self._channels = preview, preview.channels or self._channels
        self._asked_for |= {
            name.replace("-", "_") for name in re.findall(r"--([a-z-]+)", " ".join((preview.problem, *preview.remarks)))
        }
        self._arrange()

    def show_everything(self, everything: bool) -> None:
        self._everything = everything
        self._arrange()

    def in_own_words(self, message: str) -> str:
        """A message with each command-line option replaced by its field's label."""
        titles = self._titles | ({} if self._from_table() else {"stimulus": self._titles["named_by"]})
        message = re.sub(r": --pool .*", ", under “Pooled conditions” in the analysis settings.", message)
        return re.sub(
            r"--([a-z-]*[a-z])", lambda found: f"“{titles.get(found[1].replace('-', '_'), found[0])}”", message
        )

    def _from_table(self) -> bool:
        """Whether the trials come from a table, whose columns are typed, since they are not among the channels."""
        return bool(self["trials"]) or (self._preview.format == "tables" and not self["events"])

    def _offer(self, onset: str | None, named_by: Any, keep: bool = True) -> None:
        """Fill the two lists. Without `keep`, a column that the new onsets lack is dropped."""
        onset = (onset and find_name(onset, self._channels)) or onset
        blank = "As is evident from the file" if self._preview.repeats else "Choose…"
        evident = self._preview.evident_onset
        onsets = {name: f"{name} ({channel.count})" for name, channel in self._channels.items()}
        onsets |= {onset: onset} if onset and onset not in onsets else {}
        self.fields["onset"].offer({None: f"As is evident: {evident}" if evident else blank} | onsets)
        options: dict[Any, str] = {None: blank}
        if onset_channel := self._channels.get(onset or evident or ""):
            options |= {name: f"{name} ({count} values)" for name, count in onset_channel.columns.items()}
            if len(varied := [name for name, count in onset_channel.columns.items() if count > 1]) <= _MOST_PAIRED:
                options |= {"+".join(pair): " and ".join(pair) for pair in combinations(varied, 2)}
            for name, channel in self._channels.items():
                if channel.coded and (name != onset or self["onset_codes"]):
                    options |= {f"{name}:{column}": f"{column} in {name}" for column in channel.columns}
        if isinstance(named_by, str) and named_by not in options:
            options |= {named_by: named_by} if keep else {}
            named_by = named_by if keep else None
        self._onset = onset
        self.fields["named_by"].offer(
            options | {_PLAYLIST: "The order in a playlist", _TYPED: "Several columns, or TTL lines"}
        )
        self.put(onset=onset, named_by=named_by)

    def _live_run(self) -> bool:
        """Whether the trials are those of an experiment file, which are placed by a channel's edges."""
        return str(self["trials"] or "").lower().endswith(".isor")

    def _arrange(self) -> None:
        self._offer(self["onset"], self["named_by"], keep=self["onset"] == self._onset)
        named_by, onset_channel = (
            self["named_by"],
            self._channels.get(self["onset"] or self._preview.evident_onset or ""),
        )
        by_events = bool(self._channels) and not self["trials"]
        shown = {*_ALWAYS, *self._asked_for, *_BY_FORMAT.get(self._preview.format, ())}
        shown |= set(_FOR_ARRAYS[: None if self._everything else 2]) if self._preview.arrays else set()
        shown |= {name for name, value in self.values().items() if value}
        shown |= {"trials"} if self._channels and not (self._preview.arrays or self._preview.repeats) else set()
        shown |= {"part"} if self._preview.parts > 1 else set()
        if isinstance(named_by, str) and onset_channel and named_by.split("+")[0] not in onset_channel.columns:
            shown.add("codes")
        shown |= {"onset_codes", "codes"} if onset_channel and onset_channel.coded else set()
        if self._everything:
            particular = {name for names in _BY_FORMAT.values() for name in names}
            shown |= self.fields.keys() - particular - set(_FOR_ARRAYS)
        visible = {name: name in shown for name in self.fields}
        visible |= {
            name: by_events and visible[name] for name in ("onset", "named_by", "onset_codes", "codes", "pairing")
        }
        visible["onset"] |= self._live_run() and bool(self._channels)
        visible["playlist"] = by_events and named_by == _PLAYLIST
        optional = visible["stimulus"] and (self._from_table() or (by_events and named_by == _PLAYLIST))
        visible["stimulus"] = (optional and not self._live_run()) or (by_events and named_by == _TYPED)
        visible["stimuli"] = bool(self["stimuli"]) or not self._live_run()
        visible |= {name: visible["playlist"] and visible[name] for name in ("skip_rows", "trust_order")}
        visible["joined_units"] = bool(self["join"])
        self.reveal(**visible)
