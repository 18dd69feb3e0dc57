"""What a ready-made space is: default ranges, the limits of what can be rendered, and a function that renders."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..errors import InputError, some
from ..files.saving import atomic
from ..sounds import Sound
from ..space import Parameter, Space
from ..space_rules import Rule

RENDER = "render"
"""The parameter whose one level names the ready-made space that renders the files."""

Values = Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class ReadyMade:
    """A kind of stimulus that isoresponse renders itself. Users may change its ranges, but not its parameters.

    Parameters
    ----------
    name : str
    description : str
        What is rendered, with the convention for level or luminance.
    parameters : tuple of Parameter
        With their default ranges. All are numbers.
    render : callable
        From each parameter's value to a `Sound`, or to an image as uint8 of shape (row, column). The same values must
        always give the same result.
    blank : mapping of str to float
        The values that make a stimulus blank, such as a contrast of 0.
    limits : mapping of str to str
        From a rule that holds where rendering would go wrong, to the reason. They are tested at the ranges' ends.
    medium : {"sound", "image"}
    """

    name: str
    description: str
    parameters: tuple[Parameter, ...]
    render: Callable[[Values], Sound | np.ndarray]
    blank: Mapping[str, float]
    limits: Mapping[str, str] = field(default_factory=dict)
    medium: Literal["sound", "image"] = "sound"

    @property
    def space(self) -> Space:
        """With the default ranges."""
        return Space([*self.parameters, Parameter(RENDER, levels=(self.name,))])

    def check(self, space: Space) -> None:
        """Refuse a space with other parameters, or whose ranges reach a stimulus that cannot be rendered faithfully."""
        names, given = [p.name for p in self.parameters], {p.name: p for p in space.parameters if p.name != RENDER}
        if unknown := [name for name in given if name not in names]:
            raise InputError(f"A {self.name} has no parameter {some(unknown)}. Use only: {some(names, 24)}.")
        if lacking := [name for name in names if name not in given or given[name].levels]:
            raise InputError(f"A {self.name} needs a range for {some(lacking)}. To hold one fixed, give low = high.")
        corners = np.array(list(product(*({p.low, p.high} for p in given.values()))))
        for rule, reason in self.limits.items():
            if Rule(rule, dict.fromkeys(given, ())).holds(dict(zip(given, corners.T, strict=True))).any():
                raise InputError(f"These ranges reach a {self.name} that {reason}, where {rule}. Narrow them.")

    def stimulus(self, space: Space, values: Values | None) -> Sound | np.ndarray:
        """The sound or image with these values, or with None the space's blank."""
        return self.render(values or {**{p.name: p.high for p in space.parameters}, **self.blank})

    def file(self, folder: Path, space: Space, stimulus: str, values: Values | None) -> Path:
        """The file of a stimulus, which is rendered unless it is there already.

        Parameters
        ----------
        folder : path
        space : Space
        stimulus : str
            Its id begins the file's name. A hash of the values follows, so no other run's file can be taken for it.
        values : mapping, optional
            By parameter. None for a blank, which is as long or as large as the longest or largest stimulus.

        Returns
        -------
        path
        """
        used = values or {parameter.name: parameter.high for parameter in space.parameters}
        mark = hashlib.sha256(json.dumps([self.name, values is None, dict(used)], sort_keys=True).encode()).hexdigest()
        path = folder / f"{stimulus}-{mark[:8]}.{'wav' if self.medium == 'sound' else 'png'}"
        if not path.is_file():
            made = self.stimulus(space, values)
            with atomic(path) as draft:
                _save(made, draft)
        return path


def renderer_name(space: Space) -> str | None:
    """That of the ready-made space that renders a space's files, if it names one."""
    if not (parameter := next((p for p in space.parameters if p.name == RENDER), None)):
        return None
    if len(parameter.levels) != 1:
        raise InputError(f"The parameter {RENDER!r} names a ready-made space in its levels. Give one, or rename it.")
    return parameter.levels[0]


def fixed(name: str, value: float, unit: str = "") -> Parameter:
    """A parameter that is held at one value."""
    return Parameter(name, value, value, unit=unit)


def _save(made: Sound | np.ndarray, path: Path) -> None:
    if isinstance(made, Sound):
        import soundfile

        if not np.abs(made.samples).max() <= 1:
            raise InputError("This stimulus would clip, so it was not written. Lower the space's highest level.")
        soundfile.write(path, made.samples, made.rate_hz, "PCM_24")
    else:
        from PIL import Image

        Image.fromarray(made).save(path, compress_level=1)
