"""What a comparison is asked to do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...acquisition.errors import InputError, check_choice
from ..methods import DEFAULT_PAIRS, METHODS, check_pairs
from ..responses.distances import check_distance

PROTOCOLS = {
    "folds": "Cross-validation",
    "fit": "Fitting power",
    "leave-one-out": "Leave one out",
    "leave-five-out": "Leave five out",
    "leave-ten-out": "Leave ten out",
    "groups": "Stimulus groups",
}
"""Each protocol's name and title."""

MOST_SPLITS = 1000
DEFAULT_ROWS = 1000
MOST_ROWS = 4000


@dataclass(frozen=True)
class Plan:
    """The options of `compare`, which explains each. Lists of names may also be given as one text with commas."""

    methods: Sequence[str] = METHODS
    protocols: Sequence[str] = ("folds",)
    distance: str | None = None
    units: Sequence[str] | None = None
    together: bool = False
    selective: float | None = None
    folds: int = 5
    splits: int | None = None
    most_pairs: int = DEFAULT_PAIRS
    most_rows: int = DEFAULT_ROWS
    group_by: str | None = None
    label: str | None = None
    seed: int = 0
    thesis_features: bool = False

    def features_of(self, method: str) -> str:
        """What a method may learn from: "all" the feature sets, or those of the "thesis"."""
        return "thesis" if self.thesis_features and method != "mahalanobis" else "all"

    def __post_init__(self) -> None:
        for field, known in (("methods", METHODS), ("protocols", PROTOCOLS)):
            names = tuple(dict.fromkeys(name.lower() for name in _names(getattr(self, field))))
            for name in names or ("",):
                check_choice(field[:-1], name, known)
            object.__setattr__(self, field, names)
        if self.units is not None:
            object.__setattr__(self, "units", _names(self.units))
            if not self.units:
                raise InputError("The list of units is empty. Name some, or leave it out to compare all.")
        if self.distance is not None:
            object.__setattr__(self, "distance", self.distance.lower())
            check_distance(self.distance)
        check_pairs(self.most_pairs)
        if not 2 <= self.folds <= MOST_SPLITS or not (self.splits is None or 1 <= self.splits <= MOST_SPLITS):
            raise InputError(f"Use from 2 to {MOST_SPLITS:,} folds, and from 1 to {MOST_SPLITS:,} splits.")
        if not 5 <= self.most_rows <= MOST_ROWS:
            raise InputError(f"The sample of stimuli must be from 5 to {MOST_ROWS:,}; it is {self.most_rows:,}.")
        if self.selective is not None and not 0 < self.selective <= 1:
            raise InputError(f"The selectivity screen takes a p value above 0 and up to 1, not {self.selective}.")
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")


def _names(given: str | Sequence[str]) -> tuple[str, ...]:
    names = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    return tuple(dict.fromkeys(name for name in names if name))
