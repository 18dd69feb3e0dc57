"""Patches of spectrograms, and the principal components in which equation 6 becomes orthonormality."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...acquisition.progress import Progress, no_progress, part

_WEAKEST = 1e-6
"""Components with less than this share of the strongest one's variance are rounding error."""
_SPARE_COMPONENTS = 60
_POWER_STEPS = 4


@dataclass(frozen=True, eq=False)
class Whitened:
    """Patches with zero mean and unit covariance, and the filters that make them so."""

    patches: np.ndarray
    """(patch, dimension) float32, in order of time."""
    runs: np.ndarray
    """(run, 2): where each excerpt's patches start and stop."""
    basis: np.ndarray
    """(dimension, lag, channel)."""
    offsets: np.ndarray
    """(dimension,): each basis filter's mean response, which `patches` have had taken off."""

    def filters(self, weights: np.ndarray) -> np.ndarray:
        """(filter, lag, channel), from weights shaped (dimension, filter)."""
        return np.tensordot(weights, self.basis, (0, 0))

    def applied(self, spectrograms: Sequence[np.ndarray], progress: Progress = no_progress) -> "Whitened":
        """Other spectrograms' patches, through the same basis."""
        patches, runs = _project_all(spectrograms, _columns(self.basis), progress)
        patches -= self.offsets
        return Whitened(patches, runs, self.basis, self.offsets)


def respond(spectrogram: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """Equation 1 for each whole patch: (frame - lags + 1, filter), from (frame, channel) and (filter, lag, channel)."""
    return _project(spectrogram, _columns(filters))


def whiten(
    spectrograms: Sequence[np.ndarray], lags: int, dimensions: int, progress: Progress = no_progress
) -> Whitened:
    """Whiten all patches of `lags` frames, keeping at most `dimensions`: fewer if the patches do not fill them."""
    level = np.concatenate(spectrograms).mean(0, dtype=float)
    centred = [(frames - level).astype(np.float32) for frames in spectrograms]
    variances, components = _principal(patch_covariance(centred, lags), dimensions, progress)
    components /= np.sqrt(variances)
    patches, runs = _project_all(centred, components, part(progress, 0.5, 0.9))
    # Whitening once more, in double precision, removes the rounding error of the weakest components.
    mean = patches.mean(0, dtype=float)
    patches -= mean
    blocks = np.array_split(patches, len(patches) // 4096 + 1)
    polish = inverse_root(np.sum([block.T.astype(float) @ block for block in blocks], 0) / len(patches))
    for block in blocks:
        block[:] = block @ polish.astype(np.float32)
    basis = (components @ polish).T.reshape(-1, lags, len(level))[:, ::-1]
    offsets = mean @ polish + basis.sum(1) @ level
    return Whitened(patches, runs, np.ascontiguousarray(basis, np.float32), offsets)


def patch_covariance(spectrograms: Sequence[np.ndarray], lags: int) -> np.ndarray:
    """The covariance of all patches, oldest frame first, without forming them.

    Moving both frames of a pair one step on changes their sum of products only at the ends of each excerpt.
    """
    channels, count = spectrograms[0].shape[1], sum(len(frames) - lags + 1 for frames in spectrograms)
    sums = np.empty((lags * channels, lags * channels), np.float32)
    mean, top = np.zeros(lags * channels), np.zeros((channels, lags * channels))
    for frames in spectrograms:
        patches = np.ascontiguousarray(_patches(frames, lags))
        mean += patches.sum(0, dtype=float) / count
        top += frames[: len(patches)].T @ patches
    first = np.array([frames[: lags - 1].ravel() for frames in spectrograms])
    last = np.array([frames[len(frames) - lags + 1 :].ravel() for frames in spectrograms])
    for at in range(0, len(sums), channels):
        sums[at : at + channels, at:] = top / count - np.outer(mean[at : at + channels], mean[at:])
        sums[at:, at : at + channels] = sums[at : at + channels, at:].T
        if at + channels < len(sums):
            block = slice(at, at + channels)
            top = top[:, :-channels] + last[:, block].T @ last[:, at:] - first[:, block].T @ first[:, at:]
    return sums


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """A symmetric, positive definite matrix to the power −½."""
    values, vectors = np.linalg.eigh(matrix)
    root = vectors * values**-0.25
    return root @ root.T


def _principal(covariance: np.ndarray, count: int, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """The largest variances and their directions, by subspace iteration."""
    from scipy.linalg import qr

    shape = len(covariance), min(count + _SPARE_COMPONENTS, len(covariance))
    space = np.random.default_rng(0).standard_normal(shape, np.float32)
    for step in range(_POWER_STEPS):
        progress(0.1 + 0.4 * step / _POWER_STEPS, "Finding principal components")
        space = np.asarray(qr(covariance @ space, mode="economic", overwrite_a=True, check_finite=False)[0])
    variances, turn = np.linalg.eigh((space.T @ (covariance @ space)).astype(float))
    kept = np.flatnonzero(variances > _WEAKEST * variances[-1])[::-1][:count]
    return variances[kept], space @ turn[:, kept].astype(np.float32)


def _patches(spectrogram: np.ndarray, lags: int) -> np.ndarray:
    channels = spectrogram.shape[1]
    return sliding_window_view(spectrogram.ravel(), lags * channels)[::channels]


def _columns(filters: np.ndarray) -> np.ndarray:
    return filters[:, ::-1].reshape(len(filters), -1).T


def _project_all(
    spectrograms: Sequence[np.ndarray], columns: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    stops = np.cumsum([len(frames) - len(columns) // frames.shape[1] + 1 for frames in spectrograms])
    runs = np.column_stack([np.r_[0, stops[:-1]], stops])
    projected = np.empty((stops[-1], columns.shape[1]), np.float32)
    for frames, (start, stop) in zip(spectrograms, runs, strict=True):
        progress(start / len(projected), "Whitening patches")
        projected[start:stop] = _project(frames, columns)
    return projected, runs


def _project(spectrogram: np.ndarray, columns: np.ndarray) -> np.ndarray:
    patches = _patches(spectrogram, len(columns) // spectrogram.shape[1])
    return np.concatenate([patches[at : at + 2048].copy() @ columns for at in range(0, len(patches), 2048)])
