"""`isoresponse rehearse`: the simulated rig at the far end of the real wires."""

from pathlib import Path
from typing import Annotated

import typer

from ...acquisition.errors import InputError
from ..live.messages import DEFAULT_PORT, LOOPBACK
from .options import Host, Port, SpikeSource, Token


def command(
    write_stimuli: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Only write the simulated rig's stimuli, for `serve` to load.")
    ] = None,
    source: SpikeSource = "rig",
    port: Port = DEFAULT_PORT,
    host: Host = LOOPBACK,
    token: Token = None,
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="How many stimuli to play.")] = 300,
    interval: Annotated[
        float, typer.Option(min=0, max=60, metavar="S", help="Seconds from one onset to the next.")
    ] = 0.5,
    played: Annotated[bool, typer.Option(help="Send `played` even where the wire carries the stimulus.")] = True,
    faults: Annotated[bool, typer.Option("--faults", help="Let every tenth trial go wrong, as on a bad day.")] = False,
    laser: Annotated[
        bool, typer.Option("--laser", help="Turn a laser on in half the trials. It halves every other cell's firing.")
    ] = False,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="With spikeglx, also write the run's files and a sorting here.")
    ] = None,
) -> None:
    """Play the simulated rig to a running `serve` or window, with the same --source, --port and --token."""
    from ...acquisition.exporting.details import check_free
    from ...acquisition.simulated import SimulatedRig
    from ...acquisition.sources import SpikeGlxSpec, check_spec
    from ...assets.clients.isoresponse_rig import Rig, RigError
    from ..terminal import progress_bar
    from .rehearsal import Rehearsal, save_stimuli

    spec = check_spec(source or "rig")
    if save:
        if write_stimuli or not isinstance(spec, SpikeGlxSpec):
            raise InputError("--save writes what the simulated SpikeGLX has played. Give it with --source spikeglx.")
        check_free(save)
    if write_stimuli:
        save_stimuli(SimulatedRig().stimuli, write_stimuli)
        options = f" --port {port}" * (port != DEFAULT_PORT) + (f' --source "{spec}"' if spec else "")
        print(f"Wrote the simulated stimuli to {write_stimuli}. Now run these in two terminals:")
        print(f'  isoresponse serve "{write_stimuli}" --file rehearsal.isor{options}')
        print(f"  isoresponse rehearse{options}")
        return
    if not played and not (spec and spec.coded):
        raise InputError("--no-played needs a source that carries the stimulus, such as open-ephys?codes=1-9 or lsl.")
    if laser and not played:
        raise InputError("Only `played` can say whether the laser was on. Leave out --no-played or --laser.")
    try:
        with Rig(host, port, token, patience_s=20, timing=spec and "start") as rig, progress_bar() as progress:
            rehearsal = Rehearsal(rig, spec, print, announce=played, faults=faults, laser=laser)
            print(rehearsal.play(trials, interval, progress))
            print(rehearsal.truth())
            if save:
                run, file = rehearsal.save(save), rig.status()["experiment_file"]
                print(f'Stop the loop, then run: isoresponse analyze "{run}" --trials "{file}" --out results')
    except RigError as error:
        raise InputError(f"{error} Check that `isoresponse serve` is running there, with the same options.") from error
