"""neo Blocks and Segments. Their quantities become seconds here, once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..choices import Choices
from ..errors import InputError
from ..tables.values import as_label
from ..trials import seconds
from .contents import QUALITY, Contents, Events, from_trains, told_apart

_BOOKKEEPING = ("nix_name", "neo_name", "name", "description", "file_origin")


def read(source: Any, choices: Choices) -> list[Contents]:
    """One part for each segment."""
    import neo

    if not isinstance(source, neo.Block | neo.Segment):
        raise InputError(f"A {type(source).__name__} cannot be loaded. Give a path, or a neo Block or Segment.")
    segments = [source] if isinstance(source, neo.Segment) else list(source.segments)
    groups = source.groups if isinstance(source, neo.Block) else []
    holders: dict[int, list[str]] = {}
    for group in groups:
        if group.name and len(group.spiketrains) <= len(segments):
            for train in group.spiketrains:
                holders.setdefault(id(train), []).append(group.name)
    return [_segment(segment, holders, len(segments) > 1) for segment in segments]


def _segment(segment: Any, holders: dict[int, list[str]], several: bool) -> Contents:
    originals = list(segment.spiketrains)
    trains = [_loaded(train) for train in originals]
    names = _unit_ids(trains, [holders.get(id(train), [""])[0] for train in originals])
    times = {name: np.asarray(seconds(train.times)).ravel() for name, train in zip(names, trains, strict=True)}
    labels: dict[str, dict[str, str]] = {}
    for name, train in zip(names, trains, strict=True):
        for key, value in _scalars(train.annotations).items():
            labels.setdefault(key, {})[name] = as_label(value)
    curated = {unit: text for unit, text in labels.get("group", {}).items() if text in ("good", "mua", "noise")}
    if curated:
        labels[QUALITY] = labels.get(QUALITY, {}) | curated

    channels = [_loaded(channel) for channel in (*segment.events, *segment.epochs)]
    titles = told_apart(as_label(channel.name or type(channel).__name__.lower()) for channel in channels)
    events = dict(zip(titles, map(_events, channels), strict=True))
    spans_s, unit_spans_s = None, {}
    if trains:
        bounds = np.array([[seconds(train.t_start), seconds(train.t_stop)] for train in trains], float)
        whole = np.array([[bounds[:, 0].min(), bounds[:, 1].max()]])
        # Readers that know no better stop a train at its last spike, which says nothing of the recording.
        stated = [not len(t) or stop > t.max() + 1e-6 for t, stop in zip(times.values(), bounds[:, 1], strict=True)]
        if all(stated) or several:
            spans_s = whole
        if all(stated):
            unit_spans_s = {
                u: bound[None] for u, bound in zip(names, bounds, strict=True) if not np.allclose(bound, whole)
            }
        details = _scalars(segment.annotations)
        if "stimulus" in details:
            events = {name: _with_stimulus(channel, details["stimulus"]) for name, channel in events.items()}
        if "stimulus" in details or (several and not events):
            onset_s = np.array([0.0 if whole[0, 0] <= 0 < whole[0, 1] else whole[0, 0]])
            columns = {key: np.array([value], object) for key, value in details.items()}
            columns |= {"name": np.array([segment.name], object)} if segment.name else {}
            events["segments"] = Events(onset_s, columns, whole[:, 1] - onset_s)
    return from_trains(times, events=events, unit_labels=labels, spans_s=spans_s, unit_spans_s=unit_spans_s)


def _with_stimulus(events: Events, stimulus: Any) -> Events:
    """Any event in a segment of one stimulus could be its onset."""
    column = {"stimulus": np.full(len(events), stimulus, object)}
    return replace(events, columns=column | dict(events.columns))


def _loaded(item: Any) -> Any:
    """The object itself, where neo read lazily and gave a proxy."""
    return item.load() if type(item).__name__.endswith("Proxy") else item


def _unit_ids(trains: list[Any], groups: list[str]) -> list[str]:
    """The first kind of name that tells all the trains apart, or else their positions."""
    keys = ("unit", "cluster_id", "unit_id", "id")
    annotated = [[train.annotations.get(key) for train in trains] for key in keys]
    names = [train.name for train in trains]
    for candidate in (groups, annotated[0], annotated[1], names, annotated[3], annotated[2]):
        ids = ["" if name is None else as_label(name) for name in candidate]
        if all(ids) and len(set(ids)) == len(ids):
            return ids
    return told_apart(as_label(name or position) for position, name in enumerate(names))


def _scalars(annotations: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value.item() if isinstance(value, np.ndarray) else value
        for key, value in annotations.items()
        if key not in _BOOKKEEPING and (np.isscalar(value) or (isinstance(value, np.ndarray) and value.ndim == 0))
    }


def _events(channel: Any) -> Events:
    times_s = np.asarray(seconds(channel.times)).ravel()
    labels = np.array([as_label(label) for label in np.ravel(channel.labels)], object)
    columns = {"label": labels} if len(labels) == len(times_s) and any(labels) else {}
    columns |= {name: np.asarray(values) for name, values in channel.array_annotations.items()}
    durations_s = np.asarray(seconds(channel.durations)).ravel() if hasattr(channel, "durations") else None
    return Events(times_s, columns, durations_s, kind="table")
