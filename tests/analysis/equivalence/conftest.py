import numpy as np
import pytest

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment

GRID = [(x, y) for x in range(6) for y in range(6)]
IDS = tuple(f"x{x}y{y}" for x, y in GRID)


class Bench:
    """A cell that fires 10 spikes where x is below 3 and 2 elsewhere, whatever y is. `means` may be changed."""

    def __init__(self, seed=0, repeats=3, spikes=True, scale=1.0):
        self.rng, self.spikes = np.random.default_rng(seed), spikes
        self.means = {name: scale * (10 if x < 3 else 2) for name, (x, _) in zip(IDS, GRID, strict=True)}
        self.latest_s = dict.fromkeys(IDS, 0.1)
        parameters = dict(zip("xy", np.array(GRID, float).T, strict=True))
        self.experiment = Experiment(Stimuli(IDS, parameters=parameters), ["u1"], window=(0, 0.1))
        for _ in range(repeats):
            for name in self.rng.permutation(IDS).tolist():
                self.play(name)

    def play(self, name, gain=1.0, **details):
        count = self.rng.poisson(gain * self.means[name])
        if self.spikes:
            times_s = np.sort(self.rng.uniform(0, self.latest_s[name], count))
            self.experiment.add(Trial.of_spikes(name, {"u1": times_s}, observed_s=(-0.05, 0.2), **details))
        else:
            self.experiment.add(Trial.of_values(name, {"u1": count}, **details))

    def serve(self, test, most=1000):
        for _ in range(most):
            if test.outcome == "running":
                self.play(self.experiment.suggest("iso").stimulus)
        return test.outcome


@pytest.fixture
def bench():
    return Bench
