"""Spikes and events from different files, and probes that were recorded at once, on one clock."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...choices import Choices, NeedsChoices
from ...errors import InputError, some
from ...formats.contents import Contents, told_apart
from ...formats.detect import identify, read_contents
from ...formats.sortings import named_stream, on_probe_clock, refuse_unknown, side_by_side, sorted_stream
from ...formats.streams import Sorting, TimeMap, tie_by_edges
from ...formats.vendors.spikeglx_files import find_metas
from ...journal import is_journal
from ..assembling import with_files_in
from ..channels import find_name
from ..saved_choices import carried_over

_UP = 5
"""How many folders above a sorting its recording is looked for."""


def recorded_at_once(sources: Sequence[Any], choices: Choices, read: Callable[..., Contents]) -> bool:
    """Whether these are probes that share one set of events or trials, since the others have none of their own."""
    if not (choices.events or choices.trials) or choices.joined_units == "same":
        return False
    if not all(isinstance(source, str | os.PathLike) for source in sources):
        return False
    for source in sources[1:]:
        its = with_files_in(Path(source), carried_over(choices, Path(sources[0]), source))
        if its.trials and Path(its.trials).exists():
            return False
        if its.events and Path(its.events).exists() and read(its.events, its, events=True).events:
            return False
        if is_journal(source) or (identify(source)[0] != "phy" and read(source, choices).events):
            return False
    return True


def aligned(
    probes: Sequence[Contents], sources: Sequence[Any], events: Contents | None, choices: Choices
) -> tuple[Contents, Contents]:
    """The spikes of one recording or of several probes, and the `events` if they come from elsewhere, on one clock."""
    first, sortings = probes[0], [probe.sorting for probe in probes if probe.sorting]
    if events is None and len(probes) == 1:
        return first, first
    recording = events or Contents()
    if len(sortings) == len(probes):
        if recording.streams or (len(probes) > 1 and not any(sorting.adjusted for sorting in sortings)):
            recording, names = _with_sorted_streams(sortings, recording, choices)
            if names:
                spikes, recording = on_probe_clock(
                    probes, names, recording, choices, _onsets_stream(recording, choices)
                )
                return spikes, recording if events else spikes
        recording = _from_first_sample(recording, sortings[0], choices)
    elif recording.clock == "invented":
        raise NeedsChoices(
            f"The clock of {choices.events} restarts between its {recording.parts} parts. Choose one with --part."
        )
    spikes = side_by_side(probes, _titles(sources))
    if len(probes) > 1 and not all(probe.sorting and probe.sorting.adjusted for probe in probes):
        remark = "Nothing ties these probes' clocks, so their times and the onsets were taken to share one."
        spikes = replace(spikes, remarks=(*spikes.remarks, remark))
    return spikes, recording if events else spikes


def _onsets_stream(recording: Contents, choices: Choices) -> str:
    """The stream that timed the chosen onsets, if that is known."""
    onset = find_name(choices.onset or "", recording.channels()) or ""
    onsets = recording.events.get(onset) or recording.events.get(onset.rpartition(":")[0])
    return onsets.stream if onsets else ""


def _with_sorted_streams(sortings: list[Sorting], recording: Contents, choices: Choices) -> tuple[Contents, list[str]]:
    """The recording with every sorted stream among its own, and each sorting's stream, or none if one is unknown."""
    if choices.probe and not sortings[0].stream:
        if len(choices.probe) != len(sortings):
            raise NeedsChoices(
                f"--probe must name one stream for each of the {len(sortings)} sortings, in their order."
            )
        return recording, [named_stream(name, recording.streams) for name in choices.probe]
    streams, names = dict(recording.streams), []
    for sorting in sortings:
        name = sorted_stream(sorting, streams, _onsets_stream(recording, choices) if len(sortings) == 1 else "")
        if name is None and (around := _recording_around(sorting.folder, choices)):
            name = sorted_stream(sorting, around.streams)
            if name and not streams:
                streams = dict(around.streams)
            elif name:
                stream = around.streams[name]
                starts_s = [other.parts[0].spans_s[0, 0] for other in (stream, *streams.values()) if other.parts]
                stream, clock = stream.moved(TimeMap.line(x=starts_s[0], y=starts_s[-1])), TimeMap.line()
                sync_s = max((other.sync_s for other in streams.values() if other.tie), key=len, default=np.empty(0))
                clock, tie = tie_by_edges(stream.sync_s, sync_s) or (clock, None)
                streams[name] = replace(stream.moved(clock), tie=tie)
        if name is None and sum(stream.neural for stream in streams.values()) > (len(sortings) == 1):
            refuse_unknown(sorting, streams)
        names.append(name)
    if None in names:
        return recording, []
    if len(set(names)) < len(names):
        raise NeedsChoices(
            f"Several of these sortings seem to be of one stream: {some(names)}. Give one sorting for each probe, and "
            "name their streams with --probe."
        )
    if not recording.streams:  # a bare list of onsets is taken to be on the first probe's clock
        first = streams[names[0]]
        clock = first.parts[0].samples_at.then(TimeMap.line(1 / first.rate_hz))
        streams = {name: stream.moved(clock) for name, stream in streams.items()}
        events = {name: replace(channel, stream=names[0]) for name, channel in recording.events.items()}
        remarks = (*recording.remarks, f"The onsets were taken to be on the clock of {names[0]}.")
        recording = replace(recording, events=events, remarks=remarks)
    return replace(recording, streams=streams), names


def _recording_around(folder: Path, choices: Choices) -> Contents | None:
    """The SpikeGLX or Open Ephys recording in whose folder a sorting lies."""
    for up, place in enumerate((folder.absolute(), *folder.absolute().parents[:_UP])):
        metas = find_metas(place, 0) if up < 3 else []
        if metas or (place / "structure.oebin").is_file():
            with suppress(InputError):
                return read_contents(metas[0] if metas else place, replace(choices, part=None), events=True)
    return None


def _from_first_sample(recording: Contents, sorting: Sorting, choices: Choices) -> Contents:
    """Events counted as a sorter counts spikes, where the sorted stream is not among those of the events."""
    if recording.parts > 1:
        raise NeedsChoices(
            f"{choices.events} has {recording.parts} parts, and the spikes do not say which they belong to. "
            "Choose one with --part; if the parts were sorted together, give its start in the sorted data as --offset."
        )
    starts_s = [float(stream.parts[0].spans_s[0, 0]) for stream in recording.streams.values() if stream.parts]
    if starts_s:
        remark = (
            f"The stream that was sorted in {sorting.folder.name} is not among those of the events, so nothing ties "
            "their clocks. Both were taken to start at their first saved sample; latencies may be off, and drift."
        )
        events = {name: channel.shifted(-starts_s[0]) for name, channel in recording.events.items()}
        remarks = recording.remarks if sorting.adjusted else (*recording.remarks, remark)
        acquired_at = TimeMap.line(y=starts_s[0]).then(recording.acquired_at)
        return replace(recording, events=events, remarks=remarks, acquired_at=acquired_at)
    if choices.offset is None and recording.format.startswith("Open Ephys"):
        raise NeedsChoices(
            f"{choices.events} does not show which sample was saved first, and the sorter counts from there. "
            "Give minus that sample's time, in seconds, with --offset."
        )
    if choices.offset is None and recording.format == "Neuralynx":
        raise NeedsChoices(
            "Neuralynx counts time from when it was switched on, and the sorter from the first sample. "
            "Give minus the time of the first sample, in seconds, with --offset."
        )
    return recording


def _titles(sources: Sequence[Any]) -> list[str]:
    """For each source, the last part of its path that tells it from the others."""
    paths = [Path(source).absolute() if isinstance(source, str | Path) else Path("probe") for source in sources]
    for names in zip(
        *(reversed((path if path.is_dir() else path.with_suffix("")).parts) for path in paths), strict=False
    ):
        if len(set(names)) == len(names):
            return list(names)
    return told_apart(path.stem for path in paths)
