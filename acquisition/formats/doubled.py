"""Spikes that are listed twice, as when a table was pasted under itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..errors import some
from ..trials import Spikes
from .contents import Contents

_RUN = 30
"""So many of a unit's spikes on end must be there exactly twice. A coarse clock makes ties too, but not in runs."""
_WINDOWS, _WINDOW = 100, 256


def counted_once(contents: Contents) -> Contents:
    """These contents less the copies, with a remark. Not for rasters, whose spikes share their bins' times."""
    times_s, unit = contents.spikes.times_s, contents.spikes.unit
    sample = np.arange(0, len(unit), max(len(unit) // _WINDOWS, _WINDOW))[:, None] + np.arange(_WINDOW)
    sample = sample[sample < len(unit)]
    if _copies(times_s[sample], unit[sample])[1].sum() < _RUN:
        return contents
    order, again = _copies(times_s, unit)
    firsts = np.flatnonzero(~again)
    whose, pairs = unit[order[firsts]], np.r_[0, np.cumsum(np.diff(firsts, append=len(unit)) == 2)]
    runs = (pairs[_RUN:] - pairs[:-_RUN] == _RUN) & (whose[_RUN - 1 :] == whose[: 1 - _RUN])
    if not runs.any():
        return contents
    mostly = np.flatnonzero(np.bincount(unit[order], again) >= 0.5 * np.bincount(unit))  # too sparse for a run
    dropped = order[again & np.isin(unit[order], np.union1d(whose[: len(runs)][runs], mostly))]
    names = [contents.units[place] for place in np.unique(unit[dropped])]
    remark = f"{len(dropped)} spikes are listed twice, and were counted once. Their units are {some(names)}."
    spikes = Spikes(np.delete(times_s, dropped), np.delete(unit, dropped))
    return replace(contents, spikes=spikes, remarks=(*contents.remarks, remark))


def _copies(times_s: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that takes ascending spikes unit by unit, and which in that order repeat the one before."""
    order = np.argsort(unit, kind="stable")
    return order, (np.diff(times_s[order], prepend=-np.inf) == 0) & (np.diff(unit[order], prepend=-1) == 0)
