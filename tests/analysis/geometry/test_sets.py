import numpy as np
import pytest

from isoresponse.acquisition import Stimuli, Trial
from isoresponse.analysis import Experiment
from isoresponse.analysis.geometry.partitions import tight_sets
from isoresponse.app.charts.sets import checks_chart, checks_text


def snapshot(rng, means, repeats, **options):
    ids = tuple(f"s{k}" for k in range(len(means)))
    experiment = Experiment(Stimuli(ids, parameters={"pitch": rng.permutation(len(means)) / 7}), ["u"])
    for stimulus in np.concatenate([rng.permutation(len(means)) for _ in range(repeats)]):
        experiment.add(Trial.of_values(ids[stimulus], {"u": rng.poisson(means[stimulus])}))
    return experiment.snapshot("u", **options)


def test_the_number_of_sets_comes_from_the_data_and_strays_are_left_out(rng):
    truth = np.repeat([0, 1, 2, -1], [20, 12, 8, 1])
    sets = snapshot(rng, np.array([1, 16, 50, 100])[truth], 12).partitions["sets"]
    assert sets.labels.tolist() == truth.tolist()
    assert all(check.iso and check.within < 0.1 * check.between for check in sets.checks)
    assert [check.repeats for check in sets.checks] == pytest.approx([0.9, 0.71, 0.71], abs=0.12)
    assert sets.stability > 0.9
    assert checks_text(sets).startswith("Iso-response: Set 1 (") and checks_chart(sets).layers


def test_a_high_set_whose_members_differ_is_not_called_iso_response(rng):
    means = np.r_[np.ones(24), np.linspace(25, 120, 16)]
    split = snapshot(rng, means, 12).partitions["high-low"]
    assert [check.iso for check in split.checks] == [True, False]
    assert split.checks[1].within == pytest.approx(np.sqrt(2 * np.sqrt(means[split.labels == 1]).var(ddof=1)), rel=0.15)
    assert "Not shown to be: High" in checks_text(split)


@pytest.mark.parametrize("count", [0, 3])
def test_noise_makes_no_iso_response_sets(rng, count):
    for _ in range(5):
        sets = snapshot(rng, np.full(40, 6), 4, sets=count).partitions["sets"]
        assert not any(check and check.iso for check in sets.checks)


def test_rows_whose_places_are_unsure_join_no_set():
    places, scatter = np.repeat([0.0, 5.0], 10)[:, None], np.tile([0.01, 9.0], 10)
    assert tight_sets(places, scatter, places[:, 0], 1.0).tolist() == [0, -1] * 5 + [1, -1] * 5
    assert (tight_sets(places, np.full(20, np.inf), places[:, 0], 1.0) == -1).all()
