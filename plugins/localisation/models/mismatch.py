"""Simulated recordings that a model was not built for, from which it learns when to doubt itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..heads import Head
from ..rendering import diffuse_noise, filtered

KINDS = ("clean", "noise", "room", "clean", "noise", "head")
_REFLECTIONS = 400


def recording(samples: np.ndarray, ring: Head, direction: int, kind: str, rng: np.random.Generator) -> np.ndarray:
    """(ear, time) for mono `samples` from one of the directions of `ring`, which are evenly spaced all round."""
    response = _of_another_head(ring, direction, rng) if kind == "head" else ring.responses[direction]
    if kind == "room" or (kind == "head" and rng.random() < 0.2):
        response = _in_a_room(response, ring, direction, rng)
    ears = filtered(samples[None], response[:, None])[:, : len(samples)]
    if kind == "clean" or (kind != "noise" and rng.random() < (0.6 if kind == "room" else 0.25)):
        return ears
    snr_db = rng.uniform(-10 if kind == "noise" else 0, 30)
    if rng.random() < 0.7:
        few = slice(None, None, -(-len(ring.responses) // 36))
        sparse = Head("", ring.responses[few], ring.rate_hz, ring.azimuths_deg[few], ring.elevations_deg[few])
        noise = diffuse_noise(sparse, len(samples), rng)
    else:  # the microphones' own
        noise = rng.standard_normal(ears.shape, np.float32)
    return ears + noise * np.float32(ears.std() / noise.std() * 10 ** (-snr_db / 20))


def _of_another_head(ring: Head, direction: int, rng: np.random.Generator) -> np.ndarray:
    """Of another size, with other ripples at each ear. Half are like this head seen from behind.

    What tells front from back belongs to one pair of ears, so nothing of it is taken to carry over.
    """
    if rng.random() < 0.5:
        direction = _mirrored(ring, direction)
    single = ring.only(np.arange(len(ring.responses)) == direction)
    scaled = replace(single, rate_hz=round(ring.rate_hz * np.exp(rng.uniform(-0.15, 0.15))) + 1)
    response = scaled.resampled(ring.rate_hz).responses[0]
    size = 2 * response.shape[1]
    height = np.linspace(0, 1, size // 2 + 1)
    shared, apart = (
        rng.normal(size=(ears, 8)) @ np.cos(np.pi * np.arange(1, 9)[:, None] * height) / 2 for ears in (1, 2)
    )
    gains_db = np.sqrt(height) * (4 * shared + rng.uniform(0.5, 3) * apart)
    return np.fft.irfft(np.fft.rfft(response, size) * 10 ** (gains_db / 20), size)[:, : response.shape[1]]


def _mirrored(ring: Head, direction: int) -> int:
    return int(ring.angles_from(180 - ring.azimuths_deg[direction]).argmin())


def _in_a_room(direct: np.ndarray, ring: Head, direction: int, rng: np.random.Generator) -> np.ndarray:
    """With reflections from all round, dying in 0.15 to 0.9 s, and in all from -15 to 12 dB of the direct sound."""
    decay_s, taps = rng.uniform(0.15, 0.9), ring.responses.shape[-1]
    delays_s = 0.002 + 0.6 * decay_s * rng.random(_REFLECTIONS) ** rng.uniform(0.5, 1)
    delays_s[:6] = rng.uniform(0.002, 0.02, 6)
    gains = rng.choice([-1, 1], _REFLECTIONS) * 10 ** (-3 * delays_s / decay_s)
    gains[:6] *= rng.uniform(1, 5)
    gains *= 10 ** (rng.uniform(-15, 12) / 20) / np.linalg.norm(gains)
    places = (delays_s * ring.rate_hz).astype(int)[:, None] + np.arange(taps)
    sources = rng.integers(len(ring.responses), size=_REFLECTIONS)
    # The floor and the ceiling keep the talker's direction, and the wall behind the listener mirrors it.
    sources[:3] = direction, direction, _mirrored(ring, direction)
    echoes = ring.responses[sources] * gains[:, None, None]
    response = np.array([np.bincount(places.ravel(), echoes[:, ear].ravel(), direct.shape[1]) for ear in (0, 1)])
    response[:, : direct.shape[1]] += direct
    return response
