"""A synthesised interview and a synthesised study, for trying the tool."""

import numpy as np

from ...acquisition.sounds import Sound
from ..audio import SYNTHESISED, Audio, open_audio, synthesise_speech
from .study import LABELS, Study


def example_interview(seed: int = 0) -> Audio:
    """Three answers by a low voice, each after a question by a high voice that is 18 dB quieter."""
    rng, parts = np.random.default_rng(seed), []
    for seconds, pitch_hz, gain in ((1.6, 210, 0.125), (8.0, 115, 1.0)) * 3:
        sound = synthesise_speech(seconds, seed=int(rng.integers(2**31)), pitch_hz=pitch_hz, gap_s=0.7)
        parts.append(np.pad(gain * sound.samples, (0, sound.rate_hz // 2)))
    samples = np.concatenate(parts)
    samples += 3e-4 * rng.standard_normal(len(samples), np.float32)
    return open_audio(Sound(samples, 16_000), name=f"{SYNTHESISED}, an interview")


def example_study(speakers: int = 6, duration_s: float = 6.0, seed: int = 0) -> Study:
    """Synthesised voices, `speakers` in each of three manners, twice at two tasks. The rating is the set gap.

    Parameters
    ----------
    speakers : int
        In each group.
    duration_s : float
        Of each recording.
    seed : int
        Fixes all that is drawn at random.

    Returns
    -------
    Study
        Four recordings for each speaker.
    """
    import pandas as pd

    rng, recordings, rows = np.random.default_rng(seed), [], []
    for group, manner in {"lively": (0.3, 1.2, 0.45), "level": (0.1, 1.2, 0.5), "slow": (0.18, 0.8, 0.9)}.items():
        for number in range(1, speakers + 1):
            accents, tempo, gap_s = manner * rng.uniform(0.8, 1.2, 3)
            voice = {"pitch_hz": rng.uniform(100, 220), "intonation_octaves": accents, "gap_s": gap_s}
            for task, haste in (("reading", 1.1), ("talking", 0.9)) * 2:
                sound = synthesise_speech(duration_s, seed=int(rng.integers(2**31)), tempo=tempo * haste, **voice)
                recordings.append(
                    open_audio(sound, name=f"{SYNTHESISED} {group} {number} {task} {len(rows) // 2 % 2 + 1}")
                )
                rows.append((f"{group} {number}", group, task, round(gap_s, 2)))
    table = pd.DataFrame(rows, columns=[*LABELS, "set_gap_s"])
    return Study(tuple(recordings), table, (f"{SYNTHESISED}, not recordings of people.",))
