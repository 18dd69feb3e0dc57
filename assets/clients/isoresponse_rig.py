"""Talk to isoresponse from a rig's Python script. Copy this file beside the script; it needs only Python 3.8.

    with Rig() as rig:
        stimulus = rig.next()
        rig.trial(stimulus, {"u1": [0.012, 0.031], "u2": []}, observed=(-0.2, 0.5))

Requests are sent again after a broken connection. That is safe, since isoresponse stores each trial's id once.
"""

from __future__ import annotations

import base64
import json
import socket
import sys
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO


class RigError(Exception):
    """isoresponse refused a request, or could not be reached."""


class Finished(RigError):
    """The run has stopped by itself, at its budget or because its cells are done. `with Rig()` ends quietly on it."""


class Rig:
    """A connection to isoresponse, made again for up to `patience_s` whenever it breaks or `timeout_s` passes.

    With a spike source, say by `timing` when the script calls `played`: "start" as each stimulus starts, "end" once it
    has ended, or the seconds from that call to the onset.
    """

    def __init__(
        self,
        host: str = "127.0.0.1",
        port: int = 5890,
        token: str | None = None,
        timeout_s: float = 10.0,
        patience_s: float = 600.0,
        timing: str | float | None = None,
    ) -> None:
        self.host, self.port, self.token, self.timeout_s, self.patience_s = host, port, token, timeout_s, patience_s
        self.run = uuid.uuid4().hex
        self.last_id = 0
        self.reason = ""
        """Why the last stimulus was suggested."""
        self.parameters: dict[str, Any] | None = None
        """Its values by name, which in a space say what to present. None for a blank."""
        self.file: str | None = None
        """Its sound or image, on the computer that runs isoresponse."""
        self.made = False
        """Whether isoresponse made that file from the pool, so that `fetch` can copy it."""
        self.timing, self._warning = timing, ""
        self._link: tuple[socket.socket, BinaryIO] | None = None

    def next(
        self,
        *,
        goal: str | None = None,
        units: Sequence[str] | None = None,
        allowed: Sequence[str] | None = None,
        reference: str | None = None,
        level: float | None = None,
    ) -> str:
        """The stimulus to play, among those `allowed`. It waits while the loop is paused."""
        choices = {"goal": goal, "units": units, "allowed": allowed, "reference": reference, "level": level}
        reply = self.request({"op": "next", **choices})
        self.reason, self.parameters, self.file = reply["reason"], reply.get("parameters"), reply.get("file")
        self.made = reply.get("made", False)
        return reply["stimulus"]

    def batch(
        self,
        count: int,
        *,
        goal: str | None = None,
        units: Sequence[str] | None = None,
        allowed: Sequence[str] | None = None,
        reference: str | None = None,
        level: float | None = None,
    ) -> list[dict[str, Any]]:
        """The next `count` to load ahead, each with its "stimulus", "reason", "parameters" and any "file"."""
        choices = {"goal": goal, "units": units, "allowed": allowed, "reference": reference, "level": level}
        return self.request({"op": "next", "count": count, **choices})["batch"]

    def trial(
        self,
        stimulus: str,
        spikes: Mapping[Any, Any] | None = None,
        *,
        values: Mapping[Any, Any] | None = None,
        observed: Sequence[float] | None = None,
        duration: float | None = None,
        id: int | None = None,
        conditions: Mapping[str, Any] | None = None,
        onset: float | None = None,
    ) -> int:
        """Store each recorded unit's spike times, in seconds from onset, or its value. Returns the trials stored.

        `observed` is the span in which spikes were collected. Give `id` to close a trial announced with `played`.
        `conditions` are such as {"laser": "on"}, and `onset` is in seconds on the rig's own clock.
        """
        fields: dict[str, Any] = {
            "spikes": _by_name(spikes),
            "values": _by_name(values),
            "observed": observed,
            "duration": duration,
        }
        fields.update(conditions=conditions, onset=onset)
        return self.request({"op": "trial", **self._key(id), "stimulus": stimulus, **fields})["trials"]

    def played(self, stimulus: str, *, conditions: Mapping[str, Any] | None = None, onset: float | None = None) -> int:
        """Announce a stimulus whose spikes come later or from a source. Returns its id."""
        fields = {"stimulus": stimulus, "timing": self.timing, "conditions": conditions, "onset": onset}
        self.request({"op": "played", **self._key(None), **fields})
        return self.last_id

    def start_test(
        self,
        units: Sequence[str],
        reference: str | None = None,
        matches: Sequence[str] | int | None = None,
        *,
        controls: Sequence[str] | int | None = None,
        margin: float | None = None,
        most_trials: int | None = None,
    ) -> dict[str, Any]:
        """Start an iso-response test, which `next` then serves until it ends. Returns it as `status` gives it."""
        fields = {"units": units, "reference": reference, "matches": matches, "controls": controls}
        return self.request({"op": "start_test", **fields, "margin": margin, "most_trials": most_trials})["test"]

    def stop_test(self) -> dict[str, Any] | None:
        """End the running test, and return it."""
        return self.request({"op": "stop_test"})["test"]

    def fetch(self, stimulus: str, folder: str | Path) -> Path:
        """Copy the file of a stimulus that isoresponse made into a folder on this computer, and return its path."""
        reply = self.request({"op": "fetch", "stimulus": stimulus})
        Path(folder).mkdir(parents=True, exist_ok=True)
        file = Path(folder) / Path(reply["name"]).name
        file.write_bytes(base64.b64decode(reply["data"]))
        return file

    def note(self, text: str) -> None:
        """Put a note in the experiment's log."""
        self.request({"op": "note", "text": text, "id": uuid.uuid4().hex})

    def sites(self, sites: Mapping[Any, Mapping[str, Any]]) -> None:
        """Say where units lie, each by some of "probe", "peak_channel", "x_um" and "y_um", which is up from the tip."""
        self.request({"op": "sites", "sites": _by_name(sites)})

    def status(self) -> dict[str, Any]:
        return self.request({"op": "status", "run": self.run})

    def request(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        """Send one request until it is answered."""
        given = {name: value for name, value in {**fields, "token": self.token}.items() if value is not None}
        line = json.dumps(given, separators=(",", ":"), default=_plain).encode() + b"\n"
        give_up, told = time.monotonic() + self.patience_s, ""
        while True:
            try:
                reply = self._exchange(line)
            except OSError as error:
                problem = f"Cannot reach isoresponse at {self.host}:{self.port} ({error})."
                if time.monotonic() >= give_up:
                    raise RigError(problem) from error
            else:
                if reply.get("warning", self._warning) != self._warning:
                    self._warning = reply["warning"]
                    print(self._warning, file=sys.stderr)
                if reply["ok"]:
                    return reply
                if not reply.get("retry"):
                    raise (Finished if reply.get("finished") else RigError)(reply["error"])
                problem, give_up = reply["error"], time.monotonic() + self.patience_s
            if problem != told:
                print(told := problem, "Waiting.", file=sys.stderr)
            time.sleep(0.05)

    def close(self) -> None:
        for end in self._link or ():
            end.close()
        self._link = None

    def __enter__(self) -> Rig:
        return self

    def __exit__(self, kind: object, error: object, trace: object) -> bool:
        self.close()
        if isinstance(error, Finished):
            print(error, file=sys.stderr)
        return isinstance(error, Finished)

    def _key(self, id: int | None) -> dict[str, Any]:
        self.last_id += id is None
        return {"run": self.run, "id": self.last_id if id is None else id}

    def _exchange(self, line: bytes) -> dict[str, Any]:
        try:
            if not self._link:
                link = socket.create_connection((self.host, self.port), self.timeout_s)
                link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._link = link, link.makefile("rb")
            self._link[0].sendall(line)
            reply = self._link[1].readline()
            if not reply.endswith(b"\n"):
                raise ConnectionError("the connection was closed")
            return json.loads(reply)
        except BaseException:
            self.close()  # or a late reply would be taken for that of the next request
            raise


def _by_name(responses: Mapping[Any, Any] | None) -> dict[str, Any] | None:
    return None if responses is None else {str(unit): response for unit, response in responses.items()}


def _plain(value: Any) -> Any:
    """What JSON can hold of numpy's arrays and numbers, and of `quantities`' times."""
    value = value.rescale("s").magnitude if hasattr(value, "rescale") else value
    return value.tolist() if hasattr(value, "tolist") else list(value)
