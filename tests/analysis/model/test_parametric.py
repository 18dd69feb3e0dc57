"""The Gaussian process over parameters, against brute force and simulated cells with known tuning."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import nbinom, norm

from isoresponse.acquisition import Parameter
from isoresponse.analysis.features.storage import from_arrays, to_arrays
from isoresponse.analysis.model.parametric import STORED, Noise, PointSums, fit_tuning, forecasts, priors
from isoresponse.analysis.model.parametric.kernel import Encoder, Kernel, matern
from isoresponse.analysis.model.parametric.likelihood import Link, Normal, Observed, Tilted

LINES = [Parameter(name, 0, 1) for name in "abcd"]
MIXED = [*LINES[:2], Parameter("angle", 0, 360, "circular"), Parameter("ear", levels=("left", "right", "both"))]


def bump(offset, width):
    return np.exp(-0.5 * (offset / width) ** 2)


def mixed_cell(x):
    return 1 + 12 * bump(x[:, 0] - 0.4, 0.2) * np.exp(np.cos(2 * np.pi * x[:, 2]) - 1) * np.where(
        x[:, 3] < 1 / 3, 0.4, 1
    )


def counts_of(rates, repeats, rng):
    return rng.poisson(rates[:, None] * rng.gamma(11, 1 / 11, (len(rates), repeats))).astype(float)


def sums_of(points, trials):
    return PointSums(points, trials.sum(1), (trials**2).sum(1), np.full(len(points), trials.shape[1]))


def explained(found, truth):
    return 1 - np.mean((found - truth) ** 2) / truth.var()


@pytest.fixture(scope="module")
def fitted():
    rng = np.random.default_rng(0)
    points = rng.random((150, 4))
    sums = sums_of(points, counts_of(mixed_cell(points), 4, rng))
    return sums, fit_tuning(MIXED, sums)


def test_the_kernels_gradient_is_the_numerical_one():
    rng = np.random.default_rng(0)
    encoder = Encoder(tuple(MIXED))
    points, weights = encoder(rng.random((20, 4))), np.cov(rng.normal(size=(20, 30)))

    def kernel_of(values):
        return Kernel(encoder, np.exp(values[:4]), values[4:6, None], np.exp(values[6:]), 1.7)

    def objective(values):
        scaled = kernel_of(values).scaled(points)
        return 0.5 * np.vdot(weights, kernel_of(values).between(scaled, scaled))

    values = rng.normal(size=10)
    scaled = kernel_of(values).scaled(points)
    found = kernel_of(values).gradient(points, scaled, weights, matern(scaled.places, scaled.places)[1])
    numerical = [(objective(values + step) - objective(values - step)) / 2e-5 for step in 1e-5 * np.eye(10)]
    assert_allclose(np.concatenate(found), numerical, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("count", [0, 3, 14])
def test_one_trial_moves_the_latent_value_as_bayes_rule_does(count):
    link, prior, grid = Link(1.0, 6.0), Normal(np.array([-0.5]), np.array([2.0])), np.linspace(-12, 12, 5000)
    density = norm.pdf(grid, -0.5, 2**0.5) * nbinom.pmf(count, 10, 10 / (10 + link(grid)))
    mean = np.average(grid, weights=density)
    sites = Tilted(Observed(*np.array([[count], [1], [1], [0.0]])), link, Noise(1, 0.1), prior, prior).sites()
    variance = 1 / (1 / 2 + sites.precision[0])
    assert variance * (-0.25 + sites.pull[0]) == pytest.approx(mean, abs=0.02)
    assert variance == pytest.approx(np.average((grid - mean) ** 2, weights=density), rel=0.05)


def test_circles_categories_and_an_ignored_parameter_are_learned(fitted):
    tuning, points = fitted[1], np.random.default_rng(1).random((1000, 4))
    assert explained(tuning.predict(points)[0], mixed_cell(points)) > 0.9
    at_0, at_360 = tuning.predict(np.array([[0.4, 0.5, 0, 0.5], [0.4, 0.5, 1, 0.5]]))[0]
    assert at_0 == pytest.approx(at_360, rel=1e-4)
    strengths, directions = tuning.axes()
    assert directions[-1][1] > 0.95 and strengths[-1] < 0.2 * strengths[0]
    assert tuning.noise.variance(np.array(10.0)) == pytest.approx(10 + 100 / 11, rel=0.25)
    assert tuning.evidence > 30


def test_an_oblique_axis_is_found():
    rng = np.random.default_rng(0)
    points, axis = rng.random((200, 4)), np.array([2, -1, 0, 2]) / 3
    tuning = fit_tuning(LINES, sums_of(points, counts_of(1 + 10 * bump((points - 0.5) @ axis, 0.15), 2, rng)))
    strengths, directions = tuning.axes()
    assert abs(directions[0] @ axis) > 0.99 and strengths[1] < 0.2 * strengths[0]


@pytest.mark.parametrize("kind", ["counts", "amplitudes", "signed"])
def test_intervals_hold_the_true_means_of_played_and_new_stimuli(kind):
    inside = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        points = rng.random((200, 4))
        truth = mixed_cell(points) * np.exp(0.08 * rng.normal(size=200))
        trials = counts_of(truth, 5, rng)
        if kind == "amplitudes":
            truth, trials = 0.013 * truth, 0.013 * trials
        elif kind == "signed":
            truth = 1e3 * (truth - 20)
            trials = truth[:, None] + rng.normal(0, 2e3, trials.shape)
        sums = replace(sums_of(points, trials), repeats=np.repeat([5, 0], 100))
        low, high = fit_tuning(MIXED, sums, kind).interval(points, np.arange(200))
        inside.append(((low < truth) & (truth < high)).reshape(2, 100).mean(1))
    assert_allclose(np.mean(inside, 0), 0.95, atol=0.05)


def test_a_dozen_trials_leave_room_for_a_sharp_peak_between_them():
    inside, on_peak, squares = [], [], []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        points = rng.random((412, 2))
        truth = 1 + 10 * bump(points[:, 0] - rng.uniform(0.2, 0.8), 0.06) / (1 + np.exp((0.4 - points[:, 1]) / 0.05))
        tuning = fit_tuning(LINES[:2], sums_of(points[:12], counts_of(truth[:12], 1, rng)))
        (mean, variance), (low, high) = tuning.predict(points), tuning.interval(points)
        inside.extend(holds := (low < truth) & (truth < high))
        on_peak.extend(holds[truth > 3.5])
        squares.extend((mean - truth) ** 2 / variance)
        fitted_mean, fitted_variance = tuning.as_fitted(points)
        assert_array_equal(mean, fitted_mean)
        assert (variance >= fitted_variance).all()
    assert np.mean(inside) > 0.92 and np.mean(on_peak) > 0.65 and np.mean(squares) ** 0.5 < 1.7


@pytest.mark.parametrize("offset", [-1, 5])
@pytest.mark.parametrize("seed", range(3))
def test_a_response_that_keeps_falling_is_given_no_false_baseline(offset, seed):
    rng = np.random.default_rng(seed)
    points = rng.random((200, 4))
    truth, played = offset + 2 * points[:, 1], (np.arange(200) < 70) & (points[:, 1] > 0.12)
    sums = replace(sums_of(points, truth[:, None] + rng.normal(0, 0.02, (200, 1))), repeats=1 * played)
    mean, variance = fit_tuning(LINES, sums, "signed" if offset < 0 else "amplitudes").predict(points)
    assert np.abs(mean - truth).max() < 0.2 and (np.abs(mean - truth) < 4 * variance**0.5).all()


def test_a_few_noisy_repeats_of_the_best_stimuli_do_not_hide_the_tuning():
    rng = np.random.default_rng(0)
    points = rng.random((200, 4))
    truth = 1 + 12 * bump(points[:, 0] - 0.5, 0.03)
    trials, repeats = counts_of(truth, 4, rng), np.where(truth > 10, 4, 1)
    trials[truth > 10] = truth[truth > 10, None] + [-6, -4, 4, 6]
    sums = replace(sums_of(points, trials * (np.arange(4) < repeats[:, None])), repeats=repeats)
    assert explained(fit_tuning(LINES, sums).predict(points)[0], truth) > 0.9


def test_a_stimulus_that_its_parameters_do_not_explain_keeps_its_own_response():
    rng = np.random.default_rng(0)
    points = np.repeat(rng.random((20, 4)), 3, 0)
    truth = rng.uniform(3, 12, 60)
    mean, _ = fit_tuning(LINES, sums_of(points, counts_of(truth, 200, rng))).predict(points, np.arange(60))
    assert explained(mean, truth) > 0.97


def test_draws_have_the_stated_moments_and_are_smooth(fitted):
    sums, tuning = fitted
    points = np.vstack([sums.points[:30], [0.4, 0.5, 0, 0.5], [0.41, 0.5, 0, 0.5]])
    rows = np.r_[np.arange(30), -1, -1]
    draws, (mean, variance) = tuning.draws(points, 8000, np.random.default_rng(0), rows), tuning.predict(points, rows)
    assert_allclose(draws.mean(0), mean, rtol=0.02)
    assert_allclose(draws.var(0), variance, rtol=0.15)
    assert np.corrcoef(draws[:, -2:].T)[0, 1] > 0.6


def test_held_out_predictions_are_those_without_the_row(fitted):
    sums, tuning = fitted
    rows = np.argsort(-sums.totals)[:5]
    without = [fit_tuning(MIXED, replace(sums, repeats=4 * (np.arange(150) != row)), like=tuning) for row in rows]
    found = [fit.predict(sums.points[[row]], np.array([row]))[0][0] for fit, row in zip(without, rows, strict=True)]
    assert_allclose(tuning.held_out()[0][rows], found, rtol=0.02)


def test_a_fit_depends_on_nothing_but_its_trials_and_a_slow_gain_is_divided_out(fitted):
    sums, tuning = fitted
    assert_array_equal(fit_tuning(MIXED, sums).predict(sums.points), tuning.predict(sums.points))
    rng = np.random.default_rng(2)
    gains = 0.4 + 1.2 * sums.points[:, 1]
    trials = counts_of(gains * mixed_cell(sums.points), 4, rng)
    drifting = PointSums(sums.points, trials.sum(1), (trials**2).sum(1) / gains, sums.repeats, 4 * gains)
    assert explained(fit_tuning(MIXED, drifting).predict(sums.points)[0], mixed_cell(sums.points)) > 0.9


def test_a_saved_fit_predicts_the_same(fitted):
    sums, tuning = fitted
    saved, rows = from_arrays(to_arrays(tuning, "tuning"), "tuning", STORED), np.arange(150)
    assert_array_equal(saved.interval(sums.points, rows), tuning.interval(sums.points, rows))


def test_anchors_stand_in_for_many_points(fitted, monkeypatch):
    sums, tuning = fitted
    exact = fit_tuning(MIXED, sums, like=tuning)
    monkeypatch.setattr(priors, "MOST_EXACT", 100)
    anchored = fit_tuning(MIXED, sums, like=tuning)
    assert len(anchored.anchors.places) == 100
    assert explained(anchored.held_out()[0], exact.held_out()[0]) > 0.998
    assert_allclose(anchored.predict(sums.points)[1].mean(), exact.predict(sums.points)[1].mean(), rtol=0.15)


@pytest.mark.parametrize("kind", ["counts", "amplitudes", "signed"])
@pytest.mark.parametrize("response", [0.0, 7.0, 1e5])
@pytest.mark.parametrize("count", [0, 1, 2, 30])
def test_no_trials_and_constant_responses_give_that_constant(kind, response, count):
    points = np.random.default_rng(0).random((30, 4))
    points[3, 1:] = np.nan
    sums = replace(sums_of(points, np.full((30, 2), response)), repeats=2 * (np.arange(30) < count))
    tuning = fit_tuning(MIXED, sums, kind)
    assert np.isfinite([*tuning.predict(points), *tuning.interval(points), *tuning.held_out()]).all()
    if count == 30:
        assert_allclose(tuning.predict(points)[0], response, rtol=0.03, atol=0.05)


def test_a_forecast_knows_nothing_of_its_own_trial_or_of_later_ones():
    rng, parameters = np.random.default_rng(0), [Parameter("a", 0, 1), Parameter("b", 0, 1, "circular")]
    points = rng.random((60, 2))
    responses = np.tile(np.sin(5 * points[:, 0]) + 0.3 * rng.normal(size=60), (2, 1))
    responses[1, 40:] = rng.normal(size=20)
    expected = forecasts(parameters, points, responses)
    np.testing.assert_allclose(expected[0, :41], expected[1, :41], atol=1e-9)
    assert np.corrcoef(expected[0, 20:], np.sin(5 * points[20:, 0]))[0, 1] > 0.9


def test_a_suppressed_cell_is_flat_where_it_rests_and_its_trough_is_covered():
    parameters, errors, covered = [Parameter("a", 0, 1), Parameter("b", 0, 1)], [], []

    def rate(points):
        return 10 - 9.5 * np.exp(-0.5 * ((points[:, 0] - 0.4) / 0.08) ** 2) * (points[:, 1] > 0.3)

    for rng in map(np.random.default_rng, range(4)):
        points, fresh = rng.random((2, 150, 2))
        counts, truth = rng.poisson(rate(points) * rng.gamma(11, 1 / 11, 150)).astype(float), rate(fresh)
        tuning = fit_tuning(parameters, PointSums(points, counts, counts**2, np.ones(150)))
        errors.append(tuning.predict(fresh)[0].max() / 10 - 1)
        low, high = tuning.interval(fresh)
        covered += ((low < truth) & (truth < high))[truth < 7].tolist()
    assert np.mean(errors) < 0.15 and np.mean(covered) > 0.88
