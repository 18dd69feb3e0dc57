"""How a window finds and joins a loop that is already running, as after the window crashed or beside `serve`."""

import contextlib
import hashlib
import json
import os
import secrets
import socket
import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...acquisition.errors import InputError
from ...acquisition.journal.lock import is_locked
from .channel import LOOPBACK


class RunningLoop(NamedTuple):
    """A loop's experiment file, and the port and key by which to join it."""

    file: Path
    port: int
    key: bytes


def running_loops() -> list[RunningLoop]:
    """This user's rig loops that are running on this computer."""
    return [loop for card in sorted(_folder().glob("*.json")) if (loop := _read(card))]


def find_loop(file: Path | str) -> RunningLoop | None:
    """The rig loop that is running on an experiment file, if any."""
    return _read(_card(Path(file)))


class Door:
    """Listens on loopback for windows, and leaves the key in a file that only this user can read."""

    def __init__(self, file: Path, admit: Callable[[socket.socket, bytes], None]) -> None:
        self._key = secrets.token_bytes(32)
        self._card = _card(file)
        self._listener = socket.create_server((LOOPBACK, 0))
        self._port = self._listener.getsockname()[1]
        self._open = True
        try:
            self._card.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._card, "w", encoding="utf-8", opener=lambda p, flags: os.open(p, flags, 0o600)) as card:
                json.dump({"file": str(file.resolve()), "port": self._port, "key": self._key.hex()}, card)
        except OSError as error:
            self._listener.close()
            raise InputError(f"No window can join this loop: cannot write {self._card} ({error.strerror}).") from error
        self._thread = threading.Thread(target=self._serve, args=(admit,), daemon=True)
        self._thread.start()

    def _serve(self, admit: Callable[[socket.socket, bytes], None]) -> None:
        with self._listener:
            while self._open:
                with contextlib.suppress(OSError):
                    link = self._listener.accept()[0]
                    admit(link, self._key) if self._open else link.close()

    def close(self) -> None:
        self._open = False
        with contextlib.suppress(OSError):
            self._card.unlink()
        with contextlib.suppress(OSError):
            socket.create_connection((LOOPBACK, self._port), 1).close()  # the one portable way to end an accept
        self._thread.join(1)


def _folder() -> Path:
    return Path(os.environ.get("ISORESPONSE_HOME") or Path.home() / ".isoresponse") / "loops"


def _card(file: Path) -> Path:
    return _folder() / f"{hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:24]}.json"


def _read(card: Path) -> RunningLoop | None:
    with contextlib.suppress(OSError, ValueError, KeyError):
        found = json.loads(card.read_text(encoding="utf-8"))
        if is_locked(file := Path(found["file"])):
            return RunningLoop(file, found["port"], bytes.fromhex(found["key"]))
        card.unlink()
    return None
