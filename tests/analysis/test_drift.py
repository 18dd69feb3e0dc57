import numpy as np
import pytest
from numpy.testing import assert_allclose

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment
from isoresponse.analysis.drift import TrialRates, find_flags, time_course, trial_rates

TRIALS, STIMULI = 600, 30
TUNING = np.geomspace(0.3, 12, STIMULI)


def simulated(rng, gain=1.0, baseline=1.0, stimulus=None, units=1, spontaneous=2.0, burst=1):
    """Poisson cells in a window of 0.1 s and a baseline of 0.2 s. Spikes come `burst` at a time."""
    stimulus = rng.integers(STIMULI, size=TRIALS) if stimulus is None else stimulus
    means = TUNING[stimulus] * gain, np.full(TRIALS, spontaneous) * baseline
    response, before = (burst * rng.poisson(mean[:, None] / burst, (TRIALS, units)) for mean in means)
    return TrialRates(0, tuple(f"u{unit}" for unit in range(units)), stimulus, response / 0.1, before / 0.2)


def step(factor, at=400):
    return np.where(np.arange(TRIALS) < at, 1.0, factor)


@pytest.mark.parametrize("burst", [1, 6])
def test_steady_cells_are_not_flagged_though_guidance_turns_to_their_best_stimuli(rng, burst):
    stimulus = np.r_[rng.integers(STIMULI, size=300), rng.integers(STIMULI - 4, STIMULI, size=300)]
    assert find_flags(simulated(rng, stimulus=stimulus, units=300, burst=burst)) == {}


def test_a_sparse_baseline_s_runs_of_zeros_are_no_drift(rng):
    assert find_flags(simulated(rng, units=300, spontaneous=0.05)) == {}


def test_a_quiet_cell_is_not_lost_because_only_its_worst_stimulus_is_played(rng):
    stimulus = np.r_[rng.integers(STIMULI, size=500), np.zeros(100, int)]
    rates = simulated(rng, np.where(stimulus == 0, 0.0, 1), stimulus=stimulus, spontaneous=0.0)
    assert [flag.kind for flag in find_flags(rates).values()] == []


@pytest.mark.parametrize(
    ("change", "said"), [({"gain": step(0.5)}, "Gain fell to"), ({"baseline": step(2.5)}, "Baseline rose 2.")]
)
def test_a_step_is_flagged_where_it_happened_and_excluding_it_lifts_the_flag(rng, change, said):
    rates = simulated(rng, **change)
    flag = find_flags(rates)["u0"]
    assert (flag.kind, flag.trial) == ("drift", pytest.approx(400, abs=25))
    assert flag.text.startswith(said)
    assert find_flags(rates, range(400, TRIALS)) == {}


def test_a_lost_unit_is_flagged_within_a_dozen_trials_and_differs_from_an_unrecorded_one(rng):
    rates = simulated(rng, step(0, 588), step(0, 588), units=3)
    rates.response[588:, 1] = rates.baseline_hz[588:, 1] = np.nan
    rates.response[:, 2] = rates.baseline_hz[:, 2] = 0
    flags = find_flags(rates)
    assert {unit: (flag.kind, flag.trial) for unit, flag in flags.items()} == {
        "u0": ("lost", 588),
        "u1": ("unrecorded", 588),
    }


def test_the_course_recovers_a_known_gain_whatever_was_played(rng):
    gain = np.linspace(1.5, 0.5, TRIALS)
    stimulus = np.clip(np.arange(TRIALS) // 30 + rng.integers(-10, 20, TRIALS), 0, STIMULI - 1)
    rates = simulated(rng, gain, stimulus=stimulus, units=50)
    course = time_course(rates, rates.units)
    ratio = course.gain / gain[course.trial.astype(int)]
    assert_allclose(ratio, ratio.mean(), rtol=0.1)
    assert_allclose(course.baseline_hz, 10, rtol=0.1)


def test_without_repeats_there_is_no_gain(rng):
    rates = TrialRates(0, ("u",), np.arange(50), rng.random((50, 1)), np.full((50, 1), np.nan))
    assert np.isnan(time_course(rates, ["u"]).gain).all()
    assert np.isnan(time_course(rates, ["u"], range(50)).gain).all()
    assert find_flags(rates) == {}


def test_rates_are_counted_in_parts_with_late_and_unrecorded_units():
    experiment = Experiment(Stimuli(("a", "b"), parameters={"x": np.arange(2.0)}), window=(0, 0.1))
    experiment.add(Trial.of_spikes("a", {"u": [-0.02, 0.01, 0.02, 0.3]}, observed_s=(-0.05, 0.5)))
    first = trial_rates(experiment)
    experiment.add(Trial.of_spikes("b", {"v": [0.05]}))
    rates = TrialRates.joined([first, trial_rates(experiment, 1, 5)])
    assert_allclose(rates.response, [[20, np.nan], [np.nan, 10]])
    assert_allclose(rates.baseline_hz, [[20, np.nan], [np.nan, np.nan]])
