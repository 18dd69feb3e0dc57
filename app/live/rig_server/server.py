"""The rig's TCP server: a line in, a line out. Each client has its own thread, so one that stalls blocks nobody."""

import contextlib
import hmac
import io
import ipaddress
import json
import re
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

from ....acquisition.errors import InputError
from ....acquisition.journal import CannotStore
from ...faults import explain
from ..ipc.listener import Listener
from .protocol import LONGEST_LINE, Request, decode, parse

MOST_CLIENTS = 64
SHORTEST_TOKEN = 8

# A web page can make a browser post to any port, with lines of its own choosing in the body.
_BROWSER = re.compile(rb"[A-Za-z-]+ (/|\*|\S+ HTTP/)|(?i:host|origin):|\x16\x03")


class Later(InputError):
    """The request is sound, but cannot be served now. The rig should send it again."""


class Finished(InputError):
    """The run has stopped by itself, and the rig's script should end."""


class _Intruder(InputError):
    """The connection must end after the reply."""


def check_address(host: str, port: int, token: str | None) -> None:
    """Refuse to be reachable from other computers without a token."""
    if not 0 <= port <= 65535:
        raise InputError(f"The port {port} does not exist. Use one from 1024 to 65535.")
    try:
        local = ipaddress.ip_address(host).is_loopback
    except ValueError:
        local = host == "localhost"
    if not local and len(token or "") < SHORTEST_TOKEN:
        raise InputError(
            f"Other computers can reach {host or 'every address'}, so it needs a token of {SHORTEST_TOKEN} or more "
            "characters. Give one, and the same to the rig's script; or listen on 127.0.0.1."
        )


class RigServer:
    """Takes its port at once, so that a clash is known early, and answers from `start` on."""

    def __init__(self, host: str, port: int, token: str | None) -> None:
        check_address(host, port, token)
        try:
            self._listener = Listener(host, port)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another port, or stop what uses it."
            ) from error
        self.address = self._listener.address
        self.last_request_time: float | None = None
        self._token = _bytes(token) if token else None
        self._last_served: dict[socket.socket, float] = {}
        self._lock = threading.Lock()

    @property
    def clients(self) -> int:
        """Connections that have made a sound request."""
        with self._lock:
            return sum(map(bool, self._last_served.values()))

    def start(self, answer: Callable[[Request], dict[str, Any]], report: Callable[[Exception], None]) -> None:
        """`answer` gives a request's reply or raises; `report` hears of every request that failed."""
        self._answer, self._report = answer, report
        self._listener.start(self._admit)

    def close(self) -> None:
        self._listener.close()
        with self._lock:
            for link in list(self._last_served):
                self._drop(link)

    def _admit(self, link: socket.socket) -> None:
        with self._lock:
            if len(self._last_served) >= MOST_CLIENTS:
                self._drop(min(self._last_served, key=self._last_served.__getitem__))
            self._last_served[link] = 0.0
        threading.Thread(target=self._converse, args=(link,), daemon=True).start()

    def _drop(self, link: socket.socket) -> None:
        self._last_served.pop(link, None)
        with contextlib.suppress(OSError):
            link.shutdown(socket.SHUT_RDWR)

    def _converse(self, link: socket.socket) -> None:
        with link, link.makefile("rb", 2**16) as lines:
            with contextlib.suppress(OSError):
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while line := lines.readline(LONGEST_LINE + 1):
                    try:
                        _send(link, self._reply(link, line))
                    except _Intruder as error:
                        _send(link, {"ok": False, "error": str(error)})
                        _see_off(link)
                        break
                    if not line.endswith(b"\n"):
                        _skip_line(lines)
            with self._lock:
                self._drop(link)

    def _reply(self, link: socket.socket, line: bytes) -> dict[str, Any]:
        if _BROWSER.match(line, 0, 4096):
            raise _Intruder("This port is for a rig's script, not a web browser. Send one JSON object per line.")
        try:
            if len(line) > LONGEST_LINE:
                raise InputError(f"A line may hold up to {LONGEST_LINE >> 20} MiB. Send fewer spikes or decimals.")
            fields = decode(line)
            if self._token and not hmac.compare_digest(_bytes(fields.get("token")), self._token):
                raise _Intruder('The token is missing or wrong. Send the loop\'s own as "token" in every request.')
            request = parse(fields)
            with self._lock:
                if link in self._last_served:
                    self._last_served[link] = self.last_request_time = time.time()
            return {"ok": True, **self._answer(request)}
        except _Intruder:
            raise
        except Exception as error:
            if isinstance(error, Finished):
                return {"ok": False, "error": str(error), "finished": True}
            if not isinstance(error, Later):
                self._report(error)
            retry = {"retry": True} if isinstance(error, Later | CannotStore) else {}
            return {"ok": False, "error": explain(error)[0], **retry}


def _bytes(token: object) -> bytes:
    return token.encode(errors="surrogatepass") if isinstance(token, str) else b""


def _send(link: socket.socket, reply: dict[str, Any]) -> None:
    link.sendall(json.dumps(reply).encode() + b"\n")


def _skip_line(lines: io.IOBase) -> None:
    while (rest := lines.readline(2**16)) and not rest.endswith(b"\n"):
        pass


def _see_off(link: socket.socket) -> None:
    """Discard input for a moment: closing with some unread would reset the connection, and with it the reply."""
    link.shutdown(socket.SHUT_WR)
    link.settimeout(0.5)
    until = time.monotonic() + 0.5
    while link.recv(2**16) and time.monotonic() < until:
        pass
