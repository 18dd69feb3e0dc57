import numpy as np
import pytest
from scipy import stats

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment
from isoresponse.analysis.tuning.groups import clustered_mean, clusters_of, differences, population_gain


@pytest.mark.parametrize("crossed", [False, True])
def test_cells_recorded_together_do_not_make_a_difference_out_of_nothing(rng, crossed):
    recording = np.repeat(np.arange(8), rng.integers(8, 40, 8))
    area = rng.integers(2, size=len(recording)) if crossed else recording % 2
    values = rng.normal(size=(400, 16))[:, 2 * recording + area] + rng.normal(size=(400, len(area)))
    found = differences(dict(enumerate(values)), np.array(["A1", "AAF"])[area].tolist(), recording)
    plain = stats.ttest_ind(values[:, area == 0], values[:, area == 1], axis=1).pvalue
    assert np.mean([difference.estimate.p_value < 0.05 for difference in found]) < 0.07 < 0.3 < np.mean(plain < 0.05)
    (real,) = differences({"rate": values[0] + 6 * area}, np.array(["A1", "AAF"])[area].tolist(), recording)
    assert real.q_value < 0.01 and real.estimate.low < 6 * (1 if real.groups[0] == "A1" else -1) < real.estimate.high


def test_one_recording_in_a_group_allows_no_test_and_lone_cells_give_student_s(rng):
    values = rng.normal(size=12)
    (found,) = differences({"rate": values}, list("aaaaaabbbbbb"), list("111111222333"))
    assert np.isnan(found.q_value) and found.estimate.value == pytest.approx(values[6:].mean() - values[:6].mean())
    assert clustered_mean(values, range(12)).p_value == pytest.approx(stats.ttest_1samp(values, 0).pvalue)


def test_clusters_follow_sites_and_shared_noise(rng):
    experiment = Experiment(Stimuli(("a", "b"), parameters={"size": np.arange(2.0)}))
    for size in np.tile([0, 1], 200):
        shared = rng.poisson(20)
        counts = [*rng.poisson(5 + 20 * size, 3), shared + rng.poisson(3), shared + rng.poisson(3)]
        experiment.add(Trial.of_values("ab"[size], dict(zip("vwxyz", counts, strict=True))))
    depths = dict(zip("vwxyz", ["110", "150", "400", "900", "2000"], strict=True))
    assert clusters_of(experiment.data, {"y_um": depths}).tolist() == [1, 1, 2, 3, 3]


def test_a_population_s_gain_allows_for_the_noise_that_it_shares(rng):
    experiment, units = (
        Experiment(Stimuli(tuple("abcd"), parameters={"size": np.arange(4.0)})),
        list(map(str, range(40))),
    )
    for size, on in zip(rng.integers(4, size=400), rng.random(400) < 0.5, strict=True):
        counts = rng.poisson((10 + 10 * size) * (0.7 if on else 1) * rng.gamma(10, 0.1), 40)
        values = dict(zip(units, counts, strict=True))
        experiment.add(Trial.of_values("abcd"[size], values, conditions={"laser": "on" if on else "off"}))
    data = experiment.data
    gain = population_gain(data, units, data.under({"laser": "on"}), data.under())
    assert gain.low < np.log(0.7) < gain.high
    assert gain.high - gain.low == pytest.approx(2 * 2.09 * np.sqrt(0.1 * 4 / 400), rel=0.4)
