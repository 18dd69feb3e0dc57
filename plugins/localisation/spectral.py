"""The better one-ear model: a head adds its own pattern to the log spectrum of speech, whose variation is learned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_WARPS = np.exp(np.linspace(-0.2, 0.2, 9))
_RIDGE = 0.005


@dataclass(frozen=True, eq=False)
class SpectralModel:
    """For each noise level, a heavy-tailed distribution of `Cues.mean_shapes` that each direction only shifts."""

    whiteners: np.ndarray
    """(noise level, feature, feature), triangular."""
    centres: np.ndarray
    """(noise level, direction, feature), whitened."""

    @classmethod
    def fit(cls, levels: Sequence[tuple[np.ndarray, Sequence[np.ndarray]]]) -> SpectralModel:
        """Each noise level gives the mean shape of the same speech from each direction, and each direction's examples.

        Taking the shifts from the same speech keeps voices out of them. Stretching the examples in frequency stands in
        for voices and microphones that were not heard.
        """
        from scipy.linalg import solve_triangular

        whiteners, centres = [], []
        for shifts, examples in levels:
            rest = np.concatenate([own - shift for own, shift in zip(examples, shifts, strict=False)])
            mean, flat = rest.mean(0), rest.reshape(len(rest), -1)
            scatter = _warped(np.cov(flat.T, bias=True), shifts.shape[-1])
            scatter += (_RIDGE + 2 / len(rest)) * np.eye(len(scatter))
            whiteners.append(solve_triangular(np.linalg.cholesky(scatter), np.eye(len(scatter)), lower=True).T)
            centres.append((shifts + mean).reshape(len(shifts), -1) @ whiteners[-1])
        return cls(np.array(whiteners, np.float32), np.array(centres, np.float32))

    def scores(self, shapes: np.ndarray) -> np.ndarray:
        """(window, direction): log likelihoods up to a constant, at the noise level that fits best."""
        white = shapes.reshape(len(shapes), -1) @ self.whiteners
        middle = self.centres.mean(1, keepdims=True)
        white, centres = white - middle, self.centres - middle
        squared = np.square(white).sum(2)[..., None] - 2 * white @ centres.mT + np.square(centres).sum(2)[:, None]
        volumes = np.log(np.diagonal(self.whiteners, axis1=1, axis2=2)).sum(1)[:, None, None]
        return (volumes - white.shape[2] / 2 * np.log1p(squared.clip(0))).max(0)


def _warped(scatter: np.ndarray, bins: int) -> np.ndarray:
    """The mean of the covariances that the examples would have with their frequency axis bent in several ways."""
    axis, copies = np.arange(bins), len(scatter) // bins
    blocks = scatter.reshape(copies, bins, copies, bins).swapaxes(1, 2)
    bends = [np.maximum(1 - np.abs(axis - (bins - 1) * (axis[:, None] / (bins - 1)) ** warp), 0) for warp in _WARPS]
    return np.mean([bend @ blocks @ bend.T for bend in bends], 0).swapaxes(1, 2).reshape(scatter.shape)
