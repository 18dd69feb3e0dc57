"""Classical multidimensional scaling, from coordinates wherever there are any."""

from __future__ import annotations

import numpy as np

from .snapshot import Embedding

LEAST_SHARE = 0.02
"""A second dimension with less of the variance than this is not drawn."""


def leading_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues of a symmetric matrix that are clearly positive, descending, and their vectors."""
    size = len(matrix)
    if size > 256 and count < size // 8:  # subspace iteration: only a few of many are wanted
        span = np.random.default_rng(0).normal(size=(size, count + 16)).astype(matrix.dtype)
        for _ in range(3):
            span = np.linalg.qr(matrix @ (matrix @ span))[0]
        values, vectors = np.linalg.eigh(span.T @ matrix @ span)
        vectors = span @ vectors
    else:
        values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > 30 * np.finfo(matrix.dtype).eps * np.abs(values).max(initial=0))[::-1][:count]
    values, vectors = values[kept], vectors[:, kept]
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(0), np.arange(len(kept))]) if len(kept) else vectors


def principal_coordinates(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Points on at most `count` principal axes, which is classical scaling of their distances, and each's share."""
    centred = points - points.mean(0)
    centred = centred * (np.ptp(points, axis=0) > 0)
    if len(centred) < centred.shape[1]:
        values, vectors = leading_eigenpairs(centred @ centred.T, count)
        scores = vectors * np.sqrt(values)
    else:
        values, vectors = leading_eigenpairs(centred.T @ centred, count)
        scores = centred @ vectors
    return scores, values / max(float(np.vdot(centred, centred)), 1e-300)


def coordinates_of(squared_distances: np.ndarray, count: int | None = None) -> np.ndarray:
    """(n, dimension) by classical scaling of an (n, n) matrix, with negative eigenvalues clipped."""
    if not len(squared_distances):
        return np.empty((0, 0))
    means = squared_distances.mean(0)
    products = (means + means[:, None] - means.mean() - squared_distances) / 2
    values, vectors = leading_eigenpairs(products, count or len(products))
    return vectors * np.sqrt(values)


def squared_distances(a: np.ndarray, b: np.ndarray | None = None) -> np.ndarray:
    """(len(a), len(b)) squared Euclidean distances, as one product. `b` is by default `a`."""
    other = a if b is None else b
    centre = other.mean(0) if len(other) else 0.0
    a, other = np.asarray(a - centre, float), np.asarray(other - centre, float)
    left = np.column_stack([-2 * a, np.einsum("ij,ij->i", a, a), np.ones(len(a))])
    right = np.column_stack([other, np.ones(len(other)), np.einsum("ij,ij->i", other, other)])
    left[:, -2] *= 1 + (slack := 2 * left.shape[1] * np.finfo(float).eps)  # so that rounding leaves no zero negative
    right[:, -1] *= 1 + slack
    distances = left @ right.T
    if b is None:
        np.fill_diagonal(distances, 0)
    return distances


def embed(coordinates: np.ndarray, like: Embedding | None = None) -> Embedding:
    """The first two dimensions, if there are two, turned to lie as `like` does. Rows of NaN get no place."""
    placed = ~np.isnan(coordinates).any(1)
    if placed.sum() < 2:
        return Embedding(np.empty((len(coordinates), 0)), np.empty(0))
    scores, shares = principal_coordinates(coordinates[placed], 2)
    shown = shares >= LEAST_SHARE * shares[:1].sum()
    points = np.full((len(coordinates), shown.sum()), np.nan)
    points[placed] = scores[:, shown]
    return Embedding(points, shares[shown]) if like is None else _turned(points, shares[shown], like.coordinates)


def _turned(points: np.ndarray, shares: np.ndarray, target: np.ndarray) -> Embedding:
    """Orthogonal Procrustes over the rows that both have."""
    common = min(len(points), len(target))
    agreement = np.zeros((points.shape[1],) * 2)
    target = np.nan_to_num(target[:common, : points.shape[1]])
    agreement[:, : target.shape[1]] = np.nan_to_num(points[:common]).T @ target
    if not agreement.any():
        return Embedding(points, shares)
    left, _, right = np.linalg.svd(agreement)
    turn = left @ right
    return Embedding(points @ turn, shares @ turn**2)
