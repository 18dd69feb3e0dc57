from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from isoresponse.acquisition import Recording, Trial
from isoresponse.analysis import Experiment, assess, scores_table
from isoresponse.analysis.evaluation.verdicts import q_values
from isoresponse.analysis.scores import HeldOutPairs, chi_square, pair_score, row_score, u_centred, unit_ranks


def test_scores_match_scipy_and_blind_scores_nothing(rng):
    a, b = rng.integers(0, 6, (2, 4, 30))
    assert row_score(a, b) == pytest.approx(np.mean([stats.spearmanr(*pair)[0] for pair in zip(a, b, strict=True)]))
    assert not unit_ranks(np.ones(5)).any()
    measured, other = (chi_square(rng.random((12, 4))) for _ in range(2))
    assert pair_score(measured.mean(0) + measured.mean(0)[:, None], measured) == 0
    assert_allclose(u_centred(measured).sum(0), 0, atol=1e-8)
    upper = np.triu_indices(12, 1)
    expected = stats.spearmanr(u_centred(measured)[upper], u_centred(other)[upper])[0]
    assert pair_score(np.stack([measured, other]), np.stack([other, other])) == pytest.approx([expected, 1])
    p_values = rng.random(20) ** 3
    assert_allclose(q_values(p_values), stats.false_discovery_control(p_values))


def test_a_time_course_that_all_sounds_share_scores_nothing(rng):
    by_place = chi_square(np.tile(rng.random((3, 4)), (4, 1)))  # every sound evokes the same three responses
    assert_allclose(HeldOutPairs(np.repeat(np.arange(4), 3)).ranks(by_place), 0, atol=1e-6)


def test_tuned_and_untuned_cells_are_told_apart(toy):
    experiment = toy.experiment(np.tile(np.arange(120), 4))
    bump, _, flat = scores = assess(experiment)
    true = pair_score(chi_square(toy.rates["bump"]), experiment.measured_distances("bump"))
    assert bump.pair_low < bump.pair_score < bump.pair_high < bump.pair_low + 0.2
    assert bump.pair_score == pytest.approx(true, abs=0.05)
    assert bump.pair_ceiling == pytest.approx(true, abs=0.07)
    assert (bump.verdict, flat.verdict) == ("done", "too little data")
    assert bump.q_value < 0.01 < flat.p_value
    assert bump.row_score > bump.row_blind + 0.3
    assert bump.reliability > 0.5 > 0.15 > abs(flat.reliability)
    assert bump.stability > 0.8
    assert bump.curve.trials.tolist() == [120, 240, 480]
    assert bump.spontaneous_hz == pytest.approx(5, rel=0.2)
    assert bump.responsiveness > 10
    assert bump.latency_s == pytest.approx(0.018, abs=0.005)
    assert bump.spikes == sum((trial.between(0, 0.1).unit == 0).sum() for trial in experiment.trials)
    assert scores_table(scores).pair_score.tolist() == [cell.pair_score for cell in scores]
    assert assess(experiment, "bump")[0].pair_score == pytest.approx(bump.pair_score, abs=1e-5)


def test_held_out_responses_never_reach_the_model_even_through_other_cells(toy):
    by_stimulus = toy.rng.gamma(2, 1, (120, 1))  # all the cells share it, and no feature predicts it
    toy.rates["flat"] = by_stimulus * toy.rates["flat"]
    table = scores_table(assess(toy.experiment(np.tile(np.arange(120), 2), [f"flat#{k}" for k in range(12)])))
    assert table.reliability.min() > 0.2
    assert abs(table.pair_score.mean()) < 0.04
    assert (table.verdict == "selective, not predicted").sum() >= 10


def test_untuned_cells_reach_significance_no_more_than_by_chance(toy):
    values = toy.rng.poisson(2, (180, 200))
    trials = [
        Trial.of_values(f"s{i % 60}", dict(zip(map(str, range(200)), row, strict=True))) for i, row in enumerate(values)
    ]
    table = scores_table(assess(Experiment.of(Recording(toy.stimuli, (), trials))))
    assert abs(table.pair_score.mean()) < 0.02
    assert (table.p_value < 0.05).mean() <= 0.08
    assert table.verdict.isin(["no better than chance", "too little data"]).mean() >= 0.99


def test_what_cannot_be_measured_is_empty_with_its_reason(toy):
    trials = [replace(toy.trial(position), observed_s=(0, 0.1)) for position in range(12)]
    scores = assess(Experiment.of(Recording(toy.stimuli, (), trials), window=(0, 0.1)))[0]
    assert scores.verdict == "too little data"
    assert scores.spontaneous_hz is scores.reliability is scores.pair_ceiling is scores.pair_score is None
    assert "baseline" in scores.reasons["spontaneous_hz"]
    assert "repeats" in scores.reasons["reliability"]
    assert "16 played" in scores.reasons["pair_score"]


def test_guided_trials_are_checked_against_the_random_ones(toy):
    trials = [Trial.of_values(f"s{i}", {"u": 2 if i % 4 == 0 else 6}, random=i % 4 == 0) for i in range(20)]
    assert assess(Experiment.of(Recording(toy.stimuli, (), trials)))[0].guided_over_random == 3
