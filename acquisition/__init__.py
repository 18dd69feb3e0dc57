"""Stimuli, trials and recordings, and where they come from: files, live sources and the simulated rig."""

from .errors import InputError
from .recording import Recording
from .sounds import Sound
from .stimuli import Stimuli
from .trials import Spikes, Trial

__all__ = ["InputError", "Recording", "Sound", "Spikes", "Stimuli", "Trial"]
