import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score

from isoresponse.analysis.methods.boosting import DistBoost, KernelBoost
from isoresponse.analysis.methods.constraints import Constraints, complete_linkage
from isoresponse.analysis.methods.mixtures import Mixture


def test_complete_linkage_matches_scikit_learn_and_never_parts_equals(rng):
    points = rng.normal(size=(50, 3))
    theirs = AgglomerativeClustering(8, linkage="complete").fit_predict(points)
    assert adjusted_rand_score(complete_linkage(cdist(points, points)), theirs) == 1
    twins = np.arange(20.0)[:, None] % 3
    assert adjusted_rand_score(complete_linkage(cdist(twins, twins)), twins[:, 0]) == 1


def test_constraints_are_positive_in_eight_clusters_and_negative_among_the_four_furthest(rng):
    centres = np.array([[9, 9], [-9, 9], [9, -9], [-9, -9], [1, 1], [-1, 1], [1, -1], [-1, -1]])
    cluster = np.arange(40) % 8
    responses = centres[cluster] + rng.normal(0, 0.05, (40, 2))
    constraints = Constraints.of(cdist(responses, responses))
    a, b = np.triu_indices(40, 1)
    expected = np.where(cluster[a] == cluster[b], 1, -1 * ((cluster[a] < 4) & (cluster[b] < 4)))
    assert (constraints.signs(a, b) == expected).all()
    assert (constraints.signs(*constraints.negatives(30, rng)) == [-1] * 30).all()


def test_label_dissolve_keeps_what_mutual_neighbours_connect(rng):
    x, labels = rng.normal(size=(60, 2)), rng.integers(3, size=60)
    found = Constraints(labels, np.ones(3, bool)).chunklets(x, np.array([100, 3, 1]))
    same = labels[:, None] == labels
    rank = np.where(same, cdist(x, x), np.inf).argsort(1).argsort(1)
    for sets, reach in zip(found, (100, 3, 1), strict=True):
        count, expected = connected_components(same & (np.maximum(rank, rank.T) <= reach))
        assert adjusted_rand_score(sets, expected) == 1 and set(sets) == set(range(count))


def test_a_mixture_of_known_classes_has_their_weighted_moments(rng):
    labels, weight = np.arange(90) % 3, rng.uniform(0.5, 1.5, 90)
    x, weight = rng.normal(size=(90, 4)) + labels[:, None], weight / weight.mean()
    mixture = Mixture.fitted(x, weight, labels, labels, rng.random(3), 1e-9)
    densities = np.empty((90, 3))
    for label in range(3):
        members, mass = x[labels == label], weight[labels == label]
        covariance = np.cov(members.T, aweights=mass, bias=True) + 0.01 / 4 * np.eye(4)
        densities[:, label] = mass.sum() * multivariate_normal(np.average(members, 0, mass), covariance).pdf(x)
    order = [mixture.memberships(x[labels == label]).sum(0).argmax() for label in range(3)]
    assert_allclose(mixture.memberships(x)[:, order], densities / densities.sum(1, keepdims=True), atol=1e-7)


def test_negative_constraints_part_what_the_features_would_join(rng):
    """Two tight groups lie side by side far from a third, and there are only two components."""
    x = np.repeat([[0.0, 0], [0.3, 0], [0, 3]], 10, 0) + rng.normal(0, 0.02, (30, 2))
    chunklet, draws = np.arange(30) // 10, np.array([0.1, 0.9])
    for side, parted in ((np.full(30, -1), False), (np.repeat([0, 1, -1], 10), True)):
        best = Mixture.fitted(x, np.ones(30), chunklet, side, draws, 1.0).memberships(x).argmax(1)
        assert (best[0] != best[10]) == parted


def test_label_dissolve_lets_kernel_boost_learn_classes_that_are_not_convex(rng):
    place = rng.integers(8, size=200)
    x = np.column_stack([place, 0 * place]) + rng.normal(0, 0.08, (200, 2))
    y, same = (place % 2.0)[:, None], (place[150:, None] == place[150:])
    opposed = place[150:, None] % 2 != place[150:] % 2

    def contrast(dissolve):
        found = KernelBoost(components=8, dissolve=dissolve).fit(x[:150], y[:150]).predict(x[150:])
        return found[opposed].mean() - found[same].mean()

    assert contrast(True) > contrast(False) + 0.3


@pytest.mark.parametrize("kind", [KernelBoost, DistBoost])
def test_the_distance_is_the_weighted_vote_of_the_mixtures(kind, tuned):
    x, y = tuned
    model = kind().fit(x[:30], y[:30])
    votes, weak = np.array([vote for vote, _ in model.ensemble_]), []
    for _, mixture in model.ensemble_:
        p = mixture.memberships(model.scaling_(x) @ model.axes_)
        sign = np.where(p.argmax(1)[:, None] == p.argmax(1), 1, -1)
        weak.append(
            cdist(p, p, "sqeuclidean") if kind is KernelBoost else (1 - sign * np.outer(p.max(1), p.max(1))) / 2
        )
    assert len(votes) > 3 and (votes > 0).all()
    assert_allclose(model.predict(x, x), np.average(weak, 0, votes), atol=1e-9)
