"""Restoring quantised or clipped speech from a codebook of good recordings (Kliper 2013, chapter 4)."""

from .codebook import Codebook
from .degradation import Degradation
from .diagnosis import diagnose
from .experiments import self_similarity, sweep
from .methods import METHODS, prepare
from .restoring import Restoration, degrade, restore
from .scores import Scores, score
from .storage import load_codebook, save_codebook

__all__ = [
    "METHODS",
    "Codebook",
    "Degradation",
    "Restoration",
    "Scores",
    "degrade",
    "diagnose",
    "load_codebook",
    "prepare",
    "restore",
    "save_codebook",
    "score",
    "self_similarity",
    "sweep",
]
