"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

from ...acquisition.choices import Choices
from ...acquisition.errors import InputError

Source = Annotated[Path, typer.Argument(metavar="PATH", help="A recording's file or folder, or an experiment file.")]
Window = Annotated[
    tuple[float, float] | None,
    typer.Option(
        "--window",
        metavar="START STOP",
        help="The response window, in seconds from onset; by default the trial's duration.",
    ),
]
Bin = Annotated[float | None, typer.Option("--bin", metavar="S", help="The width of a response bin, in seconds.")]
Segment = Annotated[
    float | None,
    typer.Option("--segment", metavar="S", help="Model long sounds as segments of this many seconds; 0 turns it off."),
]
NoBorrow = Annotated[bool, typer.Option("--no-borrow", help="Predict each cell from its own trials alone.")]
Pool = Annotated[
    list[str] | None, typer.Option("--pool", metavar="NAME", help="Treat the levels of this condition as one.")
]
Margin = Annotated[
    float | None,
    typer.Option("--margin", metavar="SHARE", help="The largest change in rate that is invariance; by default 0.2."),
]
SpikeSource = Annotated[
    str | None,
    typer.Option(
        metavar="TEXT", help="Where spikes come from: rig (the script's own requests), open-ephys, spikeglx or lsl."
    ),
]
Port = Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The port that the rig's script connects to.")]
Host = Annotated[str, typer.Option(metavar="ADDRESS", help="The loop's address. Any but loopback needs --token.")]
Token = Annotated[
    str | None, typer.Option(metavar="TEXT", envvar="ISORESPONSE_TOKEN", help="A secret that every request carries.")
]

_PANEL = "Importing"
_KINDS = {
    "path": (Path, "PATH"),
    "paths": (list[Path], "PATH"),
    "text": (str, "TEXT"),
    "texts": (str, "TEXT,TEXT"),
    "counts": (str, "N,N"),
    "count": (int, "N"),
    "positive": (float, "NUMBER"),
    "number": (float, "NUMBER"),
}
"""For each kind of import choice but a flag, its type and what stands for it in the help."""


def given_settings(
    window: tuple[float, float] | None,
    bin_width: float | None,
    segment: float | None,
    no_borrow: bool = False,
    pool: list[str] | None = None,
    margin: float | None = None,
) -> dict[str, Any]:
    """The analysis settings that were given, as keywords for `Experiment`."""
    given = {"window": window, "bin_width": bin_width, "segment": segment, "margin": margin}
    given |= {"borrow": False if no_borrow else None, "pooled": pool or None}
    return {name: value for name, value in given.items() if value is not None}


def cells_named(text: str) -> tuple[str, ...]:
    """The cell or the group that `--test` names."""
    if not all(units := tuple(unit.strip() for unit in text.split(","))):
        raise InputError("--test has an empty name. Give a cell, or a group such as a,b.")
    return units


def with_import_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each import choice. It gets those given as `choices`, the keywords for `load`."""
    options = {choice.name: (choice.metadata["kind"], choice.metadata["help"]) for choice in fields(Choices)}
    options["choices"] = ("path", "Import choices saved earlier. Other options override them.")

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in options}
        command(
            **arguments, choices={name: v for name, v in given.items() if v is not None and v is not False and v != []}
        )

    declared = [
        parameter
        for parameter in inspect.signature(command, eval_str=True).parameters.values()
        if parameter.name != "choices"
    ]
    parameters = declared + [_parameter(name, *details) for name, details in options.items()]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(name: str, kind: str, text: str) -> inspect.Parameter:
    value, metavar, default = (bool, None, False) if kind == "flag" else (_KINDS[kind][0] | None, _KINDS[kind][1], None)
    flag = "--" + name.replace("_", "-")
    annotation = Annotated[value, typer.Option(flag, metavar=metavar, help=text, rich_help_panel=_PANEL)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
