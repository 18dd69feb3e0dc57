"""Finding the edges of digital and analog triggers in a SpikeGLX ``.bin``, a piece at a time."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

MOST_EDGES = 500_000
"""On one line. One that changes more often carries a clock or a signal, and no triggers."""
_PIECE_WORDS = 2**17
"""A piece and its thresholds stay in the processor's cache."""
_GLIMPSES, _GLIMPSE_ROWS = 200, 2048
_GOLDEN = 0.6180339887498949
_LOWEST, _HIGHEST = -(2**15), 2**15 - 1


class Edges(NamedTuple):
    """One line's changes: the first sample in the new state, and whether that is high."""

    samples: np.ndarray
    rising: np.ndarray


Line = tuple[int, int | None]
"""A column of the file, and a bit of it, or None for an analog column."""


def find_edges(
    path: Path, channels: int, digital: Collection[int], analog: Collection[int], least_step: int
) -> tuple[dict[Line, Edges], list[Line]]:
    """The edges of each line that changes, and the lines that change but carry no triggers.

    An analog column carries triggers if it switches between two levels at least `least_step` apart. Its edges are
    where it crosses halfway. The levels come from glimpses across the file, so that the whole is read only once.
    """
    with path.open("rb", buffering=0) as file:
        data = _Rows(file, channels, path.stat().st_size // (2 * channels))
        starts = np.arange(0, data.length - 1, data.piece)
        if not len(starts):
            return {}, []
        glimpses = data.glimpses((np.arange(_GLIMPSES) * _GOLDEN % 1 * data.length).astype(int) if analog else [])
        levels = {column: _threshold(glimpses[:, column], least_step) for column in analog}
        others: list[Line] = [(column, None) for column, level in levels.items() if level is None]
        thresholds = {column: level[0] for column, level in levels.items() if level}
        edges, busy = _scan(data, starts, digital, thresholds)
        for column in [c for c, level in levels.items() if level and not level[1] and (c, None) in edges]:
            # The glimpses missed its pulses. Now that they are found, their height is known.
            samples = edges.pop((column, None)).samples
            around = data.glimpses(samples[:: -(-len(samples) // 50)] - 8)
            level = _threshold(np.r_[glimpses[:, column], around[:, column]], least_step)
            pieces = np.unique((samples[:, None] - 1) // data.piece + np.arange(-1, 2)) * data.piece
            if level and level[1]:
                edges |= _scan(data, np.intersect1d(pieces, starts), (), {column: level[0]})[0]
            else:
                others.append((column, None))
    return edges, others + busy


def sync_edges(path: Path, channels: int, column: int, bit: int, period: float) -> np.ndarray:
    """Rising edges of a square wave of `period` samples on one bit: two or three in every ten periods.

    They are found by bisection, since a probe's file is far too large to read for one bit.
    """
    with path.open("rb", buffering=0) as file:
        length = path.stat().st_size // (2 * channels)

        def high(sample: int) -> bool:
            file.seek(2 * (sample * channels + column))
            return bool(int.from_bytes(file.read(2), "little") >> bit & 1)

        edges = set()
        for start in (*np.arange(0, length, 10 * period), max(length - 1 - 3 * period, 0)):
            grid = np.unique(np.minimum(start + period / 4 * np.arange(13), length - 1).astype(int)).tolist()
            states = [high(sample) for sample in grid] if length else []
            for step in (step for step in range(len(states) - 1) if states[step + 1] and not states[step]):
                low, top = grid[step : step + 2]
                while top - low > 1:
                    middle = (low + top) // 2
                    low, top = (low, middle) if high(middle) else (middle, top)
                edges.add(top)
    return np.array(sorted(edges), float)


class _Rows:
    """A file of time points."""

    def __init__(self, file: BinaryIO, channels: int, length: int) -> None:
        self.file, self.channels, self.length = file, channels, length
        self.piece = max(_PIECE_WORDS // channels, 16)

    def read(self, start: int, into: np.ndarray) -> np.ndarray:
        """As many words from this time point on as fill the buffer, or as the file still holds."""
        words = into[: (self.length - start) * self.channels]
        self.file.seek(2 * self.channels * start)
        size = self.file.readinto(words.data)  # pyright: ignore[reportAttributeAccessIssue]
        return words[: size // (2 * self.channels) * self.channels]

    def glimpses(self, starts: Iterable[int]) -> np.ndarray:
        """(time point, channel) short stretches from these time points on."""
        size = min(_GLIMPSE_ROWS, self.piece) * self.channels
        pieces = [self.read(max(start, 0), np.empty(size, "<i2")) for start in sorted(starts)]
        return np.concatenate([np.empty(0, "<i2"), *pieces]).reshape(-1, self.channels)


def _aligned_words(count: int) -> np.ndarray:
    """An array that starts on a cache line, where vector instructions are fastest."""
    spare = np.empty(count + 32, "<i2")
    return spare[-spare.ctypes.data % 64 // 2 :][:count]


def _set_among(flags: bytearray, count: int) -> np.ndarray:
    """The places of the ones among the first so many bytes. Where they are few, searching is far faster than NumPy."""
    places = [-1]
    while (place := flags.find(1, places[-1] + 1, count)) >= 0:
        places.append(place)
        if len(places) > 64:
            return np.frombuffer(flags, bool, count).nonzero()[0]
    return np.array(places[1:], int)


def _threshold(values: np.ndarray, least_step: int) -> tuple[int, bool] | None:
    """The level that triggers cross and whether they were seen, or None for a signal that is not two-levelled."""
    values = np.ascontiguousarray(values)
    low, high = int(values.min()), int(values.max())
    if high - low < least_step:  # at rest: either just below a pulse that rises, or high and waiting to fall
        return (low - least_step if low > 8 * least_step else high + least_step), False
    above = values > (low + high) // 2
    low, high = (int(side.mean()) for side in (values[~above], values[above]))
    quarter = (high - low) // 4
    near = (values > low - quarter) & (values < low + quarter) | (values > high - quarter) & (values < high + quarter)
    settled = min(near[above].mean(), near[~above].mean()) >= 0.75
    return ((low + high) // 2, True) if settled and high - low >= least_step else None


def _scan(
    data: _Rows, starts: np.ndarray, digital: Collection[int], thresholds: dict[int, int]
) -> tuple[dict[Line, Edges], list[Line]]:
    """The edges in the pieces at `starts`, and the lines that had too many.

    Each analog column is clamped to its threshold and the level above, and an unwanted one to a constant. Then any word
    that differs from the one a time point earlier is an edge, which whole pieces are searched for at once.
    """
    width = data.channels
    bounds, masks = np.zeros((2, width), np.int16), np.zeros(width, np.int16)
    bounds[:, list(digital)], masks[[*digital, *thresholds]] = [[_LOWEST], [_HIGHEST]], -1
    for column, level in thresholds.items():
        bounds[:, column] = np.clip(level, _LOWEST, _HIGHEST - 1) + np.arange(2)
    buffer, floor, ceiling = (_aligned_words(width * (data.piece + 1)) for _ in range(3))
    floor[:], ceiling[:] = np.tile(bounds, data.piece + 1)
    flags = bytearray(len(buffer))
    differs = np.frombuffer(flags, bool)
    clamped = len(digital) < width
    found: dict[Line, list[Edges]] = {}
    counts: dict[Line, int] = {}
    pending: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def sort_into_lines() -> None:
        places, before, after = (np.concatenate(arrays) for arrays in zip(*pending, strict=True))
        pending.clear()
        samples, columns = np.divmod(places, width)
        for column in np.unique(columns).tolist():
            rows = np.flatnonzero(columns == column)
            if column in thresholds:
                lines = {None: (rows, after[rows] > before[rows])}
            else:
                changed = (before[rows] ^ after[rows]) & masks[column]
                flips = {bit: rows[changed >> bit & 1 == 1] for bit in range(16)}
                lines = {bit: (flipped, after[flipped] >> bit & 1 == 1) for bit, flipped in flips.items()}
            for bit, (flipped, rising) in lines.items():
                line = (column, bit)
                counts[line] = counts.get(line, 0) + len(flipped)
                if counts[line] > MOST_EDGES:
                    found.pop(line, None)
                    if bit is None:
                        ceiling[column::width] = floor[column::width]
                    else:
                        masks[column] &= ~np.array(1 << bit, np.uint16).view(np.int16)
                elif len(flipped):
                    found.setdefault(line, []).append(Edges(samples[flipped] + 1, rising))

    waiting = 0
    for start in starts.tolist():
        words = data.read(start, buffer)
        size = len(words)
        if clamped:
            np.minimum(np.maximum(words, floor[:size], out=words), ceiling[:size], out=words)
        np.not_equal(words[width:], words[:-width], out=differs[: max(size - width, 0)])
        if len(places := _set_among(flags, max(size - width, 0))):
            pending.append((places + start * width, words[places], words[places + width]))
            waiting += len(places)
            if waiting > MOST_EDGES // 4:
                sort_into_lines()
                waiting = 0
    if pending:
        sort_into_lines()
    edges = {line: Edges(*map(np.concatenate, zip(*pieces, strict=True))) for line, pieces in found.items()}
    return edges, [line for line, count in counts.items() if count > MOST_EDGES]
