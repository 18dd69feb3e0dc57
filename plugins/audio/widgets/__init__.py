"""The widgets that audio panels share. Importing this loads Qt."""

from .picker import SoundPicker
from .view import SoundView

__all__ = ["SoundPicker", "SoundView"]
