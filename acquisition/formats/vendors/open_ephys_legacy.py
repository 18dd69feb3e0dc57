"""Open Ephys' older format: ``.spikes`` and ``.events`` files with a text header."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...choices import Choices, NeedsChoices
from ...tables.values import natural_key
from .. import ttl
from ..arrays import check_rate, damaged, layout, read_records
from ..contents import Contents, Events, from_trains, sorting_labels, told_apart
from ..streams import Stream, StreamPart, TimeMap, numbered
from ..truncation import SpikeFile, with_file_ends
from .open_ephys import electrode_trains

ENDINGS = (".spikes", ".events", ".continuous")
_HEADER = 1024
_EVENT = layout(16, sample=(0, "<i8"), kind=(10, "u1"), state=(12, "u1"), line=(13, "u1"))
_BLOCK = layout(2070, sample=(0, "<i8"))
_BLOCK_SAMPLES = 1024
_TTL = 3
_STREAM = "continuous"


def read(folder: Path, choices: Choices) -> list[Contents]:
    """One part for each experiment: the files of the second end in `"_2"`, and its clock starts afresh."""
    for structure in folder.glob("*.openephys"):
        text = structure.read_text(encoding="utf-8", errors="replace")
        listed = re.findall(r'filename="([^"]+\.(?:spikes|events))"', text)
        if absent := [name for name in listed if not (folder / name).is_file()]:
            raise damaged(folder, f"{structure.name} lists {absent[0]}, which is not there")
    files = sorted(
        (p for p in folder.iterdir() if p.suffix in ENDINGS and p.name[0] != "."), key=lambda p: natural_key(p.name)
    )
    later = {p.stem.removeprefix("messages") for p in files if re.fullmatch(r"messages_\d+", p.stem)}
    experiments: dict[str, list[Path]] = {}
    for path in files:
        experiments.setdefault(next((end for end in later if path.stem.endswith(end)), ""), []).append(path)
    parts = [_experiment(experiments[end], choices) for end in sorted(experiments, key=natural_key)]
    streams = numbered([dict(part.streams) for part in parts])
    return [replace(part, streams=found) for part, found in zip(parts, streams, strict=True)]


def _experiment(files: list[Path], choices: Choices) -> Contents:
    spiking, signals = ([path for path in files if path.suffix == ending] for ending in (".spikes", ".continuous"))
    headers = {path: _header(path) for path in spiking + signals}
    rates = {check_rate(header["sampleRate"], path) for path, header in headers.items() if "sampleRate" in header}
    if choices.sample_rate is None and len(rates) != 1:
        raise NeedsChoices(
            f"The files in {files[0].parent} state {len(rates)} sample rates. "
            "Give the rate of the stream with the spikes and events with --sample-rate."
        )
    rate_hz = choices.sample_rate if choices.sample_rate and len(rates) != 1 else rates.pop()
    trains, events, remarks, electrodes = {}, {}, [], []
    names = told_apart(headers[path].get("electrode", path.stem).replace(" ", "") for path in spiking)
    for name, path in zip(names, spiking, strict=True):
        records = _spikes(path)
        times_s = records["sample"] / rate_hz
        trains |= (in_file := electrode_trains(name, times_s, records["unit"]))
        electrodes.append(SpikeFile(path.name, in_file, times_s))
    spans_s, streams = None, {}
    if signals:
        saved = _spans(signals)
        spans_s = saved / rate_hz
        streams[_STREAM] = Stream(rate_hz, (StreamPart(TimeMap.line(rate_hz, spans_s[0, 0]), saved - saved[0, 0]),))
    for path in (path for path in files if path.suffix == ".events"):
        name = re.sub(r"_\d+$", "", path.stem)
        if name == "messages":
            channel = _messages(path, rate_hz)
        else:
            records = read_records(path, _EVENT, _HEADER)
            edges = records[records["kind"] == _TTL]
            name = f"{name}/TTL"
            channel, more = ttl.decode(
                name, edges["sample"] / rate_hz, edges["line"].astype(int) + 1, edges["state"] > 0
            )
            remarks += more
        events[name] = replace(channel, stream=_STREAM)
    contents = from_trains(
        trains, events=events, unit_labels=sorting_labels(trains), spans_s=spans_s, remarks=remarks, streams=streams
    )
    others_s = [channel.times_s for name, channel in events.items() if name != "messages"]
    return with_file_ends(
        contents, electrodes, np.concatenate([np.ravel([] if spans_s is None else spans_s), *others_s])
    )


def _header(path: Path) -> dict[str, str]:
    text = read_records(path, f"S{_HEADER}", 0, 1, "header")[0].decode(errors="replace")
    return dict(re.findall(r"header\.(\w+) = '?([^';\n]*)", text))


def _spikes(path: Path) -> np.ndarray:
    """Each record states its own channels and samples, which fix its size."""
    size = 44
    if path.stat().st_size > _HEADER:
        channels, samples = read_records(path, "<u2", _HEADER + 19, 2, "first spike").tolist()
        size += channels * (2 * samples + 6)
    return read_records(path, layout(size, sample=(1, "<i8"), unit=(23, "<u2")), _HEADER)


def _spans(signals: list[Path]) -> np.ndarray:
    """The stretches of samples that were saved."""
    longest = max(signals, key=lambda path: path.stat().st_size)
    starts = read_records(longest, _BLOCK, _HEADER)["sample"].astype(float)
    if not len(starts):
        raise damaged(longest, "it is cut short after its header")
    breaks = np.flatnonzero(np.diff(starts) > _BLOCK_SAMPLES)
    return np.c_[starts[np.r_[0, breaks + 1]], starts[np.r_[breaks, -1]] + _BLOCK_SAMPLES]


def _messages(path: Path, rate_hz: float) -> Events:
    text = path.read_text(encoding="utf-8", errors="replace").replace("\0", "")
    if not text.endswith("\n"):
        raise damaged(path, "it is cut short in the middle of a line")
    rows = re.findall(r"(?m)^(\d{1,18}),? (?!Software [Tt]ime|Start Time for|Processor: )(.*)$", text)
    texts = np.array([message.strip() for _, message in rows], object)
    return Events(np.array([int(sample) for sample, _ in rows]) / rate_hz, {"text": texts})
