"""Pair scores of many cells at once on a block of held-out stimuli, with their errors and permutations."""

from __future__ import annotations

import numpy as np

from ..scores import LEAST_HELD_OUT, unit_ranks

PERMUTATIONS = 499
_ROWS = 64
_SEGMENT_ROWS = 128


class HeldOutPairs:
    """Only pairs of rows from different stimuli count, since the segments of one sound share their noise."""

    def __init__(self, rows: np.ndarray, stimulus: np.ndarray) -> None:
        self.rows = rows
        self._owner = np.unique(stimulus, return_inverse=True)[1]
        self._apart = self._owner != self._owner[:, None]
        a, b = np.nonzero(np.triu(self._apart))
        self._place = np.arange(len(rows)) - self._owner.searchsorted(self._owner)
        places = np.minimum(self._place[a], self._place[b]) * len(rows) + np.maximum(self._place[a], self._place[b])
        order = np.argsort(places, kind="stable")
        self._pairs, self._alike = (a[order], b[order]), np.unique(places, return_counts=True)[1]
        self._effects = np.linalg.pinv(np.diag(self._apart.sum(1)) + self._apart, hermitian=True)

    @classmethod
    def among(cls, rows: np.ndarray, stimulus: np.ndarray, rng: np.random.Generator) -> list[HeldOutPairs]:
        """At most two blocks from a fold's `rows`, given each one's `stimulus`; none if they are too few."""
        sounds = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(stimulus)) + 1)
        length = min(int(np.median([len(sound) for sound in sounds])), _SEGMENT_ROWS // 4)
        most = _ROWS if length == 1 else _SEGMENT_ROWS // length
        chosen = rng.permutation(len(sounds))[: 2 * most]
        parts = [np.sort(part) for part in np.array_split(chosen, 1 + (len(chosen) > 1.5 * most))]
        parts = [np.concatenate([sounds[k][:length] for k in part]) for part in parts if len(part) >= 3]
        return [cls(rows[part], stimulus[part]) for part in parts if len(part) >= LEAST_HELD_OUT]

    def ranks(self, distances: np.ndarray) -> np.ndarray:
        """(cell, pair) from (cell, row, row), once each row's own effect is removed: U-centring, over these pairs.

        What two places in a sound have in common, such as both being its start, is removed too: it needs no label.
        """
        effects = (distances * self._apart).sum(2) @ self._effects
        a, b = self._pairs
        scale = np.abs(distances).max((1, 2))[:, None] + 1e-300
        ranks = unit_ranks(np.round((distances[:, a, b] - effects[:, a] - effects[:, b]) / scale, 7))
        means = np.add.reduceat(ranks, np.cumsum(self._alike) - self._alike, 1) / self._alike
        ranks -= np.repeat(means, self._alike, 1)
        return (ranks / np.linalg.norm(ranks, axis=1, keepdims=True).clip(1e-6)).astype(np.float32)

    def influence(self, predicted: np.ndarray, measured: np.ndarray) -> np.ndarray:
        """(cell, stimulus) how each moves the score between two sets of `ranks`. The squares sum to its variance."""
        stimuli = np.arange(self._owner.max() + 1)
        a, b = (self._owner[side, None] == stimuli for side in self._pairs)
        touches = (a | b).astype(np.float32)
        products = predicted * measured
        shares = (products - products.sum(1, keepdims=True) * (predicted**2 + measured**2) / 2) @ touches
        return shares * np.sqrt(len(stimuli) / max(len(stimuli) - 2, 1))

    def shuffled(self, predicted: np.ndarray, measured: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(permutation, cell) the score with the responses moved between whole stimuli of equal length."""
        lengths = np.bincount(self._owner)
        firsts, stimuli = np.cumsum(lengths) - lengths, np.tile(np.arange(len(lengths)), (PERMUTATIONS, 1))
        for length in np.unique(lengths):
            stimuli[:, lengths == length] = rng.permuted(stimuli[:, lengths == length], axis=1)
        moves = firsts[stimuli[:, self._owner]] + self._place
        a, b = self._pairs
        pair_at = np.zeros(self._apart.shape, np.intp)
        pair_at[a, b] = pair_at[b, a] = np.arange(len(a))
        predicted, measured = np.ascontiguousarray(predicted.T), np.ascontiguousarray(measured.T)
        flat, size = pair_at.ravel(), len(self.rows)
        return np.array([np.einsum("pu,pu->u", predicted, measured.take(flat[m[a] * size + m[b]], 0)) for m in moves])
