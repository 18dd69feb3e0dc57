"""Synthesised bird chirps, in the ten versions of Kliper (2013), figure 3.3."""

import numpy as np

from ..sounds import Sound
from ..stimuli import Stimuli

RATE_HZ = 24_000
DURATION_S = 0.1
_TIME_S = np.arange(round(DURATION_S * RATE_HZ)) / RATE_HZ
_FREQUENCY_HZ = np.fft.rfftfreq(len(_TIME_S), 1 / RATE_HZ)


def chirps(count: int, rng: np.random.Generator) -> Stimuli:
    """`count` chirps of 100 ms, each in ten versions. Ids read `c07-main-echo`, and the version is the group."""
    centres_hz = rng.permutation(np.geomspace(2000, 6200, count))
    made = [
        (f"c{number:02}-{version}", version, Sound(samples.astype(np.float32), RATE_HZ))
        for number, centre_hz in enumerate(centres_hz, 1)
        for version, samples in _versions(centre_hz, rng).items()
    ]
    ids, groups, sounds = zip(*made, strict=True)
    return Stimuli(ids, "sound", sounds, groups=groups)


def _versions(centre_hz: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    start_s, length_s = rng.uniform(0.002, 0.012), rng.uniform(0.055, 0.085)
    through = np.clip((_TIME_S - start_s) / length_s, 0, 1)
    sweep = rng.uniform(-0.8, 0.8) * (through - 0.5) + rng.uniform(-0.3, 0.3) * np.sin(np.pi * through)
    trill = rng.uniform(0, 0.08) * _wave(rng.uniform(30, 120), rng)
    corners = np.linspace(0, 1, 4)
    natural_tone = _tone(centre_hz * 2 ** (sweep + trill))
    stylised_tone = _tone(centre_hz * 2 ** np.interp(through, corners, np.interp(corners, through, sweep)))

    natural_envelope = np.sin(np.pi * through ** rng.uniform(0.5, 1.5)) * (
        1 + rng.uniform(0.2, 0.9) * _wave(rng.uniform(20, 70), rng)
    )
    natural_envelope *= rng.uniform(0.2, 0.55) / natural_envelope.max()
    flat_envelope = _gate(start_s, start_s + length_s)
    flat_envelope *= np.linalg.norm(natural_envelope) / np.linalg.norm(flat_envelope)

    main = natural_envelope * natural_tone
    echo = _at_level(_echo(main, rng), main, rng.uniform(-20, -12))
    background = _at_level(_background(rng), main, rng.uniform(-26, -15))
    return {
        "natural": main + echo + background,
        "main": main,
        "noise": echo + background,
        "echo": echo,
        "background": background,
        "main-echo": main + echo,
        "main-background": main + background,
        "artificial": flat_envelope * stylised_tone,
        "artificial-natural-envelope": natural_envelope * stylised_tone,
        "main-artificial-envelope": flat_envelope * natural_tone,
    }


def _echo(main: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Many reflections, which begin after a delay and die away."""
    late_s = _TIME_S - rng.uniform(0.008, 0.025)
    reflections = rng.standard_normal(len(main)) * (late_s > 0) * np.exp(-late_s / rng.uniform(0.01, 0.03))
    size = 2 * len(main)
    return np.fft.irfft(np.fft.rfft(main, size) * np.fft.rfft(reflections, size))[: len(main)]


def _background(rng: np.random.Generator) -> np.ndarray:
    """Wind and leaves, as a wide and fluctuating band of noise, with a distant bird."""
    octaves = np.log2(np.maximum(_FREQUENCY_HZ, 1) / 2 ** rng.uniform(9.5, 12.5))
    band = np.exp(-0.5 * (octaves / rng.uniform(0.5, 1.2)) ** 2)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(len(_TIME_S))) * band)
    noise *= (1 + 0.5 * _wave(rng.uniform(8, 30), rng)) / noise.std()
    start_s = rng.uniform(0, 0.06)
    bird = _tone(rng.uniform(1500, 6500) * 2 ** (rng.uniform(-5, 5) * (_TIME_S - start_s)))
    return noise + rng.uniform(0, 1.5) * bird * _gate(start_s, start_s + 0.035)


def _at_level(sound: np.ndarray, reference: np.ndarray, level_db: float) -> np.ndarray:
    sound = sound * _gate(0, _TIME_S[-1])
    return sound * 10 ** (level_db / 20) * reference.std() / sound.std()


def _tone(frequency_hz: np.ndarray) -> np.ndarray:
    return np.sin(2 * np.pi * np.cumsum(frequency_hz) / RATE_HZ)


def _wave(frequency_hz: float, rng: np.random.Generator) -> np.ndarray:
    return np.sin(2 * np.pi * (frequency_hz * _TIME_S + rng.random()))


def _gate(start_s: float, stop_s: float, ramp_s: float = 0.004) -> np.ndarray:
    return np.clip(np.minimum(_TIME_S - start_s, stop_s - _TIME_S) / ramp_s, 0, 1)
