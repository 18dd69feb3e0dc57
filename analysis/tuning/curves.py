"""A cell's response along one parameter: the measured means, and the model's curve, with the others held."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...acquisition.quantities import Quantity
from ..geometry.lines import FEW_VALUES, grid
from ..model.base import ResponseModel
from ..model.parametric import Tuning

POINTS = 65
_MOST_LEVELS = 32
_BINS = 12
_NEAR_SHARE = 0.2
"""Where too little was played on a slice, the means are of this share of the trials, those nearest to it."""
_FULL, _WIDENING = 0.75, 1.4
"""A `Tip` has this share of the strongest response, and the peak grows at least this many times as wide above it."""


class Measured(NamedTuple):
    """(level,) for each value that was played, or each bin of values."""

    shares: np.ndarray
    mean: np.ndarray
    error: np.ndarray
    """The standard error of the mean; NaN for a single trial."""
    trials: np.ndarray


class Modelled(NamedTuple):
    """(point,) the expected response, with the ends of its 95% interval."""

    shares: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Tip(NamedTuple):
    """Where a cell responds fully to the faintest stimulus, as at the tip of a V-shaped response area."""

    point: np.ndarray
    place: int
    """The parameter in which stronger stimuli widen the peak."""
    intensity: str


@dataclass(frozen=True, eq=False)
class Curves:
    """Along one parameter, in spikes/s or the trials' unit. Places are shares of the parameter's range."""

    quantity: Quantity
    held: str
    """What the other parameters are, as in "at 60 dB"; empty if there are none, or they are averaged over."""
    measured: Mapping[str, Measured]
    modelled: Mapping[str, Modelled]
    """Both by condition, such as "laser on", the reference first; or under "" where there are no conditions."""
    scaled: bool = False
    """Whether the means are of trials near the held values, scaled to those values by the model."""


class Slicer:
    """Cuts curves from the cells of one model."""

    def __init__(self, model: ResponseModel) -> None:
        self._model, self._data = model.alone, model.data
        self.quantities = [Quantity.of(parameter) for parameter in model.basis.parameters]
        self.varied = [place for place, parameter in enumerate(model.basis.parameters) if not parameter.fixed]
        self.ranges = [place for place in self.varied if not self.quantities[place].parameter.levels]
        self.intensities = [place for place in self.ranges if self.quantities[place].intensity]
        self._points = model.basis.shares
        self._values = [np.unique(column[np.isfinite(column)]) for column in self._points.T]
        edges_s, index = self._data.sums.edges_s, self._data.conditions
        self.per_trial = 1.0 if edges_s is None else 1 / float(edges_s[-1] - edges_s[0])
        """Turns a trial's response into the unit that is shown."""
        self.conditions = {", ".join(f"{name} {level}" for name, level in index.reference.items()): self._data.under()}
        """Each condition's (trial,) mask, the reference first."""
        for name, levels in index.levels.items():
            self.conditions |= {f"{name} {level}": self._data.under({name: level}) for level in levels[1:]}

    def tuning(self, cell: int, condition: int = 0) -> Tuning | None:
        """The cell's Gaussian process under one of the `conditions`."""
        model = self._model.limited(list(self.conditions.values())[condition], quick=True) if condition else self._model
        return model.metrics([cell])[0].posterior.tuning

    def point(self, cell: int, values: Mapping[str, Any]) -> np.ndarray:
        """(parameter,) shares at `values`, and otherwise at the best stimulus; on played values where those are few."""
        posterior = self._model.metrics([cell])[0].posterior
        placed = posterior.rows[np.isfinite(self._points[posterior.rows]).all(1)]
        point = (
            self._points[placed[posterior.mean[placed].argmax()]].copy() if len(placed) else np.zeros(len(self._values))
        )
        for place, quantity in enumerate(self.quantities):
            if (value := values.get(quantity.parameter.name)) is not None:
                point[place], played = quantity.parameter.share(value), self._values[place]
                if 0 < len(played) <= _MOST_LEVELS:
                    point[place] = played[self._apart(place, played, point[place]).argmin()]
        return point

    def tip(self, tuning: Tuning, point: np.ndarray, rest: float) -> Tip | None:
        """Of a cell that saturates, so that the strongest stimuli hide what it prefers. `point` is its best."""
        if len(self.intensities) != 1 or not np.isfinite(point).all():
            return None
        (strength,) = self.intensities
        for place in self.ranges:
            if place == strength or len(self._values[place]) <= FEW_VALUES:
                continue
            points = np.tile(point, (len(strengths := self._steps(strength, 9)), len(along := self._steps(place)), 1))
            points[..., strength], points[..., place] = strengths[:, None], along
            latent = tuning.smooth(points.reshape(-1, len(point)), np.float32).mean
            rates = tuning.hyper.link(latent).reshape(points.shape[:2]) - rest
            best = int(rates.sum(0).argmax())
            full = np.flatnonzero(rates[:, best] > _FULL * rates.max())
            spread = (rates[full] / rates[full, best, None] - 0.25).clip(0, 0.5).sum(1)  # a width that has no steps
            if len(full) and spread.max() >= _WIDENING * spread[0]:
                quantity = self.quantities[strength]
                value = quantity.parameter.value(strengths[full[0]])
                return Tip(points[full[0], best], place, quantity.named(value, self.quantities))
        return None

    def line(self, place: int, point: np.ndarray) -> np.ndarray:
        """(point, parameter) through a point, along one parameter, as far as the pool reaches."""
        shares = grid(self.quantities[place].parameter, self._values[place], POINTS)
        return np.where(np.arange(len(point)) == place, shares[:, None], point)

    def curves(self, cell: int, point: np.ndarray | None, ignored: frozenset[str] = frozenset()) -> list[Curves]:
        """Along each parameter through a point. With no point there is no model, and the others are averaged over.

        The measured means also average over the parameters that the cell is known to ignore.
        """
        trials = {}
        for name, mask in self.conditions.items():
            responses = self._data.binned(self._data.units[cell], mask)
            trials[name] = self._points[responses.rows[responses.row]], self.per_trial * responses.counts.sum(1)
        tunings = {} if point is None else {name: self.tuning(cell, k) for k, name in enumerate(self.conditions)}
        found = []
        for place in self.varied:
            others = [k for k in self.varied if k != place and self.quantities[k].parameter.name not in ignored]
            measured, modelled, exact = {}, {}, True
            for name, (points, responses) in trials.items():
                kept, on_slice = np.isfinite(points[:, place]), True
                if point is not None and others:
                    kept, on_slice = self._near(points, kept, point, place, others)
                points, responses, exact = points[kept], responses[kept], exact and on_slice
                if point is not None and (tuning := tunings[name]):
                    modelled[name] = self._modelled(tuning, self.line(place, point), place)
                    if not on_slice:
                        responses = self._carried(tuning, points, responses, point, place, others)
                measured[name] = self._means(place, points[:, place], responses)
            held = ""
            if point is not None and others:
                named = (
                    self.quantities[k].named(self.quantities[k].parameter.value(point[k]), self.quantities)
                    for k in others
                )
                held = f"{'at' if exact else 'near'} {', '.join(named)}"
            found.append(Curves(self.quantities[place], held, measured, modelled, not exact and bool(modelled)))
        return found

    def _steps(self, place: int, most: int = _MOST_LEVELS) -> np.ndarray:
        """The pool's shares of a parameter, thinned evenly."""
        values = self._values[place]
        return values[np.linspace(0, len(values) - 1, min(most, len(values))).round().astype(int)]

    def _modelled(self, tuning: Tuning, line: np.ndarray, place: int) -> Modelled:
        mean, (low, high) = tuning.hyper.link(tuning.smooth(line).mean), tuning.interval(line)
        rates = self.per_trial * np.array([mean, np.minimum(low, mean), np.maximum(high, mean)])
        return Modelled(line[:, place].copy(), *rates.astype(np.float32))

    def _near(
        self, points: np.ndarray, kept: np.ndarray, point: np.ndarray, place: int, others: list[int]
    ) -> tuple[np.ndarray, bool]:
        """The trials on a slice and True; or, where those leave most values out, the nearest ones and False."""
        apart = np.sqrt(sum(self._apart(k, points[:, k], point[k]) ** 2 for k in others))
        kept = kept & np.isfinite(apart)
        on_slice, wanted = kept & (apart < 1e-6), min(len(self._values[place]), _BINS) / 2
        if not kept.any() or len(np.unique(points[on_slice, place])) >= max(wanted, 2):
            return on_slice, True
        along = np.where(kept, self._bins(place, np.nan_to_num(points[:, place])), -1)
        near = np.zeros(len(kept), bool)
        for alike in (along == number for number in np.unique(along[kept])):
            near |= alike & (apart <= np.quantile(apart[alike], _NEAR_SHARE))
        return near, False

    def _carried(
        self,
        tuning: Tuning,
        points: np.ndarray,
        responses: np.ndarray,
        point: np.ndarray,
        place: int,
        others: list[int],
    ) -> np.ndarray:
        """Responses near a slice, as they would have been on it.

        A bin's mean is multiplied by what the model expects on the slice, over what it expects of the bin's trials. So
        a bin that the model gets wrong by a factor is still wrong by it. Signed amplitudes are shifted instead.
        """
        played = np.where(np.isfinite(points), points, point)
        moved = played.copy()
        moved[:, others] = point[others]
        here, there = (self.per_trial * tuning.hyper.link(tuning.smooth(at).mean) for at in (played, moved))
        if (responses < 0).any() or (here <= 0).any():
            return responses + there - here
        _, level, trials = np.unique(self._bins(place, points[:, place]), return_inverse=True, return_counts=True)
        mean_here, mean_there = ((np.bincount(level, rates, len(trials)) / trials)[level] for rates in (here, there))
        return mean_there * (1 + (responses - here) / mean_here)

    def _apart(self, place: int, shares: np.ndarray, share: float) -> np.ndarray:
        parameter, apart = self.quantities[place].parameter, np.abs(shares - share)
        return (
            np.sign(apart.round(9))
            if parameter.levels
            else np.minimum(apart, 1 - apart)
            if parameter.scale == "circular"
            else apart
        )

    def _bins(self, place: int, shares: np.ndarray) -> np.ndarray:
        few = self.quantities[place].parameter.levels or len(self._values[place]) <= _MOST_LEVELS
        return (
            self._values[place].searchsorted(shares) if few else (shares * 2 * _BINS).astype(int).clip(0, 2 * _BINS - 1)
        )

    def _means(self, place: int, shares: np.ndarray, responses: np.ndarray) -> Measured:
        _, level, trials = np.unique(self._bins(place, shares), return_inverse=True, return_counts=True)
        mean = np.bincount(level, responses, len(trials)) / trials
        squares = np.bincount(level, (responses - mean[level]) ** 2, len(trials))
        error = np.sqrt(squares / np.where(trials > 1, trials * (trials - 1), np.nan))
        return Measured(np.bincount(level, shares, len(trials)) / trials, mean, error, trials)
