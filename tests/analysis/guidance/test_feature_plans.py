import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment
from isoresponse.analysis.guidance.feature_plans import FeatureBoundary
from isoresponse.analysis.guidance.history import Blend
from isoresponse.analysis.guidance.plans import Subject


@pytest.fixture
def described(toy):
    """The toy's stimuli with their values as features, so that there are no parameters."""
    toy.stimuli = Stimuli(toy.stimuli.ids).with_features("given", toy.x)
    return toy


def played(toy, experiment, trials, units, **options):
    for _ in range(trials):
        made = experiment.suggest("drive", units if experiment.units else None, **options)
        experiment.add(toy.trial(toy.stimuli.index(made.stimulus), ["bump", "bump#2", "flat"]))
    return experiment.data.played()


def test_a_plan_takes_in_trials_as_conditioning_the_whole_normal_distribution_would(described):
    experiment = described.experiment(range(30), ["bump"])
    posterior = experiment.metric("bump").posterior
    plan = FeatureBoundary(posterior, experiment.rows, Subject(Blend((0,)), "bump", 1, ""), 8.0)
    mean, factors, own_variance = plan.updated
    covariance, noise = factors @ factors.T + np.diag(own_variance), plan._noise
    for stimulus, response in [(40, 12.0), (3, 1.0), (40, 9.0), (77, None)]:
        plan = plan.after(stimulus, None if response is None else np.array([response]))
        gain = covariance[stimulus] / (covariance[stimulus, stimulus] + noise[stimulus])
        mean = mean if response is None else mean + gain * (response - mean[stimulus])
        covariance = covariance - np.outer(gain, covariance[stimulus])
    variance = covariance.diagonal()
    assert_allclose(plan.updated.mean, mean, rtol=1e-6)
    assert_allclose(plan.updated.variance, variance, rtol=1e-6)
    near = np.exp(-0.5 * np.minimum((mean - 8) ** 2 / variance - ((mean - 8) ** 2 / variance).min(), 50)) / variance
    assert_allclose(plan.worth(), near @ covariance**2 / (variance + noise), rtol=1e-5)


@pytest.mark.parametrize("units", ["bump", ["bump", "bump#2", "flat"]])
def test_drive_among_features_finds_the_strong_responses(described, units):
    rates = described.rates["bump"].sum(1)
    assert rates[played(described, described.experiment(), 60, units)[20:]].mean() > 0.8 * rates.max()


def test_drive_does_not_stay_with_the_first_good_stimulus_if_the_features_explain_only_part():
    features, found = np.random.default_rng(1).normal(size=(300, 20)), []
    stimuli = Stimuli(tuple(f"s{k}" for k in range(300))).with_features("given", features)
    for seed in range(4):
        experiment, rng = Experiment(stimuli, seed=seed), np.random.default_rng(seed)
        rates = np.exp(0.5 + 0.4 * features[:, seed] + 0.5 * rng.normal(size=300))
        for _ in range(600):
            name = experiment.suggest("drive").stimulus
            experiment.add(Trial.of_values(name, {"u": rng.poisson(rates[stimuli.index(name)])}))
        found.append(rates[experiment.predict("u", stimuli.ids).argmax()] / rates.max())
    assert np.mean(found) > 0.93


def test_drive_serves_the_few_stimuli_that_are_allowed_in_a_long_list_of_parameters(make_toy):
    toy = make_toy(count=3000)
    rates = toy.rates["bump"].sum(1)
    allowed = np.argsort(rates)[100:1700:200]  # none is among the candidates that a plan for all would draw
    experiment = toy.experiment(range(60), ["bump"], random_share=0)
    chosen = played(toy, experiment, 12, "bump", allowed=[f"s{position}" for position in allowed])[60:]
    assert np.isin(chosen, allowed[-3:]).mean() > 0.8


def test_the_reason_gives_the_cells_own_forecast(described):
    experiment = described.experiment(range(120), ["bump"], random_share=0)
    made = experiment.suggest("drive", "bump")
    low, high = (float(word) for word in made.reason.split("should give bump ")[1].split()[:3:2])
    assert low < experiment.predict("bump", [made.stimulus])[0] < high < 2 * described.rates["bump"].sum(1).max() / 0.1


def test_a_stimulus_that_cannot_beat_the_best_is_not_said_to(described):
    rates, experiment = described.rates["bump"].sum(1), described.experiment(range(120), ["bump"], random_share=0)
    assert "short of the best" in experiment.suggest("drive", allowed=[f"s{rates.argmin()}"]).reason


def test_a_level_out_of_reach_is_tried_with_the_nearest_responses(described):
    rates = described.rates["bump"].sum(1)
    experiment = described.experiment([*range(20), *np.tile(np.argsort(rates)[-30:], 8)], ["bump"], random_share=0)
    for _ in range(30):
        made = experiment.suggest("boundary", level=100 * rates.max())
        experiment.add(described.trial(described.stimuli.index(made.stimulus), ["bump"]))
    assert "out of the cell's reach" in made.reason
    assert rates[experiment.data.played()[-30:]].mean() > 0.8 * rates.max()
