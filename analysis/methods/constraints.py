"""Equivalence constraints from response distances (Kliper 2013, section 2.1.3), and their dissolution."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numba import njit
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, squareform

CLUSTERS = 8
APART = 4


def complete_linkage(distances: np.ndarray, count: int = CLUSTERS) -> np.ndarray:
    """(stimulus,) labels from 0 of `count` clusters: fewer if more would part stimuli that are no distance apart."""
    size = len(distances)
    between = squareform(distances, checks=False)
    merges = linkage(between - min(between.min(), 0), "complete")
    kept = max(size - count, int((merges[:, 2] <= 0).sum()))
    parent = np.arange(size + kept)
    parent[merges[:kept, :2].astype(int)] = np.arange(size, size + kept)[:, None]
    while (parent != (further := parent[parent])).any():
        parent = further
    return np.unique(parent[:size], return_inverse=True)[1]


@dataclass(frozen=True, eq=False)
class Constraints:
    """Stimuli of one cluster are alike. Stimuli of two clusters that are both `apart` differ. The rest is unknown."""

    labels: np.ndarray
    """(stimulus,) the cluster of each."""
    apart: np.ndarray
    """(cluster,) True for the furthest clusters."""

    @classmethod
    def of(cls, distances: np.ndarray, clusters: int = CLUSTERS, apart: int = APART) -> Constraints:
        """The furthest clusters are those with the largest sum of complete-linkage distances among them.

        With few stimuli there are fewer clusters: one for every two stimuli.
        """
        labels = complete_linkage(distances, min(clusters, max(len(distances) // 2, 2)))
        count = labels.max() + 1
        reach = np.array([distances[labels == label].max(0) for label in range(count)])
        between = np.array([reach[:, labels == label].max(1) for label in range(count)]) * (1 - np.eye(count))
        sets = np.array(list(combinations(range(count), min(apart, count))))
        furthest = sets[between[sets[:, :, None], sets[:, None]].sum((1, 2)).argmax()]
        return cls(labels, np.isin(np.arange(count), furthest))

    def __getitem__(self, stimuli: np.ndarray) -> Constraints:
        return Constraints(self.labels[stimuli], self.apart)

    @property
    def sides(self) -> np.ndarray:
        """(stimulus,) its cluster if that is among the furthest, else −1."""
        return np.where(self.apart[self.labels], self.labels, -1)

    def negatives(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """(2, pair) a random sample of the pairs that differ."""
        drawn = rng.choice(np.flatnonzero(self.apart[self.labels]), (2, 8 * most))
        return drawn[:, self.signs(*drawn) < 0][:, :most]

    def signs(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """For each pair of stimuli: 1 if alike, −1 if they differ, 0 if unconstrained."""
        a, b = self.labels[first], self.labels[second]
        return np.where(a == b, 1.0, -1.0 * (self.apart[a] & self.apart[b]))

    def chunklets(self, x: np.ndarray, neighbours: np.ndarray | None = None) -> np.ndarray:
        """(round, stimulus) labels from 0 of the sets that a mixture must keep in one component.

        With no `neighbours` there is one round, whose sets are the clusters. Label dissolve gives a number for each
        round: two stimuli then stay linked only if each is among so many of the other's nearest in their cluster, by
        the features `x`, and the sets are what remains connected.
        """
        if neighbours is None:
            return np.unique(self.labels, return_inverse=True)[1][None]
        found, used = np.empty((len(neighbours), len(x)), np.int64), np.zeros((len(neighbours), 1), np.int64)
        for label in np.unique(self.labels):
            members = np.flatnonzero(self.labels == label)
            sets = _dissolved(cdist(x[members], x[members], "sqeuclidean"), neighbours)
            found[:, members] = sets + used - 1
            used += sets.max(1, keepdims=True)
        return found


@njit(cache=True, nogil=True)
def _dissolved(apart: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """(round, point) from 1, the connected sets of one cluster's mutual neighbours. `apart` is overwritten."""
    size = len(apart)
    most = min(neighbours.max() + 1, size)
    nearest, closeness = np.zeros((size, most), np.int64), np.zeros((size, size), np.int8)
    for a in range(size):
        apart[a, a] = -1.0
        for place in range(most):
            best = 0
            for b in range(size):
                if apart[a, b] < apart[a, best]:
                    best = b
            nearest[a, place], closeness[a, best], apart[a, best] = best, most - place, np.inf
    found, waiting = np.zeros((len(neighbours), size), np.int64), np.zeros(size, np.int64)
    for point in range(len(neighbours)):
        reach, count = min(neighbours[point] + 1, most), 0
        for seed in range(size):
            if found[point, seed]:
                continue
            count += 1
            found[point, seed], waiting[0], left = count, seed, 1
            while left:
                left -= 1
                a = waiting[left]
                for place in range(reach):
                    b = nearest[a, place]
                    if closeness[b, a] > most - reach and not found[point, b]:
                        found[point, b], waiting[left] = count, b
                        left += 1
    return found
