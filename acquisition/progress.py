"""How long work reports progress and is cancelled, in any interface."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share done, from 0 to 1, and what is being done. It raises `Cancelled` to stop the work."""


class Cancelled(Exception):
    """The user stopped the work."""


def no_progress(share: float, text: str) -> None:
    """The default `Progress`: shows nothing and never cancels."""


def part(progress: Progress, start: float, stop: float) -> Progress:
    """The `Progress` for a step that takes the whole from `start` to `stop`."""
    return lambda share, text: progress(start + share * (stop - start), text)
