import numpy as np
import pytest

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment, assess, scores_table


@pytest.fixture
def played():
    """Makes an experiment from the stimuli's (stimulus,) pitch, an order of play and (cell, trial) values."""

    def make(pitch, order, values, conditions=None):
        ids, units = tuple(f"s{k}" for k in range(len(pitch))), tuple(f"u{k}" for k in range(len(values)))
        experiment = Experiment(Stimuli(ids, parameters={"pitch": np.asarray(pitch, float)}), units)
        for trial, stimulus in enumerate(order):
            levels = conditions[trial] if conditions else {}
            experiment.add(Trial(ids[stimulus], units, values=values[:, trial].astype(float), conditions=levels))
        return experiment

    return make


@pytest.fixture
def scored(played):
    """The same, as the table of cells.csv with a column `tuned`."""

    def score(*arguments):
        cells = assess(played(*arguments))
        return scores_table(cells).assign(tuned=[cell.tuned for cell in cells])

    return score


@pytest.fixture
def blocks(rng):
    return lambda stimuli, repeats: np.concatenate([rng.permutation(stimuli) for _ in range(repeats)])
