"""Do the scores find nothing where there is nothing, and do the goals reach their own aims?

python tests/benchmarks/trust.py shuffled [RECORDINGS] | untuned | goals | demo
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import poisson

from isoresponse.acquisition import Trial, load
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.analysis import Experiment, assess, scores_table
from isoresponse.analysis.geometry.partitions import high_low
from isoresponse.analysis.scores import chi_square, pair_score


def summary(tables):
    table = pd.concat(tables)
    covered = ((table.pair_low <= 0) & (table.pair_high >= 0)).mean()
    return {
        "cells": len(table),
        "pair": table.pair_score.mean(),
        "p < 0.05": (table.p_value < 0.05).mean(),
        "interval holds 0": covered,
    }


def shuffled():
    """Real recordings, with whole stimuli renamed at random, and with each trial's label drawn anew."""
    found = {}
    for folder in sorted((Path(os.environ["ISORESPONSE_DATA"]) / "neural").glob(sys.argv[2] if sys.argv[2:] else "*")):
        recording = load(folder)
        for how in ("stimuli", "trials"):
            tables = []
            for seed in range(4):
                rng, labels = np.random.default_rng(seed), [trial.stimulus for trial in recording.trials]
                renamed = dict(zip(recording.stimuli.ids, rng.permutation(recording.stimuli.ids).tolist(), strict=True))
                labels = [renamed[label] for label in labels] if how == "stimuli" else rng.permutation(labels).tolist()
                trials = [replace(trial, stimulus=label) for trial, label in zip(recording.trials, labels, strict=True)]
                tables.append(scores_table(assess(Experiment.of(replace(recording, trials=trials)))))
            found[folder.name, how] = summary(tables)
    return pd.DataFrame(found).T


def untuned():
    """Poisson cells that ignore the stimulus, each guiding a run of its own."""
    stimuli, found = SimulatedRig().stimuli, {}
    for goal in ("map", "drive"):
        tables = []
        for seed in range(100):
            rng, experiment = np.random.default_rng(seed), Experiment(stimuli, ["u"], window=(0, 0.1), seed=seed)
            for _ in range(200):
                spikes = rng.uniform(0, 0.1, rng.poisson((0.5, 2, 6)[seed % 3]))
                experiment.add(Trial.of_spikes(experiment.suggest(goal).stimulus, {"u": spikes}))
            tables.append(scores_table(assess(experiment)))
        found[goal] = summary(tables)
    return pd.DataFrame(found).T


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
    print({job.__name__: job for job in (shuffled, untuned, goals, demo)}[sys.argv[1]]().round(3).to_string())
