"""Telling the user of trouble and of progress, without drowning them."""

import threading
import time
from collections.abc import Callable

from ...acquisition.progress import Progress
from ..faults import explain
from .messages import Notice

QUIET_S = 10.0
MOST_AT_ONCE = 5


class Notices:
    """Passes on each trouble once, and at most a few in any `QUIET_S`: a faulty rig or source repeats itself."""

    def __init__(self, tell: Callable[[Notice], None]) -> None:
        self.tell = tell
        self._recent: dict[str, float] = {}
        self._lock = threading.Lock()

    def warn(self, text: str) -> None:
        self._limited(Notice(text, "warning"))

    def report(self, error: Exception, lead_in: str = "") -> None:
        text, details = explain(error)
        self._limited(Notice(lead_in + text, details=details))

    def _limited(self, notice: Notice) -> None:
        now = time.monotonic()
        with self._lock:
            self._recent = {text: when for text, when in self._recent.items() if now - when < QUIET_S}
            if notice.text in self._recent or len(self._recent) >= MOST_AT_ONCE:
                return
            self._recent[notice.text] = now
        self.tell(notice)


def throttled(show: Progress, every_s: float = 0.1) -> Progress:
    """Pass on progress at most so often, and never as finished: that is for the caller to say."""
    due = 0.0

    def progress(share: float, text: str) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + every_s
            show(min(share, 0.99), text)

    return progress
