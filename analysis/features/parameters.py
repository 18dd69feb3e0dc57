"""Features from a table of parameters."""

from collections.abc import Mapping

import numpy as np

MOST_LEVELS = 100


def parameter_view(parameters: Mapping[str, np.ndarray], count: int) -> tuple[np.ndarray, tuple[str, ...]]:
    """(stimulus, column) with unit variance for each parameter, and the parameter behind each column.

    Categories get a column for each level. Constant parameters are left out, and so is text that only names stimuli.
    """
    blocks = {name: _numbers(own) if own.dtype.kind in "fiub" else _levels(own) for name, own in parameters.items()}
    columns, names = [np.empty((count, 0))], []
    for name, block in blocks.items():
        if (spread := np.sqrt(block.var(0).sum())) > 1e-12 * np.abs(block).max(initial=0):
            columns.append((block - block.mean(0)) / spread)
            names += [name] * block.shape[1]
    return np.hstack(columns), tuple(names)


def _numbers(values: np.ndarray) -> np.ndarray:
    """Values that rise by factors, such as frequencies, are put on a log scale. Absent ones get a flag."""
    values = values.astype(float)
    absent = ~np.isfinite(values)
    levels = np.unique(values[~absent])
    if len(levels) < 2:
        return absent[:, None].astype(float)
    if len(levels) > 2 and levels[0] > 0 and levels[-1] > 4 * levels[0]:
        plain, logged = (np.corrcoef(scale, np.arange(len(levels)))[0, 1] for scale in (levels, np.log(levels)))
        if logged > plain:
            values = np.log(np.where(absent, 1, values))
    values = np.where(absent, 0, (values - values[~absent].mean()) / values[~absent].std())
    return np.column_stack([values, absent]) if absent.any() else values[:, None]


def _levels(values: np.ndarray) -> np.ndarray:
    levels, level = np.unique(values.astype(str), return_inverse=True)
    if len(levels) > MOST_LEVELS or len(levels) == len(values) > 2:
        return np.empty((len(values), 0))
    return np.eye(len(levels))[level]
