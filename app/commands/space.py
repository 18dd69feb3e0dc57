"""`isoresponse space`: the ready-made spaces."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from ...acquisition.errors import InputError


def command(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Leave it out to list them all.")] = None,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The new table.")] = Path("space.csv"),
) -> None:
    """Write the ranges of a ready-made space, which renders its own sounds or images, to edit and then serve."""
    from ...acquisition.space_files import write_space
    from ..live.spaces import ready_made, ready_made_names

    if name is None:
        for known in ready_made_names():
            print(
                textwrap.fill(
                    ready_made(known).description, 100, initial_indent=f"{known:9} ", subsequent_indent=" " * 10
                )
            )
        return
    made = ready_made(name)
    if file.exists() or file.suffix.lower() != ".csv":
        raise InputError(f"{file} exists already, or does not end in .csv. Give another name.")
    write_space(made.space, file)
    print(textwrap.fill(made.description, 100))
    print(f'Wrote {file}. Edit its ranges, and then run:\n  isoresponse serve "{file}" --file day1.isor')
