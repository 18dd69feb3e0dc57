"""Plexon's ``.plx`` files."""

from array import array
from pathlib import Path

import numpy as np

from ...choices import Choices
from ..arrays import check_rate, damaged, layout, read_records, text_of
from ..contents import Contents, Events, from_spikes, number_units, rows_by_key, sorting_labels
from ..truncation import with_pauses

_HEADER = layout(
    7504,
    rate=(136, "<i4"),
    channels=(140, ("<i4", 3)),
    last=(192, "<f8"),
    spike_counts=(256, ("<i4", (130, 5))),
    event_counts=(5456, ("<i4", 300)),
)
_CHANNEL_BYTES = (1020, 296, 296)
"""The header of each spike, event and continuous channel."""
_EVENT_CHANNEL = layout(296, name=(0, "S32"), number=(32, "<i4"))
_SPIKE, _EVENT, _SIGNAL = 1, 4, 5
_STROBED, _START, _STOP, _PAUSE, _RESUME = 257, 258, 259, 260, 261


def read(path: Path, choices: Choices) -> list[Contents]:
    header = read_records(path, _HEADER, 0, 1, "header")[0]
    rate_hz = check_rate(header["rate"], path)
    sizes = [int(count) * size for count, size in zip(header["channels"], _CHANNEL_BYTES, strict=True)]
    named = read_records(path, _EVENT_CHANNEL, _HEADER.itemsize + sizes[0], header["channels"][1], "channel headers")
    kind, ticks, channel, code = _blocks(path, _HEADER.itemsize + sum(sizes))
    spiking, marking = kind == _SPIKE, kind == _EVENT
    for what, found, stated in (("spikes", spiking, "spike_counts"), ("events", marking, "event_counts")):
        if found.sum() < header[stated].sum(dtype=np.int64):
            raise damaged(
                path, f"it is cut short, with {found.sum()} of the {header[stated].sum()} {what} in its header"
            )

    units, unit = number_units(channel[spiking] << 8 | code[spiking] & 255, lambda key: f"ch{key >> 8}#{key & 255}")
    names = {int(entry["number"]): text_of(entry["name"]) for entry in named}
    events, marks = {}, np.flatnonzero(marking)
    for number, among in rows_by_key(channel[marks]).items():
        rows = marks[among]
        name = names.get(number) or f"Event{number:03d}"
        events[f"{name} ({number})" if name in events else name] = Events(
            ticks[rows] / rate_hz, {"code": code[rows]} if number == _STROBED else {}
        )
    whole = len(ticks) and ticks.max() <= header["last"] < np.inf
    spans_s = np.array([[0, (header["last"] + 1) / rate_hz]]) if whole else None
    stops_s, starts_s = (
        ticks[marking & np.isin(channel, numbers)] / rate_hz for numbers in ((_STOP, _PAUSE), (_START, _RESUME))
    )
    labels = sorting_labels(units, noise="255")
    contents = from_spikes(units, ticks[spiking] / rate_hz, unit, events=events, unit_labels=labels, spans_s=spans_s)
    return [with_pauses(contents, stops_s, starts_s)]


def _blocks(path: Path, offset: int) -> tuple[np.ndarray, ...]:
    """Each block's kind, time, channel and unit or code. A block is 8 words, then the samples that it counts."""
    data = read_records(path, "<u2", offset)
    words, starts, position, last = data.data, array("q"), 0, len(data) - 8
    while position <= last and words[position] in (_SPIKE, _EVENT, _SIGNAL):
        starts.append(position)
        position += 8 + words[position + 6] * words[position + 7]
    if position <= last:
        raise damaged(path, f"the data block at byte {offset + 2 * position} is of no known kind")
    if position != len(data):
        raise damaged(path, "it is cut short in the middle of a data block")
    places = np.array(starts, np.int64)
    kind, upper, low, high, channel, code = (data[places + word].astype(np.int64) for word in range(6))
    return kind, upper << 32 | high << 16 | low, channel, code
