"""The interface through which trials arrive: from a live rig, the simulated one or a replay."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple

from ..sites import Site
from ..stimuli import Stimuli
from ..trials import Span, Trial

_EPOCH_S = time.time() - time.perf_counter()


def steady_time() -> float:
    """Seconds since 1970 as they were when this process began, and from then on a clock that nothing resets."""
    return _EPOCH_S + time.perf_counter()


class TrialKey(NamedTuple):
    """What makes a trial the same trial when a rig sends it again."""

    run: str
    id: int


Timing = Literal["start", "end"] | float
"""When a script sends `played`: as the stimulus starts, once it has ended, or so many seconds before its onset."""


@dataclass(frozen=True)
class Play:
    """A stimulus as the rig announced it. Times are seconds since 1970, by `steady_time`."""

    key: TrialKey
    stimulus: str
    at_s: float
    timing: Timing | None = None
    onset_s: float | None = None
    """On the rig's own clock."""
    resumed: bool = False
    """Its script was running before this loop was, and so perhaps while no edge could be heard."""
    chosen_s: float = -inf
    """When the rig was told to play it, if it asked."""
    reach_s: float = 0.0
    """How long before `at_s` its onset may lie."""


@dataclass(frozen=True)
class Delivery:
    """A closed trial, or word that one was lost."""

    key: TrialKey | None
    """None for a trial that nobody announced, such as one whose stimulus came as a TTL code."""
    trial: Trial | None
    problem: str = ""
    """Why there is no trial. With neither, the play's trial was delivered before it was announced."""
    held: bool = False
    """The play is held back unlabelled, and another delivery follows if that is settled."""
    edge_s: float | None = None
    """When its edge came, by `steady_time`, where only timing says whose that is."""


@dataclass(frozen=True)
class Unlabelled:
    """An edge that no play has yet, with the spikes around it unless they were lost. It belongs on disk."""

    edge_s: float
    trial: Trial | None


@dataclass(frozen=True)
class Link:
    """The state of a source's connection, which tells a silent cell from a dead link."""

    state: Literal["waiting", "live", "lost"]
    detail: str = ""
    warning: str = ""
    """What is wrong although spikes arrive, such as that the raw data are not being saved."""


class Wiring(NamedTuple):
    """What has come over the wires so far, for the check of a rig."""

    onsets: int = 0
    delays_s: tuple[float, ...] = ()
    """From each of the latest `played` to its edge."""
    pulses: Mapping[tuple[int, int], int] = {}
    """How often each TTL line rose, by its device and its number from 1."""


class Source(ABC):
    """Turns played stimuli into trials. The live loop calls it from one thread, and no call may block."""

    span_s: Span = (-0.2, 0.5)
    """The span from onset that trials must observe."""

    def follow(self, stimuli: Stimuli, span_s: Span) -> None:
        """Learn the experiment's stimuli, and its response window with margins, whenever either changes."""
        self.span_s = span_s

    @abstractmethod
    def played(self, play: Play) -> Play:
        """Learn of a play, and return it with what the source knows. A `Delivery` with its key follows in time."""

    @abstractmethod
    def poll(self) -> Sequence[Delivery | Unlabelled]:
        """The trials closed since the last call."""

    def hold_s(self, most_s: float) -> float:
        """How long, up to `most_s`, the rig must wait for the stimulus that it asked for. Any thread may ask."""
        return 0.0

    def offered(self, stimulus: str) -> None:  # noqa: B027
        """Learn that the rig is being told to play a stimulus. Any thread may call this."""

    def declare(self, timing: Timing) -> None:  # noqa: B027
        """Take the user's word for when the plays that are held back were announced."""

    def stop(self) -> None:  # noqa: B027
        """Learn that no more plays can be announced."""

    def finish(self) -> Sequence[Delivery | Unlabelled]:
        """The last `poll`, which leaves no play waiting."""
        return self.poll()

    def distrust_rows(self, problem: str) -> None:  # noqa: B027
        """Refuse codes that stand for rows of the stimulus table, since those have moved."""

    def available(self) -> list[str] | None:
        """The stimuli that can still be played, or None for all."""
        return None

    def sites(self) -> Mapping[str, Site]:
        """Where the units lie, as far as the source knows. It stays the same object until that changes."""
        return {}

    def wiring(self) -> Wiring:
        return Wiring()

    def link(self) -> Link:
        return Link("live")

    def close(self) -> None:  # noqa: B027 (a source that holds nothing need not write one)
        """Release sockets and threads."""


def without_point(unit: str) -> str:
    """``2`` for ``2.0``. Ids such as ``2.10``, for a channel's tenth unit, stay as they are."""
    whole, _, fraction = unit.partition(".")
    return whole if whole.isdecimal() and not fraction.strip("0") else unit
