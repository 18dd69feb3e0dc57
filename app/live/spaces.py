"""The ready-made spaces there are, built in or from plugins, and the one that renders a space's files."""

from ...acquisition.errors import check_choice
from ...acquisition.ready_made import BUILT_IN, ReadyMade, renderer_name
from ...acquisition.space import Space
from ..plugin.manifest import PluginError, find_plugins


def ready_made_names() -> list[str]:
    """Without importing any plugin."""
    return list(dict.fromkeys([*BUILT_IN, *(name for plugin in find_plugins() for name in plugin.spaces)]))


def ready_made(name: str) -> ReadyMade:
    if name in BUILT_IN:
        return BUILT_IN[name]
    check_choice("ready-made space", name, ready_made_names())
    plugin = next(plugin for plugin in find_plugins() if name in plugin.spaces)
    if not isinstance(made := plugin.load(plugin.spaces[name]), ReadyMade) or made.name != name:
        raise PluginError(f"The space {name!r} of the plugin {plugin.id!r} is no ReadyMade of that name. Update it.")
    return made


def renderer_of(space: Space | None) -> ReadyMade | None:
    """None if the rig makes the stimuli itself. Ranges that cannot be rendered are refused."""
    if not (space and (name := renderer_name(space))):
        return None
    (made := ready_made(name)).check(space)
    return made
