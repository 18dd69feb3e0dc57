"""The one line of text that says where spikes come from, as `--source` takes it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from ..errors import InputError, check_choice
from .base import Timing

RIG = "rig"
"""The source's name where the rig sends the spikes itself."""
LINES = 64
"""The TTL lines that fit in an Open Ephys word."""
BITS = 32
"""The digital lines that SpikeGLX can acquire."""
LEAD_S = 0.18
MOST_LEAD_S = 2.0
_MOST_CHARACTERS = 1000
_Readers = dict[str, tuple[Callable[[str], Any], str]]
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
    node: int | None = None
    """The only processor whose TTL events count, such as the Event Translator."""
    http: int | None = None
    """The port of the GUI's HTTP API, which is used only if this is given."""

    @property
    def lines(self) -> range | None:
        """The code's lines, from 1."""
        return self.codes

    def takes(self, device: int) -> bool:
        return self.node in (None, device)

    def line_name(self, device: int | None, line: int) -> str:
        return f"line {line}" + f" of node {device}" * (device is not None)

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
class SpikeGlxSpec:
    """Where the command server listens, and what to read. Everything counts from 0, as in SpikeGLX."""

    host: str = "127.0.0.1"
    port: int = 4142
    bit: int | None = None
    """The digital line that rises at each onset. By default bit 0, or with `codes` none."""
    codes: range | None = None
    by: str | None = None
    lead: float = LEAD_S
    timing: Timing | None = None
    """These four as in `OpenEphysSpec`."""
    triggers: str | None = None
    """The stream with the digital lines: "nidq", "obx0" and so on. By default the first that there is."""
    probes: tuple[int, ...] | None = None
    channels: tuple[int, ...] | None = None
    """The AP channels of each probe. By default all that are in use, of all probes."""
    threshold: float = 5.0
    """How far below 0 a spike must reach, in standard deviations of its channel's noise."""

    @property
    def trigger(self) -> int | None:
        """The line whose rising edge is the onset, from 1, if there is one."""
        return None if self.codes and self.bit is None else (self.bit or 0) + 1

    @property
    def lines(self) -> range | None:
        """The code's lines, from 1."""
        return self.codes and range(self.codes.start + 1, self.codes.stop + 1)

    @property
    def coded(self) -> bool:
        return self.codes is not None

    def takes(self, device: int) -> bool:
        return True

    def line_name(self, device: int | None, line: int) -> str:
        return f"bit {line - 1}"

    def __str__(self) -> str:
        return f"spikeglx://{self.host}:{self.port}{_query(self, 2)}"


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


TtlSpec = OpenEphysSpec | SpikeGlxSpec
Spec = TtlSpec | LslSpec


def check_spec(text: str) -> Spec | None:
    """Read a source's text without connecting to anything. None stands for spikes that the rig sends itself."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"The source is over {_MOST_CHARACTERS} characters long. Give one such as open-ephys or lsl.")
    place, _, query = text.strip().partition("?")
    kind, _, address = place.partition("://")
    kind = kind.lower()
    check_choice("source", kind, (RIG, "open-ephys", "spikeglx", "lsl"))
    if kind == "lsl":
        return _used_whole(LslSpec(unquote(address), **_options(query, ("markers", "edge", "by", "lead", "timing"))))
    if kind == RIG:
        if address or query:
            raise InputError("The source 'rig' takes no address or options. Set the rig's port with --port.")
        return None
    shared = ("codes", "by", "lead", "timing")
    if kind == "spikeglx":
        options = _options(query, ("bit", *shared, "triggers", "probes", "channels", "threshold"), _BIT_READERS)
        spec = SpikeGlxSpec(*_address(kind, address, SpikeGlxSpec.port), **options)
    else:
        options = _options(query, ("line", *shared, "node", "http"))
        spec = OpenEphysSpec(*_address(kind, address, OpenEphysSpec.port), **options)
    if spec.trigger and spec.trigger in (spec.lines or ()):
        line = spec.line_name(None, spec.trigger)
        raise InputError(f"TTL {line} cannot be both the trigger and part of the code. Choose another.")
    return _used_whole(spec)


def _used_whole(spec: Spec) -> Spec:
    if spec.by and not spec.coded:
        raise InputError("The source has by=, but no codes for it to apply to. Leave it out.")
    if spec.lead == 0 and spec.timing not in (None, "end"):
        raise InputError("lead=0 says that `played` comes once the stimulus has ended. Leave it out, or the timing.")
    if spec.lead not in (0, LEAD_S) and (spec.coded or spec.timing is not None):
        raise InputError(
            "With codes or a timing, no answer to `next` is kept back, so lead does nothing. Leave it out."
        )
    return spec


def timing_of(spec: Spec) -> Timing | None:
    return "end" if spec.lead == 0 else spec.timing


def check_timing(value: object) -> Timing:
    """When a script announces, from a word, a number or its text."""
    if value == "start" or value == "end":
        return "start" if value == "start" else "end"
    with suppress(ValueError, OverflowError):
        if type(value) in (str, int, float) and -3600 <= (seconds := float(str(value))) <= MOST_LEAD_S:
            return seconds
    raise InputError(f"The timing is {value!r:.60}. Give {_TIMINGS}.")


def _address(kind: str, text: str, usual_port: int) -> tuple[str, int]:
    found = re.fullmatch(r"([A-Za-z0-9][A-Za-z0-9._-]*)?(?::([0-9]{1,5}))?/?", text)
    port = int(found[2] or usual_port) if found else 0
    if not found or not 0 < port < 65535:
        raise InputError(f"{text!r} is not an address. Give a host and a port, as in {kind}://127.0.0.1:{usual_port}.")
    return found[1] or OpenEphysSpec.host, port


def _options(query: str, names: tuple[str, ...], readers: _Readers | None = None) -> dict[str, Any]:
    options = {}
    for name, value in parse_qsl(query, keep_blank_values=True):
        check_choice("source option", name, names)
        if name in options:
            raise InputError(f"The source gives {name} twice. Keep one.")
        read, advice = (_READERS | (readers or {}))[name]
        try:
            options[name] = read(value)
        except ValueError as error:
            raise InputError(f"The source cannot have {name}={value}. Give {advice}.") from error
    return options


def _within(value: Any, low: Any, high: Any) -> Any:
    if not low <= value <= high:
        raise ValueError(value)
    return value


def _span(text: str, low: int, high: int) -> range:
    first, last = (int(part) for part in text.split("-"))
    return range(_within(first, low, high), _within(last, first, high) + 1)


def _list(text: str, high: int) -> tuple[int, ...]:
    spans = [_span(part if "-" in part else f"{part}-{part}", 0, high) for part in text.split(",")]
    return tuple(sorted(set().union(*spans)))


def _stream(text: str) -> str:
    if not re.fullmatch(r"nidq|obx[0-9]{1,2}", text.lower()):
        raise ValueError(text)
    return text.lower()


_READERS: _Readers = {
    "line": (lambda text: _within(int(text), 1, LINES), f"a TTL line from 1 to {LINES}"),
    "codes": (lambda text: _span(text, 1, LINES), f"the first and last TTL line, from 1 to {LINES}, as in codes=2-9"),
    "by": (lambda text: ("row", "id")[("row", "id").index(text)], "row or id"),
    "lead": (lambda text: _within(float(text), 0, MOST_LEAD_S), f"seconds from 0 to {MOST_LEAD_S:g}"),
    "timing": (check_timing, _TIMINGS),
    "markers": (str, "a stream's name"),
    "edge": (str, "a marker's text"),
    "node": (lambda text: _within(int(text), 1, 65535), "a processor's id, as in node=105"),
    "http": (lambda text: _within(int(text), 1, 65535), "the port of the HTTP API, as in http=37497"),
    "bit": (lambda text: _within(int(text), 0, BITS - 1), f"a digital bit from 0 to {BITS - 1}"),
    "triggers": (_stream, "nidq, or a OneBox such as obx0"),
    "probes": (lambda text: _list(text, 63), "probes' numbers from 0, as in probes=0,2"),
    "channels": (lambda text: _list(text, 9999), "AP channels from 0, as in channels=0-99,200-249"),
    "threshold": (lambda text: _within(float(text), 2, 50), "standard deviations of the noise, from 2 to 50"),
}
_BIT_READERS: _Readers = {
    "codes": (lambda text: _span(text, 0, BITS - 1), f"the first and last bit, from 0 to {BITS - 1}, as in codes=2-9")
}


def option_text(value: object) -> str:
    """An option's value as the source's text has it. Neighbours in a list become a range."""
    if isinstance(value, range):
        return f"{value[0]}-{value[-1]}"
    if isinstance(value, tuple):
        runs = [[number for _, number in run] for _, run in groupby(enumerate(value), lambda pair: pair[1] - pair[0])]
        return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return "" if value is None else str(value)


def _query(spec: Spec, in_address: int) -> str:
    options = {
        field.name: option_text(value)
        for field in fields(spec)[in_address:]
        if (value := getattr(spec, field.name)) != field.default
    }
    return f"?{urlencode(options, safe=',', quote_via=quote)}" if options else ""
