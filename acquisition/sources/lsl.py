"""Lab Streaming Layer as a live source: one stream of spikes and one of markers."""

from __future__ import annotations

import threading
from collections import deque
from dataclasses import dataclass
from math import inf
from types import ModuleType
from typing import Any

import numpy as np

from ..errors import InputError, optional_import, some
from ..stimuli import Stimuli
from ..trials import Span
from .base import Link, steady_time, without_point
from .codes import code_book
from .spec import LslSpec, timing_of
from .streaming import PROBE_MARGIN_S, WiredSource

SPIKES, MARKERS = "Spikes", "Markers"
"""The streams' types."""

_BUFFER = 500_000
_CHUNK = 4096
_TIMEOUT_S = 2.0
_READ_EVERY_S = 0.01
_MOST_SKEW_S = 60.0
_MOST_CHANNELS = 8


def import_pylsl() -> ModuleType:
    """The pylsl package, or a message that says how to get it."""
    try:
        return optional_import("pylsl", "lsl", "Lab Streaming Layer")
    except RuntimeError as error:
        raise InputError("pylsl cannot load the liblsl library. Install liblsl, or a newer pylsl.") from error


@dataclass(frozen=True)
class _Chunk:
    """Samples with their times on this computer's LSL clock. With none, it marks where the stream opens or breaks."""

    samples: list[list[Any]]
    times_s: np.ndarray
    opened_s: float | None = None


_BREAK = _Chunk([], np.empty(0))


class _Reader(threading.Thread):
    """Finds one stream, reads it, and finds it again when it drops. Opening a stream blocks, hence the thread."""

    def __init__(self, lsl: Any, kind: str, name: str) -> None:
        super().__init__(name=f"lsl-{kind}", daemon=True)
        self._lsl, self._kind = lsl, kind
        self.stream = name
        self.chunks: deque[_Chunk] = deque()
        self.problem = self._absent()
        """Why nothing is being read; empty while connected."""
        self.ever_connected = False
        self.stopping = threading.Event()

    def run(self) -> None:
        resolver = self._lsl.ContinuousResolver()
        while not self.stopping.wait(0.05):
            if (info := self._choose(resolver.results())) is None:
                continue
            try:
                self._read(info, resolver)
            except (RuntimeError, UnicodeError):  # pylsl's errors for a lost stream, a timeout and bad text
                self.problem = f"The LSL stream {self.stream or info.name()!r} has stopped answering."
                self.stopping.wait(0.2)
            self.chunks.append(_BREAK)

    def _absent(self) -> str:
        wanted = f"named {self.stream!r}" if self.stream else f"of type {self._kind}"
        return f"No LSL stream {wanted} was found. Start its sender."

    def _choose(self, infos: list[Any]) -> Any | None:
        found = [
            info
            for info in infos
            if (info.name() == self.stream if self.stream else info.type().lower() == self._kind.lower())
        ]
        if not found:
            self.problem = self._absent()
        elif len({(info.name(), info.hostname(), info.source_id()) for info in found}) > 1:
            names = some([f"{info.name()} on {info.hostname()}" for info in found], 4)
            self.problem = f"Several LSL streams could be the {self._kind.lower()}: {names}. Name one in the source."
        elif found[0].nominal_srate() or not 0 < found[0].channel_count() <= _MOST_CHANNELS:
            self.problem = f"The LSL stream {found[0].name()!r} is a signal. Name one with one sample for each event."
        else:
            return max(found, key=lambda info: info.created_at())  # one that has just ended is still listed
        return None

    def _read(self, info: Any, resolver: Any) -> None:
        # With recover=True a sender could vanish and return unnoticed, and its absence would pass for silence.
        inlet = self._lsl.StreamInlet(info, max_buflen=_BUFFER // 100, recover=False)
        try:
            inlet.open_stream(_TIMEOUT_S)
            checked_s = self._lsl.local_clock()
            inlet.time_correction(_TIMEOUT_S)  # the first call is slow, but samples are already being buffered
            self.stream, self.problem, self.ever_connected = info.name(), "", True
            self.chunks.append(_Chunk([], np.empty(0), opened_s=checked_s))
            while not self.stopping.wait(_READ_EVERY_S):
                self._pull(inlet)
                if self._lsl.local_clock() - checked_s > 1:
                    checked_s = self._lsl.local_clock()
                    if all(other.uid() != info.uid() for other in resolver.results()):
                        raise RuntimeError("The stream no longer answers queries.")
        finally:
            inlet.close_stream()

    def _pull(self, inlet: Any) -> None:
        if inlet.samples_available() >= 0.9 * _BUFFER:  # a full buffer drops its oldest samples without a word
            inlet.flush()
            self.chunks.append(_BREAK)
        while True:
            samples, times_s = inlet.pull_chunk(0.0, _CHUNK)
            if not len(times_s):
                return
            self.chunks.append(_Chunk(samples, np.array(times_s) + inlet.time_correction(_TIMEOUT_S)))


class Lsl(WiredSource):
    """Each sample of the spike stream is one spike: the unit, then optionally the electrode.

    A unit's id is `unit` or `electrode/unit`. A sample whose unit is negative only shows that the sender's clock has
    come that far; without those, a trial waits for the first spike after it.
    """

    def __init__(self, spec: LslSpec, stimuli: Stimuli) -> None:
        lsl = import_pylsl()
        epoch_s = steady_time() - lsl.local_clock()
        super().__init__(
            stimuli, timing_of(spec), spec.lead + PROBE_MARGIN_S, 0.1, lsl.local_clock, epoch_s, spec.coded
        )
        self._rows_problem = ""
        self._spec = spec
        self._book: dict[int, str] | None = None
        self._fault = ""
        self._ignored: str | None = None
        self._spikes, self._markers = _Reader(lsl, SPIKES, spec.spikes), _Reader(lsl, MARKERS, spec.markers)
        self._spikes.start()
        self._markers.start()

    def follow(self, stimuli: Stimuli, span_s: Span) -> None:
        super().follow(stimuli, span_s)
        self._book = None

    def distrust_rows(self, problem: str) -> None:
        if self._spec.by == "row":
            raise InputError(problem)
        self._rows_problem = "" if self._spec.by else problem

    def link(self) -> Link:
        if problem := self._spikes.problem or self._markers.problem or self._fault:
            return Link("lost" if self._spikes.ever_connected and self._markers.ever_connected else "waiting", problem)
        detail = f"LSL, {self._spikes.stream} and {self._markers.stream}: {self._counts()}"
        if 2 < (quiet_s := self._polled_s - self._buffer.clock_s) < inf:
            detail += f"; connected, but no spike for {quiet_s:.0f} s"
        if self._ignored is not None:
            detail += f"; markers such as {self._ignored!r:.40} name no stimulus"
        return Link("live", detail)

    def close(self) -> None:
        for reader in (self._spikes, self._markers):
            reader.stopping.set()
        for reader in (self._spikes, self._markers):
            reader.join()

    def _receive(self) -> None:
        for _ in range(len(self._markers.chunks)):
            chunk = self._markers.chunks.popleft()
            for sample, time_s in zip(chunk.samples, chunk.times_s.tolist(), strict=True):
                self._take_marker(sample[0], time_s)
        for _ in range(len(self._spikes.chunks)):
            try:
                self._take_spikes(self._spikes.chunks.popleft())
            except ValueError as error:
                self._fault = f"The LSL stream {self._spikes.stream!r} cannot be used: {error}."
                self._buffer.interrupt()
        self._heard_s = self._now() - 0.1
        if not (self._spikes.problem or self._markers.problem or self._fault):
            self._alive_s = self._now()

    def _take_spikes(self, chunk: _Chunk) -> None:
        if not chunk.samples:
            self._buffer.interrupt()
            if chunk.opened_s is not None:
                self._buffer.resume(chunk.opened_s)
            return
        now_s = self._now()
        if not (chunk.times_s > now_s - _MOST_SKEW_S).all() or not (chunk.times_s < now_s + 1).all():
            raise ValueError("its timestamps are not on the sender's LSL clock; stamp spikes by local_clock()")
        self._fault = ""
        names = [_unit_id(sample) for sample in chunk.samples]
        real = np.array([bool(name) for name in names])
        self._buffer.add(chunk.times_s[real], [name for name in names if name])
        self._buffer.advance(min(float(chunk.times_s.max()), now_s))

    def _take_marker(self, value: Any, time_s: float) -> None:
        text = _text(value)
        if not abs(time_s - self._now()) < _MOST_SKEW_S:
            self._lose(f"The marker {text!r:.40} is not on its sender's LSL clock. Stamp it by local_clock().")
        elif self._spec.edge:
            if text == self._spec.edge:
                self._edge(time_s, time_s)
        elif isinstance(value, str) and text in self.stimuli.positions:
            self._edge(time_s, time_s, text)
        elif isinstance(value, str) or not text.isdecimal():
            self._ignored = text
        elif int(text) and self._rows_problem:
            self._lose(self._rows_problem)
        elif int(text):
            try:
                self._book = self._book or code_book(self.stimuli.ids, self._spec.by)
            except InputError as error:
                self._lose(str(error))
            else:
                self._coded_edge(time_s, time_s, int(text), self._book)


def _text(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()


def _unit_id(sample: list[Any]) -> str:
    """Empty for a sample that only tells the time."""
    unit = without_point(_text(sample[0]))
    if unit.startswith("-") or not unit:
        return ""
    return f"{without_point(_text(sample[1]))}/{unit}" if len(sample) > 1 else unit
