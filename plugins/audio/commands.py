"""What the tools' commands share: groups of subcommands, options and notes."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

Folder = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write into.")]


def print_notes(notes: Iterable[str]) -> None:
    """Tell the user on standard error, which leaves the output fit for other programs."""
    for note in notes:
        print(f"Note: {note}", file=sys.stderr)


def command_group(text: str, default: str = "") -> typer.Typer:
    """A group of subcommands. Arguments that name none of them go to the `default` one."""

    class Group(TyperGroup):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            named = not default or not args or args[0] in (*self.commands, "--help")
            return super().parse_args(ctx, args if named else [default, *args])

    return typer.Typer(cls=Group, help=text, add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
