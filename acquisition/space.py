"""Ranges of stimulus parameters, which stand in place of a list of stimuli."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from math import floor, isfinite, log10
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError, check_choice, some
from .space_rules import Rule
from .tables.values import as_label

Scale = Literal["linear", "log", "circular"]

SCALES = ("linear", "log", "circular")
MOST_PARAMETERS = 24
MOST_LEVELS = 100
MOST_RULES = 50
_DIGITS = 4
"""A suggested value is rounded to about this many digits of its range, so that people can read it."""
_PROBES = 20_000
"""Rules must leave one in a thousand of this many random points."""
_COLUMNS = ("parameter", "low", "high", "scale", "unit", "step", "levels", "exclude")
_SCALE_WORDS = {"": "linear", "lin": "linear", "logarithmic": "log", "category": "linear", "categorical": "linear"}


@dataclass(frozen=True)
class Parameter:
    """One parameter of a stimulus: a range of numbers, or a category with levels.

    Parameters
    ----------
    name : str
    low, high : float
        The ends of the range, in `unit`. On a circle they are the same point, as 0 and 360 are. If they are equal,
        the parameter is held fixed. A category has none.
    scale : {"linear", "log", "circular"}
    unit : str
        Shown beside values.
    step : float, optional
        Only ``low``, ``low + step`` and so on are played. It is in `unit`, whatever the scale.
    levels : sequence of str
        The values of a category.
    """

    name: str
    low: float = 0.0
    high: float = 0.0
    scale: Scale = "linear"
    unit: str = ""
    step: float | None = None
    levels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError(f"A parameter is named {self.name!r}. Give it a name in text.")
        check_choice(f"scale of {self.name},", self.scale, SCALES)
        if isinstance(self.levels, str):
            raise InputError(f"The levels of {self.name} are one piece of text. Give a list of them.")
        object.__setattr__(self, "levels", tuple(map(as_label, self.levels)))
        for key in ("low", "high") if self.step is None else ("low", "high", "step"):
            object.__setattr__(self, key, _number(f"{key} of {self.name}", getattr(self, key)))
        if fault := self._fault():
            raise InputError(f"The parameter {self.name} {fault}.")

    def _fault(self) -> str:
        if self.levels:
            if self.low or self.high or self.step or self.scale != "linear":
                return "has levels, and also a range, scale or step. Keep only one or the other"
            if len(set(self.levels)) < len(self.levels) or "" in self.levels:
                return "has an empty level, or the same level twice. Name each level once"
            return ""
        if any(number and not 1e-30 < abs(number) < 1e30 for number in (self.low, self.high, self.step)):
            return "has a number below 1e-30 or above 1e30 in size. Give it in another unit"
        if self.low > self.high:
            return f"runs from {self.low:g} to {self.high:g}. Put the smaller number first"
        if self.scale == "log" and self.low <= 0:
            return f"is on a log scale, and starts at {self.low:g}. Start above 0, or use a linear scale"
        if self.step is not None and not 0 < self.step <= (self.high - self.low) * (1 + 1e-9):
            return f"has a step of {self.step:g}. Give a positive step within its range, in its own unit"
        return ""

    @property
    def fixed(self) -> bool:
        """Whether it has only one value."""
        return len(self.levels) == 1 or (not self.levels and self.low == self.high)

    @property
    def count(self) -> int | None:
        """How many values it can take, or None if it is continuous."""
        if self.levels or self.fixed:
            return len(self.levels) or 1
        if self.step is None:
            return None
        return floor((self.high - self.low) / self.step + (-1e-9 if self.scale == "circular" else 1e-9)) + 1

    def share(self, values: ArrayLike) -> np.ndarray:
        """Values as shares of the range: 0 at `low` and 1 at `high`. Level k of n is at (k + ½) / n."""
        if self.levels:
            given = np.asarray(values, object)
            places = {level: (place + 0.5) / len(self.levels) for place, level in enumerate(self.levels)}
            labels = [as_label(value) for value in given.ravel().tolist()]
            for label in set(labels):
                check_choice(f"level of {self.name},", label, places)
            return np.array([places[label] for label in labels], float).reshape(given.shape)
        numbers = self.numbers(values)
        if self.fixed:
            return 0.5 + 0 * numbers
        if self.scale == "log":
            if (numbers <= 0).any():
                raise InputError(f"{self.name} is on a log scale, and a value of it is not positive. Leave that out.")
            return np.log(numbers / self.low) / np.log(self.high / self.low)
        shares = (numbers - self.low) / (self.high - self.low)
        return shares % 1 if self.scale == "circular" else shares

    def numbers(self, values: ArrayLike) -> np.ndarray:
        """Values as floats, with NaN for none."""
        try:
            return np.asarray(values, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"A value of {self.name} is not a number. Give numbers.") from error

    def value(self, shares: ArrayLike) -> np.ndarray:
        """The inverse of `share`: numbers, or text for a category."""
        shares = np.asarray(shares, float)
        if self.levels:
            return np.array(self.levels, object)[(shares * len(self.levels)).astype(int).clip(0, len(self.levels) - 1)]
        if self.scale == "log":
            return self.low * (self.high / self.low) ** shares
        return self.low + (self.high - self.low) * (shares % 1 if self.scale == "circular" else shares)

    def playable(self, shares: ArrayLike) -> np.ndarray:
        """The nearest values that may be played: within the range, on a step, and without needless digits."""
        values = self.value(shares)
        if self.levels or self.fixed:
            return values
        circular = self.scale == "circular"
        if self.step and (count := self.count):
            steps = np.rint((values - self.low) / self.step)
            values = self.low + self.step * (steps % count if circular else steps.clip(0, count - 1))
            values = values.round(9 - floor(log10(self.step)))
        else:
            finest = min(self.low, self.high - self.low) if self.scale == "log" else self.high - self.low
            values = values.round(_DIGITS - floor(log10(finest)))
        values = values.clip(self.low, self.high) + 0.0
        return np.where(values == self.high, self.low, values) if circular else values

    def check(self, values: Iterable[Any]) -> None:
        """Refuse a value that is not one of the levels, or not a number in the range."""
        for value in values:
            if self.levels:
                check_choice(f"level of {self.name},", as_label(value), self.levels)
            elif not self.low <= _number(f"value of {self.name}", value) <= self.high:
                raise InputError(f"{self.name} is {value}. Give a value from {self.low:g} to {self.high:g}.")


@dataclass(frozen=True)
class WithBlank(Parameter):
    """A column of a table in which some numbers, such as 999, stand for no value."""

    blanks: tuple[float, ...] = ()

    def numbers(self, values: ArrayLike) -> np.ndarray:
        """With NaN for those too."""
        return np.where(np.isin(numbers := super().numbers(values), self.blanks), np.nan, numbers)


@dataclass(frozen=True, init=False)
class Space:
    """Every combination of some parameters' values, but for those that a rule excludes.

    A *point* is a row of shares, one for each parameter: see `Parameter.share`.

    Parameters
    ----------
    parameters : iterable of Parameter
    exclude : str or iterable of str
        Conditions such as ``"hz > 16000 and level_db > 70"``. A point that meets any is never suggested.
    """

    parameters: tuple[Parameter, ...]
    exclude: tuple[str, ...]

    def __init__(self, parameters: Iterable[Parameter], exclude: str | Iterable[str] = ()) -> None:
        object.__setattr__(self, "parameters", tuple(parameters))
        object.__setattr__(self, "exclude", (exclude,) if isinstance(exclude, str) else tuple(exclude))
        if not all(isinstance(parameter, Parameter) for parameter in self.parameters):
            raise InputError("A space is made of Parameter objects, such as Parameter('hz', 500, 32000, 'log').")
        if all(parameter.fixed for parameter in self.parameters):
            raise InputError("A space needs a parameter that varies, and has none. Give one a range or levels.")
        for what, count, most in (
            ("parameters", len(self.parameters), MOST_PARAMETERS),
            ("levels in a category", max(len(parameter.levels) for parameter in self.parameters), MOST_LEVELS),
            ("rules", len(self.exclude), MOST_RULES),
        ):
            if count > most:
                raise InputError(f"The space has {count} {what}, and the limit is {most}. Use fewer.")
        if twice := [name for name, count in Counter(self.names).items() if count > 1]:
            raise InputError(f"The space lists {some(twice)} more than once. Give each parameter its own name.")
        if self.exclude and len(self._remaining) < _PROBES / 1000:
            raise InputError("The rules exclude all, or nearly all, of the space. Loosen them, or narrow the ranges.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Space, (self.parameters, self.exclude)

    @classmethod
    def read(cls, path: Path | str) -> Space:
        """From a table with the columns `parameter`, `low`, `high` and `scale`.

        It may also have `unit`, `step`, `levels` (separated by ``|``, ``;`` or ``,``) and `exclude`, which holds a
        rule in any row.
        """
        from .tables.reading import read_table

        numbers = ("low", "high", "step")
        table = read_table(path, _COLUMNS[:3], text=[name for name in _COLUMNS if name not in numbers], numbers=numbers)
        if unknown := [name for name in table.columns if name not in _COLUMNS]:
            raise InputError(f"{path} has the unknown columns {some(unknown)}. Use only: {some(_COLUMNS)}.")
        parameters, rules = [], []
        for line, row in zip(table.index, table.to_dict("records"), strict=True):
            cells = {str(key): cell for key, cell in row.items() if cell != "" and cell == cell}
            if rule := cells.pop("exclude", ""):
                rules.append(rule)
            try:
                parameters += [parameter_of(cells)] if cells else []
            except InputError as error:
                raise InputError(f"{path}, line {line}: {error}") from error
        try:
            return cls(parameters, rules)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error

    def to_data(self) -> dict[str, Any]:
        """Plain data for JSON, which `from_data` reads."""
        parameters = [{**asdict(parameter), "levels": list(parameter.levels)} for parameter in self.parameters]
        return {"parameters": parameters, "exclude": list(self.exclude)}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Space:
        """From what `to_data` gives."""
        try:
            return cls(**{**data, "parameters": [Parameter(**fields) for fields in data["parameters"]]})
        except (KeyError, TypeError) as error:
            raise InputError(
                f"This is not a space ({error}). Give `parameters`, each with a name and range."
            ) from error

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(parameter.name for parameter in self.parameters)

    def shares(self, values: Mapping[str, ArrayLike]) -> np.ndarray:
        """(point, parameter) from the values of each parameter. One value stands for all points."""
        if unknown := [name for name in values if name not in self.names]:
            raise InputError(f"The space has no parameter {some(unknown)}. Use: {some(self.names, MOST_PARAMETERS)}.")
        if lacking := [p.name for p in self.parameters if p.name not in values and not p.fixed]:
            raise InputError(f"There are no values for {some(lacking)}. Give values for every parameter.")
        columns = [np.ravel(p.share(values[p.name]) if p.name in values else 0.5) for p in self.parameters]
        if len({len(column) for column in columns} - {1}) > 1:
            raise InputError("The parameters have different numbers of values. Give each as many, or just one.")
        points = np.column_stack(np.broadcast_arrays(*columns))
        if not np.isfinite(points).all():
            raise InputError("A parameter's value is not a finite number. Leave that point out.")
        return points

    def points_of(self, columns: Mapping[str, np.ndarray]) -> np.ndarray:
        """`shares` for a stimulus table, where a blank has no values: NaN, or empty text for a category."""
        points = np.full((len(columns[self.names[0]]), len(self.parameters)), np.nan)
        for shares, parameter in zip(points.T, self.parameters, strict=True):
            values = columns[parameter.name]
            present = values != "" if parameter.levels else slice(None)
            shares[present] = parameter.share(values[present])
        return points

    def values(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """(point,) values of each parameter that may be played, nearest to the (point, parameter) shares."""
        return {p.name: p.playable(column) for p, column in zip(self.parameters, points.T, strict=True)}

    def allows(self, values: Mapping[str, np.ndarray]) -> np.ndarray:
        """(point,) where no rule excludes these values."""
        allowed = np.ones(len(values[self.names[0]]), bool)
        for rule in self._rules:
            allowed &= ~rule.holds(values)
        return allowed

    def playable(self, points: np.ndarray) -> np.ndarray:
        """The points moved onto playable values, without those that a rule then excludes."""
        values = self.values(points)
        return np.column_stack([p.share(values[p.name]) for p in self.parameters])[self.allows(values)]

    def spread(self, cube: np.ndarray) -> np.ndarray:
        """`playable` for points spread evenly over the unit cube: a range's end steps get as many as the others."""
        points = cube.copy()
        for column, parameter in zip(points.T, self.parameters, strict=True):
            if parameter.step and parameter.scale == "linear":
                column[:] = np.floor(column * parameter.count) * parameter.step / (parameter.high - parameter.low)
        return self.playable(points)

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, parameter) random playable points."""
        kept = len(self._remaining) / _PROBES if self.exclude else 1.0
        found = np.empty((0, len(self.parameters)))
        while len(found) < count:
            found = np.vstack([found, self.spread(rng.random((int(count / kept) + 1, len(self.parameters))))])
        return found[:count]

    @cached_property
    def _rules(self) -> list[Rule]:
        return [
            Rule(text, {parameter.name: parameter.levels for parameter in self.parameters}) for text in self.exclude
        ]

    @cached_property
    def _remaining(self) -> np.ndarray:
        return self.spread(np.random.default_rng(0).random((_PROBES, len(self.parameters))))


def parameter_of(cells: dict[str, Any]) -> Parameter:
    """From the filled cells of one row of a table."""
    name, scale = cells.pop("parameter", ""), cells.pop("scale", "").casefold()
    listed = cells.pop("levels", "")
    separator = next((mark for mark in "|;" if mark in listed), ",")
    levels = tuple(level.strip() for level in listed.split(separator)) if listed else ()
    if len(levels) == 1 and re.search(r"[\s/]", listed):
        raise InputError(f"{name} has the one level {listed!r}. Put | between its levels.")
    if not levels and (scale.startswith("categor") or not {"low", "high"} <= cells.keys()):
        raise InputError(f"The parameter {name} needs both low and high, or levels if it is a category. Fill them in.")
    made = Parameter(name, scale=_SCALE_WORDS.get(scale, scale), levels=levels, **cells)  # pyright: ignore[reportArgumentType]
    if made.scale == "circular" and (turn := round(made.high - made.low + (made.step or 1), 6)) in (180, 360):
        raise InputError(
            f"{name} is circular, so {made.low:g} and {made.high:g} would be the same point. "
            f"For a turn of {turn:g}, give {made.low + turn:g} as high."
        )
    return made


def _number(what: str, given: Any) -> float:
    try:
        number = float(given)
    except (TypeError, ValueError):
        number = np.nan
    if not isfinite(number):
        raise InputError(f"The {what} is {given!r}. Give a finite number.")
    return number
