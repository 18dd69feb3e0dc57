"""Stimuli, trials and recordings, and where they come from: files, live sources and the simulated rig."""

from .choices import Choices, NeedsChoices
from .errors import InputError
from .exporting import Subject, export
from .importing.feature_files import read_features
from .importing.joining import join
from .importing.saved_choices import save_choices
from .importing.stimulus_files import load_stimuli
from .inspection import inspect
from .loading import load
from .recording import Recording
from .sites import Site
from .sounds import Sound
from .space import Parameter, Space
from .stimuli import Stimuli
from .trials import Spikes, Trial

__all__ = [
    "Choices",
    "InputError",
    "NeedsChoices",
    "Parameter",
    "Recording",
    "Site",
    "Sound",
    "Space",
    "Spikes",
    "Stimuli",
    "Subject",
    "Trial",
    "export",
    "inspect",
    "join",
    "load",
    "load_stimuli",
    "read_features",
    "save_choices",
]
