"""NeuroExplorer's ``.nex`` and ``.nex5`` files, with every field of their markers."""

from pathlib import Path

import numpy as np

from ...choices import Choices
from ..arrays import check_rate, damaged, layout, read_records, text_of
from ..contents import Contents, Events, from_trains, told_apart

_NEX = (
    layout(544, rate=(264, "<f8"), start=(272, "<i4"), stop=(276, "<i4"), count=(280, "<i4")),
    layout(
        208,
        kind=(0, "<i4"),
        name=(8, "S64"),
        offset=(72, "<u4"),
        count=(76, "<i4"),
        fields=(132, "<i4"),
        width=(136, "<i4"),
    ),
)
_NEX5 = (
    layout(356, rate=(264, "<f8"), start=(272, "<i8"), count=(280, "<i4"), stop=(292, "<i8")),
    layout(
        244,
        kind=(0, "<i4"),
        name=(8, "S64"),
        offset=(72, "<u8"),
        count=(80, "<u8"),
        long=(88, "<i4"),
        numeric=(168, "<i4"),
        fields=(172, "<i4"),
        width=(176, "<i4"),
    ),
)
_NEURON, _EVENT, _INTERVAL, _MARKER = 0, 1, 2, 6


def read(path: Path, choices: Choices) -> list[Contents]:
    newer = read_records(path, "S4", 0, 1, "header")[0] == b"NEX5"
    top, each = _NEX5 if newer else _NEX
    header = read_records(path, top, 0, 1, "header")[0]
    rate_hz = check_rate(header["rate"], path)
    variables = read_records(path, each, top.itemsize, header["count"], "list of variables")
    variables = variables[np.isin(variables["kind"], (_NEURON, _EVENT, _INTERVAL, _MARKER))]
    if variables["count"].sum(dtype=float) > path.stat().st_size:
        raise damaged(path, "it is cut short, and lists more times than it has room for")
    trains, events = {}, {}
    for name, variable in zip(told_apart(map(text_of, variables["name"])), variables, strict=True):
        count, rows = int(variable["count"]), 2 if variable["kind"] == _INTERVAL else 1
        ticks = read_records(
            path, "<i8" if newer and variable["long"] else "<i4", variable["offset"], rows * count, f"variable {name}"
        )
        times_s = ticks / rate_hz
        if variable["kind"] == _NEURON:
            trains[name] = times_s
        elif variable["kind"] == _INTERVAL:
            events[name] = Events(times_s[:count], durations_s=times_s[count:] - times_s[:count])
        elif variable["kind"] == _EVENT:
            events[name] = Events(times_s)
        else:
            kind = "<u4" if newer and variable["numeric"] else f"S{variable['width']}"
            field = np.dtype([("name", "S64"), ("values", kind, (count,))])
            fields = read_records(
                path, field, int(variable["offset"]) + ticks.nbytes, variable["fields"], f"marker {name}"
            )
            events[name] = Events(times_s, {text_of(marker["name"]): _values(marker["values"]) for marker in fields})
    spans_s = np.array([[header["start"], int(header["stop"]) + 1]]) / rate_hz
    last_s = max((times.max() for times in trains.values() if len(times)), default=0)
    # Some writers put the last timestamp here, which does not say how long the recording went on.
    return [from_trains(trains, events=events, spans_s=spans_s if spans_s[0, 1] > last_s + 2 / rate_hz else None)]


def _values(values: np.ndarray) -> np.ndarray:
    return np.array([text_of(value) for value in values], object) if values.dtype.kind == "S" else np.array(values)
