"""`map` among sounds, images and other features: the trial that teaches the regression most, which needs no fit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..model.base import ResponseModel


def most_teaching(
    model: ResponseModel, cells: Sequence[int], choices: np.ndarray, waiting: Sequence[int], weights: np.ndarray | None
) -> tuple[int, str]:
    """The one of some stimuli that most shrinks the mean variance of all predicted responses, and the reason.

    Those `waiting` count as played. Each stimulus's worth is multiplied by any (stimulus,) `weights`.
    """
    data, surrogate = model.data, model.basis.surrogate
    shares = np.zeros(len(data.units), np.float32)
    shares[slice(None) if len(cells) == len(shares) else list(cells)] = 1 / max(len(cells), 1)
    repeats = data.sums.repeats[:, cells[0]] if len(cells) == 1 else data.sums.repeats @ shares
    if waiting:
        repeats = repeats + np.bincount(waiting, minlength=len(data.stimuli))[data.rows.stimulus].astype(np.float32)
    covariance = surrogate.covariance(repeats)
    worth = data.rows.by_stimulus(surrogate.variance_removed(covariance, repeats) / np.sqrt(1 + repeats), mean=False)
    chosen = int(choices[(worth if weights is None else worth * weights)[choices].argmax()])

    who = data.units[cells[0]] if len(cells) == 1 else f"{len(cells)} cells"
    shared = data.rows.by_stimulus(surrogate.shared(covariance, data.sums.rows_of(chosen)))
    least, shared[chosen] = 0.3 * shared[chosen], -np.inf
    if not (others := np.count_nonzero(shared > least)):
        return chosen, f"No other stimulus can tell what it does to {who}."
    nearest = data.stimuli.ids[shared.argmax()] + (f" and {others - 1} more" if others > 1 else "")
    return chosen, f"It also tells what {nearest} would do to {who}."
