"""Holding out whole stimuli."""

import numpy as np


def stimulus_folds(stimulus_of_row: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The positions held out in each of `count` folds. The segments of one sound stay together."""
    stimuli, stimulus = np.unique(stimulus_of_row, return_inverse=True)
    fold = (rng.permutation(len(stimuli)) % count)[stimulus]
    return [np.flatnonzero(fold == number) for number in range(count)]
