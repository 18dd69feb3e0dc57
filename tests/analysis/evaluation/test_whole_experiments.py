"""Who is called tuned when sounds, guidance and scores all run together, for simulated cells."""

import numpy as np

from isoresponse.acquisition import Sound, Stimuli, Trial
from isoresponse.analysis import Experiment, assess


def play(experiment, stimulus, counts, random=False):
    values = dict(zip(experiment.units, counts.tolist(), strict=True))
    experiment.add(Trial.of_values(stimulus, values, random=random))


def test_sounds_that_differ_only_between_the_ears_are_told_apart(rng):
    hiss, pans = rng.normal(0, 0.03, 1600), np.linspace(0.1, 1.47, 14)
    sounds = tuple(Sound(np.outer(hiss, [np.cos(pan), np.sin(pan)]).astype(np.float32), 16000) for pan in pans)
    ids = tuple(f"pan{place}" for place in range(14))
    experiment = Experiment(Stimuli(ids, "sound", sounds), ["left", "right", "neither"])
    means = np.c_[1 + 12 * np.cos(pans) ** 2, 1 + 12 * np.sin(pans) ** 2, np.full(14, 7)]
    for place in rng.permutation(np.tile(np.arange(14), 8)):
        play(experiment, ids[place], rng.poisson(means[place]))
    assert [cell.tuned for cell in assess(experiment)] == [True, True, False]
    distances = experiment.predicted_distances("right")
    assert distances[0, 13] > 3 * max(distances[0, 1], distances[12, 13])


def test_cells_that_adapt_to_what_guidance_repeats_are_not_called_tuned(rng):
    pitch, ids = np.linspace(0, 1, 50), tuple(f"tone{place}" for place in range(50))
    experiment = Experiment(Stimuli(ids, parameters={"pitch": pitch}), [f"unit{n}" for n in range(41)], seed=0)
    means = np.vstack([1 + 20 * np.exp(-(((pitch - 0.7) / 0.15) ** 2)), np.full((40, 50), 10)])
    fatigue, played, gains = np.zeros(50), [], []
    for _ in range(200):
        suggestion = experiment.suggest("drive", ["unit0"])
        played.append(place := ids.index(suggestion.stimulus))
        gains.append(1 - 0.6 * fatigue[place])
        play(experiment, suggestion.stimulus, rng.poisson(means[:, place] * gains[-1]), suggestion.random)
        fatigue = np.maximum(0.9 * fatigue, np.abs(pitch - pitch[place]) < 0.05)
    favourite, gains = np.abs(pitch[played] - 0.7) < 0.1, np.array(gains)
    assert favourite.mean() > 0.4 and gains[favourite].mean() < 0.8 * gains[~favourite].mean()
    tuned = [cell.tuned for cell in assess(experiment)]
    assert tuned[0] and sum(tuned[1:]) <= 4
