"""Sources that present the stimulus themselves, and have its trial at once."""

from abc import abstractmethod

from ..errors import InputError
from ..stimuli import Stimuli
from ..trials import Span, Trial
from .base import Delivery, Play, Source


class Player(Source):
    """What the simulated rig and a replay share."""

    stimuli: Stimuli
    """Those that it can play."""

    def __init__(self) -> None:
        self._closed: list[Delivery] = []
        self._outgrown = False

    def follow(self, stimuli: Stimuli, span_s: Span) -> None:
        super().follow(stimuli, span_s)
        self._outgrown = len(stimuli) > len(self.stimuli)

    def available(self) -> list[str] | None:
        return list(self.stimuli.ids) if self._outgrown else None

    @abstractmethod
    def trial(self, stimulus: str) -> Trial:
        """Play a stimulus and return its trial."""

    def played(self, play: Play) -> Play:
        try:
            self._closed.append(Delivery(play.key, self.trial(play.stimulus)))
        except InputError as error:
            self._closed.append(Delivery(play.key, None, str(error)))
        return play

    def poll(self) -> list[Delivery]:
        closed, self._closed = self._closed, []
        return closed
