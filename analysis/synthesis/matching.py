"""The goal "iso": metamers, which differ physically from a reference and are expected to evoke its response."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...acquisition.errors import InputError
from ..features.design import Design
from ..features.rows import Rows
from ..geometry.matches import expected_distances
from ..model.base import ResponseModel
from .ranking import Points, apart, by_stimulus, correlation
from .search import Candidate

TOLERANCE = 0.15
"""A candidate may lie this much further in response, as a share of a typical stimulus's distance, if it is e times
as far physically."""
LEAST_PHYSICAL = 0.7
"""Nearer than this share of a typical stimulus's physical distance, a candidate loses its worth quickly."""
KINSHIP = 1.0
"""Over so many typical distances between features, a stimulus stops sharing its parent's own part."""
PARENTS = 8
MOST_CELLS = 24


class Matching:
    """A candidate's response is its parent's, moved as the features predict, and ever less sure as they change."""

    tried: tuple[int, ...] = (16, 8, 8, 8, 8, 8, 8)

    def __init__(
        self,
        model: ResponseModel,
        cells: Sequence[int],
        reference: int,
        points: Points,
        usable: np.ndarray,
        supplied: np.ndarray,
    ) -> None:
        self._basis, self._points, self._reference, self._own = model.basis, points, reference, supplied
        rows, metrics = model.basis.rows, model.alone.metrics(cells)
        self._metrics = metrics = sorted(metrics, key=lambda metric: -metric.posterior.evidence)[:MOST_CELLS]
        distances, self._doubts = expected_distances(metrics, rows, reference)
        self._typical = float((distances + self._doubts)[supplied].mean())
        if not 1e-30 < self._typical < np.inf:
            raise InputError("No match can be predicted yet. Play more of the pool, or choose a cell that is tuned.")
        self._placements = [metric.placement for metric in metrics]
        self._coordinates = np.hstack([metric.coordinates for metric in metrics])
        self._predicted = self._placed(model.basis.design)
        played = model.data.sums.repeats[:, cells].any(1)
        missed = ((self._coordinates - self._predicted)[played]).var(0).sum()
        self._own_part = float(missed + sum(metric.scatter[played].mean() for metric in metrics))
        self._rows_of = model.data.sums.rows_of
        shown = _physical(model.basis.design, rows)
        self._shown = shown[reference]
        physical = ((shown - self._shown) ** 2).sum(1)
        self._typical_physical = float(physical[supplied].mean()) + 1e-30
        worth = _worth((distances + self._doubts) / self._typical, physical / self._typical_physical + 0.2)
        self._parents = usable[np.argsort(-worth[usable])[:PARENTS]]
        self._usable_reference = reference in usable
        self._found: list[tuple[float, float]] = []
        self._vectors: list[np.ndarray] = []
        self._taken = shown[np.union1d(self._parents, np.setdiff1d(usable, supplied)[-200:])]

    def couple(self, rng: np.random.Generator) -> tuple[int, int]:
        itself = self._usable_reference and rng.random() < 0.4
        parent = self._reference if itself else int(self._parents[int(len(self._parents) * rng.random() ** 2)])
        return parent, int(rng.choice(self._own if rng.random() < 0.5 else self._parents))

    def show(self, candidates: Sequence[Candidate], design: Design, rows: Rows) -> None:
        placed, vectors, shown = self._placed(design), self._points.of(design, rows), _physical(design, rows)
        aim = self._coordinates[self._rows_of(self._reference)]
        for place, candidate in enumerate(candidates):
            parent = self._rows_of(candidate.parent)
            kinship = float(
                correlation(((vectors[place] - self._points.vectors[candidate.parent]) ** 2).sum(), KINSHIP)
            )
            expected = placed[rows.stimulus == place] + kinship * (self._coordinates[parent] - self._predicted[parent])
            distance = ((expected[: len(aim)] - aim[: len(expected)]) ** 2).sum(1).mean()
            doubt = self._doubts[candidate.parent] + (1 - kinship**2) * self._own_part
            physical = ((shown[place] - self._shown) ** 2).sum() / self._typical_physical
            self._found.append(((distance + doubt) / self._typical, physical))
        self._vectors.append(shown)

    def best(self, count: int) -> list[tuple[int, dict[str, float]]]:
        """A candidate loses worth if it is physically much like its parent, or like one that was made before."""
        (response, physical), shown = np.array(self._found).T, np.concatenate(self._vectors)
        worth, nearest, chosen = _worth(response, physical), apart(shown, self._taken).min(1), []
        for _ in range(min(count, len(worth))):
            left = worth + np.log(np.clip(nearest / self._typical_physical / 0.05, 1e-9, 1))
            left[chosen] = -np.inf
            chosen.append(int(left.argmax()))
            nearest = np.minimum(nearest, ((shown - shown[chosen[-1]]) ** 2).sum(1))
        return [(k, {"distance": float(response[k] ** 0.5), "physical": float(physical[k] ** 0.5)}) for k in chosen]

    def _placed(self, design: Design) -> np.ndarray:
        """(row, dimension) the coordinates that the features alone predict. No parameter is known of a candidate."""
        basis = self._basis
        maps = self._metrics[0].maps if design is basis.design else basis.feature_maps.fitted.transform(design)
        points = np.full((len(design), len(basis.parameters)), np.nan)
        return np.hstack([placement.coordinates(maps, points) for placement in self._placements])


def _physical(design: Design, rows: Rows) -> np.ndarray:
    """(stimulus, feature) the spectrogram, or the grey levels."""
    return by_stimulus(design.feature_sets["pixels" if design.times_s is None else "spectrogram"], rows)


def _worth(response: np.ndarray, physical: np.ndarray) -> np.ndarray:
    """From squared distances to the reference, as shares of the typical ones."""
    far = np.log(physical + 1e-12) / 2
    return np.minimum(far, 0.2) + 4 * np.minimum(far - np.log(LEAST_PHYSICAL), 0) - np.sqrt(response) / TOLERANCE
