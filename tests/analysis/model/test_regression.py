import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax

from isoresponse.analysis.embedding import coordinates_of, embed, leading_eigenpairs
from isoresponse.analysis.model.feature_maps import FeatureMap
from isoresponse.analysis.model.priors import GAINS
from isoresponse.analysis.model.regression import Regression, precision


def by_brute_force(x, y, weights):
    """Generalised least squares with a flat prior on the intercept, averaged over the gains by their evidence."""
    logs, means, ones = [], [], np.ones(len(y))
    for gain in GAINS:
        inverse = np.linalg.inv(gain * x @ x.T + np.diag(1 / weights))
        level = ones @ inverse @ y / inverse.sum()
        misfit = (y - level) @ inverse @ (y - level)
        logs.append((np.linalg.slogdet(inverse)[1] - np.log(inverse.sum()) - (len(y) - 1) * np.log(misfit)) / 2)
        means.append(level + gain * x @ x.T @ inverse @ (y - level))
    return softmax(np.array(logs) + np.log([3] + [1] * (len(GAINS) - 1))) @ means


@pytest.mark.parametrize("features", [4, 50])
def test_the_fit_is_the_posterior_mean(rng, features):
    x, repeats = rng.normal(size=(30, features)) / features**0.5, rng.integers(1, 9, 30)
    y, maps = 3 + x @ rng.normal(size=features) + rng.normal(0, 0.5, 30), [FeatureMap("x", x)]
    fitted = Regression(maps, np.arange(30), repeats).fit(y[None, :, None]).predict(maps)
    assert_allclose(fitted[0, :, 0], by_brute_force(x, y, precision(repeats) / precision(repeats).mean()), atol=1e-6)


def test_a_tied_map_recovers_one_filter_for_all_bins(rng):
    x, true = rng.normal(size=(12, 10, 30)).astype(np.float32), rng.normal(size=30)
    y = x @ true + rng.normal(size=10) + rng.normal(0, 0.1, (12, 10))
    fit = Regression([FeatureMap("x", x, (np.eye(30, dtype=np.float32) / 30**0.5,))], np.arange(12), np.ones(12)).fit(
        y[None]
    )
    assert_allclose(fit.weights[0][0], true, atol=0.05)


def test_cells_fitted_together_get_what_each_would_alone(rng):
    maps = [FeatureMap(name, rng.normal(size=(40, 6))) for name in "ab"]
    y = np.stack([feature_map.values @ rng.normal(size=(6, 3)) for feature_map in maps]) + rng.normal(size=(2, 40, 3))
    regression = Regression(maps, np.arange(40), np.ones(40))
    together = regression.fit(y)
    for cell in range(2):
        assert_allclose(together.predict(maps)[cell], regression.fit(y[[cell]]).predict(maps)[0], atol=1e-9)
        assert list(together.of(np.array([cell])).weights) == [cell]


def test_classical_scaling_matches_scikit_learn_and_keeps_its_orientation(rng):
    from sklearn.decomposition import PCA

    points = rng.normal(size=(50, 5)) * [3, 2.9, 1, 0.5, 0.1]
    squared = cdist(points, points, "sqeuclidean")
    assert_allclose(cdist(*[coordinates_of(squared)] * 2, "sqeuclidean"), squared, atol=1e-9)
    first, reference = embed(points), PCA(2).fit(points)
    assert_allclose(np.abs(first.coordinates), np.abs(reference.transform(points)), atol=1e-9)
    assert_allclose(first.explained, reference.explained_variance_ratio_)
    turned = points @ np.linalg.qr(rng.normal(size=(5, 5)))[0] + rng.normal(0, 0.05, (50, 5))
    assert_allclose(embed(turned, first).coordinates, first.coordinates, atol=0.3)
    assert embed(np.outer(points[:, 0], [1, 2, 3])).coordinates.shape == (50, 1)
    assert embed(np.full((50, 3), 0.1)).coordinates.shape == (50, 0)


def test_a_few_eigenpairs_of_a_large_matrix(rng):
    factor = rng.normal(size=(400, 400)) / np.arange(1, 401)
    assert_allclose(leading_eigenpairs(factor @ factor.T, 10)[0], np.linalg.eigvalsh(factor @ factor.T)[:-11:-1], 1e-4)


def test_a_map_too_large_to_copy_gives_the_same_fit_in_pieces(rng, monkeypatch):
    tied = FeatureMap("tied", rng.normal(size=(90, 5, 12)), (np.eye(12) / 12**0.5,))
    maps, rows = [FeatureMap("plain", rng.normal(size=(90, 7)) / 7**0.5), tied], np.arange(5, 85)
    y = tied.values[rows] @ rng.normal(size=12) + 3 * maps[0].values[rows, :1] + rng.normal(size=(2, 80, 5))

    def results():
        fit = Regression(maps, rows, 1 + rows % 3).fit(y)
        loadings = fit.loadings(maps, rows[::2])
        return fit.predict(maps, rows[::-1]), fit.held_out, fit.evidence, loadings @ loadings.T

    whole = results()
    monkeypatch.setattr("isoresponse.analysis.model.regression._MOST_KEPT", 100)
    monkeypatch.setattr("isoresponse.analysis.model.regression._PIECE", 100)
    for in_pieces, expected in zip(results(), whole, strict=True):
        assert_allclose(in_pieces, expected, atol=1e-8)
