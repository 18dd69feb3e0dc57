"""A recording played again, as if it were live."""

from collections import deque
from dataclasses import replace

from .errors import InputError
from .recording import Recording
from .sources.base import Link
from .sources.player import Player
from .trials import Trial


class Replay(Player):
    """Serves each stimulus from its earliest unused trial. No trial is served twice, and no excluded one at all."""

    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self.stimuli, self.units, self._name = recording.stimuli, recording.units, recording.name
        self._unused: dict[str, deque[Trial]] = {}
        for position, trial in enumerate(recording.trials):
            if position not in recording.excluded_trials:
                self._unused.setdefault(trial.stimulus, deque()).append(trial)
        self.remaining = sum(map(len, self._unused.values()))
        """How many trials are still unused."""

    def trial(self, stimulus: str) -> Trial:
        """Use up the next recorded trial of a stimulus."""
        self.stimuli.index(stimulus)
        if stimulus not in self._unused:
            raise InputError(f"{self._name} has no unused trial of {stimulus!r}. Play another stimulus.")
        trial = self._unused[stimulus].popleft()
        if not self._unused[stimulus]:
            del self._unused[stimulus]
        self.remaining -= 1
        return replace(trial, random=False) if trial.random else trial

    def available(self) -> list[str]:
        return list(self._unused)

    def link(self) -> Link:
        return Link("live", f"Replay of {self._name}: {self.remaining:,} trials left")
