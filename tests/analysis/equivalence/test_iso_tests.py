from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from isoresponse.acquisition import InputError, Space, Stimuli, Trial, export, load
from isoresponse.acquisition.importing.joining import join
from isoresponse.acquisition.journal.writing import write_recording
from isoresponse.acquisition.space import Parameter
from isoresponse.analysis import Experiment
from isoresponse.analysis.equivalence.order import is_patterned
from isoresponse.analysis.equivalence.sequential import FIRST_LOOK, critical_z, look
from isoresponse.app.iso_wording import headline, sentence

MATCHES = ["x1y3", "x1y4", "x1y5"]


def test_the_critical_level_is_crossed_as_often_as_stated():
    walks = np.random.default_rng(0).standard_normal((40_000, 40)).cumsum(1) / np.sqrt(np.arange(1, 41))
    crossed = (walks[:, FIRST_LOOK - 1 :] > critical_z(40, 0.025)).any(1)
    assert crossed.mean() == pytest.approx(0.025, abs=0.003)


def test_matches_at_the_margin_are_seldom_confirmed_while_the_gain_falls():
    below, above = ((10**0.5 + side * (10**0.5 - 2**0.5) / 2) ** 2 for side in (-1, 1))
    means = np.linspace(1, 0.4, 30)[:, None, None] * np.array([10, below, above, 2, 2])[:, None] / 3
    counts = np.random.default_rng(0).poisson(means, (300, 30, 5, 3)).astype(float)
    highs = [look(counts[:, :rounds], ["counts"] * 3, 2, 0.5, 30).high for rounds in range(FIRST_LOOK, 31)]
    assert ((np.min(highs, 0) <= 0.5).mean(0) <= 0.05).all()
    assert np.median(look(counts, ["counts"] * 3, 2, 0.5, 30).distance[:, :2], 0) == pytest.approx([0.5, 0.5], abs=0.03)


@pytest.mark.parametrize("spikes", [True, False])
def test_true_matches_are_confirmed_in_about_the_trials_foretold(bench, spikes):
    rig = bench(spikes=spikes)
    test = rig.experiment.start_test("u1", "x1y0", matches=MATCHES)
    assert (test.outcome, test.trials) == ("running", 0)
    assert [rig.means[name] for name in test.controls] == [2, 2]
    assert np.mean(test.plan.physical[4:]) == pytest.approx(np.mean(test.plan.physical[1:4]), rel=0.2)
    assert 70 <= test.trials_needed <= 200
    assert rig.serve(test, 200) == "confirmed"
    assert test.outcomes == dict.fromkeys(MATCHES, "confirmed")
    played = [trial.stimulus for trial in rig.experiment.trials[108:]]
    rounds = [tuple(played[at : at + 6]) for at in range(0, len(played), 6)]
    assert all(set(order) == set(test.plan.stimuli) for order in rounds)
    assert len(set(rounds)) > len(rounds) / 2
    assert rig.experiment.suggest("iso").goal == "iso"


def test_a_proposed_reference_drives_the_cell_and_its_matches_differ_physically(bench):
    rig = bench()
    plan = rig.experiment.propose_test("u1")
    assert not rig.experiment.tests
    assert [rig.means[name] for name in plan.stimuli] == [10, 10, 10, 10, 2, 2]
    assert min(plan.physical[1:]) >= 0.5
    assert not plan.cautions


def test_each_match_has_its_own_outcome(bench):
    rig = bench()
    test = rig.experiment.start_test("u1", "x1y0", matches=MATCHES)
    rig.means["x1y4"] = 1
    assert rig.serve(test) == "refuted"
    assert test.outcomes["x1y4"] == "refuted"
    assert "refuted" not in (test.outcomes["x1y3"], test.outcomes["x1y5"])


def test_the_same_count_at_another_time_is_no_match(bench):
    rig = bench()
    test = rig.experiment.start_test("u1", "x1y0", matches=["x1y5"])
    rig.latest_s["x1y5"] = 0.03
    assert rig.serve(test) == "refuted"


@pytest.mark.parametrize("from_the_start", [True, False])
def test_a_silent_cell_confirms_nothing(bench, from_the_start):
    rig = bench(scale=float(not from_the_start))
    test = rig.experiment.start_test("u1", "x1y0", matches=MATCHES)
    rig.means |= dict.fromkeys(["x1y0", *MATCHES], 0)
    assert rig.serve(test) == "undecided"
    assert "silence" in test.result().why
    assert any("silence" in caution for caution in test.plan.cautions) == from_the_start


def test_a_cell_that_stops_telling_stimuli_apart_confirms_nothing(bench):
    rig = bench()
    test = rig.experiment.start_test("u1", "x1y0", matches=MATCHES)
    rig.means = dict.fromkeys(rig.means, 10)
    assert rig.serve(test) == "undecided"


def test_only_interleaved_new_recorded_trials_count(bench):
    rig = bench()
    test = rig.experiment.start_test("u1", "x1y0", matches=MATCHES)
    for name in test.plan.stimuli:
        for _ in range(20):
            rig.play(name)
    for name in test.plan.stimuli * 7:
        rig.experiment.add(Trial.of_spikes(name, {"u2": [0.01]}))
    for name in test.plan.stimuli:
        rig.play(name, conditions={"laser": "on"})
    assert test.trials == 0
    rig.serve(test, 12)
    assert test.trials == 12
    rig.experiment.set_excluded([len(rig.experiment.trials) - 1])
    assert test.trials == 6


def test_batches_pins_and_bans_are_respected(bench):
    experiment = bench().experiment
    test = experiment.start_test("u1", "x1y0", matches=MATCHES)
    batch = [made.stimulus for made in experiment.suggest_batch(18, "iso")]
    assert Counter(batch) == dict.fromkeys(test.plan.stimuli, 3)
    assert experiment.suggest("iso", pending=batch[:7]).stimulus == batch[7]
    assert experiment.suggest("iso", pinned=["x5y5"]).stimulus == "x5y5"
    assert "x1y3" not in [made.stimulus for made in experiment.suggest_batch(9, "iso", banned=["x1y3"])]
    assert experiment.suggest("iso").parameters == {"x": int(batch[0][1]), "y": int(batch[0][3])}


def test_tests_survive_files_exports_and_other_settings(bench, tmp_path):
    rig = bench()
    first = rig.experiment.start_test("u1", "x0y0")
    rig.serve(first, 9)
    second = rig.experiment.start_test("u1", "x1y0", matches=MATCHES)
    rig.serve(second, 40)
    assert (first.outcome, first.trials) == ("undecided", 6)
    write_recording(recording := rig.experiment.recording(), tmp_path / "day.isor")
    export(recording, tmp_path / "tables")
    copies = [Experiment.of(load(tmp_path / name)) for name in ("day.isor", "tables")]
    for copy in [*copies, rig.experiment.rebuilt(window=(0.02, 0.08))]:
        assert copy.tests.plans == (first.plan, second.plan)
        assert copy.tests[1].results == second.results
        assert copy.suggest("iso") == rig.experiment.suggest("iso")
    joined = Experiment.of(
        join([replace(recording, name="a"), replace(load(tmp_path / "day.isor"), name="b")], same_units=False)
    )
    assert [test.trials for test in joined.tests] == [6, 36, 6, 36]
    assert joined.tests[3].results[0].distance == second.results[0].distance


def test_offline_the_prediction_never_sees_the_held_back_repeats(bench):
    experiment = bench(repeats=45).experiment
    test = experiment.start_test("u1", "x1y0", held_back=True)
    assert test.outcome == "confirmed"
    assert min(test.plan.held_back) >= 15 * 36
    silenced = [trial.cropped(-0.05, 0) if at >= 15 * 36 else trial for at, trial in enumerate(experiment.trials)]
    silenced = [replace(trial, observed_s=(-0.05, 0.2)) for trial in silenced]
    other = Experiment.of(replace(experiment.recording(), trials=silenced, tests=()))
    other_test = other.start_test("u1", "x1y0", held_back=True)
    assert (other_test.plan, other_test.outcome) == (test.plan, "undecided")


def test_in_a_space_the_matches_are_new_points_on_the_contour():
    rng = np.random.default_rng(0)
    experiment = Experiment(Space([Parameter("x", 0, 1), Parameter("y", 0, 1)]), ["u1"])

    def rate(point):
        return 2 + 10 / (1 + np.exp(12 * (point["x"] - 0.5)))

    def play(goal):
        made = experiment.suggest(goal)
        experiment.add(Trial.of_values(made.stimulus, {"u1": rng.poisson(rate(made.parameters))}))

    for _ in range(80):
        play("map")
    known = len(experiment.stimuli)
    proposal = experiment.propose_test("u1", margin=0.05)
    assert list(proposal.points) == [f"new-{number + 1}" for number in range(len(proposal.points))] != []
    assert "new-" in " ".join(proposal.cautions) and "new point" not in " ".join(proposal.cautions)
    test = experiment.start_test("u1")
    assert known < len(experiment.stimuli) <= known + 6
    while test.outcome == "running":
        play("iso")
    assert test.outcome == "confirmed"


@pytest.mark.parametrize("offset", [0.0, -7.0])
def test_a_group_s_amplitudes_among_five_stimuli_without_features(offset):
    rng, experiment = np.random.default_rng(0), Experiment(Stimuli(tuple("abcde")))

    def play(name):
        means = np.array([4.0, 12.0, 8.0] if name == "e" else [10.0, 6.0, 8.0]) + offset
        experiment.add(Trial.of_values(name, dict(zip("uvw", rng.normal(means + rng.normal()), strict=True))))

    for name in "abcde" * 5:
        play(name)
    test = experiment.start_test(["u", "v", "w"], "a", ["b", "c", "d"])
    assert test.controls == ("e",)
    while test.outcome == "running":
        play(experiment.suggest("iso").stimulus)
    assert test.outcome == "confirmed"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"reference": "nothing"}, "Unknown stimulus"),
        ({"reference": "x1y0", "matches": ["x1y0"]}, "given twice"),
        ({"matches": []}, "at least one match"),
        ({"margin": 1.5}, "margin"),
        ({"most_trials": 5}, "limit"),
        ({"allowed": ["x0y0", "x0y1"]}, "needs 6 more"),
        ({"held_back": True}, "5 or more repeats"),
    ],
)
def test_what_cannot_be_tested_is_refused(bench, arguments, message):
    experiment = bench().experiment
    with pytest.raises(InputError, match=message):
        experiment.start_test("u1", **arguments)
    assert not experiment.tests


def test_an_outcome_from_a_fixed_order_is_withheld(bench):
    cell = bench(spikes=False)
    for fixed in (False, True):
        test = cell.experiment.start_test("u1", "x1y0", ["x1y5"], controls=["x5y0"])
        while test.outcome == "running":
            for name in test.plan.stimuli if fixed else [cell.experiment.suggest("iso").stimulus]:
                cell.play(name)
        result = test.result()
        assert result.outcome == result.results[0].outcome == ("undecided" if fixed else "confirmed")
        assert ("fixed order" in headline(result), "fixed order" in sentence(result, 2)) == (fixed, fixed)


@pytest.mark.parametrize(
    ("order", "least", "most"),
    [
        (lambda rng, number: rng.permutation(6), 0, 0.01),
        (lambda rng, number: np.arange(6) if rng.random() < 0.7 else rng.permutation(6), 0.95, 1),
        (lambda rng, number: np.roll(np.arange(6), rng.integers(6)), 1, 1),
        (lambda rng, number: np.arange(6)[:: (-1) ** number], 1, 1),
        (lambda rng, number: np.r_[0, 1 + rng.permutation(5)], 1, 1),
    ],
    ids=["random", "mostly fixed", "rotated", "there and back", "reference first"],
)
def test_an_order_with_a_pattern_is_told_from_a_random_one(order, least, most, rng):
    runs = [np.array([6 * number + order(rng, number).argsort() for number in range(16)]) for _ in range(200)]
    assert least <= np.mean([is_patterned(positions) for positions in runs]) <= most


def test_held_back_repeats_that_were_played_in_blocks_decide_nothing(rng):
    experiment = Experiment(Stimuli(tuple("abc")))
    for number, name in enumerate(np.repeat(list("abc"), 45).tolist()):
        trial = Trial.of_values(name, {"u": rng.poisson(2 if name == "c" else 30)})
        experiment.add(replace(trial, onset_s=float(number)))
    result = experiment.start_test("u", "a", ["b"], controls=["c"], held_back=True).result()
    assert result.results[0].high < 0.5
    assert result.outcome == "undecided" and "played together" in result.why


def test_matches_at_the_margin_are_seldom_refuted_with_one_spike_a_trial(rng):
    roots = np.array([1, 1 - (1 - 0.2**0.5) / 2, 1 + (1 - 0.2**0.5) / 2, 0.2**0.5, 0.2**0.5])
    counts = rng.poisson(roots[:, None] ** 2 / 3, (400, 20, 5, 3)).astype(float)
    lows = [look(counts[:, :rounds], ["counts"] * 3, 2, 0.5, 40).low for rounds in range(5, 21, 2)]
    assert np.mean(np.max(lows, (0, 2)) >= 0.5) < 0.03
