"""Finding the recorded edges that a live run's onsets were, from the pattern of their intervals."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

_FASTEST = 3e-4
"""Two clocks' rates differ by less than this."""
_WINDOW, _LEAST, _ANCHORS, _TRIED = 12, 4, 5, 4
_SAMPLE_S, _EVEN_S = 5e-5, 0.002
SAME_CLOCK_S = 0.02
"""Onsets this close to their edges were timed on the acquisition system's own clock."""


@dataclass(frozen=True, eq=False)
class Match:
    """For each onset, the position of its edge or -1; and how far onsets lie from their edges once the clocks agree."""

    edges: np.ndarray
    residuals_s: np.ndarray
    certain: bool = True
    """False if the onsets fit other edges just as well."""

    @property
    def count(self) -> int:
        return len(self.residuals_s)

    @property
    def rms_s(self) -> float:
        return float(np.sqrt(np.mean(self.residuals_s**2))) if self.count else np.inf

    def bridged(self) -> np.ndarray:
        """The edges, with onsets paired in order between two pairs that have as many edges as onsets between them."""
        rows, every = np.flatnonzero(self.edges >= 0), np.arange(len(self.edges))
        steps = self.edges[rows] - rows
        before, after = rows.searchsorted(every, "right") - 1, rows.searchsorted(every).clip(max=len(rows) - 1)
        return np.where(
            (before >= 0) & (every <= rows[-1]) & (steps[before] == steps[after]), every + steps[before], -1
        )

    def lead_s(self, onsets_s: np.ndarray, edges_s: np.ndarray) -> float:
        """How much later the first matched edge is on its clock than its onset is on the other."""
        first = int(np.argmax(self.edges >= 0))
        return float(edges_s[self.edges[first]] - onsets_s[first])


def match_edges(onsets_s: np.ndarray, edges_s: np.ndarray, within_s: float, lead_s: float | None = None) -> Match:
    """Pair onsets in the order played with ascending edges on another clock, each to `within_s`.

    Either side may have extra entries or lack some, and the onsets' clock may restart or jump. Evenly spaced onsets fit
    shifted edges too. Then the pairing stands only if it has the known `lead_s`, both were timed on one clock, or every
    onset and every edge is used.
    """
    found, residuals_s = np.full(len(onsets_s), -1), [np.empty(0)]
    restarts = np.r_[0, np.flatnonzero(np.diff(onsets_s) < 0) + 1, len(onsets_s)]
    stretches, certain = list(zip(restarts[:-1].tolist(), restarts[1:].tolist(), strict=True)), True
    while stretches:
        start, stop = stretches.pop(int(np.argmax(np.diff(stretches))))
        low, later = found[:start].max(initial=-1) + 1, found[stop:][found[stop:] >= 0]
        match = _best(onsets_s[start:stop], edges_s[low : later.min(initial=len(edges_s))], within_s, lead_s)
        if match is None or not (match.certain or len(residuals_s) == 1):
            continue
        paired = start + np.flatnonzero(match.edges >= 0)
        found[paired] = low + match.edges[match.edges >= 0]
        residuals_s.append(match.residuals_s)
        certain &= match.certain
        if match.certain:
            stretches += [(start, int(paired[0])), (int(paired[-1]) + 1, stop)]
    return Match(found, np.concatenate(residuals_s), certain)


def _best(onsets_s: np.ndarray, edges_s: np.ndarray, within_s: float, lead_s: float | None) -> Match | None:
    """The pairing that one straight line between the clocks gives."""
    if min(len(onsets_s), len(edges_s)) < _LEAST:
        return None
    middles_s, matches = (edges_s[1:] + edges_s[:-1]) / 2, {}
    for anchor in np.unique(np.linspace(0, max(len(onsets_s) - _WINDOW, 0), _ANCHORS).astype(int)).tolist():
        steps_s = onsets_s[anchor : anchor + _WINDOW] - onsets_s[anchor]
        expected_s = edges_s[:, None] + steps_s
        misses_s = np.abs(edges_s[middles_s.searchsorted(expected_s)] - expected_s)
        hits = misses_s <= 2 * within_s + _FASTEST * steps_s
        fitting = np.flatnonzero(hits.mean(1) >= 0.6)
        leads_s = edges_s[fitting] - onsets_s[anchor]
        overlaps = np.diff(onsets_s.searchsorted(edges_s[[0, -1]] + [-within_s, within_s] - leads_s[:, None])).ravel()
        ranks = (np.median(misses_s[fitting], 1), -overlaps, np.abs(leads_s - (lead_s or 0)))
        for edge in np.unique([fitting[np.argsort(rank, kind="stable")[:_TRIED]] for rank in ranks]).tolist():
            if not any(match.edges[anchor] == edge for match in matches.values()):
                match = _grown(onsets_s, edges_s, middles_s, anchor, edge, within_s)
                matches[match.edges.tobytes()] = match

    def share(match: Match) -> float:
        """Of the onsets or edges between its first pair and its last, whichever are fewer."""
        rows = np.flatnonzero(match.edges >= 0)
        return match.count / (1 + min(np.ptp(rows), np.ptp(match.edges[rows])))

    def follows(match: Match) -> bool:
        """Whether the onsets' intervals vary with the edges', as those of another run with the same pace do not."""
        gaps_s = np.diff(edges_s[match.edges[match.edges >= 0]])
        spread_s = np.median(np.abs(gaps_s - np.median(gaps_s)))
        return bool(spread_s < _EVEN_S or np.median(np.abs(np.diff(match.residuals_s))) < 0.4 * spread_s)

    least = max(_LEAST, min(_WINDOW, 0.8 * min(len(onsets_s), len(edges_s))))
    pool = [match for match in matches.values() if match.count >= least and share(match) >= 0.8 and follows(match)]
    if lead_s is not None:
        pace_s = np.median(np.diff(onsets_s))
        pool = [match for match in pool if abs(match.lead_s(onsets_s, edges_s) - lead_s) < pace_s / 4]
    pool = [match for match in pool if 2 * match.count >= max(other.count for other in pool)]
    pool = [match for match in pool if match.rms_s <= 2 * min(other.rms_s for other in pool) + _SAMPLE_S]
    if not pool:
        return None
    best = max(pool, key=lambda match: match.count)
    if not any(_contradict(best, match) for match in pool):
        return best
    sure = [
        match
        for match in pool
        if match.count == len(onsets_s) == len(edges_s)
        or (abs(match.lead_s(onsets_s, edges_s)) < SAME_CLOCK_S and match.rms_s < 2 * _SAMPLE_S)
    ]
    if sure and not any(_contradict(sure[0], match) for match in sure):
        return max(sure, key=lambda match: match.count)
    return replace(best, certain=False)


def _contradict(first: Match, second: Match) -> bool:
    """Whether the two pairings together would give an onset two edges, or break the order of the edges."""
    both = (first.edges >= 0) & (second.edges >= 0)
    joined = np.maximum(first.edges, second.edges)
    return bool((first.edges[both] != second.edges[both]).any() or (np.diff(joined[joined >= 0]) <= 0).any())


def _grown(
    onsets_s: np.ndarray, edges_s: np.ndarray, middles_s: np.ndarray, anchor: int, edge: int, within_s: float
) -> Match:
    """The pairing that spreads from one pair, with the line between the clocks refitted as it reaches farther."""
    from_s = onsets_s - onsets_s[anchor]
    slope, lead_s = 0.0, edges_s[edge]
    reach_s, slack_s = np.abs(from_s[anchor : anchor + _WINDOW]).max(), within_s + _FASTEST * np.abs(from_s)
    for _ in range(2 + int(np.log2(1 + np.abs(from_s).max() / max(reach_s, 1e-3)))):
        expected_s = lead_s + (1 + slope) * from_s
        found = middles_s.searchsorted(expected_s)
        near = (np.abs(edges_s[found] - expected_s) <= within_s + slack_s) & (np.abs(from_s) <= reach_s)
        if near.sum() > 1:
            x_s, y_s = from_s[near] - from_s[near].mean(), edges_s[found[near]] - from_s[near]
            slope = float(np.clip(x_s @ y_s / max(x_s @ x_s, 1e-9), -_FASTEST, _FASTEST))
            lead_s = np.median(y_s - slope * from_s[near])
        reach_s, slack_s = 2 * reach_s, 0.0
    expected_s = lead_s + (1 + slope) * from_s
    found = middles_s.searchsorted(expected_s)
    residuals_s = edges_s[found] - expected_s
    near = np.abs(residuals_s) <= within_s
    # Among onsets that this line does not fit, one may meet an edge by chance.
    near &= np.convolve(near, np.ones(7, int))[3:-3] > 2
    usual_s = np.median(np.abs(residuals_s[near])) if near.any() else 0.0
    near &= (np.abs(residuals_s) <= 7 * usual_s + _SAMPLE_S) | (np.r_[True, near[:-1]] & np.r_[near[1:], True])
    near[near] = np.diff(found[near], prepend=-1) > 0
    return Match(np.where(near, found, -1), residuals_s[near])
