"""Open Ephys as a live source, through its ZMQ Interface plugin (version 0.3 or later)."""

import json
import struct
import uuid
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import perf_counter
from typing import Any

import numpy as np
import zmq

from ..errors import InputError
from ..stimuli import Stimuli
from .base import Link, Play, steady_time
from .open_ephys_http import OpenEphysHttp
from .spec import OpenEphysSpec
from .streaming import GIVE_UP_S
from .ttl_source import TtlSource

DATA, EVENT = b"DATA\0", b"EVENT\0"
TTL_TYPE = 3
TTL = struct.Struct("<BBQ")
"""A TTL event's payload: the line from 0, its state, and the word."""
DEFERRED_SAMPLES = 100
"""The spike detector leaves this many samples at the end of a block for the next."""

_HEARTBEAT_S = 2.0
_ANSWER_S = 5.0
_SILENCE_S = 1.0
_POLL_BUDGET_S = 0.02
_QUEUE = 100_000
_MOST_BYTES = 16_000_000
_MOST_PER_BLOCK = 200_000
_MOST_HEADER_BYTES = 65_536


class OpenEphys(TtlSource):
    """Subscribes to everything, since only then does a gap in the messages' numbers prove a loss.

    A unit's id is `stream/electrode/sorted id`. Onsets are seconds from the start of acquisition, and after a restart
    they carry on from where they were.
    """

    def __init__(self, spec: OpenEphysSpec, stimuli: Stimuli, now: Callable[[], float] = steady_time) -> None:
        super().__init__(spec, stimuli, 0.01, now)
        self._spec = spec
        self._number: int | None = None
        self._stream: tuple[str, float] | None = None
        self._block: int | None = None
        """The first sample of the last block; None until the clock of this acquisition is known."""
        self._next_sample = 0
        self._shift_s = 0.0
        self._spike_samples: list[int] = []
        self._spike_units: list[str] = []
        self._ttls: list[tuple[int, int, int, int, int]] = []
        self._loss_count = self._restart_count = 0
        self._fault = ""
        self._answered_s = self._beat_s = self._message_s = self._polled_clock_s = -inf
        self._beat = json.dumps({"application": "isoresponse", "uuid": str(uuid.uuid4()), "type": "heartbeat"}).encode()
        self._context = zmq.Context()
        self._http = OpenEphysHttp(spec.host, spec.http) if spec.http else None
        try:
            self._connect()
        except zmq.ZMQError as error:
            self.close()
            raise InputError(f"Cannot use the address {spec.host}:{spec.port}: {error}. Check it.") from error

    def played(self, play: Play) -> Play:
        if self._http:  # plugins take messages that begin with their own names as commands
            self._http.write(f"isoresponse id={play.key.id} stimulus={play.stimulus}")
        return super().played(play)

    def link(self) -> Link:
        now_s, place = self._polled_s, f"{self._spec.host}:{self._spec.port}"
        if self._stream and now_s - self._alive_s < _SILENCE_S:
            troubles = {"gaps in the messages": self._loss_count, "restarts": self._restart_count}
            notes = "".join(f"; {what}: {count:,}" for what, count in troubles.items() if count)
            detail = f"Open Ephys, {self._stream[0]} at {self._stream[1] / 1000:g} kHz: {self._counts()}{notes}"
            return Link("live", detail, self._http.warning if self._http else "")
        if now_s - self._message_s < _ANSWER_S and self._fault:
            detail = f"The messages from {place} cannot be used: {self._fault}."
        elif now_s - self._message_s < _SILENCE_S:
            detail = "Open Ephys sends events but no clock. Select one channel in the ZMQ Interface."
        elif now_s - self._answered_s < _ANSWER_S:
            detail = (
                "Open Ephys answers but sends nothing. Start acquisition, and select a channel in the ZMQ Interface."
            )
        else:
            detail = (
                f"No answer from Open Ephys at {place}. Check that the ZMQ Interface is in the chain, on this port."
            )
        return Link("lost" if self._stream else "waiting", detail)

    def close(self) -> None:
        self._context.destroy(linger=0)
        if self._http:
            self._http.close()

    def _connect(self) -> None:
        self._connected_s = self._now()
        self._data, self._heart = self._context.socket(zmq.SUB), self._context.socket(zmq.DEALER)
        self._data.rcvhwm, self._heart.sndhwm = _QUEUE, 1
        self._data.subscribe(b"")
        for port, socket in enumerate((self._data, self._heart), self._spec.port):
            socket.maxmsgsize = _MOST_BYTES
            socket.connect(f"tcp://{self._spec.host}:{port}")

    def _receive(self) -> None:
        drained = self._drain(perf_counter() + _POLL_BUDGET_S)
        now_s = self._now()
        if self._buffer.clock_s > self._polled_clock_s:
            self._polled_clock_s = self._buffer.clock_s
            self._tie_clock(now_s, caught_up=drained)
        self._keep_in_touch(now_s)

    def _drain(self, deadline_s: float) -> bool:
        """Read messages until none is left, which returns True, or until the deadline."""
        while perf_counter() < deadline_s:
            try:
                frames = self._data.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                return True
            self.take(frames)
        return False

    def _keep_in_touch(self, now_s: float) -> None:
        with suppress(zmq.Again):
            self._heart.recv_multipart(zmq.NOBLOCK)
            self._answered_s = now_s
        if now_s - max(self._answered_s, self._message_s, self._connected_s) > GIVE_UP_S:
            # A pulled cable or a computer that restarts leaves connections that look open and never carry anything.
            self._data.close(linger=0)
            self._heart.close(linger=0)
            self._connect()
        if now_s - self._beat_s >= _HEARTBEAT_S:
            self._beat_s = now_s
            with suppress(zmq.Again):
                self._heart.send_multipart([b"", self._beat], zmq.NOBLOCK)

    def take(self, frames: list[bytes]) -> None:
        """Take one message of the ZMQ Interface. One that cannot be read counts as lost."""
        try:
            if frames[0] not in (DATA, EVENT) or len(frames[1]) > _MOST_HEADER_BYTES:
                raise ValueError("they are not the ZMQ Interface's; check the port")
            self._read(json.loads(frames[1]), frames[-1])
        except (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, struct.error) as error:
            self._fault = f"they lack {error}" if isinstance(error, KeyError) else str(error)
            self._interrupt()
            self._drop_events()
        self._message_s = self._now()

    def _read(self, header: dict[str, Any], payload: bytes) -> None:
        if "message_no" in header:
            raise ValueError("this ZMQ Interface is older than version 0.3; update it")
        number = _count(header["message_num"])
        if self._number is not None and number != self._number + 1:
            if number > self._number:
                self._interrupt()
            else:
                self._block = None
                self._drop_events()
        self._number = number
        if header["type"] == "data":
            self._end_block(header["content"])
        elif header["type"] == "spike":
            spike = header["spike"]
            self._spike_samples.append(_count(spike["sample_num"]))
            self._spike_units.append(f"{spike['stream']}/{spike['electrode']}/{spike['sorted_id']}")
        elif header["type"] == "event" and (event := header["content"])["type"] == TTL_TYPE:
            self._ttls.append((_count(event["sample_num"]), _count(event["source_node"]), *TTL.unpack(payload)))
        if len(self._spike_units) + len(self._ttls) > _MOST_PER_BLOCK:
            raise ValueError("they hold no clock; select one channel in the ZMQ Interface")

    def _end_block(self, data: dict[str, Any]) -> None:
        """A block's events go out before its data, which alone states the rate and shows that the clock restarted."""
        first, stream = data["sample_num"], (str(data["stream"]), float(data["sample_rate"]))
        if first == self._block and stream == self._stream:
            return
        rate_hz = stream[1]
        if not 1 <= rate_hz <= 1e7:
            raise ValueError(f"their sample rate is {rate_hz:g} Hz")
        start_s, stop_s = _count(first) / rate_hz, (first + _count(data["num_samples"])) / rate_hz
        if self._block is None or first < self._block or stream != self._stream:
            self._restart(stream, start_s)
        elif first > self._next_sample:  # Open Ephys dropped samples itself, which its messages' numbers do not show
            self._loss_count += self._buffer.hearing
            self._buffer.interrupt()
            for decoder in self._decoders.values():
                decoder.forget()
        self._block, self._next_sample, self._fault = first, first + data["num_samples"], ""
        self._buffer.add(np.array(self._spike_samples, float) / rate_hz + self._shift_s, self._spike_units)
        for sample, node, line, state, word in sorted(self._ttls, key=lambda event: event[0]):
            self._change(node, sample / rate_hz + self._shift_s, line + 1, bool(state), word)
        self._drop_events()
        self._buffer.advance(stop_s + self._shift_s)
        self._find_onsets()

    def _restart(self, stream: tuple[str, float], start_s: float) -> None:
        if self._stream:
            self._restart_count += 1
            self._buffer.interrupt()
            self._shift_s = self._buffer.clock_s + (self._now() - self._alive_s) - start_s
            if stream[0] != self._stream[0]:
                self._buffer.retire_units()
        self._stream = stream
        self._buffer.delay_s = max(self._buffer.delay_s, 2 * DEFERRED_SAMPLES / stream[1])
        self._forget_clock()

    def _interrupt(self) -> None:
        self._loss_count += 1
        if self._now() - self._message_s > _SILENCE_S:  # the clock may have stopped or restarted unseen
            self._offsets_s.clear()
        self._buffer.interrupt()
        for decoder in self._decoders.values():
            decoder.forget()

    def _drop_events(self) -> None:
        self._spike_samples, self._spike_units, self._ttls = [], [], []


def _count(value: Any) -> int:
    if not isinstance(value, int) or abs(value) >= 2**53:
        raise ValueError(f"{value!r:.40} stands where a whole number should")
    return value
