"""The goal "drive": stimuli that may evoke more than any so far."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..features.design import Design
from ..features.rows import Rows
from .ranking import SHORTLIST, Ranking
from .search import Candidate

ELITE = 4
"""A parent is one of so many best stimuli in a draw from the posterior, so doubtful ones get their turn."""
OUTSIDE = 0.4
"""The share of mates that are the user's own stimuli, which bring in what the best ones lack."""


class Driving:
    """`usable` are the positions of the stimuli that may be parents, and `supplied` those of the user's among them."""

    tried: tuple[int, ...] = (3, 2, 2, 1)

    def __init__(self, ranking: Ranking, usable: np.ndarray, supplied: np.ndarray) -> None:
        self._ranking = ranking
        self._listed = usable[np.argsort(-ranking.mean[usable])[:SHORTLIST]]
        self._own = supplied[np.argsort(-ranking.mean[supplied])[: len(supplied) // 4 + 1]]
        self._belief = belief = ranking.of_pool(self._listed)
        variances, axes = np.linalg.eigh(belief.noise * belief.covariance)
        self._loadings = axes * np.sqrt(variances.clip(0))
        self._vectors: list[np.ndarray] = []

    def couple(self, rng: np.random.Generator) -> tuple[int, int]:
        draws = self._belief.mean + rng.standard_normal((2, len(self._listed))) @ self._loadings.T
        parent, mate = (int(self._listed[rng.choice(np.argsort(-draw)[:ELITE])]) for draw in draws)
        return parent, int(rng.choice(self._own)) if mate == parent or rng.random() < OUTSIDE else mate

    def show(self, candidates: Sequence[Candidate], design: Design, rows: Rows) -> None:
        self._vectors.append(self._ranking.points.of(design, rows))

    def best(self, count: int) -> list[tuple[int, dict[str, float]]]:
        """Each is chosen as if those before it had been played. The ranking only chooses, so nothing is stated."""
        belief = self._ranking.of_new(np.concatenate(self._vectors))
        places, chosen = np.arange(len(belief.mean)), []
        for _ in range(min(count, len(places))):
            hope = belief.hope
            hope[chosen] = -np.inf
            chosen.append(int(hope.argmax()))
            belief = belief.told(2.0 * (places == chosen[-1]))
        return [(place, {}) for place in chosen]
