"""What all audio tools share. Importing this loads no Qt; the widgets are in `.widgets`."""

from .files import Audio, AudioSource, Piece, find_sounds, open_audio, sound_writer, write_sound
from .levels import Levels, check_audio, measure_levels
from .synthesis import SYNTHESISED, example_speech, synthesise_speech

__all__ = [
    "SYNTHESISED",
    "Audio",
    "AudioSource",
    "Levels",
    "Piece",
    "check_audio",
    "example_speech",
    "find_sounds",
    "measure_levels",
    "open_audio",
    "sound_writer",
    "synthesise_speech",
    "write_sound",
]
