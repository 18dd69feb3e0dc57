"""Responses that were saved trial by trial, laid end to end on a clock of their own."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ...choices import Choices, NeedsChoices
from ...errors import InputError
from ...tables.values import name_key
from ..contents import Contents, Events, from_spikes, positions_in, unit_ids
from ..parts import GAP_S
from .events import Vectors, about_units, labels
from .kinds import called, last, numeric, rising, whole
from .proposing import time_base

_SHORTEST_TRIAL_S, _LONGEST_TRIAL_S = 0.005, 60.0
_LONG_TRIAL_S, _LEAST_HZ = 15.0, 0.3
"""Trials so long in which units fire less than this may be a short window in milliseconds."""
_DURATION = re.compile(r"(stim(ulus)?)?dur(ation)?s?(ms|msec|s|sec)?")
_OF_STIMULUS = re.compile(r"stim(ulus)?(on(set)?(time)?|start|time|off(set)?(time)?|dur(ation)?)s?(ms|s)?")
_MOST_SPIKES = 2**28
_NEARLY_SILENT, _MOST_ROWLESS = 2, 0.02
"""In spikes; and the share of silent trials that can be left out without raising the rates."""
_LEAST_RATES = 30
"""So many counts are not all multiples of the bins in a second by chance."""


def stimulus_times(arrays: Vectors) -> Vectors:
    """The single numbers that say when the stimulus came in every trial, and for how long."""
    return {k: v for k, v in arrays.items() if not v.ndim and numeric(v) and _OF_STIMULUS.fullmatch(name_key(last(k)))}


def from_array(
    name: str,
    values: np.ndarray,
    axes: Sequence[str],
    ids: list[str],
    stimuli: list[str] | None,
    vectors: Vectors,
    constants: Vectors,
    rate: float,
    choices: Choices,
) -> Contents:
    """Cells, a raster or one value a trial, repeat by repeat. NaN marks a unit that was not recorded in a trial."""
    order = ["trial", "stimulus", "unit"] + ["time"] * ("time" in axes)
    named = [*axes, *(axis for axis in order if axis not in axes)]
    values = values.reshape(values.shape + (1,) * (len(named) - len(axes))).transpose([named.index(a) for a in order])
    repeats, count, units = values.shape[:3]
    values = values.reshape(repeats * count * units, *values.shape[3:])
    size = count if "stimulus" in axes else repeats
    columns = {
        key: vector
        for key, vector in vectors.items()
        if len(vector) == size and not (size == units and about_units(key))
    }
    if "stimulus" in axes:
        columns = {"stimulus": np.array(stimuli) if stimuli else np.arange(1, count + 1)} | columns
        if stimuli and all(text.replace(".", "", 1).isdecimal() for text in stimuli):
            columns["number"] = np.array(stimuli, float)
        columns = {key: np.tile(vector, repeats) for key, vector in columns.items()}
    if values.dtype == object:
        trains = [np.ravel(cell).astype(float) if cell.size else np.empty(0) for cell in values]
        slot = np.repeat(np.arange(len(trains)), [len(train) for train in trains])
        absent = np.array([len(train) > 0 and np.isnan(train).all() for train in trains]).reshape(-1, units)
        columns = {key: np.full(len(absent), value) for key, value in constants.items()} | columns
        return _timed(name, np.concatenate(trains) / rate, slot, absent, ids, columns, rate, choices)
    if "time" in axes:
        bin_s, start_s = bin_times(name, values.shape[1], vectors, choices)
        if values.shape[1] * bin_s > _LONGEST_TRIAL_S and not choices.raster_bin:
            raise NeedsChoices(
                f"In seconds, the times of its bins would make each trial of {name} {values.shape[1] * bin_s:g} s "
                "long. Give the bins' width in seconds with --raster-bin."
            )
        slot, times_s, absent = raster_spikes(name, values, bin_s, start_s, remarks := [])
        span_s = np.array([start_s, start_s + values.shape[1] * bin_s])
        return _end_to_end(name, times_s, slot, absent.reshape(-1, units), span_s, ids, columns, {}, remarks)
    table = values.reshape(-1, units).astype(float)
    if np.isinf(table).any() or np.isnan(table).all():
        raise InputError(f"{name} holds infinite values, or none. Put NaN only where a unit was not recorded.")
    played, ordered = ~np.asarray(np.isnan(table).all(1)), unit_ids(ids)
    events = {name: Events(np.arange(len(table), dtype=float), columns, kind="table")[played]}
    table = table[played][:, positions_in(ids, ordered)]
    return Contents(ordered, events=events, clock="invented", values=table, evident=(name, ""))


def from_list(
    name: str,
    times_s: np.ndarray,
    ids: list[str],
    unit: np.ndarray,
    trials: list[np.ndarray],
    vectors: Vectors,
    rate: float,
    choices: Choices,
) -> Contents:
    """A row for each spike, with its trial. Trials are counted throughout, or afresh for each stimulus."""
    if any(numeric(column) and not np.isfinite(column).all() for column in trials):
        raise InputError(f"Some rows of {name} have no trial. Give each one, or delete those rows.")
    each = {key: values for key, values in vectors.items() if len(values) == len(times_s)}
    naming = [key for key in each if key in (choices.stimulus or "").split("+")] or labels(each, len(times_s))
    if naming:
        codes = [np.unique(column, return_inverse=True)[1] for column in (*trials, *(each[key] for key in naming))]
        _, first, trial = np.unique(np.stack(codes, 1), axis=0, return_index=True, return_inverse=True)
        trial = trial.ravel()
        columns = {key: values[first] for key, values in each.items() if (values[first][trial] == values).all()}
        count, remarks, spikes = len(first), [], np.bincount(trial)
        if len(trials) == 1 and numeric(trials[0]) and whole(trials[0]) and spikes.min() <= _NEARLY_SILENT:
            stimulus = np.unique(np.stack(codes[1:], 1)[first], axis=0, return_inverse=True)[1].ravel()
            places, alike = _with_rowless(name, trials[0][first].astype(int), stimulus, spikes, columns, remarks)
            trial, columns, count = places[trial], {key: values[alike] for key, values in columns.items()}, len(alike)
    else:
        if len(trials) > 1 or not numeric(trials[0]) or not trials[0].min() >= 0:
            raise NeedsChoices(f"Nothing beside {name} names each spike's stimulus. Give that column with --stimulus.")
        low, high = int(trials[0].min()), int(trials[0].max())
        sizes = sorted({len(v) for v in vectors.values() if high <= len(v) < len(times_s) and labels(vectors, len(v))})
        count, remarks = (sizes or [high + (low == 0)])[0], []
        if count > 10 * len(times_s) or (low == 0 and high == count) or (low > 0 and high < count):
            raise InputError(
                f"The trials of {name} run from {low} to {high} of {count}, so they could be counted from 0 or from 1. "
                "Give each spike its stimulus too."
            )
        trial = trials[0].astype(int) - (low > 0)
        columns = {key: values for key, values in vectors.items() if len(values) == count}
    absent = np.zeros((count, len(ids)), bool)
    return _timed(name, times_s, trial * len(ids) + unit, absent, ids, columns, rate, choices, remarks)


def _with_rowless(
    name: str, numbers: np.ndarray, stimulus: np.ndarray, spikes: np.ndarray, columns: Vectors, remarks: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Where the listed trials stand among all that were played; and for each of those, a listed one of its stimulus.

    A trial in which no unit fired has no row, and shows as a gap in the `numbers`. It is put back where repeats are
    counted afresh for each stimulus, if that stimulus ever draws so few `spikes`.
    """
    lacking, example = int(np.ptp(numbers)) + 1 - len(numbers), np.unique(stimulus, return_index=True)[1]
    if len(np.unique(numbers)) < len(numbers) and (np.ptp(numbers) + 1) * len(example) <= 20 * len(numbers):
        played = np.tile(np.bincount(stimulus, spikes <= _NEARLY_SILENT) > 0, np.ptp(numbers) + 1)
        played[slots := (numbers - numbers.min()) * len(example) + stimulus] = True
        lacking = int(played.sum()) - len(numbers)
        if lacking and all((values == values[example][stimulus]).all() for values in columns.values()):
            remarks.append(f"Repeats with no row were taken as silent: {lacking}.")
            return played.cumsum()[slots] - 1, example[np.flatnonzero(played) % len(example)]
    if lacking > _MOST_ROWLESS * len(numbers):
        raise InputError(
            f"{lacking} trials have no row in {name}. If no unit fired in them, leaving them out would raise the "
            "rates: give each a row with its stimulus and an empty time. If they were deleted, number the rest anew."
        )
    remarks += [f"Trials with no row were left out: {lacking}."] * (lacking > 0)
    return np.arange(len(numbers)), np.arange(len(numbers))


def bin_times(name: str, bins: int, vectors: Vectors, choices: Choices) -> tuple[float, float]:
    """The width of a raster's bins and the start of the first, in seconds."""
    bin_s, start_s = choices.raster_bin, 0.0
    if key := time_base(vectors, bins):
        times = vectors[key].astype(float)
        step = (times[-1] - times[0]) / (len(times) - 1)
        bin_s = bin_s or (step / 1000 if called(last(key), "ms") else step if step < 0.5 else None)
        start_s = 0.0 if times[0] == step == 1 else times[0] / step * (bin_s or 0)  # bins that are only counted
        start_s -= (bin_s or 0) / 2 * np.isclose(times[0] / step % 1, 0.5)  # the bins' centres
    if bin_s is None:
        raise NeedsChoices(
            f"{name} is a raster of {bins} time bins. Give their width in seconds with --raster-bin, "
            "and with --raster-start the time from onset at which the first one starts, if that is not 0."
        )
    return float(bin_s), float(start_s) if choices.raster_start is None else choices.raster_start


def raster_spikes(
    name: str, raster: np.ndarray, bin_s: float, start_s: float, remarks: list[str]
) -> tuple[np.ndarray, ...]:
    """Each spike's row and time, at the middle of its bin, and the rows that hold NaN."""
    absent = np.asarray(np.isnan(raster).any(1))
    row, step = np.nonzero(raster)
    row, step = row[~absent[row]], step[~absent[row]]
    counts = raster[row, step].astype(float)
    if len(counts) >= _LEAST_RATES and bin_s <= 0.5 and np.allclose(counts * bin_s, np.rint(counts * bin_s), atol=0):
        remarks.append(f"All of {name} is in steps of {1 / bin_s:g}, so it was read as spikes a second.")
        counts = np.rint(counts * bin_s)
    if (counts < 0).any() or (counts != counts.round()).any():
        raise InputError(
            f"{name} holds values that are not spike counts. Average rates or traces over time, "
            "and give those amplitudes as an array without that axis, or as responses.csv."
        )
    if counts.sum() > _MOST_SPIKES:
        raise InputError(f"{name} holds over {_MOST_SPIKES:,} spikes, the limit for a raster. Split it up.")
    return row.repeat(counts.astype(int)), (start_s + (step + 0.5) * bin_s).repeat(counts.astype(int)), absent


def _timed(
    name: str,
    times_s: np.ndarray,
    slot: np.ndarray,
    absent: np.ndarray,
    ids: list[str],
    columns: Vectors,
    rate: float,
    choices: Choices,
    remarks: Sequence[str] = (),
) -> Contents:
    """Spike times by trial: from its onset, from its start with the onset in a column, or on a running clock."""
    slot, times_s = slot[np.isfinite(times_s)], times_s[np.isfinite(times_s)]
    if not len(times_s):
        raise InputError(f"{name} holds no spike times. Choose another variable with --variable.")
    trial = slot // len(ids)
    clocks = {
        key: _in_seconds(key, values, rate)
        for key, values in columns.items()
        if values.dtype.kind in "fiu" and called(last(key), "onset", "event", "time") and not called(last(key), "stop")
    }
    for key in [key for key, values in clocks.items() if rising(values)]:
        if np.nanstd(times_s - clocks[key][trial]) < 0.3 * times_s.std():  # both are on the session's clock
            zero_s = np.nan_to_num(clocks[key])
            absent = absent | np.isnan(clocks[key])[:, None]
            times_s, clocks = times_s - zero_s[trial], {other: values - zero_s for other, values in clocks.items()}
            known = ~absent[trial].all(1)
            slot, times_s, name = slot[known], times_s[known], key
            break
    too_slow = times_s.max() > _LONG_TRIAL_S and len(times_s) < _LEAST_HZ * times_s.max() * (~absent).sum()
    if (times_s.max() > _LONGEST_TRIAL_S or too_slow) and not choices.spike_unit and rate == 1:
        raise NeedsChoices(
            f"The times in {name} reach {times_s.max():g}, which is long for seconds from a trial's onset. "
            "Say what they are in with --spike-unit: s, ms, us or samples."
        )
    if rate != 1 and np.abs(times_s).max() < _SHORTEST_TRIAL_S:
        raise NeedsChoices(
            f"Read so, all the spikes of {name} lie within {1000 * _SHORTEST_TRIAL_S:g} ms of their trial's start. "
            "Say what their times are in with --spike-unit."
        )
    start_s = min(0.0, np.floor(times_s.min() * 20) / 20) if choices.raster_start is None else choices.raster_start
    within = {
        key: values
        for key, values in clocks.items()
        if np.nanmedian(values) <= times_s.max() and (key == name or not rising(values, 0.99) or len(values) < 6)
    }
    latest_s = max([0.0, *(np.nanmax(values) for key, values in within.items() if called(last(key), "onset"))])
    stop_s = max(np.floor(times_s.max() * 20 + 1) / 20, latest_s + (choices.duration or 0.0))
    remarks = [
        *remarks,
        f"Each trial is taken to run from {start_s:g} to {stop_s:g} s, and an empty cell to be silent.",
    ]
    remarks += [
        f"{key} lies after the trials' last spike, so it is not used as their onset. If it is in milliseconds, "
        "end its name in _ms."
        for key, values in clocks.items()
        if called(last(key), "onset") and key not in within and not rising(values)
    ]
    columns = {key: values for key, values in columns.items() if key not in within}
    kept, span_s = times_s >= start_s, np.array([start_s, stop_s])
    return _end_to_end(name, times_s[kept], slot[kept], absent, span_s, ids, columns, within, remarks, rate)


def _in_seconds(name: str, values: np.ndarray, rate: float) -> np.ndarray:
    """Times that are in the unit that their name says, or else in that of the spikes."""
    return values / (1000 if called(last(name), "ms") else 1 if called(last(name), "s") else rate)


def _end_to_end(
    name: str,
    times_s: np.ndarray,
    slot: np.ndarray,
    absent: np.ndarray,
    span_s: np.ndarray,
    ids: list[str],
    columns: Vectors,
    onsets: Vectors,
    remarks: list[str],
    rate: float = 1.0,
) -> Contents:
    """`slot` is each spike's place in `absent`, (trial, unit). `onsets` are other moments within each trial."""
    zeros_s = np.ceil(span_s[1] - span_s[0] + GAP_S) * np.arange(len(absent)) + np.ceil(GAP_S - span_s[0])
    spans_s, played, units = zeros_s[:, None] + span_s, ~np.asarray(absent.all(1)), unit_ids(ids)
    events, lasts_s = {}, None
    for key in [key for key in columns if numeric(columns[key]) and _DURATION.fullmatch(name_key(last(key)))][:1]:
        if ((stated_s := _in_seconds(key, columns[key], rate)) > 0).all() and stated_s.max() <= span_s[1]:
            lasts_s = stated_s
            columns = {other: values for other, values in columns.items() if other != key or np.ptp(values)}
    for key, after_s in {name: np.zeros(len(absent)), **onsets}.items():
        left_s, others = np.full(len(absent), span_s[1] - np.nanmax(after_s)), dict(columns)
        off = re.sub(r"on(?=(set)?(times?)?(ms|s)?$)", "off", name_key(last(key)))
        for end in [other for other in columns if name_key(last(other)) == off and numeric(columns[other])]:
            until_s = _in_seconds(end, columns[end], rate)
            if not ((until_s <= after_s) | (until_s > span_s[1])).any():
                left_s = until_s - after_s
                del others[end]
        events[key] = Events(zeros_s + after_s, others, left_s if lasts_s is None else lasts_s, kind="table")[played]
    named = [key for key in onsets if called(last(key), "onset", "stimulus")]
    return from_spikes(
        units,
        zeros_s[slot // len(ids)] + times_s,
        positions_in(units, ids)[slot % len(ids)],
        events=events,
        spans_s=spans_s[played],
        unit_spans_s={unit: spans_s[~gone] for unit, gone in zip(ids, absent.T, strict=True) if gone[played].any()},
        remarks=remarks,
        clock="invented",
        evident=(named[0] if len(named) == 1 else "" if named else name, ""),
    )
