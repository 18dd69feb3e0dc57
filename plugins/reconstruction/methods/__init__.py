"""The methods by name, and making one ready for a condition."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ....acquisition.errors import InputError, check_choice
from ....acquisition.progress import Progress, no_progress, part, steps
from ..codebook import Codebook, Condition, Fit
from ..degradation import Degradation
from .baselines import LogMmse, SpectralSubtraction
from .envelopes import VERDICT, EnvelopeRestorer
from .retrieval import LearnedRestorer, ThesisRestorer

DEFAULT = "network"
METHODS = {
    DEFAULT: "Bounds and network",
    "thorough": "Bounds and network, trained longer",
    "thesis": "Nearest keys (thesis)",
    "learned": "Nearest keys, learned distance",
    "subtraction": "Spectral subtraction",
    "log-mmse": "Log-MMSE",
}
"""Each method's name, and its title for people."""
BASELINES = {"subtraction": SpectralSubtraction, "log-mmse": LogMmse}
"""The methods that need no codebook."""


class Restorer(Protocol):
    """Restores one channel, piece by piece, counted in the degradation's units."""

    block: int
    """Pieces start and end on multiples of so many samples."""
    margin_s: float
    """How far a sample's result depends on its neighbours."""
    notes: tuple[str, ...]
    """What the user should know about the pieces so far."""

    def __call__(self, degraded: np.ndarray, start: int) -> np.ndarray: ...


def baseline(method: str, degradation: Degradation, rate_hz: int) -> Restorer:
    """One of `BASELINES`."""
    if degradation.mostly_clipped:
        raise InputError(f"{METHODS[method]} removes rounding noise and cannot mend clipping. Use the default method.")
    return BASELINES[method](rate_hz)


def prepare(
    codebook: Codebook, condition: Condition, method: str = DEFAULT, progress: Progress = no_progress
) -> Restorer:
    """A method that uses the codebook. What it has to learn is kept in `codebook.fits`, and not learned again."""
    check_choice("codebook method", method, [name for name in METHODS if name not in BASELINES])
    if method in ("thesis", "learned"):
        restorer = (ThesisRestorer if method == "thesis" else LearnedRestorer)(codebook, condition)
    else:
        restorer = EnvelopeRestorer(codebook, condition, thorough=method == "thorough")
    usable = [
        fit
        for fit in codebook.fits
        if fit.method == method
        and fit.condition.resembles(condition)
        and {name: array.shape for name, array in fit.arrays.items() if name != VERDICT} == restorer.shapes()
    ]
    arrays = usable[0].arrays if usable else restorer.learn(part(progress, 0, 0.9))
    if arrays and not usable:
        codebook.fits.append(Fit(method, condition, arrays))
    restorer.use(arrays, part(progress, 0.9, 1))
    return restorer


def prepare_usual(
    codebook: Codebook, degradations: Sequence[Degradation], method: str = DEFAULT, progress: Progress = no_progress
) -> None:
    """Learn ahead of time for speech that peaked near full scale, and is at the codebook's sample rate."""
    for degradation, step in steps(degradations, progress):
        prepare(codebook, codebook.usual_condition(degradation), method, step)
