"""Tucker-Davis blocks. The ``.tsq`` index alone holds every spike time, sort code and strobe."""

from pathlib import Path

import numpy as np

from ...choices import Choices
from ...errors import InputError, some
from ...tables.values import natural_key
from ..arrays import damaged, layout, read_records, text_of
from ..contents import Contents, Events, from_trains, rows_by_key, sorting_labels

_RECORD = layout(
    40, kind=(4, "<i4"), store=(8, "S4"), channel=(12, "<u2"), code=(14, "<u2"), time=(16, "<f8"), value=(24, "<f8")
)
_ON, _OFF, _SCALAR, _MARK, _SNIPPET, _KIND_BITS = 0x101, 0x102, 0x201, 0x8801, 0x8201, 0xFF0F
_START, _STOP = b"\x01", b"\x02"
_OUTLIERS = "31"


def find_blocks(folder: Path) -> list[Path]:
    """The index of this block, or of each block in this tank."""
    for pattern in ("[!.]*.[tT][sS][qQ]", "*/[!.]*.[tT][sS][qQ]"):
        if found := list(folder.glob(pattern)):
            return sorted(found, key=lambda path: natural_key(str(path)))
    return []


def read(path: Path, choices: Choices) -> list[Contents]:
    return [_block(index, choices.sort) for index in (find_blocks(path) if path.is_dir() else [path])]


def _block(path: Path, sort: str | None) -> Contents:
    records = read_records(path, _RECORD, 0)
    if len(records) < 3 or records[1]["store"] != _START or records[-1]["store"] != _STOP:
        raise damaged(path, "it is cut short, and lacks the mark that starts or stops a block")
    times_s, kind = records["time"] - records[1]["time"], records["kind"] & _KIND_BITS
    codes, remarks = np.array(records["code"]), []
    sorts = {folder.name: folder for folder in sorted(path.parent.glob("sort/*")) if any(folder.glob("*.SortResult"))}
    if sort and sort not in sorts:
        raise InputError(f"{path.parent} has no offline sort named {sort!r}. It has: {some(sorts)}.")
    if sorts and not sort:
        remarks.append(f"The online sort codes were used. Choose an offline sort with --sort: {some(sorts)}.")

    trains, events = {}, {}
    stores = np.unique(records["store"][kind == _SNIPPET])
    for store in stores:
        rows = np.flatnonzero((kind == _SNIPPET) & (records["store"] == store))
        if sort and (result := sorts[sort] / f"{text_of(store)}.SortResult").is_file():
            codes[rows] = read_records(result, "u1", 1024, len(records) - 2, "sort codes")[rows - 1]
        elif sort:
            remarks.append(f"The sort {sort} does not cover {text_of(store)}, which keeps its online sort codes.")
        keys = records["channel"][rows].astype(int) << 16 | codes[rows]
        prefix = f"{text_of(store)} " if len(stores) > 1 else ""
        for key, among in rows_by_key(keys).items():
            trains[f"{prefix}ch{key >> 16}#{key & 0xFFFF}"] = times_s[rows[among]]
    for kinds, ending in (((_ON, _SCALAR, _MARK), ""), ((_OFF,), " off")):
        strobes = np.flatnonzero(np.isin(kind, kinds) & ~np.isin(records["store"], (_START, _STOP)))
        for store, among in rows_by_key(records["store"][strobes]).items():
            rows = strobes[among]
            events[text_of(store) + ending] = Events(times_s[rows], {"value": records["value"][rows]})
    labels = sorting_labels(trains, noise=_OUTLIERS)
    return from_trains(trains, events=events, unit_labels=labels, spans_s=np.array([[0, times_s[-1]]]), remarks=remarks)
