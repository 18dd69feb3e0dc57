"""Every method of the thesis's chapters 2 and 3, by name. A method's code is imported when it is first made."""

from __future__ import annotations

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


def make_method(name: str, **settings: Any) -> DistanceModel:
    """The unfitted estimator for one of `METHODS`, with any of its own `settings`."""
    check_choice("method", name, METHODS)
    place, fixed = _MAKERS[name]
    return resolve_name(f"{__name__.rpartition('.')[0]}.{place}")(**fixed, **settings)


def configured(name: str, **shared: Any) -> DistanceModel:
    """The estimator for one of `METHODS`, given those of the `shared` settings that it has."""
    model = make_method(name)
    return model.set_params(**{key: shared[key] for key in shared.keys() & model.get_params().keys()})
