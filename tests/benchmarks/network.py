"""What a pretrained image network's features add on real cells: python tests/benchmarks/network.py

It downloads the network's weights once.
"""

import os
import time
from pathlib import Path

import numpy as np

from isoresponse.acquisition import load
from isoresponse.analysis import Experiment, network_features
from isoresponse.analysis.responses.distances import raw_distances
from isoresponse.analysis.scores import pair_score

PLAYED, HELD_OUT, SPLITS = 40, 50, 24


def scores(recording, stimuli, whole):
    """(split, cell) pair scores among images that were not played."""
    rng, found = np.random.default_rng(0), []
    measured = [raw_distances("chi2", whole.responses(unit)) for unit in whole.units]
    for _ in range(SPLITS):
        order = rng.permutation(len(stimuli))
        played, held = {stimuli.ids[row] for row in order[:PLAYED]}, order[PLAYED : PLAYED + HELD_OUT]
        experiment = Experiment(stimuli, recording.units, whole.settings.window, whole.settings.bin_width)
        for trial in recording.trials:
            if trial.stimulus in played:
                experiment.add(trial)
        experiment.metrics()
        pairs = zip(whole.units, measured, strict=True)
        found.append(
            [pair_score(experiment.predicted_distances(u, held), truth[np.ix_(held, held)]) for u, truth in pairs]
        )
    return np.nan_to_num(np.array(found, float))


for name in ("macaque-it-shapes", "macaque-v4-cowley", "retina-gratings"):
    recording = load(Path(os.environ["ISORESPONSE_DATA"], "neural", name))
    start = time.perf_counter()
    richer = recording.stimuli.with_features("network", network_features(recording.stimuli))
    seconds, whole = time.perf_counter() - start, Experiment.of(recording)
    plain, added = (scores(recording, stimuli, whole).mean(1) for stimuli in (recording.stimuli, richer))
    error = (added - plain).std(ddof=1) / np.sqrt(SPLITS)
    print(f"{name}: {plain.mean():.3f} to {added.mean():.3f} ± {error:.3f}; {len(richer)} images in {seconds:.1f} s")
