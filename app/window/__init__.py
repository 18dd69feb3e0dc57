"""The window. Importing this package loads no Qt; `launch` does."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ...acquisition.errors import InputError
from . import display_check

if TYPE_CHECKING:
    from ..live.messages import Start


def launch(
    path: Path | None = None, demo: bool = False, start: Start | None = None, reset_layout: bool = False
) -> None:
    """Show the window until the user closes it: on a file, the demo, any other `start`, or else the start page."""
    if path is not None and not path.exists():
        raise InputError(f"{path} does not exist. Give a recording or an experiment file, or see isoresponse --help.")
    with display_check.probing() as problem:
        if path or demo or start:  # while Qt loads
            from ..live.spare import start_spare

            start_spare()
        try:
            from .application import run
        except ImportError as error:
            raise InputError(problem() or display_check.cannot_load(error)) from error
        if reason := problem():
            raise InputError(reason)
    run(path, demo, start, reset_layout)
