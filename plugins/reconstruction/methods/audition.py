"""Trying a restorer on synthesised speech, whose clean form is known, before it is trusted with the user's."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....acquisition.sounds import Sound
from ...audio import example_speech
from ..codebook import LEVEL, Condition
from ..diagnosis import level_frames, speech_level
from ..scores import score

_GAINS = (0.8, 1.0, 1.3, 1.8)
"""Real speech has taller peaks for its level than these voices."""
_SHARES, _SLACK = np.array([0.7, 0.3]), np.array([0.0005, 0.05])
"""Of the rival's gains in STOI and in weighted SNR. These voices suit the rival better than real ones do."""

Restore = Callable[[np.ndarray], np.ndarray]


def holds_up(candidate: Restore, rival: Restore, condition: Condition, block: int) -> bool:
    """Whether `candidate` does no harm under this condition, and gains much of what its `rival` does."""
    voices = [voice.read().samples for voice in example_speech(len(_GAINS), 2.0, condition.rate_hz)]
    levels = [speech_level(level_frames(voice, condition.rate_hz)) for voice in voices]
    clean = np.concatenate([voice * gain / level for voice, gain, level in zip(voices, _GAINS, levels, strict=True)])
    clean = clean[: len(clean) // block * block] * np.float32(LEVEL * condition.gain)
    degraded = condition.degradation.apply(clean)
    scores = (
        score(Sound(clean, condition.rate_hz), Sound(samples, condition.rate_hz))
        for samples in (degraded, candidate(degraded), rival(degraded))
    )
    before, after, rivalled = np.nan_to_num([(found.stoi, found.fwsnr_db) for found in scores])
    return bool((after - before >= _SHARES * np.maximum(rivalled - before, 0) - _SLACK).all())
