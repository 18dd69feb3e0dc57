"""Every presentation's binned spike counts, kept as they arrive, so that a fit need not go through the spikes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .cell import CellResponses
from .sums import Presentations

_PAGE = 512


@dataclass(eq=False)
class _Page:
    counts: np.ndarray
    """(presentation, unit, bin) a byte each, unless some count needs more."""
    recorded: np.ndarray
    """(presentation, unit)."""
    places: np.ndarray
    """(presentation, 2) the trial and the row."""
    used: int = 0


class CountTable:
    """It grows a page at a time, so no trial waits for the earlier ones to be copied."""

    def __init__(self, bins: int) -> None:
        self._bins, self._pages = bins, list[_Page]()

    def add(self, trials: np.ndarray, shown: Presentations, columns: np.ndarray | slice, units: int) -> None:
        """Take the counts of the trials at these positions. Their units are these `columns` of so many `units`."""
        counts = shown.values
        page = self._pages[-1] if self._pages else None
        if page is None or page.used + len(counts) > len(page.counts) or units > page.counts.shape[1]:
            shape = max(_PAGE, len(counts)), units + units // 8 * (page is not None and units > page.counts.shape[1])
            page = _Page(np.zeros((*shape, self._bins), np.uint8), np.zeros(shape, bool), np.zeros((shape[0], 2), int))
            self._pages.append(page)
        if counts.max(initial=0) > 255 and page.counts.dtype == np.uint8:
            page.counts = page.counts.astype(np.uint32)
        new = slice(page.used, page.used + len(counts))
        page.counts[new, columns], page.recorded[new, columns] = counts, shown.recorded
        page.places[new, 0], page.places[new, 1] = trials[shown.trial], shown.rows
        page.used = new.stop

    def unit(self, column: int, wanted: np.ndarray) -> CellResponses:
        """One unit's responses, without spike times, in the trials that a (trial,) mask marks."""
        counts, places = [np.empty((0, self._bins))], [np.empty((0, 2), int)]
        for page in self._pages:
            if column < page.counts.shape[1]:
                kept = np.flatnonzero(page.recorded[: page.used, column] & wanted[page.places[: page.used, 0]])
                counts.append(page.counts[kept, column])
                places.append(page.places[kept])
        trial, row = np.concatenate(places).T
        played = np.bincount(row) > 0
        return CellResponses(np.flatnonzero(played), (np.cumsum(played) - 1)[row], np.concatenate(counts), trial=trial)
