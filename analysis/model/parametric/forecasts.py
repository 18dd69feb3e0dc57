"""What each trial's response was expected to be from the trials before it, for many cells at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import scipy

from ....acquisition.space import Parameter
from . import priors
from .kernel import Encoder, Kernel


def forecasts(parameters: Sequence[Parameter], points: np.ndarray, responses: np.ndarray) -> np.ndarray:
    """(cell, trial) how far each of these `responses` was expected to lie above the mean of the earlier ones.

    `points` are the (trial, parameter) shares. Nothing of a trial or of a later one enters its forecast. Gaussian
    processes with usual matrices are mixed by how well they have done so far.
    """
    encoder, earlier = Encoder(tuple(parameters)), np.arange(len(points))
    encoded, responses, errors = encoder(points), responses - responses[:, :1], []
    for scale in priors.USUAL_SCALES:
        kernel = Kernel.usual(encoder, scale, 0.5, 1.0)
        covariance = kernel.between(scaled := kernel.scaled(encoded), scaled)
        for gain in priors.FORECAST_GAINS:
            root = scipy.linalg.cholesky(gain * covariance + np.eye(len(points)) + 100, lower=True, check_finite=False)
            standard = scipy.linalg.solve_triangular(root, responses.T, lower=True, check_finite=False)
            errors.append(standard.T * root.diagonal())
    squares = np.square(errors)
    weights = scipy.special.softmax(-earlier / 2 * np.log((squares.cumsum(2) - squares).clip(1e-100)), 0)
    return responses - (weights * errors).sum(0) - (responses.cumsum(1) - responses) / earlier.clip(1)
