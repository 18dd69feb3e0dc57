"""The one line of text that says where spikes come from, as `--source` takes it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from ..errors import InputError, check_choice
from .base import Timing

RIG = "rig"
"""The source's name where the rig sends the spikes itself."""
LINES = 64
"""The TTL lines that fit in an Open Ephys word."""
LEAD_S = 0.18
MOST_LEAD_S = 2.0
_MOST_CHARACTERS = 1000
_TIMINGS = f"start, end, or the seconds from `played` to the onset, up to {MOST_LEAD_S:g} and negative for before"


@dataclass(frozen=True)
class OpenEphysSpec:
    """Where the ZMQ Interface publishes, and what the TTL lines mean. Lines count from 1, as the GUI shows them."""

    host: str = "127.0.0.1"
    port: int = 5556
    line: int | None = None
    """The line that rises at each onset. By default line 1, or with `codes` none: a new code is then the onset."""
    codes: range | None = None
    """The lines that carry the stimulus's code, lowest bit first."""
    by: str | None = None
    """Whether a code is the stimulus's "row", from 1, or its "id"."""
    lead: float = LEAD_S
    """Seconds for which a few early answers to `next` are kept back. 0 stands for the timing "end"."""
    timing: Timing | None = None
    """When `played` is sent, for scripts that do not say."""

    @property
    def trigger(self) -> int | None:
        """The line whose rising edge is the onset, if there is one."""
        return self.line or (None if self.codes else 1)

    @property
    def coded(self) -> bool:
        """Whether the wire itself says which stimulus was played."""
        return self.codes is not None

    def __str__(self) -> str:
        return f"open-ephys://{self.host}:{self.port}{_query(self, 2)}"


@dataclass(frozen=True)
class LslSpec:
    """The streams' names. An empty one stands for the only stream of type Spikes, or of type Markers."""

    spikes: str = ""
    markers: str = ""
    edge: str = ""
    """The one marker that gives onsets, leaving the stimulus to `played`. Empty: a stimulus's id marks its onset."""
    by: str | None = None
    """Whether a numeric marker is the stimulus's "row", from 1, or its "id"."""
    lead: float = LEAD_S
    timing: Timing | None = None
    """Both as in `OpenEphysSpec`."""

    @property
    def coded(self) -> bool:
        """Whether the wire itself says which stimulus was played."""
        return not self.edge

    def __str__(self) -> str:
        return f"lsl{'://' if self.spikes else ''}{quote(self.spikes, safe='')}{_query(self, 1)}"


def check_spec(text: str) -> OpenEphysSpec | LslSpec | None:
    """Read a source's text without connecting to anything. None stands for spikes that the rig sends itself."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"The source is over {_MOST_CHARACTERS} characters long. Give one such as open-ephys or lsl.")
    place, _, query = text.strip().partition("?")
    kind, _, address = place.partition("://")
    kind = kind.lower()
    check_choice("source", kind, (RIG, "open-ephys", "lsl"))
    if kind == "lsl":
        return _used_whole(LslSpec(unquote(address), **_options(query, ("markers", "edge", "by", "lead", "timing"))))
    if kind == RIG:
        if address or query:
            raise InputError("The source 'rig' takes no address or options. Set the rig's port with --port.")
        return None
    spec = OpenEphysSpec(*_address(address), **_options(query, ("line", "codes", "by", "lead", "timing")))
    if spec.codes and spec.line in spec.codes:
        raise InputError(f"TTL line {spec.line} cannot be both the trigger and part of the code. Choose another.")
    return _used_whole(spec)


def _used_whole(spec: OpenEphysSpec | LslSpec) -> OpenEphysSpec | LslSpec:
    if spec.by and not spec.coded:
        raise InputError("The source has by=, but no codes for it to apply to. Leave it out.")
    if spec.lead == 0 and spec.timing not in (None, "end"):
        raise InputError("lead=0 says that `played` comes once the stimulus has ended. Leave it out, or the timing.")
    if spec.lead not in (0, LEAD_S) and (spec.coded or spec.timing is not None):
        raise InputError(
            "With codes or a timing, no answer to `next` is kept back, so lead does nothing. Leave it out."
        )
    return spec


def timing_of(spec: OpenEphysSpec | LslSpec) -> Timing | None:
    return "end" if spec.lead == 0 else spec.timing


def check_timing(value: object) -> Timing:
    """When a script announces, from a word, a number or its text."""
    if value == "start" or value == "end":
        return "start" if value == "start" else "end"
    with suppress(ValueError, OverflowError):
        if type(value) in (str, int, float) and -3600 <= (seconds := float(str(value))) <= MOST_LEAD_S:
            return seconds
    raise InputError(f"The timing is {value!r:.60}. Give {_TIMINGS}.")


def _address(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9._-]*)?(?::([0-9]{1,5}))?/?", text)
    port = int(found[2] or OpenEphysSpec.port) if found else 0
    if not found or not 0 < port < 65535:
        raise InputError(f"{text!r} is not an address. Give a host and a port, as in open-ephys://127.0.0.1:5556.")
    return found[1] or OpenEphysSpec.host, port


def _options(query: str, names: tuple[str, ...]) -> dict[str, Any]:
    options = {}
    for name, value in parse_qsl(query, keep_blank_values=True):
        check_choice("source option", name, names)
        if name in options:
            raise InputError(f"The source gives {name} twice. Keep one.")
        read, advice = _READERS[name]
        try:
            options[name] = read(value)
        except ValueError as error:
            raise InputError(f"The source cannot have {name}={value}. Give {advice}.") from error
    return options


def _within(value: Any, low: Any, high: Any) -> Any:
    if not low <= value <= high:
        raise ValueError(value)
    return value


def _lines(text: str) -> range:
    first, last = (int(part) for part in text.split("-"))
    return range(_within(first, 1, LINES), _within(last, first, LINES) + 1)


_READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "line": (lambda text: _within(int(text), 1, LINES), f"a TTL line from 1 to {LINES}"),
    "codes": (_lines, f"the first and last TTL line, from 1 to {LINES}, as in codes=2-9"),
    "by": (lambda text: ("row", "id")[("row", "id").index(text)], "row or id"),
    "lead": (lambda text: _within(float(text), 0, MOST_LEAD_S), f"seconds from 0 to {MOST_LEAD_S:g}"),
    "timing": (check_timing, _TIMINGS),
    "markers": (str, "a stream's name"),
    "edge": (str, "a marker's text"),
}


def _query(spec: OpenEphysSpec | LslSpec, in_address: int) -> str:
    options = {
        field.name: f"{value[0]}-{value[-1]}" if isinstance(value, range) else value
        for field in fields(spec)[in_address:]
        if (value := getattr(spec, field.name)) != field.default
    }
    return f"?{urlencode(options, quote_via=quote)}" if options else ""
