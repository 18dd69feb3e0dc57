import numpy as np
import pytest

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.acquisition.sites import Site
from isoresponse.analysis import Experiment
from isoresponse.analysis.drift import TrialRates, find_flags, trial_rates
from isoresponse.analysis.probe import depth_profile, find_shifts

HEIGHTS_UM = 20.0 * np.arange(96)
SITES = {f"{probe}/{at}": Site(probe, at, 0, y_um) for probe in "ab" for at, y_um in enumerate(HEIGHTS_UM)}


def shifts_of(seed, moved_um=0.0, gain=1.0):
    """Two probes' channels, each with 25 cells beside it. At trial 200 of 300, something happens to probe b."""
    rng = np.random.default_rng(seed)
    cells_um, cells_hz = rng.uniform(0, 1900, (2, 25, 1)), rng.uniform(10, 50, (2, 25, 1))

    def rates_hz(up_um):
        return 2 + (cells_hz * np.exp(-(((cells_um + up_um - HEIGHTS_UM) / 35) ** 2))).sum(1)

    before, after = rates_hz(0).ravel(), np.r_[rates_hz(0)[0], gain * rates_hz(moved_um)[1]]
    response, baseline = rng.poisson(0.2 * np.repeat([before, after], [200, 100], 0), (2, 300, 192)) / 0.2
    rates = TrialRates(0, tuple(SITES), rng.integers(10, size=300), response, baseline)
    return find_shifts(rates, find_flags(rates), SITES)


@pytest.mark.parametrize(("seed", "moved_um"), [(0, 40), (1, -25), (2, 100)])
def test_a_shift_is_one_event_with_its_probe_trial_and_size(seed, moved_um):
    (shift,) = shifts_of(seed, moved_um)
    assert (shift.probe, shift.trial, shift.moved_um) == (
        "b",
        pytest.approx(200, abs=8),
        pytest.approx(moved_um, abs=5),
    )


def test_a_steady_probe_has_no_event_and_a_change_of_state_is_not_called_a_movement():
    assert shifts_of(0) == []
    (shift,) = shifts_of(0, gain=0.4)
    assert (shift.moved_um, "may have shifted" in shift.text) == (None, True)


@pytest.mark.parametrize("labelled", [True, False])
def test_a_block_of_another_condition_is_not_drift_or_loss(labelled):
    rng, experiment = np.random.default_rng(0), Experiment(Stimuli(tuple("abc")), window=(0, 0.1))
    for number in range(200):
        drug = number >= 120
        rates_hz = {"halved": 20 if drug else 50, "silenced": 0 if drug else 50, "lost": 50 * (number < 170)}
        spikes = {unit: rng.uniform(-0.2, 0.2, rng.poisson(0.4 * hz)) for unit, hz in rates_hz.items()}
        conditions = {"drug": drug} if labelled else {}
        experiment.add(Trial.of_spikes("abc"[number % 3], spikes, observed_s=(-0.2, 0.2), conditions=conditions))
    rates = TrialRates.joined([trial_rates(experiment, 0, 150), trial_rates(experiment, 150)])
    assert set(find_flags(rates)) == ({"lost"} if labelled else {"halved", "silenced", "lost"})


def test_the_profile_has_each_depth_s_response_at_its_own_latency():
    experiment = Experiment(Stimuli(("a", "b")), window=(0, 0.1))
    for number in range(20):
        spikes = {"deep": [0.012], "twin": [], "top": [0.052, 0.053], "other": [0.1]}
        experiment.add(Trial.of_spikes("ab"[number % 2], spikes, observed_s=(-0.1, 0.2)))
    profile, expected = depth_profile(experiment, {"deep": 100, "twin": 100, "top": 140}), np.zeros((2, 60))
    expected[0, 22], expected[1, 30] = 0.5 / 0.005, 2 / 0.005
    assert profile.rates_hz == pytest.approx(expected)
    assert profile.depths == (80, 160)
