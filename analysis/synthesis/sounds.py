"""Making sounds that stay within what the user's own pool does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.sounds import Sound
from ...acquisition.stimuli import Stimuli
from ..features import describe
from .changes import Change, Step, applied
from .sound_changes import SoundChanges, fade, filtered, padded_size, with_length

_EDGES_HZ = 12.5 * 2 ** (np.arange(48) / 3)
_TAIL = 0.005
"""The pool's band leaves out this share of its power at each end."""
_NEGLIGIBLE = 1e-4
"""A third of an octave may always hold this share of the pool's highest power, as a fade's splatter does."""
_ALIKE = 1e-4
"""Samples that differ by less are the same, but for a file's dither."""
_MARGIN = 0.99
"""Room for rounding to a file's bits."""


@dataclass(frozen=True, eq=False)
class SoundLimits:
    """The most that any one channel of the pool's sounds has."""

    power: float
    peak: float
    slope: float
    """The largest step between samples, times the sample rate."""
    thirds: np.ndarray
    """The power in each third of an octave, so that a pool that was equalised for a loudspeaker stays so."""
    band_hz: tuple[float, float]

    @classmethod
    def of(cls, sounds: Iterable[Sound]) -> SoundLimits:
        sizes, thirds, total = [], [], np.zeros(24 * len(_EDGES_HZ))
        fine_hz = _EDGES_HZ[0] * 2 ** (np.arange(len(total)) / 72)
        for sound in sounds:
            frequencies_hz, power = _spectrum(sound.channels(), sound.rate_hz)
            sizes.append(_sizes(sound.channels(), sound.rate_hz))
            thirds.append(_thirds(frequencies_hz, power))
            total += np.interp(fine_hz, frequencies_hz, power.sum(1).cumsum())
        if not total[-1] > 0:
            raise InputError("The pool's sounds are silent, so none can be made from them. Check their files.")
        low, high = fine_hz[total.searchsorted(np.array([_TAIL, 1 - _TAIL]) * total[-1])]
        most, (power, peak, slope) = np.max(thirds, 0), np.max(sizes, 0)
        return cls(power, peak, slope, np.maximum(most, _NEGLIGIBLE * power), (low / 1.01, high))

    def applied(self, samples: np.ndarray, rate_hz: int) -> np.ndarray | None:
        """A sound brought within them, and faded in and out. None if it lay mostly outside the band."""
        times_s = np.arange(len(samples)) / rate_hz
        ends = fade(np.minimum(times_s, times_s[::-1]))
        frequencies_hz, power = _spectrum(samples := samples * ends, rate_hz)
        room = np.sqrt(self.thirds / np.maximum(_thirds(frequencies_hz, power), 1e-30)).clip(max=1)
        gains = np.interp(frequencies_hz, _EDGES_HZ / 2 ** (1 / 6), room)
        low, high = self.band_hz
        inside = np.minimum(frequencies_hz - low, high - frequencies_hz) / min(0.1 * (high - low), 0.3 * low)
        gains *= np.sin(np.pi / 2 * inside.clip(0, 1)) ** 2
        if not power[inside > 0].sum() > 0.3 * power.sum():
            return None
        samples = filtered(samples, gains) * ends
        power, peak, slope = _sizes(samples, rate_hz)
        fullest = (_thirds(*_spectrum(samples, rate_hz)) / self.thirds).max()
        excess = max(np.sqrt(power / self.power), np.sqrt(fullest), peak / min(self.peak, 1), slope / self.slope)
        return samples * np.float32(min(1, _MARGIN / excess)) if excess > 1e-5 else None


class SoundWorkshop:
    """Makes sounds from those of a pool. Each has the duration, sample rate and channels of its first parent."""

    def __init__(self, stimuli: Stimuli, originals: Sequence[int]) -> None:
        self._free = _varying_channels(map(stimuli.sound, originals))
        self.limits = SoundLimits.of(map(self._without_triggers, map(stimuli.sound, originals)))

    def changes(self, rate_hz: int = 1) -> Mapping[str, Change]:
        return SoundChanges(rate_hz, *self.limits.band_hz).table()

    def made(self, stimuli: Stimuli, parent: int, mate: int, steps: Sequence[Step]) -> Sound | None:
        """None if nothing usable is left within the limits."""
        sound = stimuli.sound(parent)
        samples = other = self._without_triggers(sound).samples
        if mate != parent:
            other = self._without_triggers(stimuli.sound(mate)).resampled(sound.rate_hz).channels().astype(np.float32)
            other = other if other.shape[1] == samples.shape[1] else other.mean(1, keepdims=True)
            other = with_length(other, len(samples), sound.rate_hz)
        found = self.limits.applied(applied(self.changes(sound.rate_hz), steps, samples, other), sound.rate_hz)
        if found is None:
            return None
        whole = sound.channels().astype(np.float32)
        whole[:, self._channels(sound)] = found
        return Sound(whole[:, 0] if whole.shape[1] == 1 else whole, sound.rate_hz)

    def described(self, stimuli: Stimuli, drafts: Sequence[Sound]) -> Stimuli:
        return describe(Stimuli(tuple(map(str, range(len(drafts)))), "sound", tuple(drafts)), like=stimuli)

    def ending(self, stimuli: Stimuli, parent: int) -> str:
        return ".wav"

    def write(self, stimuli: Stimuli, parent: int, mate: int, steps: Sequence[Step], file: Path) -> bool:
        """As a WAV file of 16 bits if the parent is one, and else of 24. False if there is nothing to write."""
        import soundfile

        if (sound := self.made(stimuli, parent, mate, steps)) is None:
            return False
        plain = isinstance(source := stimuli.media[parent], Path) and soundfile.info(source).subtype == "PCM_16"
        with file.open("wb") as stream:
            soundfile.write(stream, sound.samples, sound.rate_hz, "PCM_16" if plain else "PCM_24", format="WAV")
        return True

    def _channels(self, sound: Sound) -> np.ndarray | slice:
        return self._free if len(self._free) == sound.channels().shape[1] else slice(None)

    def _without_triggers(self, sound: Sound) -> Sound:
        return Sound(sound.channels()[:, self._channels(sound)].astype(np.float32), sound.rate_hz)


def _varying_channels(sounds: Iterable[Sound]) -> np.ndarray:
    """(channel,) false where all the sounds are alike, as on a rig's trigger line. Empty if their channels differ.

    The last tenth is not compared, since a gate may end with each sound.
    """
    remaining = iter(sounds)
    first = next(remaining).channels()
    varying = np.zeros(first.shape[1], bool)
    for samples in (sound.channels() for sound in remaining):
        if samples.shape[1] != len(varying):
            return np.empty(0, bool)
        shared = min(len(first), len(samples)) * 9 // 10
        varying |= np.abs(samples[:shared] - first[:shared]).max(0, initial=0) > _ALIKE
    return varying if varying.any() else ~varying


def _sizes(samples: np.ndarray, rate_hz: int) -> tuple[float, float, float]:
    """The power, peak and slope."""
    slope = np.abs(np.diff(samples, axis=0)).max(initial=1e-30) * rate_hz
    return float((samples**2).mean(0).max()), float(np.abs(samples).max()), float(slope)


def _spectrum(samples: np.ndarray, rate_hz: int) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies, and (frequency, channel) powers that sum to the mean square."""
    size = padded_size(samples)
    power = np.abs(np.fft.rfft(samples, size, 0)).astype(float) ** 2 * (2 / size / len(samples))
    return np.fft.rfftfreq(size, 1 / rate_hz), power


def _thirds(frequencies_hz: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The power up to each of the `_EDGES_HZ` from the one before, in the channel that has most."""
    below = [np.interp(_EDGES_HZ, frequencies_hz, channel.cumsum()) for channel in power.T]
    return np.diff(below, prepend=0).max(0)
