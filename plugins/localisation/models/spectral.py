"""The better one-ear model: a head adds its own pattern to the log spectrum of speech, whose variation is learned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .cues import BINS, SURE_BINS

_WARPS = np.exp(np.linspace(-0.2, 0.2, 9))
_RIDGE = 0.005


@dataclass(frozen=True, eq=False)
class SpectralModel:
    """Heavy-tailed distributions of `Cues.mean_shapes` that each direction only shifts.

    There are two conditions for each noise level: one trusts the top of the band, and one does not.
    """

    whiteners: np.ndarray
    """(condition, feature, feature), triangular."""
    centres: np.ndarray
    """(condition, direction, feature), whitened."""

    def __post_init__(self) -> None:
        if (np.diagonal(self.whiteners, axis1=1, axis2=2) <= 0).any():
            raise ValueError("its spectral model has a variance that is not positive")

    @classmethod
    def fit(cls, levels: Sequence[tuple[np.ndarray, Sequence[np.ndarray]]], places: np.ndarray) -> SpectralModel:
        """Each noise level gives the mean shape of the same speech from each direction, and examples.

        `places` says from which of those directions each set of examples came.
        Taking the shifts from the same speech keeps voices out of them. Stretching the examples in frequency stands in
        for voices and microphones that were not heard.
        """
        from scipy.linalg import solve_triangular

        whiteners, centres = [], []
        for shifts, examples in levels:
            rest = np.concatenate([shapes - shift for shapes, shift in zip(examples, shifts[places], strict=True)])
            mean, flat = rest.mean(0), rest.reshape(len(rest), -1)
            scatter = _warped(np.cov(flat.T, bias=True))
            scatter += (_RIDGE + 2 / len(rest)) * np.eye(len(scatter))
            for doubt in (0, _edge_doubt(len(scatter) // BINS)):
                root = np.linalg.cholesky(scatter + doubt)
                whiteners.append(solve_triangular(root, np.eye(len(root)), lower=True).T)
                centres.append((shifts + mean).reshape(len(shifts), -1) @ whiteners[-1])
        return cls(np.array(whiteners, np.float32), np.array(centres, np.float32))

    def scores(self, shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(window, direction) log likelihoods in the condition that fits best, and (window,) the least log distance."""
        white = shapes.reshape(len(shapes), -1) @ self.whiteners
        middle = self.centres.mean(1, keepdims=True)
        white, centres = white - middle, self.centres - middle
        squared = np.square(white).sum(2)[..., None] - 2 * white @ centres.mT + np.square(centres).sum(2)[:, None]
        volumes = np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(1)[:, None, None]
        distances = np.log1p(squared.clip(0))
        scores = volumes - white.shape[2] / 2 * distances
        return scores.max(0), distances.min(2)[scores.max(2).argmax(0), np.arange(len(shapes))]


def _edge_doubt(copies: int) -> np.ndarray:
    """The covariance that an unknown anti-aliasing filter adds to `copies` spectra."""
    height = ((np.arange(BINS) - SURE_BINS + 1) / (BINS - SURE_BINS)).clip(0)
    shared = 9 * np.outer(height, height) * np.exp(-np.abs(height - height[:, None]) * 3)
    return np.kron(np.ones((copies, copies)) + 0.1 * np.eye(copies), shared)


def _warped(scatter: np.ndarray) -> np.ndarray:
    """The mean of the covariances that the examples would have with their frequency axis bent in several ways."""
    axis, copies = np.arange(BINS), len(scatter) // BINS
    blocks = scatter.reshape(copies, BINS, copies, BINS).swapaxes(1, 2)
    bends = [np.maximum(1 - np.abs(axis - (BINS - 1) * (axis[:, None] / (BINS - 1)) ** warp), 0) for warp in _WARPS]
    return np.mean([bend @ blocks @ bend.T for bend in bends], 0).swapaxes(1, 2).reshape(scatter.shape)
