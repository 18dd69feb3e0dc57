import numpy as np
import pytest

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.analysis import Experiment, describe


class Toy:
    """Poisson cells on three parameters: "bump" is tuned to a, "slope" rises with b, and nothing heeds c."""

    def __init__(self, seed=0, count=120):
        self.rng = np.random.default_rng(seed)
        self.x = self.rng.uniform(-1, 1, (count, 3))
        self.stimuli = Stimuli(tuple(f"s{i}" for i in range(count)), parameters=dict(zip("abc", self.x.T, strict=True)))
        course = np.exp(-0.5 * ((np.arange(10) - 3) / 1.5) ** 2)
        gains = {
            "bump": 4 * np.exp(-((self.x[:, 0] / 0.5) ** 2)),
            "slope": 2 + 2 * self.x[:, 1],
            "flat": np.ones(count),
        }
        self.rates = {unit: 0.05 + gain[:, None] * course for unit, gain in gains.items()}

    def trial(self, position, units=("bump", "slope", "flat")):
        spikes = {}
        for unit in units:
            bins = np.repeat(np.arange(10), self.rng.poisson(self.rates[unit.split("#")[0]][position]))
            before = self.rng.uniform(-0.1, 0, self.rng.poisson(0.5))
            spikes[unit] = np.r_[before, (bins + self.rng.random(len(bins))) / 100]
        return Trial.of_spikes(self.stimuli.ids[position], spikes, observed_s=(-0.1, 0.1))

    def experiment(self, positions=(), units=("bump", "slope", "flat"), **settings):
        experiment = Experiment(self.stimuli, window=(0, 0.1), **settings)
        for position in positions:
            experiment.add(self.trial(position, units))
        return experiment


@pytest.fixture
def toy():
    return Toy()


@pytest.fixture
def make_toy():
    return Toy


@pytest.fixture(scope="session")
def chirps():
    """The simulated rig's stimuli, whose features are then computed once."""
    return describe(SimulatedRig().stimuli)
