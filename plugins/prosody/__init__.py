"""Ten features of speech prosody, and their comparison between groups, after chapter 6 of Kliper (2013).

This is a research tool for your own groups of speakers. It holds no clinical model.
"""

from .activity import Turn
from .examples import example_interview, example_study
from .exporting import write_comparison
from .features import FEATURES
from .measuring import Prosody, Settings, analyse, measure
from .study import Comparison, Study, compare_groups, read_study

__all__ = [
    "FEATURES",
    "Comparison",
    "Prosody",
    "Settings",
    "Study",
    "Turn",
    "analyse",
    "compare_groups",
    "example_interview",
    "example_study",
    "measure",
    "read_study",
    "write_comparison",
]
