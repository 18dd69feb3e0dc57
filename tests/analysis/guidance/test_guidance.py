import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoresponse.acquisition import InputError, Stimuli, Trial
from isoresponse.analysis import GOALS, Experiment
from isoresponse.analysis.geometry.partitions import high_low
from isoresponse.analysis.model.feature_maps import FeatureMap
from isoresponse.analysis.model.surrogate import Surrogate


def run(toy, experiment, trials, goal="map", unit="bump", **options):
    """Play the suggestions, and return them."""
    made = []
    for _ in range(trials):
        made.append(experiment.suggest(goal, unit if experiment.units else None, **options))
        experiment.add(toy.trial(toy.stimuli.index(made[-1].stimulus), [unit]))
    return made


def test_the_worth_of_a_trial_is_the_variance_that_it_removes(rng):
    values = np.linalg.qr(rng.normal(size=(30, 4)) - 0.0)[0]
    values = np.linalg.svd(values - values.mean(0), full_matrices=False)[0] * [5, 3, 2, 1]
    sketch, repeats = Surrogate(FeatureMap("x", values)), rng.integers(0, 3, 30).astype(np.float32)

    def variance(repeats):
        return np.trace(values @ sketch.covariance(repeats)[:4, :4] @ values.T) / 30

    removed = [variance(repeats) - variance(repeats + trial) for trial in np.eye(30, dtype=np.float32)]
    assert_allclose(sketch.variance_removed(sketch.covariance(repeats), repeats), removed, rtol=1e-2, atol=1e-6)


@pytest.mark.parametrize("goal", GOALS)
def test_suggestions_keep_within_their_limits_from_before_the_first_trial(toy, goal):
    allowed = toy.stimuli.ids[:6]
    made = run(toy, toy.experiment(), 40, goal, allowed=allowed, banned=["s2"], reference="s50")
    played = [suggestion.stimulus for suggestion in made]
    assert set(played) <= set(allowed) - {"s2"}
    assert all(a != b for a, b in pairwise(played))
    assert sum(suggestion.random for suggestion in made) == 4
    assert all(
        suggestion.reason.endswith(".") and ("random choice" in suggestion.reason) == suggestion.random
        for suggestion in made
    )


def test_a_batch_is_diverse_and_is_what_single_calls_with_pending_trials_give(toy):
    experiment = toy.experiment(range(10), random_share=0)
    batch = [suggestion.stimulus for suggestion in experiment.suggest_batch(6, pinned=["s3", "s9"], banned=["s3"])]
    assert batch[0] == "s9"
    assert len(set(batch)) == 6
    assert batch[4] == experiment.rebuilt().suggest(pending=batch[:4], banned=["s3"]).stimulus
    assert experiment.suggest(allowed=["s9"]).stimulus == "s9"


def test_impossible_requests_are_named(toy):
    experiment = toy.experiment(range(3))
    for message, options in {
        "Unknown goal": {"goal": "best"},
        "needs a reference": {"goal": "iso"},
        "No stimulus is both": {"allowed": ["s1"], "banned": ["s1"]},
        "No stimulus is": {"allowed": []},
        "Unknown stimulus 'x'": {"allowed": ["x"]},
        "Unknown unit": {"units": ["x"]},
    }.items():
        with pytest.raises(InputError, match=message):
            experiment.suggest(**options)


def test_drive_finds_the_strong_responses(toy):
    experiment = toy.experiment()
    run(toy, experiment, 60, "drive")
    rates = toy.rates["bump"].sum(1)
    assert rates[experiment.data.played()[20:]].mean() > 0.8 * rates.max() > 1.5 * rates.mean()


def test_iso_tests_stimuli_that_match_while_differing(toy):
    experiment, reference = toy.experiment(range(60), ["bump"]), int(np.abs(toy.x[:, 0] - 0.4).argmin())
    made = run(toy, experiment, 30, "iso", reference=f"s{reference}")
    tested = [int(each.stimulus[1:]) for each in made if "as far from" in each.reason]
    assert len(tested) > 15
    rates = np.sqrt(toy.rates["bump"].sum(1))
    mismatch, apart = np.abs(rates - rates[reference]), np.linalg.norm(toy.x - toy.x[reference], axis=1)
    assert np.median(mismatch[tested]) < 0.35 * np.median(mismatch)
    assert np.median(apart[tested]) > 0.75 * np.median(apart)


def test_boundary_places_the_border_better_than_chance_does(make_toy):
    wrong = {0.1: [], 1.0: []}
    for seed in range(8):
        for share, found in wrong.items():
            toy = make_toy(seed)
            step = toy.x[:, 0] + toy.x[:, 1] ** 2 > 0.3
            toy.rates["bump"] = np.where(step, 3.0, 0.5)[:, None] * toy.rates["flat"]
            experiment = toy.experiment(range(20), ["bump"], random_share=share, seed=seed)
            for _ in range(10):
                for suggestion in experiment.suggest_batch(5, "boundary"):
                    experiment.add(toy.trial(toy.stimuli.index(suggestion.stimulus), ["bump"]))
            found.append((high_low(experiment.metric("bump").response.sum(1)) != step).mean())
    assert np.mean(wrong[0.1]) < 0.8 * np.mean(wrong[1.0])


def test_nothing_is_pool_by_pool(rng):
    stimuli = Stimuli(tuple(map(str, range(20_000))), parameters={f"p{k}": rng.normal(size=20_000) for k in range(32)})
    experiment = Experiment(stimuli)
    tracemalloc.start()
    for goal in [*GOALS] * 3:
        experiment.add(Trial.of_spikes(experiment.suggest(goal, reference="0").stimulus, {"u": rng.random(5) / 5}))
    for position in range(120):
        experiment.add(
            Trial.of_spikes(str(position), {"u": rng.random(30 * (stimuli.parameters["p0"][position] > 0)) / 5})
        )
    assert "the border at" in experiment.rebuilt(random_share=0).suggest("boundary").reason
    assert len(experiment.snapshot("u").partitions["sets"].labels) == 20_000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6  # one pool × pool matrix of bytes is 400 MB
