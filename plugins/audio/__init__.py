"""What all audio tools share. Importing this loads no Qt; the widgets are in `.widgets`."""

from .files import Audio, AudioSource, Piece, Sounds, find_sounds, open_all, open_audio, sound_writer, write_sound
from .levels import Levels, check_audio, measure_levels
from .synthesis import SYNTHESISED, example_speech, synthesise_speech

__all__ = [
    "SYNTHESISED",
    "Audio",
    "AudioSource",
    "Levels",
    "Piece",
    "Sounds",
    "check_audio",
    "example_speech",
    "find_sounds",
    "measure_levels",
    "open_all",
    "open_audio",
    "sound_writer",
    "synthesise_speech",
    "write_sound",
]
