"""Which row of a playlist each pulse began, when pulses may be stray or lost.

A *reading* pairs pulses with rows, in order. Its score is the log probability of its faults, of the intervals that it
implies, and of the responses. Dynamic programming finds the best reading through every pairing of a pulse and a row,
and a pulse is labelled only if no reading that treats it otherwise comes close.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from math import log

import numpy as np

from ...trials import Spikes
from .evidence import Rhythm, Tuning, responses_to, with_logged_times

MARGIN = log(1000)
MOST_PAIRINGS = 2_000_000
"""The limit of pulses times the shifts that are tried."""
_STRAY, _STRAY_OUTSIDE, _LOST, _LOST_OUTSIDE, _BREAK = map(log, (0.01, 0.02, 0.01, 0.1, 1e-5))
"""A stray pulse in the run, and before or after it; a lost pulse; any number lost at an end; any longer mess."""
_DOUBT, _DOUBT_WITHOUT_RHYTHM = log(1 / 3), log(30)
"""With equal counts, the plain reading stands unless timing makes another at least this likely beside it."""
_WORTH_SAYING = log(1 / 300)
"""The user is told if another is at least this likely."""
_STRAYS_IN_A_ROW, _LOST_IN_A_ROW = 7, 3
"""Any more are a break, in which the rhythm is not followed."""
_FASTEST_PACE_S = 0.2
"""Any faster, and the spikes after a pulse may answer the stimulus before it."""


@dataclass(frozen=True)
class Matching:
    """The best reading, and how far it can be trusted."""

    rows: np.ndarray
    """(pulse,) its row from 0, or -1 for a stray pulse."""
    sure: np.ndarray
    """(pulse,) False where another reading fits too."""
    checked: bool = True
    """False if it rests on the equal counts, since timing and responses do not rule out a fault."""


def match_pulses(
    pulses_s: np.ndarray, labels: np.ndarray, spikes: Spikes | None = None, logged_s: np.ndarray | None = None
) -> Matching:
    """Pair ascending pulses, on the clock of `spikes`, with rows.

    `labels` count from 0, and are equal for rows that repeat each other. `logged_s` is when the stimulus program says
    that it played each row, on any clock.
    """
    count, equal = len(pulses_s), len(pulses_s) == len(labels)
    plain = np.where(np.arange(count) < len(labels), np.arange(count), -1)
    pace_s = float(np.median(np.diff(pulses_s))) if count > 5 else 0.0
    if pace_s <= 0 or count * (abs(count - len(labels)) + 13) > MOST_PAIRINGS:
        return Matching(plain, np.full(count, equal), checked=False)
    responses = None
    if spikes is not None and pace_s >= _FASTEST_PACE_S and _is_shuffled(labels, abs(count - len(labels)) + 13):
        responses = responses_to(pulses_s, spikes)
    slips = np.abs(np.diff(pulses_s) / pace_s - 1)
    unbroken = np.ptp(np.diff(pulses_s)) < 0.1 * pace_s and slips.max() < 1.5 * slips[1:-1].max() + 0.002
    if equal and unbroken:  # which leaves only a shift of the whole
        shifted = [] if responses is None else [_agreement(responses, np.roll(labels, by)) for by in (0, -2, -1, 1, 2)]
        if not shifted or shifted[0] > max(shifted) - MARGIN:
            return Matching(plain, np.ones(count, bool))
    lattice = _Lattice(pulses_s, len(labels), logged_s, pace_s)
    timed = lattice.readings(np.zeros(lattice.rows.shape))
    rhythmic = logged_s is not None or lattice.rhythm.is_steady
    lead = timed.lead_over(plain) if equal else np.inf
    stands = lead < (_DOUBT if rhythmic else _DOUBT_WITHOUT_RHYTHM)
    tunings = []
    if responses is not None:
        first = plain if stands else timed.matching().rows
        tunings = _tunings(lattice, first, np.r_[labels, -1], responses, rhythmic)
    found = _Readings(lattice.rows, *np.max([(r.paired, r.stray) for r in tunings or [timed]], 0))
    if stands and (rival := found.lead_over(plain)) < max(lead + 2, -2):
        return Matching(plain, np.ones(count, bool), (rhythmic or bool(tunings)) and rival < _WORTH_SAYING)
    matching = found.matching()
    if stands and not (matching.rows == plain).any():  # a late response would look the same
        return Matching(matching.rows, np.zeros(count, bool))
    twins = np.diff(pulses_s) < pace_s * min(4 * lattice.rhythm.spread, 0.1)  # either could be the true one
    return Matching(matching.rows, matching.sure & ~np.r_[twins, False] & ~np.r_[False, twins])


def _agreement(responses: np.ndarray, labels: np.ndarray) -> float:
    """How well the repeats agree, if the pulses are labelled so."""
    return float(Tuning(responses, labels, max(int(labels.max()), 0) + 1).scores(labels).sum())


def _is_shuffled(labels: np.ndarray, shifts: int) -> bool:
    """Whether a shift of the labels would part the repeats. In blocks or in a fixed order it keeps them together."""
    order = np.argsort(labels, kind="stable")
    repeats = np.c_[order[:-1], order[1:]][labels[order[:-1]] == labels[order[1:]]]
    if len(repeats) < 5:
        return False
    chance = ((np.bincount(labels) / len(labels)) ** 2).sum()
    together = [
        np.equal(*np.roll(labels, shift)[repeats].T).mean() for shift in range(1, min(shifts, len(labels) // 2))
    ]
    return max(together, default=1) < (1 + chance) / 2


@dataclass(frozen=True)
class _Readings:
    """The score of the best reading that pairs each pulse with each of `rows`, and of the best that calls it stray."""

    rows: np.ndarray
    paired: np.ndarray
    stray: np.ndarray
    """Of the same shape, and the same along each line."""

    def matching(self) -> Matching:
        scores, rows = np.c_[self.paired, self.stray[:, 0]], np.c_[self.rows, np.full(len(self.rows), -1)]
        second, first = np.sort(scores, 1)[:, -2:].T
        return Matching(rows[np.arange(len(rows)), scores.argmax(1)], first - second > MARGIN)

    def lead_over(self, rows: np.ndarray) -> float:
        """By how much the best other reading beats the one that gives every pulse these rows."""
        same = self.rows == rows[:, None]
        return float(max(self.paired[~same].max(), self.stray.max()) - self.paired[same].min())


class _Lattice:
    """Every pairing of a pulse with a row near its own number, and the score of each step between two pairings."""

    def __init__(self, pulses_s: np.ndarray, rows: int, logged_s: np.ndarray | None, pace_s: float) -> None:
        count = len(pulses_s)
        self.rhythm = Rhythm.of(pulses_s / pace_s)
        odd = np.count_nonzero(np.abs(self.rhythm.intervals - 1) > 4 * self.rhythm.spread)
        reach = 6 + min(int(odd), 60, (MOST_PAIRINGS // count - abs(rows - count) - 13) // 2)
        shifts = np.arange(min(0, rows - count) - reach, max(0, rows - count) + reach + 1)
        self.rows = np.arange(count)[:, None] + shifts
        self.rows[(self.rows < 0) | (self.rows >= rows)] = -1
        self._ends = [
            np.arange(count)[:, None] * _STRAY_OUTSIDE + np.where(self.rows > 0, _LOST_OUTSIDE, 0),
            np.arange(count)[::-1, None] * _STRAY_OUTSIDE + np.where(self.rows < rows - 1, _LOST_OUTSIDE, 0),
        ]
        # The shifts are symmetric, so going backwards is going forwards through the mirror image.
        self._steps = [
            self._step_scores(pulses_s, logged_s, pace_s),
            self._step_scores(-pulses_s[::-1], None if logged_s is None else -logged_s[::-1], pace_s),
        ]

    def _step_scores(self, pulses_s: np.ndarray, logged_s: np.ndarray | None, pace_s: float) -> np.ndarray:
        """(pulse, strays before it, rows lost before it, shift or 1)."""
        strays, lost = np.arange(_STRAYS_IN_A_ROW + 1), np.arange(_LOST_IN_A_ROW + 1)
        elapsed_s = pulses_s[:, None] - pulses_s[(np.arange(len(pulses_s))[:, None] - 1 - strays).clip(0)]
        density = np.stack([self.rhythm.density(elapsed_s / pace_s, rows) for rows in (lost + 1).tolist()], 2)[
            ..., None
        ]
        if logged_s is not None:
            expected_s = logged_s[self.rows[:, None]] - logged_s[(self.rows[:, None] - 1 - lost[:, None]).clip(0)]
            error_s = elapsed_s.astype(np.float32)[:, :, None, None] - expected_s.astype(np.float32)[:, None]
            density = with_logged_times(density.astype(np.float32), error_s, pace_s)
        return np.log(density) + (strays[:, None, None] * _STRAY + lost[:, None] * _LOST).astype(density.dtype)

    def readings(self, evidence: np.ndarray) -> _Readings:
        """With the responses' score for each pairing."""
        evidence = np.where(self.rows >= 0, evidence, -np.inf)
        ways_in = _arrivals(self._steps[0], evidence, self._ends[0])
        ways_out = _arrivals(self._steps[1], evidence[::-1, ::-1], self._ends[1][::-1, ::-1])[::-1, :, ::-1]
        before, after = ways_in.max(1) + evidence, ways_out.max(1) + evidence
        stray = np.full(len(evidence), -np.inf)
        stray[:-1] = np.maximum.accumulate((self._ends[0] + after).max(1)[::-1])[::-1][1:]
        stray[1:] = np.maximum(stray[1:], np.maximum.accumulate((before + self._ends[1]).max(1))[:-1])
        for back in range(1, min(_STRAYS_IN_A_ROW + 1, len(stray))):
            skipping = (ways_in[back:, back:-2].max(1) + after[back:]).max(1)
            stray[:-back] = np.maximum(stray[:-back], skipping)
        stray = np.maximum(stray, (ways_in[:, -2, 1:] + ways_out[:, -2, :-1]).max(1) - _BREAK + _STRAY)  # in a break
        paired = before + ways_out.max(1)
        return _Readings(self.rows, paired, np.broadcast_to(stray[:, None], paired.shape))


def _arrivals(steps: np.ndarray, evidence: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(pulse, way, shift) the best score up to each pairing: after 0, 1, ... strays, after a break, or as the first."""
    count, width, pad = *evidence.shape, _STRAYS_IN_A_ROW + 1
    best = np.full((count + pad, width + 2 * pad), -np.inf)
    strays, lost, shift = np.ogrid[:pad, : _LOST_IN_A_ROW + 1, :width]
    earlier = (pad - 1 - strays) * best.shape[1] + pad + shift + strays - lost
    ways, broken = np.empty((count, pad + 2, width)), np.full(width, -np.inf)
    ways[:, -1] = starts
    for pulse, way in enumerate(ways):
        (best[pulse:].ravel()[earlier] + steps[pulse]).max(1, out=way[:pad])
        way[pad] = broken + _BREAK
        here = best[pad + pulse, pad:-pad] = way.max(0) + evidence[pulse]
        broken[:-1] = broken[1:]
        broken = np.maximum(broken + _STRAY, np.maximum.accumulate(here))
    return ways


def _tunings(
    lattice: _Lattice, first: np.ndarray, labels: np.ndarray, responses: np.ndarray, rhythmic: bool
) -> list[_Readings]:
    """The readings under each of a few guesses at the tuning. None if the responses say nothing.

    Tuning that is learned from one reading favours that reading. So it is also learned from those shifts of the `first`
    reading, whole or in part, under which the repeats agree best. `labels` ends with -1, for stray pulses.
    """
    count, stimuli = len(first), int(labels.max()) + 1
    middle = np.flatnonzero(first >= 0)[np.count_nonzero(first >= 0) // 2]
    shifts = [(row - first[middle], 0, count) for row in lattice.rows[middle].tolist() if row >= 0]
    cuts = np.linspace(0, count, 3 if rhythmic else 7).astype(int).tolist()
    shifts += [(shift, *span) for shift in (-1, 1) for span in combinations(cuts, 2) if span != (0, count)]
    starts = []
    for shift, start, stop in shifts:
        rows = first.copy()
        rows[start:stop] += shift
        rows[(first < 0) | (rows < 0) | (rows >= len(labels) - 1)] = -1
        starts.append((_agreement(responses, labels[rows]), rows))
    starts.sort(key=lambda start: -start[0])
    if starts[0][0] < MARGIN:
        return []
    found = []
    for rows in [first, *(rows for agreement, rows in starts[:3] if agreement > starts[0][0] - 2 * MARGIN)]:
        for _ in range(0 if found and (rows == first).all() else 4):
            tuning = Tuning(responses, labels[rows], stimuli)
            found.append(lattice.readings(np.stack([tuning.scores(labels[column]) for column in lattice.rows.T], 1)))
            rows, former = found[-1].matching().rows, rows
            if (rows == former).all():
                break
    return found
