"""The plugin interface. Importing it loads neither Qt nor any plugin; what panels need is in `.panel`."""

from .manifest import GROUP, INTERFACE, Plugin, PluginError, find_plugins, load_command, plugin_commands
from .sections import ReportSection

__all__ = [
    "GROUP",
    "INTERFACE",
    "Plugin",
    "PluginError",
    "ReportSection",
    "find_plugins",
    "load_command",
    "plugin_commands",
]
