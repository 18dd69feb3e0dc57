"""Restoring quantised or clipped speech from a codebook of good recordings (Kliper 2013, chapter 4)."""

from .codebook import Codebook
from .comparison import Comparison, compare
from .degradation import Degradation
from .diagnosis import diagnose
from .experiments import self_similarity, sweep
from .methods import METHODS, prepare_usual
from .restoring import Restoration, degrade, restore
from .scores import Scores, score
from .storage import load_codebook, save_codebook

__all__ = [
    "METHODS",
    "Codebook",
    "Comparison",
    "Degradation",
    "Restoration",
    "Scores",
    "compare",
    "degrade",
    "diagnose",
    "load_codebook",
    "prepare_usual",
    "restore",
    "save_codebook",
    "score",
    "self_similarity",
    "sweep",
]
