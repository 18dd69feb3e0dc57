"""The stimuli of an experiment, played or not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from .errors import InputError, some
from .sounds import Sound, read_sound

IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".gif", ".webp")
FRAME_S = 0.005
"""The step between the frames of any feature that runs in time. Frame i is centred (i + ½) steps after onset."""

Kind = Literal["sound", "image", "parameters"]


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
    """The user's or a plugin's feature sets. For each stimulus a vector, or (frame, channel) every `FRAME_S`."""
    descriptors: dict[str, Sequence[np.ndarray]] = field(default_factory=dict)
    """Built-in features, one array for each stimulus, kept here by `analysis.describe` and in experiment files."""

    def __post_init__(self) -> None:
        if repeated := [name for name, count in Counter(self.ids).items() if count > 1]:
            raise InputError(f"These stimuli are listed more than once: {some(repeated)}. Give each its own id.")
        for name, column in (*self.parameters.items(), *self.features.items()):
            if len(column) != len(self.ids):
                raise InputError(f"{name!r} has {len(column)} rows for {len(self.ids)} stimuli. Give one for each.")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def positions(self) -> dict[str, int]:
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
        arrays = [np.atleast_1d(np.asarray(one, np.float32)) for one in features]
        if len({(one.ndim, one.shape[-1]) for one in arrays}) > 1 or any(one.ndim > 2 for one in arrays):
            raise InputError(f"The features {name!r} differ in shape. Give each stimulus a vector of one length.")
        if not all(np.isfinite(one).all() for one in arrays):
            raise InputError(f"The features {name!r} hold values that are not finite numbers. Fill them in.")
        return replace(self, features={**self.features, name: arrays})

    def extended(self, more: Stimuli) -> Stimuli:
        """These stimuli followed by more of the same kind. A parameter that one side lacks is left empty there."""
        if not self.ids:
            return more
        if more.kind != self.kind:
            raise InputError(f"The experiment's stimuli are of the kind {self.kind!r}; {more.kind!r} cannot join them.")
        if lacking := self.features.keys() ^ more.features.keys():
            raise InputError(f"Old and new stimuli must have the same feature sets; one side lacks {some(lacking)}.")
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
                name: [*own, *more.descriptors[name]]
                for name, own in self.descriptors.items()
                if name in more.descriptors
            },
        )
