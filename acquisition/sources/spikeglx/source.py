"""SpikeGLX as a source of trials. A thread of its own waits on the wire, and the loop takes what it has read."""

import threading
from collections import deque
from collections.abc import Mapping
from contextlib import closing
from math import inf

from ...sites import Site
from ...stimuli import Stimuli
from ..base import Link, steady_time
from ..spec import SpikeGlxSpec
from ..ttl_source import TtlSource
from .commands import Commands, Refused
from .crossings import DEAD_S, Crossings
from .reader import Block, Reader

_ROUND_S = 0.02
_RETRY_S = 0.25
_SILENCE_S = 1.0
_STALL_S = 2.0
_ASK_SAVING_S = 1.0
_NOT_SAVING = "SpikeGLX is not saving, so there will be nothing to sort. Enable recording."


class SpikeGlx(TtlSource):
    """Each AP channel is a unit, such as `imec0/AP12`. Onsets are seconds of the run on the first probe's clock."""

    def __init__(self, spec: SpikeGlxSpec, stimuli: Stimuli) -> None:
        super().__init__(spec, stimuli, 5 * DEAD_S)
        self._spec = spec
        self._news: deque[tuple[float, Reader, Block]] = deque()
        self._reader: Reader | None = None
        self._shift_s, self._lost_until_s, self._loss_count = 0.0, -inf, 0
        self._fault, self._saving = f"Connecting to SpikeGLX at {spec.host}:{spec.port}.", True
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_reading, name="spikeglx", daemon=True)
        self._thread.start()

    def sites(self) -> Mapping[str, Site]:
        return self._reader.sites if self._reader else {}

    def link(self) -> Link:
        heard = self._buffer.spike_count or self._loss_count
        if self._fault or not self._reader or self._polled_s - self._alive_s > _SILENCE_S:
            return Link("lost" if heard else "waiting", self._fault or "SpikeGLX answers, but sends no data.")
        if not self._buffer.hearing:
            zeros = "SpikeGLX's filtered stream is empty, as it is under load. Close some of its windows."
            return Link("lost", zeros) if heard else Link("waiting", "Measuring the noise on SpikeGLX's channels.")
        gaps = f"; gaps in the data: {self._loss_count:,}" * bool(self._loss_count)
        return Link("live", f"SpikeGLX, {self._reader.title}: {self._counts()}{gaps}", _NOT_SAVING * (not self._saving))

    def close(self) -> None:
        self._closing.set()
        self._thread.join()

    def _receive(self) -> None:
        while self._news:
            read_s, reader, block = self._news.popleft()
            if reader is not self._reader:
                self._begin(reader, block.clock_s, read_s)
            self._take(block, read_s)

    def _begin(self, reader: Reader, clock_s: float, read_s: float) -> None:
        """Take up a new connection. If the run was restarted, times carry on from where they were."""
        if self._reader:
            expected_s, shifted_s = self._buffer.clock_s + read_s - self._alive_s, clock_s + self._shift_s
            if shifted_s < self._buffer.clock_s or shifted_s < expected_s - _STALL_S:
                self._shift_s = expected_s - clock_s
            self._lose_data()
        self._reader = reader
        self._forget_clock()
        self._buffer.retire_units()
        self._buffer.enrol(tuple(reader.sites))

    def _take(self, block: Block, read_s: float) -> None:
        buffer, shift_s = self._buffer, self._shift_s
        self._lost_until_s = max(self._lost_until_s, block.lost_until_s + shift_s)
        if self._lost_until_s > buffer.clock_s:
            self._lose_data()
        buffer.add(block.times_s + shift_s, block.units)
        for time_s, line, high, word in block.changes:
            self._change(0, time_s + shift_s, line, high, word)
        if block.clock_s + shift_s > buffer.clock_s:
            buffer.advance(block.clock_s + shift_s)
            self._tie_clock(read_s, caught_up=not block.behind)
            if self._lost_until_s >= buffer.clock_s:
                buffer.interrupt()
        self._find_onsets()

    def _lose_data(self) -> None:
        self._loss_count += self._buffer.hearing
        self._buffer.interrupt()

    def _keep_reading(self) -> None:
        detectors: dict[tuple[str, ...], Crossings] = {}
        place = f"{self._spec.host}:{self._spec.port}"
        while not self._closing.is_set():
            try:
                with closing(Commands(self._spec.host, self._spec.port)) as commands:
                    self._read(commands, Reader(commands, self._spec, detectors))
            except Refused as error:
                self._fault = str(error)
            except OSError:
                self._fault = f"No answer from SpikeGLX at {place}. Turn on its command server, under Options."
            except (ValueError, LookupError, ArithmeticError) as error:
                self._fault = f"The answers from {place} are not SpikeGLX's ({error}). Check the port."
            self._closing.wait(_RETRY_S)

    def _read(self, commands: Commands, reader: Reader) -> None:
        clock_s, moved_s, asked_s, wait_s = -inf, steady_time(), -inf, 0.0
        while not self._closing.wait(wait_s):
            if steady_time() > asked_s + _ASK_SAVING_S:
                self._saving, asked_s = bool(commands.integer("ISSAVING")), steady_time()
            block, now_s = reader.read(), steady_time()
            self._news.append((now_s, reader, block))
            if block.clock_s > clock_s:
                clock_s, moved_s, self._fault = block.clock_s, now_s, ""
            elif now_s > moved_s + _STALL_S:
                raise Refused("SpikeGLX answers, but one of its streams has stopped.")
            wait_s = 0.0 if block.behind else _ROUND_S
