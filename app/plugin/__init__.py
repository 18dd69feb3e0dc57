"""The plugin interface. Importing it loads neither Qt nor any plugin; what panels need is in `.panel`."""

from .manifest import GROUP, INTERFACE, Plugin, PluginError, find_plugins, plugin_commands

__all__ = ["GROUP", "INTERFACE", "Plugin", "PluginError", "find_plugins", "plugin_commands"]
