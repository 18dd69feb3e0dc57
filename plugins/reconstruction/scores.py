"""How near a sound is to the clean original: STOI and frequency-weighted segmental SNR."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...acquisition.errors import InputError
from ...acquisition.progress import Progress, no_progress
from ..audio import AudioSource, open_audio
from .frames import Frames

_RATE_HZ = 16_000
_PIECE_S = 90.0
_CRITICAL_HZ = np.array(
    [50, 120, 190, 260, 330, 400, 470, 540, 617.4, 703.4, 798.7, 904.1, 1020.4, 1148.3, 1288.7, 1442.5, 1610.7, 1794.2,
     1993.9, 2211.1, 2446.7, 2702.0, 2978.0, 3276.2, 3597.6, 3943.8]
)  # fmt: skip
"""The centres of 25 critical bands and of the next; each is as wide as the gap to the next."""


@dataclass(frozen=True)
class Scores:
    """Higher is better. NaN is what could not be measured: STOI needs 0.4 s of speech, and neither takes silence."""

    stoi: float
    fwsnr_db: float

    def __str__(self) -> str:
        stoi = "needs 0.4 s of speech" if np.isnan(self.stoi) else f"{self.stoi:.3f}"
        snr = "needs some sound" if np.isnan(self.fwsnr_db) else f"{self.fwsnr_db:.1f} dB"
        return f"STOI {stoi}, frequency-weighted segmental SNR {snr}"


def check_pair(clean: AudioSource, other: AudioSource) -> None:
    """Refuse two sounds that cannot be one recording."""
    first, second = open_audio(clean), open_audio(other)
    if abs(first.duration_s - second.duration_s) > 0.005:
        raise InputError(
            f"{first.name} lasts {first.duration_s:.3f} s and {second.name} {second.duration_s:.3f} s. "
            "Scores need the clean original of the same recording."
        )


def score(clean: AudioSource, other: AudioSource, progress: Progress = no_progress) -> Scores:
    """Score `other` against `clean`, mixed to mono. Past 90 s, scores are means over equal pieces with sound.

    Parameters
    ----------
    clean : path, Sound or Audio
        The original.
    other : path, Sound or Audio
        A version of the same length.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    Scores
        STOI from 0 to 1, and weighted segmental SNR in dB.
    """
    check_pair(clean, other)
    first, second = open_audio(clean, _RATE_HZ), open_audio(other, _RATE_HZ)
    length = min(len(first), len(second))
    edges = np.linspace(0, length, int(np.ceil(length / _RATE_HZ / _PIECE_S)) + 1).astype(int).tolist()
    rows = []
    for start, stop in pairwise(edges):
        progress(start / length, f"Scoring {second.name}")
        reference, tested = first.samples(start, stop), second.samples(start, stop)
        if reference.any():
            rows.append((_stoi(reference, tested), _weighted_snr_db(reference, tested)))
    columns = [column[~np.isnan(column)] for column in np.reshape(rows, (-1, 2)).T]
    return Scores(*(float(column.mean()) if len(column) else np.nan for column in columns))


def _stoi(clean: np.ndarray, other: np.ndarray) -> float:
    """Taal, Hendriks, Heusdens and Jensen (2011), by pystoi, which warns and answers 1e-5 with too little speech."""
    from pystoi import stoi

    if len(clean) < 0.4 * _RATE_HZ:
        return np.nan
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        value = float(stoi(clean, other, _RATE_HZ))
    return np.nan if value == 1e-5 else value


def _weighted_snr_db(clean: np.ndarray, other: np.ndarray) -> float:
    """After Hu and Loizou (2008): 30 ms spectra of unit sum, bands weighted by amplitude^0.2, frames −10 to 35 dB."""
    frames = Frames(120, 4, 2.0)
    if len(clean) < frames.length:
        return np.nan
    widths_hz = np.diff(_CRITICAL_HZ)
    away = (frames.frequencies_hz(_RATE_HZ)[:, None] - _CRITICAL_HZ[:-1]) / widths_hz
    filters = np.exp(-11 * away**2) * widths_hz[0] / widths_hz

    def in_bands(samples: np.ndarray) -> np.ndarray:
        amplitudes = np.abs(frames.spectra(samples))
        return amplitudes @ filters / (amplitudes.sum(1, keepdims=True) + 1e-20)

    reference, tested = in_bands(clean), in_bands(other)
    sounding = reference.any(1)
    reference, tested = reference[sounding], tested[sounding]
    ratios_db = 10 * np.log10((reference**2 + 1e-30) / ((reference - tested) ** 2 + 1e-30))
    by_frame = np.average(ratios_db, axis=1, weights=reference**0.2)
    return float(np.clip(by_frame, -10, 35).mean()) if len(by_frame) else np.nan
