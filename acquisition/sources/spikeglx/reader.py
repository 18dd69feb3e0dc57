"""One connection's reading of SpikeGLX: crossings and digital lines, all on the first probe's clock."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import inf

import numpy as np

from ...sites import Site
from ..spec import SpikeGlxSpec
from .commands import FILTERED, NI, ONEBOX, PROBE, Commands, Refused, StreamId
from .crossings import Crossings

_MOST_S = 0.25
"""Of one stream in one request."""
_TIE_S = 0.5
"""How often a stream's clock is tied to the first probe's. At 100 ppm they part by 0.05 ms in that time."""
_MOST_JUMP_S, _MOST_SKIPPED_S = 0.005, 60
"""By which a tie may move a clock, and a block come late. Beyond either, the reading begins again."""
_MOST_APART_S = 5.0
_MOST_STREAMS = 64
_WORD_BITS, _ONEBOX_BITS = 16, 12
_MOST_CHANNELS = 10_000
_MOST_CHANGES = 2000


@dataclass
class Block:
    """What happened since the last block. Times are seconds on the first probe's clock."""

    clock_s: float = -inf
    """Every stream has been read this far."""
    lost_until_s: float = -inf
    """Something before this time, and since the last block, cannot be used."""
    times_s: np.ndarray = field(default_factory=lambda: np.empty(0))
    units: list[str] = field(default_factory=list)
    changes: list[tuple[float, int, bool, int]] = field(default_factory=list)
    """Of the digital lines, as `TtlDecoder.event` takes them."""
    behind: bool = False
    """More is waiting to be read."""


class _Cursor:
    """How far one stream has been read, and what its sample numbers are on the main stream."""

    def __init__(self, commands: Commands, stream: StreamId, channels: Sequence[int], main: "_Cursor | None") -> None:
        self._commands, self.stream, self._channels, self._main = commands, stream, channels, main or self
        self.rate_hz = float(commands.ask("GETSTREAMSAMPLERATE", *stream)[0])
        if not 1000 <= self.rate_hz <= 1e6:
            raise ValueError(f"the sample rate of {stream.name} is {self.rate_hz:g} Hz")
        self.next = max(commands.integer("GETSTREAMSAMPLECOUNT", *stream) - 1, 0)
        self._tie = (0, 0) if main is None else self._tied()
        if not abs(apart_s := self.seconds(self.next) - self._main.seconds(self._main.next)) < _MOST_APART_S:
            raise Refused(f"{stream.name} is {apart_s:.3g} s from the first probe's clock. Check SpikeGLX's sync.")

    def seconds(self, sample: np.ndarray | int) -> np.ndarray:
        return np.asarray((sample - self._tie[0]) / self.rate_hz + self._tie[1] / self._main.rate_hz)

    def read(self, block: Block) -> tuple[int, np.ndarray]:
        if self is not self._main and self.next - self._tie[0] > _TIE_S * self.rate_hz:
            before_s, self._tie = self.seconds(self.next), self._tied()
            if not abs(jump_s := self.seconds(self.next) - before_s) < _MOST_JUMP_S:
                raise Refused(f"The clock of {self.stream.name} jumped by {jump_s:.3g} s. Check SpikeGLX's sync.")
        most = round(_MOST_S * self.rate_hz)
        stream = self.stream._replace(kind=FILTERED) if self.stream.kind == PROBE else self.stream
        first, samples = self._commands.fetch(stream, self.next, most, self._channels)
        if len(samples):
            if not 0 <= first - self.next <= _MOST_SKIPPED_S * self.rate_hz:
                raise Refused(f"The sample numbers of {self.stream.name} jumped, as when a run is restarted.")
            if first != self.next:
                block.lost_until_s = max(block.lost_until_s, float(self.seconds(first)))
            self.next = first + len(samples)
        block.behind |= len(samples) == most
        return first, samples

    def _tied(self) -> tuple[int, int]:
        sample = max(self.next - 1, 0)
        return sample, self._commands.integer("MAPSAMPLE", *self._main.stream, sample, *self.stream)


class Reader:
    """Begins at the present. `detectors` keeps each probe's thresholds from one connection to the next."""

    def __init__(self, commands: Commands, spec: SpikeGlxSpec, detectors: dict[tuple[str, ...], Crossings]) -> None:
        if not commands.integer("ISRUNNING"):
            raise Refused("SpikeGLX answers, but no run is under way. Start one.")
        self.sites: dict[str, Site] = {}
        self._probes: list[tuple[_Cursor, tuple[str, ...], Crossings]] = []
        count = commands.integer("GETSTREAMNP", PROBE)
        for index in spec.probes or range(max(count, 1)):
            if index >= count:
                raise Refused(f"SpikeGLX's run has no probe imec{index}. It has {count}, counted from 0.")
            sites = _sites(commands, stream := StreamId(PROBE, index), spec.channels)
            channels, units = [site.peak_channel or 0 for site in sites.values()], tuple(sites)
            cursor = _Cursor(commands, stream, channels, self._probes[0][0] if self._probes else None)
            detector = detectors.setdefault(units, Crossings(len(units), cursor.rate_hz, spec.threshold))
            detector.restart(cursor.rate_hz)
            self._probes.append((cursor, units, detector))
            self.sites |= sites
        stream, words = _digital_words(commands, spec)
        self._triggers = _Cursor(commands, stream, words, self._probes[0][0])
        self._lines = [line for line in (spec.trigger, *(spec.lines or ())) if line]
        self._word: int | None = None
        self._cursors = [self._triggers, *(cursor for cursor, _, _ in self._probes)]
        self._begun_s = max(float(cursor.seconds(cursor.next)) for cursor in self._cursors)
        self.title = f"{', '.join(cursor.stream.name for cursor in self._cursors[1:])} with {stream.name}"

    def read(self) -> Block:
        block = Block(lost_until_s=self._begun_s)
        self._read_lines(block)
        for cursor, units, detector in self._probes:
            try:
                first, samples = cursor.read(block)
            except Refused as error:
                advice = "" if "too late" in str(error).lower() else " Are filtered streams on, in its IM Setup tab?"
                raise Refused(f"{error}{advice}") from error
            if not len(samples):
                continue
            if (found := detector.find(first, samples)) is None:
                block.lost_until_s = max(block.lost_until_s, float(cursor.seconds(cursor.next)))
            else:
                block.times_s = np.concatenate([block.times_s, cursor.seconds(found[0])])
                block.units += [units[column] for column in found[1].tolist()]
        return replace(block, clock_s=min(float(cursor.seconds(cursor.next)) for cursor in self._cursors))

    def _read_lines(self, block: Block) -> None:
        first, samples = self._triggers.read(block)
        if not len(samples):
            return
        words = samples.view("<u2") @ (1 << _WORD_BITS * np.arange(samples.shape[1]))
        changed = words ^ np.concatenate([words[:1] if self._word is None else [self._word], words[:-1]])
        self._word, rows = int(words[-1]), np.flatnonzero(changed)
        if len(rows) > _MOST_CHANGES:  # some other line carries a fast signal
            rows = np.flatnonzero(changed & sum(1 << line - 1 for line in self._lines))
        for row, time_s in zip(rows.tolist(), self._triggers.seconds(first + rows).tolist(), strict=True):
            word, bits = int(words[row]), int(changed[row])
            block.changes += [
                (time_s, bit + 1, bool(word >> bit & 1), word) for bit in range(bits.bit_length()) if bits >> bit & 1
            ]


def _sites(commands: Commands, probe: StreamId, wanted: Sequence[int] | None) -> dict[str, Site]:
    """The chosen AP channels, or else those in use, by their units' ids."""
    count = min(commands.integers("GETSTREAMACQCHANS", *probe)[0], _MOST_CHANNELS)
    if wanted and wanted[-1] >= count:
        raise Refused(f"{probe.name} has no AP channel {wanted[-1]}. It has {count}, counted from 0.")
    try:
        pairs = [line.partition("=") for line in commands.ask("GETGEOMMAP", probe.number)]
    except Refused:  # an older SpikeGLX
        pairs = []
    geometry = {key.strip(): float(value) for key, _, value in pairs if key.startswith(("ch", "head_shankPitch"))}
    geometry = {key: value for key, value in geometry.items() if abs(value) < 1e6}
    sites = {}
    for channel in wanted or range(count):
        shank, x_um, y_um, used = (geometry.get(f"ch{channel}_{key}") for key in "sxzu")
        if wanted or used != 0:
            x_um = None if x_um is None else x_um + (shank or 0) * geometry.get("head_shankPitch", 0)
            sites[f"{probe.name}/AP{channel}"] = Site(probe.name, channel, x_um, y_um)
    return sites


def _digital_words(commands: Commands, spec: SpikeGlxSpec) -> tuple[StreamId, range]:
    """The stream with the triggers, and those of its channels that hold the lines."""
    had = {kind: min(commands.integer("GETSTREAMNP", kind), _MOST_STREAMS) for kind in (NI, ONEBOX)}
    streams = [StreamId(kind, index) for kind, count in had.items() for index in range(count)]
    stream = next((stream for stream in streams if spec.triggers in (None, stream.name)), None)
    if stream is None:
        raise Refused(f"SpikeGLX's run has no {spec.triggers or 'NI or OneBox'} stream for the triggers. Enable it.")
    counts = commands.integers("GETSTREAMACQCHANS", *stream)
    digital = 3 if stream.kind == NI else 1
    highest = max(spec.trigger or 0, *(spec.lines or (0,))) - 1
    if stream.kind == ONEBOX and highest >= _ONEBOX_BITS:
        raise Refused(f"A OneBox has no digital bit {highest}. Choose bits from 0 to {_ONEBOX_BITS - 1}.")
    if highest >= _WORD_BITS * counts[digital]:
        raise Refused(f"{stream.name} does not acquire the digital bit {highest}. Add it in SpikeGLX's set-up.")
    return stream, range(first := sum(counts[:digital]), first + highest // _WORD_BITS + 1)
