"""Commands that take files directly, and have subcommands too."""

from typing import Any

import typer
from typer.core import TyperGroup


def command_group(text: str, default: str = "") -> typer.Typer:
    """A group of subcommands. Arguments that name none of them go to the `default` one."""

    class Group(TyperGroup):
        def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
            named = not default or not args or args[0] in (*self.commands, "--help")
            return super().parse_args(ctx, args if named else [default, *args])

    return typer.Typer(cls=Group, help=text, add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
