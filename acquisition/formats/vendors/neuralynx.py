"""Neuralynx event, tetrode, stereotrode and single-electrode files, on their own clock in microseconds."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from ...choices import Choices
from ..arrays import damaged, layout, read_records, text_of
from ..clocks import reset
from ..contents import Contents, Events, from_trains, sorting_labels, told_apart, trains_by_code
from ..truncation import SpikeFile, with_file_ends, with_pauses

_HEADER = 16384
_SPIKE_BYTES = {".nse": 112, ".nst": 176, ".ntt": 304}
_EVENT = layout(184, time=(6, "<u8"), code=(16, "<u2"), text=(56, "S128"))
_SIGNAL_BYTES = 1044
_STARTS, _STOPS = "Starting Recording", "Stopping Recording"
ENDINGS = (".nev", *_SPIKE_BYTES)


def read(path: Path, choices: Choices) -> list[Contents]:
    """A whole folder, or one file; a spike file comes with the events beside it."""
    folder = path if path.is_dir() else path.parent
    entries = sorted(entry for entry in folder.iterdir() if entry.name[0] != ".")
    files = [entry for entry in entries if entry.suffix.lower() in ENDINGS]
    if path.is_file():
        beside = path.suffix.lower() != ".nev"
        files = [file for file in files if file.name == path.name or (beside and file.suffix.lower() == ".nev")]
    trains, events, spiking = {}, {}, []
    for name, file in zip(told_apart(file.stem for file in files), files, strict=True):
        header = read_records(file, f"S{_HEADER}", 0, 1, "header")[0]
        if not header.startswith(b"########"):
            raise damaged(file, "it does not start with a Neuralynx header")
        if size := _SPIKE_BYTES.get(file.suffix.lower()):
            records = read_records(file, layout(size, time=(0, "<u8"), cell=(12, "<u4")), _HEADER)
            times_s, cells = _seconds(records, file), np.array(records["cell"])
            trains |= (in_file := {f"{name}#{cell}": train for cell, train in trains_by_code(times_s, cells).items()})
            spiking.append(SpikeFile(file.name, in_file, times_s, closed=b"not closed properly" not in header))
        else:
            events[name] = _events(file)
    remarks = [
        f"The events in {name} end without “{_STOPS}”. The file may be cut short, and later trials absent."
        for name, channel in events.items()
        if [text for text in channel.columns["text"] if text in (_STARTS, _STOPS)][-1:] == [_STARTS]
    ]
    contents = from_trains(trains, events=events, unit_labels=sorting_labels(trains), remarks=remarks)
    others_s = [*(channel.times_s for channel in events.values()), *(_bounds_s(e) for e in entries if e not in files)]
    stops_s, starts_s = (
        np.concatenate(
            [np.empty(0), *(channel.times_s[channel.columns["text"] == text] for channel in events.values())]
        )
        for text in (_STOPS, _STARTS)
    )
    return [with_pauses(with_file_ends(contents, spiking, np.concatenate([np.empty(0), *others_s])), stops_s, starts_s)]


def _bounds_s(path: Path) -> np.ndarray:
    """The first and last times in a spike or signal file that was not asked for, and so is never refused."""
    size = (_SPIKE_BYTES | {".ncs": _SIGNAL_BYTES}).get(path.suffix.lower())
    with suppress(OSError):
        if size and (count := (path.stat().st_size - _HEADER) // size) > 0:
            return read_records(path, layout(size, time=(0, "<u8")), _HEADER, count)["time"][[0, -1]] / 1e6
    return np.empty(0)


def _events(path: Path) -> Events:
    """All events, with a view for each TTL port, since the ports' codes mean different things."""
    records = read_records(path, _EVENT, _HEADER)
    texts = np.array([text_of(text) for text in records["text"]], object)
    events = Events(_seconds(records, path), {"code": np.array(records["code"]), "text": texts})
    ports = np.array([found[0] if (found := re.search(r"board \d+ port \d+", text)) else "" for text in texts], str)
    views = {str(port): events[(ports == port) & (records["code"] != 0)] for port in np.unique(ports) if port}
    return Events(events.times_s, events.columns, views=views)


def _seconds(records: np.ndarray, path: Path) -> np.ndarray:
    times_s = records["time"] / 1e6
    if len(back := np.flatnonzero(np.diff(times_s) < -1)):
        raise reset(f"record {back[0] + 2} of {path}", *times_s[back[0] : back[0] + 2])
    return times_s
