"""Sources that present the stimulus themselves, and have its trial at once."""

from abc import abstractmethod

from ..errors import InputError
from ..trials import Trial
from .base import Delivery, Source, TrialKey


class Player(Source):
    """What the simulated rig and a replay share."""

    plays = True

    def __init__(self) -> None:
        self._closed: list[Delivery] = []

    @abstractmethod
    def trial(self, stimulus: str) -> Trial:
        """Play a stimulus and return its trial."""

    def played(self, key: TrialKey, stimulus: str) -> None:
        try:
            self._closed.append(Delivery(key, self.trial(stimulus)))
        except InputError as error:
            self._closed.append(Delivery(key, None, str(error)))

    def poll(self) -> list[Delivery]:
        closed, self._closed = self._closed, []
        return closed
