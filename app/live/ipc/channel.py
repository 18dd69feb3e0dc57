"""Messages between our own processes: authenticated before anything is unpickled, and sent without ever blocking."""

import contextlib
import pickle
import socket
import threading
from collections import deque
from collections.abc import Callable
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from typing import Any

from ...faults import explain
from ..messages import LOOPBACK, Notice

HANDSHAKE_S = 20.0
CLOSED = object()
"""The last thing that a channel delivers."""


class Channel:
    """One end of a connection. Two threads do all the waiting: one connects and then reads, the other writes."""

    def __init__(
        self, connect: Callable[[], socket.socket], key: bytes, deliver: Callable[[Any], None], *, listening: bool
    ) -> None:
        self.trusted = False
        """Whether the other end has proved that it knows the key."""
        self._socket: socket.socket | None = None
        self._outbox: deque[tuple[type | None, bytes]] = deque()
        self._changed = threading.Condition()
        self._closing = False
        self._reader = threading.Thread(target=self._read, args=(connect, key, deliver, listening), daemon=True)

    def start(self) -> None:
        """Unless it has been started already."""
        if self._reader.ident is None:
            self._reader.start()

    def send(self, message: object, *, latest: bool = False) -> None:
        """Queue a message. With `latest`, it replaces any of its type that a slow reader has not yet taken."""
        kind = type(message) if latest else None
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        with self._changed:
            if self._closing:
                return
            if latest:
                self._outbox = deque(item for item in self._outbox if item[0] is not kind)
            self._outbox.append((kind, data))
            self._changed.notify()

    @property
    def backlog(self) -> int:
        return len(self._outbox)

    @property
    def closed(self) -> bool:
        return self._closing

    def close(self, wait_s: float = 0.0) -> None:
        """Hang up, after up to `wait_s` for the other end to take what is queued."""
        self._finish()
        if wait_s:
            self._reader.join(wait_s)
        self._hang_up()

    def _finish(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify()

    def _hang_up(self, how: int = socket.SHUT_RDWR) -> None:
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.shutdown(how)

    def _read(
        self, connect: Callable[[], socket.socket], key: bytes, deliver: Callable[[Any], None], listening: bool
    ) -> None:
        try:
            with contextlib.suppress(OSError, EOFError, AuthenticationError, AssertionError), connect() as link:
                link.settimeout(None)
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._socket = link
                with Connection(link.dup().detach()) as connection:
                    self._shake_hands(connection, key, listening)
                    self._converse(connection, deliver)
        finally:
            self._finish()
            deliver(CLOSED)

    def _shake_hands(self, connection: Connection, key: bytes, listening: bool) -> None:
        patience = threading.Timer(HANDSHAKE_S, self._hang_up)
        patience.daemon = True
        patience.start()
        try:
            for step in (deliver_challenge, answer_challenge)[:: 1 if listening else -1]:
                step(connection, key)
        finally:
            patience.cancel()
        self.trusted = True

    def _converse(self, connection: Connection, deliver: Callable[[Any], None]) -> None:
        writer = threading.Thread(target=self._write, args=(connection,), daemon=True)
        writer.start()
        try:
            while True:
                data = connection.recv_bytes()
                try:
                    message = pickle.loads(data)
                except Exception as error:
                    text, details = explain(error)
                    message = Notice(text, details=details)
                deliver(message)
        finally:
            self.close()
            writer.join()

    def _write(self, connection: Connection) -> None:
        with contextlib.suppress(OSError):
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._outbox or self._closing)
                    if not self._outbox:
                        break
                    _, data = self._outbox.popleft()
                connection.send_bytes(data)
        self._hang_up(socket.SHUT_WR)


def dial(port: int, key: bytes, deliver: Callable[[Any], None]) -> Channel:
    """A channel, not yet started, to one of our processes on this computer."""
    return Channel(lambda: socket.create_connection((LOOPBACK, port), HANDSHAKE_S), key, deliver, listening=False)
