"""Every method of the thesis's chapters 2 and 3, by name. A method's code is imported when it is first made."""

from __future__ import annotations

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from ...acquisition.errors import InputError, check_choice

if TYPE_CHECKING:
    from ..estimator import DistanceModel

_MAKERS: dict[str, tuple[str, dict[str, Any]]] = {
    "mahalanobis": ("mahalanobis:MahalanobisRegression", {}),
    "svr-linear": ("methods.svr:DistanceRegression", {"kernel": "linear"}),
    "svr-poly": ("methods.svr:DistanceRegression", {"kernel": "poly"}),
    "svr-rbf": ("methods.svr:DistanceRegression", {"kernel": "rbf"}),
    "pairwise": ("methods.pairwise:PairwiseRelations", {}),
    "kernel-boost": ("methods.boosting:KernelBoost", {}),
    "dist-boost": ("methods.boosting:DistBoost", {}),
    "strf": ("methods.strf:ReceptiveField", {}),
    "euclidean": ("methods.baselines:Euclidean", {}),
    "blind": ("methods.baselines:Blind", {}),
}

METHODS = tuple(_MAKERS)

DEFAULT_PAIRS = 1000
"""All the pairs of up to 45 stimuli."""

MOST_PAIRS = 8000
"""A Gram matrix of so many takes 0.5 GB."""


def check_pairs(most: int) -> None:
    """Refuse a number of pairs that is too small to learn from or too large for memory."""
    if not 10 <= most <= MOST_PAIRS:
        raise InputError(f"The number of pairs must be from 10 to {MOST_PAIRS:,}; it is {most:,}.")


def make_method(
    name: str,
    *,
    c: float | Sequence[float] | None = None,
    epsilon: float | Sequence[float] | None = None,
    gamma: float | Sequence[float] | None = None,
    kernel: str | None = None,
    tolerance: float | None = None,
    rounds: int | None = None,
    components: int | Sequence[int] | None = None,
    shrinkage: float | None = None,
    dissolve: bool | None = None,
    clusters: int | None = None,
    apart: int | None = None,
    distance: str | None = None,
    penalty: float | Sequence[float] | None = None,
    most_pairs: int | None = None,
    seed: int | None = None,
) -> DistanceModel:
    """The unfitted estimator for a method. A setting given as several values is tuned on inner folds.

    Settings that are left out keep the method's default, and one that it does not have is refused.

    Parameters
    ----------
    name : str
        One of `METHODS`.
    c : float or sequence of float, optional
        Regressions on pairs: the cost of an error, for targets scaled to a root mean square of 1.
    epsilon : float or sequence of float, optional
        Regressions on pairs: the error that costs nothing, on that scale.
    gamma : float or sequence of float, optional
        Regressions on pairs: the kernel's inverse squared width, for stimuli that are on average 1 apart.
    kernel : str, optional
        `pairwise`: "linear", "poly" or "rbf".
    tolerance : float, optional
        Regressions on pairs: the relative duality gap at which a fit stops.
    rounds : int, optional
        Boosting: how many mixtures vote.
    components : int or sequence of int, optional
        Boosting: the Gaussians in each mixture.
    shrinkage : float, optional
        Boosting: the weight of the pooled covariance, in stimuli for each feature.
    dissolve : bool, optional
        Boosting: whether to use label dissolve.
    clusters : int, optional
        Boosting: the clusters of responses that give the constraints.
    apart : int, optional
        Boosting: how many of the furthest clusters give negative constraints.
    distance : str, optional
        `strf`: the distance between its predicted responses.
    penalty : float or sequence of float, optional
        `strf`: the ridge, as a share of the features' total sum of squares.
    most_pairs : int, optional
        The most pairs of stimuli to learn from.
    seed : int, optional
        Fixes the inner folds and the sample of pairs.

    Returns
    -------
    DistanceModel
        With `fit` and `predict`, in the style of scikit-learn.
    """
    given = {key: value for key, value in locals().items() if key != "name" and value is not None}
    check_choice("method", name, METHODS)
    place, fixed = _MAKERS[name]
    model = resolve_name(f"{__name__.rpartition('.')[0]}.{place}")(**fixed)
    for key in given:
        check_choice(f"setting of {name}", key, [known for known in model.get_params() if known not in fixed])
    return model.set_params(**given)


def configured(name: str, **shared: Any) -> DistanceModel:
    """The estimator for one of `METHODS`, given those of the `shared` settings that it has."""
    model = make_method(name)
    return model.set_params(**{key: shared[key] for key in shared.keys() & model.get_params().keys()})
