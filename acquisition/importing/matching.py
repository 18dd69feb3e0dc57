"""From event channels to a schedule: which events are onsets, and what names each one's stimulus."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ..choices import Choices, NeedsChoices
from ..errors import some
from ..formats import clocks
from ..formats.contents import Contents, Events, unknown_times
from ..stimuli import Stimuli
from ..tables.values import name_key
from .channels import find_channel, find_columns, find_name, labels_of, listed, picked
from .idle_choices import refuse
from .naming import named_stimuli, names_stimuli
from .playlists.labelling import with_playlist, without
from .schedule import Schedule
from .sync_waves import check_not_sync, sync_lines
from .tabular.columns import describing, trial_details

BOUNCE_S = 0.001
"""An event this soon after an identical one is the same edge, delivered twice."""
_FRAMES_S = 0.04
"""A code may be this far from its usual lag without remark: two frames, or a block of samples."""
_STIMULUS_NAMES = ("stimulus", "stimulusid", "stim", "stimid")


def schedule_from_events(
    contents: Contents, source: Contents, stimuli: Stimuli | None, choices: Choices, remarks: list[str]
) -> tuple[Schedule, Stimuli]:
    """The trials that the choices describe. The events of `source` are on the clock of `contents`."""
    if not (channels := source.channels()):
        raise NeedsChoices(
            "The recording holds no events, so its trials are unknown. Give a table of stimulus and onset_s with "
            "--trials, or the recording or list that holds the events with --events."
        )
    choices = _as_laid_out(source, choices)
    if choices.onset is None:
        choices = _evident(channels, stimuli, choices, labelled=source.format in ("neo", "NIX", "MATLAB"))
    name = find_channel(choices.onset or "", channels)
    if stimuli is None and name in source.images and not choices.playlist:
        stimuli = source.images[name]()
    events, numbers = _onsets(name, channels[name], choices, remarks)
    wanted, waves = choices.stimulus, sync_lines(source, contents)
    check_not_sync(waves, name, (), choices)
    if choices.playlist:
        events, numbers, wanted = with_playlist(events, numbers, contents.spikes, choices, remarks)
    wanted = wanted or _evident_column(name, events, stimuli)
    columns = find_columns(wanted, events)
    if columns is None:
        columns = _from_other_channel(wanted, name, events, channels, choices, remarks)
        labels = [labels_of(column) for column in columns.values()]
    else:
        refuse(choices, ["pairing"], "Each onset has its own code, and none is on another channel")
        check_not_sync(waves, name, () if choices.playlist else columns, choices)
        labels = [picked(column, choices.codes if len(columns) == 1 else ()) for column in columns.values()]
    texts = dict(zip(columns, labels, strict=True))
    named = np.any([column != "" for column in labels], axis=0)
    if not named.any():
        raise NeedsChoices(f"No onset in {name} has a stimulus in {wanted}. Check --stimulus and --codes.")
    if not named.all():
        remarks.append(f"Onsets with no stimulus were left out: {some(numbers[~named].tolist())}.")
    events, texts = events[named], {key: column[named] for key, column in texts.items()}
    numbers, tabular = numbers[named], events.kind == "table" or choices.playlist
    selecting = list(channels[name].columns)[:1] if choices.onset_codes and not choices.playlist else []
    others = {key: column for key, column in events.columns.items() if key not in (*texts, *selecting, "stop_time")}
    if source.format == "MATLAB" and not choices.playlist:
        texts, others = _by_field(texts, [*texts, *others]), _by_field(others, [*texts, *others])
    ids, stimuli = named_stimuli(texts, describing(others), stimuli, remarks)
    details = trial_details(
        others if tabular else {}, ids, lambda row: f"Onset {numbers[row]}", remarks, parameters=stimuli.parameters
    )
    return Schedule.of(ids, events.times_s, **{"duration_s": events.durations_s} | details, number=numbers), stimuli


def _by_field(columns: dict[str, np.ndarray], names: list[str]) -> dict[str, np.ndarray]:
    """Columns under their own names, as ``freq`` for ``trials.freq``, wherever that tells them from all `names`."""
    own = {name: re.split(r"\.(?=\D)", name)[-1] for name in names}
    counts = Counter(own.values())
    return {own[name] if counts[own[name]] == 1 else name: column for name, column in columns.items()}


def likeliest(channels: Mapping[str, Events], stimuli: Stimuli | None) -> list[tuple[str, str]]:
    """The (channel, column) pairs that evidently name stimuli: by their values, or else by the column's name."""
    pairs = [(name, key) for name, events in _whole(channels).items() for key in events.columns]
    by_name = [(name, key) for name, key in pairs if name_key(key) in _STIMULUS_NAMES]
    if by_name or stimuli is None:
        return by_name
    return [(name, key) for name, key in pairs if names_stimuli(labels_of(channels[name].columns[key]), stimuli)]


def _whole(channels: Mapping[str, Events]) -> dict[str, Events]:
    """The channels, less the views of a table, which only repeat its columns."""
    return {name: e for name, e in channels.items() if e.kind != "table" or name.rpartition(":")[0] not in channels}


def _as_laid_out(source: Contents, choices: Choices) -> Choices:
    """The choices with the onsets and labels that a lab's own arrays leave no doubt about."""
    onset, stimulus = source.evident
    choices = replace(choices, onset=choices.onset or onset)
    channel = source.events.get(find_name(choices.onset or "", source.events) or "")
    if channel and stimulus in channel.columns and not (choices.stimulus or choices.playlist):
        return replace(choices, stimulus=stimulus)
    return choices


def _evident(channels: Mapping[str, Events], stimuli: Stimuli | None, choices: Choices, labelled: bool) -> Choices:
    """The choices with the onset filled in, where the file leaves no doubt. With `labelled`, a lone label does."""
    whole = _whole(channels)
    if choices.stimulus or choices.playlist:
        found = [n for n, events in whole.items() if choices.playlist or find_columns(choices.stimulus or "", events)]
        if len(found) == 1:
            return replace(choices, onset=found[0])
    else:
        pairs = [
            (name, key)
            for name, key in likeliest(channels, stimuli)
            if channels[name].kind == "table" or name_key(key) in _STIMULUS_NAMES
        ]
        if not pairs and labelled:
            pairs = [(name, key) for name, events in whole.items() for key in events.columns if key == "label"]
        if len(pairs) == 1:
            return replace(choices, onset=pairs[0][0], stimulus=pairs[0][1])
    raise NeedsChoices(
        f"Say which events are the onsets with --onset: {listed(whole)}. "
        "Then say what names the stimulus with --stimulus or --playlist."
    )


def _evident_column(name: str, events: Events, stimuli: Stimuli | None) -> str:
    own_codes = [key for key in events.columns if events.kind != "table" or name_key(key) in ("label", "code")]
    found = [key for _, key in likeliest({name: events}, stimuli)] or own_codes
    if len(found) == 1 and (found != ["word"] or name.endswith(":word")):
        return found[0]
    options = [*events.columns, *["lines 2-9"] * ("word" in events.columns)]
    its_columns = f"one of its columns ({some(options)}), several joined by +, or " if options else ""
    raise NeedsChoices(
        f"Say what names the stimulus at each onset in {name}. With --stimulus, give {its_columns}another channel; "
        "with --playlist, give the order in which they were played."
    )


def _onsets(name: str, events: Events, choices: Choices, remarks: list[str]) -> tuple[Events, np.ndarray]:
    """The events that start a trial, and their numbers from 1 as the user counts them."""
    if choices.onset_codes:
        if not events.columns:
            raise NeedsChoices(f"The events in {name} carry no codes. Leave out --onset-codes.")
        codes = next(iter(events.columns.values()))
        events = events[picked(codes, choices.onset_codes) != ""]
        if not len(events):
            present = some(sorted(set(labels_of(codes))))
            raise NeedsChoices(f"No event in {name} has the code {some(choices.onset_codes)}. It has: {present}.")
    if events.kind != "table":
        rate = clocks.per_second(choices.time_unit, choices.sample_rate)
        timed = np.flatnonzero(~unknown_times(events.times_s))
        steps_s = np.diff(events.times_s[timed]) / rate
        if len(back := np.flatnonzero(steps_s < -BOUNCE_S)):
            raise clocks.reset(
                f"event {timed[back[0] + 1] + 1} of {name}", *events.times_s[timed[back[0] : back[0] + 2]]
            )
        again = np.abs(steps_s) <= BOUNCE_S
        for column in events.columns.values():
            again &= column[timed[1:]] == column[timed[:-1]]
        if again.any():
            remarks.append(f"{name}: events that came twice within 1 ms were counted once: {again.sum()}.")
            events = events[np.delete(np.arange(len(events)), timed[1:][again])]
    kept = without(len(events), choices.skip_onsets, f"onsets in {name}")
    return events[kept], kept + 1


def _from_other_channel(
    wanted: str, name: str, onsets: Events, channels: Mapping[str, Events], choices: Choices, remarks: list[str]
) -> dict[str, np.ndarray]:
    """For each onset, the code that another channel gave with it; nothing where there was none."""
    other, column = find_name(wanted, channels), None
    if other is None and ":" in wanted:
        other, column = find_name(wanted.rpartition(":")[0], channels), wanted.rpartition(":")[2]
    if other is None or choices.playlist:
        where = "the playlist" if choices.playlist else name
        raise NeedsChoices(
            f"{wanted!r} is not a column of {where} ({some(onsets.columns)}) or a channel ({listed(channels)}). "
            "Choose one with --stimulus."
        )
    events = channels[other]
    columns = find_columns(column or next(iter(events.columns), ""), events)
    if not columns:
        raise NeedsChoices(
            f"{other} has no codes in {column or 'any column'}. It has the columns: {some(events.columns)}."
        )
    texts = {key: picked(values, choices.codes if len(columns) == 1 else ()) for key, values in columns.items()}
    usable = np.any([text != "" for text in texts.values()], axis=0) & ~unknown_times(events.times_s)
    if other == name:
        usable &= ~np.isin(events.times_s, onsets.times_s)
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(events.times_s[rows], kind="stable")]
    rate = clocks.per_second(choices.time_unit, choices.sample_rate)
    order = np.argsort(onsets.times_s)
    found = np.empty(len(order), int)
    found[order] = _paired(onsets.times_s[order] / rate, events.times_s[rows] / rate, other, choices.pairing)
    if unused := len(rows) - len(set(found[found >= 0].tolist())):
        remarks.append(f"Codes in {other} that had no onset of their own: {unused}.")
    return {key: np.r_[text[rows], [""]][found] for key, text in texts.items()}


def _paired(onsets_s: np.ndarray, codes_s: np.ndarray, name: str, pairing: str | None) -> np.ndarray:
    """For each ascending onset the position of its code, or -1. A lost pulse or code costs that one trial."""
    padded = np.r_[-np.inf, codes_s, np.inf]
    before, after = codes_s.searchsorted(onsets_s + BOUNCE_S, "right"), codes_s.searchsorted(onsets_s - BOUNCE_S) + 1
    unshared = {
        "before": padded[before] > np.r_[-np.inf, onsets_s[:-1]] + BOUNCE_S,
        "after": padded[after] < np.r_[onsets_s[1:], np.inf] - BOUNCE_S,
    }
    places = {"before": before, "after": after}
    lags_s = {side: np.abs(padded[places[side]] - onsets_s) for side in places}
    usual_s = {side: np.median(lags_s[side][unshared[side]]) if unshared[side].any() else np.inf for side in places}
    if pairing is None:
        near, far = sorted(places, key=lambda side: usual_s[side])
        # A rig may send the next trial's code as soon as this one starts, so the nearer code need not be the right one.
        contradicted = unshared[far].all() and not unshared[near].all() and len(codes_s) == len(onsets_s)
        if (
            usual_s[near] > BOUNCE_S
            and np.isfinite(usual_s[far])
            and (3 * usual_s[near] > usual_s[far] or contradicted)
        ):
            raise NeedsChoices(
                f"Codes in {name} come {usual_s['before']:.3g} s before one onset and {usual_s['after']:.3g} s after "
                "another. Say which they belong to with --pairing before or --pairing after."
            )
        pairing = near
    pace_s = clocks.pace_s(onsets_s[np.isfinite(onsets_s)]) or np.inf
    close = unshared[pairing] & (lags_s[pairing] < usual_s[pairing] + 0.75 * pace_s)
    close &= ~_maybe_stray(onsets_s, padded[places[pairing]], close, len(codes_s))
    return np.where(close, places[pairing] - 1, -1)


def _maybe_stray(onsets_s: np.ndarray, codes_s: np.ndarray, paired: np.ndarray, codes: int) -> np.ndarray:
    """Which `paired` onsets may be stray pulses that took another's code. `codes_s` is each onset's nearest.

    One is if it has a rival for its code at the usual lag. So is one at an odd lag, if it is also off the rhythm or,
    with no rhythm, if the counts show a fault.
    """
    if paired.sum() < 6:
        return np.zeros(len(paired), bool)
    error_s = np.abs(codes_s - onsets_s - np.median((codes_s - onsets_s)[paired]))
    odd = ~(error_s <= max(3 * np.quantile(error_s[paired], 0.8), _FRAMES_S))
    rivalled = np.isin(codes_s, codes_s[~paired & ~odd])
    slips = np.abs(np.diff(onsets_s) / clocks.pace_s(onsets_s) - 1)
    if np.nanmedian(slips) < 0.02:
        return rivalled | (
            odd & ~(np.fmin(np.r_[np.nan, slips], np.r_[slips, np.nan]) < 0.02 + 3 * np.nanmedian(slips))
        )
    return rivalled | (odd & (not paired.all() or codes != len(paired)))
