"""A live run's trials, conditions, exclusions and log, applied to the units that were sorted afterwards."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...choices import Choices, NeedsChoices
from ...errors import InputError, some
from ...formats.clocks import pace_s, per_second
from ...formats.contents import Contents, Events, positions_in, unknown_times
from ...iso_plans import IsoPlan
from ...journal import JournalReader
from ...recording import Recording
from ...sites import Site
from ...trials import Trial
from ..assembling import assemble
from ..channels import find_channel, listed
from ..idle_choices import check_apply, refuse
from .edge_matching import SAME_CLOCK_S, Match, match_edges

LIVE_UNITS = "live_units"
"""The label that lists, for a sorted unit, the guiding units of the live run that it lies at."""
_UNUSED = ("stimuli", "stimulus", "playlist", "codes", "onset_codes", "pairing", "skip_onsets", "sync_is_signal")
_WITHIN_S = (0.002, 0.02, 0.1)
"""How far an onset may lie from its edge: if it was that edge, was timed by the rig, or by its message's arrival."""
_NEAR_UM, _NEAR_CHANNELS = 50.0, 2
_MOST_LISTED = 12
_COINCIDENT_S, _FLANK_S, _COMPARED = 0.00075, 0.006, 300


def with_live_trials(contents: Contents, events: Contents, choices: Choices, name: str) -> Recording:
    """The sorted spikes in `contents`, cut into the trials of the experiment file that the ``trials`` choice names."""
    path = Path(choices.trials or "")
    refuse(choices, _UNUSED, f"{path.name} already says what each trial played")
    check_apply(replace(choices, trials=None), contents, events)
    with JournalReader(path) as reader:
        live, guiding = reader.recording(), reader.state("guidance", {}).get("units")
    if not live.trials:
        raise InputError(f"{path} holds no trials. Give the experiment file of the run that was recorded.")
    onsets_s, remarks = _onsets_s(live, events, choices)
    kept = np.flatnonzero(np.isfinite(onsets_s))
    durations_s = np.array([live.trials[row].duration_s or np.nan for row in kept.tolist()])
    rows = Events(onsets_s[kept], {"stimulus": (kept + 1).astype(str).astype(object)}, durations_s, kind="table")
    own = Choices(duration=choices.duration, keep_noise=choices.keep_noise, keep_silent=choices.keep_silent)
    placed = Contents(events={"live": rows}, remarks=(*events.remarks, *remarks))
    cut = assemble(contents, placed, None, replace(own, onset="live", stimulus="stimulus", offset=0), name)
    kept = [int(trial.stimulus) - 1 for trial in cut.trials]
    played = [live.trials[row] for row in kept]
    fields = ("units", "spikes", "values", "recorded", "onset_s", "original_onset_s", "observed_s", "duration_s")
    trials = [
        replace(original, **{key: getattr(trial, key) for key in fields})
        for original, trial in zip(played, cut.trials, strict=True)
    ]
    guiding = guiding or [unit for unit in live.units if unit not in live.excluded_units]
    at = _units_at(guiding, live, played, cut)
    tested = list(dict.fromkeys(unit for plan in live.tests for unit in plan.units if unit not in guiding))
    tested_at = at | (_units_at(tested, live, played, cut) if tested else {})
    places = {row: place for place, row in enumerate(kept)}
    return replace(
        live,
        units=cut.units,
        trials=trials,
        name=name,
        unit_labels={**cut.unit_labels, **_labels(at)},
        excluded_trials=frozenset(place for place, row in enumerate(kept) if row in live.excluded_trials),
        excluded_units=frozenset(),
        remarks=(*live.remarks, *cut.remarks, *_unit_remarks(guiding, at, live)),
        log=tuple(entry._replace(trials=int(np.searchsorted(kept, entry.trials))) for entry in live.log),
        tests=tuple(_on_sorted_units(plan.stopped(len(live.trials)).moved(places), tested_at) for plan in live.tests),
    )


def _on_sorted_units(plan: IsoPlan, at: Mapping[str, list[str]]) -> IsoPlan:
    """A live test, for the sorted units that lie at its cells. Without any, it keeps names that no unit has."""
    if not all(at.get(unit) for unit in plan.units):
        return replace(plan, units=tuple(f"{unit} (live)" for unit in plan.units))
    units = tuple(dict.fromkeys(found for unit in plan.units for found in at[unit]))
    caution = (
        f"It was run on {some(plan.units)}, and is judged again here on sorted spikes. The log has its live outcome."
    )
    return replace(plan, units=units, kinds=("counts",) * len(units), cautions=(*plan.cautions, caution))


def _onsets_s(live: Recording, events: Contents, choices: Choices) -> tuple[np.ndarray, list[str]]:
    """Each live trial's onset on the spikes' clock, NaN where it has no edge; and remarks."""
    live_s = np.array([trial.played_s for trial in live.trials], float)
    name = Path(choices.trials or "").name
    channels = events.channels()
    if not channels and choices.offset is not None and np.ptp(live_s):
        return live_s + choices.offset, [f"The onsets in {name} were moved by --offset alone, with no edges to check."]
    if not channels:
        raise NeedsChoices(
            f"The trials of {name} are placed by their edges, and the spikes come with none. Give the recording or "
            "list that holds them with --events, or the seconds to add to the live run's onsets with --offset."
        )
    if by_arrival := 2 * len(np.unique(live_s)) <= len(live_s):  # the rig sent no onsets, and a message may come late
        live_s = np.array([entry.time for entry in live.log if entry.kind == "played"])
        if len(live_s) != len(live.trials):
            raise InputError(f"{name} does not say when its trials began. Export it, and use its trials as a playlist.")
    if choices.onset:
        channels = {(key := find_channel(choices.onset, channels)): channels[key]}
    rate = per_second(choices.time_unit, choices.sample_rate)
    edges_s = {key: np.unique(found.times_s[~unknown_times(found.times_s)]) / rate for key, found in channels.items()}
    acquired_s = {key: events.acquired_at(times_s) for key, times_s in edges_s.items()}
    lead_s = None if choices.offset is None else float(events.acquired_at(live_s[0] + choices.offset) - live_s[0])
    matches = _fitting(live_s, acquired_s, lead_s)
    if not matches:
        raise NeedsChoices(
            f"The intervals between the {len(live_s)} trials of {name} are not those of {listed(channels)}. Check that "
            "it is the live run of this recording, and give the file that holds its edges with --events."
        )
    certain = {key: match for key, match in matches.items() if match.certain}
    if not certain:
        raise NeedsChoices(
            f"The trials of {name} are evenly spaced, so they fit the edges of {some(matches)} in more than one way. "
            f"Its first trial is at {live_s[0]:.9g} s. Give the seconds to add to that, to reach its onset among "
            "the spikes, with --offset. "
            f"The first edge is at {edges_s[next(iter(matches))][0]:.9g} s."
        )
    same = {key: m for key, m in certain.items() if abs(m.lead_s(live_s, acquired_s[key])) < SAME_CLOCK_S / 10}
    onsets_s = {
        key: np.r_[edges_s[key], np.nan][match.bridged() if by_arrival else match.edges]
        for key, match in (same or certain).items()
    }
    key = max(onsets_s, key=lambda key: (matches[key].count, -len(edges_s[key])))
    if any(np.nanmedian(np.abs(other_s - onsets_s[key])) > _WITHIN_S[0] for other_s in onsets_s.values()):
        raise NeedsChoices(
            f"The trials of {name} fit several channels. Choose the onsets with --onset: {some(onsets_s)}."
        )
    match, absent = matches[key], (np.flatnonzero(np.isnan(onsets_s[key])) + 1).tolist()
    remarks = [
        f"{len(live_s) - len(absent)} of the {len(live_s)} trials of {name} were found among the {len(edges_s[key])} "
        f"edges of {key}, and start at those edges. "
        f"Their live onsets agree to within {1e3 * np.abs(match.residuals_s).max():.2f} ms."
    ]
    if absent:
        remarks.append(f"Live trials with no edge were left out: {some(absent)}.")
    return onsets_s[key], remarks


def _fitting(live_s: np.ndarray, edges_s: Mapping[str, np.ndarray], lead_s: float | None) -> dict[str, Match]:
    """The channels whose edges fit the live onsets best, at the closest tolerance that finds about the most."""
    found: dict[str, Match] = {}
    for within_s in _WITHIN_S:
        matches = {
            key: match_edges(live_s, times_s, within_s, lead_s)
            for key, times_s in edges_s.items()
            if 5 * within_s <= pace_s(times_s)
        }
        most = max((match.count for match in matches.values()), default=0)
        # Where the onsets are the edges themselves, the few more that a looser fit finds are strays.
        exact = any(match.rms_s < _WITHIN_S[0] / 10 for match in found.values())
        if most > (1.1 if exact else 1) * max((match.count for match in found.values()), default=0):
            found = {key: match for key, match in matches.items() if match.count >= 0.9 * most}
        if most == len(live_s):
            break
    # A few onsets can fit by chance. At least half of the trials, or of the edges, must be accounted for.
    found = {key: match for key, match in found.items() if 2 * match.count >= min(len(live_s), len(edges_s[key]))}
    least_s = min((match.rms_s for match in found.values()), default=0)
    return {key: match for key, match in found.items() if match.rms_s <= 3 * least_s + 1e-4}


def _units_at(guiding: Sequence[str], live: Recording, played: Sequence[Trial], cut: Recording) -> dict[str, list[str]]:
    """For each guiding unit, the sorted units at its site; or, without sites, those whose spikes it shares."""
    live_sites, sites, found = live.unit_sites, cut.unit_sites, {}
    probes = {site.probe for site in sites.values()}
    for unit in guiding:
        site = live_sites.get(unit)
        if site and sites and (len(probes) == 1 or site.probe in probes):
            on_probe = {key: other for key, other in sites.items() if len(probes) == 1 or other.probe == site.probe}
            found[unit] = [key for key in cut.units if key in on_probe and _near(site, on_probe[key])]
    return found | _sharing_spikes([unit for unit in guiding if unit not in found], played, cut)


def _near(live: Site, other: Site) -> bool:
    if live.y_um is not None and other.y_um is not None:
        across_um = 0 if live.x_um is None or other.x_um is None else live.x_um - other.x_um
        return live.peak_channel == other.peak_channel is not None or bool(
            np.hypot(across_um, live.y_um - other.y_um) <= _NEAR_UM
        )
    if live.peak_channel is None or other.peak_channel is None:
        return False
    return abs(live.peak_channel - other.peak_channel) <= _NEAR_CHANNELS


def _sharing_spikes(units: Sequence[str], played: Sequence[Trial], cut: Recording) -> dict[str, list[str]]:
    """The sorted units that fire within 0.75 ms of a tenth of a live unit's spikes, far more often than just beside."""
    spikes, times_s, numbers, places = cut.trials[0].spikes, [np.empty(0)], [np.empty(0, int)], {}
    for original, trial in list(zip(played, cut.trials, strict=True))[:: -(-len(played) // _COMPARED)]:
        if original.spikes is not None and units:
            if id(original.units) not in places:
                places[id(original.units)] = positions_in(units, original.units)
            live = original.between(*(original.observed_s or (-np.inf, np.inf)))
            times_s.append(live.times_s + trial.onset_s)
            numbers.append(places[id(original.units)][live.unit])
    all_s, number, found = np.concatenate(times_s), np.concatenate(numbers), {}
    for place, unit in enumerate(units):
        train_s = all_s[number == place]
        if spikes is None or not len(train_s):
            continue
        train_s = train_s[:: -(-len(train_s) // _COMPARED)]
        counts = []
        for reach_s in (_COINCIDENT_S, _FLANK_S):
            first, last = spikes.times_s.searchsorted([train_s - reach_s, train_s + reach_s])
            rows = np.repeat(last - (last - first).cumsum(), last - first) + np.arange((last - first).sum())
            counts.append(np.bincount(spikes.unit[rows], minlength=len(cut.units)))
        chance = (counts[1] - counts[0]) * _COINCIDENT_S / (_FLANK_S - _COINCIDENT_S)
        shared = counts[0] - chance > np.maximum(0.1 * len(train_s), 5 * np.sqrt(chance + 1))
        found[unit] = [cut.units[row] for row in np.flatnonzero(shared)]
    return found


def _labels(at: Mapping[str, list[str]]) -> dict[str, dict[str, str]]:
    by_unit: dict[str, list[str]] = {}
    for live, units in at.items():
        for unit in units:
            by_unit.setdefault(unit, []).append(live)
    return {LIVE_UNITS: {unit: ", ".join(found) for unit, found in by_unit.items()}} if by_unit else {}


def _unit_remarks(guiding: Sequence[str], at: Mapping[str, list[str]], live: Recording) -> list[str]:
    remarks = []
    if len(at) > _MOST_LISTED:
        remarks.append(f"The label {LIVE_UNITS} gives the live run's channels at which each sorted unit lies.")
        guiding, at = [unit for unit in guiding if unit not in at], {}
    if pairs := [f"{unit} ({some(units, 6)})" for unit, units in at.items() if units]:
        remarks.append(
            f"Sorted units at the channels that guided the run: {some(pairs)}. {LIVE_UNITS} labels them all."
        )
    if lone := [unit for unit, units in at.items() if not units]:
        remarks.append(f"No sorted unit lies at these channels that guided the run: {some(lone)}.")
    if unknown := [unit for unit in guiding if unit not in at]:
        remarks.append(
            f"The live run has no sites or spike times to find these among the sorted units: {some(unknown)}."
        )
    if live.excluded_units:
        remarks.append(f"Excluding {some(sorted(live.excluded_units))} in the live run excludes no sorted unit.")
    return remarks
