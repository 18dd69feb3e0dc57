"""AEPsych on the simulated cells. `guidance.py aepsych` runs this with the Python of AEPsych's own environment.

It gets rooted counts, its exact regression model, 20 Sobol points, and an acquisition function for each goal.
"""

import json
import logging
import sys
import warnings
from functools import partial

import numpy as np
import torch
from aepsych.acquisition import MCLevelSetEstimation, MCPosteriorVariance
from aepsych.generators import OptimizeAcqfGenerator, SobolGenerator
from aepsych.models import GPRegressionModel
from botorch.acquisition import qUpperConfidenceBound
from botorch.acquisition.objective import IdentityMCObjective
from gpytorch.kernels import MaternKernel, ScaleKernel
from gpytorch.priors import GammaPrior, LogNormalPrior
from guidance_cells import scores

OPENING, REFIT_EVERY = 20, 5


class Aepsych:
    def __init__(self, goal, circular, level, seed):
        torch.manual_seed(seed)
        size = len(circular)
        ends = torch.zeros(size, dtype=torch.float64), torch.ones(size, dtype=torch.float64)
        lengths = LogNormalPrior(np.log(0.2 * size**0.5), 1.0)
        kernel = ScaleKernel(
            MaternKernel(2.5, ard_num_dims=size, lengthscale_prior=lengths), outputscale_prior=GammaPrior(2, 3)
        )
        self._model, self._sobol = GPRegressionModel(size, covar_module=kernel), SobolGenerator(*ends, seed=seed)
        function, options = {
            "map": (MCPosteriorVariance, {"objective": IdentityMCObjective()}),
            "drive": (qUpperConfidenceBound, {"beta": 4.0}),
            "boundary": (MCLevelSetEstimation, {"target": level**0.5, "objective": IdentityMCObjective()}),
        }[goal]
        self._generator = OptimizeAcqfGenerator(*ends, function, options, restarts=2, samps=512)
        self._points, self._roots = [], []

    def ask(self):
        if len(self._points) < OPENING:
            return self._sobol.gen(1)[0].double().numpy()
        self._fit(anew=len(self._points) % REFIT_EVERY == 0)
        return self._generator.gen(1, self._model)[0].detach().numpy()

    def tell(self, point, count):
        self._points.append(point)
        self._roots.append(np.sqrt(count + 0.375))

    def predict(self, points):
        self._fit(anew=True)
        return self._model.predict(torch.tensor(points))[0].numpy() ** 2

    def _fit(self, anew):
        points, roots = torch.tensor(np.array(self._points)), torch.tensor(self._roots)
        if anew:
            self._model.fit(points, roots)
        else:
            self._model.train()
            self._model.set_train_data(points, roots, strict=False)


if __name__ == "__main__":
    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for line in sys.stdin:
        goal, kind, number, budgets = json.loads(line)
        print(json.dumps(scores(partial(Aepsych, goal), kind, number, budgets)), flush=True)
