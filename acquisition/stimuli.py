"""The stimuli of an experiment, played or not."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Literal

import numpy as np

from .errors import InputError, some
from .sounds import Sound, read_sound
from .space import Parameter, Space
from .tables.values import as_label

IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".gif", ".webp")
FRAME_S = 0.005
"""The step between the frames of any feature that runs in time. Frame i is centred (i + ½) steps after onset."""
BLANK = "blank"
"""The id of the stimulus that presents nothing."""
_RECENT = 256
"""So many of a space's new ids are kept apart from the older ones, which are then not copied at each trial."""

Kind = Literal["sound", "image", "movie", "parameters"]


def held(frames: np.ndarray, ends_s: np.ndarray) -> np.ndarray:
    """(frame, channel) values that each last until their end, as their means over each step of `FRAME_S`."""
    edges_s, steps_s = np.r_[0, ends_s], np.arange(max(round(ends_s[-1] / FRAME_S), 1) + 1) * FRAME_S
    totals = np.r_[np.zeros((1, frames.shape[1])), np.cumsum(frames * np.diff(edges_s)[:, None], 0)]
    at = (edges_s.searchsorted(steps_s, "right") - 1).clip(0, len(frames) - 1)
    return (np.diff(totals[at] + frames[at] * (steps_s - edges_s[at])[:, None], axis=0) / FRAME_S).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Stimuli:
    """Ids, and what is known of each: a sound or an image, parameters, a group, features. Never changed in place."""

    ids: tuple[str, ...]
    kind: Kind = "parameters"
    media: tuple[Path | Sound | None, ...] = ()
    """One for each id, or empty for parameters only. None where the file is not on this computer."""
    parameters: Mapping[str, np.ndarray] = field(default_factory=dict)
    """(stimulus,) for each name: floats (NaN where absent), or text for categories."""
    groups: tuple[str, ...] = ()
    """One for each id, or empty."""
    features: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)
    """The user's or a plugin's feature sets. For each stimulus a vector, or (frame, channel) every `FRAME_S`.

    A stimulus that was added without a set has NaN in it.
    """
    descriptors: Mapping[str, Sequence[np.ndarray]] = field(default_factory=dict)
    """Built-in features, one array for each stimulus, from `analysis.describe` or an experiment file."""
    declared: tuple[Parameter, ...] = ()
    """What some of the `parameters` are: circles, categories or ranges. The rest are recognised from their values."""
    fitted: int = 0
    """In a pool that grew, how many leading stimuli set the features' scales. 0 stands for all."""
    space: Space | None = None
    """If guidance may make new stimuli, the space that it takes their parameters from."""
    recipes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By id, how each sound or image that `Experiment.create_stimuli` made came about, as JSON values."""
    frame_rate_hz: float | None = None
    """That of the movies, where their files do not give it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "parameters", {name: np.asarray(column) for name, column in self.parameters.items()})
        if len(self.positions) < len(self.ids):
            repeated = [name for name, times in Counter(self.ids).items() if times > 1]
            raise InputError(f"These stimuli are listed more than once: {some(repeated)}. Give each its own id.")
        for name, column in (*self.parameters.items(), *self.features.items()):
            if len(column) != len(self.ids):
                raise InputError(f"{name!r} has {len(column)} rows for {len(self.ids)} stimuli. Give one for each.")
        for parameter in self.declared if self.ids else ():
            if parameter.name not in self.parameters:
                raise InputError(
                    f"{parameter.name} is declared, but the stimuli have no such parameter. Check its name."
                )

    @classmethod
    def of_points(cls, space: Space, points: Mapping[str, Mapping[str, Any] | None]) -> Stimuli:
        """Stimuli of a space, from each id's values by parameter. A blank has None."""
        given = [values for values in points.values() if values is not None]
        if any(values.keys() != set(space.names) for values in given):
            raise InputError(f"A point needs a value for each of {some(space.names, 24)}, and for nothing else.")
        for parameter in space.parameters:
            parameter.check([values[parameter.name] for values in given])
        columns = {
            p.name: np.array(
                [
                    ("" if p.levels else np.nan)
                    if values is None
                    else (as_label if p.levels else float)(values[p.name])
                    for values in points.values()
                ],
                object if p.levels else float,
            )
            for p in space.parameters
        }
        return cls(tuple(points), parameters=columns, declared=space.parameters, space=space)

    def with_points(self, points: Mapping[str, Mapping[str, Any] | None]) -> Stimuli:
        """These stimuli of a space, followed by those that `of_points` gives. No old id is looked at again."""
        if self.space is None:
            raise InputError("Only the stimuli of a space can take new points. Add listed stimuli with their table.")
        more = Stimuli.of_points(self.space, points)
        allowed = zip(points.items(), self.space.allows(more.parameters), strict=True)
        if excluded := [name for (name, values), kept in allowed if values and not kept]:
            raise InputError(f"A rule of the space excludes {some(excluded)}. Give other values, or change the rule.")
        if self.media or self.features or self.groups or self.parameters.keys() != more.parameters.keys():
            return self.extended(more.with_feature_sets_of(self))
        if known := [name for name in points if name in self.positions]:
            raise InputError(f"These stimuli are listed more than once: {some(known)}. Give each its own id.")
        grown = copy(self)
        columns = {name: np.concatenate([column, more.parameters[name]]) for name, column in self.parameters.items()}
        older, recent = self.positions.maps if isinstance(self.positions, ChainMap) else (self.positions, {})
        recent = {**recent, **{name: position for position, name in enumerate(points, len(self))}}
        positions = ChainMap(older, recent) if len(recent) < _RECENT else {**older, **recent}
        vars(grown).update(ids=self.ids + more.ids, parameters=columns, positions=positions, fitted=0)
        return grown

    def point(self, position: int) -> dict[str, Any] | None:
        """One stimulus's value of each parameter that it has, or None if it has none, like a blank."""
        values = {name: column.item(position) for name, column in self.parameters.items()}
        return {name: value for name, value in values.items() if value == value and value != ""} or None

    def points(self, start: int = 0) -> dict[str, dict[str, Any] | None]:
        """The `point` of each stimulus from a position on, by id, as `with_points` takes them."""
        return {name: self.point(position) for position, name in enumerate(self.ids[start:], start)}

    def id_of(self, values: Mapping[str, Any] | None) -> str | None:
        """That of the first stimulus with these values, if there is one. None stands for the blank."""
        if values is None:
            return BLANK if BLANK in self.positions else None
        same = np.logical_and.reduce([self.parameters[name] == value for name, value in values.items()])
        return self.ids[same.argmax()] if same.any() else None

    def free_id(self, taken: Collection[str] = ()) -> str:
        """The id for a space's next new point, such as `"p0017"`, after those already `taken` for others."""
        names = (f"p{number:04}" for number in count(len(self) + len(taken) + (BLANK not in self.positions)))
        return next(name for name in names if name not in self.positions and name not in taken)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def positions(self) -> dict[str, int] | ChainMap[str, int]:
        """Where each id stands in `ids`."""
        return {name: position for position, name in enumerate(self.ids)}

    def index(self, stimulus: str) -> int:
        """Where an id stands in `ids`."""
        if stimulus not in self.positions:
            raise InputError(f"Unknown stimulus {stimulus!r}. List it among the stimuli, or use: {some(self.ids, 5)}.")
        return self.positions[stimulus]

    def sound(self, position: int) -> Sound:
        """The sound of one stimulus, read from its file if need be."""
        medium = self.media[position] if self.kind == "sound" else None
        if medium is None:
            raise InputError(f"There is no sound file for {self.ids[position]!r} on this computer.")
        return medium if isinstance(medium, Sound) else read_sound(medium)

    def with_features(self, name: str, features: Sequence[np.ndarray] | np.ndarray) -> Stimuli:
        """These stimuli with one more feature set, or with that name's replaced."""
        with np.errstate(over="ignore"):  # what overflows is refused below
            arrays = [np.atleast_1d(np.asarray(array, np.float32)) for array in features]
        if len({(array.ndim, array.shape[-1]) for array in arrays}) > 1 or any(array.ndim > 2 for array in arrays):
            raise InputError(f"The features {name!r} differ in shape. Give each stimulus a vector of one length.")
        if not all(np.isfinite(array).all() for array in arrays):
            raise InputError(f"The features {name!r} hold values that are not finite numbers. Fill them in.")
        return replace(self, features={**self.features, name: arrays}, fitted=0)

    def subset(self, positions: Iterable[int]) -> Stimuli:
        """The stimuli at some positions in `ids`, in that order, with all that is known of them."""
        chosen = list(positions)

        def pick(values: Sequence) -> tuple:
            return tuple(values[position] for position in chosen) if len(values) else ()

        return replace(
            self,
            ids=pick(self.ids),
            media=pick(self.media),
            parameters={name: column[np.array(chosen, int)] for name, column in self.parameters.items()},
            groups=pick(self.groups),
            features={name: pick(arrays) for name, arrays in self.features.items()},
            descriptors={name: pick(arrays) for name, arrays in self.descriptors.items()},
            fitted=0,
            recipes={name: self.recipes[name] for name in pick(self.ids) if name in self.recipes},
        )

    def extras(self) -> dict[str, Any]:
        """`declared`, `fitted`, `space` and `recipes` as JSON values, for files."""
        declared = [asdict(parameter) for parameter in self.declared]
        space = self.space and self.space.to_data()
        rate = {"frame_rate_hz": self.frame_rate_hz} if self.frame_rate_hz else {}
        return {"declared": declared, "fitted": self.fitted, "space": space, "recipes": dict(self.recipes), **rate}

    def with_extras(self, stored: Mapping[str, Any]) -> Stimuli:
        """With what `extras` gave. Files of release 0.1.0 have none of its keys."""
        declared = tuple(Parameter(**fields) for fields in stored.get("declared", ()))
        space = Space.from_data(stored["space"]) if stored.get("space") else None
        recipes = {name: recipe for name, recipe in stored.get("recipes", {}).items() if name in self.positions}
        return replace(
            self,
            declared=declared,
            fitted=int(stored.get("fitted", 0)),
            space=space,
            recipes=recipes,
            frame_rate_hz=stored.get("frame_rate_hz"),
        )

    def with_feature_sets_of(self, other: Stimuli) -> Stimuli:
        """These stimuli, with NaN for each feature set that only the `other` has."""
        features = dict(self.features)
        for name, arrays in other.features.items():
            if name not in features:
                features[name] = [np.full((1, arrays[0].shape[-1])[-arrays[0].ndim :], np.nan, np.float32)] * len(self)
        return replace(self, features=features)

    def extended(self, more: Stimuli) -> Stimuli:
        """These stimuli followed by more of the same kind. A parameter that one side lacks is left empty there."""
        if not self.ids:
            return more
        if more.kind != self.kind:
            raise InputError(f"The experiment's stimuli are of the kind {self.kind!r}; {more.kind!r} cannot join them.")
        if lacking := self.features.keys() ^ more.features.keys():
            raise InputError(f"Old and new stimuli must have the same feature sets; one side lacks {some(lacking)}.")
        for name, arrays in self.features.items():
            if more.ids and len({(array.ndim, array.shape[-1]) for array in (arrays[0], more.features[name][0])}) > 1:
                raise InputError(f"The features {name!r} differ in shape between old and new stimuli. Make them alike.")
        sides, parameters = (self, more), {}
        for name, column in {**self.parameters, **more.parameters}.items():
            blank = np.nan if column.dtype.kind == "f" else ""
            parameters[name] = np.concatenate([s.parameters.get(name, np.full(len(s), blank)) for s in sides])
        groups = (self.groups or ("",) * len(self)) + (more.groups or ("",) * len(more))
        return Stimuli(
            self.ids + more.ids,
            self.kind,
            self.media + more.media,
            parameters,
            groups if any(groups) else (),
            {name: [*arrays, *more.features[name]] for name, arrays in self.features.items()},
            {
                name: [*arrays, *more.descriptors[name]]
                for name, arrays in self.descriptors.items()
                if name in more.descriptors
            },
            tuple({parameter.name: parameter for parameter in (*more.declared, *self.declared)}.values()),
            space=self.space,
            frame_rate_hz=self.frame_rate_hz,
            recipes={**self.recipes, **more.recipes},
        )
