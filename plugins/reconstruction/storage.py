"""A codebook as one file: a NumPy archive of the clean speech, what was learned from it, and a JSON header."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ...acquisition.files.archives import Arrays, check_version, read_archive, write_archive
from ...acquisition.progress import Progress, no_progress
from ...acquisition.sounds import Sound
from ..audio.outputs import check_ending
from .codebook import MINUTES, MOST_MINUTES, RATES_HZ, SHORTEST_S, TOP_RATE_HZ, Codebook, Condition, Fit
from .degradation import Degradation

ENDING = ".codebook"
VERSION = 1
MOST_BYTES = 500_000_000


def save_codebook(codebook: Codebook, path: Path | str) -> None:
    """Write a .codebook file: the good recordings themselves, as 32-bit samples, and all that was learned so far."""
    check_ending(path, "a codebook", ENDING)
    fits = list(codebook.fits)
    described = [{"method": fit.method, "arrays": list(fit.arrays), **asdict(fit.condition)} for fit in fits]
    header = {"version": VERSION, "rate_hz": codebook.speech.rate_hz, "fits": described}
    arrays: dict[str, Any] = {
        f"{number}.{name}": array for number, fit in enumerate(fits) for name, array in fit.arrays.items()
    }
    arrays |= {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), "speech": codebook.speech.samples}
    write_archive(path, arrays)


def load_codebook(path: Path | str) -> Codebook:
    """Read what `save_codebook` wrote."""
    return read_archive(path, "a codebook", MOST_BYTES, _assembled)


def open_codebook(place: Path | str, minutes: float = MINUTES, progress: Progress = no_progress) -> Codebook:
    """A saved codebook, or a new one from a sound or a folder of sounds."""
    return load_codebook(place) if Path(place).suffix.lower() == ENDING else Codebook.of(place, minutes, progress)


def _assembled(arrays: Arrays) -> Codebook:
    header = json.loads(arrays.pop("header").tobytes())
    check_version(header["version"], VERSION)
    if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("its arrays are not all 32-bit numbers")
    speech = Sound(arrays["speech"], int(header["rate_hz"]))
    if not RATES_HZ[0] <= speech.rate_hz <= TOP_RATE_HZ or speech.samples.ndim != 1 or not speech.samples.any():
        raise ValueError("it holds no usable speech")
    if not SHORTEST_S - 0.1 <= speech.duration_s <= 60 * MOST_MINUTES + 1:
        raise ValueError(f"its speech lasts {speech.duration_s:.3g} s")
    fits = []
    for number, fit in enumerate(header["fits"]):
        degradation = Degradation(**{name: float(value) for name, value in dict(fit["degradation"]).items()})
        condition = Condition(degradation, float(fit["gain"]), int(fit["rate_hz"]))
        if not 0 < condition.gain < np.inf:
            raise ValueError(f"a gain is {condition.gain}")
        fits.append(Fit(str(fit["method"]), condition, {name: arrays[f"{number}.{name}"] for name in fit["arrays"]}))
    return Codebook(speech, fits)
