"""A map of cells by how alike their metrics are, and whether groups of cells differ in that."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ...acquisition.errors import InputError, check_choice
from ...acquisition.progress import Progress, no_progress
from ..embedding import coordinates_of, squared_distances
from ..evaluation.verdicts import q_values
from ..scores import u_centred, unit_ranks
from ..tuning.groups import clusters_of

if TYPE_CHECKING:
    from ..experiment import Experiment

_MOST_ROWS = 128
_SOLVED_AT_ONCE = 64
_MOST_GROUPS = 12
_PERMUTATIONS = 999
_GROUP_LABELS = ("area", "region", "brain_area", "location", "group")
_COMPARED = ("group_a", "group_b", "cells_a", "cells_b", "within_a", "within_b", "between", "p_value")


@dataclass(frozen=True, eq=False)
class CellMap:
    """A cell with no metric yet has NaN everywhere."""

    units: tuple[str, ...]
    similarity: np.ndarray
    """(unit, unit) the pair score of one cell's learned distances against another's, from −1 to 1."""
    coordinates: np.ndarray
    """(unit, 2) classical scaling of 1 − similarity."""
    label: str | None
    """The unit label that groups the cells."""
    groups: tuple[str, ...]
    """That label's text for each unit; "" for none."""
    comparison: pd.DataFrame
    """For each two groups, the mean similarity within each and between them, and a permutation p value with its q."""
    notes: tuple[str, ...] = ()

    def table(self) -> pd.DataFrame:
        """Each cell's group, place, and the cell most like it with their similarity."""
        others = np.nan_to_num(self.similarity, nan=-np.inf)
        np.fill_diagonal(others, -np.inf)
        best, found = others.max(1), np.isfinite(others).any(1)
        return pd.DataFrame(
            {
                "unit": self.units,
                "group": self.groups,
                "x": self.coordinates[:, 0],
                "y": self.coordinates[:, 1],
                "nearest": np.where(found, np.array(self.units)[others.argmax(1)], ""),
                "similarity": np.where(found, best, np.nan),
            }
        )


def cell_map(
    experiment: Experiment,
    units: Sequence[str] | None = None,
    label: str | None = None,
    progress: Progress = no_progress,
) -> CellMap:
    """Place cells by how alike the online model's metrics are.

    Parameters
    ----------
    experiment : Experiment
        The trials so far.
    units : sequence of str, optional
        By default all that are not excluded.
    label : str, optional
        The unit label that groups the cells; by default one called area, region or group.
    progress : callable
        Called with the share done, from 0 to 1, and a text. It cancels the work by raising.

    Returns
    -------
    CellMap
        Similarities, (unit, unit), and places, (unit, 2).
    """
    units, (label, by_unit) = chosen_units(experiment, units), cell_groups(experiment, label)
    model, cells = experiment.model.alone, experiment.data.unit_positions(units)
    rng, count = np.random.default_rng(experiment.settings.seed), len(experiment.rows)
    if count < 4:
        raise InputError(f"Metrics are compared on 4 or more stimuli; there are {count}.")
    rows = np.sort(rng.permutation(count)[:_MOST_ROWS])
    upper = np.triu_indices(len(rows), 1)
    ranks = np.empty((len(units), len(upper[0])), np.float32)
    for done, cell in enumerate(cells):
        progress(done / len(units), "Comparing the cells' metrics")
        if not done % _SOLVED_AT_ONCE:
            model.metrics(cells[done : done + _SOLVED_AT_ONCE])
        places = model.metrics([cell])[0].coordinates[rows]
        ranks[done] = unit_ranks(u_centred(squared_distances(places))[upper])
    placed = np.flatnonzero(ranks.any(1))
    alike = (ranks[placed] @ ranks[placed].T).astype(float).clip(-1, 1)
    np.fill_diagonal(alike, 1)
    similarity, coordinates = np.full((len(units),) * 2, np.nan), np.full((len(units), 2), np.nan)
    similarity[np.ix_(placed, placed)] = alike
    if len(placed):
        coordinates[placed] = np.pad(coordinates_of(1 - alike, 2), ((0, 0), (0, 2)))[:, :2]
    groups = tuple(by_unit.get(unit, "") for unit in units)
    notes = [f"Subsampled: the metrics were compared on {len(rows)} of {count:,} rows."] * (count > len(rows))
    notes += [f"{len(units) - len(placed)} of {len(units)} cells have no metric yet."] * (len(placed) < len(units))
    clusters = clusters_of(experiment.data, experiment.unit_labels)[cells] if label else np.arange(len(cells))
    compared = compare_groups(alike, np.array(groups)[placed], clusters[placed], rng)
    return CellMap(units, similarity, coordinates, label, groups, compared, tuple(notes))


def compare_groups(
    similarity: np.ndarray, groups: np.ndarray, clusters: np.ndarray, rng: np.random.Generator
) -> pd.DataFrame:
    """Are cells more alike within two groups than between them? One row for each two groups of two or more cells.

    The p value is the share of shuffles of the two groups' labels that do as well. Neighbours are alike whatever their
    group, so a group's cells in one of the `clusters` are shuffled as one.
    """
    names, sizes = np.unique(groups, return_counts=True)
    found = []
    for a, b in combinations(names[(sizes > 1) & (names != "")].tolist(), 2):
        cells = np.flatnonzero((groups == a) | (groups == b))
        among = similarity[np.ix_(cells, cells)] * (1 - np.eye(len(cells)))
        labels, cluster = np.unique(2 * clusters[cells] + (groups[cells] == a), return_inverse=True)
        first = np.tile(labels % 2.0, (_PERMUTATIONS + 1, 1))
        first[1:] = rng.permuted(first[1:], axis=1)
        first = first[:, cluster]
        m, n, towards = first.sum(1), (1 - first).sum(1), first @ among
        inside, across = (towards * first).sum(1), (towards * (1 - first)).sum(1)
        within = inside / (m * (m - 1)).clip(1), (among.sum() - inside - 2 * across) / (n * (n - 1)).clip(1)
        between = across / (m * n)
        excess = (within[0] + within[1]) / 2 - between
        p_value = (excess >= excess[0] - 1e-12).mean()
        found.append((a, b, int(m[0]), int(n[0]), within[0][0], within[1][0], between[0], p_value))
    table = pd.DataFrame(found, columns=list(_COMPARED))
    return table.assign(q_value=q_values(np.array([row[-1] for row in found])))


def chosen_units(experiment: Experiment, units: Sequence[str] | None) -> tuple[str, ...]:
    """These units, checked, or all that are not excluded."""
    known = dict.fromkeys(experiment.units)
    for unit in units or ():
        check_choice("unit", unit, known)
    found = tuple(units or (unit for unit in known if unit not in experiment.excluded_units))
    if not found:
        raise InputError("There are no cells to compare: none has been recorded, or all are excluded.")
    return found


def cell_groups(experiment: Experiment, label: str | None) -> tuple[str | None, Mapping[str, str]]:
    """The unit label that groups the cells, and its text by unit. By default it is one that names an area."""
    labels = experiment.unit_labels
    if label is None:
        usable = {name.lower(): name for name in labels if 2 <= len(set(labels[name].values()) - {""}) <= _MOST_GROUPS}
        label = next((usable[name] for name in _GROUP_LABELS if name in usable), None)
        return label, labels[label] if label else {}
    check_choice("unit label", label, labels)
    if (count := len(set(labels[label].values()) - {""})) > _MOST_GROUPS:
        raise InputError(
            f"The label {label!r} makes {count} groups of cells. Use one that makes at most {_MOST_GROUPS}."
        )
    return label, labels[label]
