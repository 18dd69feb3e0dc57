"""`isoresponse check`: try the whole chain with the rig's own script, before the animal."""

from pathlib import Path
from typing import Annotated

import typer

from ..live import messages as m
from ..terminal import progress_bar
from .options import Host, Port, SpikeSource, Token, Window, given_settings


def command(
    stimuli: Annotated[Path, typer.Argument(metavar="STIMULI", help="As for `serve`.")],
    source: SpikeSource = "rig",
    file: Annotated[
        Path, typer.Option("--file", metavar="FILE", help="The day's experiment file. Only its disk is checked.")
    ] = Path("day.isor"),
    trials: Annotated[int, typer.Option(metavar="N", min=4, max=1000, help="How many trials to ask for.")] = 20,
    wait: Annotated[float, typer.Option(metavar="S", min=1, help="How long to wait for the first trial.")] = 120,
    window: Window = None,
    port: Port = m.DEFAULT_PORT,
    host: Host = m.LOOPBACK,
    token: Token = None,
) -> None:
    """Serve a few trials to the rig's script, and check link, lines, codes, timing, response and disk.

    Nothing is kept. The exit status is 1 if a part has failed.
    """
    from ..live.rig_check import check_rig

    start = m.StartRig(stimuli, file, port, host, token, source, settings=given_settings(window, None, None))
    print(f"Start the rig's script now, for {host}:{port}. It is given {trials} trials.", flush=True)
    with progress_bar() as progress:
        findings = check_rig(start, trials, wait, progress)
    for finding in findings:
        print(f"{finding.state:8}{finding.part:10}{finding.text}")
    if any(finding.state == "failed" for finding in findings):
        raise typer.Exit(1)
