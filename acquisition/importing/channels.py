"""Finding the channel and the column that a choice names, and picking events by their codes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from itertools import islice

import numpy as np

from ..choices import NeedsChoices
from ..errors import InputError, some
from ..formats.contents import Events
from ..tables.values import as_label, name_key, natural_key

_LINES = re.compile(r"(?:lines?|bits?) *(\d{1,2}) *[-–] *(\d{1,2})", re.IGNORECASE)
_RANGE = re.compile(r"(\d{1,20}) *[-–] *(\d{1,20})")


def find_name(wanted: str, names: Collection[str]) -> str | None:
    """The name meant: the very one, or the only one that matches in any case, whole or after a :, / or a point."""
    if wanted in names:
        return wanted
    key = name_key(wanted)
    for endings in (
        lambda name: [name],
        lambda name: [name[found.end() :] for found in re.finditer("[:/.]", name)],
        lambda name: [name.rpartition(":")[0]],
    ):
        found = [name for name in names if key and key in map(name_key, endings(name))]
        if len(found) == 1:
            return found[0]
    return None


def naming_columns(wanted: str, names: Collection[str], table: object) -> list[str]:
    """The columns of a table that ``a`` or ``a+b`` name."""
    whole = find_name(wanted, names)
    found = [whole] if whole else [find_name(piece.strip(), names) or "" for piece in wanted.split("+")]
    if not all(found):
        raise NeedsChoices(
            f"{table} has no column {wanted!r}. Say what names the stimulus with --stimulus: {some(names)}."
        )
    return found


def find_channel(wanted: str, channels: Mapping[str, Events]) -> str:
    if (name := find_name(wanted, channels)) is None:
        raise NeedsChoices(f"There is no single event channel {wanted!r}. Choose with --onset: {listed(channels)}.")
    return name


def listed(channels: Mapping[str, Events]) -> str:
    """Channels with their counts, each by the shortest name that tells it from the others."""
    shortest = (
        short if find_name(short := name.rpartition(":")[2], channels) == name else name
        for name in islice(channels, 12)
    )
    names = [f"{short} ({len(events)})" for short, events in zip(shortest, channels.values(), strict=False)]
    return some(names + list(channels)[len(names) :])


def summary(events: Events) -> list[str]:
    """A channel in words: its count and times, then each column's values with how often they occur."""
    times_s = events.times_s[np.isfinite(events.times_s)]
    lines = [f"{len(events)}" + (f", from {times_s.min():.10g} to {times_s.max():.10g} s" if len(times_s) else "")]
    for name, column in events.columns.items():
        counts = Counter(labels_of(column))
        values = [f"{label[:60] or '(empty)'} ({counts[label]})" for label in sorted(counts, key=natural_key)]
        lines.append(f"{name}: {some(values, 12 if len(''.join(values)) < 200 and len(values) <= 12 else 3)}")
    return lines


def find_columns(wanted: str, events: Events) -> dict[str, np.ndarray] | None:
    """The columns that ``a``, ``a+b`` or ``lines 2-9`` name, or None if the channel lacks one."""
    if (lines := _LINES.fullmatch(wanted)) and "word" in events.columns:
        low, high = sorted(int(number) + wanted.lower().startswith("bit") for number in lines.groups())
        if low < 1 or high > 64:
            raise InputError(f"{wanted!r} cannot be used. TTL lines are counted from 1 to 64, and bits from 0 to 63.")
        return {
            "code": events.columns["word"].astype(np.uint64) >> np.uint64(low - 1)
            & np.uint64(2 ** (high - low + 1) - 1)
        }
    for pieces in ([wanted], wanted.split("+")):
        names = [find_name(piece.strip(), events.columns) for piece in pieces]
        if all(names):
            return {name: events.columns[name] for name in names if name}
    return None


def labels_of(values: np.ndarray) -> np.ndarray:
    """A column's values as ids."""
    if values.dtype == object:
        return np.array([as_label(value) for value in values], object)
    distinct, rows = np.unique(values, return_inverse=True)
    return np.array([as_label(value) for value in distinct], object)[rows]


def picked(values: np.ndarray, patterns: Collection[str]) -> np.ndarray:
    """Each value as an id if it fits a pattern, and otherwise nothing.

    A pattern is a code, a range such as ``10-20``, or text in which ``*`` stands for anything and one ``{}`` for the
    part that is the id.
    """
    labels = labels_of(values)
    if not patterns:
        return labels
    found = {label: next(filter(None, (_fit(label, pattern) for pattern in patterns)), "") for label in set(labels)}
    return np.array([found[label] for label in labels], object)


def _fit(label: str, pattern: str) -> str:
    if label == pattern:
        return label
    bounds = _RANGE.fullmatch(f"{pattern}-{pattern}" if pattern.isdecimal() else pattern)
    if bounds:
        return label if label.isdecimal() and len(label) < 21 and int(bounds[1]) <= int(label) <= int(bounds[2]) else ""
    before, capture, after = pattern.partition("{}")
    if not capture:
        return label if fnmatchcase(label.casefold(), pattern.casefold().replace("[", "[[]")) else ""
    if not _fit(label, f"{before}*{after}"):
        return ""
    lead, trail = before.rpartition("*"), after.partition("*")
    found = re.search(
        f"{'' if lead[1] else '^'}{re.escape(lead[2])}(.*?){re.escape(trail[0])}{'' if trail[1] and trail[0] else '$'}",
        label,
        re.IGNORECASE,
    )
    return found[1].strip() if found else ""
