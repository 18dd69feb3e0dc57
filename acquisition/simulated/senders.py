"""The sending ends of the wires, with which a rehearsal stands in for the acquisition software."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
import zmq

from ..errors import InputError
from ..sources.codes import code_book, word_of
from ..sources.lsl import MARKERS, SPIKES, import_pylsl
from ..sources.open_ephys import DATA, DEFERRED_SAMPLES, EVENT, TTL, TTL_TYPE
from ..sources.spec import LslSpec, OpenEphysSpec
from ..trials import Spikes

RATE_HZ = 30_000
STREAM = "simulated"
_PULSE = 150
_WAVEFORM = (-90 * np.sinc(np.arange(-8, 32) / 4)).astype("<f4")

Mark = tuple[float, str | None]
"""An onset's time, and its stimulus where the wire is to carry that."""


class Sender(ABC):
    """Takes consecutive blocks of time. Times are seconds since the sender was made."""

    @abstractmethod
    def send(self, start_s: float, stop_s: float, spikes: Spikes, marks: Sequence[Mark], lose: bool = False) -> None:
        """Send one block. With `lose`, it goes missing in the way that this wire loses things."""

    @abstractmethod
    def restart(self) -> None:
        """Stop and start the acquisition."""

    @abstractmethod
    def heard(self) -> bool:
        """Whether anyone is listening."""

    @abstractmethod
    def close(self) -> None:
        """Release the wire."""


class OpenEphysFrames:
    """The messages that the ZMQ Interface 1.0 publishes, for one electrode for each unit and one channel of data."""

    def __init__(self, spec: OpenEphysSpec, stimuli: Sequence[str], units: Sequence[str]) -> None:
        self._spec, self._units = spec, units
        book = code_book(stimuli, spec.by, spec.codes) if spec.codes else {}
        self._codes = {stimulus: code for code, stimulus in book.items()}
        self.restart()

    def restart(self) -> None:
        """Begin a new acquisition, whose samples and messages count from the start again."""
        self._origin_s: float | None = None
        self._number = self._word = 0
        self._spikes: list[tuple[int, int]] = []
        self._words: list[tuple[int, int]] = []

    def block(self, start_s: float, stop_s: float, spikes: Spikes, marks: Sequence[Mark]) -> list[list[bytes]]:
        """TTL events, then spikes electrode by electrode, then the data."""
        origin_s = self._origin_s = start_s if self._origin_s is None else self._origin_s

        def sample(time_s: float) -> int:
            return round((time_s - origin_s) * RATE_HZ)

        first, last = sample(start_s), sample(stop_s)
        for time_s, stimulus in marks:
            word = word_of(self._spec.trigger, self._spec.lines, self._codes.get(stimulus or ""))
            self._words += [(sample(time_s), word), (sample(time_s) + _PULSE, 0)]
        self._spikes += zip(spikes.unit.tolist(), map(sample, spikes.times_s.tolist()), strict=True)
        messages = [event for at, word in sorted(self._words) if at < last for event in self._change(at, word)]
        messages += [self._spike(unit, at) for unit, at in sorted(self._spikes) if at < last - DEFERRED_SAMPLES]
        self._words = [change for change in self._words if change[0] >= last]
        self._spikes = [spike for spike in self._spikes if spike[1] >= last - DEFERRED_SAMPLES]
        content = {"channel_num": 0, "channel_name": "CH1", "num_samples": last - first, "sample_num": first}
        data = self._message(DATA, "data", content | {"sample_rate": float(RATE_HZ)}, bytes(4 * (last - first)))
        return [*messages, data]

    def _change(self, sample: int, word: int) -> list[list[bytes]]:
        """One event for each bit that changes, each with the word so far."""
        events = []
        for line in range((self._word | word).bit_length()):
            if (self._word ^ word) >> line & 1:
                self._word ^= 1 << line
                content = {"source_node": self._spec.node or 100, "type": TTL_TYPE, "sample_num": sample}
                events.append(self._message(EVENT, "event", content, TTL.pack(line, word >> line & 1, self._word)))
        return events

    def _spike(self, unit: int, sample: int) -> list[bytes]:
        content = {"source_node": 104, "electrode": self._units[unit], "sample_num": sample, "num_channels": 1}
        content |= {"num_samples": len(_WAVEFORM), "sorted_id": unit + 1, "threshold": [-50]}
        return self._message(EVENT, "spike", content, _WAVEFORM.tobytes())

    def _message(self, envelope: bytes, kind: str, content: dict[str, Any], payload: bytes) -> list[bytes]:
        self._number += 1
        details = {"stream": STREAM} | content
        body = {"spike": details} if kind == "spike" else {"data_size": len(payload), "content": details}
        header = {"message_num": self._number, "type": kind, "timestamp": time.time_ns() // 1_000_000} | body
        return [envelope, json.dumps(header).encode(), payload]


class OpenEphysSender(Sender):
    """Publishes on the source's address, and answers heartbeats on the next port."""

    def __init__(self, spec: OpenEphysSpec, stimuli: Sequence[str], units: Sequence[str]) -> None:
        self._frames = OpenEphysFrames(spec, stimuli, units)
        self._heard = False
        self._context = zmq.Context()
        self._data, self._heart = self._context.socket(zmq.PUB), self._context.socket(zmq.REP)
        self._heart.maxmsgsize = 4096
        host = "127.0.0.1" if spec.host == "localhost" else spec.host
        try:
            self._data.bind(f"tcp://{host}:{spec.port}")
            self._heart.bind(f"tcp://{host}:{spec.port + 1}")
        except zmq.ZMQError as error:
            self.close()
            raise InputError(
                f"Cannot publish on {host}, ports {spec.port} and {spec.port + 1}: {error}. "
                "Close Open Ephys, or give both commands another address of this computer."
            ) from error

    def send(self, start_s: float, stop_s: float, spikes: Spikes, marks: Sequence[Mark], lose: bool = False) -> None:
        messages = self._frames.block(start_s, stop_s, spikes, marks)
        for frames in () if lose else messages:
            self._data.send_multipart(frames)
        while self._heart.poll(0):
            try:
                json.loads(self._heart.recv_multipart()[0])
            except (ValueError, RecursionError):
                self._heart.send(b"JSON message could not be read")
            else:
                self._heart.send(b"heartbeat received")
                self._heard = True

    def restart(self) -> None:
        self._frames.restart()

    def heard(self) -> bool:
        return self._heard

    def close(self) -> None:
        self._context.destroy(linger=200)


class LslSender(Sender):
    """A stream of (unit, electrode) samples with the time at the end of each block, and one of markers."""

    def __init__(self, spec: LslSpec) -> None:
        self._lsl, self._spec = import_pylsl(), spec
        self._origin_s = self._lsl.local_clock()
        self._markers: Any = self._outlet(spec.markers, MARKERS, 1, "string")
        self.restart()

    def send(self, start_s: float, stop_s: float, spikes: Spikes, marks: Sequence[Mark], lose: bool = False) -> None:
        for time_s, stimulus in marks:
            self._markers.push_sample([stimulus or self._spec.edge], self._origin_s + time_s)
        if lose:
            self.restart()
            return
        for unit, time_s in [*zip(spikes.unit.tolist(), spikes.times_s.tolist(), strict=True), (-2, stop_s)]:
            self._spikes.push_sample([unit + 1, 1], self._origin_s + time_s, unit < 0)

    def restart(self) -> None:
        self._spikes: Any = None
        self._spikes = self._outlet(self._spec.spikes, SPIKES, 2, "int32")

    def heard(self) -> bool:
        return self._spikes.have_consumers() and self._markers.have_consumers()

    def close(self) -> None:
        self._spikes = self._markers = None

    def _outlet(self, name: str, kind: str, channels: int, numbers: str) -> Any:
        info = self._lsl.StreamInfo(name or f"{STREAM}-{kind.lower()}", kind, channels, 0, numbers, "isoresponse")
        return self._lsl.StreamOutlet(info)
