"""The formats that neo reads well, each with its reader named, and checked first for damage that neo lets pass."""

from __future__ import annotations

import logging
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...choices import Choices
from ...errors import optional_import
from .. import neo_objects
from ..arrays import damaged, layout, read_records
from ..contents import Contents, Events, from_trains, sorting_labels, told_apart
from ..truncation import SpikeFile, with_file_ends, with_pauses

_SHORTEST_PAUSE_S = 0.2
_NEV = layout(336, header_bytes=(12, "<u4"), packet_bytes=(16, "<u4"))
_SMR = layout(512, version=(0, "<i2"), channels=(30, "<i2"))
_SMR_CHANNEL = layout(140, last=(10, "<i4"), blocks=(14, "<u2"), extra=(16, "<u2"), kind=(122, "u1"))
_SMR_BLOCK = layout(20, items=(18, "<u2"))
_SMR_ITEM_BYTES = {1: 2, 2: 4, 3: 4, 4: 4, 5: 8, 6: 8, 7: 8, 8: 8, 9: 4}


def read_blackrock(path: Path, choices: Choices) -> list[Contents]:
    header = read_records(path, _NEV, 0, 1, "header")[0]
    if not 12 <= header["packet_bytes"] <= 4096:
        raise damaged(path, f"it gives a packet size of {header['packet_bytes']} bytes")
    if not len(read_records(path, f"V{header['packet_bytes']}", header["header_bytes"])):
        raise damaged(path, "it is cut short after its header")
    from neo.rawio.blackrockrawio import BlackrockRawIO

    reader = BlackrockRawIO(filename=str(path), nsx_to_load=[], nsx_override=str(path.with_name("no signals")))
    parts = _parts(reader, lambda channels: channels["name"].tolist())
    # Without the signal files, a segment's bounds are only its first and last packets.
    *earlier, last = (
        replace(part, spans_s=None, unit_labels=sorting_labels(part.units, noise="255")) for part in parts
    )
    packets_s = np.concatenate([last.spikes.times_s, *(channel.times_s for channel in last.events.values())])
    blocks_s = _signal_blocks_s(path)
    last = with_file_ends(last, [SpikeFile(path.name, last.units, packets_s)], blocks_s[-1:, 1])
    if not earlier and (np.diff(blocks_s.ravel()) >= 0).all():  # the clock ran on through any pause
        paused = blocks_s[1:, 0] - blocks_s[:-1, 1] > _SHORTEST_PAUSE_S
        last = with_pauses(last, blocks_s[:-1, 1][paused], blocks_s[1:, 0][paused])
    return [*earlier, last]


def _signal_blocks_s(path: Path) -> np.ndarray:
    """(block, 2) the spans that the smallest signal file beside a ``.nev`` covers, if one can be read."""
    from neo.rawio.blackrockrawio import BlackrockRawIO

    signals = {number: file for number in range(1, 7) if (file := path.with_suffix(f".ns{number}")).is_file()}
    for number in sorted(signals, key=lambda number: signals[number].stat().st_size):
        with suppress(Exception):  # the spikes do not depend on it
            reader = _parsed(BlackrockRawIO(filename=str(signals[number]), nsx_to_load=number, load_nev=False))
            blocks = range(reader.segment_count(0))
            return np.array([(reader.segment_t_start(0, n), reader.segment_t_stop(0, n)) for n in blocks], float)
    return np.empty((0, 2))


def read_spike2(path: Path, choices: Choices) -> list[Contents]:
    header = read_records(path, _SMR, 0, 1, "header")[0]
    for number, channel in enumerate(read_records(path, _SMR_CHANNEL, 512, header["channels"], "channel headers"), 1):
        if channel["kind"] in _SMR_ITEM_BYTES and channel["blocks"]:
            offset = int(channel["last"]) * (512 if header["version"] == 9 else 1)
            items = int(read_records(path, _SMR_BLOCK, offset, 1, f"channel {number}")[0]["items"])
            size = _SMR_ITEM_BYTES[channel["kind"]] + int(channel["extra"]) * (channel["kind"] in (6, 7, 8))
            read_records(path, "u1", offset + _SMR_BLOCK.itemsize, items * int(size), f"channel {number}")
    from neo.rawio.spike2rawio import Spike2RawIO

    return _parts(Spike2RawIO(filename=str(path), try_signal_grouping=False), _spike2_names)


def read_nix(path: Path, choices: Choices) -> list[Contents]:
    optional_import("nixio", "nix", "Reading NIX files")
    from neo.io.nixio import NixIO

    with NixIO(str(path), mode="ro") as reader:
        return [part for block in reader.read_all_blocks() for part in neo_objects.read(block, choices)]


def _spike2_names(channels: np.ndarray) -> list[str]:
    """A channel's title, with the marker code where the channel has several."""
    places = [name.partition("#") for name in channels["id"].tolist()]
    numbers = [number for number, _, _ in places]
    return [
        f"{title or number}#{code}" if numbers.count(number) > 1 else title or number
        for title, (number, _, code) in zip(channels["name"].tolist(), places, strict=True)
    ]


def _parsed(reader: Any) -> Any:
    """A neo raw reader that has read its header, and keeps quiet."""
    reader.logger = logging.getLogger(__name__)
    reader.logger.disabled = True
    with warnings.catch_warnings(action="ignore"):
        reader.parse_header()
    return reader


def _parts(reader: Any, unit_names: Callable[[np.ndarray], list[str]]) -> list[Contents]:
    """One `Contents` for each segment of a neo raw reader."""
    reader, parts = _parsed(reader), []
    with warnings.catch_warnings(action="ignore"):
        units = told_apart(unit_names(reader.header["spike_channels"]))
        channels = told_apart(name or f"ch{number}" for name, number, _ in reader.header["event_channels"].tolist())
        for segment in range(reader.segment_count(0)):
            trains = {
                unit: reader.rescale_spike_timestamp(reader.get_spike_timestamps(0, segment, index), "float64")
                for index, unit in enumerate(units)
            }
            events = {}
            for index, name in enumerate(channels):
                ticks, _, labels = reader.get_event_timestamps(0, segment, index)
                codes = {"code": labels.astype(object)} if any(labels) else {}
                events[name] = Events(reader.rescale_event_timestamp(ticks, "float64", index), codes)
            spans_s = np.array([[reader.segment_t_start(0, segment), reader.segment_t_stop(0, segment)]], float)
            parts.append(from_trains(trains, events=events, spans_s=spans_s))
    return parts
