"""Plugins' sections in a file, so that the settings file gives the whole report again without the plugins' inputs."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ....acquisition.errors import InputError
from ....acquisition.files.archives import Arrays, check_version, read_archive, write_archive
from ...charts import Area, Band, Bars, Chart, Image, Labels, Line, Pictures, Points, Rule, Span
from ...plugin.sections import ReportSection

FILE = "sections.npz"
VERSION = 1
MOST_BYTES = 10**9
_KINDS = {
    kind.__name__: kind
    for kind in (ReportSection, Chart, Area, Band, Bars, Image, Labels, Line, Pictures, Points, Rule, Span)
}
"""All that reading can make."""


def write_sections(sections: Sequence[ReportSection], path: Path) -> None:
    """The arrays, beside an `index` in JSON that holds everything else."""
    arrays: Arrays = {}
    index = json.dumps({"version": VERSION, "sections": _plain(sections, arrays)})
    write_archive(path, arrays | {"index": np.frombuffer(index.encode(), np.uint8)}, compressed=True)


def read_sections(path: Path) -> list[ReportSection]:
    try:
        return read_archive(path, "the plugins' sections", MOST_BYTES, _sections)
    except InputError as error:
        raise InputError(f'{error} Or set "sections" to null in the settings file.') from error


def _sections(arrays: Arrays) -> list[ReportSection]:
    index = json.loads(arrays["index"].tobytes())
    check_version(index["version"], VERSION)
    return [ReportSection(**vars(section)) for section in _rebuilt(index["sections"], arrays)]


def _plain(value: Any, arrays: Arrays) -> Any:
    """As JSON, in which an object's one key says what it stands for. What has no such form becomes its text."""
    if kind := next((kind for kind in _KINDS.values() if isinstance(value, kind)), None):
        return {kind.__name__: {field.name: _plain(getattr(value, field.name), arrays) for field in fields(kind)}}
    if isinstance(value, pd.DataFrame):
        columns = [column.astype(object).where(column.notna(), None).tolist() for _, column in value.items()]
        return {"table": _plain([[str(title) for title in value.columns], columns], arrays)}
    if isinstance(value, Mapping):
        return {"mapping": _plain(list(value.items()), arrays)}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if not array.ndim or array.dtype.kind not in "biuf":
            return _plain(array.tolist(), arrays)
        name = f"arr_{len(arrays)}"
        arrays[name] = array
        return {"array": name}
    if value is None or isinstance(value, str | int | float):
        return value
    return [_plain(part, arrays) for part in value] if isinstance(value, Sequence) else str(value)


def _rebuilt(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return tuple(_rebuilt(part, arrays) for part in value)
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "array":
        return arrays[content]
    if kind == "mapping":
        return dict(_rebuilt(content, arrays))
    if kind == "table":
        titles, columns = _rebuilt(content, arrays)
        return pd.DataFrame(dict(enumerate(map(list, columns))), dtype=object).set_axis(list(titles), axis=1)
    return _KINDS[kind](**{name: _rebuilt(part, arrays) for name, part in content.items()})
