"""A codebook: clean speech, which gives the values, and the keys made by degrading it like the file to restore."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ...acquisition.errors import InputError, some
from ...acquisition.files.archives import Arrays
from ...acquisition.progress import Progress, no_progress
from ...acquisition.sounds import Sound
from ..audio import Sounds, open_all, open_audio
from ..audio.levels import SILENT_SWING
from .degradation import Degradation
from .diagnosis import Diagnosis, level_frames, speech_level

SHORTEST_S = 5.0
MINUTES, MOST_MINUTES = 10.0, 30.0
RATES_HZ = (4_000, 96_000)
TOP_RATE_HZ = 48_000
LEVEL = 0.05
"""The `speech_level` to which every recording is brought."""
_SAME_DB = 3.0


@dataclass(frozen=True)
class Condition:
    """How clean values become keys: resampled to `rate_hz`, multiplied by `gain`, and degraded, in its own units."""

    degradation: Degradation
    gain: float
    rate_hz: int

    def resembles(self, other: Condition) -> bool:
        """Whether what was learned under one condition serves under the other."""
        mine, theirs = self.degradation, other.degradation
        return (
            self.rate_hz == other.rate_hz
            and abs(20 * np.log10(self.gain / other.gain)) <= _SAME_DB
            and np.allclose([mine.step, mine.offset], [theirs.step, theirs.offset], atol=0.1)
            and np.allclose([mine.low, mine.high], [theirs.low, theirs.high], rtol=0.2)
        )


@dataclass(frozen=True, eq=False)
class Fit:
    """What one method learned from the codebook under one condition."""

    method: str
    condition: Condition
    arrays: Arrays


@dataclass(eq=False)
class Codebook:
    """Clean mono `speech` at `LEVEL`, and the `fits` made from it so far, which later restorations use again."""

    speech: Sound
    fits: list[Fit] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: frozenset[Path] = frozenset()
    """Those that it was built from, until it is saved."""

    @classmethod
    def of(cls, sources: Sounds, minutes: float = MINUTES, progress: Progress = no_progress) -> Codebook:
        """Gather good recordings.

        Parameters
        ----------
        sources : path, sound or list of them
            Files, folders or sounds in memory.
        minutes : float
            The most to keep, up to 30. Past it, each recording gives the same share of its length.
        progress : callable
            Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

        Returns
        -------
        Codebook
            Nothing is learned until it is used.
        """
        if not SHORTEST_S / 60 <= minutes <= MOST_MINUTES:
            raise InputError(f"A codebook cannot hold {minutes:g} minutes. Use from 0.1 to {MOST_MINUTES:g}.")
        audios = open_all(sources)
        rate_hz = min(max(audio.source_rate_hz for audio in audios), TOP_RATE_HZ)
        total_s = sum(audio.duration_s for audio in audios)
        share = min(60 * minutes / total_s, 1.0)
        parts, silent = [], []
        for number, audio in enumerate(audios):
            progress(number / len(audios), f"Reading {audio.name}")
            audio = open_audio(audio, rate_hz)
            samples = audio.samples(0, max(round(share * len(audio)), 1))
            if np.ptp(samples) < SILENT_SWING:
                silent.append(audio.name)
                continue
            samples -= samples.mean()
            parts.append(samples * (LEVEL / speech_level(level_frames(samples, rate_hz))))
        found_s = sum(map(len, parts)) / rate_hz
        if found_s < SHORTEST_S - 0.01 or rate_hz < RATES_HZ[0]:
            raise InputError(
                f"The good recordings hold {found_s:.3g} s of sound at {rate_hz} Hz. A codebook needs at least "
                f"{SHORTEST_S:g} s at {RATES_HZ[0]} Hz or more, and does best with several minutes."
            )
        notes = [f"Left out of the codebook as silent: {some(silent)}."] if silent else []
        if share < 0.995:
            notes.append(f"The codebook takes {minutes:g} of the {total_s / 60:.3g} minutes of good recordings.")
        files = frozenset(audio.source.resolve() for audio in audios if isinstance(audio.source, Path))
        return cls(Sound(np.concatenate(parts), rate_hz), notes=notes, files=files)

    def __str__(self) -> str:
        trained = f", trained for {len(self.fits)} condition{'s' * (len(self.fits) > 1)}" if self.fits else ""
        return f"{self.speech.duration_s / 60:.3g} minutes at {self.speech.rate_hz / 1000:g} kHz{trained}"

    def overlap(self, *sounds: object) -> list[str]:
        """A warning for each of the `sounds` that is a file of this codebook."""
        inside = [sound for sound in sounds if isinstance(sound, Path) and sound.resolve() in self.files]
        return [f"{path.name} is itself in the codebook, so the result is no fair test." for path in inside]

    def condition_like(self, diagnosis: Diagnosis, rate_hz: int) -> Condition:
        """The condition under which the keys are as loud as the diagnosed file, whatever its volume."""
        degradation = diagnosis.degradation.in_units(diagnosis.centre)
        wanted = diagnosis.level / diagnosis.degradation.unit
        frames = level_frames(self.speech.samples, self.speech.rate_hz)
        frames = np.ascontiguousarray(frames[:: 1 + frames.size // 400_000])
        quiet, loud = 0.05 / LEVEL, 2000 / LEVEL
        if degradation.offset > 0.25 and wanted < 0.501:  # Signs alone say nothing about the level.
            return Condition(degradation, 0.06 / LEVEL, rate_hz)
        for _ in range(9):
            gain = (quiet * loud) ** 0.5
            quiet, loud = (gain, loud) if speech_level(degradation.apply(frames * gain)) < wanted else (quiet, gain)
        return Condition(degradation, loud, rate_hz)

    def usual_condition(self, degradation: Degradation) -> Condition:
        """The condition of about 20 s of this speech, brought to full scale before the `degradation`."""
        stretches = np.array_split(self.speech.samples, max(round(self.speech.duration_s / 20), 1))
        peak = max(float(np.median([np.abs(stretch).max() for stretch in stretches])), LEVEL)
        gain = 1 / peak / degradation.unit
        return Condition(degradation.in_units(0.0), gain, self.speech.rate_hz)

    def values(self, condition: Condition) -> np.ndarray:
        """The clean samples under `condition`. Its degradation turns them into the keys' samples."""
        return self.speech.resampled(condition.rate_hz).samples.astype(np.float32, copy=False) * condition.gain
