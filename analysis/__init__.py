"""Features, response distances, models, guidance, statistics and embeddings."""

from .evaluation.assessment import assess, scores_table
from .evaluation.conditions import condition_effects, conditions_table
from .experiment import Experiment
from .features import describe
from .features.network import network_features
from .guidance.contour import Contour
from .guidance.stopping import Budget
from .guidance.suggesting import GOALS, Suggestion
from .model.saved import SavedMetrics
from .response_window import propose_window
from .settings import Settings
from .tuning.summary import cell_tunings, curves_at

__all__ = [
    "GOALS",
    "Budget",
    "Contour",
    "Experiment",
    "SavedMetrics",
    "Settings",
    "Suggestion",
    "assess",
    "cell_tunings",
    "condition_effects",
    "conditions_table",
    "curves_at",
    "describe",
    "network_features",
    "propose_window",
    "scores_table",
]
