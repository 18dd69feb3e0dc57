"""Pairing a finished run's plays with its edges anew, from what its experiment file has kept."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError, some
from ..files.saving import atomic
from ..iso_plans import plans_from_json, plans_to_json
from ..sources.base import Play, Timing, TrialKey
from ..sources.pairing import pair_all
from ..sources.readings import Edge
from ..trials import Spikes, Trial
from .reading import JournalReader
from .safekeeping import create
from .schema import readable, version_of
from .writing import PLAY_DETAILS, Journal


class RunSummary(NamedTuple):
    """What became of the plays of one start of a rig's script."""

    run: str
    plays: int
    stored: int
    held: int
    lag_s: float | None
    """The usual time from a `played` to the onset that it was given."""
    advice: str


class _Stored(NamedTuple):
    time: float
    key: TrialKey | None
    trial: Trial
    observed_assumed: bool = False
    edge_s: float | None = None
    position: int | None = None


def summarise_runs(path: Path | str) -> list[RunSummary]:
    """Each run whose plays were paired with edges by timing, in order."""
    with JournalReader(path) as reader, readable(reader.path):
        if not (plays := _plays(reader)):
            return []
        edges_s = {stored.key: stored.edge_s for stored in _trials(reader)}
        held = {
            TrialKey(*key): why for *key, why in reader._database.execute("SELECT run, id, lost FROM played WHERE held")
        }
    summaries = []
    for run, of_run in plays.items():
        lags_s = [edge_s - play.at_s for play in of_run if (edge_s := edges_s.get(play.key))]
        reasons = [held[play.key] for play in of_run if play.key in held]
        if lags_s or not any(play.key in edges_s for play in of_run):
            lag_s = median(lags_s) if lags_s else None
            summaries.append(RunSummary(run, len(of_run), len(lags_s), len(reasons), lag_s, "".join(reasons[-1:])))
    return summaries


def pair_again(path: Path | str, out: Path | str, timing: Timing, runs: list[str] | None = None) -> None:
    """Write a copy of an experiment file in which some runs are paired as if their scripts had declared `timing`.

    Parameters
    ----------
    path, out : path
        The first is left as it is, and the second must not exist.
    timing : {"start", "end"} or float
        When the scripts sent `played`; a number is the seconds from that to the onset.
    runs : list of str, optional
        By default those with plays held back, or else the only one.
    """
    summaries = summarise_runs(path)
    known = [summary.run for summary in summaries]
    runs = runs or [summary.run for summary in summaries if summary.held] or known[: len(known) == 1]
    if not known:
        raise InputError(f"{path} has no plays that were paired with edges by their timing, so none can be corrected.")
    if not runs or not set(runs) <= set(known):
        raise InputError(f"Say which run to pair again, with --run: {some([repr(run) for run in known])}.")
    if Path(out).exists():
        raise InputError(f"{out} exists already. Give a new name.")
    with atomic(out) as draft:
        with JournalReader(path) as reader:
            create(draft, reader._database)
        with Journal(draft) as journal, readable(Path(path)):
            _relabel(journal, timing, runs)


def _relabel(journal: Journal, timing: Timing, runs: list[str]) -> None:
    plays, before, database = _plays(journal), _trials(journal), journal._database
    free = {s.edge_s: s for s in before if s.edge_s is not None and s.key and s.key.run in runs}
    after = [stored for stored in before if stored.edge_s not in free]
    responses = _unlabelled(journal) | {edge_s: stored.trial for edge_s, stored in free.items()}
    changed = journal._entry("run", f"Paired again, with the timing {timing}. Earlier lines may name other trials.")
    with journal._writing(changed):
        for run in runs:
            for play, edge, problem, held in pair_all(plays[run], [*map(Edge, responses)], timing):
                trial, played = edge and responses[edge.at_s], journal.announcement(play.key)
                if not (edge and trial and played):
                    journal.mark(play.key, problem or "Spikes were lost during the trial.", held=held)
                    continue
                del responses[edge.at_s]
                trial = replace(trial, stimulus=play.stimulus, random=played.random, conditions=played.conditions)
                position = free[edge.at_s].position if edge.at_s in free else None
                after.append(_Stored(played.time, play.key, trial, False, edge.at_s, position))
        for edge_s in free.keys() & responses:
            journal.keep_edge(edge_s, responses[edge_s])
        after.sort(key=lambda stored: stored.time)
        database.execute("DELETE FROM trials")
        journal.trial_count = 0
        for time, key, trial, assumed, edge_s, _ in after:
            journal.append(trial, key, observed_assumed=assumed, announced=True, edge_s=edge_s)
            database.execute("UPDATE trials SET time = ? WHERE position = ?", (time, journal.trial_count - 1))
        excluded = set(journal.state("excluded_trials", ()))
        moved = [position for position, stored in enumerate(after) if stored.position in excluded]
        places = {stored.position: place for place, stored in enumerate(after) if stored.position is not None}
        tests = plans_to_json(plan.moved(places) for plan in plans_from_json(journal.state("tests", ())))
        journal.save({"excluded_trials": moved, "history": [], "tests": tests})


def _plays(reader: JournalReader) -> dict[str, list[Play]]:
    found = defaultdict(list)
    query = "SELECT run, id, stimulus, details FROM played WHERE details IS NOT NULL ORDER BY time"
    for run, number, stimulus, text in reader._database.execute(query) if version_of(reader._database) > 1 else ():
        if (details := json.loads(text)).get("reach_s"):
            times: dict[str, Any] = {name: details[name] for name in PLAY_DETAILS if name in details}
            found[run].append(Play(TrialKey(run, number), stimulus, **times))
    return found


def _trials(reader: JournalReader) -> list[_Stored]:
    query = "SELECT time, run, id, observed_assumed, details, position FROM trials ORDER BY position"
    with reader._one_moment():
        rows = zip(reader._database.execute(query).fetchall(), reader.trials(), strict=True)
    return [
        _Stored(
            time,
            None if run is None else TrialKey(run, number),
            trial,
            bool(assumed),
            json.loads(details or "{}").get("edge_s"),
            position,
        )
        for (time, run, number, assumed, details, position), trial in rows
    ]


def _unlabelled(reader: JournalReader) -> dict[float, Trial | None]:
    found: dict[float, Trial | None] = {}
    for edge_s, onset_s, start_s, stop_s, units, times, unit in reader._database.execute("SELECT * FROM edges"):
        found[edge_s] = None
        if units:
            spikes = Spikes(np.frombuffer(times, "<f8"), np.frombuffer(unit, "<u2").astype(np.int32))
            found[edge_s] = Trial("", tuple(json.loads(units)), spikes, onset_s=onset_s, observed_s=(start_s, stop_s))
    return found
