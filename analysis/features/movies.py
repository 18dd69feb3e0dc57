"""Descriptors of movies: each frame's brightness, and motion energy (after Adelson and Bergen 1985)."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.movies import read_frames
from .images import SIZE, gabor_responses, pooled

DESCRIPTORS = ("motion", "film", "frame ends", "duration_s")
_FREQUENCIES = (0.22, 0.1, 0.045)  # cycles for each pixel of the reduced frame
_TEMPORAL_HZ = np.array([0, 2.5, -2.5, 8, -8])
"""The sign is the direction of motion across each orientation."""
_MEMORY_S = np.array([0.03, 0.08, 0.08, 0.04, 0.04])


def net_motion(motion: np.ndarray) -> np.ndarray:
    """(frame, 2) the opponent energies summed as vectors, so that movies which drift in like directions are alike."""
    energy = motion.reshape(len(motion), len(_TEMPORAL_HZ), len(_FREQUENCIES), 4, -1).mean((2, 4), dtype=np.float32)
    angles = np.arange(4) * np.pi / 4
    return (np.sign(_TEMPORAL_HZ) @ energy @ np.c_[np.cos(angles), np.sin(angles)]).astype(np.float32)


def describe_movies(paths: Sequence[Path], rate_hz: float | None) -> dict[str, list[np.ndarray]]:
    """For each movie: (frame, channel) motion energy, (frame, 32, 32) grey levels, when each frame ends, its duration.

    The channels are speed and direction × spatial frequency × 4 orientations × 3 × 3 places. No filter looks ahead.
    """
    from scipy import fft

    found: dict[str, list[np.ndarray]] = {name: [] for name in DESCRIPTORS}
    for path in paths:
        state, motion, film, lengths_s = np.complex64(0), [], [], []
        for frame, lasts_s in read_frames(path, SIZE, rate_hz):
            spectrum = np.asarray(fft.fft2(frame))
            responses = np.stack([gabor_responses(spectrum, frequency, 4, 24) for frequency in _FREQUENCIES])
            kept = np.exp(-lasts_s / _MEMORY_S).astype(np.float32)[:, None, None, None, None]
            turn = np.exp(2j * np.pi * _TEMPORAL_HZ * lasts_s).astype(np.complex64).reshape(kept.shape)
            state = kept * turn * state + (1 - kept) * responses
            motion.append(pooled(np.sqrt(np.abs(state)), 3).ravel().astype(np.float16))
            film.append(frame.reshape(32, 2, 32, 2).mean((1, 3)).astype(np.float16))
            lengths_s.append(lasts_s)
        if not film:
            raise InputError(f"{path} has no frames. Save it again.")
        ends_s = np.cumsum(lengths_s).round(9)
        for name, array in zip(DESCRIPTORS, (np.array(motion), np.array(film), ends_s, ends_s[-1:]), strict=True):
            found[name].append(array)
    return found
