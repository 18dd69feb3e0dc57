"""Running sums of every unit's responses to every row: all that the model needs of the trials."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from ...acquisition.trials import EDGE_S, Trial, spikes_between
from ..features.rows import Rows

_BY_ROW = ("roots", "totals", "squares", "repeats")
_STEPS, _REACH = 128, 8
"""Tables have so many entries for each unit of a root, up to the root where they have levelled off."""


def root(counts: np.ndarray) -> np.ndarray:
    """Square roots on a grid of 1/256, whose sums are exact in single precision, so their order cannot matter."""
    return np.rint(np.sqrt(counts, dtype=np.float32) * 256) / 256


def _poisson_tables() -> tuple[np.ndarray, np.ndarray]:
    """For Poisson counts: the mean less the squared mean root, by mean root; and the mean root less √mean, by that."""
    counts, roots = np.arange(160), np.arange(_STEPS * _REACH + 2) / _STEPS
    log_factorials, means = np.cumsum(np.log(np.maximum(counts, 1))), roots[:, None] ** 2
    mean_roots = np.exp(counts * np.log(means + 1e-300) - means - log_factorials) @ np.sqrt(counts)
    return np.interp(roots, mean_roots, roots**2 - mean_roots**2), mean_roots - roots


_EXCESS, _SHORTFALL = _poisson_tables()


def _looked_up(table: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """Linear interpolation. Even steps make it several times as quick as `numpy.interp`."""
    places = np.fmin(roots, _REACH) * _STEPS
    whole = places.astype(np.intp)
    below = table.take(whole)
    return below + (table[1:].take(whole) - below) * (places - whole)


def expected_count(mean_root: np.ndarray) -> np.ndarray:
    """The mean of a Poisson count whose square root has this mean."""
    mean_root = np.maximum(mean_root, 0)
    return mean_root**2 + _looked_up(_EXCESS, mean_root)


def expected_root(mean: np.ndarray) -> np.ndarray:
    """The mean square root of a Poisson count with this mean: the inverse of `expected_count`."""
    root = np.sqrt(np.maximum(mean, 0))
    return root + _looked_up(_SHORTFALL, root) * (_REACH / np.maximum(root, _REACH))


def binned(times_s: np.ndarray, starts_s: np.ndarray, edges_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which spike falls in which segment and bin, for times in any order. Segments may overlap or leave gaps."""
    first, last = (starts_s.searchsorted(times_s - (edge - EDGE_S), "right") for edge in (edges_s[-1], edges_s[0]))
    spike = np.repeat(np.arange(len(times_s)), last - first)
    segment = np.arange(len(spike)) + (last - np.cumsum(last - first))[spike]
    return spike, segment, bin_of(times_s[spike] - starts_s[segment], edges_s)


def bin_of(times_s: np.ndarray, edges_s: np.ndarray) -> np.ndarray:
    """The bin of each time inside evenly spaced edges. A spike on an edge belongs to the later bin."""
    bins = len(edges_s) - 1
    slots = ((times_s - (edges_s[0] - EDGE_S)) * (bins / (edges_s[-1] - edges_s[0]))).astype(np.intp)
    return np.minimum(slots, bins - 1, out=slots)


def _firsts(rows: Rows) -> np.ndarray:
    """(stimulus + 1,) each one's first row."""
    every = np.arange(rows.stimulus[-1] + 2)
    return np.searchsorted(rows.stimulus, every) if rows.segmented else every


class Presentations(NamedTuple):
    """The rows that some trials played, and the responses to each."""

    trial: np.ndarray
    """(presentation,) its place among those trials."""
    rows: np.ndarray
    values: np.ndarray
    """(presentation, unit, bin) counts, or amplitudes in one bin."""
    recorded: np.ndarray
    """(presentation, unit)."""


class Sums:
    """Each trial's square root is taken before averaging, so the number of repeats does not bias the mean.

    Memory is touched only for played rows. `edges_s` is None for amplitudes.
    """

    def __init__(self, rows: Rows, edges_s: np.ndarray | None, units: int) -> None:
        self.rows, self.edges_s = rows, edges_s
        self.bins = 1 if edges_s is None else len(edges_s) - 1
        self._firsts = _firsts(rows)
        self._room: dict[str, np.ndarray] = {}
        kind = float if edges_s is None else np.float32
        self.roots = np.zeros((len(rows), units, self.bins), kind)
        self.totals = np.zeros((len(rows), units), kind)
        """(row, unit) the sum of counts or amplitudes, over trials and bins."""
        self.squares = np.zeros((len(rows), units), kind)
        """(row, unit) the sum of those totals' squares, over trials."""
        self.repeats = np.zeros((len(rows), units), np.float32)
        self.signed = np.zeros(units, bool)
        """(unit,) some amplitude was negative, so the unit's amplitudes take no root."""
        self.fractional = np.zeros(units, bool)
        """(unit,) some amplitude was not a whole number, so they are not counts."""

    def rows_of(self, stimulus: int) -> slice:
        """The rows of one stimulus."""
        return slice(self._firsts[stimulus], self._firsts[stimulus + 1])

    def make_room(self, units: int) -> None:
        """Let there be at least so many units."""
        if units > (had := len(self.signed)):
            vars(self).update(vars(self.for_rows(self.rows, max(units, had + had // 2))))

    def for_rows(self, rows: Rows, units: int = 0) -> Sums:
        """A copy with room for more rows, which follow these, or for more units."""
        had, played = len(self.signed), np.flatnonzero(self.repeats.any(1))
        more = Sums(rows, self.edges_s, max(units, had))
        for name in _BY_ROW:
            getattr(more, name)[played, :had] = getattr(self, name)[played]
        more.signed[:had], more.fractional[:had] = self.signed, self.fractional
        return more

    def grown(self, rows: Rows) -> Sums:
        """Sums for more rows, which take over these ones' memory. Room is kept, so a row at a time copies nothing."""
        more, count = copy(self), len(rows)
        if not self._room or count > len(self._room["roots"]):
            played, more._room = np.flatnonzero(self.repeats.any(1)), {}
            for name in _BY_ROW:
                sums = getattr(self, name)
                more._room[name] = np.zeros((count + count // 4 + 64, *sums.shape[1:]), sums.dtype)
                more._room[name][played] = sums[played]
        vars(more).update({name: room[:count] for name, room in more._room.items()}, rows=rows, _firsts=_firsts(rows))
        return more

    def presented(self, trials: Sequence[Trial], stimuli: np.ndarray) -> Presentations:
        """The responses of some trials that name the same units, given the position of each one's stimulus."""
        firsts, lengths = self._firsts[stimuli], self._firsts[1:][stimuli] - self._firsts[stimuli]
        trial, before = np.repeat(np.arange(len(trials)), lengths), np.cumsum(lengths) - lengths
        rows, units = np.arange(len(trial)) + (firsts - before)[trial], len(trials[0].units)
        every = np.ones(units, bool)
        recorded = np.array([every if each.recorded is None else each.recorded for each in trials])[trial]
        if (edges_s := self.edges_s) is None:
            values = np.array([each.values for each in trials], float)
            return Presentations(trial, rows, values[..., None], recorded & np.isfinite(values))
        stops_s = self.rows.start_s[firsts + lengths - 1] + edges_s[-1]
        owner, times_s, unit = spikes_between(trials, float(edges_s[0]), stops_s.tolist())
        if len(rows) == len(trials):
            slots = (owner * units + unit) * self.bins + bin_of(times_s, edges_s)
        else:
            starts_s = self.rows.start_s[self.rows_of(stimuli[lengths.argmax()])]
            spike, segment, slot = binned(times_s, starts_s, edges_s)
            slots = ((before[owner[spike]] + segment) * units + unit[spike]) * self.bins + slot
            slots = slots[segment < lengths[owner[spike]]]
        counts = np.bincount(slots, minlength=len(rows) * units * self.bins).astype(np.float32)
        return Presentations(trial, rows, counts.reshape(len(rows), units, self.bins), recorded)

    def add(self, new: Presentations, columns: np.ndarray | slice, sign: int = 1) -> None:
        """Add presentations whose units are these `columns`; or with a `sign` of -1, take counts out again."""
        values = new.values if new.recorded.all() else np.where(new.recorded[..., None], new.values, 0)
        totals = values @ np.ones(self.bins, values.dtype)
        if self.edges_s is None:
            self.signed[columns] |= (totals < 0).any(0)
            self.fractional[columns] |= (totals != np.rint(totals)).any(0)
        roots = np.sqrt(np.abs(values)) if self.edges_s is None else root(values)
        change, parts = np.add if sign > 0 else np.subtract, (roots, totals, totals**2, new.recorded)
        for chosen in _in_rounds(new.rows):
            at = new.rows[chosen] if isinstance(columns, slice) else new.rows[chosen, None], columns
            for sums, part in zip((self.roots, self.totals, self.squares, self.repeats), parts, strict=True):
                sums[at] = change(sums[at], part[chosen])

    def means(self, rows: np.ndarray, cells: Sequence[int]) -> np.ndarray:
        """(cell, row, bin) what the model is fitted to: mean roots, or the means of signed amplitudes."""
        index = np.ix_(rows, np.array(cells, int))
        sums = self.roots[index].astype(float)
        if (signed := self.signed[list(cells)]).any():
            sums[:, signed, 0] = self.totals[index][:, signed]
        return (sums / np.maximum(self.repeats[index], 1)[:, :, None]).swapaxes(0, 1)

    def noise(self, cell: int) -> float | None:
        """The variance of one trial about `means`, summed over bins. None without repeats."""
        rows = np.flatnonzero(self.repeats[:, cell] > 1)
        if not len(rows):
            return None
        repeats = self.repeats[rows, cell]
        squares = (self.squares if self.signed[cell] else self.totals)[rows, cell].sum(dtype=float)
        return max(float(squares - repeats @ (self.means(rows, [cell])[0] ** 2).sum(1)), 0) / float((repeats - 1).sum())


def _in_rounds(rows: np.ndarray) -> list[np.ndarray] | list[slice]:
    """The places of each row's first appearance, then those of its second, and so on. So sums keep their order."""
    if (rows[1:] > rows[:-1]).all():
        return [slice(None)]
    order = rows.argsort(kind="stable")
    earlier = np.arange(len(rows)) - rows[order].searchsorted(rows[order])
    return np.split(order[earlier.argsort(kind="stable")], np.bincount(earlier).cumsum()[:-1])


def patterns(
    repeats: np.ndarray, cells: Sequence[int], usable: np.ndarray | None = None
) -> Iterator[tuple[list[int], np.ndarray, np.ndarray]]:
    """From (row, unit) `repeats`: cells that saw the same trials, their `usable` played rows, and the rows' repeats."""
    alike = defaultdict(list)
    repeats = np.ascontiguousarray(repeats[:, cells].T) * (1 if usable is None else usable)
    for position, pattern in enumerate(repeats):
        alike[pattern.tobytes()].append(position)
    for positions in alike.values():
        played = np.flatnonzero(repeats[positions[0]])
        yield [cells[position] for position in positions], played, repeats[positions[0], played]
