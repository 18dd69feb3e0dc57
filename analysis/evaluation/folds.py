"""Holding out whole stimuli."""

import numpy as np

from ...acquisition.stimuli import Stimuli
from ..scores import LEAST_HELD_OUT

LEAST_STIMULI = 5
"""With fewer, no stimulus can be predicted from the others."""
_LONG_SEGMENTS, _BLOCK_SEGMENTS, _MOST_BLOCKS = 50, 10, 60
_ROWS = 64
_SEGMENT_ROWS = 128


def held_together(stimulus_of_row: np.ndarray) -> np.ndarray:
    """What is held out with each ascending row, numbered from 0: its stimulus or, of a few long ones, its block."""
    _, stimulus, segments = np.unique(stimulus_of_row, return_inverse=True, return_counts=True)
    if not 0 < len(segments) < LEAST_STIMULI or np.median(segments) < _LONG_SEGMENTS:
        return stimulus
    blocks = np.maximum(segments // max(_BLOCK_SEGMENTS, len(stimulus) // _MOST_BLOCKS), 1)
    place = np.arange(len(stimulus)) - stimulus.searchsorted(stimulus)
    return (blocks.cumsum() - blocks)[stimulus] + place * blocks[stimulus] // segments[stimulus]


def ancestors(stimuli: Stimuli) -> np.ndarray:
    """(stimulus,) the position of the user's stimulus that each was made from, through first parents, or its own."""
    found = np.arange(len(stimuli))
    for name in sorted(stimuli.recipes, key=stimuli.index):
        if (parent := stimuli.recipes[name]["parents"][0]) in stimuli.positions:
            found[stimuli.index(name)] = found[stimuli.index(parent)]
    return found


def stimulus_folds(stimulus_of_row: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The positions held out in each of `count` folds. The segments of one sound stay together."""
    stimuli, stimulus = np.unique(stimulus_of_row, return_inverse=True)
    fold = (rng.permutation(len(stimuli)) % count)[stimulus]
    return [np.flatnonzero(fold == number) for number in range(count)]


def steady_folds(stimulus_of_row: np.ndarray, played: np.ndarray, count: int, seed: int) -> list[np.ndarray]:
    """As `stimulus_folds`, dealt in the order in which the stimuli were first `played`, all numbered from 0.

    No stimulus changes its fold as the run goes on, so a score does not jump with every new one.
    """
    arrival = np.unique(played, return_index=True)[1].argsort().argsort()
    dealt = np.random.default_rng(seed).random((len(arrival) // count + 1, count)).argsort(1).ravel()
    return [np.flatnonzero(dealt[arrival][stimulus_of_row] == number) for number in range(count)]


def pair_blocks(rows: np.ndarray, stimulus: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """At most two groups of a fold's `rows` to score pairs in, given each one's `stimulus`; none if too few."""
    sounds = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(stimulus)) + 1)
    length = min(int(np.median([len(segments) for segments in sounds])), _SEGMENT_ROWS // 4)
    most = _ROWS if length == 1 else _SEGMENT_ROWS // length
    chosen = rng.permutation(len(sounds))[: 2 * most]
    parts = [np.sort(part) for part in np.array_split(chosen, 1 + (len(chosen) > 1.5 * most))]
    parts = [np.concatenate([sounds[k][:length] for k in part]) for part in parts if len(part) >= 3]
    return [rows[part] for part in parts if len(part) >= LEAST_HELD_OUT]
