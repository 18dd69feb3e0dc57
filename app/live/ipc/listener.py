"""Accepting connections in the background."""

import contextlib
import selectors
import socket
import threading
import time
from collections.abc import Callable


class Listener:
    """A bound port, which from `start` until `close` hands each new connection to a function."""

    def __init__(self, host: str, port: int) -> None:
        self._socket = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        self._socket.setblocking(False)
        self.address: tuple[str, int] = self._socket.getsockname()[:2]
        self._bell, self._push = socket.socketpair()
        self._thread: threading.Thread | None = None

    def start(self, admit: Callable[[socket.socket], None]) -> None:
        self._thread = threading.Thread(target=self._accept, args=(admit,), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._push.close()
        if self._thread:
            self._thread.join()
        self._bell.close()
        self._socket.close()

    def _accept(self, admit: Callable[[socket.socket], None]) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(self._socket, selectors.EVENT_READ)
            selector.register(self._bell, selectors.EVENT_READ)
            while all(ready.fileobj is self._socket for ready, _ in selector.select()):
                try:
                    link = self._socket.accept()[0]
                except OSError:  # out of file handles, or the caller has gone
                    time.sleep(0.01)
                    continue
                with contextlib.suppress(OSError):
                    link.setblocking(True)
                    admit(link)
