"""The `isoresponse` command: finds the one command asked for, and imports nothing else."""

from __future__ import annotations

import atexit
import gc
import glob
import io
import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..acquisition.errors import InputError

if TYPE_CHECKING:
    import typer

COMMANDS = {
    "open": "Open the window, on a recording or experiment file if given. This is the default command.",
    "demo": "Run the closed loop on the simulated rig.",
    "inspect": "List the units, events, trials and stimuli in a file.",
    "analyze": "Write a report, a table of cells and figures.",
    "compare": "Score the methods side by side on your cells.",
    "serve": "Run the live loop without a window.",
    "space": "Write the ranges of a ready-made space of sounds or images, to edit and serve.",
    "rehearse": "Play the simulated rig over the real wires.",
    "check": "Try the rig's whole chain with a few trials, before the animal.",
    "pair": "Settle or correct which edge belongs to which play of a live run.",
    "export": "Write a recording or experiment file as tables or NWB.",
    "features": "Write a pretrained network's features of images.",
}
"""Each is the function or `typer.Typer` named `command` in the module of that name under `commands`."""
_ABOUT = (
    "Learn which stimuli each cell treats as alike, and what to play next.\n\n"
    "Start with `isoresponse demo`. `isoresponse PATH` opens a recording in the window, `isoresponse COMMAND --help` "
    "lists a command's options, and `isoresponse --version` prints the version."
)


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Bad input exits with status 2 and one message."""
    if arguments is None:
        arguments = with_patterns_expanded(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:]
        if arguments[:1] in (["analyze"], ["compare"]):  # searching for cycles, also at the exit, took 7% of their time
            gc.set_threshold(50_000)
            atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # sent to a file on Windows, it holds only the local code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _run(arguments)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)


def with_patterns_expanded(arguments: list[str]) -> list[str]:
    """With the files that day* stands for, which Windows's shells leave to the program. A pattern of codes stays."""
    expanded = []
    for before, argument in zip(["", *arguments], arguments, strict=False):
        pattern = ("*" in argument or "?" in argument) and before not in ("--codes", "--onset-codes")
        matches = glob.glob(argument.replace("[", "[[]")) if pattern else []  # noqa: PTH207
        expanded += sorted(matches) or [argument]
    return expanded


def _run(arguments: list[str]) -> None:
    if not arguments:  # nothing to parse, so the window need not wait for the parser to load
        from .window import launch

        launch(None)
        sys.exit(0)
    if arguments == ["--version"]:
        from importlib.metadata import version

        print(f"isoresponse {version('isoresponse')}")
        sys.exit(0)
    import typer

    from .plugin import load_command, plugin_commands

    name, *rest = arguments
    plugins = {} if name in COMMANDS else {command: text for command, (_, text) in plugin_commands().items()}
    if name in ("--help", "-h"):
        app = _typer(_ABOUT)
        for word, text in (
            COMMANDS | {command: text for command, text in plugins.items() if command not in COMMANDS}
        ).items():
            app.command(word, help=text)(lambda: None)
        _start(app, ["--help"], "isoresponse")
    if name not in COMMANDS and name not in plugins:
        _check_not_mistyped(name, [*COMMANDS, *plugins])
        name, rest = "open", arguments
    command = import_module(f".commands.{name}", __package__).command if name in COMMANDS else load_command(name)
    if not isinstance(app := command, typer.Typer):
        app = _typer()
        app.command()(command)
    _start(app, rest, f"isoresponse {name}")


def _start(app: typer.Typer, arguments: list[str], name: str) -> None:
    import typer

    _tidy(command := typer.main.get_command(app))
    command(arguments, prog_name=name)


def _tidy(command: Any) -> None:
    """Let -h ask for help too, and show no flag as though it took a value."""
    command.context_settings |= {"help_option_names": ["--help", "-h"]}
    for parameter in command.get_params(command.context_class(command, **command.context_settings)):
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    for inner in getattr(command, "commands", {}).values():
        _tidy(inner)


def _check_not_mistyped(word: str, commands: list[str]) -> None:
    from difflib import get_close_matches

    if not os.path.lexists(word) and (close := get_close_matches(word.lower(), commands, 1, 0.7)):
        raise InputError(f"There is no command or file {word!r}. Did you mean: isoresponse {close[0]}")


def _typer(text: str | None = None) -> typer.Typer:
    import typer

    return typer.Typer(help=text, add_completion=False, pretty_exceptions_enable=False)
