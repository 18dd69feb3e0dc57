"""Features, response distances, models, guidance, statistics and embeddings."""

from .assessment import assess, scores_table
from .experiment import Experiment
from .features import describe
from .features.network import network_features
from .goals import GOALS
from .guidance import Suggestion
from .settings import Settings
from .windows import propose_window

__all__ = [
    "GOALS",
    "Experiment",
    "Settings",
    "Suggestion",
    "assess",
    "describe",
    "network_features",
    "propose_window",
    "scores_table",
]
