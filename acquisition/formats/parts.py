"""Putting the parts of a recording on one clock, when acquisition was paused or its clock restarted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..trials import Spikes
from .contents import Contents, Events, look_up, positions_in, unit_ids
from .streams import Stream, TimeMap, chained

GAP_S = 2.0
"""The least time between pieces that are laid end to end."""


def merged(parts: Sequence[Contents]) -> Contents:
    """One `Contents` from several. No trial can reach across a break, and a unit is missing where it is absent."""
    if len(parts) == 1:
        return parts[0]
    spans = [_spans(part) for part in parts]
    hulls = np.array([(span[0, 0], span[-1, 1]) for span in spans])
    restarts = bool((hulls[1:, 0] < hulls[:-1, 1]).any())
    shifts = end_to_end(hulls) if restarts else np.zeros(len(parts))
    spans = [span + shift for span, shift in zip(spans, shifts, strict=True)]
    units = unit_ids(unit for part in parts for unit in part.units)
    spikes = Spikes.sorted(
        np.concatenate([part.spikes.times_s + shift for part, shift in zip(parts, shifts, strict=True)]),
        np.concatenate([look_up(positions_in(units, part.units), part.spikes.unit) for part in parts]),
    )
    unit_spans: dict[str, list[np.ndarray]] = {unit: [] for unit in units}
    events: dict[str, list[Events]] = {}
    labels: dict[str, dict[str, str]] = {}
    streams: dict[str, list[Stream]] = {}
    for part, span, shift in zip(parts, spans, shifts, strict=True):
        for unit in part.units:
            unit_spans[unit].append(part.unit_spans_s[unit] + shift if unit in part.unit_spans_s else span)
        for name, channel in part.events.items():
            events.setdefault(name, []).append(channel.shifted(shift))
        for name, by_unit in part.unit_labels.items():
            labels.setdefault(name, {}).update(by_unit)
        for name, stream in part.streams.items():
            streams.setdefault(name, []).append(stream.moved(TimeMap.line(y=shift)))
    special = {unit for part in parts for unit in part.unit_spans_s}
    remarks = tuple(dict.fromkeys(remark for part in parts for remark in part.remarks))
    if restarts:
        remarks += (f"The clock restarts, so the {len(parts)} parts were laid end to end, each with its own events.",)
    return Contents(
        units,
        spikes,
        {name: chained_events(pieces) for name, pieces in events.items()},
        labels,
        np.concatenate(spans),
        {
            unit: np.concatenate(found)
            for unit, found in unit_spans.items()
            if len(found) < len(parts) or unit in special
        },
        remarks,
        "invented" if restarts else parts[0].clock,
        parts=len(parts),
        streams={name: chained(pieces) for name, pieces in streams.items()},
        acquired_at=parts[0].acquired_at,
    )


def end_to_end(spans_s: np.ndarray) -> np.ndarray:
    """The whole seconds to add to each (start, stop) so that each follows the one before, after a gap."""
    steps = np.ceil(spans_s[:-1, 1] - spans_s[1:, 0] + GAP_S)
    return np.r_[0.0, steps.cumsum()]


def _spans(part: Contents) -> np.ndarray:
    if part.spans_s is not None:
        return part.spans_s
    times_s = np.concatenate(
        [
            part.spikes.times_s[[0, -1]] if len(part.spikes.times_s) else [],
            *(events.times_s for events in part.events.values()),
        ]
    )
    times_s = times_s[np.isfinite(times_s)]
    return np.array([[times_s.min(), times_s.max()] if len(times_s) else [0.0, 0.0]])


def chained_events(pieces: list[Events]) -> Events:
    """One channel from its pieces in successive parts of a recording."""
    if len(pieces) == 1:
        return pieces[0]
    names = dict.fromkeys(name for piece in pieces for name in piece.columns)
    columns = {
        name: np.concatenate(
            [p.columns[name].astype(object) if name in p.columns else np.full(len(p), "", object) for p in pieces]
        )
        for name in names
    }
    durations_s = np.concatenate([np.full(len(p), np.nan) if p.durations_s is None else p.durations_s for p in pieces])
    views = dict.fromkeys(name for piece in pieces for name in piece.views)
    return replace(
        pieces[0],
        times_s=np.concatenate([piece.times_s for piece in pieces]),
        columns=columns,
        durations_s=durations_s,
        views={name: chained_events([piece.views[name] for piece in pieces if name in piece.views]) for name in views},
    )
