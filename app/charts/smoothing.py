"""From scattered points to smooth fields, and from fields to their contours."""

from typing import Any

import numpy as np


def spread(
    places: np.ndarray, weights: np.ndarray, x: np.ndarray, y: np.ndarray, widths: tuple[float, float]
) -> np.ndarray:
    """(field, y, x) sums of Gaussians of height `weights` (point, field), centred on `places` (point, 2).

    The points are first moved to the nearest node of the even grid, so the cost hardly grows with their number.
    """
    nodes, kernels = [], []
    for values, grid, width in zip(places.T, (x, y), widths, strict=True):
        nodes.append(np.rint((values - grid[0]) / (grid[1] - grid[0])).astype(int).clip(0, len(grid) - 1))
        kernels.append(np.exp(-0.5 * ((grid[:, None] - grid) / width) ** 2))
    cells = nodes[1] * len(x) + nodes[0]
    counts = np.array([np.bincount(cells, field, len(x) * len(y)) for field in weights.T])
    return kernels[1] @ counts.reshape(-1, len(y), len(x)) @ kernels[0]


def outlines(x: np.ndarray, y: np.ndarray, field: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of the lines on which a (y, x) field equals `level`, parted by NaN. NaN in the field is a gap."""
    from contourpy import contour_generator

    found: Any = contour_generator(x, y, field, line_type="ChunkCombinedNan").lines(level)
    points = np.empty((0, 2)) if found[0][0] is None else np.vstack([found[0][0], [np.nan, np.nan]])
    return points[:, 0], points[:, 1]
