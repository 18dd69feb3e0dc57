"""Pairing pulses with the rows of a playlist, so that one pulse more or fewer never shifts the labels."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..choices import Choices, NeedsChoices
from ..errors import InputError, some
from ..formats.contents import Events
from ..tables.reading import read_table
from ..tables.values import name_key

_HEADERS = ("stimulus", "stim", "stimulus_id", "file", "filename", "sound", "image", "name", "condition", "code", "id")


def with_playlist(events: Events, numbers: np.ndarray, choices: Choices) -> tuple[Events, str]:
    """The onsets with the playlist's columns in place of their own, and the column that names the stimulus.

    `numbers` counts the onsets from 1, as they were before any was skipped.
    """
    columns, name = _read(Path(choices.playlist or ""), choices.stimulus)
    rows = without(len(next(iter(columns.values()))), choices.skip_rows, "playlist rows")
    _check_counts(events.times_s, numbers, rows + 1, choices)
    return replace(events, columns={key: column[rows] for key, column in columns.items()}), name


def without(count: int, skipped: tuple[int, ...], what: str) -> np.ndarray:
    """The positions below `count`, less those that the user counted from 1 and skipped."""
    if beyond := [number for number in skipped if number > count]:
        raise NeedsChoices(f"There are only {count} {what}, so {some(beyond)} cannot be skipped. Count from 1.")
    return np.delete(np.arange(count), np.array(skipped, int) - 1)


def _read(path: Path, wanted: str | None) -> tuple[dict[str, np.ndarray], str]:
    """A table, or a bare list of ids or file names."""
    bare = read_table(path, header=False, text=["1"])
    keys = [name_key(name) for name in (*(wanted or "").split("+"), *_HEADERS) if name]
    if len(bare.columns) == 1:
        ids = bare["1"].to_numpy(object)
        heading = next((row for row, cell in enumerate(ids[:5]) if name_key(cell) in keys), -1)
        ids, counts = ids[heading + 1 :], Counter(ids[heading + 1 :])
        if heading < 0 and len(ids) > 2 and counts.pop(ids[0]) == 1 and min(counts.values()) > 1:
            raise InputError(
                f"{path} starts with {ids[0]!r}, which occurs nowhere else and may be a heading. "
                "Make the first line 'stimulus', to be clear."
            )
        return {"stimulus": ids}, "stimulus"
    table = read_table(path, text=_HEADERS)
    name = wanted or next((name for name in _HEADERS if name in table), None)
    if name is None:
        raise NeedsChoices(f"{path} has no column 'stimulus'. Choose with --stimulus: {some(list(table.columns))}.")
    return {str(key): np.asarray(column) for key, column in table.items()}, name


def _check_counts(times_s: np.ndarray, numbers: np.ndarray, rows: np.ndarray, choices: Choices) -> None:
    extra, lost = _oddities(times_s)
    clues = [f"Onset {numbers[n]} comes too soon, at {times_s[n]:.9g} s." for n in extra[:3]]
    for n in lost[:3]:
        row = n + 1 - sum(e <= n for e in extra) + sum(earlier < n for earlier in lost)
        guess = f", which would be row {rows[row]}" if row < len(rows) else ""
        clues.append(f"A pulse may be missing after onset {numbers[n]}, at {times_s[n]:.9g} s{guess}.")
    fix = "Say which onsets were no trial with --skip-onsets, and which rows got no pulse with --skip-rows"
    if len(times_s) != len(rows):
        where = " ".join(clues) or "The timing does not show where; check the first and the last."
        raise NeedsChoices(
            f"There are {len(times_s)} onsets for the playlist's {len(rows)} rows, so labels would shift. "
            f"{where} {fix}."
        )
    if extra and lost and not choices.trust_order:
        raise NeedsChoices(
            "The counts of onsets and playlist rows agree, but an extra pulse may hide a missing one and shift the "
            f"labels between them. {' '.join(clues)} {fix}, or confirm the order with --trust-order."
        )


def _oddities(times_s: np.ndarray) -> tuple[list[int], list[int]]:
    """The pulses that break the rhythm, and those after which there is room for one more."""
    gaps_s = np.diff(times_s)
    if len(gaps_s) < 5:
        return [], []
    pace_s = np.median(gaps_s)
    slack_s = max(5 * np.median(np.abs(gaps_s - pace_s)), 0.1 * pace_s)
    extra, last_s = [], times_s[0]
    for position, time_s in enumerate(times_s[1:].tolist(), 1):
        if time_s - last_s < pace_s - slack_s:
            extra.append(position)
        else:
            last_s = time_s
    lost = np.flatnonzero((gaps_s > pace_s + slack_s) & (np.abs(gaps_s - 2 * pace_s) < 2 * slack_s))
    return extra, lost.tolist()
