"""Telling the square wave that keeps a rig's clocks together from the pulses that mark trials."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from ..choices import Choices, NeedsChoices
from ..formats.contents import Contents, Events, rows_by_key

_LEAST_EDGES = 20
_EVENNESS_S = 0.001
_CATGT_SYNC = re.compile(r"\.(ap|lf|obx)\.xi?d_\d+_6_500\.txt$")


def sync_lines(events: Contents, spikes: Contents) -> dict[str, set[int]]:
    """For each TTL port, the lines that are high for exactly half of each second, all through the recording."""
    times_s = spikes.spikes.times_s
    length_s = times_s[-1] - times_s[0] if len(times_s) else 0.0
    return {name: _waves(port, length_s) for name, port in events.events.items() if port.kind == "edges"}


def _waves(port: Events, length_s: float) -> set[int]:
    found, length_s = set(), max(length_s, np.ptp(port.times_s))
    lines = port.columns["line"] if "line" in port.columns else port.columns["bit"] + 1
    for line, rows in rows_by_key(lines.astype(int)).items():
        even = np.abs(np.diff(port.times_s[rows]) - 0.5) < _EVENNESS_S
        if len(rows) >= _LEAST_EDGES and even.mean() > 0.9 and np.ptp(port.times_s[rows]) > length_s - 2:
            found.add(line)
    return found


def check_not_sync(waves: dict[str, set[int]], channel: str, columns: Collection[str], choices: Choices) -> None:
    """Refuse onsets that are a sync wave's edges, and codes that one of its lines spoils."""
    if choices.sync_is_signal:
        return
    port, _, view = channel.rpartition(":")
    lines, otherwise = waves.get(port, set()), "If it does mark trials, say so with --sync-is-signal."
    if any(view in (f"line {line}", f"bit {line - 1}") for line in lines) or _CATGT_SYNC.search(
        Path(choices.events or "").name
    ):
        raise NeedsChoices(
            f"{channel} is a square wave of exactly 1 Hz all through the recording, which is how a probe keeps time, "
            f"not a trigger. Choose the stimulus's line with --onset; it may be on another device. {otherwise}"
        )
    from_0 = (choices.stimulus or "").lower().startswith("bit")
    bounds = (
        [int(number) + from_0 for number in re.findall(r"\d+", choices.stimulus or "")] if "code" in columns else []
    )
    spoilt = (
        lines
        if view == "word" or "word" in columns
        else {n for n in lines if bounds and min(bounds) <= n <= max(bounds)}
    )
    if spoilt:
        raise NeedsChoices(
            f"Line {min(spoilt)} of {port} is a square wave of exactly 1 Hz, which would change the codes. Choose a "
            f"trigger's line with --onset, and the code's own with --stimulus, as in 'lines 3-9'. {otherwise}"
        )
