import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.metrics.pairwise import linear_kernel, polynomial_kernel, rbf_kernel

from isoresponse.acquisition import InputError
from isoresponse.analysis.methods import make_method
from isoresponse.analysis.methods.base import Target, fit_cells, predict_cells
from isoresponse.analysis.methods.pairs import Pairs
from isoresponse.analysis.methods.pairwise import PairwiseRelations
from isoresponse.analysis.methods.solver import held_out_fits, solve
from isoresponse.analysis.methods.svr import DistanceRegression
from isoresponse.analysis.scores import chi_square

KERNELS = {
    "linear": linear_kernel,
    "poly": lambda a, b: polynomial_kernel(a, b, degree=2, gamma=0.5, coef0=1),
    "rbf": lambda a, b: rbf_kernel(a, b, gamma=0.5),
}


def quadratic_programme(gram, d, c, epsilon):
    """Equation 3.20 in ν and ν̂, by a general solver: the best value and ν − ν̂."""
    signed, linear = np.block([[gram, -gram], [-gram, gram]]), np.concatenate([d, -d]) - epsilon
    found = minimize(
        lambda v: (v @ signed @ v / 2 - linear @ v, signed @ v - linear),
        np.zeros(2 * len(d)),
        jac=True,
        bounds=[(0, c)] * (2 * len(d)),
        method="L-BFGS-B",
        options={"ftol": 1e-15, "gtol": 1e-10, "maxiter": 20_000, "maxfun": 50_000},
    )
    return -found.fun, found.x[: len(d)] - found.x[len(d) :]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("c", "epsilon"), [(0.03, 0.3), (3.0, 0.0)])
def test_the_objective_matches_an_independent_solver(kernel, c, epsilon, rng):
    z, d = rng.normal(size=(40, 4)) / 2, rng.exponential(size=40)
    gram = KERNELS[kernel](z, z) ** 2
    best, _ = quadratic_programme(gram, d, c, epsilon)
    for tolerance in (1e-3, 1e-7):
        (beta,), (gap,) = solve(gram, d[None], c, np.array([epsilon]), tolerance)
        primal = beta @ gram @ beta / 2 + c * (np.abs(gram @ beta - d) - epsilon).clip(0).sum()
        assert gap <= tolerance and primal == pytest.approx(best, rel=tolerance + 1e-6)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("kind", [DistanceRegression, PairwiseRelations])
def test_predictions_are_the_thesis_equations_trained_on_both_orders(kind, kernel, tuned):
    """Listing every pair twice doubles the loss, so C is halved."""
    x, y = tuned
    model = kind(kernel, c=0.4, epsilon=0.1, gamma=0.5, tolerance=1e-9).fit(x[:7], y[:7])
    x, k, d = model.scaling_(x[:12]), KERNELS[kernel], chi_square(y[:7])
    i, j = np.triu_indices(7, 1 if kind is DistanceRegression else 0)
    i, j = np.concatenate([i, j]), np.concatenate([j, i])
    a, b = np.divmod(np.arange(144), 12)
    if kind is DistanceRegression:
        target, gram, towards = d[i, j], k(x[i] - x[j], x[i] - x[j]) ** 2, k(x[a] - x[b], x[i] - x[j]) ** 2
    else:
        target = (-(np.eye(7) - 1 / 7) @ d @ (np.eye(7) - 1 / 7) / 2)[i, j]
        gram, towards = k(x[i], x[i]) * k(x[j], x[j]), k(x[a], x[i]) * k(x[b], x[j])
    scale = np.sqrt((target**2).mean())
    expected = (towards @ quadratic_programme(gram, target / scale, 0.2, 0.1)[1] * scale).reshape(12, 12)
    if kind is PairwiseRelations:
        assert_allclose(model.similarity(tuned[0][:12]), expected, atol=1e-3 * scale)
        expected = expected.diagonal()[:, None] + expected.diagonal() - 2 * expected
    assert_allclose(model.predict(tuned[0][:12]), expected * (1 - np.eye(12)), atol=2e-3 * scale)


def test_the_linear_kernel_recovers_a_and_projects_it(rng):
    x, turn = rng.normal(5, 3, size=(20, 3)), np.linalg.qr(rng.normal(size=(3, 3)))[0]
    truth, z = turn * [2.0, 0.5, -0.3] @ turn.T, x[:, None] - x
    distances = np.einsum("abi,ij,abj->ab", z, truth, z)
    model = DistanceRegression("linear", c=30, epsilon=0, tolerance=1e-6).fit(x, x[:, :1], distances=distances)
    assert_allclose(model.matrix_, truth, atol=1e-3)
    assert_allclose(model.psd_matrix_, turn * [2.0, 0.5, 0] @ turn.T, atol=1e-3)
    assert not hasattr(DistanceRegression("rbf").fit(x[:5], x[:5]), "matrix_")


def test_tuning_passes_over_settings_that_cannot_fit(tuned):
    model = DistanceRegression("rbf", c=(1e-5, 1.0), epsilon=(50.0, 0.05), gamma=(300.0, 0.2)).fit(
        *(a[:22] for a in tuned)
    )
    assert (model.c_, model.epsilon_, model.gamma_) == (1.0, 0.05, 0.2)


@pytest.mark.parametrize("selves", [False, True])
def test_pairs_are_all_there_or_a_sample_and_inner_folds_keep_sounds_whole(selves):
    groups = np.arange(30) // 3
    every, some = Pairs.sample(groups, 1000, 0, selves), Pairs.sample(groups, 50, 0, selves)
    expected = set(zip(*np.triu_indices(30, 0 if selves else 1), strict=True))
    assert set(zip(every.first, every.second, strict=True)) == expected and every.available == len(every)
    assert len(set(zip(some.first, some.second, strict=True)) & expected) == 50
    splits = list(every.splits())
    assert len(splits) == 5
    for fold, known, _ in splits:
        assert not set(groups[every.fold == fold]) & set(groups[[every.first[known], every.second[known]]].ravel())


def test_hundreds_of_stimuli_are_subsampled_in_little_memory(rng):
    x = rng.normal(size=(600, 5))
    distances = (x[:, 0, None] - x[:, 0]) ** 2
    tracemalloc.start()
    model = DistanceRegression("linear", c=1, epsilon=0.1).fit(x, x[:, :1], distances=distances)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(model.pairs_), model.pairs_.available) == (1000, 179_700) and peak < 1e8
    assert model.matrix_[0, 0] == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("settings", [{"c": 0}, {"epsilon": -1}, {"gamma": ()}, {"most_pairs": 10**6}])
def test_bad_settings_are_refused(settings, tuned):
    with pytest.raises(InputError):
        make_method("svr-rbf", **settings).fit(*tuned)


@pytest.mark.parametrize("kernel", KERNELS)
def test_few_targets_descend_to_the_fits_that_an_independent_solver_finds(kernel, rng):
    z, d = rng.normal(size=(50, 4)) / 2, rng.exponential(size=(2, 50))
    gram, known, held, cs = KERNELS[kernel](z, z) ** 2, np.arange(40), np.arange(40, 50), (0.3, 0.03)
    found = held_out_fits(gram, d, known, held, cs, np.array([0.3, 0.05]), 1e-6)
    for c, fits in zip(cs, found, strict=True):
        for target, epsilon, fit in zip(d, (0.3, 0.05), fits, strict=True):
            _, beta = quadratic_programme(gram[:40, :40], target[:40], c, epsilon)
            assert_allclose(fit, beta @ gram[:40, 40:], atol=0.01)


@pytest.mark.parametrize("kernel", ["poly", "rbf"])
def test_many_cells_get_the_predictions_that_each_gets_alone_even_of_an_outlier(kernel, tuned):
    x, y = tuned
    model, asked = DistanceRegression(kernel, 0.4, 0.1, 0.5, tolerance=1e-8), np.vstack([x[10:15], 300 * x[:1]])
    cells = fit_cells(model, x[:10], [Target(y[:10] * (1 + cell)) for cell in range(8)])
    for stimuli in (asked[:-1], asked):
        assert_allclose(predict_cells(cells, stimuli)[3], cells[3].predict(stimuli), rtol=1e-6, atol=1e-9)
