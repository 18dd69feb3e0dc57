"""From raw TTL edges to each line's pulses, and to the codes that the lines spell together."""

import numpy as np

from ..errors import some
from .contents import Events, rows_by_key

SKEW_S = 1e-4
"""Lines that change within this time of each other set one code."""
_WORD_LINES = 64
_RESTING = 0.2
"""A port rests in a state that more than this share of its changes lead to."""


def decode(
    name: str,
    times_s: np.ndarray,
    lines: np.ndarray,
    rising: np.ndarray,
    words: np.ndarray | None = None,
    high: int = 0,
) -> tuple[Events, list[str]]:
    """The edges of one TTL port, with `lines` counted from 1, and remarks on those that repeat or do not pair.

    `high` has the bits that are set throughout. They are part of each code, unless the port rests on them.
    """
    edges = {"line": lines, "state": rising.astype(int)}
    words = _words(lines, rising) | np.uint64(high) if words is None else words
    last = np.r_[np.diff(times_s) > SKEW_S, True][: len(times_s)]
    first = np.r_[True, last[:-1]][: len(times_s)]
    settled = words[last][first.cumsum() - 1]

    views, twice, unpaired = {}, 0, []
    for line, rows in rows_by_key(lines).items():
        again = np.r_[False, (np.diff(times_s[rows]) == 0) & (rising[rows][1:] == rising[rows][:-1])]
        rows, twice = rows[~again], twice + again.sum()
        up = rising[rows]
        closed = np.r_[up[:-1] & ~up[1:], False]
        views[f"line {line}"] = Events(times_s[rows[up]], {"word": settled[rows[up]]})
        if lone := [
            f"{n} {kind}"
            for n, kind in ((up.sum() - closed.sum(), "rising"), ((~up).sum() - closed.sum(), "falling"))
            if n
        ]:
            unpaired.append(f"line {line} ({' and '.join(lone)})")
    if len(views) > 1:
        code, at_s = words[last], times_s[first]
        changed = np.r_[True, code[1:] != code[:-1]]
        code, at_s = code[changed], at_s[changed]
        if high and np.mean(code == high) > _RESTING:
            code = code ^ np.uint64(high)
        views["word"] = Events(at_s, {"word": code})[code != 0]

    remarks = [f"{name}: edges that were delivered twice were counted once: {twice}."] if twice else []
    if unpaired:
        remarks.append(f"{name} has unpaired edges on {some(unpaired)}. Every rising edge still counts as an onset.")
    return Events(times_s, edges, views=views, kind="edges"), remarks


def _words(lines: np.ndarray, rising: np.ndarray) -> np.ndarray:
    """The state of all lines after each edge. A line whose first edge falls was high from the start."""
    words = np.zeros(len(lines), np.uint64)
    for line in np.unique(lines[(lines >= 1) & (lines <= _WORD_LINES)]).tolist():
        on_line = lines == line
        states = rising[on_line]
        words |= np.r_[~states[:1], states][on_line.cumsum()].astype(np.uint64) << np.uint64(line - 1)
    return words
