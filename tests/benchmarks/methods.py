"""Time the nested SVR protocol against scikit-learn, and the spike metrics against elephant, on one core.

    python tests/benchmarks/methods.py [svr] [spikes]

The first needs finch-mld under ISORESPONSE_DATA.
"""

import os
import sys
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from isoresponse.analysis.spike_metrics import van_rossum, victor_purpura


def timed(work, times=1):
    """The least processor time of some runs, and the result."""
    spans = []
    for _ in range(times):
        start = time.process_time()
        result = work()
        spans.append(time.process_time() - start)
    return min(spans), result


def spikes():
    import neo
    import quantities as pq
    from elephant.spike_train_dissimilarity import van_rossum_distance, victor_purpura_distance

    rng = np.random.default_rng(0)
    for count, duration_s in ((5, 0.1), (20, 1.0)):
        trains = [np.sort(rng.uniform(0, duration_s, rng.poisson(count))) for _ in range(200)]
        theirs = [neo.SpikeTrain(train, units="s", t_stop=duration_s) for train in trains]
        for ours, peer, setting in (
            (victor_purpura, victor_purpura_distance, 100 * pq.Hz),
            (van_rossum, van_rossum_distance, 0.01 * pq.s),
        ):
            own_s, found = timed(lambda: ours(trains, 0.01), 5)  # noqa: B023
            peer_s, expected = timed(lambda: peer(theirs, setting))  # noqa: B023
            print(
                f"{ours.__name__}, 200 trains of about {count} spikes: {own_s * 1e3:.2f} ms, elephant {peer_s:.2f} s, "
                f"{peer_s / own_s:.0f}x; largest difference {np.abs(found - expected).max():.0e}"
            )


def svr():
    from isoresponse.acquisition import load
    from isoresponse.analysis import Experiment
    from isoresponse.analysis.methods.base import Target, fit_cells, predict_cells
    from isoresponse.analysis.methods.svr import DistanceRegression
    from isoresponse.analysis.responses.distances import raw_distances
    from isoresponse.analysis.scores import row_score

    experiment = Experiment.of(load(Path(os.environ["ISORESPONSE_DATA"], "neural", "finch-mld")))
    rows = np.random.default_rng(0).choice(len(experiment.rows), 40, replace=False)
    cells = [experiment.responses(unit) for unit in experiment.units]
    x, y = experiment.design.raw[rows], [cell.mean[rows] for cell in cells]
    distances = [raw_distances("chi2", cell)[np.ix_(rows, rows)] for cell in cells]

    def ours(held):
        known = np.delete(np.arange(40), held)
        targets = [Target(a[known], d[np.ix_(known, known)]) for a, d in zip(y, distances, strict=True)]
        predicted = predict_cells(fit_cells(DistanceRegression("rbf"), x[known], targets), x[[held]], x[known])
        return [row_score(p, d[held, known]) for p, d in zip(predicted, distances, strict=True)]

    ours(0)
    own_s = shared_s = peer_s = 0.0
    own_scores, peer_scores = [], []
    for held in range(40):  # turn about, so that both meet the same load on the machine
        span, scores = timed(lambda: ours(held))  # noqa: B023
        own_s += span
        own_scores.append(scores[:3])
        span, kernels = timed(lambda: peer_kernels(x, held))  # noqa: B023
        shared_s += span
        span, predicted = timed(lambda: [peer_row(d, *kernels) for d in distances[:3]])  # noqa: B023
        peer_s += span
        peer_scores.append([row_score(p, np.delete(d[held], held)) for p, d in zip(predicted, distances, strict=False)])
    whole_s = shared_s + peer_s * len(cells) / 3
    print(
        f"nested leave-one-out, 40 stimuli x {len(cells)} cells, 18 settings: {own_s:.1f} s; scikit-learn "
        f"{peer_s:.1f} s for 3 cells and {shared_s:.1f} s for the kernels, so {whole_s:.0f} s: {whole_s / own_s:.1f}x"
    )
    print(f"row score of those 3 cells: {np.mean(own_scores):.3f}, scikit-learn {np.mean(peer_scores):.3f}")


def peer_kernels(x, held):
    """Everything that the cells share: the pairs, and for each width the whole Gram matrix and each inner fold's."""
    from sklearn.metrics.pairwise import rbf_kernel

    from isoresponse.analysis.methods.base import Scaling
    from isoresponse.analysis.methods.pair_regression import GAMMA_GRID
    from isoresponse.analysis.methods.pairs import Pairs

    known = np.delete(np.arange(len(x)), held)
    x, pairs = Scaling.of(x[known])(x), Pairs.sample(known, 1000, 0)
    first, second = known[pairs.first], known[pairs.second]
    z, kernels = x[first] - x[second], {}
    for gamma in GAMMA_GRID:
        gram, towards = (
            (rbf_kernel(a, z, 2 * gamma) + rbf_kernel(-a, z, 2 * gamma)) / 2 for a in (z, x[held] - x[known])
        )
        kernels[gamma] = gram, towards, [(a, b, gram[np.ix_(a, a)], gram[np.ix_(b, a)]) for _, a, b in pairs.splits()]
    return first, second, kernels


def peer_row(distances, first, second, kernels):
    """One cell's predicted distances from the held-out stimulus, by scikit-learn's SVR."""
    from sklearn import config_context
    from sklearn.svm import SVR

    from isoresponse.analysis.methods.pair_regression import C_GRID, EPSILON_GRID
    from isoresponse.analysis.methods.pairs import agreement

    target = distances[first, second] / np.sqrt((distances[first, second] ** 2).mean())

    def validate(setting):
        gamma, c, epsilon = setting
        model = SVR(kernel="precomputed", C=c, epsilon=epsilon, tol=1e-2)  # as loose as our own tuning
        return sum(agreement(model.fit(k, target[a]).predict(t), target[b]) for a, b, k, t in kernels[gamma][2])

    with config_context(assume_finite=True, skip_parameter_validation=True):
        gamma, c, epsilon = max(((g, c, e) for g in kernels for c in C_GRID for e in EPSILON_GRID), key=validate)
        return SVR(kernel="precomputed", C=c, epsilon=epsilon).fit(kernels[gamma][0], target).predict(kernels[gamma][1])


if __name__ == "__main__":
    with threadpool_limits(1):
        for name in sys.argv[1:] or ("spikes", "svr"):
            {"spikes": spikes, "svr": svr}[name]()
