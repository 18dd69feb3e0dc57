"""Open Ephys' binary format. Continuous data are not needed, beyond their first and last sample numbers."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...choices import Choices
from ...errors import InputError, some
from ...tables.values import as_label, natural_key
from .. import ttl
from ..arrays import check_rate, damaged, read_npy
from ..contents import Contents, Events, from_trains, sorting_labels, told_apart, trains_by_code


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
    return [_Recording(path).contents() for path in recordings]


def electrode_trains(electrode: str, times_s: np.ndarray, clusters: np.ndarray) -> dict[str, np.ndarray]:
    """One electrode's spikes by unit. The unsorted ones go by the electrode's own name."""
    trains = trains_by_code(times_s, clusters)
    return {f"{electrode}#{code}" if code else electrode: train for code, train in trains.items()}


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
        self.streams = self.structure.get("continuous", [])
        self.synchronised = len(self.streams) > 1 and bool(self.structure.get("spikes")) and self._has_timestamps()

    def contents(self) -> Contents:
        if len(self.streams) > 1 and not self.synchronised:
            self.remarks.append("Each stream has its own clock. Take onsets from the stream that holds the spikes.")
        spans = {stream["folder_name"]: self._span(stream) for stream in self.streams}
        trains = {}
        electrodes = self.structure.get("spikes", [])
        names = told_apart(entry.get("name") or entry["channel_name"] for entry in electrodes)
        for name, entry in zip(names, electrodes, strict=True):
            times_s, clusters = self._timed("spikes", entry, "spike_clusters" if self.old else "clusters")
            trains |= electrode_trains(name, times_s, clusters)
        events = {}
        for entry in self.structure.get("events", []):
            if (channel := self._events(entry)) is not None and len(channel):
                span = spans.get(self._stream_of(entry))
                events[entry["folder_name"].strip("/")] = replace(channel, origin_s=span[0] if span else np.nan)
        known = [span for span in spans.values() if span]
        spans_s = np.array([[min(span[0] for span in known), max(span[1] for span in known)]]) if known else None
        if spans_s is not None and (early := sum((times < spans_s[0, 0]).sum() for times in trains.values())):
            self.remarks.append(f"Spikes from before the recording started, at {spans_s[0, 0]:.6g} s: {early}.")
        return from_trains(
            trains, events=events, unit_labels=sorting_labels(trains), spans_s=spans_s, remarks=self.remarks
        )

    def _has_timestamps(self) -> bool:
        """Whether the GUI put every stream on one clock. It writes -1 where it could not."""
        paths = [self._folder("continuous", stream) / "timestamps.npy" for stream in self.streams]
        return not self.old and all(path.is_file() and (read_npy(path)[:1] >= 0).all() for path in paths)

    def _folder(self, kind: str, entry: dict[str, Any]) -> Path:
        return self.folder / kind / (entry.get("folder") or entry["folder_name"]).replace("\\", "/")

    def _stream_of(self, entry: dict[str, Any]) -> str:
        """The folder of the continuous stream whose samples an event channel counts."""
        for same in (
            lambda stream: entry["folder_name"].startswith(stream["folder_name"]),
            lambda stream: stream.get("stream_name") == entry.get("stream_name"),
        ):
            if found := next(filter(same, self.streams), None):
                return found["folder_name"]
        return ""

    def _clock(self, kind: str, entry: dict[str, Any]) -> tuple[Path, float]:
        """The file of times, and how many of its units make a second."""
        if self.synchronised:
            return self._folder(kind, entry) / "timestamps.npy", 1.0
        name = "sample_numbers" if not self.old else "spike_times" if kind == "spikes" else "timestamps"
        return self._folder(kind, entry) / f"{name}.npy", check_rate(entry["sample_rate"], self.path)

    def _span(self, stream: dict[str, Any]) -> tuple[float, float] | None:
        path, rate = self._clock("continuous", stream)
        ticks = self._array(path)[0] if path.is_file() else np.empty(0)
        return (float(ticks[0] / rate), float(ticks[-1] / rate + 1 / stream["sample_rate"])) if len(ticks) else None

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

    def _timed(self, kind: str, entry: dict[str, Any], *names: str) -> list[np.ndarray]:
        """Times in seconds, and the arrays that go with them."""
        clock, rate = self._clock(kind, entry)
        arrays, unclosed = zip(
            *map(self._array, [clock, *(clock.with_name(f"{name}.npy") for name in names)]), strict=True
        )
        lengths = [len(array) for array in arrays]
        if len(set(lengths)) > 1 and not any(unclosed):
            raise damaged(clock.parent, f"its arrays differ in length: {some(lengths)}")
        ticks, *others = (array[: min(lengths)] for array in arrays)
        if not (known := ticks != -1).all():
            self.remarks.append(f"{clock.parent.name}: entries whose time is -1 were left out: {(~known).sum()}.")
        return [ticks[known] / rate, *(array[known] for array in others)]

    def _events(self, entry: dict[str, Any]) -> Events | None:
        name, folder = entry["folder_name"].strip("/"), self._folder("events", entry)
        if entry.get("type") == "string":
            times_s, texts = self._timed("events", entry, "text")
            return Events(times_s, {"text": np.array([as_label(text) for text in texts], object)})
        if not folder.name.startswith("TTL"):
            return None
        with_words = not self.old and (folder / "full_words.npy").is_file()
        names = ["channel_states" if self.old else "states", *["full_words"] * with_words]
        times_s, states, *words = self._timed("events", entry, *names)
        edges, remarks = ttl.decode(name, times_s, np.abs(states), states > 0, *words)
        self.remarks += remarks
        return edges
