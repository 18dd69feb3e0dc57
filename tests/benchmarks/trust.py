"""Do the goals reach their own aims, and does the demo learn its cells?

python tests/benchmarks/trust.py goals | demo
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import poisson

from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.analysis import Experiment
from isoresponse.analysis.geometry.partitions import high_low
from isoresponse.analysis.scores import chi_square, pair_score


def tuned(rig):
    return [unit for unit in rig.units if not rig.kinds[unit].startswith("unresponsive")]


def goals():
    """After 40 mapping trials, 100 of the goal's or 100 random ones, in fives, for each tuned simulated cell."""
    found = []
    for seed in range(4):
        rig = SimulatedRig(seed)
        for unit in tuned(rig):
            rng, rates = np.random.default_rng(seed), rig.rates(unit, np.linspace(0, 0.1, 11))
            reference = int(np.argsort(rates.sum(1))[rng.integers(len(rates) // 2, len(rates))])
            apart, start = chi_square(rates[[reference]], rates)[0], Experiment(rig.stimuli, window=(0, 0.1), seed=seed)
            physical = ((points := start.basis.spaces[0].scores) - points[reference]) ** 2 @ np.ones(points.shape[1])
            match = (apart <= np.quantile(apart, 0.2)) & (physical > np.quantile(physical, 0.2))
            for _ in range(40):
                start.add(rig.trial(start.suggest().stimulus))
            row, level = {}, poisson.pmf(np.arange(30), rates[..., None]).sum(1) @ np.sqrt(np.arange(30))
            for goal in ("random", "boundary", "iso"):
                experiment = start.rebuilt(random_share=1.0 if goal == "random" else 0.1)
                experiment.set_excluded(units=set(rig.units) - {unit})  # one cell alone
                asked, name = "map" if goal == "random" else goal, rig.stimuli.ids[reference]
                for _ in range(20):
                    for suggestion in experiment.suggest_batch(5, asked, unit, reference=name):
                        experiment.add(rig.trial(suggestion.stimulus))
                labels = high_low(experiment.metric(unit).response.sum(1))
                row["wrong side of the border", goal] = (labels != high_low(level)).mean()
                row["trials that test a true match", goal] = match[experiment.data.played()[40:]].mean()
            found.append(row)
    table = pd.DataFrame(found)
    return pd.DataFrame({"mean": table.mean(), "error": table.sem()})


def demo():
    """The pair score between each simulated cell's learned and true distances, as a guided run goes on."""
    rig, found = SimulatedRig(), {}
    experiment = Experiment(rig.stimuli, rig.units)
    for count in range(1, 1001):
        experiment.add(rig.trial(experiment.suggest().stimulus))
        if count in (30, 100, 300, 1000):
            truth = {unit: chi_square(rig.rates(unit, experiment.settings.bin_edges_s)) for unit in tuned(rig)}
            found[count] = {
                unit: pair_score(experiment.predicted_distances(unit), true) for unit, true in truth.items()
            }
    return pd.DataFrame(found)


if __name__ == "__main__":
    print({job.__name__: job for job in (goals, demo)}[sys.argv[1]]().round(3).to_string())
