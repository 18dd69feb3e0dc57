"""Experiments in a space, with simulated cells whose tuning is known."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

from isoresponse.acquisition import InputError, Parameter, Space, Trial
from isoresponse.analysis import GOALS, Budget, Experiment
from isoresponse.analysis.evaluation.assessment import assess
from isoresponse.analysis.guidance import planning
from isoresponse.analysis.guidance.history import Blend, History

TONES = Space([Parameter("hz", 500, 32000, "log"), Parameter("db", 0, 80)])
AWKWARD = Space(
    [
        *TONES.parameters[:1],
        Parameter("db", 0, 80, step=5),
        Parameter("phase", 0, 360, "circular"),
        Parameter("ear", levels=("left", "right")),
        Parameter("seconds", 0.1, 0.1),
    ],
    "hz > 3000 and db > 60",
)


def tone_cell(best_hz=4000, peak=12):
    def rate(values):
        tuning = np.exp(-0.5 * (np.log2(values["hz"] / best_hz) / 0.4) ** 2) / (1 + np.exp((40 - values["db"]) / 5))
        return 1 + peak * tuning

    return rate


def run(experiment, cells, trials, goal="map", seed=0, **options):
    """Play the suggestions, and return them. A blank gives each cell a mean of 1."""
    rng, made = np.random.default_rng(seed), []
    for _ in range(trials):
        made.append(suggestion := experiment.suggest(goal, **options))
        rates = [rate(suggestion.parameters) if suggestion.parameters else 1 for rate in cells.values()]
        experiment.add(Trial.of_values(suggestion.stimulus, dict(zip(cells, rng.poisson(rates), strict=True))))
    return made


def rates_of(cell, suggestions):
    return np.array([cell(made.parameters) for made in suggestions])


@pytest.mark.parametrize("goal", GOALS)
def test_suggestions_keep_to_the_space_and_to_the_shares(goal):
    experiment = Experiment(AWKWARD, blank_share=0.2)
    made = run(experiment, {"u": tone_cell()}, 80, goal, reference="p0001")
    points = [suggestion.parameters for suggestion in made if suggestion.stimulus != "blank"]
    assert [suggestion.parameters for suggestion in made if suggestion.stimulus == "blank"] == [None] * 16
    assert sum(suggestion.random for suggestion in made) == 8
    assert 7 <= sum("exact repeat" in suggestion.reason for suggestion in made) <= 8
    for point in points:
        assert 500 <= point["hz"] <= 32000 and point["db"] in range(0, 81, 5) and 0 <= point["phase"] < 360
        assert point["ear"] in ("left", "right") and point["seconds"] == 0.1
        assert not (point["hz"] > 3000 and point["db"] > 60)
    stimuli = experiment.stimuli
    for suggestion in filter(lambda suggestion: suggestion.parameters, made):
        row = stimuli.index(suggestion.stimulus)
        assert {name: column[row] for name, column in stimuli.parameters.items()} == suggestion.parameters
    assert len({str(point) for point in points}) == len(stimuli) - 1
    assert all(a.reason != b.reason for a, b in pairwise(made) if a.parameters)


def test_a_rebuilt_experiment_keeps_its_space_and_suggests_the_same():
    experiment = Experiment(AWKWARD, blank_share=0.1, seed=3)
    for trials in (3, 20, 24):
        run(experiment, {"u": tone_cell()}, trials)
        rebuilt = experiment.rebuilt()
        assert rebuilt.stimuli.space == AWKWARD
        assert rebuilt.suggest_batch(4, keep=False) == experiment.suggest_batch(4, keep=False)
    assert experiment.stimuli.with_extras(experiment.stimuli.extras()).space == AWKWARD


def test_asking_again_adds_nothing_and_a_batch_is_what_pending_trials_give():
    experiment = Experiment(TONES)
    run(experiment, {"u": tone_cell()}, 30)
    count, batch = len(experiment.stimuli), experiment.suggest_batch(12, keep=False)
    assert len(experiment.stimuli) == count
    assert experiment.suggest() == experiment.suggest() == batch[0] and len(experiment.stimuli) <= count + 1
    assert experiment.suggest_batch(12) == batch and len({made.stimulus for made in batch}) == 12
    assert experiment.suggest(pending=[made.stimulus for made in batch[:7]]) == batch[7]
    assert experiment.suggest(banned=[batch[0].stimulus]).stimulus != batch[0].stimulus
    assert experiment.suggest(pinned=["p0003"]).stimulus == experiment.suggest(allowed=["p0003"]).stimulus == "p0003"


def test_a_small_stepped_space_reuses_its_ids():
    experiment = Experiment(Space([Parameter("hz", 2000, 6000, step=2000), Parameter("db", 20, 60, step=40)]))
    made = run(experiment, {"u": tone_cell()}, 50)
    assert len(experiment.stimuli) == 6
    assert all(a.stimulus != b.stimulus for a, b in pairwise(made))


def test_points_of_ones_own_are_checked():
    experiment = Experiment(TONES)
    experiment.add_points({"mine": {"hz": 1000, "db": 30}})
    assert experiment.suggest(pinned=["mine"]).parameters == {"hz": 1000, "db": 30}
    for message, point in {"from 0 to 80": {"hz": 1000, "db": 90}, "a value for each": {"hz": 1000}}.items():
        with pytest.raises(InputError, match=message):
            experiment.add_points({"other": point})
    with pytest.raises(InputError, match="more than once"):
        experiment.add_points({"mine": {"hz": 1000, "db": 30}})
    with pytest.raises(InputError, match="excludes loud"):
        Experiment(Space(TONES.parameters, "db > 60")).add_points({"none": None, "loud": {"hz": 1000, "db": 70}})


def test_each_goal_plays_where_it_should():
    cell = tone_cell()

    def late_rates(goal, **options):
        return rates_of(
            cell, run(Experiment(TONES, random_share=0, repeat_share=0), {"u": cell}, 90, goal, **options)[50:]
        )

    assert np.mean(late_rates("map") > 2) > 0.5  # a seventh of the space gives that much
    assert np.median(late_rates("drive")) > 11
    assert np.median(late_rates("boundary", level=1e4)) > 8
    for level in (5, 10):
        assert np.mean(np.abs(late_rates("boundary", level=level) - level) < 2.5) > 0.4


@pytest.mark.parametrize("level", [20, 0.2])
def test_a_level_that_the_cell_cannot_reach_is_said_to_be_out_of_reach(level):
    made = run(Experiment(TONES, random_share=0, repeat_share=0), {"u": tone_cell()}, 70, "boundary", level=level)
    assert all(f"The level of {level} seems out of the cell's reach" in last.reason for last in made[-10:])
    assert re.match(r"p\d+: [\d.]+ k?Hz, \d+ dB\. ", made[-1].reason)


def test_a_contour_lies_half_way_up_what_the_rules_allow():
    space = Space([*TONES.parameters, Parameter("ear", levels=("left", "right"))], ["db > 40", "ear = right"])
    run(experiment := Experiment(space), {"u": lambda values: 1 + values["db"]}, 80)
    assert experiment.contour("u").level == pytest.approx(21, abs=3)
    with pytest.raises(InputError, match="exclude all"):
        experiment.contour("u", through={"ear": "right"})
    with pytest.raises(InputError, match="Give a number"):
        experiment.contour("u", np.nan)


def test_a_search_states_no_response_for_a_cell_that_has_given_none():
    made = run(Experiment(TONES, random_share=0, repeat_share=0), {"u": lambda _: 0}, 20, "drive")
    assert made[-1].reason.endswith("No tuning of u stands out yet, so this looks for a strong response.")


def test_guidance_does_not_take_an_early_stimulus_for_the_best_because_the_cell_has_faded():
    rows = np.r_[np.tile([0, 1, 2, 3], 30), np.tile([1, 2, 3, 4], 30)]
    totals = np.random.default_rng(0).poisson(np.where(rows == 4, 30, 20) * np.repeat([1, 0.4], 120))
    sums, _ = History(rows, totals[:, None], np.ones(240, bool)).sums(Blend((0,)), np.zeros((5, 1)))
    assert (sums.totals / sums.repeats).argmax() == 0 and (sums.totals / sums.exposure).argmax() == 4


def test_a_space_of_the_most_parameters_is_guided_and_predicted():
    space = Space([*TONES.parameters, *(Parameter(f"ignored{k}", 0, 1) for k in range(22))])
    run(experiment := Experiment(space), {"u": lambda values: values["db"] / 4}, 40)
    values = space.values(np.random.default_rng(0).random((100, 24)))
    assert np.corrcoef(experiment.predict("u", values), values["db"])[0, 1] > 0.8


@pytest.mark.parametrize("level", [0, -2.5])
def test_a_level_that_no_count_crosses_is_refused_but_signed_values_may_have_it(level):
    def after(trials, trial_of):
        experiment = Experiment(TONES, ["u"])
        for number in range(trials):
            experiment.add(trial_of(experiment.suggest("map").stimulus, number))
        return experiment.suggest("boundary", level=level)

    with pytest.raises(InputError, match="above 0"):
        after(1, lambda stimulus, _: Trial.of_spikes(stimulus, {"u": np.array([0.02])}))
    with pytest.raises(InputError, match="above 0"):
        after(20, lambda stimulus, number: Trial.of_values(stimulus, {"u": number % 4}))
    for trials in (0, 1, 20):
        assert after(trials, lambda stimulus, number: Trial.of_values(stimulus, {"u": 1 - number % 4})).parameters


def test_a_level_is_in_spikes_a_second():
    experiment, cell, rng = (
        Experiment(TONES, window=(0, 0.1), random_share=0, repeat_share=0),
        tone_cell(),
        np.random.default_rng(0),
    )
    made = []
    for _ in range(80):
        made.append(experiment.suggest("boundary", level=80))
        experiment.add(
            Trial.of_spikes(made[-1].stimulus, {"u": 0.1 * rng.random(rng.poisson(cell(made[-1].parameters)))})
        )
    assert np.median(rates_of(cell, made[40:])) == pytest.approx(8, abs=2)
    assert "spikes/s" in made[-1].reason and "border at 80" in made[-1].reason


def test_with_an_executor_no_suggestion_waits_for_a_fit(monkeypatch):
    release, fit = threading.Event(), planning.fit_tuning
    monkeypatch.setattr(planning, "fit_tuning", lambda *given, **more: release.wait(60) and fit(*given, **more))
    experiment = Experiment(TONES, random_share=0, repeat_share=0)
    with ThreadPoolExecutor(1) as experiment.guide.executor:
        made = run(experiment, {"u": tone_cell()}, 40, "drive")
        release.set()
        assert len({suggestion.stimulus for suggestion in made}) == 40 and "Fills a gap" in made[-1].reason
        for _ in range(2):
            experiment.guide.executor.submit(int).result()
            reason = experiment.suggest("drive").reason
    assert "best so far" in reason


def test_with_an_executor_each_cell_is_driven_although_the_rig_takes_turns_among_them():
    cells, rates = {"low": tone_cell(1500), "high": tone_cell(12000)}, []
    experiment = Experiment(TONES, random_share=0, repeat_share=0)
    run(experiment, cells, 60)
    with ThreadPoolExecutor(1) as experiment.guide.executor:
        for step, unit in enumerate([*cells] * 12):
            (made,) = run(experiment, cells, 1, "drive", step, units=unit)
            rates.append(cells[unit](made.parameters) if made.parameters else 1)
            experiment.guide.executor.submit(int).result()
    assert min(np.median(rates[2::2]), np.median(rates[3::2])) > 8


def test_the_verdict_keeps_up_with_the_map():
    experiment, cell = Experiment(TONES), tone_cell()
    run(experiment, {"u": cell}, 45)
    (early,) = assess(experiment, tuning=False)
    assert early.p_value < 1e-3 and early.verdict == "still improving"
    run(experiment, {"u": cell}, 75, seed=1)
    assert assess(experiment, tuning=False)[0].verdict == "done"
    values = TONES.values(np.random.default_rng(0).random((500, 2)))
    assert np.mean((experiment.predict("u", values) - cell(values)) ** 2) < 0.1 * cell(values).var()


def test_untuned_cells_that_drift_seldom_pass_on_trials_chosen_for_a_tuned_one():
    made, rng = run(guided := Experiment(TONES), {"u": tone_cell()}, 80, "drive"), np.random.default_rng(0)
    experiment, units = Experiment(guided.stimuli), [f"u{k}" for k in range(200)]
    for suggestion, gains in zip(made, np.exp(rng.normal(0, 0.15, (80, 200)).cumsum(0)), strict=True):
        experiment.add(Trial.of_values(suggestion.stimulus, dict(zip(units, rng.poisson(5 * gains), strict=True))))
    assert np.mean([cell.p_value < 0.05 for cell in assess(experiment, tuning=False)]) < 0.07


def test_the_few_repeats_of_a_short_run_rule_out_no_cell():
    """These cells are usefully tuned, and so quiet that most are not found yet."""
    made, rng = run(guided := Experiment(TONES), {"u": lambda _: 5}, 120), np.random.default_rng(0)
    experiment, units = Experiment(guided.stimuli), [f"u{k}" for k in range(200)]
    for suggestion in made:
        counts = rng.poisson(0.2 * tone_cell(peak=3)(suggestion.parameters), len(units))
        experiment.add(Trial.of_values(suggestion.stimulus, dict(zip(units, counts, strict=True))))
    assert not any(cell.verdict == "no better than chance" for cell in assess(experiment, tuning=False))


def test_a_budget_ends_a_run_at_its_first_limit():
    verdicts = {"a": "done", "b": "no better than chance", "c": "still improving"}
    assert Budget().spent(10**6, 1e6, verdicts, ["a"]) is None
    assert Budget(100, 2).spent(99, 119, verdicts, ["a"]) is None
    assert "100 trials" in Budget(100, 2).spent(100, 0, verdicts, ["a"])
    assert "2 minutes" in Budget(100, 2).spent(0, 120, verdicts, ["a"])
    assert "Done: 1" in Budget(when_done=True).spent(0, 0, verdicts, ["a", "b"])
    assert not any(Budget(when_done=True).spent(0, 0, verdicts, chosen) for chosen in ([], ["a", "c"], ["a", "new"]))
    with pytest.raises(InputError, match="positive"):
        Budget(minutes=float("nan"))


def test_map_does_not_shun_the_stimuli_that_suppress_a_cell():
    def cell(values):
        return 9 - 0.7 * (tone_cell()(values) - 1)

    experiment = Experiment(TONES, random_share=0, repeat_share=0)
    assert np.mean(rates_of(cell, run(experiment, {"u": cell}, 200)[100:]) < 6) > 0.15  # a twelfth of the space
    assert experiment.predict("u", {"hz": 4000, "db": 70})[0] < 2.5
