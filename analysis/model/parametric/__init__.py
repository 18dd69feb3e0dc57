"""A cell's tuning over stimulus parameters: a Gaussian process with a learned Mahalanobis matrix.

The mean response at a point x is ``baseline + scale * softplus(f(x) + own part)``. Well below 0, f leaves the cell at
its baseline, and factors that multiply each other's effect add up in f. docs/reference/model.md has the rest.
"""

from ....acquisition.space import Parameter, WithBlank
from .fitting import fit_tuning, hopeful_tuning
from .forecasts import forecasts
from .inference import Hyperparameters, Solution
from .kernel import Encoded, Encoder, Kernel
from .likelihood import Kind, Link, Noise, Normal, Observed, PointSums, Sites, SuppressedLink
from .tuning import Tuning

_PARTS = Hyperparameters, Solution, Encoded, Encoder, Kernel, Link, SuppressedLink, Noise, Normal, Observed, Sites
STORED = (Tuning, Parameter, WithBlank, *_PARTS)
"""The classes that a saved `Tuning` is made of."""

__all__ = ["STORED", "Kind", "Noise", "PointSums", "Tuning", "fit_tuning", "forecasts", "hopeful_tuning"]
