"""Giving pulses the rows of a playlist, so that one pulse more or fewer never shifts the labels."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...choices import Choices, NeedsChoices
from ...errors import some
from ...formats import clocks
from ...formats.contents import Events, unknown_times
from ...tables.values import name_key
from ...trials import Spikes
from ..channels import find_columns, labels_of
from .alignment import Matching, match_pulses
from .reading import loop_columns, read_playlist

_TIMES = re.compile(r"onset|start|time|thisrowt")
_TRIAL_NUMBERS = re.compile(r"(trial|presentation)(n|no|nr|num|number|id|index)?|order|.*thisn")
_MOST_IN_DOUBT = 0.2
_FIX = "Say which onsets were no trial with --skip-onsets, and which rows got no pulse with --skip-rows"


def with_playlist(
    events: Events, numbers: np.ndarray, spikes: Spikes, choices: Choices, remarks: list[str]
) -> tuple[Events, np.ndarray, str]:
    """The onsets that have a row, with its columns in place of their own; their numbers; and what names the stimulus.

    `numbers` counts the onsets from 1, as they were before any was skipped.
    """
    columns, name = read_playlist(Path(choices.playlist or ""), choices.stimulus)
    rows = without(len(next(iter(columns.values()))), choices.skip_rows, "playlist rows")
    naming = find_columns(name, Events(rows, columns)) or columns
    texts = np.stack([labels_of(column[rows]).astype(str) for column in naming.values()], 1)
    blank = (texts == "").all(1)
    if blank.any() and (loop_columns(columns) or len(rows) - blank.sum() == len(events)):
        remarks.append(f"Playlist rows with no stimulus were passed over: {some((rows[blank] + 1).tolist())}.")
        rows, texts = rows[~blank], texts[~blank]
    if not len(rows) or not len(events):
        raise NeedsChoices(f"There are {len(events)} onsets for the playlist's {len(rows)} rows. Check both files.")
    pulses_s = _on_spikes_clock(events.times_s, choices)
    others = {key: column[rows] for key, column in columns.items() if key not in naming}
    labels, log = np.unique(texts, axis=0, return_inverse=True)[1].ravel(), _log_column(others, pulses_s)
    if not (log or choices.trust_order):
        _check_not_sorted(others, labels, pulses_s)
    equal = len(pulses_s) == len(rows)
    if (equal and choices.trust_order) or (np.diff(pulses_s) < 0).any():
        found = Matching(np.arange(len(pulses_s)), np.full(len(pulses_s), equal))
    else:
        found = match_pulses(pulses_s, labels, spikes, log and log[1])
    if (~found.sure).mean() > _MOST_IN_DOUBT:
        raise _in_doubt(pulses_s, numbers, rows + 1)
    kept = np.flatnonzero(found.sure & (found.rows >= 0))
    remarks += _repairs(found, numbers, rows + 1)
    used = {key: column[rows[found.rows[kept]]] for key, column in columns.items() if not (log and key == log[0])}
    return replace(events[kept], columns=used), numbers[kept], name


def without(count: int, skipped: tuple[int, ...], what: str) -> np.ndarray:
    """The positions below `count`, less those that the user counted from 1 and skipped."""
    if beyond := [number for number in skipped if number > count]:
        raise NeedsChoices(f"There are only {count} {what}, so {some(beyond)} cannot be skipped. Count from 1.")
    return np.delete(np.arange(count), np.array(skipped, int) - 1)


def _filled(times: np.ndarray) -> np.ndarray:
    """A time that is not known keeps its place in the order, evenly between its neighbours or beyond the ends."""
    known = np.flatnonzero(~unknown_times(times))
    if len(known) in (0, len(times)):
        return times
    steady = np.arange(len(times)) * clocks.pace_s(times[known])
    return np.interp(np.arange(len(times)), known, (times - steady)[known]) + steady


def _on_spikes_clock(times: np.ndarray, choices: Choices) -> np.ndarray:
    times = _filled(times) if not unknown_times(times).all() else np.arange(len(times), dtype=float)
    return times / clocks.per_second(choices.time_unit, choices.sample_rate) + (choices.offset or 0.0)


def _log_column(columns: dict[str, np.ndarray], pulses_s: np.ndarray) -> tuple[str, np.ndarray] | None:
    """The column of times, in seconds or milliseconds, whose intervals are most like the pulses'; and it in seconds."""
    if len(pulses_s) < 2 or not columns or len(next(iter(columns.values()))) < 2:
        return None
    quartiles_s = np.quantile(np.diff(pulses_s), (0.25, 0.5, 0.75))
    columns = {name: _filled(times) for name, times in columns.items() if times.dtype.kind in "fi"}
    errors_s = {
        (name, rate): np.abs(np.quantile(np.diff(times), (0.25, 0.5, 0.75)) / rate - quartiles_s).mean()
        for name, times in columns.items()
        if _TIMES.search(name_key(name)) and (np.diff(times) > 0).all()
        for rate in (1, 1000)
    }
    best = min(errors_s, key=lambda key: errors_s[key], default=None)
    return (best[0], columns[best[0]] / best[1]) if best and errors_s[best] < 0.2 * quartiles_s[1] else None


def _check_not_sorted(columns: dict[str, np.ndarray], labels: np.ndarray, pulses_s: np.ndarray) -> None:
    """Refuse a log that was sorted after the run: its own times, or its count of trials, put it in another order."""
    for name, column in columns.items():
        if column.dtype.kind not in "fi" or unknown_times(column).any() or len(np.unique(column)) < len(column):
            continue
        order = np.argsort(column)
        changes, former_changes = (np.count_nonzero(np.diff(played)) for played in (labels, labels[order]))
        counted = _TRIAL_NUMBERS.fullmatch(name_key(name)) and changes < former_changes / 1.5
        if counted or ((labels[order] != labels).any() and _log_column({name: column[order]}, pulses_s)):
            raise NeedsChoices(
                f"The playlist's column {name} does not ascend, so its rows may have been sorted since they were "
                "played. Sort them by that column, or confirm their order with --trust-order."
            )


def _repairs(found: Matching, numbers: np.ndarray, rows: np.ndarray) -> list[str]:
    lists = {
        "These onsets fit no row of the playlist, and were left out": numbers[found.sure & (found.rows < 0)],
        "These onsets could belong to more than one row, and were left out": numbers[~found.sure],
        "These rows of the playlist have no trial": np.delete(rows, found.rows[found.sure & (found.rows >= 0)]),
    }
    remarks = [f"{text}: {some(listed.tolist())}." for text, listed in lists.items() if len(listed)]
    unchecked = (
        "The playlist was followed because the counts agree. Neither the timing nor the responses rule out a stray "
        "pulse that hides a lost one, and shifts the labels between them. The stimulus program's own time for each "
        "row is the best check."
    )
    return remarks + [unchecked] * (not found.checked and len(rows) > 5)


def _in_doubt(times_s: np.ndarray, numbers: np.ndarray, rows: np.ndarray) -> NeedsChoices:
    extra, gaps = _oddities(times_s)
    clues = [f"Onset {numbers[n]} comes too soon, at {times_s[n]:.9g} s." for n in extra[:3]]
    for n in gaps[:4]:
        row = n + 1 - sum(e <= n for e in extra)
        guess = f", before row {rows[row]} if none was lost earlier" if row < len(rows) else ""
        clues.append(f"There is a gap after onset {numbers[n]}, at {times_s[n]:.9g} s{guess}.")
    where = " ".join(clues) or "The timing does not show where; check the first and the last."
    if len(times_s) != len(rows):
        return NeedsChoices(
            f"There are {len(times_s)} onsets for the playlist's {len(rows)} rows, and more than one pairing fits. "
            f"{where} {_FIX}."
        )
    return NeedsChoices(
        "The counts of onsets and playlist rows agree, but the timing or the responses suggest that an extra pulse "
        f"hides a missing one, which would shift the labels. {where} {_FIX}, or confirm the order with --trust-order."
    )


def _oddities(times_s: np.ndarray) -> tuple[list[int], list[int]]:
    """The pulses that break the rhythm, and those after which there is room for more."""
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
    return extra, np.flatnonzero(gaps_s > max(pace_s + slack_s, 1.5 * pace_s)).tolist()
