import numpy as np
import pytest
from sklearn.svm import LinearSVC

from isoresponse.plugins.audio.svm import fit_svms


@pytest.mark.parametrize(("examples", "features", "cost"), [(200, 5, 1.0), (40, 120, 0.02)])
def test_every_machine_is_liblinears(rng, examples, features, cost):
    x = rng.normal(size=(examples, features))
    positive = rng.normal(size=(3, features)) @ x.T + rng.normal(size=(3, examples)) > 0.5
    weights = rng.uniform(0.2, 2, positive.shape)
    for found, labels, sample_weights in zip(fit_svms(x, positive, cost * weights), positive, weights, strict=True):
        peer = LinearSVC(C=cost, dual=False, tol=1e-10).fit(x, labels, sample_weight=sample_weights)
        np.testing.assert_allclose(found, np.append(peer.coef_, peer.intercept_), atol=3e-3)
