"""The changes that make one sound from others. Each keeps the duration, and fades wherever it cuts.

Sounds are (time, channel) float32. All channels are changed alike.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .changes import Change, log_uniform

FADE_S = 0.004
_OVERSAMPLING = 4


def fade(distance_s: np.ndarray) -> np.ndarray:
    """(time, 1) a raised cosine, from 0 at a cut to 1 at `FADE_S` from it."""
    return (np.sin(np.pi / 2 * np.clip(distance_s / FADE_S, 0, 1)) ** 2).astype(np.float32)[:, None]


def with_length(samples: np.ndarray, length: int, rate_hz: int) -> np.ndarray:
    """Cut off with a fade, or followed by silence."""
    if len(samples) <= length:
        return np.pad(samples, ((0, length - len(samples)), (0, 0)))
    return samples[:length] * fade(np.arange(length)[::-1] / rate_hz)


@dataclass(frozen=True)
class SoundChanges:
    """For sounds of one sample rate, in a pool that uses the band from `low_hz` to `high_hz`."""

    rate_hz: int
    low_hz: float
    high_hz: float

    def table(self) -> dict[str, Change]:
        """By name. Times are shares of the sound's duration."""

        def band(rng: np.random.Generator) -> dict[str, float]:
            return {"hz": log_uniform(rng, self.low_hz, self.high_hz), "octaves": log_uniform(rng, 0.15, 1)}

        def piece(rng: np.random.Generator) -> dict[str, float]:
            length = log_uniform(rng, 0.12, 0.6)
            return {"start": rng.uniform(0, 1 - length), "length": length}

        return {
            "transpose": Change(self._transpose, lambda rng: {"octaves": rng.normal(0, 0.22)}, 2),
            "glide": Change(self._glide, lambda rng: {"octaves": rng.normal(0, 0.5)}),
            "delay": Change(self._delay, lambda rng: {"by": rng.normal(0, 0.15)}),
            "loop": Change(self._loop, piece, 2),
            "compress": Change(self._compress, lambda rng: {"power": rng.uniform(-0.4, 1)}, 1.5),
            "level": Change(lambda sound, mate, db: sound * 10 ** (db / 20), lambda rng: {"db": rng.normal(0, 5)}, 1.5),
            "equalise": Change(self._equalise, lambda rng: band(rng) | {"db": rng.normal(0, 15)}),
            "band-pass": Change(self._band_pass, band),
            "mix": Change(self._mix, lambda rng: {"db": rng.uniform(-8, 0), "by": rng.normal(0, 0.25)}, 1.5, True),
            "splice": Change(self._splice, piece, mated=True),
            "modulate": Change(
                self._modulate, lambda rng: {"hz": log_uniform(rng, 4, 100), "phase": rng.random()}, 0.5
            ),
            "reverse": Change(lambda sound, mate: sound[::-1], lambda rng: {}, 0.4),
        }

    def _gate(self, sound: np.ndarray, start: float, length: float) -> np.ndarray:
        times_s, whole_s = np.arange(len(sound)) / self.rate_hz, len(sound) / self.rate_hz
        return fade(np.minimum(times_s - start * whole_s, (start + length) * whole_s - times_s))

    def _transpose(self, sound: np.ndarray, mate: np.ndarray, octaves: float) -> np.ndarray:
        """As a tape that runs faster or slower."""
        size = _quick_size(len(sound))
        length = _quick_size(max(round(size / 2**octaves), 2))
        played = np.fft.irfft(np.fft.rfft(sound, size, 0), length, 0) * (length / size)
        return with_length(played, len(sound), self.rate_hz)

    def _glide(self, sound: np.ndarray, mate: np.ndarray, octaves: float) -> np.ndarray:
        """As a tape that speeds up or slows down by so many octaves from start to end."""
        speeds = 2 ** (octaves * np.linspace(-0.5, 0.5, len(sound)))
        size = padded_size(sound)
        fine = np.fft.irfft(np.fft.rfft(sound, size, 0), _OVERSAMPLING * size, 0) * _OVERSAMPLING
        places = _OVERSAMPLING * (speeds.cumsum() - speeds[0]) / speeds.mean()
        return np.stack([np.interp(places, np.arange(len(fine)), channel) for channel in fine.T], 1, dtype=np.float32)

    def _delay(self, sound: np.ndarray, mate: np.ndarray, by: float) -> np.ndarray:
        return np.roll(sound * self._gate(sound, max(-by, 0), 1 - abs(by)), round(by * len(sound)), 0)

    def _loop(self, sound: np.ndarray, mate: np.ndarray, start: float, length: float) -> np.ndarray:
        """One piece over and over, each fading into the next."""
        size = max(round(length * len(sound)), 2)
        piece = sound[min(int(start * len(sound)), len(sound) - 1) :][:size]
        piece, looped = piece * self._gate(piece, 0, 1), np.zeros((len(sound) + size, sound.shape[1]), np.float32)
        for first in range(0, len(sound), max(len(piece) - round(FADE_S * self.rate_hz), size // 2)):
            looped[first : first + len(piece)] += piece
        return looped[: len(sound)]

    def _compress(self, sound: np.ndarray, mate: np.ndarray, power: float) -> np.ndarray:
        """Raises the quiet parts towards the loudest, by up to 26 dB."""
        from scipy.ndimage import uniform_filter1d

        smooth, width = (sound**2).mean(1), max(round(1.5 * FADE_S * self.rate_hz), 1)
        for _ in range(2):
            smooth = uniform_filter1d(smooth, width)
        return sound * (smooth.clip(0) / (smooth.max() + 1e-30) + 0.0025)[:, None] ** (-power / 2)

    def _nearness(self, sound: np.ndarray, hz: float, octaves: float) -> np.ndarray:
        frequencies_hz = np.fft.rfftfreq(padded_size(sound), 1 / self.rate_hz).clip(1e-3)
        return np.exp(-0.5 * np.minimum((np.log2(frequencies_hz / hz) / octaves) ** 2, 40))

    def _equalise(self, sound: np.ndarray, mate: np.ndarray, hz: float, octaves: float, db: float) -> np.ndarray:
        return filtered(sound, 10 ** (db / 20 * self._nearness(sound, hz, octaves)))

    def _band_pass(self, sound: np.ndarray, mate: np.ndarray, hz: float, octaves: float) -> np.ndarray:
        """What is left is raised towards the former level, by up to 20 dB."""
        passed = filtered(sound, self._nearness(sound, hz, octaves))
        return passed * min(sound.std() / (passed.std() + 1e-30), 10)

    def _mix(self, sound: np.ndarray, mate: np.ndarray, db: float, by: float) -> np.ndarray:
        return sound + 10 ** (db / 20) * self._delay(mate, mate, by)

    def _splice(self, sound: np.ndarray, mate: np.ndarray, start: float, length: float) -> np.ndarray:
        return sound + (mate - sound) * self._gate(sound, start, length)

    def _modulate(self, sound: np.ndarray, mate: np.ndarray, hz: float, phase: float) -> np.ndarray:
        turns = hz * np.arange(len(sound)) / self.rate_hz + phase
        return sound * (0.8 + 0.8 * np.sin(2 * np.pi * turns)).astype(np.float32)[:, None]


def padded_size(sound: np.ndarray) -> int:
    """The length of a transform with room for a filter's ringing."""
    return _quick_size(len(sound) * 5 // 4 + 2)


def _quick_size(least: int) -> int:
    from scipy import fft

    return fft.next_fast_len(least, real=True) or least


def filtered(sound: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """With a gain for each frequency of a transform of `padded_size`, and no delay."""
    size = padded_size(sound)
    return np.fft.irfft(np.fft.rfft(sound, size, 0) * gains.astype(np.float32)[:, None], size, 0)[: len(sound)]
