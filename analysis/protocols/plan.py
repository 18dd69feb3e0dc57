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
    """The options of `compare`. Lists of names may also be given as one text with commas."""

    methods: Sequence[str] = METHODS
    protocols: Sequence[str] = ("folds",)
    distance: str | None = None
    """One of `DISTANCES`; by default the experiment's own."""
    units: Sequence[str] | None = None
    """By default all that are not excluded."""
    together: bool = False
    """Treat the units as one population."""
    selective: float | None = None
    """Keep only the cells whose ANOVA across stimuli has a p value below this."""
    folds: int = 5
    splits: int | None = None
    """How many times to leave stimuli out: by default 20 for five or ten, and each of up to 64 for one."""
    most_pairs: int = DEFAULT_PAIRS
    most_rows: int = DEFAULT_ROWS
    """More played stimuli, or segments, than this are subsampled."""
    group_by: str | None = None
    """The parameter that groups the stimuli, in place of their `group` column. Numbers are split at the median."""
    label: str | None = None
    """The unit label that groups the cells; by default one called area, region or group."""
    seed: int = 0
    thesis_features: bool = False
    """Give the thesis's methods only the thesis's features."""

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
