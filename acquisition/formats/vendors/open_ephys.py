"""Open Ephys' binary format. Of the continuous data, only sample numbers and timestamps are looked at."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...choices import Choices
from ...errors import InputError, some
from ...tables.values import as_label, natural_key
from .. import ttl
from ..arrays import check_rate, damaged, read_npy
from ..contents import (
    Contents,
    Events,
    from_trains,
    rows_by_key,
    sorting_labels,
    told_apart,
    touching_joined,
    trains_by_code,
)
from ..streams import Stream, StreamPart, Tie, TimeMap, misfit, numbered, tie_remarks
from ..truncation import SpikeFile, with_file_ends
from .open_ephys_clocks import SavedStream, knot_rows, saved_stretches, stamps_of, tied


def find_recordings(folder: Path) -> list[Path]:
    """The `"recordingN"` folders at or below this one."""
    patterns = ("", "recording*/", "experiment*/recording*/", "*/experiment*/recording*/")
    found = [path.parent for pattern in patterns for path in folder.glob(pattern + "structure.oebin")]
    return sorted(found, key=lambda path: natural_key(str(path)))


def read(folder: Path, choices: Choices) -> list[Contents]:
    recordings = find_recordings(folder)
    nodes = sorted({path.absolute().parent.parent for path in recordings})
    if len(nodes) > 1:
        raise InputError(f"{folder} holds several record nodes: {some([n.name for n in nodes])}. Open one of them.")
    parts = [_Recording(path).contents() for path in recordings]
    streams = numbered([dict(part.streams) for part in parts])
    return [replace(part, streams=found) for part, found in zip(parts, streams, strict=True)]


def electrode_trains(electrode: str, times_s: np.ndarray, clusters: np.ndarray) -> dict[str, np.ndarray]:
    """One electrode's spikes by unit. The unsorted ones go by the electrode's own name."""
    trains = trains_by_code(times_s, clusters)
    return {f"{electrode}#{code}" if code else electrode: train for code, train in trains.items()}


def _is_neural(entry: dict[str, Any]) -> bool:
    """Whether a stream could hold spikes, and is not a probe's slow band or a card for triggers."""
    return entry["sample_rate"] >= 1e4 and not re.search(r"(?i)NI-?DAQ|\bADC\b|-LFP\b", entry["folder_name"])


class _Electrode(NamedTuple):
    name: str
    stream: str
    times_s: np.ndarray
    clusters: np.ndarray
    closed: bool


class _Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.remarks: list[str] = []
        self.path = folder / "structure.oebin"
        try:
            self.structure = json.loads(self.path.read_text(encoding="utf-8", errors="replace"))
        except ValueError as error:
            raise damaged(self.path, f"it is cut short, or is not JSON ({error})") from error
        # Until GUI 0.5, the files named for times held sample numbers.
        self.old = str(self.structure.get("GUI version", "")).startswith(("0.4", "0.5"))
        self.entries = {entry["folder_name"].strip("/"): entry for entry in self.structure.get("continuous", [])}
        self.streams = {name: found for name in self.entries if (found := self._stream(name))}
        self.stamps: dict[str, TimeMap] = {}
        """From the own seconds of each stream that saved only events or spikes, to its timestamps."""

    def contents(self) -> Contents:
        electrodes, events = self._electrodes(), {}
        for entry in self.structure.get("events", []):
            if (channel := self._events(entry)) is not None and len(channel):
                events[entry["folder_name"].strip("/")] = replace(channel, stream=self._stream_of(entry))
                if stream := self.streams.get(self._stream_of(entry)):
                    stream.lines_s += [view.times_s for name, view in channel.views.items() if name != "word"]
        spiking = list(dict.fromkeys(electrode.stream for electrode in electrodes))
        clocks, streams = self._clocks(spiking)
        events = {name: channel.moved(clocks.get(channel.stream, TimeMap.line())) for name, channel in events.items()}
        stated = {name: stream.parts[0].spans_s for name, stream in streams.items() if stream.parts}
        used = [stated[name] for name in spiking if name in stated] or list(stated.values())
        spans_s = touching_joined(np.concatenate(used)) if used else None
        trains, files, unit_spans_s = {}, [], {}
        for name, stream, times_s, clusters, closed in electrodes:
            times_s = clocks.get(stream, TimeMap.line())(times_s)
            trains |= (found := electrode_trains(name, times_s, clusters))
            files.append(SpikeFile(name, found, times_s, closed))
            if len(spiking) > 1 and stream in stated:
                unit_spans_s |= dict.fromkeys(found, stated[stream])
        if spans_s is not None and (early := sum((times < spans_s[0, 0]).sum() for times in trains.values())):
            self.remarks.append(f"Spikes from before the recording started, at {spans_s[0, 0]:.6g} s: {early}.")
        timed = {channel.stream for channel in events.values()} | set(spiking)
        self.remarks += [remark for name in spiking for remark in tie_remarks(streams, name, timed)]
        contents = from_trains(
            trains,
            events=events,
            unit_labels=sorting_labels(trains),
            spans_s=spans_s,
            unit_spans_s=unit_spans_s,
            remarks=self.remarks,
            streams=streams,
        )
        others_s = [channel.times_s for channel in events.values()] if spans_s is None else [spans_s.ravel()]
        others_s = np.concatenate([np.empty(0), *others_s])
        # These files state their length, so an electrode without spikes was silent unless the others were cut.
        filled = [file for file in files if len(file.times_s)]
        cut = with_file_ends(contents, filled, others_s).remarks != contents.remarks
        return with_file_ends(contents, files, others_s) if cut else contents

    def _clocks(self, spiking: list[str]) -> tuple[dict[str, TimeMap], dict[str, Stream]]:
        """For each stream, the map from its own seconds to the recording's clock; and the streams on that clock.

        The clock is that of the stream with the spikes, or the GUI's timestamps if it has spikes and several streams.
        """
        if not self.streams:
            return (self.stamps if len(self.stamps) > 1 and self.stamps.keys() >= set(spiking) else {}), {}
        reference = max(
            self.streams,
            key=lambda name: (name in spiking, bool(self.streams[name].stamps), _is_neural(self.entries[name])),
        )
        stamps, clocks, streams = self.streams[reference].stamps, {}, {}
        base = stamps if stamps and spiking and len(self.streams) > 1 else TimeMap.line()
        for name, (clock, tie, sync_s) in tied(self.streams, reference).items():
            stream, entry = self.streams[name], self.entries[name]
            part = StreamPart(TimeMap.line(stream.rate_hz, stream.spans_s[0, 0]), stream.saved - stream.saved[0, 0])
            names = (name, str(entry.get("stream_name", name)), str(entry.get("stream_name", name)).removesuffix("-AP"))
            found = Stream(
                stream.rate_hz, (part,), (), names, tie, _is_neural(entry), entry.get("num_channels"), sync_s
            )
            clocks[name] = clock.then(base)
            streams[name] = found.moved(clocks[name])
        if stamps is None:
            return clocks, streams
        for name, to_stamps in self.stamps.items():
            clocks[name] = to_stamps.then(stamps.inverse()).then(base)
            streams[name] = Stream(
                1.0, (), tie=Tie("Open Ephys's timestamps", misfit(to_stamps.x, to_stamps.y)), neural=False
            )
        return clocks, streams

    def _electrodes(self) -> list[_Electrode]:
        """Until GUI 0.5, a folder held a group of electrodes, with each spike's electrode counted from 1."""
        found = []
        for entry in self.structure.get("spikes", []):
            stream, grouped = self._stream_of(entry), self.old and "channels" in entry
            names = ["spike_clusters", *["spike_electrode_indices"] * grouped] if self.old else ["clusters"]
            (times_s, clusters, *numbers), closed = self._timed("spikes", entry, *names)
            if not grouped:
                found.append(_Electrode(entry.get("name") or entry["channel_name"], stream, times_s, clusters, closed))
                continue
            rows = rows_by_key(numbers[0])
            if not set(rows) <= set(range(1, len(entry["channels"]) + 1)):
                raise damaged(self._folder("spikes", entry), f"it has spikes of electrodes that {self.path.name} lacks")
            for number, channel in enumerate(entry["channels"], 1):
                mine = rows.get(number, np.empty(0, int))
                found.append(_Electrode(channel["channel_name"], stream, times_s[mine], clusters[mine], closed))
        names = told_apart(electrode.name for electrode in found)
        return [electrode._replace(name=name) for electrode, name in zip(found, names, strict=True)]

    def _folder(self, kind: str, entry: dict[str, Any]) -> Path:
        return self.folder / kind / (entry.get("folder") or entry["folder_name"]).replace("\\", "/")

    def _stream_of(self, entry: dict[str, Any]) -> str:
        """The stream whose samples a channel of events or spikes counts. Its folder may be named for a later plugin."""
        top = (entry.get("folder") or entry["folder_name"]).replace("\\", "/").partition("/")[0]
        if top in self.entries:
            return top
        alike = [
            name
            for name, stream in self.entries.items()
            if (stream.get("stream_name"), stream["sample_rate"]) == (entry.get("stream_name"), entry["sample_rate"])
        ]
        return alike[0] if alike else str(entry.get("stream_name", top))

    def _numbers(self, kind: str, entry: dict[str, Any]) -> Path:
        """The file of sample numbers."""
        name = "sample_numbers" if not self.old else "spike_times" if kind == "spikes" else "timestamps"
        return self._folder(kind, entry) / f"{name}.npy"

    def _stamps(self, path: Path, numbers: np.ndarray, rate_hz: float) -> TimeMap | None:
        """From a stream's own seconds to the timestamps beside this file of its sample numbers."""
        path = path.with_name("synchronized_timestamps.npy" if self.old else "timestamps.npy")
        stamps_s = read_npy(path) if path.is_file() else np.empty(0)
        rows = knot_rows(min(len(numbers), len(stamps_s)))
        return stamps_of(numbers[rows] / rate_hz, np.array(stamps_s[rows], float))

    def _stream(self, name: str) -> SavedStream | None:
        entry = self.entries[name]
        path, rate_hz = self._numbers("continuous", entry), check_rate(entry["sample_rate"], self.path)
        numbers = self._array(path)[0] if path.is_file() else np.empty(0)
        if not len(numbers):
            return None
        saved, back = saved_stretches(numbers)
        if back:
            self.remarks.append(f"The sample numbers of {name} fall back at row {back + 1}, so the rest was not used.")
        if len(saved) > 1:
            lost = [
                f"{stop / rate_hz:.9g} to {start / rate_hz:.9g} s"
                for stop, start in saved.ravel()[1:-1].reshape(-1, 2)[:5]
            ]
            more = f" and {len(saved) - 6} more times" if len(saved) > 6 else ""
            self.remarks.append(f"The sample numbers of {name} jump: nothing was recorded from {some(lost)}{more}.")
        stamps = self._stamps(path, numbers[:back], rate_hz)
        return SavedStream(rate_hz, saved, name.partition(".")[0], stamps)

    def _array(self, path: Path) -> tuple[np.ndarray, bool]:
        """An array and whether it was left open: after a crash, the header counts fewer rows than the file holds."""
        values: Any = read_npy(path)
        row = values.dtype.itemsize * int(np.prod(values.shape[1:]))
        rows = (path.stat().st_size - values.offset) // max(row, 1)
        if rows <= len(values):
            return np.asarray(values), False
        self.remarks.append(
            f"{path.relative_to(self.folder).as_posix()} was never closed; its {rows} rows were recovered."
        )
        return np.asarray(np.memmap(path, values.dtype, "r", values.offset, (rows, *values.shape[1:]))), True

    def _timed(self, kind: str, entry: dict[str, Any], *names: str) -> tuple[list[np.ndarray], bool]:
        """Times in their stream's own seconds with the arrays that go with them, and whether all were closed."""
        clock, rate = self._numbers(kind, entry), check_rate(entry["sample_rate"], self.path)
        arrays, unclosed = zip(
            *map(self._array, [clock, *(clock.with_name(f"{name}.npy") for name in names)]), strict=True
        )
        lengths = [len(array) for array in arrays]
        if len(set(lengths)) > 1 and not any(unclosed):
            raise damaged(clock.parent, f"its arrays differ in length: {some(lengths)}")
        ticks, *others = (array[: min(lengths)] for array in arrays)
        if not (known := ticks != -1).all():
            self.remarks.append(f"{clock.parent.name}: entries whose time is -1 were left out: {(~known).sum()}.")
        stream = self._stream_of(entry)
        if stream not in self.streams and stream not in self.stamps and (stamps := self._stamps(clock, ticks, rate)):
            self.stamps[stream] = stamps
        return [ticks[known] / rate, *(array[known] for array in others)], not any(unclosed)

    def _events(self, entry: dict[str, Any]) -> Events | None:
        name, folder = entry["folder_name"].strip("/"), self._folder("events", entry)
        if entry.get("type") == "string":
            times_s, texts = self._timed("events", entry, "text")[0]
            return Events(times_s, {"text": np.array([as_label(text) for text in texts], object)})
        if not folder.name.startswith("TTL"):
            return None
        with_words = not self.old and (folder / "full_words.npy").is_file()
        names = ["channel_states" if self.old else "states", *["full_words"] * with_words]
        times_s, states, *words = self._timed("events", entry, *names)[0]
        edges, remarks = ttl.decode(name, times_s, np.abs(states), states > 0, words[0] if words else None)
        self.remarks += remarks
        return edges
