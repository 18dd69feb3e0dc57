"""Cells as the methods take them: mean responses and measured distances, in batches that share their rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ..evaluation.measured import scored_distances
from ..methods.base import Target
from ..responses.cell import CellResponses
from ..responses.distances import as_squared, check_distance, mean_distances, raw_distances, total_spread


def shared_rows(members: Sequence[CellResponses], priority: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """The rows that all these cells saw, cut to the `most` of lowest `priority`, and how many there were."""
    rows = reduce(np.intersect1d, (member.rows for member in members))
    return np.sort(rows[np.argsort(priority[rows])[:most]]), len(rows)


@dataclass(frozen=True, eq=False)
class Batch:
    """Some cells, or populations of cells, on the same rows."""

    distance: str
    mean: np.ndarray
    """(cell, row, bin), with a population's bins side by side."""
    distances: np.ndarray
    """(cell, row, row) on the squared scale."""
    scored: np.ndarray
    """(cell, row, row) what a pair score is taken against: for χ², a form that unequal repeats do not bias."""
    repeats: np.ndarray
    """(cell, row)"""
    spread: np.ndarray
    """(cell, row) the standard deviation of a single presentation's total."""

    @classmethod
    def measured(cls, members: Sequence[CellResponses], rows: np.ndarray, distance: str) -> Batch:
        """One cell, or one population: its distance is its cells' mean, or the correlation across all of them."""
        members = [member.only(np.isin(member.rows, rows)[member.row]) for member in members]
        mean = np.hstack([member.mean for member in members])
        if distance == "correlation":
            check_distance(distance, bins=mean.shape[1])
            distances = mean_distances(distance, mean)
        else:
            distances = sum(as_squared(distance, raw_distances(distance, member)) for member in members) / len(members)
        scored = sum(scored_distances(distance, cell) for cell in members) if distance == "chi2" else distances
        spread = np.sqrt(np.sum([total_spread(member) ** 2 for member in members], 0))
        repeats = np.min([member.repeats for member in members], 0)
        return cls(
            distance, mean[None], np.asarray(distances)[None], np.asarray(scored)[None], repeats[None], spread[None]
        )

    @classmethod
    def joined(cls, parts: Sequence[Batch]) -> Batch:
        fields = zip(
            *((part.mean, part.distances, part.scored, part.repeats, part.spread) for part in parts), strict=True
        )
        return cls(parts[0].distance, *map(np.concatenate, fields))

    def between(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(cell, len(rows), len(columns)) measured distances."""
        return np.asarray(self.distances).take(rows, 1).take(columns, 2)

    def targets(self, rows: np.ndarray) -> list[Target]:
        """What each cell teaches on these rows."""
        return [
            Target(mean[rows], distances.take(rows, 0).take(rows, 1), repeats[rows], self.distance == "chi2")
            for mean, distances, repeats in zip(
                *map(np.asarray, (self.mean, self.distances, self.repeats)), strict=True
            )
        ]
