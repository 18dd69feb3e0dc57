"""The interface through which trials arrive: from a live rig, the simulated one or a replay."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..stimuli import Stimuli
from ..trials import Span, Trial


class TrialKey(NamedTuple):
    """What makes a trial the same trial when a rig sends it again."""

    run: str
    id: int


@dataclass(frozen=True)
class Delivery:
    """A closed trial, or word that one was lost."""

    key: TrialKey | None
    """None for a trial that nobody announced, such as one whose stimulus came as a TTL code."""
    trial: Trial | None
    problem: str = ""
    """Why there is no trial."""


@dataclass(frozen=True)
class Link:
    """The state of a source's connection, which tells a silent cell from a dead link."""

    state: Literal["waiting", "live", "lost"]
    detail: str = ""


class Source(ABC):
    """Turns played stimuli into trials. The live loop calls it from one thread, and no call may block."""

    plays = False
    """True where `played` itself presents the stimulus, so the loop drives the run: simulation and replay."""

    span_s: Span = (-0.2, 0.5)
    """The span from onset that trials must observe."""

    def follow(self, stimuli: Stimuli, span_s: Span) -> None:
        """Learn the experiment's stimuli, and its response window with margins, whenever either changes."""
        self.span_s = span_s

    @abstractmethod
    def played(self, key: TrialKey, stimulus: str) -> None:
        """Learn that a stimulus was just played. A `Delivery` with this key follows in time."""

    @abstractmethod
    def poll(self) -> list[Delivery]:
        """The trials closed since the last call."""

    def hold_s(self, most_s: float) -> float:
        """How long, up to `most_s`, the rig must wait for the stimulus that it asked for. Any thread may ask."""
        return 0.0

    def available(self) -> list[str] | None:
        """The stimuli that can still be played, or None for all."""
        return None

    def link(self) -> Link:
        return Link("live")

    def close(self) -> None:  # noqa: B027 (a source that holds nothing need not write one)
        """Release sockets and threads."""
