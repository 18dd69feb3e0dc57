"""Gaussian mixtures under equivalence constraints (Shental, Bar-Hillel, Hertz and Weinshall 2003), compiled.

Boosting fits dozens of these small mixtures to every cell. The loops are spelled out because array expressions
take several times as long to compile.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba import njit

_EM_STEPS = 3
_RIDGE = 0.01
"""Added to the trace of every covariance. The scaled features' own is ½."""


class Mixture(NamedTuple):
    means: np.ndarray
    """(component, feature)"""
    whitening: np.ndarray
    """(component, feature, feature) the inverse of each covariance's Cholesky factor."""
    log_shares: np.ndarray
    """(component,)"""

    @classmethod
    def fitted(
        cls, x: np.ndarray, weight: np.ndarray, chunklet: np.ndarray, side: np.ndarray, draws: np.ndarray, prior: float
    ) -> Mixture:
        """By EM, on the points `x`, (point, feature); `weight`, with a mean of 1, `chunklet` and `side` are (point,).

        The points of a chunklet share a component. Chunklets on different sides (−1 is none) must not, so each
        step gives every component to one side. `draws` has a uniform number for each component, which picks its
        start. Each covariance is drawn towards the pooled one as if by `prior` more points.
        """
        components, features = len(draws), x.shape[1]
        found = cls(np.zeros((components, features)), np.zeros((components, features, features)), np.zeros(components))
        member = _start(x, weight, chunklet, draws)
        for step in range(_EM_STEPS):
            if step:
                member = _normalised(_constrained(found._log_densities(x), found.log_shares, chunklet, side))
            _maximise(x, weight, chunklet, member, prior, *found)
        return found

    def memberships(self, x: np.ndarray) -> np.ndarray:
        """(point, component) the posterior probabilities of unconstrained points."""
        return _normalised(self._log_densities(x) + self.log_shares)

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        return _log_densities(x @ self.whitening.reshape(-1, x.shape[1]).T, self.means, self.whitening)


@njit(cache=True, nogil=True, fastmath=True)
def _start(x: np.ndarray, weight: np.ndarray, chunklet: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """(chunklet, component) first memberships: one chunklet is drawn for each, and the rest join the nearest."""
    features, count = x.shape[1], chunklet.max() + 1
    sums, mass = np.zeros((count, features)), np.zeros(count)
    for point in range(len(x)):
        mass[chunklet[point]] += weight[point]
        for i in range(features):
            sums[chunklet[point], i] += weight[point] * x[point, i]
    member, apart, free = np.zeros((count, len(draws))), np.zeros(count), mass.copy()
    for component in range(min(len(draws), count)):
        drawn, left = 0, draws[component] * free.sum()
        while drawn < count - 1 and left >= free[drawn]:
            left -= free[drawn]
            drawn += 1
        free[drawn] = 0.0
        for other in range(count):
            distance, scale, drawn_scale = 0.0, 1 / mass[other], 1 / mass[drawn]
            for i in range(features):
                distance += (sums[other, i] * scale - sums[drawn, i] * drawn_scale) ** 2
            if component == 0 or distance < apart[other]:
                apart[other] = distance
                for earlier in range(component + 1):
                    member[other, earlier] = earlier == component
    return member


@njit(cache=True, nogil=True, fastmath=True)
def _constrained(densities: np.ndarray, log_shares: np.ndarray, chunklet: np.ndarray, side: np.ndarray) -> np.ndarray:
    """(chunklet, component) log posteriors, with each component closed to all sides but one.

    Every side first gets one component, the strongest claim first. The others go to whichever side claims them most.
    """
    count, components, sides = chunklet.max() + 1, densities.shape[1], side.max() + 1
    logs, assigned = np.zeros((count, components)), np.zeros(count, np.int64)
    for point in range(len(chunklet)):
        assigned[chunklet[point]] = side[point]
        for component in range(components):
            logs[chunklet[point], component] += densities[point, component]
    for group in range(count):
        for component in range(components):
            logs[group, component] += log_shares[component]
    free, claims, present = _normalised(logs), np.zeros((sides, components)), np.zeros(sides)
    for point in range(len(chunklet)):
        if side[point] >= 0:
            present[side[point]] = 1.0
            for component in range(components):
                claims[side[point], component] += free[chunklet[point], component]
    owner = np.zeros(components, np.int64)  # counts sides from 1
    for _ in range(components):
        best, winner, won, waiting = -1e300, -1, 0, present.sum() > 0
        for claimant in range(sides):
            for component in range(components):
                if owner[component] == 0 and (present[claimant] or not waiting) and claims[claimant, component] > best:
                    best, winner, won = claims[claimant, component], claimant, component
        if winner >= 0:
            owner[won], present[winner] = winner + 1, 0.0
    for group in range(count):
        for component in range(components):
            if assigned[group] >= 0 and owner[component] != assigned[group] + 1:
                logs[group, component] = -1e250
    return logs


@njit(cache=True, nogil=True, fastmath=True)
def _normalised(logs: np.ndarray) -> np.ndarray:
    """Probabilities along each row."""
    found = np.zeros(logs.shape)
    for row in range(len(logs)):
        top, total = -1e300, 0.0
        for column in range(logs.shape[1]):
            top = max(top, logs[row, column])
        for column in range(logs.shape[1]):
            if logs[row, column] - top > -30:
                found[row, column] = np.exp(logs[row, column] - top)
                total += found[row, column]
        for column in range(logs.shape[1]):
            found[row, column] /= total
    return found


@njit(cache=True, nogil=True, fastmath=True)
def _maximise(
    x: np.ndarray,
    weight: np.ndarray,
    chunklet: np.ndarray,
    member: np.ndarray,
    prior: float,
    means: np.ndarray,
    whitening: np.ndarray,
    log_shares: np.ndarray,
) -> None:
    """Overwrite the last three arguments with the weighted estimates."""
    (points, features), components = x.shape, len(means)
    totals, sums = np.zeros(components), np.zeros((components, features))
    scatter, pooled = np.zeros((components, features * features)), np.zeros(features * features)
    outer, covariance = np.zeros(features * features), np.zeros((features, features))
    for point in range(points):
        for i in range(features):
            for j in range(features):
                outer[i * features + j] = x[point, i] * x[point, j]
        for component in range(components):
            mass = weight[point] * member[chunklet[point], component]
            if mass > 1e-4:
                totals[component] += mass
                for i in range(features):
                    sums[component, i] += mass * x[point, i]
                for entry in range(len(outer)):
                    scatter[component, entry] += mass * outer[entry]
    for component in range(components):
        log_shares[component] = np.log(totals[component] / points) if totals[component] else -1e200
        for i in range(features):
            means[component, i] = mean = sums[component, i] / max(totals[component], 1e-300)
            for j in range(i + 1):
                scatter[component, i * features + j] -= mean * sums[component, j]
                pooled[i * features + j] += scatter[component, i * features + j]
    for component in range(components):
        scale, share = 1 / (totals[component] + prior), prior / points
        for i in range(features):
            for j in range(i + 1):
                covariance[i, j] = (scatter[component, i * features + j] + share * pooled[i * features + j]) * scale
            covariance[i, i] += _RIDGE / features
        _whiten(covariance, whitening[component])


@njit(cache=True, nogil=True, fastmath=True)
def _whiten(covariance: np.ndarray, inverse: np.ndarray) -> None:
    """Make `inverse` that of the Cholesky factor, which overwrites the lower triangle of `covariance`.

    At this size a call to LAPACK costs more than the arithmetic.
    """
    for i in range(len(covariance)):
        for j in range(i + 1):
            rest, inverse[i, j] = covariance[i, j], j == i
            for k in range(j):
                rest -= covariance[i, k] * covariance[j, k]
            if j < i:
                covariance[i, j] = factor = rest * inverse[j, j]
                for k in range(j + 1):
                    inverse[i, k] -= factor * inverse[j, k]
            else:
                scale = 1 / np.sqrt(rest)
                for k in range(i + 1):
                    inverse[i, k] *= scale


@njit(cache=True, nogil=True, fastmath=True)
def _log_densities(white: np.ndarray, means: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """(point, component), up to a constant, from the points whitened by every component, side by side."""
    components, features = means.shape
    found, shift = np.zeros((len(white), components)), np.zeros(features)
    for component in range(components):
        volume = 1.0
        for i in range(features):
            volume, shift[i] = volume * whitening[component, i, i], 0.0
            for j in range(i + 1):
                shift[i] += whitening[component, i, j] * means[component, j]
        volume = np.log(volume)
        for point in range(len(white)):
            distance = 0.0
            for i in range(features):
                distance += (white[point, component * features + i] - shift[i]) ** 2
            found[point, component] = volume - distance / 2
    return found
