"""What every live source does once its messages are decoded: it turns spikes and onsets into trials."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from time import perf_counter

from ..stimuli import Stimuli
from ..trials import Span
from .base import Delivery, Source, TrialKey
from .buffer import SpikeBuffer
from .pairing import LATE_S, Edge, Pair, Pairing, Played

GIVE_UP_S = 10.0
"""How long open trials wait for a link that is down."""
_SPARE_S = 10.0


@dataclass(eq=False)
class _OpenTrial:
    edge: Edge
    stimulus: str
    key: TrialKey | None = None


class WiredSource(Source):
    """A subclass reads its wire in `_receive`, feeds `_buffer`, and calls `_edge` for each onset."""

    def __init__(
        self, stimuli: Stimuli, lead_s: float, delay_s: float, now: Callable[[], float] = perf_counter
    ) -> None:
        self.stimuli = stimuli
        self._now = now
        self._buffer = SpikeBuffer(delay_s)
        self._pairing = Pairing(lead_s)
        self._open: dict[Edge, _OpenTrial] = {}
        self._deliveries: list[Delivery] = []
        self._announced = False
        self._polled_s = self._alive_s = now()
        """When `poll` last ran, and when the link was last known to be up."""
        self._heard_s = -inf
        """The time, on this computer's clock, up to which every edge has come."""
        self._longest_s = 0.0
        self._edge_count = self._stray_count = 0

    @abstractmethod
    def _receive(self) -> None:
        """Take in what has arrived, without blocking, and bring `_alive_s` and `_heard_s` up to date."""

    def follow(self, stimuli: Stimuli, span_s: Span) -> None:
        super().follow(stimuli, span_s)
        self.stimuli = stimuli

    def played(self, key: TrialKey, stimulus: str) -> None:
        now_s = self._now()
        self._announced = True
        self._pairing.announce(Played(now_s, key, stimulus, self.span_s, now_s - self._polled_s))

    def hold_s(self, most_s: float) -> float:
        return self._pairing.hold_s(self._now(), most_s)

    def poll(self) -> list[Delivery]:
        self._receive()
        self._polled_s = self._now()
        down = self._polled_s - self._alive_s > GIVE_UP_S
        pairs, strays = self._pairing.decide(self._polled_s - GIVE_UP_S / 2 if down else self._heard_s)
        for pair in pairs:
            self._accept(pair, down)
        self._stray_count += sum(edge.stimulus is None for edge in strays)
        for pending in list(self._open.values()):
            self._close(pending, down)
        self._longest_s = max(self._longest_s, self.span_s[1] - self.span_s[0])
        self._buffer.keep_last(self._longest_s + LATE_S + _SPARE_S)
        deliveries, self._deliveries = self._deliveries, []
        return deliveries

    def _edge(self, at_s: float, onset_s: float, stimulus: str | None = None) -> None:
        """Take an onset, timed by this computer's clock and the source's. One that names its stimulus is a trial."""
        edge = Edge(at_s, onset_s, self.span_s, stimulus)
        self._edge_count += 1
        self._pairing.edges.append(edge)
        if stimulus is not None:
            self._open[edge] = _OpenTrial(edge, stimulus)

    def _coded_edge(self, at_s: float, onset_s: float, code: int, book: dict[int, str]) -> None:
        if code in book:
            self._edge(at_s, onset_s, book[code])
        else:
            self._lose(None, f"The code {code} at {onset_s:.3f} s stands for no stimulus. Check the codes and wiring.")

    def _counts(self) -> str:
        """What has arrived so far, for the link's detail."""
        text = f"{len(self._buffer.units):,} units, {self._buffer.spike_count:,} spikes, {self._edge_count:,} onsets"
        return f"{text}, of which {self._stray_count:,} had no `played`" if self._stray_count else text

    def _accept(self, pair: Pair, down: bool) -> None:
        played, edges, problem = pair
        if problem:
            for edge in edges:
                self._open.pop(edge, None)
            self._lose(played.key, "The link to the source was down." if down and not edges else problem)
        elif edges[0].stimulus is not None and edges[0] not in self._open:
            self._lose(played.key, "It came after its code had already closed the trial.")
        else:
            edges[0].span_s = played.span_s
            self._open[edges[0]] = _OpenTrial(edges[0], played.stimulus, played.key)

    def _close(self, pending: _OpenTrial, down: bool) -> None:
        edge = pending.edge
        passed = self._buffer.complete_s >= edge.onset_s + edge.span_s[1]
        may_be_claimed = pending.key is None and self._announced and edge in self._pairing.edges
        if (not passed and not down) or may_be_claimed:
            return
        del self._open[edge]
        trial = self._buffer.trial(pending.stimulus, edge.onset_s, edge.span_s)
        if trial is None:
            cause = "Spikes were lost in transit" if passed else "The link to the source went down"
            self._lose(pending.key, f"{cause} during {pending.stimulus!r}.")
        elif not trial.units or (trial.recorded is not None and not trial.recorded.any()):
            self._lose(pending.key, "No unit has fired yet. Check that the source sends spikes.")
        else:
            self._deliveries.append(Delivery(pending.key, trial))

    def _lose(self, key: TrialKey | None, problem: str) -> None:
        self._deliveries.append(Delivery(key, None, problem))
