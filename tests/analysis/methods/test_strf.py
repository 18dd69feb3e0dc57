import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit

from isoresponse.analysis.features.design import Design
from isoresponse.analysis.methods.base import inner_folds
from isoresponse.analysis.methods.baselines import Blind
from isoresponse.analysis.methods.strf import PENALTY_GRID, ReceptiveField
from isoresponse.analysis.scores import chi_square


@pytest.mark.parametrize("features", [5, 60])
def test_the_field_is_scikit_learns_tuned_ridge(features, rng):
    x = rng.normal(size=(30, features)) * np.geomspace(3, 0.1, features)
    y = x[:, :2] + rng.normal(0, 2, (30, 2))
    folds = PredefinedSplit(inner_folds(np.arange(30), np.random.default_rng(0)))
    grid = {"alpha": np.array(PENALTY_GRID) * 30 * x.var(0).sum()}
    theirs = GridSearchCV(Ridge(), grid, cv=folds, scoring="neg_mean_squared_error").fit(x, y)
    assert_allclose(ReceptiveField().fit(x, y).predict_responses(2 * x), theirs.predict(2 * x), atol=1e-8)


def test_sounds_share_one_filter_across_bins(rng):
    lagged, truth = rng.normal(size=(20, 6, 12)), rng.normal(size=12)
    x, y = Design({"cepstrum": rng.normal(size=(20, 3))}, lagged.reshape(20, 6, 1, 4, 3)), 20 + lagged @ truth
    model = ReceptiveField().fit(x[:12], y[:12])
    assert_allclose(model.coef_[:, 0], truth, atol=0.01)
    assert_allclose(model.predict(x[12:]), chi_square(y[12:]), rtol=0.01)


def test_blind_answers_with_each_training_stimulus_mean_distance(tuned):
    x, y = tuned
    means = chi_square(y[:30]).sum(1) / 29
    assert_allclose(Blind().fit(x[:30], y[:30]).predict(x[30:], x[:30]), np.tile(means, (14, 1)))
