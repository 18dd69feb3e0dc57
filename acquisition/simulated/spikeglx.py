"""A stand-in for SpikeGLX's command server: two probes and an NI card, each on a clock of its own."""

import socket
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..errors import InputError
from ..sources.codes import code_book, word_of
from ..sources.spec import SpikeGlxSpec
from ..sources.spikeglx.commands import FILTERED, NI, PROBE, StreamId
from ..stimuli import Stimuli
from ..trials import Spikes
from .day import CHANNELS, CLOCKS, PROBES, SimulatedDay, channel_of, position_um, sorted_unit
from .senders import Mark, Sender

_BUFFER_S = 8.0
_PULSE_S = 0.005
_STOPPED_S = 0.3
_NOISE_STEPS = 5.0
_WAVEFORM = (-60, -90, -50, 0, 20)
_NI_WORDS = (0, 0, 1, 2)
_MOST_FAILURES = 5


class SpikeGlxSender(Sender):
    """Answers a reader's questions, and refuses all else. Cell `n` is cluster ``n // 2`` of probe ``n % 2``.

    The probes' filtered streams are noise with the cells' spikes in it. A lost block is zeros.
    """

    def __init__(self, spec: SpikeGlxSpec, stimuli: Sequence[str], channels: int = CHANNELS) -> None:
        self._spec, self._channels = spec, channels
        self._codes = (
            {name: code for code, name in code_book(stimuli, spec.by, spec.codes).items()} if spec.codes else {}
        )
        noise = np.random.default_rng(0).normal(0, _NOISE_STEPS, (4999, channels))
        self._noise = noise.clip(-3.5 * _NOISE_STEPS, None).round().astype("<i2")
        self.spikes: list[Spikes] = []
        """All that were sent."""
        self._recent: deque[tuple[float, float, Spikes, bool]] = deque()
        self._marks: list[Mark] = []
        self._origin_s = self._now_s = 0.0
        self._heard = self._closed = False
        self._lock = threading.Lock()
        self._threads = [threading.Thread(target=self._accept, name="simulated-spikeglx", daemon=True)]
        self._clients: list[socket.socket] = []
        try:
            self._listener = socket.create_server((spec.host, spec.port))
        except OSError as error:
            raise InputError(
                f"Cannot listen on {spec.host}:{spec.port}: {error}. "
                "Close SpikeGLX, or give both commands another address of this computer."
            ) from error
        self._listener.settimeout(0.1)
        self.port: int = self._listener.getsockname()[1]
        self._threads[0].start()

    def send(self, start_s: float, stop_s: float, spikes: Spikes, marks: Sequence[Mark], lose: bool = False) -> None:
        with self._lock:
            self.spikes.append(spikes)
            self._recent.append((start_s, stop_s, spikes, lose))
            while self._recent[0][1] < stop_s - _BUFFER_S:
                self._recent.popleft()
            self._marks = [mark for mark in (*self._marks, *marks) if mark[0] > stop_s - _BUFFER_S - _PULSE_S]
            self._now_s = stop_s

    def restart(self) -> None:
        self._origin_s = self._now_s + _STOPPED_S

    def heard(self) -> bool:
        return self._heard

    def close(self) -> None:
        self._closed = True
        self._threads[0].join()
        self._listener.close()
        for client in self._clients:
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join()

    def day(self, stimuli: Stimuli, presented: Sequence[tuple[str, float]]) -> SimulatedDay:
        """All that was sent, as SpikeGLX would have saved it and a perfect sorter sorted it."""
        times_s, unit = (np.concatenate([getattr(part, name) for part in self.spikes]) for name in ("times_s", "unit"))
        played, onsets_s = zip(*presented, strict=True)
        kept = (times_s > 0.01) & (times_s < onsets_s[-1] + 1.9)
        trains_s = {sorted_unit(cell): times_s[kept & (unit == cell)] for cell in range(unit.max() + 1)}
        return SimulatedDay(stimuli, played, np.array(onsets_s), trains_s)

    def _accept(self) -> None:
        while not self._closed:
            with suppress(TimeoutError):
                self._clients.append(client := self._listener.accept()[0])
                self._threads.append(threading.Thread(target=self._serve, args=(client,), daemon=True))
                self._threads[-1].start()

    def _serve(self, client: socket.socket) -> None:
        failures = 0
        with suppress(OSError), client, client.makefile("rb") as requests:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while failures < _MOST_FAILURES and (request := requests.readline(65_536)):
                try:
                    with self._lock:
                        answer, failures = self._answer(*request.decode().upper().split()) + b"OK\n", 0
                except (ValueError, LookupError, TypeError) as error:
                    answer, failures = f"ERROR {error}\n".encode(), failures + 1
                client.sendall(answer)

    def _answer(self, command: str, *words: str) -> bytes:
        running = self._now_s > self._origin_s + 0.02
        if command in ("ISRUNNING", "ISSAVING"):
            return f"{running:d}\n".encode()
        if not running:
            raise ValueError(f"{command}: Not running.")
        numbers = [int(word) for word in words if "#" not in word]
        match command, *numbers:
            case "GETSTREAMNP", kind:
                text = {NI: 1, PROBE: len(PROBES)}.get(kind, 0)
            case "GETSTREAMSAMPLERATE", kind, index:
                text = f"{CLOCKS[StreamId(kind, index).name].stated_hz:.6f}"
            case "GETSTREAMACQCHANS", kind, _:
                text = " ".join(map(str, _NI_WORDS if kind == NI else (self._channels, 0, 1)))
            case "GETSTREAMSAMPLECOUNT", kind, index:
                text = self._samples(StreamId(kind, index), self._now_s)
            case "GETGEOMMAP", _:
                text = "head_partNumber=simulated\nhead_numShanks=1\nhead_shankPitch=0\nhead_shankWidth=70"
                for channel, place in enumerate(position_um(np.arange(self._channels))):
                    text += "".join(
                        f"\nch{channel}_{key}={value:g}" for key, value in zip("sxzu", (0, *place, 1), strict=True)
                    )
            case "MAPSAMPLE", to_kind, to_index, sample, kind, index:
                text = self._samples(StreamId(to_kind, to_index), self._seconds(StreamId(kind, index), sample))
            case "FETCH", kind, index, first, most, *_:
                channels = sorted({int(word) for word in words[4].split("#") if word})
                samples = self._fetch(StreamId(kind, index), first, most).take(channels, 1)
                self._heard = True
                return f"BINARY_DATA {len(channels)} {len(samples)} uint64({first})\n".encode() + samples.tobytes()
            case _:
                raise ValueError(f"{command}: The simulated SpikeGLX has no such command.")
        return f"{text}\n".encode()

    def _samples(self, stream: StreamId, true_s: np.ndarray | float) -> np.ndarray:
        return CLOCKS[stream.name].samples(true_s - self._origin_s)

    def _seconds(self, stream: StreamId, sample: int) -> float:
        clock = CLOCKS[stream.name]
        return self._origin_s + clock.start_s + sample / clock.true_hz

    def _fetch(self, stream: StreamId, first: int, most: int) -> np.ndarray:
        count = int(np.clip(self._samples(stream, self._now_s) - first, 0, most))
        start_s, stop_s = self._seconds(stream, first), self._seconds(stream, first + count)
        if start_s < self._now_s - _BUFFER_S:
            raise ValueError("FETCH: Too late.")

        def rows(from_s: float, until_s: float) -> slice:
            return slice(*np.clip(self._samples(stream, np.array([from_s, until_s])) - first, 0, count))

        if stream.kind == NI:
            words = np.zeros((count, sum(_NI_WORDS)), "<i2")
            for time_s, stimulus in self._marks:
                word = word_of(self._spec.trigger, self._spec.lines, self._codes.get(stimulus or ""))
                words[rows(time_s, time_s + _PULSE_S), -2:] = np.array([word], "<u4").view("<i2")
            return words
        samples = self._noise.take(np.arange(first, first + count) % len(self._noise), 0)
        blocks = [block for block in self._recent if block[0] < stop_s and block[1] > start_s - 0.001]
        for _, _, spikes, _ in blocks:
            here = spikes.unit % len(PROBES) == stream.number
            row = self._samples(stream, spikes.times_s[here]) - first
            channel = channel_of(spikes.unit[here] // len(PROBES), self._channels)
            for lag, value in enumerate(_WAVEFORM):
                inside = (row + lag >= 0) & (row + lag < count)
                samples[row[inside] + lag, channel[inside]] += value
        for from_s, until_s, _, lost in blocks:
            if lost and stream.kind == FILTERED:
                samples[rows(from_s, until_s)] = 0
        return samples
