"""Reading from a file how it was degraded, and how loud its speech was."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress
from ..audio import Audio, AudioSource, open_audio
from ..audio.levels import SILENT_SWING
from .degradation import Degradation
from .plateaus import rippled_limits, tilting_hz

_MOST_VALUES = 20_000
_MOST_STEPS = 1100
"""A little over 10 bits. Finer quantisation is left alone."""
_DITHER = 3.5 / 32768
"""Values this close count as one, since editors add a little noise when they save 16 bits."""
_LEVEL_FRAME_S = 0.01


@dataclass(frozen=True)
class Diagnosis:
    """What a degraded file shows: its `degradation`, the `centre` it swings about, and its `speech_level`."""

    degradation: Degradation
    centre: float
    level: float
    notes: tuple[str, ...] = ()
    rippled: bool = False
    """The sound was changed after it was clipped, so the samples no longer bound the true ones."""


def level_frames(samples: np.ndarray, rate_hz: int) -> np.ndarray:
    """One channel cut into the frames that `speech_level` takes."""
    length = min(round(_LEVEL_FRAME_S * rate_hz), len(samples))
    return samples[: len(samples) // length * length].reshape(-1, length)


def speech_level(frames: np.ndarray) -> float:
    """The RMS of frames, averaged with itself as weight, so that pauses do not count."""
    return _weighted_level(np.sqrt(np.square(frames).mean(1)))


def diagnose(
    source: AudioSource, bits: int | None = None, known: Degradation | None = None, progress: Progress = no_progress
) -> Diagnosis:
    """Find the quantisation step and the clipping limits of a sound of any length.

    The samples outrank `bits`, since a change of volume moves the step. `bits` settles the matter for a file whose
    samples have strayed a little from their levels. A `known` degradation is taken as it is.
    """
    audio = open_audio(source, mono=False)
    stated = None if bits is None else Degradation.quantisation(bits)
    survey = _Survey(audio, stated, progress)
    if survey.high - survey.low < SILENT_SWING:
        raise InputError(f"{audio.name} is silent, so there is nothing to restore. Check the recording.")
    found = known or survey.degradation()
    notes = ()
    if rippled := not found.step and not found.limits:
        found = Degradation(**rippled_limits(survey.loudest))
        notes = (f"The flat tops in {audio.name} ripple, as after resampling, filtering or compression.",)
    if not found.step and not found.limits:
        if corner_hz := tilting_hz(survey.loudest[: 20 * audio.rate_hz], audio.rate_hz):
            raise InputError(
                f"{audio.name} was clipped and then high-pass filtered, near {corner_hz:g} Hz, so its samples no "
                "longer show which were clipped. Use the recording from before that filter."
            )
        raise InputError(
            f"{audio.name} shows neither even steps (of 10 bits or fewer) nor flat tops. Either it is clean, or "
            "resampling, filtering, mixing or compression has since hidden the damage. Use the original; if it is "
            "clean, degrade it first."
        )
    if stated and not np.isclose(found.step, stated.step, rtol=0.02):
        notes += (f"The samples show that {audio.name} is {found}, which was used in place of {bits} bits.",)
    means, squares = np.concatenate(survey.moments, axis=1)
    centre = 0.0
    if not found.mostly_clipped:  # Truncation, as opposed to rounding, centres silence between two levels.
        centre = found.offset + round(2 * (float(means.mean()) - found.offset) / found.step) * found.step / 2
    rms = np.sqrt(np.maximum(squares - 2 * centre * means + centre**2, 0))
    return Diagnosis(found, centre, _weighted_level(rms), notes, rippled)


def _weighted_level(rms: np.ndarray) -> float:
    return float(np.square(rms).sum(dtype=float) / max(rms.sum(dtype=float), 1e-30))


class _Survey:
    """One pass over a file: how often each value occurs, or only the outer values if there are too many."""

    def __init__(self, audio: Audio, stated: Degradation | None, progress: Progress) -> None:
        self.values, self.counts, self.complete = np.zeros(0), np.zeros(0), True
        self._stated, self._stray = stated, 0.0
        self.moments: list[np.ndarray] = []
        self.loudest = np.zeros(0)
        for piece in audio.pieces(1e6 / (audio.rate_hz * audio.source_channels)):
            values, counts = np.unique(piece.sound.samples, return_counts=True)
            if stated:
                self._stray = max(self._stray, float(np.abs(values - stated.apply(values)).max()) / stated.step)
            self._count(values, counts)
            self.loudest = max(self.loudest, piece.sound.samples, key=lambda samples: float(np.square(samples).sum()))
            for channel in piece.sound.channels().T:
                frames = level_frames(channel, audio.rate_hz)
                self.moments.append(np.array([frames.mean(1), np.square(frames).mean(1)], float))
            progress(piece.done, f"Examining {audio.name}")
        self.low, self.high = float(self.values[0]), float(self.values[-1])

    def degradation(self) -> Degradation:
        """The damage that the values show, which may be none."""
        found = self._lattice() or Degradation()
        if not found.step and self._stated and self._stray < 0.25 and self.high - self.low > self._stated.step / 2:
            found = self._stated
        return replace(found, **self._limits(found.step))

    def _count(self, values: np.ndarray, counts: np.ndarray) -> None:
        self.values, places = np.unique(np.r_[self.values, values], return_inverse=True)
        self.counts = np.bincount(places, np.r_[self.counts, counts])
        if len(self.values) > _MOST_VALUES:
            outer = np.r_[: _MOST_VALUES // 2, -_MOST_VALUES // 2 : 0]
            self.values, self.counts, self.complete = self.values[outer], self.counts[outer], False

    def _lattice(self) -> Degradation | None:
        """The evenly spaced levels on which all values lie, if there are such."""
        for tolerance in (0.0, _DITHER) if self.complete else ():
            groups = np.r_[0, np.cumsum(np.diff(self.values) > tolerance)]
            levels = np.bincount(groups, self.values * self.counts) / np.bincount(groups, self.counts)
            gaps = np.diff(levels)
            if not len(gaps) or self.high - self.low > _MOST_STEPS * gaps.min():
                continue
            # The top level of a 16-bit file falls just short of full scale, so the usual gap is the better guide.
            numbers = np.r_[0, np.cumsum(np.rint(gaps / np.median(gaps[gaps < 1.5 * gaps.min()])))]
            step, first = np.polyfit(numbers, levels, 1)
            if np.abs(first + step * numbers[groups] - self.values).max() < 0.2 * step:
                offset = first - step * round(first / step)
                return Degradation(float(step), float(offset) if abs(offset) > 1e-3 * step else 0.0)
        return None

    def _limits(self, step: float) -> dict[str, float]:
        """The extreme values at which samples pile up: speech holds ever fewer towards its peaks."""
        found = {}
        for name, limit, sign in ("low", self.low, -1), ("high", self.high, 1):
            inwards = np.abs(self.values - limit)
            reach = step / 2 or 1e-6 * abs(limit)
            piled = self.counts[inwards <= reach].sum()
            beside = self.counts[(inwards > reach) & (inwards <= (3 * reach if step else 0.002 * abs(limit)))].sum()
            if sign * limit > 1.25 * step and piled > 8 + (1.2 if step else 2) * beside:
                found[name] = limit
        return found
