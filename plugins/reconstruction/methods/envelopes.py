"""The default method: bounds on each sample give the waveform, and a network gives each band's envelope.

The network is trained on the codebook's keys and values, in place of a search among them.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ....acquisition.files.archives import Arrays
from ....acquisition.progress import Progress, part
from ....acquisition.sounds import Sound
from ...audio import open_audio
from ...audio.spectra import power
from ..codebook import LEVEL, Codebook, Condition
from ..degradation import ROUNDING_NOISE
from ..frames import Bands, Frames, hop_at
from . import network
from .audition import holds_up
from .baselines import SpectralSubtraction
from .consistency import declipped, dequantised, within
from .network import STACK, EnvelopeLoss, stacked

VERDICT = "holds_up"
"""Among the learned arrays, once they have been tried: whether they passed."""
_HOP_S = 0.008
_LESSON_ROWS = 500
_LEAST_S = 240.0
"""A shorter codebook is played again at other speeds, colours and levels, lest the network learn it by heart."""
_SPEEDS = (1.0, 1.05, 0.95, 1.1, 0.9, 1.15, 0.85)
_JITTER_DB = 2.0
_QUIET_S = 1.0
_IMPOSE_ROUNDS = 3
_COARSE_LEVEL = 0.5
"""Below this many steps, about 2 bits, the rounding error hides which frequencies a sound has."""
_BRIEF_S = 30.0
_LACKING_DB = 35.0
"""Voices differ by less than this in any band. A codebook that falls further short has been filtered."""
_FINE_LEVEL = 13.0
"""Speech this many steps loud, about 8 bits, takes half the correction: its errors are as small as the network's."""


@dataclass(frozen=True)
class Effort:
    """The network's `width`, its training `steps`, and the speech it sees, in seconds."""

    width: int
    steps: int
    least_s: float


USUAL, THOROUGH = Effort(64, 448, _LEAST_S), Effort(96, 2400, 1800.0)


class EnvelopeRestorer:
    """Restores pieces of sound under one condition. `learn` gives the arrays that `use` takes."""

    margin_s = _QUIET_S + 0.25
    notes: tuple[str, ...] = ()

    def __init__(self, codebook: Codebook, condition: Condition, thorough: bool = False) -> None:
        effort = THOROUGH if thorough else USUAL
        self._codebook, self._condition, self._effort = codebook, condition, effort
        self._degradation = condition.degradation
        self._level = condition.gain * LEVEL
        self._subtraction = SpectralSubtraction(condition.rate_hz)
        hop = hop_at(condition.rate_hz, _HOP_S)
        self._frames = Frames(hop, 4, 2.0)
        self._sparse_frames = Frames(hop * (4 if self._degradation.mostly_clipped else 2), 2, 1.0)
        self.block = self._sparse_frames.hop
        self._bands = Bands(self._frames.frequencies_hz(condition.rate_hz))
        # Above what the codebook holds there is nothing to learn from.
        self._top_hz = 0.47 * codebook.speech.rate_hz if codebook.speech.rate_hz < condition.rate_hz else np.inf
        self._known = int((self._bands.centres_hz < self._top_hz).sum())
        self._inputs = 2 * self._known + 4
        self._layers = network.layer_shapes(STACK * self._inputs, effort.width, STACK * self._known)
        self._arrays: Arrays = {}

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The names and shapes of what is learned."""
        layers = {f"layer{number}": shape for number, shape in enumerate(self._layers)}
        return {"trust": (self._sparse_frames.length // 2 + 1,), "mean": (self._inputs,), **layers}

    def learn(self, progress: Progress) -> Arrays:
        """Train on the codebook. The same codebook and condition give the same result."""
        rng = np.random.default_rng(0)
        trust = self._trust()
        lessons = []
        for clean in self._lessons(rng, part(progress, 0, 0.4)):
            features, guess, room, _ = self._describe(self._degradation.apply(clean), trust)
            lessons.append((features, guess[:, : self._known], room, self._band_power(clean)[:, : self._known]))
        features, guess, room, truth = map(np.concatenate, zip(*lessons, strict=True))
        mean = features.mean(0)
        loss = EnvelopeLoss(guess, room, truth, self._bands.centres_hz[: self._known])
        rows = stacked((features - mean) / 2)
        weights = network.train(rows, loss.slope, self._layers, self._effort.steps, rng, part(progress, 0.4, 1))
        return {"trust": trust, "mean": mean} | {f"layer{number}": layer for number, layer in enumerate(weights)}

    def use(self, arrays: Arrays, progress: Progress) -> None:
        self._arrays = arrays
        self._usual_power = self._loud_power(self._excerpts())
        self._noise = np.random.default_rng(0).standard_normal(1 << 18, np.float32)
        if VERDICT not in arrays:
            passed = holds_up(self._by_network, self._by_bounds, self._condition, self.block)
            arrays[VERDICT] = np.array(passed, np.float32)

    def __call__(self, degraded: np.ndarray, start: int) -> np.ndarray:
        """Restore whole blocks of samples, the first of which stands at `start` in its file."""
        if reason := self._unfit_for(degraded):
            self.notes = (f"{reason}, so the sound was restored without them.",)
            return self._by_bounds(degraded)
        return self._by_network(degraded, start)

    def _by_bounds(self, degraded: np.ndarray) -> np.ndarray:
        """The best that can be done with no codebook."""
        if self._degradation.mostly_clipped:
            return declipped(degraded, self._degradation, self._sparse_frames)
        if self._level > _FINE_LEVEL / 8:
            estimate = self._subtraction(degraded, 0)
        else:
            estimate = dequantised(degraded, self._degradation, self._sparse_frames, np.ones(1, np.float32))
        return within(estimate, *self._degradation.bounds(degraded))

    def _by_network(self, degraded: np.ndarray, start: int = 0) -> np.ndarray:
        features, guess, room, estimate = self._describe(degraded, self._arrays["trust"])
        weights = [self._arrays[f"layer{number}"] for number in range(len(self._layers))]
        outputs = network.forward(weights, stacked((features - self._arrays["mean"]) / 2))[0].reshape(len(guess), -1)
        known = guess[:, : self._known]
        wanted = np.maximum(np.exp(2 * guess) - 0.02, 1e-9)
        wanted[:, : self._known] = np.exp(2 * np.clip(known + outputs * room, -12, 12))
        wanted *= self._presence(degraded)[:, None]
        restored = self._imposed(wanted, estimate, degraded, start)
        if self._degradation.limits:
            return restored
        return degraded + (restored - degraded) / (1 + (self._level / _FINE_LEVEL) ** 2)

    def _unfit_for(self, degraded: np.ndarray) -> str:
        """Why the network might leave a sound worse than it is, if it might."""
        quantised = not self._degradation.limits
        if quantised and self._codebook.speech.duration_s < _BRIEF_S and self._level > _FINE_LEVEL / 2:
            return f"Under {_BRIEF_S:g} s of good recordings cannot teach the network such fine steps"
        loud, centres_hz = self._loud_power(degraded), self._bands.centres_hz
        excess_db = 10 * np.log10((loud + 1e-20) / (self._usual_power + 1e-20))
        known = (centres_hz > 120) & (centres_hz < min(self._top_hz, 6500))
        # Damage spreads power into weak bands, so those are judged only where it is mild.
        mild = quantised and self._level >= _COARSE_LEVEL
        weak = mild & (loud > 4 * ROUNDING_NOISE) & (excess_db > _LACKING_DB)
        strong = (loud > 0.05 * loud.max()) & (centres_hz > 160) & (excess_db > _LACKING_DB / 2)
        if (known & (weak | strong)).any():
            return "The good recordings lack frequencies that this sound has"
        return "" if self._arrays[VERDICT].all() else "What the good recordings taught failed a trial on other speech"

    def _loud_power(self, samples: np.ndarray) -> np.ndarray:
        """Each band's power at its loud moments, from frames that do not overlap."""
        frames = self._frames
        return np.percentile(
            power(frames.transform(frames.cut(samples)[:: frames.overlap])) @ self._bands.gather, 90, 0
        )

    def _imposed(self, wanted: np.ndarray, estimate: np.ndarray, degraded: np.ndarray, start: int) -> np.ndarray:
        """Give `estimate` the `wanted` power in each band. Faint noise stands in where quantisation left nothing."""
        frames, bands = self._frames, self._bands
        low, high = self._degradation.bounds(degraded)
        noise = self._noise.take(np.arange(start, start + len(degraded)), mode="wrap")
        filling = np.sqrt(0.0003 * wanted / (wanted + 0.03)) @ bands.spread
        spectra = frames.spectra(estimate) + frames.spectra(noise) * filling
        for _ in range(_IMPOSE_ROUNDS):
            spectra *= np.sqrt(wanted / (power(spectra) @ bands.gather + 1e-12)) @ bands.spread
            estimate = within(frames.samples(spectra), low, high)
            spectra = frames.spectra(estimate)
        return estimate

    def _describe(self, degraded: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, ...]:
        """The network's inputs, a guess at each band's log amplitude, its `_room`, and the waveform behind it."""
        if self._degradation.mostly_clipped:
            estimate = declipped(degraded, self._degradation, self._sparse_frames)
            activity = np.isinf(np.subtract(*self._degradation.bounds(degraded))).astype(np.float32)
        else:
            estimate = dequantised(degraded, self._degradation, self._sparse_frames, trust)
            activity = np.abs(degraded)
        before, after = self._band_power(degraded), self._band_power(estimate)
        activity = activity.reshape(len(after), 2, -1).mean(2)
        features = [
            np.log(before[:, : self._known] + 0.01),
            np.log(after[:, : self._known] + 0.002),
            2 * np.log(activity + 0.01),
            4 * np.sign(activity),
        ]
        return np.hstack(features), np.log(after + 0.02) / 2, self._room(after[:, : self._known], activity), estimate

    def _room(self, band_power: np.ndarray, activity: np.ndarray) -> np.ndarray:
        """How far the network may move a guess: hardly at all where the band stands well above the rounding error.

        That error is weak white noise while the sound spans several steps, and follows the sound when it does not.
        """
        if self._degradation.limits:
            return np.ones_like(band_power)
        busy = np.minimum(activity.mean(1, keepdims=True), 1) ** 2
        return 1 / np.sqrt(1 + band_power * (1 + 100 * busy))

    def _presence(self, degraded: np.ndarray) -> np.ndarray:
        """By frame, 1 near any sound, falling to 0 a second away from it: long silences stay silent."""
        sounding = np.ptp(degraded.reshape(-1, self._frames.hop), axis=1) > 0.1
        times_s = np.arange(len(sounding)) * self._frames.hop / self._condition.rate_hz
        since = times_s - np.maximum.accumulate(np.where(sounding, times_s, -np.inf))
        until = np.minimum.accumulate(np.where(sounding, times_s, np.inf)[::-1])[::-1] - times_s
        return np.clip(4 * (1 - np.minimum(since, until) / _QUIET_S), 0, 1).astype(np.float32) ** 2

    def _band_power(self, samples: np.ndarray) -> np.ndarray:
        return power(self._frames.spectra(samples)) @ self._bands.gather

    def _excerpts(self) -> np.ndarray:
        """Stretches of the values from all over the codebook, joined."""
        audio, length = open_audio(self._codebook.speech, self._condition.rate_hz), 32 * self.block
        starts = np.linspace(0, len(audio) - length, 64).astype(int).tolist()
        return np.concatenate([audio.samples(start, start + length) for start in starts]) * self._condition.gain

    def _trust(self) -> np.ndarray:
        """The long-run ratio of the values' power to the keys', in each bin."""
        clean, frames = self._excerpts(), self._sparse_frames
        values, keys = (power(frames.spectra(samples)).mean(0) for samples in (clean, self._degradation.apply(clean)))
        trust = np.minimum(values / (keys + 1e-12), 1)
        known = frames.frequencies_hz(self._condition.rate_hz) < self._top_hz
        trust[~known] = trust[known][-8:].mean()
        return trust

    def _lessons(self, rng: np.random.Generator, progress: Progress) -> Iterator[np.ndarray]:
        """The codebook's values in stretches of whole blocks, each at a slightly different level."""
        speech, rate_hz = self._codebook.speech, self._condition.rate_hz
        length = _LESSON_ROWS * STACK * self._frames.hop
        total_s, done_s = max(speech.duration_s, self._effort.least_s), 0.0
        for turn in range(int(np.ceil(total_s / speech.duration_s))):
            faster_hz = round(speech.rate_hz * _SPEEDS[turn % len(_SPEEDS)])
            audio = open_audio(Sound(speech.samples, faster_hz), rate_hz)
            for start in range(int(rng.integers(self.block)), len(audio) - self.block, length):
                if done_s >= total_s:
                    return
                progress(done_s / total_s, "Degrading the codebook")
                clean = audio.samples(start, start + length)
                if turn:  # A faint echo within a third of a millisecond colours the voice.
                    lag = int(rng.integers(1, rate_hz // 3000 + 1))
                    clean[lag:] += rng.uniform(-0.6, 0.6) * clean[:-lag]
                gain = self._condition.gain * 10 ** (rng.uniform(-_JITTER_DB, _JITTER_DB) / 20)
                yield clean[: len(clean) // self.block * self.block] * gain
                done_s += len(clean) / rate_hz
