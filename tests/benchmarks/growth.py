"""What one more candidate costs: ``python tests/benchmarks/growth.py``. Times are CPU milliseconds, as medians."""

import tempfile
from pathlib import Path
from time import process_time

import numpy as np
from PIL import Image

from isoresponse.acquisition import Sound, Stimuli, Trial
from isoresponse.analysis import Experiment, describe

POOL, ADDED, UNITS = 1000, 12, tuple(f"u{k}" for k in range(32))


def candidates(kind, positions, folder):
    ids, rngs = tuple(f"s{k}" for k in positions), [np.random.default_rng(k) for k in positions]
    if kind == "parameters":
        return Stimuli(ids, parameters=dict(zip("abcd", np.array([rng.random(4) for rng in rngs]).T, strict=True)))
    if kind == "sound":
        return Stimuli(ids, kind, tuple(Sound(rng.normal(0, 0.1 * rng.random(), 3200), 32_000) for rng in rngs))
    for name, rng in zip(ids, rngs, strict=True):
        Image.fromarray(rng.integers(255, size=(16, 16, 3), dtype=np.uint8)).resize((256, 256)).save(
            folder / f"{name}.jpg"
        )
    return Stimuli(ids, kind, tuple(folder / f"{name}.jpg" for name in ids))


def timed(function, *arguments):
    start = process_time()
    function(*arguments)
    return 1000 * (process_time() - start)


def measure(kind, folder):
    rng, times = np.random.default_rng(0), []
    experiment = Experiment(candidates(kind, range(POOL), folder), UNITS, window=(0, 0.1), random_share=0)
    for position in rng.integers(POOL, size=200):
        experiment.add(Trial.of_spikes(f"s{position}", {unit: np.sort(rng.uniform(0, 0.1, 3)) for unit in UNITS}))
    experiment.suggest()
    for position in range(POOL, POOL + ADDED):
        more, again = (candidates(kind, [position], folder) for _ in range(2))
        steps = (describe, again), (experiment.suggest,), (experiment.add_stimuli, more), (experiment.suggest,)
        times.append([timed(*step) for step in steps])
    print(kind, *np.median(times, 0).round(1), sep="\t")


if __name__ == "__main__":
    print("stimuli", "describe", "suggest", "add_stimuli", "next suggest", sep="\t")
    with tempfile.TemporaryDirectory() as scratch:
        for stimulus_kind in ("parameters", "sound", "image"):
            measure(stimulus_kind, Path(scratch))
