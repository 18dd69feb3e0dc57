"""The auditory spectrogram of Chi, Ru and Shamma (2005), J. Acoust. Soc. Am. 118:887, with filters of our own.

The model has four stages: asymmetric constant-Q cochlear filters, hair cells, lateral inhibition (the difference
between neighbouring filters, rectified) and leaky integration. The mean of a rectified band signal is proportional to
its envelope, so each band is cut from the sound's spectrum and followed as a complex envelope, at the rate that its
width needs. The filters are analogue and causal, so they are the same at every sample rate.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log2
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress
from ...acquisition.sounds import Sound
from ...acquisition.stimuli import FRAME_S

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_RESONANCES = ((-0.9, 1.0), (-0.4, 2.0), (-0.15, 4.0), (0.0, 16.0))
"""Each filter's pole pairs, as octaves from its edge and Q. They give a Q10dB of 3, and of 7 after inhibition."""
_NEIGHBOUR = 2 ** (1 / 24)
_SKIRT = 1e-3
"""A filter is cut off, and its ringing is over, at this share of its peak."""
_TABLE_STEPS = 1 << 15
_TOGETHER = 8
_BLOCK_SAMPLES = 1 << 16
_BATCH_SAMPLES = 1 << 17
_Table = TypeVar("_Table")


@dataclass(frozen=True)
class Cochlea:
    """The settings of an auditory spectrogram. The defaults give 144 channels, with a frame every 5 ms.

    Values are linear amplitudes: a steady tone of amplitude A at a channel's centre gives A in that channel, whatever
    the sample rate. Nothing is normalised by file. Frame i is the integrator's state (i + ½) steps after onset.
    """

    low_hz: float = 62.5
    high_hz: float = 4000.0
    """The edges of the range. Channels above a sound's Nyquist frequency see only what their skirts let through."""
    channels_per_octave: float = 24.0
    """Below 24 the filters widen, so that no frequency falls between two channels."""
    step_s: float = FRAME_S
    integration_s: float | None = None
    """The time constant of the last stage. By default 8 ms, or the step if that is longer."""
    saturation: float | None = None
    """The amplitude at which the hair cells saturate. By default they are linear."""

    def __post_init__(self) -> None:
        if not 10 <= self.low_hz < self.high_hz <= 500_000:
            raise InputError(f"The range {self.low_hz} to {self.high_hz} Hz must rise, from 10 Hz to at most 500 kHz.")
        if not 2 <= self.channels_per_octave <= 48:
            raise InputError(f"{self.channels_per_octave} channels per octave cannot be used. Give 2 to 48.")
        if not all(0.0005 <= seconds <= 1 for seconds in (self.step_s, self._time_constant_s)):
            raise InputError("The frame step and the integration time must each be from 0.0005 to 1 s.")
        if self.saturation is not None and not self.saturation > 0:
            raise InputError(f"The saturation is {self.saturation}. Give a positive amplitude, or none.")

    @cached_property
    def centres_hz(self) -> np.ndarray:
        """The frequency to which each channel responds most, rising."""
        count = max(round(log2(self.high_hz / self.low_hz) * self.channels_per_octave), 1)
        return self.low_hz * 2 ** ((np.arange(count) + 0.5) / self.channels_per_octave)

    def frames(self, length: int, rate_hz: float) -> int:
        """How many frames `length` samples give. The last may be only partly covered by the sound."""
        return ceil(round(length / rate_hz / self.step_s, 6))

    def filter(self, relative: np.ndarray) -> np.ndarray:
        """A cochlear filter's complex gain at frequencies `relative` to its channel's centre, before inhibition."""
        return self._resonances(relative * self._shape.peak) * (1 / self._shape.filter_gain)

    def inhibition(self) -> float:
        """The factor on the difference between a filter and its neighbour, 1/24 octave below, that gives unit gain."""
        return self._shape.filter_gain / self._shape.difference_gain

    def spectrogram(self, samples: np.ndarray, rate_hz: int) -> np.ndarray:
        """(frame, channel) float32, from samples shaped (time,) or (time, channel), whose channels are averaged."""
        return self.spectrograms([Sound(np.asarray(samples), rate_hz)])[0]

    def spectrograms(self, sounds: Sequence[Sound], progress: Progress = no_progress) -> list[np.ndarray]:
        """The spectrogram of each sound. Short sounds go much faster this way than one by one."""
        alike: dict[tuple[int, int], list[int]] = defaultdict(list)
        for position, sound in enumerate(sounds):
            alike[sound.rate_hz, _rounded_up(len(sound.samples))].append(position)
        results: dict[int, np.ndarray] = {}
        for (rate_hz, length), positions in alike.items():
            size = max(_BATCH_SAMPLES // length, 1)
            for at in range(0, len(positions), size):
                batch = {position: sounds[position].mono().samples for position in positions[at : at + size]}
                samples = np.zeros((max(map(len, batch.values())), len(batch)), np.float32)
                for column, mono in enumerate(batch.values()):
                    samples[: len(mono), column] = mono
                frames = self._blocks(samples, rate_hz)
                for column, (position, mono) in enumerate(batch.items()):
                    results[position] = frames[: self.frames(len(mono), rate_hz), column].copy()
                progress(len(results) / len(sounds), "Computing auditory spectrograms")
        return [results[position] for position in range(len(sounds))]

    def _blocks(self, sounds: np.ndarray, rate_hz: int) -> np.ndarray:
        """(frame, sound, channel), from (time, sound). Each block starts early enough for the filters to settle."""
        if not rate_hz > 0:
            raise InputError(f"The sample rate is {rate_hz} Hz. Give a positive one.")
        result = np.zeros((self.frames(len(sounds), rate_hz), sounds.shape[1], len(self.centres_hz)), np.float32)
        ringing_s = self._ringing_s(self.low_hz)
        block = ceil(max(_BLOCK_SAMPLES / rate_hz, 8 * ringing_s) / self.step_s)
        for first in range(0, len(result), block):
            frames, start_s = result[first : first + block], first * self.step_s
            start = max(round((start_s - ringing_s - self.step_s) * rate_hz), 0)
            samples = sounds[start : round((start_s + (len(frames) + 4) * self.step_s) * rate_hz)]
            if not np.isfinite(samples).all():
                raise InputError("A sound has samples that are not numbers. Export it again.")
            edges_s = start_s - start / rate_hz + (np.arange(len(frames) + 1) - 0.5) * self.step_s
            self._fill(frames, samples, rate_hz, edges_s)
            _leak(result[max(first - 1, 0) : first + block], np.exp(-self.step_s / self._time_constant_s))
        return result

    def _fill(self, frames: np.ndarray, samples: np.ndarray, rate_hz: int, edges_s: np.ndarray) -> None:
        """Put into `frames` what each channel adds to the integrator between successive `edges_s`."""
        from scipy import fft

        size, spectrum = 0, np.empty(0)
        for first in range(0, len(self.centres_hz), _TOGETHER):
            lowest_hz = self.centres_hz[first]
            if lowest_hz * self._shape.skirts[0] >= rate_hz / 2:
                break
            needed = _rounded_up(len(samples) + ceil((self._ringing_s(lowest_hz) + self.step_s) * rate_hz))
            if not size or needed < 0.7 * size:
                size, spectrum = needed, np.asarray(fft.rfft(samples, needed, axis=0))
            lowest, points, gains = self._kept(_band, self, first, rate_hz, size)
            band = np.empty((points, *gains.shape[1:], samples.shape[1]), np.complex64)
            np.multiply(spectrum[lowest : lowest + len(gains), None, None], gains[..., None], out=band[: len(gains)])
            band[len(gains) :] = 0
            weights = self._kept(
                _weights, size / rate_hz / points, edges_s[0], self.step_s, len(frames), self._time_constant_s
            )
            band = np.asarray(fft.ifft(band, axis=0, norm="forward", overwrite_x=True))[: weights.indices[-1] + 1]
            if self.saturation is not None:
                band /= np.sqrt(1 + (np.abs(band) / self.saturation) ** 2)
                band = (band[:, 0] - band[:, 1]) * self.inhibition()
            added = weights @ np.abs(band).reshape(len(band), -1)
            frames[:, :, first : first + _TOGETHER] = added.reshape(len(frames), -1, samples.shape[1]).swapaxes(1, 2)

    @property
    def _time_constant_s(self) -> float:
        return max(0.008, self.step_s) if self.integration_s is None else self.integration_s

    @property
    def _sharpest(self) -> float:
        return min(_RESONANCES[-1][1], self.channels_per_octave * 2 / 3)

    def _ringing_s(self, centre_hz: float) -> float:
        return (9 * self._sharpest / np.pi + 4) / centre_hz

    def _resonances(self, frequencies: np.ndarray) -> np.ndarray:
        laplace = 1j * frequencies
        poles = np.ones_like(laplace)
        for octaves, quality in _RESONANCES:
            poles *= (laplace * 4**-octaves + 2**-octaves / min(quality, self._sharpest)) * laplace + 1
        return laplace / poles

    @cached_property
    def _shape(self) -> _Shape:
        frequencies = 2 ** np.linspace(-10, 3, 6657)
        gains = self._resonances(frequencies)
        difference = np.abs(gains - self._resonances(frequencies * _NEIGHBOUR))
        peak = float(frequencies[difference.argmax()])
        passed = frequencies[(difference if self.saturation is None else np.abs(gains)) >= _SKIRT * difference.max()]
        return _Shape(peak, float(np.abs(gains).max()), float(difference.max()), (passed[0] / peak, passed[-1] / peak))

    @cached_property
    def _tables(self) -> dict[tuple, Any]:
        return {}

    def _kept(self, make: Callable[..., _Table], *arguments: Any) -> _Table:
        """What `make` gives for these arguments. Sounds of one length share their filters and weights."""
        key = (make, *(argument for argument in arguments if argument is not self))
        if (table := self._tables.get(key)) is None:
            if len(self._tables) > 256:
                self._tables.clear()
            table = self._tables[key] = make(*arguments)
        return table


@dataclass(frozen=True)
class _Shape:
    peak: float
    filter_gain: float
    difference_gain: float
    skirts: tuple[float, float]


def _band(cochlea: Cochlea, first: int, rate_hz: int, size: int) -> tuple[int, int, np.ndarray]:
    """For some neighbouring channels: their lowest FFT bin, the points of their envelopes, and their gains.

    Gains are (bin, 1, channel) with inhibition applied, or (bin, 2, channel) where hair cells come in between.
    """
    from scipy.fft import next_fast_len

    centres_hz, (below, above) = cochlea.centres_hz[first : first + _TOGETHER], cochlea._shape.skirts
    bin_hz = rate_hz / size
    lowest = int(centres_hz[0] * below / bin_hz)
    frequencies_hz = np.arange(lowest, min(ceil(centres_hz[-1] * above / bin_hz), size // 2) + 1) * bin_hz
    places = (frequencies_hz[:, None] * (_TABLE_STEPS / centres_hz) + 0.5).astype(np.intp)
    gains = cochlea._kept(_gain_table, cochlea).take(places, 0, mode="clip").transpose(0, 2, 1)
    # A sudden end at the Nyquist frequency would ring for long, and backwards in time too.
    scale = 2 / size * np.sin(np.pi / 2 * np.clip(50 - 100 * frequencies_hz / rate_hz, 0, 1)) ** 2
    points = max(len(gains), ceil(2 * size / rate_hz / cochlea._time_constant_s))
    return lowest, next_fast_len(points, real=True) or points, gains * scale.astype(np.float32)[:, None, None]


def _gain_table(cochlea: Cochlea) -> np.ndarray:
    """(frequency, 1 or 2) one channel's gains, in `_TABLE_STEPS` to its centre frequency. Past the last they are 0."""
    relative = np.arange(cochlea._shape.skirts[1] * _TABLE_STEPS) / _TABLE_STEPS
    gains, neighbour = cochlea.filter(relative), cochlea.filter(relative * _NEIGHBOUR)
    columns = [(gains - neighbour) * cochlea.inhibition()] if cochlea.saturation is None else [gains, neighbour]
    return np.pad(np.column_stack(columns), ((0, 1), (0, 0))).astype(np.complex64)


def _weights(sample_s: float, start_s: float, step_s: float, frames: int, time_constant_s: float) -> csr_array:
    """(frame, sample): the exact integral of the leaky integrator's kernel where a frame and a sample overlap."""
    from scipy.sparse import csr_array

    frame_edges = start_s + np.arange(frames + 1) * step_s
    sample_edges = (np.arange(ceil(frame_edges[-1] / sample_s + 0.5) + 1) - 0.5) * sample_s
    edges = np.sort(np.concatenate([frame_edges, sample_edges]), kind="stable")
    edges = edges[edges.searchsorted(max(frame_edges[0], sample_edges[0])) : edges.searchsorted(frame_edges[-1]) + 1]
    middles = (edges[1:] + edges[:-1]) / 2
    frame = np.minimum((middles - start_s) / step_s, frames - 1).astype(np.int32)
    sample = (middles / sample_s + 0.5).astype(np.int32)
    values = np.exp((edges[1:] - frame_edges[frame + 1]) / time_constant_s) * -np.expm1(
        -np.diff(edges) / time_constant_s
    )
    starts = np.searchsorted(frame, np.arange(frames + 1))
    return csr_array((values.astype(np.float32), sample, starts.astype(np.int32)))


def _leak(frames: np.ndarray, kept: float) -> None:
    """In place, add to each frame `kept` times the result for the one before, in a logarithmic number of steps."""
    lag = 1
    while lag < len(frames) and kept**lag > 1e-7:
        frames[lag:] += np.float32(kept**lag) * frames[:-lag]
        lag *= 2


def _rounded_up(length: int) -> int:
    """The next of a few lengths to the octave that FFTs like, so that sounds of similar length share their work."""
    unit = 1 << max(length.bit_length() - 4, 0)
    return next(count * unit for count in (8, 9, 10, 12, 15, 16) if count * unit >= length)
