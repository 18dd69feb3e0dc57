"""What holds for every method, the online one included."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from isoresponse.acquisition import InputError
from isoresponse.analysis.estimator import DistanceModel
from isoresponse.analysis.features.design import Design
from isoresponse.analysis.methods import METHODS, make_method
from isoresponse.analysis.methods.base import Target, fit_cells, predict_cells
from isoresponse.analysis.scores import chi_square, pair_score


@pytest.fixture(params=METHODS)
def name(request):
    return request.param


def close(found, expected, share=1e-4):
    assert_allclose(found, expected, atol=share * np.abs(expected).max() + 1e-12)


def test_predictions_are_symmetric_and_do_not_depend_on_what_else_is_asked(name, tuned):
    x, y = tuned
    model = make_method(name)
    assert isinstance(model, DistanceModel) and model.fit(x[:20], y[:20]) is model
    whole = model.predict(x)
    assert whole.shape == (44, 44) and np.isfinite(whole).all() and np.ptp(whole) > 0
    close(whole, whole.T, 1e-9)
    close(whole.diagonal() + whole.max(), whole.max(), 1e-9)
    close(model.predict(x[30:], x[:25]), whole[30:, :25])
    close(model.predict(x[:25], Design.of(x[30:])), whole[:25, 30:])
    close(model.predict(x[40:41], x[:1]), whole[40:41, :1])


def test_settings_alone_decide_the_fit_and_it_survives_pickling(name, tuned):
    x, y = (array[:14] for array in tuned)
    model, before = make_method(name), (x.copy(), y.copy())
    settings = model.get_params()
    with pytest.raises(NotFittedError):
        model.predict(x)
    first = model.fit(x[::-1], y).fit(x, y).predict(x)
    assert model.get_params() == settings
    assert_array_equal(np.hstack([x, y]), np.hstack(before))
    close(clone(model).fit(x, y).predict(x), first, 1e-9)
    close(pickle.loads(pickle.dumps(model)).predict(x), first, 1e-9)


def test_cells_fitted_together_are_as_if_fitted_alone(name, tuned, rng):
    x, y = (array[:16] for array in tuned)
    responses, groups = [y, rng.poisson(3, y.shape).astype(float), 0 * y], np.arange(16) // 2
    together = predict_cells(fit_cells(make_method(name), x, [Target(cell) for cell in responses], groups), x)
    for found, cell in zip(together, responses, strict=True):
        close(found, make_method(name).fit(x, cell, groups=groups).predict(x), 2e-3)


def test_each_method_learns_what_the_cell_ignores(name, tuned):
    x, y = tuned
    score = pair_score(make_method(name).fit(x[:30], y[:30]).predict(x[30:]), chi_square(y[30:]))
    naive = pair_score(((x[30:, None] - x[30:]) ** 2).sum(2), chi_square(y[30:]))
    if name in ("blind", "euclidean"):
        assert score == pytest.approx(naive if name == "euclidean" else 0)
    else:
        assert score > naive + 0.05


@pytest.mark.parametrize("name", [name for name in METHODS if name not in ("strf", "euclidean", "blind")])
def test_the_given_distances_are_what_is_learned(name, tuned):
    x, y = tuned
    given = (x[:, 5, None] - x[:, 5]) ** 2
    predicted = make_method(name).fit(x[:30], y[:30], distances=given[:30, :30]).predict(x[30:])
    assert pair_score(predicted, given[30:, 30:]) > pair_score(predicted, chi_square(y[30:])) + 0.2


@pytest.mark.parametrize("case", ["silent", "signed", "two stimuli", "same features", "wide", "one group", "outlier"])
def test_awkward_data_gives_finite_distances(name, case, rng):
    x, y, groups = rng.normal(size=(10, 40 if case == "wide" else 3)), rng.poisson(2, (10, 1)).astype(float), None
    match case:
        case "silent":
            y *= 0
        case "signed":
            y -= 2.5
        case "two stimuli":
            x, y = x[:2], y[:2]
        case "same features":
            x[:] = 0.1
        case "one group":
            groups = np.zeros(10, int)
        case "outlier":
            x[0] *= 1e4
    asked = np.vstack([x, 100 * x[:1] + 1])
    assert np.isfinite(make_method(name).fit(x, y, groups=groups).predict(asked)).all()


def test_bad_input_is_refused(name, tuned):
    x, y = tuned
    for features, responses in ((x * np.nan, y), (x, y[:5]), (x, y * np.nan)):
        with pytest.raises(InputError):
            make_method(name).fit(features, responses)
