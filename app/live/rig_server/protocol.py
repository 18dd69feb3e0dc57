"""The requests of the rig protocol: from one line of JSON to a checked request, or one clear error."""

import codecs
import contextlib
import json
from dataclasses import dataclass
from itertools import chain
from typing import Any

import jiter
import numpy as np

from ....acquisition.conditions import Conditions
from ....acquisition.errors import InputError, some
from ....acquisition.sites import Site
from ....acquisition.sources.base import Play, TrialKey, steady_time
from ....acquisition.sources.spec import check_timing
from ....acquisition.trials import Span, Spikes, Trial

LONGEST_LINE = 16 * 2**20
LONGEST_NAME = 200
LARGEST_ID = 2**53
LONGEST_S = 3600.0
LARGEST_VALUE = 1e15
LATEST_ONSET_S = 1e10
MOST_IN_BATCH = 100
MOST_SITES = 20_000

FIELDS = {
    "next": ("goal", "units", "allowed", "reference", "level", "in_turn", "count"),
    "trial": ("id", "run", "stimulus", "spikes", "values", "observed", "duration", "conditions", "onset"),
    "played": ("id", "run", "stimulus", "timing", "conditions", "onset"),
    "start_test": ("units", "reference", "matches", "controls", "margin", "most_trials"),
    "stop_test": (),
    "fetch": ("stimulus",),
    "note": ("text", "id"),
    "sites": ("sites",),
    "status": ("run",),
}
_NUMBERS = {int, float}


@dataclass(frozen=True)
class NextRequest:
    """What is given here overrides the loop's own goal and targets, for this request only."""

    goal: str | None = None
    units: tuple[str, ...] | None = None
    allowed: tuple[str, ...] | None = None
    reference: str | None = None
    count: int | None = None
    """How many stimuli to list, for a rig that loads them ahead."""
    level: float | None = None
    in_turn: bool | None = None


@dataclass(frozen=True)
class TrialRequest:
    key: TrialKey
    trial: Trial
    """Its spikes are timed from onset."""
    onset_s: float | None = None
    """On the rig's own clock."""


@dataclass(frozen=True)
class PlayedRequest:
    play: Play
    conditions: Conditions


@dataclass(frozen=True)
class FetchRequest:
    stimulus: str


@dataclass(frozen=True)
class NoteRequest:
    text: str
    id: str | None = None
    """The same when the request is sent again, and otherwise new."""


@dataclass(frozen=True)
class TestRequest:
    """Start an iso-response test, as `Experiment.start_test` does; with no units, stop the running one."""

    units: tuple[str, ...] = ()
    reference: str | None = None
    matches: tuple[str, ...] | int | None = None
    controls: tuple[str, ...] | int | None = None
    margin: float = 0.5
    most_trials: int | None = None


@dataclass(frozen=True)
class SitesRequest:
    sites: dict[str, Site]


@dataclass(frozen=True)
class StatusRequest:
    run: str | None = None


Request = (
    NextRequest | TrialRequest | PlayedRequest | FetchRequest | NoteRequest | SitesRequest | TestRequest | StatusRequest
)


def decode(line: bytes) -> dict[str, Any]:
    """The JSON object on a line."""
    try:
        fields = jiter.from_json(line.removeprefix(codecs.BOM_UTF8), catch_duplicate_keys=True, cache_mode="keys")
    except ValueError as error:
        raise InputError(
            f"That line is not JSON in UTF-8 with each key once ({error!s:.100}). Send one JSON object per line."
        ) from error
    if not isinstance(fields, dict):
        raise InputError('A request is one JSON object, such as {"op": "status"}.')
    return fields


def parse(fields: dict[str, Any]) -> Request:
    """Check a request's form. Whether its stimuli and units exist is for the loop to say."""
    op = fields.get("op")
    if not isinstance(op, str) or op not in FIELDS:
        raise InputError(f'"op" is {_quoted(op)}. Use one of: {some(FIELDS)}.')
    if unknown := sorted(fields.keys() - {"op", "token", *FIELDS[op]}):
        raise InputError(f'"{op}" has no field {_quoted(unknown[0])}. It takes: {some(FIELDS[op])}.')
    if op == "next":
        goal, reference = _optional_name(fields, "goal"), _optional_name(fields, "reference")
        level, in_turn = _number(fields, "level", LARGEST_VALUE, "such as spikes/s"), fields.get("in_turn")
        if in_turn not in (None, True, False):
            raise InputError(f'"in_turn" is {_quoted(in_turn)}. Give true or false.')
        units, allowed = _names(fields, "units"), _names(fields, "allowed")
        count = _whole(fields, "count", MOST_IN_BATCH)
        return NextRequest(goal, units, allowed, reference, count, level, in_turn and bool(in_turn))
    if op in ("start_test", "stop_test"):
        return _test(fields) if op == "start_test" else TestRequest()
    if op == "fetch":
        return FetchRequest(_name(fields.get("stimulus"), '"stimulus"'))
    if op == "sites":
        if not isinstance(sites := fields.get("sites"), dict) or not 0 < len(sites) <= MOST_SITES:
            raise InputError(f'"sites" needs 1 to {MOST_SITES:,} units, as {{"u1": {{"y_um": 340}}}}.')
        return SitesRequest({_name(unit, "A unit's id"): _site(site) for unit, site in sites.items()})
    if op == "note":
        if not isinstance(text := fields.get("text"), str):
            raise InputError(f'"text" is {_quoted(text)}. Give the note as text.')
        return NoteRequest(text, _optional_name(fields, "id"))
    run = "" if fields.get("run") == "" else _optional_name(fields, "run")
    if op == "status":
        return StatusRequest(run)
    key, stimulus = TrialKey(run or "", _id(fields.get("id"))), _name(fields.get("stimulus"), '"stimulus"')
    conditions = Conditions.of(fields.get("conditions"))
    onset_s = _number(fields, "onset", LATEST_ONSET_S, "in seconds on the rig's own clock")
    if op == "trial":
        return TrialRequest(key, _trial(stimulus, conditions, fields), onset_s)
    timing = None if fields.get("timing") is None else check_timing(fields["timing"])
    return PlayedRequest(Play(key, stimulus, steady_time(), timing, onset_s), conditions)


def _test(fields: dict[str, Any]) -> TestRequest:
    if not (units := _names(fields, "units")):
        raise InputError('A test needs "units", the cells that it is about.')
    matches, controls = (
        _whole(fields, name) if type(fields.get(name)) in _NUMBERS else _names(fields, name)
        for name in ("matches", "controls")
    )
    margin = _number(fields, "margin", LARGEST_VALUE, "such as 0.5")
    reference, most_trials = _optional_name(fields, "reference"), _whole(fields, "most_trials")
    return TestRequest(units, reference, matches, controls, 0.5 if margin is None else margin, most_trials)


def _site(given: Any) -> Site:
    if not isinstance(given, dict) or not given.keys() <= set(Site._fields) or given.keys() <= {"probe"}:
        raise InputError(f"A site is an object with some of: {some(Site._fields)}. Give a channel or a position.")
    numbers = [given.get(name) for name in Site._fields[1:]]
    _numbers([number for number in numbers if number is not None], 1e6, "A site's channel and position are numbers")
    return Site(_optional_name(given, "probe"), *numbers)


def _whole(fields: dict[str, Any], field: str, most: int = 10**6) -> int | None:
    if (value := fields.get(field)) is None:
        return None
    if type(value) not in _NUMBERS or not 1 <= value <= most or value != int(value):
        raise InputError(f'"{field}" is {_quoted(value)}. Give a whole number from 1 to {most:,}.')
    return int(value)


def _number(fields: dict[str, Any], field: str, largest: float, advice: str) -> float | None:
    value = fields.get(field)
    return None if value is None else float(_numbers([value], largest, f'"{field}" must be one number, {advice}')[0])


def _trial(stimulus: str, conditions: Conditions, fields: dict[str, Any]) -> Trial:
    given = [name for name in ("spikes", "values") if fields.get(name) is not None]
    if len(given) != 1 or not isinstance(responses := fields[given[0]], dict):
        raise InputError('A trial needs either "spikes", as {"u1": [0.012, 0.031]}, or "values", as {"u1": 2.5}.')
    longest = max(map(len, responses), default=0)
    if not ("".join(responses).isprintable() and "" not in responses and longest <= LONGEST_NAME):
        for unit in responses:
            _name(unit, "A unit's id")
    duration = fields.get("duration")
    if duration is not None and not (type(duration) in _NUMBERS and 0 < duration <= LONGEST_S):
        raise InputError(f'"duration" is {_quoted(duration)}. Give seconds, above 0 and up to {LONGEST_S:g}.')
    details: dict[str, Any] = {
        "observed_s": _observed(fields.get("observed")),
        "duration_s": duration and float(duration),
        "conditions": conditions,
    }
    if given == ["values"]:
        known = {unit: value for unit, value in responses.items() if value is not None and value == value}
        values = _numbers(list(known.values()), LARGEST_VALUE, "Each value must be one finite number, or null")
        return Trial(stimulus, tuple(known), values=values, **details)
    if set(map(type, responses.values())) != {list}:  # MATLAB writes one spike without brackets
        responses = {unit: t if type(t) is list else [t] for unit, t in responses.items() if t is not None}
    times_s = _numbers(
        list(chain.from_iterable(responses.values())),
        LONGEST_S,
        f"Each unit needs a flat list of spike times, in seconds from the trial's onset and within {LONGEST_S:g}",
    )
    unit = np.repeat(np.arange(len(responses), dtype=np.int32), list(map(len, responses.values())))
    order = times_s.argsort()
    return Trial(stimulus, tuple(responses), spikes=Spikes(times_s[order], unit[order]), **details)


def _numbers(values: list[Any], largest: float, rule: str) -> np.ndarray:
    if set(map(type, values)) <= _NUMBERS:
        with contextlib.suppress(OverflowError):
            numbers = np.fromiter(values, float, len(values))
            if np.abs(numbers).max(initial=0) <= largest:
                return numbers
    culprit = next(value for value in values if type(value) not in _NUMBERS or not abs(value) <= largest)
    raise InputError(f"{rule}; got {_quoted(culprit)}.")


def _observed(span: Any) -> Span | None:
    if span is None:
        return None
    rule = '"observed" must be [start, stop] in seconds from onset, with start below stop'
    if type(span) is not list or len(span) != 2 or not np.diff(_numbers(span, LONGEST_S, rule))[0] > 0:
        raise InputError(f"{rule}; got {_quoted(span)}.")
    return float(span[0]), float(span[1])


def _id(value: Any) -> int:
    if type(value) not in _NUMBERS or not 0 <= value <= LARGEST_ID or value != int(value):
        raise InputError(f'"id" is {_quoted(value)}. Give each trial its own whole number, from 0 to 2^53.')
    return int(value)


def _name(value: Any, what: str) -> str:
    name = str(value) if type(value) is int else value
    if not (isinstance(name, str) and 0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise InputError(f"{what} is {_quoted(value)}. Give printable text of 1 to {LONGEST_NAME} characters.")
    return name


def _optional_name(fields: dict[str, Any], field: str) -> str | None:
    return None if fields.get(field) is None else _name(fields[field], f'"{field}"')


def _names(fields: dict[str, Any], field: str) -> tuple[str, ...] | None:
    if (names := fields.get(field)) is None:
        return None
    if names == []:
        raise InputError(f'"{field}" is empty. List at least one, or leave the field out.')
    return tuple(_name(name, f'One of "{field}"') for name in (names if isinstance(names, list) else [names]))


def _quoted(value: Any) -> str:
    if isinstance(value, list | dict) and (len(value) > 4 or any(isinstance(item, list | dict) for item in value)):
        return "a list or object"
    text = "missing" if value is None else "an object" if isinstance(value, dict) else json.dumps(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
