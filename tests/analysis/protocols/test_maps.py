import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics import adjusted_rand_score

from isoresponse.analysis import Experiment
from isoresponse.analysis.methods import METHODS, make_method
from isoresponse.analysis.protocols.cell_map import cell_map, compare_groups
from isoresponse.analysis.protocols.views import method_snapshot, model_coordinates
from isoresponse.analysis.scores import pair_score


def test_cells_of_one_area_lie_together(simulate):
    experiment = Experiment.of(simulate(each=5))
    found = cell_map(experiment)
    table = found.table().set_index("unit")
    assert found.label == "area" and all(unit[0] == table.loc[unit, "nearest"][0] for unit in found.units[:10])
    assert cdist(found.coordinates[:5], found.coordinates[5:10]).min() > pdist(found.coordinates[:5]).max()
    assert found.similarity[0, 7] == pytest.approx(
        pair_score(*map(experiment.rebuilt(borrow=False).predicted_distances, ("a0", "b2"))), abs=1e-3
    )
    assert table.loc["silent", ["x", "similarity"]].isna().all() and "no metric" in found.notes[0]
    (areas,) = found.comparison.itertuples()
    assert min(areas.within_a, areas.within_b) > areas.between + 0.5 and areas.p_value < 0.02


def test_groups_that_do_not_differ_have_uniform_p_values(rng):
    groups = np.array(["a"] * 6 + ["b"] * 10)
    clusters, found = np.arange(16) // 2, []
    for _ in range(60):  # neighbours are alike, in either group
        similarity = np.corrcoef(2 * rng.normal(size=(8, 9))[clusters] + rng.normal(size=(16, 9)))
        found.append(compare_groups(similarity, groups, clusters, rng).iloc[0])
    assert 0.38 < np.mean([row["p_value"] for row in found]) < 0.62
    assert found[-1]["between"] == pytest.approx(similarity[:6, 6:].mean())
    assert found[-1]["within_b"] == pytest.approx(similarity[6:, 6:][np.triu_indices(10, 1)].mean())


@pytest.mark.parametrize("method", METHODS)
def test_any_method_feeds_the_embedding_and_the_partitions(simulate, method):
    experiment = Experiment.of(simulate())
    snapshot = method_snapshot(experiment, "a0", method, thesis_features=method == "euclidean")
    assert snapshot.units == ("a0",) and len(snapshot.coordinates) == len(snapshot.partitions["sets"].labels) == 26
    if method == "euclidean":
        assert pdist(snapshot.coordinates) == pytest.approx(pdist(experiment.design.raw), abs=1e-4)
    elif method != "blind":
        drive = experiment.stimuli.parameters["p"]
        assert abs(np.corrcoef(snapshot.embeddings["learned"].coordinates[:, 0], drive)[0, 1]) > 0.7
        assert adjusted_rand_score(snapshot.partitions["high-low"].labels, drive > 0.1) > 0.2


def test_many_stimuli_are_placed_through_landmarks(rng):
    x = rng.normal(size=(1200, 3))
    places = model_coordinates(make_method("euclidean").fit(x[:5], x[:5]), x)
    np.testing.assert_allclose(pdist(places), pdist(x), atol=1e-8)
