"""Many linear support vector machines on the same examples, trained together."""

import numpy as np

from ...acquisition.progress import Progress, no_progress

_MOST_STEPS = 1000


def fit_svms(
    x: np.ndarray,
    positive: np.ndarray,
    cost: float | np.ndarray,
    *,
    start: np.ndarray | None = None,
    tolerance: float = 1e-3,
    progress: Progress = no_progress,
) -> np.ndarray:
    """(machine, feature + 1) weights, intercept last, from `x` (example, feature) and `positive` (machine, example).

    Each machine minimises ½‖w‖² + Σ cost·max(0, 1 − y·w·[x, 1])², as scikit-learn's `LinearSVC` does. `cost` is C, for
    all or for each (machine, example). Conjugate gradients let all machines share each pass over `x`, and stop once
    every gradient has shrunk to `tolerance` times its weights' length, which bounds the weights' relative error.
    """
    signs = np.where(positive, 1, -1).astype(x.dtype)
    twice = 2 * np.asarray(cost, x.dtype)
    weights = np.zeros((len(signs), x.shape[1] + 1), x.dtype) if start is None else start.astype(x.dtype)
    slack = 1 - signs * margins(weights, x)
    direction, previous = np.zeros_like(weights), np.ones_like(weights)
    for step in range(_MOST_STEPS):
        pull = twice * signs * np.maximum(slack, 0)
        gradient = weights - np.column_stack([pull @ x, pull.sum(1)])
        error = float(np.sqrt(_ratio(_dot(gradient, gradient), _dot(weights, weights) + 1e-8)).max())
        if error <= tolerance:
            break
        progress(max(1 - np.log(error / tolerance) / 12, step / _MOST_STEPS), "Training support vector machines")
        turn = np.maximum(_ratio(_dot(gradient, gradient - previous), _dot(previous, previous)), 0)
        direction, previous = turn * direction - gradient, gradient
        change = signs * margins(direction, x)
        length = _line_search(_dot(weights, direction), _dot(direction, direction), slack, change, twice)
        weights += length * direction
        slack -= length * change
    return weights


def margins(weights: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Each machine's decision value for each example: (machine, example)."""
    return weights[:, :-1] @ x.T + weights[:, -1:]


def _line_search(
    slope: np.ndarray, curvature: np.ndarray, slack: np.ndarray, change: np.ndarray, twice: np.ndarray
) -> np.ndarray:
    """The step that minimises the objective, which is piecewise quadratic along a line, by Newton's method."""
    length, weighted = np.zeros_like(slope), twice * change
    for _ in range(3):
        active = weighted * (slack > length * change)
        length = _ratio(_dot(active, slack) - slope, _dot(active, change) + curvature)
    return length


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", a, b)[:, None]


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)
