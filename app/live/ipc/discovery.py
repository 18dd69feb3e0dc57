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

from ....acquisition.errors import InputError
from ....acquisition.journal.lock import is_locked
from ...home import home
from ..messages import LOOPBACK, Stop
from .channel import CLOSED, dial
from .listener import Listener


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


def stop_loop(file: Path | str, wait_s: float = 30.0) -> None:
    """Stop the rig loop that is running on an experiment file, and wait until it has closed the file."""
    if not (loop := find_loop(file)):
        raise InputError(f"No loop of yours is running on {file}. Check the name.")
    gone = threading.Event()
    channel = dial(loop.port, loop.key, lambda message: gone.set() if message is CLOSED else None)
    channel.send(Stop())
    channel.start()
    gone.wait(wait_s)
    channel.close()
    if is_locked(loop.file):
        raise InputError(f"The loop on {file} did not stop. End its process; every acknowledged trial is on disk.")


class LoopDiscovery:
    """Listens on loopback for windows, and leaves the key in a file that only this user can read."""

    def __init__(self, file: Path, admit: Callable[[socket.socket, bytes], None]) -> None:
        key = secrets.token_bytes(32)
        self._card = _card(file)
        self._listener = Listener(LOOPBACK, 0)
        try:
            self._card.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._card, "w", encoding="utf-8", opener=lambda p, flags: os.open(p, flags, 0o600)) as card:
                json.dump({"file": str(file.resolve()), "port": self._listener.address[1], "key": key.hex()}, card)
        except OSError as error:
            self._listener.close()
            raise InputError(f"No window can join this loop: cannot write {self._card} ({error.strerror}).") from error
        self._listener.start(lambda link: admit(link, key))

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._card.unlink()
        self._listener.close()


def _folder() -> Path:
    return home() / "loops"


def _card(file: Path) -> Path:
    return _folder() / f"{hashlib.sha256(os.fsencode(file.resolve())).hexdigest()[:24]}.json"


def _read(card: Path) -> RunningLoop | None:
    with contextlib.suppress(OSError, ValueError, KeyError):
        found = json.loads(card.read_text(encoding="utf-8"))
        if is_locked(file := Path(found["file"])):
            return RunningLoop(file, found["port"], bytes.fromhex(found["key"]))
        card.unlink()
    return None
