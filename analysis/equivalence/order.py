"""Whether a test's trials came in random order. In any other, drift and adaptation can pass for a match."""

import numpy as np

_MOST_ODDS = 100
"""The odds against a random order at which it is no longer believed."""
_PSEUDOCOUNTS = np.array([0.05, 0.5, 5.0])
"""From an order that never changes to one that only leans."""


def is_patterned(positions: np.ndarray) -> bool:
    """Whether earlier rounds foretell the order of later ones, given (round, stimulus) positions among the trials.

    Each stimulus is guessed, among those left in its round, from its place and from the stimulus before it.
    """
    orders = positions.argsort(1)
    before = np.roll(orders, 1)
    # Guidance plays nothing twice running, and that alone is no pattern.
    fresh = (np.arange(orders.shape[1]) != before[..., None]) | (orders == before)[..., None]
    by_place = _log_odds(orders, np.indices(orders.shape)[1], np.ones_like(fresh))
    each = np.r_[by_place, _log_odds(orders, before, fresh)]  # their mean is fair however often it is looked at
    return bool(np.logaddexp.reduce(each) > np.log(_MOST_ODDS * len(each)))


def in_blocks(positions: np.ndarray) -> bool:
    """Whether most trials follow one of the same stimulus."""
    stimulus = positions.argsort(None) % positions.shape[1]
    return bool(np.count_nonzero(np.diff(stimulus)) < stimulus.size / 2)


def _log_odds(orders: np.ndarray, clues: np.ndarray, possible: np.ndarray) -> np.ndarray:
    """(pseudocount,) how far above chance (round, place) stimuli are guessed by what went with their clue before."""
    rounds, size = orders.shape
    each, seen = np.arange(rounds)[:, None], np.zeros((rounds + 1, size, size))
    np.add.at(seen, (each + 1, clues, orders), 1)
    left = possible & (orders.argsort(1)[:, None] >= np.arange(size)[:, None])
    counts, choices = seen.cumsum(0)[each, clues] * left, left.sum(2, keepdims=True)
    hits = np.take_along_axis(counts, orders[..., None], 2)
    guessed = (hits + _PSEUDOCOUNTS) / (counts.sum(2, keepdims=True) + choices * _PSEUDOCOUNTS)
    return np.log(guessed * choices).sum((0, 1))
