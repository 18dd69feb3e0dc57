"""Finding plugins through their entry points, and reading their manifests without importing them."""

import sys
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from ...acquisition.errors import InputError

GROUP = "isoresponse.plugins"
"""The entry-point group. Each entry names a package that holds a `plugin.toml`."""
INTERFACE = 1
"""The newest version of the interface that a manifest may ask for."""


class PluginError(InputError):
    """A plugin cannot be used. Everything else goes on without it."""


@dataclass(frozen=True)
class Plugin:
    """What a manifest says. If it could not be read, `problem` says why and the plugin offers nothing."""

    id: str
    title: str
    help: str = ""
    panel: str = ""
    """The panel's class, as "module:attribute"."""
    commands: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each name, "module:attribute" and a line of help."""
    problem: str = ""
    spaces: Mapping[str, str] = field(default_factory=dict)
    """For each ready-made space's name, its `ReadyMade` as "module:attribute"."""

    def load(self, target: str) -> Any:
        """Import this plugin's panel, or one of its commands or spaces. Any failure becomes a `PluginError`."""
        if self.problem:
            raise PluginError(self.problem)
        try:
            return resolve_name(target)
        except (Exception, SystemExit) as error:
            raise PluginError(broken(self.id, error)) from error


def find_plugins() -> list[Plugin]:
    """Every installed plugin, without importing any.

    Returns
    -------
    list of Plugin
        In the order of their ids. A broken one has a `problem`.
    """
    found: dict[str, Plugin] = {}
    for entry in entry_points(group=GROUP):
        try:
            plugin = _read(entry)
        except (Exception, SystemExit) as error:
            plugin = Plugin(entry.name, entry.name, problem=broken(entry.name, error))
        name = entry.name if entry.name not in found else f"{entry.name} ({entry.value})"
        taken = f"The plugins {entry.value} and {entry.name} have the same id. Uninstall or rename one."
        found[name] = plugin if name == entry.name else Plugin(name, name, problem=taken)
    return [found[name] for name in sorted(found)]


def plugin_commands() -> dict[str, tuple[str, str]]:
    """The commands of all plugins: for each name, "module:attribute" and a line of help.

    Each attribute is a function that typer can run, or a `typer.Typer`. Broken plugins are named on standard error.
    """
    commands: dict[str, tuple[str, str]] = {}
    for plugin in find_plugins():
        if plugin.problem:
            print(f"Warning: {plugin.problem}", file=sys.stderr)
        for name in plugin.commands.keys() & commands.keys():
            print(f"Warning: the plugin {plugin.id!r} repeats the command {name!r}. Rename it.", file=sys.stderr)
        commands = dict(plugin.commands) | commands
    return dict(sorted(commands.items()))


def load_command(name: str) -> Any:
    """Import one of `plugin_commands`. Any failure becomes a `PluginError`."""
    plugin = next(plugin for plugin in find_plugins() if name in plugin.commands)
    return plugin.load(plugin.commands[name][0])


def broken(plugin: str, error: BaseException) -> str:
    """The message for a plugin that raised `error`."""
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return f"The plugin {plugin!r} cannot be used ({cause}). Update or uninstall it; everything else works without it."


def _read(entry: EntryPoint) -> Plugin:
    spec = find_spec(entry.module)
    folders = spec.submodule_search_locations if spec else None
    if not folders or not (path := Path(next(iter(folders)), "plugin.toml")).is_file():
        raise InputError(f"{entry.module} is not a package with a plugin.toml")
    manifest = tomllib.loads(path.read_text("utf-8-sig"))
    if manifest.get("interface") not in range(1, INTERFACE + 1):
        raise InputError(f"it asks for interface {manifest.get('interface')}, and this release offers {INTERFACE}")
    commands = {
        name: (_within(entry.module, _text(command, "run")), _text(command, "help"))
        for name, command in manifest.get("commands", {}).items()
    }
    panel = _within(entry.module, _text(manifest, "panel"))
    spaces = {name: _within(entry.module, _text(manifest["spaces"], name)) for name in manifest.get("spaces", {})}
    return Plugin(entry.name, _text(manifest, "title"), _text(manifest, "help"), panel, commands, spaces=spaces)


def _within(package: str, target: str) -> str:
    return package + target if target.startswith(":") else f"{package}.{target}"


def _text(table: Mapping[str, object], key: str) -> str:
    value = table.get(key)
    if not isinstance(value, str) or not value:
        raise InputError(f"its plugin.toml needs text for {key!r}")
    return value
