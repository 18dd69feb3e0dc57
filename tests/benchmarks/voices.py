"""Synthetic voices whose pauses, periods and cycle energies are known, for the prosody tests and benchmark."""

import numpy as np
from scipy.signal import lfilter, resample_poly

KINDS = ("pulses", "vowel", "harmonics")
FINE_HZ = 176_400


def quotient(values):
    """The terms of the thesis's equation 6.1 with K = 5, written out."""
    return [100 * abs(values[i] / np.mean(values[i - 2 : i + 3]) - 1) for i in range(2, len(values) - 2)]


def utterance(kind, duration_s, pitch_hz, jitter_pct, shimmer_pct, rng):
    """Samples at `FINE_HZ`, and the terms of the true jitter and of the true energy shimmer."""
    count = round(duration_s * pitch_hz)
    periods = np.round(FINE_HZ / pitch_hz * (1 + jitter_pct / 71.4 * rng.standard_normal(count))).astype(int)
    gains = np.sqrt(1 + shimmer_pct / 71.4 * rng.standard_normal(count))
    starts = np.r_[0, np.cumsum(periods)]
    cycle = np.repeat(np.arange(count), periods)
    since = np.arange(starts[-1]) - starts[cycle]
    if kind == "harmonics":  # one waveform, stretched to each period
        wave = gains[cycle] * sum(np.sin(2 * np.pi * k * since / periods[cycle]) / k for k in range(1, 13))
    elif kind == "pulses":  # resonances that die within their cycle
        t = since / FINE_HZ
        ringing = sum(size * np.sin(2 * np.pi * hz * t) for hz, size in ((600, 1), (1400, 0.5), (2500, 0.2)))
        wave = gains[cycle] * ringing * np.exp(-5 * pitch_hz * t)
    else:  # pulses through a vocal tract that rings on into the next cycle
        wave = lfilter([1], [1, -np.exp(-2 * np.pi * 300 / FINE_HZ)], gains[cycle] * (since == 0) - 1 / periods.mean())
        for hz, width in ((650, 90), (1150, 110), (2500, 160)):
            pole = np.exp((2j * hz - width) * np.pi / FINE_HZ)
            wave = lfilter([abs(1 - pole) ** 2], [1, -2 * pole.real, abs(pole) ** 2], wave)
    return 0.1 * wave / wave.std(), quotient(periods), quotient(np.add.reduceat(wave**2, starts[:-1]))


def voice(kind, rate_hz, pitch_hz, jitter_pct, shimmer_pct, rng, utterances=4, snr_db=50):
    """Samples, and the true values of five features."""
    made = [utterance(kind, rng.uniform(0.8, 1.8), pitch_hz, jitter_pct, shimmer_pct, rng) for _ in range(utterances)]
    pauses = np.round(rng.uniform(0.35, 1.0, utterances) * FINE_HZ).astype(int)
    wave = np.concatenate(
        [np.zeros(FINE_HZ // 2), *(np.pad(utterance[0], (0, n)) for utterance, n in zip(made, pauses, strict=True))]
    )
    spoken, gaps = np.array([len(utterance[0]) for utterance in made]) / FINE_HZ, pauses[:-1] / FINE_HZ
    truth = {
        "spoken_ratio": spoken.sum() / (spoken.sum() + gaps.sum()),
        "utterance_s": spoken.mean(),
        "gap_s": gaps.mean(),
        "jitter_pct": np.concatenate([utterance[1] for utterance in made]).mean(),
        "shimmer_pct": np.concatenate([utterance[2] for utterance in made]).mean(),
    }
    samples = resample_poly(wave, rate_hz, FINE_HZ)
    return samples + 0.1 * 10 ** (-snr_db / 20) * rng.standard_normal(len(samples)), truth
