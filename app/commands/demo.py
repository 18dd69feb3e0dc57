"""`isoresponse demo`: the closed loop on the simulated rig."""

from pathlib import Path
from typing import Annotated

import typer

from ..live import messages as m
from ..terminal import progress_bar

HEADLESS_TRIALS = 600
HEADLESS_OUT = Path("isoresponse-demo")


def command(
    headless: Annotated[bool, typer.Option("--headless", help="Open no window, and write a report.")] = False,
    trials: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"Stop after this many; when headless, by default {HEADLESS_TRIALS}."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help=f"The report's folder, by default {HEADLESS_OUT}. Implies --headless."),
    ] = None,
    file: Annotated[
        Path | None, typer.Option("--file", metavar="FILE", help="Keep the run in this new experiment file.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Another number gives other stimuli and cells.")] = 0,
    visual: Annotated[
        bool, typer.Option("--visual", help="Find a visual cell's receptive field in a space of Gabor patches.")
    ] = False,
) -> None:
    """Run the closed loop on the simulated rig."""
    if not headless and not out:
        from ..window import display_check

        if not (why := display_check.check()):
            from ..window import launch

            launch(demo=True, start=m.StartDemo(trials, file, seed, visual=visual))
            return
        print(f"{why}\nThe demo runs headless instead.")
    _headless(m.StartDemo(trials or HEADLESS_TRIALS, file, seed, visual=visual), out or HEADLESS_OUT)


def _headless(start: m.StartDemo, out: Path) -> None:
    from ...acquisition.progress import part
    from ..live.loop.startup import play_through
    from ..report import write_report

    with progress_bar() as progress:
        experiment = play_through(start, part(progress, 0, 0.5))
        write_report(experiment, out, progress=part(progress, 0.5, 1))
    print(f"Played {len(experiment.trials)} simulated trials on {len(experiment.units)} cells.")
    print(f"The report is {out / 'report.html'}.")
