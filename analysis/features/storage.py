"""Fitted transforms as plain arrays, which `numpy.savez` writes and `numpy.load` reads without pickle."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ...acquisition.errors import InputError

VERSION = 1


def to_arrays(fitted: object, name: str) -> dict[str, np.ndarray]:
    """Nested dataclasses and named tuples as numbered arrays, and under `name` JSON text that says which is which."""
    arrays: dict[str, np.ndarray] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := f"{name}_{len(arrays)}"] = value
            return {"array": key}
        if names := [field.name for field in fields(value)] if is_dataclass(value) else getattr(value, "_fields", ()):
            return {"class": type(value).__name__, "fields": {key: plain(getattr(value, key)) for key in names}}
        if isinstance(value, Mapping):
            return {"fields": {key: plain(part) for key, part in value.items()}}
        if isinstance(value, list | tuple):
            return [plain(part) for part in value]
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps({"version": VERSION, "value": plain(fitted)})
    return arrays | {name: np.array(text)}


def from_arrays(arrays: Mapping[str, np.ndarray], name: str, classes: Iterable[type]) -> Any:
    """What `to_arrays` was given, with tuples for its lists. Nothing is built but the given `classes`."""
    known = {kind.__name__: kind for kind in classes}

    def built(value: Any) -> Any:
        if isinstance(value, list):
            return tuple(built(part) for part in value)
        if not isinstance(value, dict):
            return value
        if "array" in value:
            return arrays[value["array"]]
        parts = {key: built(part) for key, part in value["fields"].items()}
        return known[value["class"]](**parts) if "class" in value else parts

    try:
        stored = json.loads(str(arrays[name]))
        if stored["version"] <= VERSION:
            return built(stored["value"])
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise InputError(f"These arrays hold no whole {name} ({error!r}). Export them again.") from error
    raise InputError(f"This {name} was saved by a later release. Upgrade isoresponse to read it.")
