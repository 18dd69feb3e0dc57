"""`isoresponse [PATH]`: the window."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...acquisition.errors import InputError
from ..live.messages import StartOpened
from ..window import launch
from .options import Bin, Margin, NoBorrow, Pool, Segment, Window, given_settings, with_import_options


@with_import_options
def command(
    path: Annotated[
        Path | None, typer.Argument(metavar="PATH", help="A recording's file or folder, or an experiment file.")
    ] = None,
    window: Window = None,
    bin_width: Bin = None,
    segment: Segment = None,
    no_borrow: NoBorrow = False,
    pool: Pool = None,
    margin: Margin = None,
    reset_layout: Annotated[bool, typer.Option("--reset-layout", help="Forget how the panels were arranged.")] = False,
    *,
    choices: dict[str, Any],
) -> None:
    """Open the window, on a recording or experiment file if given."""
    settings = given_settings(window, bin_width, segment, no_borrow, pool, margin)
    if (settings or choices) and not path:
        raise InputError("These options describe a recording. Give its path too.")
    choices = {name: value.resolve() if isinstance(value, Path) else value for name, value in choices.items()}
    start = StartOpened(path.resolve(), choices, settings) if path and (settings or choices) else None
    launch(path, start=start, reset_layout=reset_layout)
