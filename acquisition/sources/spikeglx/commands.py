"""The text protocol of SpikeGLX's command server. Only questions can be sent, so nothing here acts on the rig."""

import re
import socket
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

NI, ONEBOX, PROBE, FILTERED = 0, 1, 2, -2
Question = Literal[
    "ISRUNNING", "ISSAVING", "GETSTREAMNP", "GETSTREAMSAMPLERATE", "GETSTREAMACQCHANS", "GETSTREAMSAMPLECOUNT",
    "GETGEOMMAP", "MAPSAMPLE",
]  # fmt: skip
_TIMEOUT_S = 2.0
_LONGEST_LINE = 4096
_MOST_LINES = 50_000
_HEADER = re.compile(r"BINARY_DATA (\d+) (\d+) uint64\((\d+)\)")


class Refused(Exception):
    """SpikeGLX cannot give what is needed. The text says so to the user."""


class StreamId(NamedTuple):
    """SpikeGLX's ``js`` and ``ip``."""

    kind: int
    number: int

    @property
    def name(self) -> str:
        return "nidq" if self.kind == NI else f"{'obx' if self.kind == ONEBOX else 'imec'}{self.number}"


class Commands:
    """One connection, for one thread. A broken one raises `OSError`, and an answer of another form `ValueError`."""

    def __init__(self, host: str, port: int) -> None:
        self._socket = socket.create_connection((host, port), _TIMEOUT_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._answers = self._socket.makefile("rb")

    def ask(self, question: Question, *arguments: int) -> list[str]:
        """The lines of the answer."""
        self._send(question, *arguments)
        lines = []
        while (line := self._line()) != "OK":
            lines.append(line)
            if len(lines) > _MOST_LINES:
                raise ValueError("the answer does not end")
        return lines

    def integers(self, question: Question, *arguments: int) -> list[int]:
        return [int(word) for word in " ".join(self.ask(question, *arguments)).split()]

    def integer(self, question: Question, *arguments: int) -> int:
        (number,) = self.integers(question, *arguments)
        return number

    def fetch(self, stream: StreamId, first: int, most: int, channels: Sequence[int]) -> tuple[int, np.ndarray]:
        """The number of the first sample that came, and (sample, channel) int16 of these ascending channels."""
        self._send("FETCH", *stream, first, most, "#".join(map(str, channels)) + "#", 1)
        header = _HEADER.fullmatch(line := self._line())
        if not header or int(header[2]) > most or (int(header[2]) and int(header[1]) != len(channels)):
            raise ValueError(f"FETCH was answered by {line!r:.60}")
        samples = np.empty((int(header[2]), len(channels)), "<i2")
        if self._answers.readinto(samples.reshape(-1).data) < samples.nbytes or self._line() != "OK":
            raise ConnectionError("the data broke off")
        return int(header[3]), samples

    def close(self) -> None:
        self._answers.close()
        self._socket.close()

    def _send(self, *words: object) -> None:
        self._socket.sendall(" ".join(map(str, words)).encode() + b"\n")

    def _line(self) -> str:
        line = self._answers.readline(_LONGEST_LINE)
        if not line.endswith(b"\n"):
            raise ConnectionError("the connection was closed")
        text = line.decode(errors="replace").strip()
        if text.startswith("ERROR"):
            raise Refused(f"SpikeGLX says: {text.removeprefix('ERROR').strip().rstrip('.'):.200}.")
        return text
