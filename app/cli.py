"""The `isoresponse` command: finds the one command asked for, and imports nothing else."""

import sys
from pkgutil import resolve_name

import typer

from ..acquisition.errors import InputError

COMMANDS = {
    "open": "Open the window, on a recording or experiment file if given. This is the default command.",
    "demo": "Run the closed loop on the simulated rig.",
    "inspect": "List the units, events, trials and stimuli in a file.",
    "analyze": "Write a report, a table of cells and figures.",
    "compare": "Score the methods side by side on your cells.",
    "serve": "Run the live loop without a window.",
    "rehearse": "Play the simulated rig over the real wires.",
    "export": "Write a recording or experiment file as tables or NWB.",
}
"""Each is the function or `typer.Typer` named `command` in the module of that name under `commands`."""


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Bad input exits with status 2 and one message."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        _run(arguments)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def _run(arguments: list[str]) -> None:
    first = arguments[0] if arguments else ""
    commands = {name: (f"{__package__}.commands.{name}:command", text) for name, text in COMMANDS.items()}
    if first not in commands:
        from .plugin import plugin_commands

        commands = plugin_commands() | commands
    if first in ("--help", "-h"):
        app = _typer("Learn which stimuli each cell treats as alike, and what to play next.")
        for name, (_, text) in commands.items():
            app.command(name, help=text)(lambda: None)
        app(["--help"], prog_name="isoresponse")
    name, rest = (first, arguments[1:]) if first in commands else ("open", arguments)
    command = resolve_name(commands[name][0])
    if not isinstance(app := command, typer.Typer):
        app = _typer()
        app.command()(command)
    app(rest, prog_name=f"isoresponse {name}")


def _typer(text: str | None = None) -> typer.Typer:
    return typer.Typer(help=text, add_completion=False, pretty_exceptions_enable=False)
