"""Receptive fields learned by temporal coherence (Carlin and Elhilali). Importing this loads no Qt."""

from .charts import write_results
from .ensemble import Ensemble, summary
from .learning import learn, sweep
from .settings import INTERVALS_S, Settings
from .shapes import SHAPES
from .storage import load_ensembles, save_ensembles

__all__ = [
    "INTERVALS_S",
    "SHAPES",
    "Ensemble",
    "Settings",
    "learn",
    "load_ensembles",
    "save_ensembles",
    "summary",
    "sweep",
    "write_results",
]
