"""How much of a partition would survive other noise."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .maps import Map
from .metric import Metric
from .regression import regress
from .sums import Sums

DRAWS = 6
LEAST_ROWS = 8


def refits(sums: Sums, cell: int, rates: Metric, rows: np.ndarray) -> np.ndarray | None:
    """(draw, row, bin) responses at `rows`, refitted after flipping the signs of the residuals at random."""
    played = np.flatnonzero(sums.repeats[:, cell])
    if len(played) < LEAST_ROWS:
        return None
    fitted = rates.response[played]
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (DRAWS, len(played), 1))
    draws = fitted + signs * (sums.means(played, [cell])[0] - fitted)
    maps = _leading(rates)
    return regress(maps, played, sums.repeats[played, cell], draws).predict(maps, rows)


def _leading(rates: Metric) -> list[Map]:
    """Refits choose among the two maps that carry most of the fit, which is far quicker than among all."""
    chosen = sorted(rates.shares, key=lambda position: -rates.shares[position])[:2] or [0]
    return [replace(rates.maps[k], priors=rates.maps[k].priors[:1]) for k in chosen]
