"""What the model states, against simulated cells whose true responses are known."""

import gc
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import poisson

from isoresponse.acquisition import InputError, Stimuli, Trial
from isoresponse.analysis import Experiment, SavedMetrics
from isoresponse.analysis.mahalanobis import MahalanobisRegression
from isoresponse.analysis.model.feature_maps import FeatureMap
from isoresponse.analysis.model.regression import Regression
from isoresponse.analysis.model.slow_gain import slow_gains
from isoresponse.analysis.responses.sums import expected_count, expected_root


def ids(count):
    return [f"s{k}" for k in range(count)]


def described(x):
    return Stimuli(tuple(ids(len(x)))).with_features("given", x)


def played(stimuli, counts, order, **settings):
    """From (cell, trial) counts."""
    experiment = Experiment(stimuli, **settings)
    for stimulus, values in zip(order, np.transpose(counts), strict=True):
        experiment.add(Trial.of_values(f"s{stimulus}", {f"u{k}": value for k, value in enumerate(values)}))
    return experiment


def blocks(rng, count, repeats):
    return np.concatenate([rng.permutation(count) for _ in range(repeats)])


def half_explained(rng, cells=12, count=90):
    """Features, and (cell, stimulus) means of which they explain about half."""
    x = rng.normal(size=(count, 4))
    return x, 4 * np.exp(0.2 * rng.normal(size=(cells, 4)) @ x.T + 0.4 * rng.normal(size=(cells, count)))


def test_roots_and_counts_convert_as_poisson_s_sum_says():
    means = np.r_[0, np.geomspace(0.003, 400, 40)]
    roots = poisson.pmf(np.arange(900), means[:, None]) @ np.sqrt(np.arange(900))
    assert_allclose(expected_root(means), roots, rtol=2e-3, atol=2e-5)
    assert_allclose(expected_count(roots), means, rtol=2e-3, atol=2e-5)


def test_held_out_predictions_are_those_of_refits_without_the_row(rng):
    x = rng.normal(size=(40, 6)) / 6**0.5
    y, maps = x @ rng.normal(size=(6, 2)) + rng.normal(0, 0.4, (40, 2)), [FeatureMap("x", x)]
    others = [np.delete(np.arange(40), row) for row in range(40)]
    refits = [
        Regression(maps, rows, np.ones(39)).fit(y[None, rows]).predict(maps)[0, k] for k, rows in enumerate(others)
    ]
    fit = Regression(maps, np.arange(40), np.ones(40)).fit(y[None])
    assert np.abs(fit.held_out[0] - refits).mean() < 0.25 * np.abs(fit.predict(maps)[0] - refits).mean()


@pytest.mark.parametrize("repeats", [2, 6, 40])
@pytest.mark.parametrize("kind", ["counts", "amplitudes", "signed"])
def test_intervals_hold_the_true_means_and_beat_each_stimulus_s_own(rng, repeats, kind):
    (x, means), order = half_explained(rng), blocks(rng, 60, repeats)
    values = rng.poisson(means[:, order] * rng.gamma(11, 1 / 11, (12, len(order))))
    if kind != "counts":
        values, means = (0.013 * (part - 3 * (kind == "signed")) for part in (values, means))
    experiment = played(described(x), values, order)
    mean, low, high = np.array(
        [experiment.predict(unit, ids(90), interval=True) for unit in experiment.units]
    ).swapaxes(0, 1)
    inside = (low <= means) & (means <= high)
    assert 0.91 < inside[:, :60].mean() < 0.985 and 0.9 < inside[:, 60:].mean() < 0.99
    measured = np.array([np.bincount(order, cell) for cell in values]) / repeats
    assert ((mean - means)[:, :60] ** 2).mean() < (0.8 if repeats == 2 else 1.02) * (
        (measured - means[:, :60]) ** 2
    ).mean()


def test_a_stimulus_played_often_stands_where_its_trials_put_it(rng):
    x, means = half_explained(rng, 1)
    x[1], means[0, :2] = x[0], (2, 12)
    order = rng.permutation(np.r_[blocks(rng, 90, 3), np.tile([0, 1], 200)])
    experiment = played(described(x), rng.poisson(means[:, order]), order)
    assert_allclose(experiment.predict("u0", ["s0", "s1"]), [2, 12], rtol=0.1)
    assert experiment.predicted_distances("u0")[0, 1] == pytest.approx((12**0.5 - 2**0.5) ** 2, rel=0.25)


def test_two_stimuli_are_enough_for_a_prediction_and_one_gives_no_interval(rng):
    order = np.tile([0, 1], 60)
    experiment = played(Stimuli(("s0", "s1", "s2")), rng.poisson(np.array([[2, 9]])[:, order]), order)
    _, low, high = experiment.predict("u0", ids(3), interval=True)
    assert (
        (low[:2] < [2.2, 9.3]).all()
        and (high[:2] > [1.8, 8.7]).all()
        and (high - low)[:2].max() < 2.2 < 7 < (high - low)[2]
    )
    single = played(Stimuli(("s0", "s1")), [[3, 5]], [0, 0])
    assert single.predict("u0", "s0") == pytest.approx(4) and single.predict("u0", "s1", interval=True).high == np.inf
    with pytest.raises(InputError, match="Too few"):
        single.matches("u0", "s0", 1)


def test_matches_lie_as_far_as_they_say(rng):
    (x, means), order = half_explained(rng), blocks(rng, 90, 5)
    experiment, stated, true, inside = played(described(x), rng.poisson(means[:, order]), order), [], [], []
    for unit, roots in zip(experiment.units, expected_root(means), strict=True):
        for reference in range(0, 90, 9):
            apart = np.abs(roots - roots[reference])
            for match in experiment.matches(unit, f"s{reference}", 3):
                true.append(apart[int(match.stimulus[1:])] / np.sqrt((apart**2).sum() / 89))
                stated.append(match.distance)
                inside.append(match.low <= true[-1] <= match.high)
    assert np.sqrt(np.mean(np.square(true))) == pytest.approx(np.sqrt(np.mean(np.square(stated))), abs=0.06)
    assert np.mean(inside) > 0.9 and np.mean(true) < 0.5
    assert {match.stimulus for match in experiment.matches("u0", "s0", 2, ["s0", "s4", "s7"])} == {"s4", "s7"}


def test_a_drifting_gain_is_not_put_down_to_the_stimuli_played_late(rng):
    order = np.r_[blocks(rng, 20, 10), rng.permutation(np.tile(np.r_[:10, 20:30], 10))]
    gains = np.linspace(1.5, 0.5, len(order))
    experiment = played(Stimuli(tuple(ids(30))), rng.poisson(20 * gains, (4, len(order))), order, borrow=False)
    found = experiment.predict(experiment.units, ids(30))
    assert found[10:20].mean() / found[20:].mean() == pytest.approx(1, abs=0.15)
    assert np.corrcoef(experiment.metric("u0").posterior.gains, gains)[0, 1] > 0.9


def test_neither_noise_nor_adaptation_within_blocks_is_taken_for_drift(rng):
    order, trials = blocks(rng, 20, 12), np.arange(240)
    assert np.mean([np.ptp(slow_gains(order, trials, rng.poisson(5.0, 240) * 1.0)) > 0 for _ in range(60)]) < 0.05
    assert not np.ptp(slow_gains(np.sort(order), trials, rng.poisson(30 * 0.9 ** (trials % 12)) * 1.0))


@pytest.mark.parametrize("shared", ["own parts", "noise"])
def test_other_cells_help_where_they_share_own_parts_and_do_no_harm_where_they_share_noise(rng, shared):
    x, order = rng.normal(size=(100, 3)), blocks(rng, 100, 3)
    means = 3 * np.exp(0.4 * rng.normal(size=(1 if shared == "own parts" else 24, 100)) + np.zeros((24, 1)))
    counts = rng.poisson(means[:, order] * (rng.gamma(4, 0.25, len(order)) if shared == "noise" else 1))
    experiment = played(described(x), counts, order)
    borrowing, alone = (
        np.mean([(model.predict(unit, ids(100)) - cell) ** 2 for unit, cell in zip(model.units, means, strict=True)])
        for model in (experiment, experiment.rebuilt(borrow=False))
    )
    assert borrowing < (0.4 if shared == "own parts" else 1.1) * alone
    by_itself = played(described(x), counts[:1], order)
    assert_allclose(experiment.rebuilt(borrow=False).coordinates("u0"), by_itself.coordinates("u0"), atol=1e-9)


def laser_run(rng, levels, **settings):
    """The last of the `levels` halves the response, and comes first."""
    experiment = Experiment(Stimuli(tuple(ids(8))), window=(0, 0.5), **settings)
    for stimulus in blocks(rng, 8, 30):
        for gain, level in zip((0.5, 1), levels[::-1], strict=True):
            spikes = {"u": rng.uniform(0, 0.5, rng.poisson(gain * 4 * (stimulus + 1)))}
            experiment.add(Trial.of_spikes(f"s{stimulus}", spikes, conditions={"laser": level}))
    return experiment


@pytest.mark.parametrize(
    "levels", [("off", "on"), (0, 1), (False, True), ("Control", "blue"), (None, "on"), ("a", "b")]
)
def test_conditions_are_kept_apart_with_the_neutral_level_as_the_reference(rng, levels):
    experiment, true_hz = laser_run(rng, levels), 8 * np.arange(1, 9)
    assert_allclose(experiment.predict("u", ids(8)), true_hz, rtol=0.2)
    assert_allclose(experiment.predict("u", ids(8), conditions={"laser": levels[1]}), true_hz / 2, rtol=0.3)
    assert experiment.snapshot("u").repeats.tolist() == [30] * 8
    assert_allclose(experiment.rebuilt(pooled=["laser"]).predict("u", ids(8)), 0.75 * true_hz, rtol=0.2)


def test_what_predict_cannot_use_is_refused(rng):
    experiment = laser_run(rng, ("off", "on"))
    tones = played(Stimuli(tuple(ids(6)), parameters={"hz": 500.0 * 2 ** np.arange(6)}), [np.arange(6)], range(6))
    for ask, words in (
        (lambda: experiment.predict("u", ["s0"], conditions={"laser": "red"}), "off, on"),
        (lambda: experiment.predict("u", ["s0"], conditions={"drug": "on"}), "laser"),
        (lambda: experiment.rebuilt(pooled=["lazer"]), "lazer"),
        (lambda: experiment.predict("u", {"hz": [1]}), "no parameter"),
        (lambda: tones.predict("u0", {"hz": [-5]}), "cannot be -5"),
        (lambda: tones.predict("u0", {}), "every parameter"),
        (lambda: Experiment(tones.stimuli, ["u0"]).predict("u0", ["s0"]), "no such trials"),
    ):
        with pytest.raises(InputError, match=words):
            ask()


def test_points_between_the_listed_ones_get_their_true_rates(rng):
    hz, between, order = np.geomspace(500, 16000, 21), np.geomspace(600, 14000, 9), blocks(rng, 21, 20)

    def tuning(hz):
        return 1 + 12 * np.exp(-(np.log2(hz / 3000) ** 2))

    experiment = played(Stimuli(tuple(ids(21)), parameters={"hz": hz}), [rng.poisson(tuning(hz[order]))], order)
    mean, low, high = experiment.predict("u0", {"hz": between}, interval=True)
    assert_allclose(mean, tuning(between), atol=0.9)
    assert ((low < tuning(between)) & (tuning(between) < high)).sum() >= 8


@pytest.mark.parametrize("repeats", [1, 8])
def test_the_estimator_and_the_experiment_are_one_model(rng, repeats):
    x, order = rng.uniform(-1, 1, (60, 2)), np.tile(np.arange(40), repeats)
    counts = rng.poisson(np.exp(0.5 + x[order, 0]))
    stimuli = Stimuli(tuple(ids(60)), parameters={"x0": x[:, 0], "x1": x[:, 1]})
    learned = played(stimuli, [counts], order).predicted_distances("u0")
    alone = MahalanobisRegression().fit(x[:40], np.bincount(order, counts) / repeats, repeats=np.full(40, repeats))
    assert alone.predict(x).mean() == pytest.approx(learned.mean(), rel=0.04)
    assert np.corrcoef(alone.predict(x).ravel(), learned.ravel())[0, 1] > 0.99


@pytest.mark.parametrize("distance", ["chi2", "van-rossum"])
def test_a_saved_metric_places_stimuli_as_the_experiment_does(toy, tmp_path, distance):
    experiment = toy.experiment(np.tile(np.arange(50), 2), ["bump"], distance=distance)
    experiment.saved_metrics().write(tmp_path / "metrics.npz")
    saved, unplayed = SavedMetrics.read(tmp_path / "metrics.npz"), toy.stimuli.subset(range(50, 120))
    assert_allclose(saved.coordinates("bump", unplayed), experiment.coordinates("bump")[50:], atol=1e-5)
    assert_allclose(saved.responses("bump", unplayed), experiment.predict("bump", unplayed.ids), rtol=1e-5)
    (tmp_path / "other.npz").write_text("no arrays")
    with pytest.raises(InputError, match="cannot be read"):
        SavedMetrics.read(tmp_path / "other.npz")


def test_new_sounds_are_predicted_without_joining_the_pool(chirps, rng):
    pool, new = chirps.subset(range(60)), chirps.subset(range(60, 66))
    loudness = np.array([levels.mean() for levels in chirps.descriptors["spectrogram"]])
    experiment = Experiment(pool)
    for position in range(60):
        experiment.add(
            Trial.of_values(pool.ids[position], {"u": rng.poisson(20 * loudness[position] / loudness.mean())})
        )
    outside = experiment.predict("u", new, interval=True)
    experiment.add_stimuli(new)
    assert_allclose(outside, experiment.predict("u", new.ids, interval=True), rtol=1e-3)


def test_counts_past_a_byte_and_late_units_are_kept(rng):
    experiment = Experiment(Stimuli(("a", "b")), window=(0, 1), bin_width=0.5)
    for position in range(600):
        units = ["first", "late"][: 1 + (position > 300)]
        spikes = {unit: rng.uniform(0, 1, 900 if position == 550 else 3) for unit in units}
        experiment.add(Trial.of_spikes("ab"[position % 2], spikes))
    experiment.set_excluded([4, 400])
    for unit in experiment.units:
        quick, slow = experiment.data.binned(unit), experiment.data.responses(unit)
        assert all(np.array_equal(getattr(quick, name), getattr(slow, name)) for name in ("counts", "row", "trial"))


def test_an_outdated_model_is_freed_at_once(toy):
    experiment = toy.experiment(np.tile(np.arange(20), 2))
    gc.disable()
    try:
        experiment.model.alone.metrics([0])
        earlier = weakref.ref(experiment.metric("bump").posterior)
        experiment.coordinates("bump")
        experiment.add(toy.trial(0))
        assert experiment.model and earlier() is None
    finally:
        gc.enable()


def test_the_interval_of_a_match_that_cannot_be_told_from_the_reference_starts_at_zero(rng):
    order = blocks(rng, 4, 20)
    experiment = played(Stimuli(tuple(ids(4))), rng.poisson(np.array([[20, 20, 8, 2]])[:, order]), order)
    same, other = experiment.matches("u0", "s0", 2)
    assert same.low == 0 < 0.3 < other.low


@pytest.mark.parametrize("seed", range(4))
def test_a_stimulus_far_above_its_neighbours_in_a_parameter_keeps_its_measured_response(seed):
    rng, means = np.random.default_rng(seed), np.repeat([1, 16, 50, 100], [20, 12, 8, 1])
    stimuli, order = Stimuli(tuple(ids(41)), parameters={"pitch": rng.permutation(41) / 7}), blocks(rng, 41, 12)
    _, low, high = played(stimuli, [rng.poisson(means[order])], order).predict("u0", "s40", interval=True)
    assert 80 < low < 100 < high < 120


@pytest.mark.parametrize("described_by", ["features", "parameters"])
def test_intervals_hold_at_the_top_of_signed_amplitudes_whose_noise_grows(described_by):
    covered, ids = [], tuple(f"s{k}" for k in range(60))
    for seed in range(10):
        x = (rng := np.random.default_rng(seed)).uniform(-1, 1, (60, 2))
        stimuli = Stimuli(ids, parameters={"a": x[:, 0], "b": x[:, 1]})
        experiment = Experiment(Stimuli(ids).with_features("given", x) if described_by == "features" else stimuli)
        truth = 2 * np.exp(-((x - 0.3) ** 2).sum(1) / 0.25 + 0.2 * rng.normal(size=60))
        for k in np.concatenate([rng.permutation(60) for _ in range(4)]):
            experiment.add(Trial.of_values(ids[k], {"u": rng.normal(truth[k], np.hypot(0.15, 0.4 * truth[k]))}))
        mean, low, high = experiment.predict("u", ids, interval=True)
        covered += list(((low < truth) & (truth < high))[np.argsort(-mean)[:6]])
    assert np.mean(covered) > 0.78  # even noise would give about 0.63
