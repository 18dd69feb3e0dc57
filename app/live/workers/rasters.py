"""A newly selected cell's single trials, sent at once, whatever fit its worker is in the middle of."""

import contextlib
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from ....acquisition import InputError
from ....analysis import Experiment
from ....analysis.responses.activity import baselines_s, raster_of
from ....analysis.responses.data import ResponseData
from .. import messages as m
from ..ipc.channel import CLOSED, Channel

_SWITCH_S = 0.0002
"""How long this thread waits for the interpreter each time that numpy has let go of it. Python's own is 5 ms."""
_PATIENCE_S = 0.05
"""If the data are changing for longer, the trials wait for the worker."""


class Rasters:
    """A thread that answers each `Select`, and passes every message on to the worker."""

    def __init__(self, channel: Channel, queue: SimpleQueue[Any]) -> None:
        self.passed_on: SimpleQueue[Any] = SimpleQueue()
        self._channel, self._lock = channel, threading.Lock()
        self._data: ResponseData | None = None
        self._sent: m.Select | None = None
        sys.setswitchinterval(_SWITCH_S)
        threading.Thread(target=self._listen, args=(queue,), daemon=True).start()

    def after(self, change: Callable[[], Experiment]) -> Experiment:
        """Make a change to the experiment, during which nothing is read."""
        with self._lock:
            self._data = None
            data = (experiment := change()).data
            if data.units:  # both threads then find the trials indexed, and only read
                raster_of(data, data.units[:1], baselines_s(data))
            self._data = data
        return experiment

    def send(self, selection: m.Select) -> None:
        """Unless it has been answered already."""
        if not self._lock.acquire(timeout=_PATIENCE_S):
            return
        try:
            if (data := self._data) and selection.units and selection is not self._sent:
                with contextlib.suppress(InputError):  # the snapshot says what is wrong
                    raster = raster_of(data, selection.units, baselines_s(data))
                    self._channel.send(m.Responses(selection.units, raster), latest=True)
                    self._sent = selection
        finally:
            self._lock.release()

    def _listen(self, queue: SimpleQueue[Any]) -> None:
        while (message := queue.get()) is not CLOSED:
            if isinstance(message, m.Select):
                with contextlib.suppress(Exception):  # the worker meets the same, and reports it
                    self.send(message)
            self.passed_on.put(message)
        self.passed_on.put(CLOSED)
