"""What every live source does once its messages are decoded: it turns spikes and onsets into trials."""

from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf

from ..stimuli import Stimuli
from ..trials import Span, Trial
from .base import Delivery, Play, Source, Timing, Unlabelled, Wiring, steady_time
from .buffer import SpikeBuffer
from .pairing import LATE_S, CodedPairing, Outcome, Pairing
from .readings import LATEST_EDGE_S, Edge

GIVE_UP_S = 10.0
"""How long open trials wait for a link that is down."""
MOST_EDGES_PER_S = 200
PROBE_MARGIN_S = 0.02
_SPARE_S = 10.0
_DOWN = "The link to the source was down."


@dataclass(eq=False)
class _Onset:
    """An edge, and the spikes around it once its span has passed."""

    edge: Edge
    onset_s: float
    span_s: Span
    play: Play | None = None
    closed: bool = False
    trial: Trial | None = None
    problem: str = ""
    delivered: bool = False
    """As a trial that its code alone labels."""


class WiredSource(Source):
    """A subclass reads its wire in `_receive`, feeds `_buffer`, and calls `_edge` for each onset.

    `now` is the clock that it gives times on, and `epoch_s` turns those into `steady_time`.
    """

    def __init__(
        self,
        stimuli: Stimuli,
        timing: Timing | None,
        probe_s: float,
        delay_s: float,
        now: Callable[[], float] = steady_time,
        epoch_s: float = 0.0,
        coded: bool = False,
    ) -> None:
        self.stimuli = stimuli
        self._now, self._epoch_s = now, epoch_s
        self._buffer = SpikeBuffer(delay_s)
        self._pairing = Pairing(timing, probe_s)
        self._codes = CodedPairing(timing) if coded else None
        self._onsets: dict[Edge, _Onset] = {}
        self._watched: dict[Edge, _Onset] = {}
        """Those of `_onsets` that time alone may move on. The rest wait for a pairing."""
        self._deliveries: list[Delivery | Unlabelled] = []
        self._played_s = -inf
        self._polled_s = self._alive_s = now()
        """When `poll` last ran, and when the link was last known to be up."""
        self._heard_s = -inf
        """The time, by `now`, up to which every edge has come."""
        self._longest_s = 0.0
        self._edges_s: deque[float] = deque(maxlen=MOST_EDGES_PER_S)
        self._edge_count = self._flood_count = 0
        self._delays_s: deque[float] = deque(maxlen=1000)

    @abstractmethod
    def _receive(self) -> None:
        """Take in what has arrived, without blocking, and bring `_alive_s` and `_heard_s` up to date."""

    def follow(self, stimuli: Stimuli, span_s: Span) -> None:
        super().follow(stimuli, span_s)
        self.stimuli = stimuli

    def played(self, play: Play) -> Play:
        play, self._played_s = replace(play, reach_s=self.span_s[1] + LATE_S), play.at_s
        if not self._codes:
            return self._pairing.announce(play)
        self._codes.plays.append(play)
        return play

    def hold_s(self, most_s: float) -> float:
        return self._pairing.hold_s(most_s)

    def offered(self, stimulus: str) -> None:
        self._pairing.offer(stimulus, self._now() + self._epoch_s)

    def declare(self, timing: Timing) -> None:
        self._pairing.declare(timing)

    def stop(self) -> None:
        self._pairing.stop(self._now() + self._epoch_s)

    def wiring(self) -> Wiring:
        return Wiring(self._edge_count, tuple(self._delays_s))

    def finish(self) -> list[Delivery | Unlabelled]:
        return self.poll(last=True)

    def poll(self, last: bool = False) -> list[Delivery | Unlabelled]:
        deaf = self._heard_s == -inf or self._polled_s - self._alive_s > 1
        self._receive()
        self._polled_s = self._now()
        if deaf:
            self._pairing.listening_s = self._polled_s + self._epoch_s
        down = self._polled_s - self._alive_s > GIVE_UP_S
        heard_s = (self._polled_s - GIVE_UP_S / 2 if down else self._heard_s) + self._epoch_s
        if self._codes:
            outcomes, spoilt = self._codes.decide(heard_s, last=last)
            for edge in spoilt:
                self._forget(edge)
        else:
            outcomes = self._pairing.decide(heard_s, last=last)
        for outcome in outcomes:
            self._accept(outcome, down)
        for onset in sorted(self._watched.values(), key=lambda onset: onset.edge.at_s):  # trials keep their order
            if not onset.closed:
                self._close(onset, down or last)
            if onset.closed:
                self._pass_on(onset, inf if last else heard_s)
        if outcomes and not self._codes and any(not outcome.held for outcome in outcomes):
            for edge in self._onsets.keys() - self._watched.keys() - self._pairing.undecided():
                del self._onsets[edge]
        self._longest_s = max(self._longest_s, self.span_s[1] - self.span_s[0])
        self._buffer.keep_last(self._longest_s + _SPARE_S)
        deliveries, self._deliveries = self._deliveries, []
        return deliveries

    def _edge(self, at_s: float, onset_s: float, stimulus: str | None = None, device: int = 0) -> Edge:
        """Take an onset, timed by `now` and by the source's clock. One that names its stimulus is a trial."""
        edge = Edge(at_s + self._epoch_s, stimulus, device)
        self._edge_count += 1
        self._edges_s.append(at_s)
        if len(self._edges_s) == MOST_EDGES_PER_S and at_s - self._edges_s[0] < 1:
            self._flood_count += 1
            return edge
        self._onsets[edge] = self._watched[edge] = _Onset(edge, onset_s, self.span_s)
        if self._codes:
            self._codes.edges.append(edge)
        else:
            self._pairing.add(edge)
        return edge

    def _coded_edge(self, at_s: float, onset_s: float, code: int, book: dict[int, str]) -> None:
        if code in book:
            self._edge(at_s, onset_s, book[code])
        else:
            self._lose(f"The code {code} at {onset_s:.3f} s stands for no stimulus. Check the codes and wiring.")

    def _counts(self) -> str:
        """What has arrived so far, for the link's detail."""
        text = f"{len(self._buffer.units):,} units, {self._buffer.spike_count:,} spikes, {self._edge_count:,} onsets"
        flood = f", of which {self._flood_count:,} came at over {MOST_EDGES_PER_S} a second and were not used"
        return text + flood * bool(self._flood_count)

    def _accept(self, outcome: Outcome, down: bool) -> None:
        play, edge, problem, held = outcome
        if not edge:
            self._deliveries.append(Delivery(play.key, None, _DOWN if down and not held else problem, held))
        elif onset := self._onsets.get(edge):
            onset.play, self._watched[edge] = play, onset
            self._delays_s.append(edge.at_s - play.at_s)
        else:
            self._deliveries.append(Delivery(play.key, None, "Its edge came too long before it."))

    def _close(self, onset: _Onset, give_up: bool) -> None:
        passed = self._buffer.complete_s >= onset.onset_s + onset.span_s[1]
        if not passed and not give_up:
            return
        onset.closed, trial = True, self._buffer.trial(onset.edge.stimulus or "", onset.onset_s, onset.span_s)
        if trial is None:
            onset.problem = "Spikes were lost in transit" if passed else "The link to the source went down"
            onset.problem += " during the trial."
        elif not trial.units or (trial.recorded is not None and not trial.recorded.any()):
            onset.problem = "No unit has fired yet. Check that the source sends spikes."
        else:
            onset.trial = trial

    def _pass_on(self, onset: _Onset, heard_s: float) -> None:
        """Deliver a closed onset with its play, by its code or unlabelled; or forget it once no play can claim it."""
        edge, play, trial = onset.edge, onset.play, onset.trial
        expired = heard_s > edge.at_s + onset.span_s[1] + LATE_S + LATEST_EDGE_S
        if play and self._codes and onset.delivered:
            self._deliveries.append(Delivery(play.key, None))
        elif play:
            trial = trial and replace(trial, stimulus=play.stimulus)
            self._deliveries.append(Delivery(play.key, trial, onset.problem, edge_s=None if self._codes else edge.at_s))
        elif not self._codes:
            if self._pairing.wanted(edge):
                self._deliveries.append(Unlabelled(edge.at_s, trial))
                del self._watched[edge]
                return
        elif not onset.delivered and self._played_s < edge.at_s - onset.span_s[1] - LATE_S:
            onset.delivered = True
            self._deliveries.append(Delivery(None, trial, onset.problem))
        elif expired and not onset.delivered:
            self._lose(f"The code of {edge.stimulus!r} came amid announced plays, but was not announced itself.")
        if play or expired:
            self._forget(edge)

    def _forget(self, edge: Edge) -> None:
        self._onsets.pop(edge, None)
        self._watched.pop(edge, None)
        if self._codes and edge in self._codes.edges:
            self._codes.edges.remove(edge)

    def _lose(self, problem: str) -> None:
        self._deliveries.append(Delivery(None, None, problem))
