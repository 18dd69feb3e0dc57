"""The two things asked of Open Ephys's HTTP API: whether it is recording, and to save a line of text."""

import json
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from queue import Empty, Full, Queue

_ASK_S = 2.0
_MOST_BYTES = 65_536
_MOST_WAITING = 20


class OpenEphysHttp:
    """Talks from a thread of its own. Other addresses of the API change the signal chain, and none is ever asked."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self.warning = ""
        """Why the raw recording may lack the trials that are played now."""
        self._texts: Queue[str] = Queue(_MOST_WAITING)
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="open-ephys-http", daemon=True)
        self._thread.start()

    def write(self, text: str) -> None:
        """Have the Record Nodes save a message. It does not wait."""
        with suppress(Full):  # the API is then not answering, which `warning` says
            self._texts.put_nowait(text)

    def close(self) -> None:
        self._closing = True
        self.write("")
        self._thread.join()

    def _run(self) -> None:
        text = ""
        while True:
            try:
                mode = self._mode(text)
                self.warning = "Open Ephys is not recording, so there will be nothing to sort." * (mode != "RECORD")
            except (OSError, HTTPException, ValueError, LookupError, TypeError, RecursionError):
                self.warning = (
                    f"Open Ephys's HTTP API does not answer at {self._host}:{self._port}, so it may not be recording, "
                    "and gets no stimulus ids. Enable it in the File menu."
                )
                self._texts = Queue(_MOST_WAITING)  # a late message would stand beside another trial
            if self._closing and self._texts.empty():
                return
            try:
                text = self._texts.get(timeout=_ASK_S)
            except Empty:
                text = ""

    def _mode(self, text: str) -> str:
        """Send a message, if there is one. Both requests are answered by the status."""
        with closing(HTTPConnection(self._host, self._port, timeout=_ASK_S)) as connection:
            if text:
                connection.request(
                    "PUT", "/api/message", json.dumps({"text": text}), {"Content-Type": "application/json"}
                )
            else:
                connection.request("GET", "/api/status")
            return json.loads(connection.getresponse().read(_MOST_BYTES))["mode"]
