"""The log of an experiment: what was suggested and why, what was played, and what the user did."""

from typing import Literal, NamedTuple

LogKind = Literal["suggested", "played", "lost", "note", "exclusion", "settings", "guidance", "run", "warning"]


class LogEntry(NamedTuple):
    """One line of the log."""

    time: float
    """Seconds since 1970, as from `time.time`."""
    trials: int
    """How many trials were stored by then."""
    kind: LogKind
    text: str = ""
    """A suggestion's reason, a note, or what happened."""
    stimulus: str = ""
    random: bool = False
    """The stimulus was a marked random choice."""
