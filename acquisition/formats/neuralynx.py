"""Neuralynx event, tetrode, stereotrode and single-electrode files, on their own clock in microseconds."""

import re
from pathlib import Path

import numpy as np

from ..importing.choices import Choices
from ..importing.clocks import reset
from .arrays import damaged, layout, read_records, text_of
from .contents import Contents, Events, from_trains, sorting_labels, told_apart, trains_by_code

_HEADER = 16384
_SPIKE_BYTES = {".nse": 112, ".nst": 176, ".ntt": 304}
_EVENT = layout(184, time=(6, "<u8"), code=(16, "<u2"), text=(56, "S128"))
ENDINGS = (".nev", *_SPIKE_BYTES)


def read(path: Path, choices: Choices) -> list[Contents]:
    """A whole folder, or one file; a spike file comes with the events beside it."""
    folder = path if path.is_dir() else path.parent
    files = sorted(one for one in folder.iterdir() if one.suffix.lower() in ENDINGS and one.name[0] != ".")
    if path.is_file():
        beside = path.suffix.lower() != ".nev"
        files = [one for one in files if one.name == path.name or (beside and one.suffix.lower() == ".nev")]
    trains, events = {}, {}
    for name, file in zip(told_apart(file.stem for file in files), files, strict=True):
        if not read_records(file, f"S{_HEADER}", 0, 1, "header")[0].startswith(b"########"):
            raise damaged(file, "it does not start with a Neuralynx header")
        if size := _SPIKE_BYTES.get(file.suffix.lower()):
            records = read_records(file, layout(size, time=(0, "<u8"), cell=(12, "<u4")), _HEADER)
            by_cell = trains_by_code(_seconds(records, file), np.array(records["cell"]))
            trains |= {f"{name}#{cell}": train for cell, train in by_cell.items()}
        else:
            events[name] = _events(file)
    return [from_trains(trains, events=events, unit_labels=sorting_labels(trains))]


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
