"""What each part of the model is worth on the real recordings: `python tests/benchmarks/model.py [SPLITS]`.

About 40 stimuli or segments are played, with half of their repeats. The pair score is taken among up to 50 unplayed
ones. The error is that of the played ones' predicted responses on the other repeats, less those repeats' own noise.
"""

import os
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from isoresponse.acquisition import load
from isoresponse.analysis import Experiment
from isoresponse.analysis.embedding import squared_distances
from isoresponse.analysis.evaluation.reliability import split_half
from isoresponse.analysis.model import posterior, priors
from isoresponse.analysis.responses.grouping import occurrences
from isoresponse.analysis.scores import chi_square, pair_score

CHANGES = {
    "As it is": {},
    "No Gaussian process over parameters": {"MOST_PARAMETERS": 0},
    "No borrowing": {"ENOUGH_ROWS": 1},
    "No borrowing of own parts": {"SHARED_PARTS": 0},
    "Borrowed fits trusted as much as the cell's own": {"BORROWING_SLOPE": 1.0},
    "No preference for the receptive field alone": {"DOUBT": 0.0},
    "Own parts in proportion to the count": {"OWN_POWER": 1.0},
    "Silent stimuli taken to be surely silent": {"FLOOR": 0.003},
    "Held-out predictions not rescaled": {"SLOPE_DOUBT": 1e-3},
    "No slow gain": {"EPOCHS": 0},
}
WINDOWS_S = {"ferret-tones": (0, 0.1), "retina-gratings": (0.1, 0.3)}


def encoder(design, played, roots):
    """A ridge regression of rooted counts on our own features: a filter for sounds, and else on all sets at once."""
    ridge = RidgeCV(np.logspace(-3, 5, 17))
    if design.cues is not None:
        x = design.cues.reshape(*design.cues.shape[:2], -1)
        x = (x - x[played].mean(0)) / x.std()
        ridge.fit(x[played].reshape(-1, x.shape[2]) / x.shape[2] ** 0.5, (roots - roots.mean(0)).ravel())
        return x @ ridge.coef_
    x = np.hstack([(part - part.mean(0)) / part.var(0).sum() ** 0.5 for part in design.feature_sets.values()])
    if list(design.feature_sets) == ["parameters"]:  # a linear model would be no rival
        x = np.exp(-squared_distances(x, x[played]))
    return ridge.fit(x[played], roots).predict(x).reshape(len(x), -1)


def one_split(whole, units, rng):
    """For each change: the mean pair score, and the error over that of each stimulus's own mean."""
    rows, recording = whole.rows, whole.recording()
    order = rng.permutation(len(whole.stimuli))
    taught = order[: np.searchsorted(np.cumsum(np.bincount(rows.stimulus)[order]), 40) + 1]
    turn, found = occurrences(whole.data.played()), defaultdict(dict)
    role = rng.permutation(turn.max() + 1)[turn] % 4 if turn.max() else 0 * turn  # 0 and 2 are seen
    seen = np.isin(whole.data.played(), taught) & (role % 2 == 0)
    trials = [trial for trial, kept in zip(recording.trials, seen, strict=True) if kept]
    unplayed = rng.permutation(np.flatnonzero(~np.isin(rows.stimulus, taught)))[:50]
    measured = {}
    for unit in units:
        responses = whole.responses(unit)
        measured[unit] = chi_square(responses.mean[responses.rows.searchsorted(unplayed)])
    for name, constants in CHANGES.items():
        with patch.multiple(posterior if "MOST_PARAMETERS" in constants else priors, **constants, __doc__=""):
            experiment, scores, errors = Experiment.of(replace(recording, trials=trials), basis=whole.basis), [], []
            for unit, metric in zip(units, experiment.metrics(units), strict=True):
                scores.append(pair_score(squared_distances(metric.coordinates[unplayed]), measured[unit]))
                observed, fresh = metric.posterior.observed, [whole.data.binned(unit, role == k) for k in (1, 3)]
                if len(common := np.intersect1d(np.intersect1d(fresh[0].rows, fresh[1].rows), observed.rows)):
                    a, b = (part.mean.sum(1)[part.rows.searchsorted(common)] for part in fresh)
                    plain = whole.data.binned(unit, seen)
                    guesses = metric.posterior.mean[common], plain.mean.sum(1)[plain.rows.searchsorted(common)]
                    errors.append([((a - guess) * (b - guess)).mean() / (a + b).var() for guess in guesses])
                if not constants:
                    points = encoder(whole.design, observed.rows, observed.roots)[unplayed]
                    found["Ridge on the same features"][unit] = pair_score(squared_distances(points), measured[unit])
        found[name] = np.r_[np.mean(scores), np.nanmean(errors, 0) if errors else (np.nan, np.nan)]
    found["Ridge on the same features"] = [np.mean(list(found["Ridge on the same features"].values())), np.nan, np.nan]
    return pd.DataFrame(found, ["pair", "error", "own error"]).T


def main(splits):
    scores, errors = {}, {}
    for folder in sorted(path for path in Path(os.environ["ISORESPONSE_DATA"], "neural").iterdir() if path.is_dir()):
        whole, rng = Experiment.of(load(folder), window=WINDOWS_S.get(folder.name)), np.random.default_rng(0)
        reliable = [unit for unit in whole.units if (split_half(whole.responses(unit)) or 1) > 0.3]
        mean = sum(one_split(whole, list(rng.permutation(reliable)[:12]), rng) for _ in range(splits)) / splits
        scores[folder.name], errors[folder.name] = mean["pair"], mean["error"] / mean["own error"]
    scores, errors = pd.DataFrame(scores), pd.DataFrame(errors)
    scores["over as it is"] = np.exp(np.log(scores / scores.loc["As it is"]).mean(axis=1))
    print(scores.round(3).to_string(), errors.assign(mean=errors.mean(axis=1)).round(3).to_string(), sep="\n\n")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 8)
