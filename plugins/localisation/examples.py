"""Synthesised voices for trying the tool."""

import numpy as np

from ...acquisition.sounds import Sound
from ..audio import SYNTHESISED, Audio, example_speech, open_audio
from .rendering import render
from .sofa import read_head


def training_voices() -> list[Audio]:
    """Sixteen voices."""
    return example_speech(16, 9.0)


def other_voices() -> list[Audio]:
    """Six voices that are not among `training_voices`."""
    return example_speech(6, 9.0, seed=1)


def moving_voice() -> list[Audio]:
    """A voice that steps from left to right in front of the built-in head."""
    voice, head = example_speech(1, 14.0, seed=2)[0].read(), read_head()
    steps = zip(np.array_split(voice.samples, 7), range(-90, 91, 30), strict=True)
    samples = np.concatenate([render(Sound(step, voice.rate_hz), azimuth, head).samples for step, azimuth in steps])
    return [open_audio(Sound(samples, voice.rate_hz), name=f"{SYNTHESISED}, from -90° to 90° around MIT KEMAR")]
