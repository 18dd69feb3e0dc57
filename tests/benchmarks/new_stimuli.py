"""New stimuli against known cells: ``python tests/benchmarks/new_stimuli.py sounds|sound-metamers|image-metamers``.

The last needs the model V4 cells under ``ISORESPONSE_DATA``. A number after it is the seed.
"""

import os
import sys
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.acquisition.simulated import SimulatedRig
from isoresponse.acquisition.simulated.cells import CELLS
from isoresponse.acquisition.simulated.ear import nerve
from isoresponse.analysis import Experiment, describe

WINDOW_S, SPAN_S = (0.0, 0.1), (-0.05, 0.15)
CORTICAL = [cell for cell in CELLS if cell.name.startswith("ctx")]
METAMERS, CONTROLS = 10, 10


def driven(unit, seed, folder):
    """The true response in the last 100 of 800 trials, and the best that the pool holds, in spikes/s."""
    rig = SimulatedRig(seed)
    experiment, best = Experiment(rig.stimuli, rig.units, WINDOW_S, random_share=0), rig.rates(unit, WINDOW_S).max()
    for number in range(800):
        if folder and number >= 80 and number % 20 == 0:
            experiment.create_stimuli("drive", [unit], 20, folder=folder)
            rig.follow(experiment.stimuli, SPAN_S)
        experiment.add(rig.trial(experiment.suggest("drive", [unit]).stimulus))
    played = [rig.stimuli.index(trial.stimulus) for trial in experiment.trials[-100:]]
    return 10 * rig.rates(unit, WINDOW_S)[played].mean(), 10 * best


def sounds(seed, folder):
    ratios = []
    for cell in CORTICAL:
        (chosen, best), start = driven(cell.name, seed, None), process_time()
        made = driven(cell.name, seed, folder)[0]
        ceiling = cell.driven_hz - (cell.driven_hz - cell.spontaneous_hz) * cell.latency_s / WINDOW_S[1]
        ratios.append([made / chosen, made / best, ceiling / chosen])
        milliseconds = (process_time() - start) / 0.8
        print(
            f"{cell.name}: {made:.0f} against {chosen:.0f} spikes/s, {np.round(ratios[-1], 2)}, {milliseconds:.0f} ms"
        )
    print("Over drive in the pool, over its best, and the most possible over drive:", np.mean(ratios, 0).round(2))


def compared(name, responses, places, reference, pool):
    """The metamers' true distance over that of the pool's stimuli which lie as far away physically."""
    response, physical = (np.linalg.norm(part - part[reference], axis=1) for part in (responses, places))
    others = np.setdiff1d(np.arange(pool), reference)
    controls = others[np.abs(physical[others] - physical[pool:, None]).argsort(1)[:, :CONTROLS]]
    found = response[pool:].mean() / response[controls].mean(), physical[pool:].mean() / physical[others].mean()
    print(f"{name}: {found[0]:.2f} of the controls' distance, at {found[1]:.2f} of the mean physical one", flush=True)
    return found


def strongest(experiment, unit):
    return int(experiment.predict(unit, experiment.stimuli.ids).argmax())


def sound_metamers(seed, folder):
    rig, found = SimulatedRig(seed), []
    experiment, pool = Experiment(rig.stimuli, rig.units, WINDOW_S), len(rig.stimuli)
    for position in np.random.default_rng(seed).permutation(np.arange(800) % pool):
        experiment.add(rig.trial(rig.stimuli.ids[position]))
    for units in [
        *([cell.name] for cell in CELLS[:8]),
        ["mid-low", "ctx-twin"],
        ["mid-high", "mid-onset", "ctx-masked"],
    ]:
        reference = strongest(experiment, units)
        made = experiment.maker.make(experiment.model, "iso", units, METAMERS, folder, rig.stimuli.ids[reference])
        rig.follow(made, SPAN_S)
        kept = np.r_[:pool, -len(made) : 0]
        responses = np.hstack([np.sqrt(rig.rates(unit, np.linspace(*WINDOW_S, 11))[kept]) for unit in units])
        places = nerve([rig.stimuli.sound(position) for position in kept]).swapaxes(0, 1).reshape(len(kept), -1)
        found.append(compared("+".join(units), responses, places, reference, pool))
    print("Mean:", np.mean(found, 0).round(2))


def v4_rate(weights, image):
    """The five layers of a compact model by Cowley, Stan, Pillow and Smith (2023)."""
    maps = np.pad(image - np.float32([116.222, 109.27, 100.381]), [(2, 2), (2, 2), (0, 0)])
    maps = sliding_window_view(maps, (5, 5, 3)).reshape(112, 112, 75)
    for layer in range(5):
        if layer:
            stride = 2 if layer < 3 else 1
            edges = (3 - stride, 2)
            windows = sliding_window_view(np.pad(maps, [edges, edges, (0, 0)]), (5, 5), (0, 1))[::stride, ::stride]
            maps = np.einsum("abkuv,uvk->abk", windows, weights[f"space{layer}"])
        maps = np.maximum(np.tensordot(maps, weights[f"mix{layer}"], 1) + weights[f"bias{layer}"], 0)
    return max(float(np.vdot(maps, weights["readout"]) + weights["offset"]), 0.05)


def image_metamers(seed, folder, pool=200):
    data, rng, found = Path(os.environ["ISORESPONSE_DATA"]) / "models" / "v4-cells", np.random.default_rng(seed), []
    files = tuple(rng.permutation(sorted((data / "photographs").iterdir()))[:pool])
    stimuli = describe(Stimuli(tuple(file.stem for file in files), "image", files))
    images = [np.asarray(Image.open(file).convert("RGB"), np.float32) for file in files]
    cells = {file.stem: dict(np.load(file)) for file in sorted(data.glob("*.npz"))}
    rates = {unit: np.array([v4_rate(weights, image) for image in images]) for unit, weights in cells.items()}
    experiment = Experiment(stimuli)
    for position in rng.permutation(np.arange(800) % pool):
        experiment.add(Trial.of_values(stimuli.ids[position], {u: rng.poisson(rates[u][position]) for u in cells}))
    for unit, weights in cells.items():
        reference = strongest(experiment, unit)
        made = experiment.maker.make(experiment.model, "iso", unit, METAMERS, folder, stimuli.ids[reference])
        new = [np.asarray(Image.open(file).convert("RGB"), np.float32) for file in made.media]
        responses = np.sqrt([*rates[unit], *(v4_rate(weights, image) for image in new)])[:, None]
        found.append(compared(unit, responses, np.reshape(images + new, (len(responses), -1)), reference, pool))
    print("Mean:", np.mean(found, 0).round(2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measures = {"sounds": sounds, "sound-metamers": sound_metamers, "image-metamers": image_metamers}
        measures[sys.argv[1]](int((sys.argv[2:] or [0])[0]), Path(scratch))
