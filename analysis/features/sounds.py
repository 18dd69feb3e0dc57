"""Features of sounds: the thesis's cepstrum, and cues from the auditory spectrogram."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate, pairwise
from math import ceil, log2
from typing import Self

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.sounds import Sound
from ...acquisition.stimuli import FRAME_S, Stimuli
from ...acquisition.trials import Span
from . import ears
from .auditory import Cochlea
from .base import CUES, Timing
from .room import room_for
from .rows import Rows
from .threads import in_threads

DESCRIPTORS = ("spectrogram", "spectrum", "duration_s")
MOST_SOUND_BINS = 1_000_000
"""The most rows × bins for sounds: 1.6 GB of cues."""
LOWEST_HZ = 62.5
CHANNELS_PER_OCTAVE = 5
CEPSTRUM_STEP_S = 0.02
LEAD_IN_S = 0.03
LAGS_S = np.array([0.0025, 0.0075, 0.0125, 0.02, 0.03, 0.045, 0.07])
"""How long before a response bin each tap of the tied filters listens."""
_LAG_WIDTHS_S = np.array([0.003, 0.003, 0.0035, 0.005, 0.007, 0.01, 0.016])
_BANDS = 14
_SLICES = 12
_COMPRESSION = 0.15
"""The power that levels are raised to. 0.08 and 0.25 both predict recorded cells less well."""
_CUE_WEIGHTS = np.array([1, 1, 0.8, 0.6])
"""The spread given to level, onsets, saturated level and spectral edges."""
_STEADY = 0.3
"""How far a steady sound's amplitudes stray from their means, relative to those."""
_LEAST_DIFFERENCE = 0.005
"""Differences between the ears that vary less than this (0.2 dB in level) are rounding."""
_CEPSTRUM_S = 0.06
_LEAST_MAGNITUDE = 1e-7
_FIFTHS = np.full(5, 0.2, np.float32)


def describe_sounds(sounds: Sequence[Sound]) -> dict[str, list[np.ndarray]]:
    """For each sound: (frame, channel) dB re full scale, (step, band) log spectra of 60 ms, its duration, and `ears`.

    The powers of a sound's channels are averaged, not their samples, which could cancel.
    """
    alike: dict[tuple[int, int], dict[int, np.ndarray]] = defaultdict(dict)
    for position, sound in enumerate(sounds):
        channels = _apart(sound)
        alike[sound.rate_hz, channels.shape[1]][position] = channels
    levels: dict[int, np.ndarray] = {}
    spectra: dict[int, np.ndarray] = {}
    for (rate_hz, count), group in alike.items():
        found = _cochlea(rate_hz).spectrograms([Sound(part, rate_hz) for parts in group.values() for part in parts.T])
        amplitudes = _root_mean_square([np.concatenate(found[channel::count]) for channel in range(count)])
        levels_db = 20 * np.log10(amplitudes + np.float32(1e-8))
        levels.update(zip(group, _split(levels_db, map(len, found[::count])), strict=True))
        spectra.update(zip(group, _spectra(list(group.values()), rate_hz), strict=True))
    return {
        "spectrogram": [levels[position] for position in range(len(sounds))],
        "spectrum": [spectra[position] for position in range(len(sounds))],
        "duration_s": [np.array([sound.duration_s]) for sound in sounds],
        "ears": [ears.differences(sound) for sound in sounds],
    }


@lru_cache(2)
def _cochlea(rate_hz: int) -> Cochlea:
    """One that reaches the Nyquist frequency. It keeps its filters from batch to batch."""
    octaves = max(ceil(log2(rate_hz / 2 / LOWEST_HZ) * CHANNELS_PER_OCTAVE), 1) / CHANNELS_PER_OCTAVE
    return Cochlea(LOWEST_HZ, LOWEST_HZ * 2**octaves, CHANNELS_PER_OCTAVE, integration_s=0.002)


def is_steady(levels_db: np.ndarray) -> bool:
    """Whether a "spectrogram" descriptor is much the same in each 100 ms, as that of a tone or a noise is."""
    frames = round(0.1 / FRAME_S)
    power = _power(levels_db[: len(levels_db) // frames * frames])
    amplitudes = np.sqrt(power.reshape(-1, frames, power.shape[1]).mean(1))
    return not len(amplitudes) or bool(amplitudes.var(0).sum() <= _STEADY**2 * (amplitudes.mean(0) ** 2).sum())


def channel_frequencies_hz(count: int) -> np.ndarray:
    """The centres of the first `count` channels of a "spectrogram" descriptor."""
    return LOWEST_HZ * 2 ** ((np.arange(count) + 0.5) / CHANNELS_PER_OCTAVE)


@dataclass(frozen=True, eq=False)
class SoundFeatures:
    """The cepstrum and the spectrogram of each row, and the cues that lead up to each response bin."""

    channels: tuple[int, int]
    """The first that the sounds use, and the one after the last."""
    reference: float
    """The mean power in those, against which all levels are taken."""
    bands: int
    """How many bands of the spectrum all the sounds share."""
    cue_gains: np.ndarray
    """(cue,) what brings each to its share of the variance."""
    binaural: tuple[str, ...]
    """The feature sets of `ears` in which the sounds differ."""

    @classmethod
    def fit(cls, stimuli: Stimuli, rows: Rows, timing: Timing) -> Self:
        mean = _power(Timeline(stimuli.descriptors["spectrogram"], -np.inf).frames).mean(0, dtype=float)
        used = np.flatnonzero(mean >= 3e-4 * mean.max())
        first, stop = int(used[0]), int(used[-1]) + 1
        bands = min(spectrum.shape[1] for spectrum in stimuli.descriptors["spectrum"])
        between_ears = (
            _between_ears(stimuli, rows, timing) if any(map(len, stimuli.descriptors.get("ears", ()))) else {}
        )
        binaural = tuple(name for name, values in between_ears.items() if values.std(0).max() > _LEAST_DIFFERENCE)
        fitted = cls((first, stop), float(mean[first:stop].mean() + 1e-30), bands, np.ones(4, np.float32), binaural)
        if timing.bin_edges_s is None:
            return fitted
        check_size(rows, timing.bin_edges_s)
        every = slice(None, None, len(rows) // 1000 + 1)
        chosen, among = np.unique(rows.stimulus[every], return_inverse=True)
        sample = replace(rows, ids=rows.ids[every], stimulus=among, start_s=rows.start_s[every])
        spectrograms = fitted._spectrograms(stimuli.subset(chosen.tolist()))
        spread = np.sqrt(spectrograms.cues(sample, timing.bin_edges_s).var((0, 1)).mean((1, 2)))
        return replace(fitted, cue_gains=(_CUE_WEIGHTS / np.maximum(spread, 1e-6)).astype(np.float32))

    def transform(self, stimuli: Stimuli, rows: Rows, timing: Timing) -> dict[str, np.ndarray]:
        spectrograms = self._spectrograms(stimuli)
        feature_sets = {
            "cepstrum": _cepstra(stimuli.descriptors["spectrum"], rows, self.bands),
            "spectrogram": spectrograms.patches(rows, timing.span_s)[0],
        }
        if self.binaural:
            between_ears = _between_ears(stimuli, rows, timing)
            feature_sets |= {name: between_ears[name] for name in self.binaural}
        if timing.bin_edges_s is not None:
            check_size(rows, timing.bin_edges_s)
            feature_sets[CUES] = spectrograms.cues(rows, timing.bin_edges_s)
            feature_sets[CUES] *= self.cue_gains[:, None, None]
        return feature_sets

    def covers(self, stimuli: Stimuli) -> bool:
        """Each sound must have most of its power in the fitted channels, and no new kind of difference between ears."""
        for name in ears.COLUMNS.keys() - set(self.binaural):
            parts = (steps[:, ears.COLUMNS[name]] for steps in stimuli.descriptors.get("ears", ()))
            if any(np.abs(part).max(initial=0) > 10 * _LEAST_DIFFERENCE for part in parts):
                return False
        powers = (_power(levels_db).sum(0) for levels_db in stimuli.descriptors["spectrogram"])
        return all(power[slice(*self.channels)].sum() >= 0.8 * power.sum() - 1e-9 for power in powers)

    def axes(self, timing: Timing) -> tuple[np.ndarray, np.ndarray]:
        """The times and frequencies of the "spectrogram" feature set."""
        steps, means = _slices(timing.span_s, _SLICES)
        return means @ ((steps + 0.5) * FRAME_S), channel_frequencies_hz(self.channels[1])[self.channels[0] :]

    def _spectrograms(self, stimuli: Stimuli) -> Spectrograms:
        return Spectrograms(stimuli.descriptors["spectrogram"], self.channels, self.reference)


def _between_ears(stimuli: Stimuli, rows: Rows, timing: Timing) -> dict[str, np.ndarray]:
    """(row, time, feature) for each feature set of `ears`."""
    steps = stimuli.descriptors.get("ears") or [np.zeros((0, ears.WIDTH))] * len(stimuli)
    patches = Timeline(steps, frame_s=ears.STEP_S).patches(rows, timing.span_s, 2)[0]
    return {name: patches[..., columns] for name, columns in ears.COLUMNS.items()}


def _apart(sound: Sound) -> np.ndarray:
    """(time, channel) its channels, or only the first if they are all the same."""
    channels = sound.channels()
    return channels[:, :1] if channels.shape[1] == 1 or (channels == channels[:, :1]).all() else channels


def _split(whole: np.ndarray, lengths: Iterable[int]) -> list[np.ndarray]:
    return [whole[start:stop] for start, stop in pairwise(accumulate(lengths, initial=0))]


def _root_mean_square(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.sqrt(np.square(arrays).mean(0))


def check_size(rows: Rows, bin_edges_s: np.ndarray) -> None:
    if len(rows) * (len(bin_edges_s) - 1) > MOST_SOUND_BINS:
        raise InputError(
            f"{len(rows):,} stimuli or segments with {len(bin_edges_s) - 1} bins each are past the limit of "
            f"{MOST_SOUND_BINS:,} bins in all. Use wider bins or fewer stimuli."
        )


def _power(levels_db: np.ndarray) -> np.ndarray:
    exponents = levels_db * np.float32(np.log(10) / 10)
    return np.exp(exponents, out=exponents)


def _cepstra(spectra: Sequence[np.ndarray], rows: Rows, bands: int) -> np.ndarray:
    """(row, 15) the real cepstrum of each row's first 60 ms (Kliper 2013, section 3.2.1.1), in so many `bands`."""
    logs = np.full((len(rows), bands), np.log(_LEAST_MAGNITUDE))
    steps = np.rint(rows.start_s / CEPSTRUM_STEP_S).astype(int)
    for row, (stimulus, step) in enumerate(zip(rows.stimulus.tolist(), steps.tolist(), strict=True)):
        spectrum = spectra[stimulus][min(step, len(spectra[stimulus]) - 1), :bands]
        logs[row, : len(spectrum)] = spectrum
    return logs @ np.cos(np.pi * np.outer((np.arange(bands) + 0.4) / bands, np.arange(15))) / bands


class Timeline:
    """The frames of all stimuli end to end, with silence around each, so that rows can be cut out at once."""

    def __init__(
        self, arrays: Sequence[np.ndarray], silence: float = 0.0, channels: int = 0, frame_s: float = FRAME_S
    ) -> None:
        self._frame_s = frame_s
        self._lengths = np.array([len(array) for array in arrays])
        self._firsts = 1 + np.cumsum(self._lengths) - self._lengths
        shape = (1 + self._lengths.sum(), max(channels, *(array.shape[1] for array in arrays)))
        self.frames = np.full(shape, silence, np.float32)
        """(frame, channel). The first is the silent one."""
        for first, array in zip(self._firsts, arrays, strict=True):
            self.frames[first : first + len(array), : array.shape[1]] = array

    def positions(self, rows: Rows, chosen: slice, steps: np.ndarray) -> np.ndarray:
        """(row, step) where in `frames` the `chosen` rows are, so many `steps` after their starts."""
        stimulus = rows.stimulus[chosen, None]
        frame = np.rint(rows.start_s[chosen, None] / self._frame_s).astype(int) + steps
        return np.where((frame >= 0) & (frame < self._lengths[stimulus]), self._firsts[stimulus] + frame, 0)

    def patches(self, rows: Rows, span_s: Span, slices: int = _SLICES) -> tuple[np.ndarray, np.ndarray]:
        """(row, time, channel) means over equal slices of a span from each row's start, and the slices' centres."""
        steps, means = _slices(span_s, slices, self._frame_s)
        parts = [means @ self.frames[self.positions(rows, chosen, steps)] for chosen in _chunks(rows, steps)]
        return np.concatenate(parts), means @ ((steps + 0.5) * self._frame_s)

    def lagged(self, rows: Rows, bin_edges_s: np.ndarray, slower: float, channels: int) -> np.ndarray:
        """(row, bin, lag, channel) the first channels, at `slower` times `LAGS_S` before each bin."""
        steps = _steps(bin_edges_s[0] - 0.14 * slower, bin_edges_s[-1] + FRAME_S)
        taps, frames = _taps(steps, bin_edges_s, slower), self.frames[:, :channels]
        parts = [taps @ frames[self.positions(rows, chosen, steps)] for chosen in _chunks(rows, steps)]
        return np.concatenate(parts).reshape(len(rows), len(bin_edges_s) - 1, len(LAGS_S), -1)


class Spectrograms(Timeline):
    """Compressed levels in the channels that the sounds use, all against one reference level."""

    def __init__(self, levels_db: Sequence[np.ndarray], channels: tuple[int, int], reference: float) -> None:
        super().__init__(levels_db, -np.inf, channels[1])
        self._power = _power(self.frames[:, slice(*channels)])
        self._power /= np.float32(reference)
        self.frames = self._power**_COMPRESSION

    def cues(self, rows: Rows, bin_edges_s: np.ndarray) -> np.ndarray:
        """(row, bin, cue, lag, band): level, onsets, saturated level and spectral edges before each bin."""
        channels = self.frames.shape[1]
        steps = _steps(bin_edges_s[0] - 0.14, bin_edges_s[-1] + FRAME_S)
        taps = _taps(steps, bin_edges_s)
        bands = _bumps(channels, min(_BANDS, channels), max(0.7 * channels / _BANDS, 0.5))
        behind = np.arange(1, 25)
        cues = room_for((len(rows), len(bin_edges_s) - 1, 4, len(LAGS_S), bands.shape[1]), np.float32)

        def fill(chosen: slice) -> None:
            positions = self.positions(rows, chosen, steps)
            level, power = self.frames[positions], self._power[positions]
            onset = level.copy()
            for lag, weight in zip(behind - 1, 0.25 * 0.75 ** (behind - 1), strict=True):
                onset[:, lag:] -= np.float32(weight) * level[:, : max(len(steps) - lag, 0)]
            edges = np.abs(np.diff(level, axis=2, prepend=level[..., :1]))
            for slot, cue in enumerate((level, onset.clip(0), power / (power + np.float32(0.003)), edges)):
                cues[chosen, :, slot] = (taps @ (cue @ bands)).reshape(cues[chosen, :, slot].shape)

        list(in_threads(fill, _chunks(rows, steps)))
        return cues


def _spectra(sounds: Sequence[np.ndarray], rate_hz: int) -> list[np.ndarray]:
    """Of (time, channel) sounds. Bins are 1 / 60 ms apart at any sample rate, and are averaged in fives."""
    from scipy import fft

    length, sizes = max(round(_CEPSTRUM_S * rate_hz), 10), np.array([len(sound) for sound in sounds])
    silence = np.zeros((length, sounds[0].shape[1]), np.float32)
    padded = np.concatenate([part for sound in sounds for part in (sound, silence)], dtype=np.float32)
    windows = np.lib.stride_tricks.sliding_window_view(padded, length, 0)
    counts = np.ceil(sizes / rate_hz / CEPSTRUM_STEP_S).astype(int)
    steps = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    firsts = np.cumsum(sizes + length) - sizes - length
    starts = np.repeat(firsts, counts) + np.rint(steps * CEPSTRUM_STEP_S * rate_hz).astype(int)
    spectra = np.empty((len(starts), length // 10), np.float16)
    for first in range(0, len(starts), 1000):
        chosen = np.asarray(fft.rfft(windows[starts[first : first + 1000]], norm="forward"))[..., : length // 10 * 5]
        logs = np.log(_root_mean_square(list(np.abs(chosen).swapaxes(0, 1))) + np.float32(_LEAST_MAGNITUDE))
        spectra[first : first + 1000] = (logs.reshape(-1, 5) @ _FIFTHS).reshape(len(logs), -1)
    return _split(spectra, counts.tolist())


def _slices(span_s: Span, slices: int, frame_s: float = FRAME_S) -> tuple[np.ndarray, np.ndarray]:
    """A span's steps, and (slice, step) the weights that average them in equal slices."""
    steps = _steps(*span_s, frame_s)
    slice_of_step = np.arange(len(steps)) * min(slices, len(steps)) // len(steps)
    means = (slice_of_step == np.arange(slice_of_step[-1] + 1)[:, None]).astype(np.float32)
    return steps, means / means.sum(1, keepdims=True)


def _steps(start_s: float, stop_s: float, frame_s: float = FRAME_S) -> np.ndarray:
    first = round(start_s / frame_s)
    return np.arange(first, max(round(stop_s / frame_s), first + 1))


def _chunks(rows: Rows, steps: np.ndarray) -> list[slice]:
    size = max(20_000 // len(steps), 1)
    return [slice(first, first + size) for first in range(0, len(rows), size)]


def _taps(steps: np.ndarray, bin_edges_s: np.ndarray, slower: float = 1.0) -> np.ndarray:
    """(bin × lag, step): each tap is a Gaussian in time, widened to cover a wide bin."""
    centres_s = (bin_edges_s[:-1] + bin_edges_s[1:]) / 2
    widths_s = np.sqrt((slower * _LAG_WIDTHS_S) ** 2 + max(np.diff(bin_edges_s)[0] ** 2 - 1e-4, 0) / 12)[:, None]
    apart_s = (centres_s[:, None] - slower * LAGS_S)[:, :, None] - (steps + 0.5) * FRAME_S
    taps = np.exp(-0.5 * (apart_s / widths_s) ** 2).reshape(-1, len(steps))
    return (taps / taps.sum(1, keepdims=True) * (taps > 1e-8)).astype(np.float32)


def _bumps(channels: int, count: int, width: float) -> np.ndarray:
    """(channel, count) evenly spaced Gaussian means over the channels."""
    centres = (np.arange(count) + 0.5) * channels / count - 0.5
    bumps = np.exp(-0.5 * ((np.arange(channels)[:, None] - centres) / width) ** 2)
    return (bumps / bumps.sum(0) * (bumps > 1e-8)).astype(np.float32)
