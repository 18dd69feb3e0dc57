"""Putting sorted spikes and the events of the recording that they were sorted from on one clock.

That clock is the sorted probe's, or the first one's if there are several. It starts at the probe's first saved sample.
Pauses between parts that were sorted together take no time on it, and samples that were lost within a part do.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..choices import Choices, NeedsChoices
from ..errors import InputError, some
from ..tables.values import name_key, natural_key
from ..trials import Spikes
from .contents import Contents, look_up, positions_in, spans_without, touching_joined, unit_ids
from .streams import Sorting, Stream, StreamPart, TimeMap, tie_remarks
from .vendors.spikeglx_files import find_metas, run_folder, run_of

_DEEPEST = 7
_NO_SORTINGS = ("events", "spikes")
_SLACK_S = 1.0
"""A sorter may place spikes this far beyond its data."""


def find_sortings(path: Path) -> list[Path]:
    """The folders of Kilosort or phy within a recording's folder."""
    found = []
    top = path if path.is_dir() else run_folder(path)
    for folder, inner, files in os.walk(top):
        here = Path(folder)
        deeper = len(here.relative_to(top).parts) < _DEEPEST
        inner[:] = [name for name in inner if deeper and name[0] != "." and name not in _NO_SORTINGS]
        if "spike_times.npy" in files:
            found.append(here)
    if path.is_file() and {run_of(meta) for meta in find_metas(top)} != {run_of(path)}:  # other runs share the folder
        found = [folder for folder in found if _mentions(str(folder.relative_to(top)), [run_of(path)])]
    return sorted(found, key=lambda folder: natural_key(str(folder)))


def with_sortings(
    recording: Contents, folders: list[Path], choices: Choices, read: Callable[[Path], Contents]
) -> Contents:
    """A recording's events with the spikes of the sortings inside it, one for each probe."""
    top = Path(os.path.commonpath([folder.parent for folder in folders]))
    titles = {folder: folder.relative_to(top).as_posix() for folder in folders}
    if choices.sort:
        folders = [f for f in folders if f"/{choices.sort}/".casefold() in f"/{titles[f]}/".casefold()]
        if not folders:
            raise NeedsChoices(f"There is no sorting {choices.sort!r}. Choose with --sort: {some(titles.values())}.")
    sortings = [read(folder) for folder in folders]
    probes: Sequence[str | None] = [sorted_stream(_sorting(found), recording.streams) for found in sortings]
    if len(sortings) == len(choices.probe) and None in probes:
        probes = [named_stream(name, recording.streams) for name in choices.probe]
    elif choices.probe:
        wanted = {named_stream(name, recording.streams) for name in choices.probe}
        if lacking := wanted - set(probes):
            raise NeedsChoices(f"No sorting is known to be of {some(lacking)}. Correct --probe, or give --sort too.")
        kept = [(found, probe) for found, probe in zip(sortings, probes, strict=True) if probe in wanted]
        sortings, probes = [found for found, _ in kept], [probe for _, probe in kept]
    if twice := [titles[_sorting(s).folder] for s, p in zip(sortings, probes, strict=True) if Counter(probes)[p] > 1]:
        raise NeedsChoices(f"These may be sortings of one probe: {some(twice)}. Choose by folder name with --sort.")
    names = [probe or refuse_unknown(_sorting(s), recording.streams) for s, probe in zip(sortings, probes, strict=True)]
    spikes, events = on_probe_clock(sortings, names, recording, choices)
    return replace(
        events,
        units=spikes.units,
        spikes=spikes.spikes,
        unit_labels=spikes.unit_labels,
        spans_s=spikes.spans_s,
        unit_spans_s=spikes.unit_spans_s,
        remarks=(*events.remarks, *spikes.remarks),
        clock="sorter",
        sorting=spikes.sorting,
    )


def sorted_stream(sorting: Sorting, streams: Mapping[str, Stream], onsets: str = "") -> str | None:
    """The stream that was sorted, if its name, rate or width leaves one. Else that of the `onsets`, if it could be."""
    if sorting.stream in streams:
        return sorting.stream
    possible = [name for name, stream in streams.items() if abs(stream.rate_hz / sorting.rate_hz - 1) < 0.01]
    for text in (sorting.raw_path, str(sorting.folder.absolute())):
        if len(named := [name for name in possible if _mentions(text, streams[name].names)]) == 1:
            return named[0]
        if not named and re.search(r"(?i)imec\d|continuous[/\\]+[^/\\]+[/\\]", text):
            return None  # it names a stream that is not among these
    possible = [name for name in possible if streams[name].neural]
    possible = [name for name in possible if streams[name].channels == sorting.channels] or possible
    return possible[0] if len(possible) == 1 else onsets if onsets in possible else None


def named_stream(wanted: str, streams: Mapping[str, Stream]) -> str:
    """The stream that the ``probe`` choice names."""
    found = [name for name, stream in streams.items() if name_key(wanted) in map(name_key, (name, *stream.names))]
    if len(found) != 1:
        raise NeedsChoices(f"There is no single stream {wanted!r}. Choose with --probe: {some(streams)}.")
    return found[0]


def refuse_unknown(sorting: Sorting, streams: Mapping[str, Stream]) -> str:
    """Raise the error for a sorting whose stream cannot be told."""
    probes = [stream.names[-1] for stream in streams.values() if stream.neural and stream.names]
    raise NeedsChoices(
        f"{sorting.folder} does not say which stream was sorted, and each has its own clock. "
        f"Choose with --probe: {some(probes or streams)}."
    )


def on_probe_clock(
    sortings: Sequence[Contents], probes: Sequence[str], recording: Contents, choices: Choices, onsets: str = ""
) -> tuple[Contents, Contents]:
    """The spikes of all the sortings, and the recording's events, on the clock of the first of the `probes`.

    `onsets` names the stream that timed the onsets, if that is known. Its tie is then the only one that matters.
    """
    timed = {onsets} if onsets else {channel.stream for channel in recording.events.values()}
    placed = []
    for contents, probe in zip(sortings, probes, strict=True):
        stream = recording.streams[probe]
        tied = all(
            name == probe or (stream.tie and name in recording.streams and recording.streams[name].tie)
            for name in timed
        )
        if _sorting(contents).adjusted and not tied:  # TPrime's work is then all that ties them
            placed.append((replace(contents, sorting=replace(_sorting(contents), stream=probe)), TimeMap.line()))
            continue
        contents, clock = _placed(contents, probe, stream, choices, tied)
        remarks = tie_remarks(recording.streams, probe, timed or probes[:1])
        placed.append((replace(contents, remarks=(*contents.remarks, *remarks)), clock))
    first, clock = placed[0]
    others = [moved(contents, its_clock.inverse().then(clock)) for contents, its_clock in placed[1:]]
    events = replace(
        recording,
        events={name: channel.moved(clock) for name, channel in recording.events.items()},
        streams={name: stream.moved(clock) for name, stream in recording.streams.items()},
        clock="acquisition",
        moved_by=clock,
        acquired_at=clock.inverse().then(recording.acquired_at),
    )
    titles = [(recording.streams[probe].names or [probe])[-1] for probe in probes]
    return side_by_side([first, *others], titles), events


def moved(contents: Contents, to: TimeMap) -> Contents:
    """Spikes and their spans on another clock."""
    maps = {id(spans_s): to(spans_s) for spans_s in contents.unit_spans_s.values()}
    return replace(
        contents,
        spikes=Spikes(to(contents.spikes.times_s), contents.spikes.unit),
        spans_s=None if contents.spans_s is None else to(contents.spans_s),
        unit_spans_s={unit: maps[id(spans_s)] for unit, spans_s in contents.unit_spans_s.items()},
    )


def side_by_side(probes: Sequence[Contents], titles: Sequence[str]) -> Contents:
    """Probes on one clock as one. Each unit's id gains its probe's title, and it is observed where its probe was."""
    if len(probes) == 1:
        return probes[0]
    ids = [{unit: f"{title}/{unit}" for unit in probe.units} for probe, title in zip(probes, titles, strict=True)]
    units = unit_ids(name for renamed in ids for name in renamed.values())
    labels: dict[str, dict[str, str]] = {"probe": {}}
    unit_spans_s, remarks, numbers = {}, [], []
    for probe, title, renamed in zip(probes, titles, ids, strict=True):
        numbers.append(look_up(positions_in(units, renamed.values()), probe.spikes.unit))
        for name, texts in probe.unit_labels.items():
            labels.setdefault(name, {}).update({renamed[unit]: text for unit, text in texts.items()})
        labels["probe"] |= dict.fromkeys(renamed.values(), title)
        remarks += [remark if title in remark else f"{title}: {remark}" for remark in probe.remarks]
        outside_s = spans_without(None, probe.spans_s) if probe.spans_s is not None else np.empty((0, 2))
        for unit, name in renamed.items():
            if len(outside_s) or unit in probe.unit_spans_s:
                unit_spans_s[name] = spans_without(probe.unit_spans_s.get(unit), outside_s)
    known = [probe.spans_s for probe in probes if probe.spans_s is not None]
    return replace(
        probes[0],
        units=units,
        spikes=Spikes.sorted(np.concatenate([probe.spikes.times_s for probe in probes]), np.concatenate(numbers)),
        unit_labels=labels,
        spans_s=touching_joined(np.concatenate(known)) if len(known) == len(probes) else None,
        unit_spans_s=unit_spans_s,
        remarks=tuple(remarks),
    )


def _sorting(contents: Contents) -> Sorting:
    if contents.sorting is None:
        raise InputError("A folder with spike_times.npy also holds a table of spikes. Open that folder itself.")
    return contents.sorting


def _mentions(text: str, names: Sequence[str]) -> bool:
    return any(re.search(rf"(?i)(?<![a-z\d]){re.escape(name)}(?![a-z\d])", text) for name in names if len(name) > 2)


def _placed(contents: Contents, probe: str, stream: Stream, choices: Choices, tied: bool) -> tuple[Contents, TimeMap]:
    """A sorting with the spans that its stream saved, and the map from the recording's clock to the probe's."""
    sorting = _sorting(contents)
    parts, start, remarks = _sorted_parts(contents, stream, choices)
    x, y, spans, lost_x, lost_y, saved = [], [], [], [start - 1.0], [start - 1.0], start
    for part in parts:
        stretches = start + part.saved
        counts = saved + np.diff(stretches).ravel().cumsum()
        lost_x += np.c_[counts[:-1] - 1, counts[:-1]].ravel().tolist()
        lost_y += np.c_[stretches[:-1, 1] - 1, stretches[1:, 0]].ravel().tolist()
        samples = part.samples_at.y
        if len(parts) > 1:
            # What another stream saved while this one had stopped falls in the crack between two parts.
            stretches[-1, 1] -= 0.5
            end = stretches[-1, 1] - start
            samples = np.r_[0, samples[(samples > 0) & (samples < end)], end]
            times_s = part.samples_at.inverse()(samples)
            before, after = [part is not parts[0]], [part is not parts[-1]]
            x += [(times_s[:1] - 1e-6)[before], times_s, (times_s[-1:] + 1e-6)[after]]
            y += [np.array([start - 0.2])[before], start + samples, np.array([start + end + 0.2])[after]]
        else:
            x, y = [part.samples_at.x], [start + samples]
        spans.append(stretches)
        start, saved = start + part.saved[-1, 1], counts[-1]
    knots = np.unique(lost_x, return_index=True)[1]
    lost = TimeMap(np.array(lost_x)[knots], np.array(lost_y)[knots])
    seconds_at = sorting.seconds_at
    if not (sorting.adjusted or choices.sample_rate or sorting.stream):
        seconds_at = TimeMap.line(1 / stream.rate_hz)
    if not sorting.stream and (len(lost.x) > 1 or seconds_at.slope != sorting.seconds_at.slope):
        contents = moved(contents, sorting.seconds_at.inverse().then(lost).then(seconds_at))
    clock = TimeMap(np.concatenate(x), np.concatenate(y), parts[0].samples_at.slope)
    # Where nothing ties the clocks, a rate that the user gives must move the spikes against the events.
    loose = not tied and len(parts) == 1
    clock = clock.then(TimeMap.line(1 / stream.rate_hz) if loose else seconds_at)
    spans_s = seconds_at(np.concatenate(spans))
    contents = replace(
        contents,
        remarks=(*contents.remarks, *remarks),
        sorting=replace(sorting, seconds_at=seconds_at, stream=probe),
    )
    if not np.isfinite(spans_s).all() or sorting.stream:
        return contents, clock
    if contents.spans_s is not None:
        spans_s = spans_without(spans_s, spans_without(None, contents.spans_s))
    return replace(contents, spans_s=spans_s), clock


def _sorted_parts(contents: Contents, stream: Stream, choices: Choices) -> tuple[list[StreamPart], float, list[str]]:
    """The parts that were read and sorted, the sample of the sorted data at which they start, and remarks."""
    sorting, parts, lengths = _sorting(contents), list(stream.parts), np.array(stream.lengths or [0.0])
    times_s = contents.spikes.times_s
    last_s = times_s[-1 - len(times_s) // 10_000] if len(times_s) else 0.0
    reach = float(sorting.seconds_at.inverse()(last_s)) - _SLACK_S * stream.rate_hz
    if sorting.stream or (len(parts) == 1 and choices.offset is not None):
        return parts, 0.0, []
    if reach > lengths.sum():
        raise NeedsChoices(
            f"The spikes in {sorting.folder} run to {last_s:.6g} s, and the recording of the events lasts only "
            f"{lengths.sum() / stream.rate_hz:.6g} s. Give the events of all that was sorted. If this recording is one "
            "piece of the sorted data, give the seconds at which it starts there with --offset."
        )
    if len(lengths) > 1 and reach > lengths.sum() - lengths[lengths > 0].min():
        remark = f"The {len(lengths)} parts of the recording were sorted together, and were put end to end."
        return parts, float(lengths[: parts[0].number].sum()), [remark]
    if len(parts) == 1 and reach <= parts[0].length:
        return parts, 0.0, []
    raise NeedsChoices(
        f"The recording of the events has {len(lengths)} parts, and the spikes in {sorting.folder} end at "
        f"{last_s:.6g} s, so it is not clear which were sorted. Choose one with --part; if it was sorted with others, "
        "also give the seconds at which it starts in the sorted data with --offset."
    )
