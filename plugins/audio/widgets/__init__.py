"""The widgets that audio panels share. Importing this loads Qt."""

from .parts import ToolPanel, tabs, tell_saved
from .picker import SoundPicker
from .view import SoundView

__all__ = ["SoundPicker", "SoundView", "ToolPanel", "tabs", "tell_saved"]
