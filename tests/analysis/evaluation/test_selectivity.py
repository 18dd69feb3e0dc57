import numpy as np
import pytest
from scipy import signal

from isoresponse.analysis.evaluation.selectivity import cycles_p, effect_excluded, prediction_p, repeats_p, steps_p
from isoresponse.analysis.model.order import Order

CELLS = 300


def order_of(sequence):
    return Order(sequence, np.linspace(0, 1, sequence.max() + 1)[:, None])


def roots(rng, means):
    return np.sqrt(rng.poisson(means))[:, :, None]


def untuned(nuisance, sequence, rng):
    ones, time = np.ones((CELLS, len(sequence))), np.linspace(0, 1, len(sequence))
    if nuisance == "wandering":
        return 8 * np.exp(signal.lfilter([0.1], [1, -0.97], rng.normal(size=ones.shape)))
    return ones * {"steady": 5, "sparse": 0.1, "fading": 20 - 10 * time}[nuisance]


@pytest.mark.parametrize("nuisance", ["steady", "sparse", "fading", "wandering"])
@pytest.mark.parametrize("stimuli", [2, 24])
def test_repeats_give_uniform_p_values_where_there_is_no_tuning(rng, blocks, nuisance, stimuli):
    sequence = blocks(stimuli, 12)
    p = repeats_p(roots(rng, untuned(nuisance, sequence, rng)), order_of(sequence))
    assert (p < 0.05).mean() < 0.085
    assert nuisance == "sparse" or 0.4 < p.mean() < 0.65


@pytest.mark.parametrize("nuisance", ["steady", "sparse", "fading", "wandering"])
@pytest.mark.parametrize(("test", "arrange"), [(cycles_p, np.tile), (repeats_p, np.tile), (steps_p, np.repeat)])
def test_drift_is_not_tuning_in_a_fixed_order(rng, nuisance, test, arrange):
    sequence = arrange(np.arange(40), 8)
    assert (test(roots(rng, untuned(nuisance, sequence, rng)), order_of(sequence)) < 0.05).mean() < 0.09


@pytest.mark.parametrize(("test", "design"), [(repeats_p, "shuffled"), (cycles_p, "cycle"), (steps_p, "blocked")])
def test_one_effective_stimulus_is_found_in_any_order(rng, blocks, test, design):
    every = np.arange(20)
    sequence = {"shuffled": blocks(20, 8), "cycle": np.tile(every, 8), "blocked": np.repeat(every, 8)}[design]
    values = roots(rng, 1 + 15 * (sequence == rng.integers(1, 19, (50, 1))))
    assert (test(values, order_of(sequence)) < 0.01).mean() > 0.9


def test_the_rare_stimulus_of_an_adapting_cell_is_not_its_favourite(rng):
    sequence = np.where(rng.random(400) < 0.6, rng.integers(0, 2, 400), rng.integers(2, 30, 400))
    sequence, state, gains = np.unique(sequence, return_inverse=True)[1], np.zeros(30), []
    for stimulus in sequence:
        gains.append(1 - 0.7 * state[stimulus])
        state *= 0.9
        state[stimulus] += 0.3 * (1 - state[stimulus])
    values = roots(rng, 8 * np.tile(gains, (100, 1)))
    assert values[:, sequence > 1].mean() > values[:, sequence < 2].mean() + 0.3
    assert (repeats_p(values, order_of(sequence)) < 0.05).mean() < 0.15


def test_a_prediction_must_add_to_what_the_neighbouring_trials_say(rng):
    sequence = np.arange(200)
    drifting = roots(rng, untuned("wandering", sequence, rng))
    neighbours = signal.convolve(
        drifting - drifting.mean(1, keepdims=True), [[[1], [2], [3], [0], [3], [2], [1]]], "same"
    )
    assert np.corrcoef(drifting[0, :, 0], neighbours[0, :, 0])[0, 1] > 0.2
    assert (prediction_p(drifting, neighbours, order_of(sequence)) < 0.05).mean() < 0.08
    tuning = rng.uniform(1, 9, (CELLS, 200))
    assert (prediction_p(roots(rng, tuning), tuning[:, :, None], order_of(sequence)) < 1e-3).all()


def test_a_useful_effect_is_seldom_ruled_out(rng, blocks):
    sequence, effects = blocks(100, 8), rng.normal(size=(CELLS, 100))
    effects *= np.sqrt(0.1) / effects.std(1, keepdims=True)
    noise = rng.normal(size=(CELLS, 800))
    assert effect_excluded((noise + effects[:, sequence])[:, :, None], order_of(sequence)).mean() < 0.05
    assert effect_excluded(noise[:, :, None], order_of(sequence)).mean() > 0.9
    assert effect_excluded(noise[:, :200, None], order_of(sequence[:200])).mean() < 0.2
