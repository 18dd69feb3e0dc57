"""A cell's tuning over stimulus parameters: a Gaussian process with a learned Mahalanobis matrix.

The mean response at a point x is ``baseline + scale * softplus(f(x) + own part)``. Well below 0, f leaves the cell at
its baseline, and factors that multiply each other's effect add up in f. docs/spaces.md describes the model.
"""

from .fitting import fit_tuning
from .likelihood import Kind, Noise, PointSums
from .tuning import Tuning

__all__ = ["Kind", "Noise", "PointSums", "Tuning", "fit_tuning"]
