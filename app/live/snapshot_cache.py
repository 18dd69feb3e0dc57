"""Snapshots at hand in the window's process, so that a cell can be drawn the moment it is selected."""

import time

from . import messages as m

KEPT_SNAPSHOTS = 12
FRESH_S = 8.0
"""How old a snapshot that lacks the newest trials may be, and still be shown until the current one comes."""


class SnapshotCache:
    def __init__(self) -> None:
        self._kept: dict[m.Select, tuple[m.Prepared, float]] = {}

    def keep(self, prepared: m.Prepared) -> None:
        self._kept.pop(prepared.shown.selection, None)
        if prepared.shown.snapshot:
            self._kept[prepared.shown.selection] = prepared, time.monotonic()
        if len(self._kept) > KEPT_SNAPSHOTS:
            del self._kept[next(iter(self._kept))]

    def find(self, selection: m.Select, status: m.Status | None) -> m.Shown | None:
        """One made with the window, exclusions and stimuli now in force, if there is any."""
        if not status or selection not in self._kept:
            return None
        prepared, made = self._kept[selection]
        fresh = prepared.trials == status.trials or time.monotonic() - made < FRESH_S
        return prepared.shown if fresh and prepared.basis == status.basis else None
