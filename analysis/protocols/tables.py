"""From the scores of single folds to tidy tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import mode

import numpy as np
import pandas as pd

from .scoring import Scored

BASELINES = ("blind", "euclidean")
"""These always run, so that a row score never stands alone."""

SCORES = (
    "pair_score",
    "row_score",
    "row_blind",
    "row_euclidean",
    "train_score",
    "rand_index",
    "adjusted_rand",
    "neighbour_error",
    "feature_error",
    "regression_error",
    "as_good_as_features",
    "as_good_as_regression",
)
COLUMNS = {
    "methods": ("unit", "method", *SCORES, "protocol", "feature_set"),
    "groups": ("unit", "method", "trained_on", "tested_on", *SCORES),
    "predictability": ("protocol", "method", "stimulus", "row_score", "tests"),
    "histograms": ("protocol", "method", "unit", "row_score", "share"),
    "examples": ("protocol", "method", "unit", "held_out", "other", "measured", "predicted"),
}

_EDGES = np.linspace(-1, 1, 21)


def tally(
    scored: Sequence[Scored], units: Sequence[str], rows: np.ndarray, stimuli: np.ndarray
) -> dict[str, list[pd.DataFrame]]:
    """Parts of each table for one batch of `units`. `rows` and `stimuli` hold the ids of the batch's rows."""
    runs, within, parts = defaultdict(list), defaultdict(list), defaultdict(list)
    for result in scored:
        if result.fold.protocol == "groups":
            runs[result.method, result.fold.trained_on, result.tested_on].append(result)
        if result.fold.trained_on == result.tested_on:
            within[result.fold.protocol, result.method].append(result)
    for (method, trained_on, tested_on), folds in runs.items():
        names = {"unit": units, "method": method, "trained_on": trained_on, "tested_on": tested_on}
        parts["groups"].append(
            pd.DataFrame(names | _averaged(folds, [runs[name, trained_on, tested_on] for name in BASELINES]))
        )
    for (protocol, method), folds in within.items():
        names = {"protocol": protocol, "method": method}
        usual = [mode(chosen) for chosen in zip(*(result.feature_sets for result in folds), strict=True)]
        parts["methods"].append(
            pd.DataFrame(
                names
                | {"unit": units, "feature_set": usual}
                | _averaged(folds, [within[protocol, name] for name in BASELINES])
            )
        )
        tested = np.concatenate([result.fold.tests[result.tested_on] for result in folds])
        scores = np.hstack([result.row_scores for result in folds])
        summed = {"stimulus": stimuli[tested], "row_score": scores.sum(0), "tests": len(units)}
        parts["predictability"].append(pd.DataFrame(names | summed))
        shares = np.concatenate([np.histogram(cell.clip(-1, 1), _EDGES)[0] / len(cell) for cell in scores])
        centres = np.tile(((_EDGES[1:] + _EDGES[:-1]) / 2).round(2), len(units))
        binned = {"unit": np.repeat(units, len(_EDGES) - 1), "row_score": centres, "share": shares}
        parts["histograms"].append(pd.DataFrame(names | binned))
        first, test = folds[0], folds[0].fold.tests[folds[0].tested_on]
        others = first.shown != test[len(test) // 2]
        example = {
            "unit": np.repeat(units, others.sum()),
            "held_out": rows[test[len(test) // 2]],
            "other": np.tile(rows[first.shown[others]], len(units)),
            "measured": first.example[0][:, others].ravel(),
            "predicted": first.example[1][:, others].ravel(),
        }
        parts["examples"].append(pd.DataFrame(names | example))
    return parts


def joined(name: str, parts: Sequence[pd.DataFrame], methods: Sequence[str]) -> pd.DataFrame:
    """One whole table from its parts, with only the `methods` that were asked for."""
    if not parts:
        return pd.DataFrame(columns=list(COLUMNS[name]))
    table = pd.concat(parts, ignore_index=True)
    table = table.loc[table["method"].isin(methods), list(COLUMNS[name])]
    if name == "predictability":
        table = table.groupby(["protocol", "method", "stimulus"], as_index=False).sum()
        table["row_score"] /= table["tests"]
    return table.reset_index(drop=True)


def _averaged(folds: Sequence[Scored], baselines: Sequence[Sequence[Scored]]) -> dict[str, np.ndarray]:
    """Each score's mean over the folds that have it, weighted by their tested rows."""
    sizes = np.array([result.row_scores.shape[1] for result in folds])
    values = {name: np.array([result.scores[name] for result in folds]) for name in folds[0].scores}
    for name, baseline in zip(BASELINES, baselines, strict=True):
        values[f"row_{name}"] = np.array([result.scores["row_score"] for result in baseline])
    with np.errstate(invalid="ignore"):
        return {
            name: sizes @ np.nan_to_num(by_fold) / (sizes @ np.isfinite(by_fold)) for name, by_fold in values.items()
        }
