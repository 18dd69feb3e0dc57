"""The files of a SpikeGLX run: how they are named, and what each ``.meta`` says."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...errors import InputError, some
from ...tables.values import natural_key
from ..arrays import check_rate, damaged

NAME = re.compile(r"(?P<run>.+?)(?:_t(?P<file>\d+|cat))?\.(?P<stream>nidq|obx\d*|imec\d*)(?:\.obx|\.ap)?\.(?P<end>.+)")
"""Such as ``day_g0_t0.imec1.ap.bin``."""
EDGES = re.compile(r"(?i)(?P<kind>xi?[da]|i?X[DA]|i?SY|bft)_(?P<word>-?\d+)_(?P<rest>[\d._]+)\.txt")
"""How the name of one of CatGT's lists of times ends, such as ``xd_0_1_0.txt``."""
_RATES = {"nidq": "niSampRate", "obx": "obSampRate", "imec": "imSampRate"}
_WORDS = {"nidq": "snsMnMaXaDw", "obx": "snsXaDwSy", "imec": "snsApLfSy"}


@dataclass(frozen=True, eq=False)
class StreamFile:
    """One ``.meta``, with the ``.bin`` and CatGT's lists that may lie beside it."""

    path: Path
    stream: str
    joined: bool
    """CatGT wrote it, from one or more of SpikeGLX's own files."""
    meta: dict[str, str]

    @classmethod
    def read(cls, path: Path) -> StreamFile:
        name = NAME.fullmatch(path.name)
        assert name
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            meta = {key: value.strip() for key, value in re.findall(r"(?m)^~?(\w+)=(.*)", file.read(2**20))}
        return cls(path, name["stream"], name["file"] == "cat", meta)

    def number(self, key: str, default: float | None = None) -> float:
        try:
            number = float(self.meta[key] if default is None else self.meta.get(key) or default)
        except (KeyError, ValueError):
            number = np.nan
        if not np.isfinite(number):
            raise damaged(self.path, f"it gives no number for {key}, and may be cut short")
        return number

    @property
    def kind(self) -> str:
        return self.stream.rstrip("0123456789")

    @property
    def rate_hz(self) -> float:
        return check_rate(self.number(_RATES[self.kind]), self.path)

    @property
    def start_s(self) -> float:
        """When the file starts, from the start of the run."""
        return self.number("firstSample", 0) / self.rate_hz

    @property
    def channels(self) -> int:
        if not 1 <= (count := self.number("nSavedChans")) <= 2**14:
            raise damaged(self.path, f"it gives {count:g} channels")
        return int(count)

    @property
    def words(self) -> list[int]:
        """How many saved channels are of each kind: MN, MA, XA, XD; or XA, XD, SY; or AP, LF, SY."""
        counts = self.meta.get(_WORDS[self.kind], "").replace(" ", "").split(",")
        whole = len(counts) == 3 + (self.kind == "nidq") and all(map(str.isdecimal, counts))
        if not whole or sum(map(int, counts)) != self.channels:
            raise damaged(self.path, f"its {_WORDS[self.kind]} does not add up to its {self.channels} saved channels")
        return [int(count) for count in counts]

    @property
    def data(self) -> Path | None:
        return path if (path := self.path.with_suffix(".bin")).is_file() else None

    @property
    def length(self) -> float:
        """The time points in the ``.bin``, or those that the ``.meta`` states if it is absent, or infinity."""
        return self.data.stat().st_size // (2 * self.channels) if self.data else self.stated_length or np.inf

    @property
    def stated_length(self) -> float:
        size, length_s = self.number("fileSizeBytes", 0), self.number("fileTimeSecs", 0)
        return size // (2 * self.channels) or round(length_s * self.rate_hz)

    def lists(self) -> dict[str, Path]:
        """CatGT's lists of times, by the end of their names."""
        stem = self.path.stem + "."
        found = {p.name.removeprefix(stem): p for p in self.path.parent.iterdir() if p.name.startswith(stem)}
        return {end.removesuffix(".txt"): found[end] for end in sorted(found, key=natural_key) if EDGES.fullmatch(end)}


def is_stream_file(path: Path) -> bool:
    """Whether a file is a stream's data or description, or one of CatGT's lists with its ``.meta`` beside it."""
    name = NAME.fullmatch(path.name)
    if not name or name["end"] in ("bin", "meta"):
        return bool(name)
    listed = EDGES.fullmatch(name["end"].replace("bfv_", "bft_"))
    return bool(listed) and meta_of(path).is_file()


def meta_of(path: Path) -> Path:
    name = NAME.fullmatch(path.name)
    assert name
    return path.with_name(path.name.removesuffix(name["end"]) + "meta")


def find_metas(folder: Path, depth: int = 2) -> list[Path]:
    """The descriptions of the probes' spike bands and of the triggers' streams, in a folder or a little below it."""
    found = [path for down in range(depth + 1) for path in folder.glob("*/" * down + "[!.]*.meta")]
    named = [path for path in found if (name := NAME.fullmatch(path.name)) and name["end"] == "meta"]
    return sorted(named, key=lambda path: natural_key(path.name))


def run_folder(path: Path) -> Path:
    """The folder of the run that a file or a probe's folder belongs to."""
    folder = path.absolute() if path.is_dir() else path.absolute().parent
    return folder.parent if re.search(r"_imec\d+$", folder.name) else folder


def run_files(path: Path) -> dict[str, list[StreamFile]]:
    """Each stream's files in the run that a folder holds or a file belongs to, with CatGT's last."""
    runs: dict[str, list[Path]] = {}
    for meta in find_metas(run_folder(path)):
        runs.setdefault(run_of(meta), []).append(meta)
    if path.is_file():
        if not meta_of(path).is_file():
            raise InputError(f"{path} has no {meta_of(path).name} beside it, which gives its rate. Copy that too.")
        runs = {run_of(path): runs[run_of(path)]}
    if len(runs) > 1:
        raise InputError(f"{path} holds several SpikeGLX runs: {some(runs)}. Open the folder or a .meta file of one.")
    streams: dict[str, dict[str, StreamFile]] = {}
    for meta in next(iter(runs.values())):
        file = StreamFile.read(meta)
        streams.setdefault(file.stream, {}).setdefault(meta.name, file)
    return {name: sorted(files.values(), key=lambda file: file.joined) for name, files in streams.items()}


def calibrated_rate_hz(folder: Path, raw_path: str) -> float | None:
    """The rate of the probe that a sorting in or just below its folder came from, if only one fits."""
    raw = NAME.fullmatch(re.split(r"[/\\]", raw_path.strip("[]'\" "))[-1])
    for place in (folder.absolute(), *folder.absolute().parents[:2]):
        files = [StreamFile.read(path) for path in find_metas(place, 0) if ".imec" in path.name]
        if raw:
            files = [file for file in files if (run_of(file.path), file.stream) == (raw["run"], raw["stream"])]
        if files:
            rates_hz = {file.rate_hz for file in files}
            return rates_hz.pop() if len(rates_hz) == 1 else None
    return None


def run_of(path: Path) -> str:
    """The name of the run that a file belongs to, such as ``day_g0``."""
    name = NAME.fullmatch(path.name)
    assert name
    return name["run"]
