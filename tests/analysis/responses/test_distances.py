import subprocess
import sys

import neo
import numpy as np
import pytest
import quantities as pq
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist

from isoresponse.acquisition.errors import InputError
from isoresponse.analysis.responses.cell import CellResponses
from isoresponse.analysis.responses.distances import DISTANCES, raw_distances
from isoresponse.analysis.spike_metrics import van_rossum, victor_purpura


def cell(trains, row):
    counts = np.array([np.histogram(train, 10, (0, 0.1))[0] for train in trains], float)
    owner = np.repeat(np.arange(len(trains)), [len(train) for train in trains])
    return CellResponses(np.arange(max(row) + 1), np.array(row), counts, owner, np.concatenate(trains), 0.1)


def amplitudes(values, row):
    return CellResponses(np.arange(max(row) + 1), np.array(row), np.array(values, float).reshape(len(row), -1))


@pytest.fixture
def trains(rng):
    found = [np.sort(rng.uniform(0, 0.1, rng.poisson(4))) for _ in range(66)]
    return [*found, np.empty(0), np.empty(0), found[0].copy(), np.array([0.05, 0.05])]


@pytest.mark.parametrize("timescale_s", [0.0001, 0.01, 5.0])
def test_spike_metrics_match_elephant_with_empty_and_identical_trains(trains, timescale_s):
    from elephant.spike_train_dissimilarity import van_rossum_distance, victor_purpura_distance

    chosen = [0, 1, 2, 3, 30, 64, 65, 66, 67, 68, 69]
    theirs = [neo.SpikeTrain(trains[i], units="s", t_stop=0.1) for i in chosen]
    ours = victor_purpura(trains, timescale_s), van_rossum(trains, timescale_s)
    among = np.ix_(chosen, chosen)
    assert_allclose(ours[0][among], victor_purpura_distance(theirs, pq.Hz / timescale_s), atol=1e-9)
    assert_allclose(ours[1][among], van_rossum_distance(theirs, timescale_s * pq.s), atol=1e-6)
    assert all(found[0, 68] == found[66, 67] == 0 for found in ours)


def test_spike_metrics_take_quantities_in_any_order():
    assert victor_purpura([[30, 10] * pq.ms, [0.012, 0.03]], 10 * pq.ms)[0, 1] == pytest.approx(0.2)
    with pytest.raises(InputError, match="timescale"):
        van_rossum([[0.1]], 0)


@pytest.mark.parametrize(
    ("name", "metric", "power"), [("victor-purpura", victor_purpura, 1), ("van-rossum", van_rossum, 2)]
)
def test_repeats_are_averaged_without_the_spread_within_a_stimulus(trains, rng, name, metric, power):
    row = rng.permutation(np.arange(len(trains)) % 9)
    single = metric(trains, 0.01) ** power
    mean = np.array([[single[np.ix_(row == a, row == b)].mean() for b in range(9)] for a in range(9)])
    expected = mean - (np.diag(mean)[:, None] + np.diag(mean)) / 2
    assert_allclose(raw_distances(name, cell(trains, row)) ** power, expected, atol=1e-9)


def test_cohens_d_follows_from_students_t(rng):
    a, b = rng.normal(0, 1, 7), rng.normal(2, 3, 13)
    found = raw_distances("cohen", amplitudes([*a, *b], [0] * 7 + [1] * 13))
    assert found[0, 1] == pytest.approx(abs(stats.ttest_ind(a, b).statistic) * np.sqrt(1 / 7 + 1 / 13))


def test_cohens_d_borrows_the_cells_spread_where_a_pair_has_none():
    found = raw_distances("cohen", amplitudes([0, 0, 1, 1, 2, 8], [0, 0, 1, 1, 2, 2]))
    assert found[0, 1] == pytest.approx(1 / np.sqrt(18 / 3))


def test_distances_between_means(rng):
    values = rng.normal(size=(5, 4))
    signed = amplitudes(values, range(5))
    for name, theirs in (("euclidean", "euclidean"), ("correlation", "correlation"), ("chi2", "sqeuclidean")):
        assert_allclose(raw_distances(name, signed), cdist(values, values, theirs), atol=1e-12)
    two = cell([np.array([0.001, 0.002, 0.003]), np.array([0.004, 0.055])], [0, 1])
    assert raw_distances("rate", two)[0, 1] == pytest.approx(10)
    assert raw_distances("chi2", two)[0, 1] == pytest.approx((4 / 4 + 1) / 2)


@pytest.mark.parametrize("name", DISTANCES)
def test_every_distance_is_symmetric_finite_and_zero_for_a_silent_cell(trains, name):
    found = raw_distances(name, cell(trains, np.minimum(np.arange(70), 67)))
    assert np.isfinite(found).all() and found.min() == 0 and found.max() > 0
    assert (found == found.T).all() and not found.diagonal().any()
    assert not raw_distances(name, cell([np.empty(0)] * 4, [0, 1, 2, 2])).any()


@pytest.mark.parametrize("name", ["victor-purpura", "van-rossum", "correlation", "manhattan"])
def test_an_undefined_distance_names_one_that_works(name):
    with pytest.raises(InputError, match="euclidean"):
        raw_distances(name, amplitudes([1, 2], [0, 1]))


def test_importing_the_distances_is_light():
    code = (
        "import sys, isoresponse.analysis.responses.distances; "
        + "sys.exit(bool({'numba', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
