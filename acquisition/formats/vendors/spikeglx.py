"""SpikeGLX runs, raw or through CatGT: the triggers of every stream, put on one clock by the sync wave."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...choices import Choices
from ...errors import InputError, some
from ...tables.reading import read_table
from .. import ttl
from ..arrays import damaged
from ..contents import Contents, Events, touching_joined
from ..parts import chained_events
from ..streams import Stream, StreamPart, Tie, TimeMap, steady_period_s, tie_by_edges
from .spikeglx_edges import Edges, Line, find_edges, sync_edges
from .spikeglx_files import EDGES, StreamFile, meta_of, run_files

_SYNC_BIT = 6
_LEAST_STEP_V = 0.15
"""Between the two levels of an analog trigger."""
_CHATTER_S = 0.002
"""Crossings of an analog threshold that follow each other this soon are one edge."""
_TOGETHER_S, _FASTEST = 0.1, 1e-4
"""Files whose first samples are this close in the run, but for clocks that drift this fast, started at one moment."""


def read(path: Path, choices: Choices) -> list[Contents]:
    """The run that a folder holds. Of a file's run, the events are only that file's."""
    run, chosen = run_files(path), path if path.is_file() and path.suffix != ".meta" else None
    recorders = {name: _Recorder(_files_to_use(files, chosen), choices) for name, files in run.items()}
    if chosen:
        wanted = [StreamFile.read(meta_of(chosen)).stream]
    else:
        wanted = [name for name, recorder in recorders.items() if recorder.kind != "imec"] or list(recorders)
    for name, recorder in recorders.items():
        recorder.read(name in wanted, chosen)
    # The stream of the triggers gives the clock, so that their times are those in CatGT's lists.
    reference = max(recorders.values(), key=lambda found: (len(found.sync_s) > 0, found.name in wanted))
    streams, events, remarks = {}, {}, []
    for name, recorder in recorders.items():
        clock, tie = _by_starts(recorder, reference), None
        if recorder is reference:
            tie = Tie()
        elif tied := tie_by_edges(clock(recorder.sync_s), reference.sync_s):
            clock, tie = clock.then(tied[0]), tied[1]
        streams[name] = replace(recorder.stream(), tie=tie).moved(clock)
        events |= {
            key: replace(chained_events(found), stream=name).moved(clock) for key, found in recorder.events.items()
        }
        remarks += recorder.remarks
    spans_s = touching_joined(np.concatenate([part.spans_s for stream in streams.values() for part in stream.parts]))
    parts = max(len(stream.lengths) for stream in streams.values())
    if choices.part and choices.part > parts:
        raise InputError(f"{path} has {parts} files for each stream, so there is no part {choices.part}.")
    return [
        Contents(
            events=events,
            spans_s=spans_s if np.isfinite(spans_s).all() else None,
            remarks=tuple(remarks),
            parts=1 if choices.part else parts,
            chosen_part=bool(choices.part) and parts > 1,
            streams=streams,
            acquired_at=TimeMap.line(y=reference.origin_s),
        )
    ]


def _by_starts(recorder: _Recorder, reference: _Recorder) -> TimeMap:
    """From one stream's clock to another's, as far as it shows in their files, which SpikeGLX starts together."""
    lead_s = recorder.origin_s - reference.origin_s
    x, y = (np.array([file.start_s - found.origin_s for file in found.files]) for found in (recorder, reference))
    if abs(lead_s) > _TOGETHER_S + _FASTEST * recorder.origin_s:
        return TimeMap.line(y=lead_s)
    if len(x) != len(y) or (np.abs(x - y) > _TOGETHER_S + _FASTEST * x).any():
        return TimeMap.line()
    return TimeMap(x, y)


def _files_to_use(files: list[StreamFile], chosen: Path | None) -> list[StreamFile]:
    """CatGT's file where it can stand for SpikeGLX's own, which it joins."""
    raw, joined = ([file for file in files if file.joined == kind] for kind in (False, True))
    if not (raw and joined):
        return raw or joined[:1]
    if chosen and any(file.path.name == meta_of(chosen).name for file in files):
        return joined[:1] if joined[0].path.name == meta_of(chosen).name else raw
    triggers = [name for name in joined[0].lists() if not name.endswith("_500")]
    whole = joined[0].kind == "imec" or joined[0].data or triggers or not any(file.data for file in raw)
    return joined[:1] if whole else raw


class _Recorder:
    """One stream's files, with times in seconds of its own clock from the start of the first."""

    def __init__(self, files: list[StreamFile], choices: Choices) -> None:
        part, self.offers_sync = choices.part, choices.sync_is_signal
        self.files, self.name, self.kind = files, files[0].stream, files[0].kind
        self.origin_s = files[0].start_s
        self.numbers = [part - 1] if part and 1 < len(files) >= part else list(range(len(files)))
        self.sync_s = np.empty(0)
        self.events: dict[str, list[Events]] = {}
        self.remarks: list[str] = []
        for file, later in pairwise(files):
            if not file.start_s + file.length / file.rate_hz <= later.start_s + 1 / file.rate_hz:
                raise InputError(
                    f"{later.path.name} does not start after {file.path.name} ends, or their lengths are unknown. "
                    "Join the files with CatGT."
                )

    def stream(self) -> Stream:
        first = self.files[0]
        parts = [
            StreamPart(TimeMap.line(file.rate_hz, file.start_s - self.origin_s), np.array([[0, self._sorted(file)]]), n)
            for n, file in enumerate(self.files)
        ]
        return Stream(
            first.rate_hz,
            tuple(parts[number] for number in self.numbers),
            tuple(part.length for part in parts),
            (self.name,),
            neural=self.kind == "imec" or first.meta.get("snsMnMaXaDw", "0").partition(",")[0] != "0",
            channels=first.channels,
            sync_s=self.sync_s,
        )

    def _sorted(self, file: StreamFile) -> float:
        """A probe's data may have been sorted whole and copied only in part."""
        return max(file.length, file.stated_length) if self.kind == "imec" else file.length

    def read(self, triggers: bool, chosen: Path | None) -> None:
        """Find the sync wave and, if `triggers`, all other events."""
        for file in (self.files[number] for number in self.numbers):
            shift_s, lists = file.start_s - self.origin_s, file.lists()
            listed = {name: _listed(path) for name, path in lists.items()}
            sync_s = _take_sync(file, dict(listed) if self.offers_sync else listed)
            events = {f"{self.name}/{name}": channel for name, channel in listed.items()}
            if triggers and chosen and chosen.suffix == ".txt":
                name = next(key for key, path in lists.items() if path.name == chosen.name.replace("bfv_", "bft_"))
                events = {f"{self.name}/{name}": _listed(lists[name])}
            elif file.data and triggers and (chosen or not events) and self.kind != "imec":
                events, sync_s = self._triggers(file, file.data)
            if file.data and not len(sync_s):
                sync_s = self._sync_s(file, file.data)
            if file.data and triggers and self.kind == "imec" and not events and (self.offers_sync or not len(sync_s)):
                events = self._triggers(file, file.data)[0]
            self.sync_s = np.r_[self.sync_s, sync_s + shift_s]
            for name, channel in events.items() if triggers else ():
                self.events.setdefault(name, []).append(channel.shifted(shift_s))

    def _sync_s(self, file: StreamFile, data: Path) -> np.ndarray:
        """The sync wave, without reading more of the data than it takes."""
        if self.kind == "nidq":
            return self._triggers(file, data)[1]
        words, period_s = file.words[-1], _period_s(file)
        if not words:
            return np.empty(0)
        edges = sync_edges(data, file.channels, file.channels - words, _SYNC_BIT, period_s * file.rate_hz)
        steady = np.mean(np.abs(np.diff(edges) / file.rate_hz - period_s) < 0.005) > 0.4 if len(edges) > 2 else False
        return edges / file.rate_hz if steady else np.empty(0)

    def _triggers(self, file: StreamFile, data: Path) -> tuple[dict[str, Events], np.ndarray]:
        """Every line's events, and the sync wave's rising edges."""
        analog, digital, sync = _columns(file)
        stated = file.stated_length
        if file.length < stated:
            self.remarks.append(
                f"{data.name} is cut short at {file.length / file.rate_hz:.6g} of {stated / file.rate_hz:.6g} s, "
                "so later triggers are unknown."
            )
        prefix = {"nidq": "ni", "obx": "ob"}.get(self.kind, "im")
        step = _LEAST_STEP_V * file.number(f"{prefix}MaxInt", 2**15) / (file.number(f"{prefix}AiRangeMax", 5) or 5)
        lines, others = find_edges(data, file.channels, digital, analog, round(step))
        if self.kind != "nidq":  # the last word's other bits are flags
            lines = {
                line: edges for line, edges in lines.items() if line[0] not in digital[-1:] or not sync or line == sync
            }

        def title(line: Line) -> str:
            column, bit = line
            return analog[column] if bit is None else f"bit {16 * digital.index(column) + bit}"

        if others:
            self.remarks.append(f"{data.name}: these carry signals, not triggers: {some([title(n) for n in others])}.")
        rises_s = {line: _pulses_s(edges, file.rate_hz, line[1] is None)[0] for line, edges in lines.items()}
        candidates = [sync] if sync else [line for line, edges in lines.items() if _is_square(edges)]
        wave = next((line for line in candidates if line in lines and _is_sync(file, rises_s[line])), None)
        events, bits, hidden = {}, {}, None if self.offers_sync else wave
        for line, edges in lines.items():
            if line[1] is not None and line != hidden:
                bits[16 * digital.index(line[0]) + line[1]] = edges
            elif line != hidden:
                name, (ups_s, downs_s) = f"{self.name}/{title(line)}", _pulses_s(edges, file.rate_hz, True)
                events[name] = Events(ups_s)
                if _rests_high(edges):
                    events[f"{name} falling"] = Events(downs_s)
        if bits:
            first = np.fromfile(data, "<u2", file.channels)[digital if self.kind == "nidq" else digital[:-1]]
            levels = {
                16 * place + bit: word >> bit & 1 for place, word in enumerate(first.tolist()) for bit in range(16)
            }
            moving = {16 * digital.index(column) + bit for column, bit in (*lines, *others) if bit is not None}
            high = sum(level << bit for bit, level in levels.items() if bit not in moving and bit < 64)
            events[self.name] = _digital(bits, file.rate_hz, high)
        return events, rises_s[wave] if wave else np.empty(0)


def _columns(file: StreamFile) -> tuple[dict[int, str], list[int], Line | None]:
    """The analog inputs with their names, the digital words, and the line that is said to carry the sync wave."""
    words, width = file.words, file.channels
    if file.kind == "imec":
        return {}, [width - words[-1]] if words[-1] else [], (width - words[-1], _SYNC_BIT)
    first, count = (words[0] + words[1], words[2]) if file.kind == "nidq" else (0, words[0])
    names = re.findall(r"\((XA\d+);", file.meta.get("snsChanMap", ""))
    analog = dict(enumerate(names if len(names) == count else [f"XA{n}" for n in range(count)], first))
    digital = list(range(first + count, width))
    if file.kind == "obx":
        return analog, digital, (width - 1, _SYNC_BIT) if words[-1] else None
    if "syncNiChan" not in file.meta:
        return analog, digital, None
    channel = int(file.number("syncNiChan"))
    if file.number("syncNiChanType", 0) == 0:
        return analog, digital, (first + count + channel // 16, channel % 16)
    saved = _saved_channels(file)
    return analog, digital, (saved.index(channel) if channel in saved else -1, None)


def _saved_channels(file: StreamFile) -> list[int]:
    """Which acquired channel each column holds, from a list such as ``0,2:4``."""
    ranges = re.findall(r"(\d{1,4})(?:[:-](\d{1,4}))?", file.meta.get("snsSaveChanSubset", ""))
    return [n for low, high in ranges for n in range(int(low), int(high or low) + 1)] or list(range(file.channels))


def _period_s(file: StreamFile) -> float:
    return max(file.number("syncSourcePeriod", 1), 0.1)


def _is_sync(file: StreamFile, rises_s: np.ndarray) -> bool:
    """A ``.meta`` names a sync input even if none is wired, so the line must keep the wave's time too."""
    period_s = steady_period_s(rises_s)
    return period_s is not None and abs(period_s / _period_s(file) - 1) < 0.005


def _is_square(edges: Edges) -> bool:
    steps = np.diff(edges.samples)
    return len(steps) > 4 and abs(np.median(steps[::2]) / np.median(steps[1::2]) - 1) < 0.05


def _rests_high(edges: Edges) -> bool:
    return bool(not edges.rising[0] and edges.rising[-1])


def _pulses_s(edges: Edges, rate_hz: float, analog: bool) -> tuple[np.ndarray, np.ndarray]:
    """The times of a line's rising and falling edges."""
    times_s = edges.samples / rate_hz
    first = np.diff(times_s, prepend=-np.inf) > _CHATTER_S * analog
    return times_s[first & edges.rising], times_s[first & ~edges.rising]


def _digital(bits: dict[int, Edges], rate_hz: float, high: int) -> Events:
    """The digital lines as one port, with a view for each. SpikeGLX counts them as bits from 0.

    `high` has the bits that are set throughout.
    """
    samples, rising = (np.concatenate(arrays) for arrays in zip(*bits.values(), strict=True))
    order = np.argsort(samples, kind="stable")
    lines = np.repeat(list(bits), [len(edges.samples) for edges in bits.values()])[order] + 1
    port = ttl.decode("", samples[order] / rate_hz, lines, rising[order], high=high)[0]
    views = {f"bit {bit}": port.views[f"line {bit + 1}"] for bit in sorted(bits)}
    views |= {
        f"bit {bit} falling": Events(_pulses_s(e, rate_hz, False)[1]) for bit, e in bits.items() if _rests_high(e)
    }
    views |= {name: view for name, view in port.views.items() if name == "word"}
    return replace(port, columns={"bit": lines - 1, "state": port.columns["state"]}, views=views)


def _listed(path: Path) -> Events:
    """One of CatGT's lists of times. Those of a bit field come with its values, and a return to 0 is no event."""
    times_s = _numbers(path)
    if ".bft_" not in path.name:
        return Events(times_s)
    values = path.with_name(path.name.replace(".bft_", ".bfv_"))
    codes = _numbers(values).astype(int) if values.is_file() else np.empty(0, int)
    if len(codes) != len(times_s):
        raise damaged(path, f"it lists {len(times_s)} times, and {values.name} has {len(codes)} values for them")
    return Events(times_s, {"code": codes})[codes != 0]


def _numbers(path: Path) -> np.ndarray:
    return read_table(path, header=False, numbers=["1"])["1"].to_numpy() if path.stat().st_size else np.empty(0)


def _take_sync(file: StreamFile, listed: dict[str, Events]) -> np.ndarray:
    """Take the list of the sync wave's edges out of CatGT's lists, if it is among them."""
    bit = _SYNC_BIT if file.kind != "nidq" else int(file.number("syncNiChan", -1)) % 16
    named = file.kind != "nidq" or ("syncNiChan" in file.meta and not file.number("syncNiChanType", 0))
    waves = []
    for name, events in listed.items():
        parts = EDGES.fullmatch(f"{name}.txt")
        assert parts
        rising = parts["kind"].lower() in ("xd", "xa", "sy")
        fits = parts["rest"].startswith(f"{bit}_") if named else name.endswith("_500")
        if rising and fits and _is_sync(file, events.times_s):
            waves.append(name)
    return listed.pop(max(waves, key=lambda name: len(listed[name]))).times_s if waves else np.empty(0)
