"""Differences between groups, correlations and reliability (thesis sections 6.2.6 and 6.3.1 to 6.3.3).

Tests and correlations take one value for each speaker in each group, since one speaker's segments are not independent.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ...acquisition.errors import check_choice
from .features import FEATURES
from .noise import shortfall_db

if TYPE_CHECKING:
    import pandas as pd

TESTS = {"auto": "By normality", "anova": "ANOVA", "kruskal": "Kruskal-Wallis"}
ALPHA = 0.05
ALL_GROUPS = "(all)"


def speaker_means(segments: pd.DataFrame, ratings: Sequence[str] = ()) -> pd.DataFrame:
    """Each speaker's mean features, SNR and ratings, in each group that the speaker is in."""
    return (
        segments.groupby(["speaker", "group"], sort=False)
        .agg(dict.fromkeys([*FEATURES, "snr_db", *ratings], "mean"))
        .reset_index()
    )


def without_noise(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows with each feature's trend against SNR taken out, as if all had the mean shortfall."""
    adjusted = {}
    for feature in FEATURES:
        values, noise = rows[feature].to_numpy(float, copy=True), shortfall_db(rows["snr_db"].to_numpy(), feature)
        if (known := np.isfinite(values)).any() and not _constant(noise[known]):
            centred = noise[known] - noise[known].mean()
            values[known] -= centred * (centred @ values[known]) / (centred @ centred)
        adjusted[feature] = values
    return rows.assign(**adjusted)


def within_speakers(rows: pd.DataFrame) -> bool:
    """Whether every speaker is in more than one group."""
    return all(len(set(spoken["group"])) > 1 for _, spoken in rows.groupby("speaker"))


def group_tests(speakers: pd.DataFrame, test: str = "auto") -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each feature's main effect of group, and its pairs of groups, with the two-stage Bonferroni correction.

    Main effects are corrected for the number of features tested. Pairs are corrected for the number of pairs, and are
    `significant` only where the main effect is. "auto" takes ANOVA unless Shapiro-Wilk rejects normal residuals.
    Where recordings are noisy enough to move a feature, a difference must also hold with the SNR as a covariate.
    """
    import pandas as pd

    check_choice("test", test, TESTS)
    blocked, groups = within_speakers(speakers), list(dict.fromkeys(speakers["group"]))
    effects, pairs = [], []
    for feature in FEATURES:
        rows = speakers.dropna(subset=feature)
        values, group, speaker = (rows[name].to_numpy() for name in (feature, "group", "speaker"))
        ranked = test == "kruskal" or (test == "auto" and not _normal(values, group))
        names = ("ANOVA within speakers", "ANOVA on ranks within speakers") if blocked else ("ANOVA", "Kruskal-Wallis")
        noise = shortfall_db(rows["snr_db"].to_numpy(), feature)
        statistic, p = _test(values, group, speaker if blocked else None, ranked, noise)
        name = names[ranked]
        if np.isfinite(p) and not _constant(noise):
            name += ", controlling for SNR"
        effects.append((feature, name if np.isfinite(p) else "", len(set(speaker)), statistic, p))
        for pair in combinations(groups, 2):
            both = np.isin(group, pair)
            blocks = speaker[both] if blocked else None
            pairs.append((feature, *pair, _test(values[both], group[both], blocks, ranked, noise[both])[1]))
    main = pd.DataFrame(effects, columns=["feature", "test", "speakers", "statistic", "p"])
    main["p_corrected"] = np.minimum(main["p"] * main["p"].count(), 1)
    main["significant"] = main["p_corrected"] < ALPHA
    after, count = pd.DataFrame(pairs, columns=["feature", "group", "other", "p"]), len(pairs) // len(FEATURES)
    after["p_corrected"] = np.minimum(after["p"] * count, 1)
    after["significant"] = (after["p_corrected"] < ALPHA) & np.repeat(main["significant"].to_numpy(), count)
    return main, after


def feature_correlations(speakers: pd.DataFrame) -> pd.DataFrame:
    """Spearman's ρ for each pair of features (table 6.2), with the number of values and an uncorrected p."""
    import pandas as pd

    rows = [(feature, other, *_spearman(speakers, feature, other)) for feature, other in combinations(FEATURES, 2)]
    return pd.DataFrame(rows, columns=["feature", "other", "n", "rho", "p"])


def rating_correlations(speakers: pd.DataFrame, ratings: Sequence[str]) -> pd.DataFrame:
    """Spearman's ρ for each feature and rating, within each group that has the rating (table 6.3) and over all."""
    import pandas as pd

    rows = [
        (group, rating, feature, *_spearman(members, feature, rating))
        for group, members in (*speakers.groupby("group", sort=False), (ALL_GROUPS, speakers))
        for rating in ratings
        if np.isfinite(members[rating].to_numpy()).any()
        for feature in FEATURES
    ]
    return pd.DataFrame(rows, columns=["group", "rating", "feature", "n", "rho", "p"])


def variances(segments: pd.DataFrame) -> pd.DataFrame:
    """Each feature's mean squares over segments: within and between speakers, and each speaker's tasks.

    A ratio near 1 means that the speaker, or the task, adds no variance of its own (section 6.3.2).
    """
    import pandas as pd

    rows = []
    for feature in FEATURES:
        measured = segments.dropna(subset=feature)
        values, speaker = measured[feature].to_numpy(), pd.factorize(measured["speaker"])[0]
        task = measured.groupby(["speaker", "task"]).ngroup().to_numpy()
        rows.append((feature, *_mean_squares(values, speaker, 0 * speaker), *_mean_squares(values, task, speaker)))
    names = ["within_speakers", "between_speakers", "speaker_ratio", "within_tasks", "between_tasks", "task_ratio"]
    return pd.DataFrame(rows, columns=["feature", *names])


def _mean_squares(values: np.ndarray, inner: np.ndarray, outer: np.ndarray) -> tuple[float, float, float]:
    """Within the `inner` cells, between those of one `outer` cell, and the ratio of the second to the first."""
    inside, outside, cells = _means(values, inner), _means(values, outer), len(set(inner))
    within = _over(np.square(values - inside).sum(), len(values) - cells)
    between = _over(np.square(inside - outside).sum(), cells - len(set(outer)))
    return within, between, _over(between, within)


def _test(
    values: np.ndarray, group: np.ndarray, speaker: np.ndarray | None, ranked: bool, noise: np.ndarray
) -> tuple[float, float]:
    """The weaker of the tests with and without `noise`, since a covariate can itself make groups differ."""
    plain = _anova(values, group, speaker, ranked, 0 * noise)
    if np.isnan(plain[1]) or _constant(noise):
        return plain
    controlled = _anova(values, group, speaker, ranked, noise)
    return plain if plain[1] > controlled[1] else controlled


def _anova(
    values: np.ndarray, group: np.ndarray, speaker: np.ndarray | None, ranked: bool, noise: np.ndarray
) -> tuple[float, float]:
    from scipy import stats

    names, counts = np.unique(group, return_counts=True)
    enough = np.isin(group, names[counts >= 2])
    values, group, noise, names = values[enough], group[enough], noise[enough], names[counts >= 2]
    if len(names) < 2 or _constant(values):
        return np.nan, np.nan
    if speaker is None and _constant(noise):
        result: Any = (stats.kruskal if ranked else stats.f_oneway)(*(values[group == name] for name in names))
        return float(result.statistic), float(result.pvalue)
    blocks = np.zeros(len(values)) if speaker is None else speaker[enough]
    columns = np.column_stack([stats.rankdata(values) if ranked else values, noise, group[:, None] == names])
    centred = np.column_stack([column - _means(column, blocks) for column in columns.T])
    (before, known), (after, fitted) = (_residuals(centred[:, 0], centred[:, 1:last]) for last in (2, None))
    rank, freedom = fitted - known, len(values) - len(set(blocks)) - fitted
    left = float(after @ after) + 1e-30
    ratio = _over(_over(max(float(before @ before) - left, 0), rank), _over(left, freedom))
    return ratio, float(stats.f.sf(ratio, rank, freedom))


def _residuals(values: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, int]:
    """What least squares leaves of `values`, and the rank of the `columns`."""
    solution, _, rank, _ = np.linalg.lstsq(columns, values, rcond=1e-9)
    return values - columns @ solution, int(rank)


def _normal(values: np.ndarray, group: np.ndarray) -> bool:
    from scipy.stats import shapiro

    residuals = values - _means(values, group)
    return len(values) >= 3 and not _constant(residuals) and bool(shapiro(residuals).pvalue >= ALPHA)


def _spearman(rows: pd.DataFrame, name: str, other: str) -> tuple[int, float, float]:
    from scipy import stats

    x, y = rows[[name, other]].dropna().to_numpy().T
    if len(x) < 4 or _constant(x) or _constant(y):
        return len(x), np.nan, np.nan
    result: Any = stats.spearmanr(x, y)
    if len(x) <= 7:  # the usual approximation gives p = 0 for any perfect order, however few the speakers
        orders = stats.PermutationMethod(math.factorial(len(x)))
        result = stats.pearsonr(stats.rankdata(x), stats.rankdata(y), method=orders)
    return len(x), float(result.statistic), float(result.pvalue)


def _means(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """For each value, the mean of its cell."""
    cell = np.unique(cells, return_inverse=True)[1]
    return (np.bincount(cell, values) / np.bincount(cell))[cell]


def _constant(values: np.ndarray) -> bool:
    return bool(np.ptp(values) <= 1e-12)


def _over(above: float, below: float) -> float:
    return float(above / below) if below > 0 else np.nan
