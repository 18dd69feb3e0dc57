"""What can be chosen about learning. The defaults are the paper's, where it gives one."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.sounds import Sound
from ...acquisition.stimuli import FRAME_S
from ...analysis.features.auditory import Cochlea

PATCH_FRAMES = 50
"""A filter covers 250 ms."""
INTERVALS_S = (0.01, 0.025, 0.05, 0.125, 0.25, 0.5, 2.5)
"""The coherence intervals of a sweep."""
LONGEST_INTERVAL_S = 2.5
LIMITS = {"filters": (1, 1000), "patches": (100, 200_000), "passes": (1, 1000), "batch": (100, 200_000)}
MOST_CHANNELS = 144
MOST_DIMENSIONS = 1500


@dataclass(frozen=True)
class Settings:
    """The size of the problem, and the spectrogram that the filters work on."""

    filters: int = 400
    patches: int = 25_000
    """At most this many, taken evenly from all the sounds."""
    passes: int = 30
    batch: int = 5_000
    dimensions: int | None = None
    """The principal components kept. By default a fifth more than the filters, and at least 200."""
    low_hz: float = 62.5
    high_hz: float = 4000.0
    """Sounds are resampled to twice this."""
    channels_per_octave: float = 10.0
    exponent: float = 1.0
    """The spectrogram's amplitudes are raised to this power."""
    seed: int = 0

    def __post_init__(self) -> None:
        for name, (least, most) in LIMITS.items():
            if not least <= getattr(self, name) <= most:
                raise InputError(f"The number of {name} is {getattr(self, name)}. Give {least:,} to {most:,}.")
        if not self.filters <= self.kept_dimensions <= MOST_DIMENSIONS:
            raise InputError(f"Keep from {self.filters} dimensions, one for each filter, to {MOST_DIMENSIONS:,}.")
        if not 4 <= (channels := len(self.cochlea.centres_hz)) <= MOST_CHANNELS:
            raise InputError(f"That range and density make {channels} channels. Choose 4 to {MOST_CHANNELS}.")
        if not 0 < self.exponent <= 1:
            raise InputError(f"The exponent is {self.exponent}. Give one above 0 and at most 1.")
        if self.seed < 0:
            raise InputError(f"The seed is {self.seed}. Give 0 or more.")

    @property
    def kept_dimensions(self) -> int:
        return max(ceil(1.2 * self.filters), 200) if self.dimensions is None else self.dimensions

    @property
    def cochlea(self) -> Cochlea:
        return Cochlea(self.low_hz, self.high_hz, self.channels_per_octave)

    @property
    def rate_hz(self) -> int:
        return 100 * ceil(self.high_hz / 50)

    def spectrograms(self, sounds: list[Sound]) -> list[np.ndarray]:
        """What the filters see of each sound: (frame, channel), a frame every 5 ms."""
        resampled = [sound.mono().resampled(self.rate_hz) for sound in sounds]
        return [frames**self.exponent for frames in self.cochlea.spectrograms(resampled)]


def lags_of(interval_s: float) -> int:
    """A coherence interval as a number of frames."""
    if not FRAME_S <= interval_s <= LONGEST_INTERVAL_S:
        raise InputError(
            f"The coherence interval is {interval_s:g} s. Give {FRAME_S} to {LONGEST_INTERVAL_S}, in seconds."
        )
    return round(interval_s / FRAME_S)
