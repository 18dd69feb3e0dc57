"""The recent spikes of a live source, and which stretches of its clock were really heard."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from ..trials import EDGE_S, Span, Spikes, Trial

MOST_UNITS = 10_000
_LONGEST_ID = 200
_MOST_DELAY_S = 5.0


class SpikeBuffer:
    """All times are on the source's clock, which must never run backwards."""

    def __init__(self, delay_s: float) -> None:
        self.clock_s = -np.inf
        self.delay_s = delay_s
        """How far behind the clock a spike may arrive. It grows when one comes later than that."""
        self.spike_count = 0
        self.units: tuple[str, ...] = ()
        self._positions: dict[str, int] = {}
        self._since_s = np.full(MOST_UNITS, np.inf)
        self._before_first_trial = True
        self._chunks: deque[tuple[float, float, np.ndarray, np.ndarray]] = deque()
        self._gaps: deque[Span] = deque()
        self._deaf_since_s: float | None = -np.inf

    @property
    def complete_s(self) -> float:
        """The time up to which no more spikes will come."""
        return self.clock_s - self.delay_s

    @property
    def hearing(self) -> bool:
        return self._deaf_since_s is None

    def add(self, times_s: np.ndarray, names: list[str]) -> None:
        """Take spikes in any order, each with its unit's id."""
        if not names:
            return
        self._name(names)
        unit = np.array([self._positions[name] for name in names], np.int32)
        np.minimum.at(self._since_s, unit, -np.inf if self._before_first_trial else times_s)
        first_s = float(times_s.min())
        self._chunks.append((first_s, float(times_s.max()), times_s, unit))
        self.spike_count += len(names)
        if self._deaf_since_s is None:
            self.delay_s = max(self.delay_s, min(1.5 * (self.clock_s - first_s), _MOST_DELAY_S))

    def enrol(self, names: Sequence[str]) -> None:
        """Count these units as recorded, whether or not they fire."""
        self._name(names)
        self._since_s[[self._positions[name] for name in names]] = -np.inf

    def _name(self, names: Sequence[str]) -> None:
        if new := [name for name in dict.fromkeys(names) if name not in self._positions]:
            if len(self.units) + len(new) > MOST_UNITS:
                raise ValueError(f"there are over {MOST_UNITS:,} units")
            if max(map(len, new)) > _LONGEST_ID:
                raise ValueError(f"a unit's id has over {_LONGEST_ID} characters")
            self._positions |= {name: position for position, name in enumerate(new, len(self.units))}
            self.units += tuple(name if name.isprintable() else repr(name)[1:-1] for name in new)

    def advance(self, clock_s: float) -> None:
        """Learn that the source's clock has come this far. That ends any stretch of loss."""
        self.clock_s = max(self.clock_s, clock_s)
        self.resume(self.clock_s)

    def resume(self, from_s: float) -> None:
        """Learn that every spike from this time on will arrive."""
        if self._deaf_since_s is not None:
            self._gaps.append((self._deaf_since_s, from_s))
            self._deaf_since_s = None

    def interrupt(self) -> None:
        """Learn that spikes may be missing from here until the next `advance` or `resume`."""
        if self._deaf_since_s is None:
            self._deaf_since_s = self.complete_s

    def retire_units(self) -> None:
        """Count every unit as unrecorded until it fires again."""
        self._since_s[:] = np.inf

    def trial(self, stimulus: str, onset_s: float, span_s: Span) -> Trial | None:
        """The trial around an onset, or None if spikes after the onset were lost. Loss before it shortens the baseline.

        A unit that first fires during a later trial than the first may have been sorted just then, so it counts as
        recorded only from the next one.
        """
        start_s, stop_s = onset_s + span_s[0], onset_s + span_s[1]
        gaps = [*self._gaps, (self.complete_s if self._deaf_since_s is None else self._deaf_since_s, np.inf)]
        heard_from_s = max((last for first, last in gaps if first < stop_s), default=-np.inf)
        if heard_from_s > max(onset_s, start_s):
            return None
        if heard_from_s > start_s:
            start_s, span_s = heard_from_s, (heard_from_s - onset_s, span_s[1])
        self._before_first_trial = False
        near = [chunk for chunk in self._chunks if chunk[0] < stop_s and chunk[1] >= start_s - EDGE_S]
        times_s = np.concatenate([np.empty(0), *(chunk[2] for chunk in near)])
        unit = np.concatenate([np.empty(0, np.int32), *(chunk[3] for chunk in near)])
        recorded = self._since_s[: len(self.units)] <= start_s
        kept = recorded[unit]
        whole = Trial(
            stimulus,
            self.units,
            Spikes.sorted(times_s[kept], unit[kept]),
            recorded=None if recorded.all() else recorded,
            onset_s=onset_s,
        )
        return whole.cropped(*span_s)

    def keep_last(self, seconds: float) -> None:
        """Forget older spikes. Their time then counts as unheard."""
        horizon_s = self.clock_s - seconds
        while self._chunks and self._chunks[0][1] < horizon_s:
            self._chunks.popleft()
        while self._gaps and self._gaps[0][1] < horizon_s:
            self._gaps.popleft()
        self._gaps.appendleft((-np.inf, horizon_s - EDGE_S))
