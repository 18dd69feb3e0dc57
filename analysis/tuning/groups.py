"""Comparing areas, days and conditions, without counting cells that were recorded together as independent."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from ...acquisition.sites import sites_in
from ..evaluation.verdicts import q_values
from ..responses.data import ResponseData

SITE_UM = 100
SITE_CHANNELS = 10
"""Cells in one stretch of a probe of this length are one cluster."""
SHARED_NOISE = 0.25
"""So are cells whose trial-to-trial noise correlates by more than this."""
MOST_GROUPS = 8
_ELECTRODES = ("electrode", "tetrode", "channel", "ch", "site")
_BLOCKS = 20


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval, and the p-value for its being 0. Those are NaN with too few clusters."""

    value: float
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan


@dataclass(frozen=True)
class Difference:
    """The mean of one measure in a second group of cells, less that in a first."""

    measure: str
    groups: tuple[str, str]
    cells: tuple[int, int]
    clusters: tuple[int, int]
    means: tuple[float, float]
    estimate: Estimate
    q_value: float = np.nan
    """The p-value corrected for all the differences of one table: a false-discovery rate."""


def differences(
    measures: Mapping[str, np.ndarray], groups: Sequence[str], clusters: Sequence[object]
) -> list[Difference]:
    """Each measure's difference between each two groups, with clusters and not cells as the independent units.

    Parameters
    ----------
    measures : mapping of str to ndarray, shape (cell,)
        NaN where a cell has no value.
    groups : sequence of str, length cell
        Such as the area. Cells with "" are left out. Past `MOST_GROUPS`, each is compared only with the next.
    clusters : sequence, length cell
        What cells share: a recording, or a site. A cluster may hold cells of both groups.
    """
    group, cluster = np.asarray(groups, str), np.unique(np.asarray(clusters, str), return_inverse=True)[1]
    names, found = [name for name in dict.fromkeys(groups) if name], list[Difference]()
    pairs = list(combinations(names, 2) if len(names) <= MOST_GROUPS else pairwise(names))
    for measure, values in measures.items():
        for pair in pairs:
            members = [np.isfinite(values) & (group == name) for name in pair]
            if all(member.any() for member in members):
                found.append(_difference(measure, pair, values, members, cluster))
    p_values = np.array([difference.estimate.p_value for difference in found])
    adjusted, tested = p_values.copy(), np.isfinite(p_values)
    adjusted[tested] = q_values(p_values[tested])
    return [replace(difference, q_value=float(q)) for difference, q in zip(found, adjusted, strict=True)]


def clustered_mean(values: np.ndarray, clusters: Sequence[object]) -> Estimate:
    """The mean of (cell,) values, with clusters as the independent units."""
    cluster = np.unique(np.asarray(clusters, str), return_inverse=True)[1]
    sums, counts = np.bincount(cluster, values), np.bincount(cluster)
    if len(counts) < 2:
        return Estimate(float(values.mean()))
    return _jackknife(float(values.mean()), (sums.sum() - sums) / (counts.sum() - counts), _effective(counts) - 1)


def clusters_of(data: ResponseData, labels: Mapping[str, Mapping[str, str]]) -> np.ndarray:
    """(unit,) a number from 1 that cells share if they lie at one site, or if their trial-to-trial noise is shared."""
    from scipy.sparse.csgraph import connected_components

    sites, electrodes = sites_in(labels), [texts for name, texts in labels.items() if name.lower() in _ELECTRODES]
    places = []
    for unit in data.units:
        if site := sites.get(unit):
            along = site.y_um / SITE_UM if site.y_um is not None else (site.peak_channel or 0) / SITE_CHANNELS
            places.append(f"{site.probe} {np.floor(along)}")
        else:
            places.append(next((f"at {texts[unit]}" for texts in electrodes if texts.get(unit)), f"only {unit}"))
    place = np.unique(places, return_inverse=True)[1]
    noise = _noise(data)
    noise /= np.linalg.norm(noise, axis=0) + 1e-300
    least = max(SHARED_NOISE, 4.5 / np.sqrt(max(np.count_nonzero(noise.any(1)) / 2, 1)))
    return connected_components((place[:, None] == place) | (noise.T @ noise > least), directed=False)[1] + 1


def population_gain(
    data: ResponseData, units: Sequence[str], tested: np.ndarray, reference: np.ndarray
) -> Estimate | None:
    """The log of some cells' mean gain in the `tested` trials over the `reference` ones, both (trial,) masks.

    The cells are averaged within each trial first, and whole stretches of the run are left out in turn, so that
    neither noise that the cells share nor slow drift passes for evidence. None if no stimulus is in both.
    """
    responses = _totals(data, units, tested | reference)
    level = np.nansum(responses, 0) / np.isfinite(responses).sum(0).clip(1)
    responses = responses[:, level > 0] / level[level > 0]
    used = np.flatnonzero(np.isfinite(responses).any(1))
    if not len(used):
        return None
    response, side = np.nanmean(responses[used], 1), tested[used].astype(int)
    stimulus, block = (
        np.unique(data.played()[used], return_inverse=True)[1],
        np.arange(len(used)) * _BLOCKS // len(used),
    )
    sums, counts = np.zeros((2, _BLOCKS, 2, stimulus.max() + 1))
    np.add.at(sums, (block, side, stimulus), response)
    np.add.at(counts, (block, side, stimulus), 1)
    sums, counts = (np.concatenate([[table.sum(0)], table.sum(0) - table]) for table in (sums, counts))
    weighted = (sums * counts[:, ::-1] / counts.sum(1, keepdims=True).clip(1)).sum(2)  # as Mantel and Haenszel do
    if not (weighted[0] > 0).all():
        return None
    changes = int(np.count_nonzero(np.diff(side)))
    if changes < 4 or not (weighted > 0).all():  # a condition that hardly changes cannot be told from drift
        return Estimate(float(np.log(weighted[0, 1] / weighted[0, 0])))
    gains = np.log(weighted[:, 1] / weighted[:, 0])
    return _jackknife(float(gains[0]), gains[1:], min(_BLOCKS - 1, changes))


def _difference(
    measure: str, pair: tuple[str, str], values: np.ndarray, members: list[np.ndarray], cluster: np.ndarray
) -> Difference:
    size = cluster.max() + 1
    sums = np.array([np.bincount(cluster[member], values[member], size) for member in members])
    counts = np.array([np.bincount(cluster[member], minlength=size) for member in members])
    sums, counts = sums[:, counts.any(0)], counts[:, counts.any(0)]
    cells, clusters = counts.sum(1), np.count_nonzero(counts, axis=1)
    means = sums.sum(1) / cells
    estimate = Estimate(float(means[1] - means[0]))
    if clusters.min() > 1:
        without = (sums.sum(1, keepdims=True) - sums) / (cells[:, None] - counts)
        worth = np.array([_effective(group) for group in counts])
        freedom = min((1 / worth).sum() ** 2 / (1 / worth**2 / (worth - 1)).sum(), _effective(counts.sum(0)) - 1)
        estimate = _jackknife(estimate.value, without[1] - without[0], freedom)  # Welch's, for equal variances
    return Difference(measure, pair, tuple(cells.tolist()), tuple(clusters.tolist()), tuple(means.tolist()), estimate)


def _effective(counts: np.ndarray) -> float:
    """How many clusters of equal size these are worth."""
    return max(float(counts.sum() ** 2 / (counts**2).sum()), 2.0)


def _jackknife(value: float, left_out: np.ndarray, freedom: float) -> Estimate:
    from scipy.special import stdtr, stdtrit

    error = float(np.sqrt((len(left_out) - 1) * np.mean((left_out - value) ** 2)))
    if error < 1e-12 * max(abs(value), 1):
        return Estimate(value)
    reach = error * float(stdtrit(freedom, 0.975))
    return Estimate(value, value - reach, value + reach, 2 * float(stdtr(freedom, -abs(value) / error)))


def _totals(data: ResponseData, units: Sequence[str], trials: np.ndarray | None = None) -> np.ndarray:
    """(trial, unit) the response over the window; NaN where a unit was not recorded."""
    totals = np.full((len(data.trials), len(units)), np.nan)
    for column, unit in enumerate(units):
        responses = data.binned(unit, trials)
        totals[responses.trial, column] = np.bincount(responses.trial, responses.counts.sum(1))[responses.trial]
    return totals


def _noise(data: ResponseData) -> np.ndarray:
    """(trial, unit) each response less the mean of its stimulus; 0 where a unit was not recorded."""
    totals, played = _totals(data, data.units), data.played()
    seen, totals = np.isfinite(totals), np.nan_to_num(totals)
    sums, counts = np.zeros((2, len(data.stimuli), len(data.units)))
    np.add.at(sums, played, totals)
    np.add.at(counts, played, seen)
    return (totals - (sums / counts.clip(1))[played]) * seen
