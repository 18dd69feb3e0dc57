"""The simulated cells in real time: they fire all the while, and a sender carries their spikes away in blocks."""

import threading
from time import perf_counter

import numpy as np

from ..trials import Spikes
from .ear import STEP_S, STEPS
from .rig import SimulatedRig
from .senders import Mark, Sender
from .space_rig import SpaceRig

RESPONSE_S = STEPS * STEP_S
"""How long a stimulus affects the cells, and so the shortest time between onsets."""
_BLOCK_S = 0.02


def under_laser(spikes: Spikes, rng: np.random.Generator) -> Spikes:
    """A trial's spikes from onset, after a laser has halved the firing of the first cell, the third and so on."""
    lit = (spikes.unit % 2 == 0) & (spikes.times_s >= 0) & (spikes.times_s < RESPONSE_S)
    kept = ~lit | (rng.random(len(lit)) < 0.5)
    return Spikes(spikes.times_s[kept], spikes.unit[kept])


class Timeline:
    """Spikes on one running clock: spontaneous ones, but for the time after each presentation."""

    def __init__(self, rig: SimulatedRig | SpaceRig) -> None:
        self._rig, self._rng = rig, np.random.default_rng(0)
        self._drawn_s = 0.0
        self._spikes = Spikes(np.empty(0), np.empty(0, np.int32))
        self._marks: list[Mark] = []

    def present(self, stimulus: str, at_s: float, laser: bool = False) -> float:
        """Play a stimulus at `at_s`, or once the last response is over. Returns its onset."""
        self._fill(at_s)
        onset_s = self._drawn_s
        self._draw(stimulus, 0.0, RESPONSE_S, laser)
        return onset_s

    def mark(self, at_s: float, stimulus: str | None = None) -> None:
        """Put an edge, or a stimulus's code, on the wire."""
        self._marks.append((at_s, stimulus))

    def take(self, until_s: float) -> tuple[Spikes, list[Mark]]:
        """Remove and return all that happened before a time."""
        self._fill(until_s)
        times_s, unit = self._spikes.times_s, self._spikes.unit
        count = times_s.searchsorted(until_s)
        self._spikes = Spikes(times_s[count:], unit[count:])
        marks = [mark for mark in self._marks if mark[0] < until_s]
        self._marks = [mark for mark in self._marks if mark[0] >= until_s]
        return Spikes(times_s[:count], unit[:count]), marks

    def _fill(self, until_s: float) -> None:
        if until_s > self._drawn_s:
            self._draw(self._rig.stimuli.ids[0], self._drawn_s - until_s, 0.0)
            self._drawn_s = until_s

    def _draw(self, stimulus: str, start_s: float, stop_s: float, laser: bool = False) -> None:
        new = self._rig.trial(stimulus, (start_s, stop_s)).between(start_s, stop_s)
        new = under_laser(new, self._rng) if laser else new
        self._spikes = Spikes.sorted(
            np.concatenate([self._spikes.times_s, new.times_s + (self._drawn_s - start_s)]),
            np.concatenate([self._spikes.unit, new.unit]),
        )
        self._drawn_s += stop_s - start_s


class Stream:
    """Runs a `Timeline` against the wall clock, in a thread, from when it is entered. It closes the sender on exit."""

    def __init__(self, rig: SimulatedRig | SpaceRig, sender: Sender) -> None:
        self._timeline, self._sender = Timeline(rig), sender
        self._origin_s = perf_counter()
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="simulated-stream", daemon=True)
        self._lose_at_s = float("inf")
        self.presented: list[tuple[str, float]] = []
        """Each stimulus that was played, with its onset."""

    def __enter__(self) -> "Stream":
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._stopping.set()
        self._thread.join()
        self._sender.close()

    def heard(self) -> bool:
        """Whether anyone is listening."""
        with self._lock:
            return self._sender.heard()

    def present(
        self, stimulus: str, coded: bool = False, edges: int = 1, lose: bool = False, laser: bool = False
    ) -> None:
        """Play a stimulus now. For a fault, give it no edge or two, or `lose` a block of its spikes."""
        with self._lock:
            onset_s = self._timeline.present(stimulus, perf_counter() - self._origin_s, laser)
            self.presented.append((stimulus, onset_s))
            for edge in range(edges):
                self._timeline.mark(onset_s + 0.02 * edge, stimulus if coded else None)
            if lose:
                self._lose_at_s = onset_s + 0.05

    def restart(self) -> None:
        """Stop and start the acquisition."""
        with self._lock:
            self._sender.restart()

    def _run(self) -> None:
        start_s = 0.0
        while not self._stopping.wait(start_s + _BLOCK_S - (perf_counter() - self._origin_s)):
            stop_s = start_s + _BLOCK_S
            with self._lock:
                self._sender.send(start_s, stop_s, *self._timeline.take(stop_s), start_s <= self._lose_at_s < stop_s)
            start_s = stop_s
