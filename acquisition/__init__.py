"""Stimuli, trials and recordings, and where they come from: files, live sources and the simulated rig."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError
from .recording import Recording
from .sites import Site
from .sounds import Sound
from .space import Parameter, Space
from .stimuli import Stimuli
from .trials import Spikes, Trial

if TYPE_CHECKING:
    from .choices import Choices, NeedsChoices
    from .exporting import Subject, export
    from .importing.feature_files import read_features
    from .importing.joining import join
    from .importing.saved_choices import save_choices
    from .importing.stimulus_files import load_stimuli
    from .inspection import inspect
    from .loading import load

_FOR_FILES = {
    "Choices": "choices",
    "NeedsChoices": "choices",
    "Subject": "exporting",
    "export": "exporting",
    "read_features": "importing.feature_files",
    "join": "importing.joining",
    "save_choices": "importing.saved_choices",
    "load_stimuli": "importing.stimulus_files",
    "inspect": "inspection",
    "load": "loading",
}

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


def __getattr__(name: str) -> Any:
    """The readers and writers of files load when first used, since the window and its workers do without."""
    if name not in _FOR_FILES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_FOR_FILES[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *_FOR_FILES]
