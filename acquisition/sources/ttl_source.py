"""What sources share whose onsets and codes come as changes of TTL lines, timed in samples."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from math import inf

from ..errors import InputError
from ..stimuli import Stimuli
from ..trials import Span
from .base import Wiring, steady_time
from .codes import TtlDecoder, code_book
from .readings import Edge
from .spec import TtlSpec, timing_of
from .streaming import PROBE_MARGIN_S, WiredSource


class TtlSource(WiredSource):
    """A subclass gives each `_change`, advances the buffer, ties its clock to this computer's, and finds the onsets."""

    def __init__(self, spec: TtlSpec, stimuli: Stimuli, delay_s: float, now: Callable[[], float] = steady_time) -> None:
        super().__init__(stimuli, timing_of(spec), spec.lead + PROBE_MARGIN_S, delay_s, now, coded=spec.coded)
        self._wires = spec
        self._book = code_book(stimuli.ids, spec.by, spec.codes) if spec.codes else {}
        self._decoders: dict[int, TtlDecoder] = defaultdict(lambda: TtlDecoder(spec.trigger, spec.lines))
        self._rises: dict[int, tuple[Edge, float]] = {}
        """Each device's last edge, with its time on the source's clock."""
        self._offsets_s: deque[float] = deque(maxlen=20)
        """This computer's clock less the source's, at recent moments when nothing was waiting to be read."""
        self._pulses: Counter[tuple[int, int]] = Counter()
        self._at_s = -inf

    def follow(self, stimuli: Stimuli, span_s: Span) -> None:
        if self._wires.codes and len(stimuli) > len(self.stimuli):
            with suppress(InputError):  # the stimuli that have no code are then not `available`
                self._book = code_book(stimuli.ids, self._wires.by, self._wires.codes)
        super().follow(stimuli, span_s)

    def available(self) -> list[str] | None:
        return list(self._book.values()) if 0 < len(self._book) < len(self.stimuli) else None

    def distrust_rows(self, problem: str) -> None:
        if self._wires.codes and self._wires.by != "id":
            raise InputError(problem)

    def wiring(self) -> Wiring:
        return super().wiring()._replace(pulses=dict(self._pulses))

    def _change(self, device: int, time_s: float, line: int, high: bool, word: int) -> None:
        self._pulses[device, line] += high
        if self._wires.takes(device):
            self._decoders[device].event(time_s, line, high, word)

    def _tie_clock(self, now_s: float, *, caught_up: bool) -> None:
        """Learn that the buffer's clock had come this far at `now_s`."""
        self._alive_s = now_s
        if caught_up or not self._offsets_s:
            self._offsets_s.append(now_s - self._buffer.clock_s)
        self._heard_s = self._buffer.complete_s + min(self._offsets_s)

    def _forget_clock(self) -> None:
        self._offsets_s.clear()
        self._decoders.clear()
        self._rises.clear()

    def _find_onsets(self) -> None:
        clock_s = self._buffer.clock_s
        found = [(*onset, node) for node, decoder in self._decoders.items() for onset in decoder.onsets(clock_s)]
        for onset_s, code, node in sorted(found, key=lambda onset: onset[0]):
            now_s = self._now()
            self._at_s = at_s = max(min(onset_s + min(self._offsets_s, default=now_s - clock_s), now_s), self._at_s)
            if code is None:
                self._rises[node] = self._edge(at_s, onset_s, device=node), onset_s
            else:
                self._coded_edge(at_s, onset_s, code, self._book)
        for node, (edge, onset_s) in list(self._rises.items()):
            if (fell_s := self._decoders[node].fell_s) > onset_s:
                edge.width_s = fell_s - onset_s
                del self._rises[node]
