"""`isoresponse pair`: settle or correct which edge belongs to which `played`."""

from pathlib import Path
from typing import Annotated

import typer

from ...acquisition.errors import InputError


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An experiment file.")],
    timing: Annotated[
        str | None,
        typer.Option(
            metavar="WHEN",
            help="When the script sent `played`: start, end, or the seconds from that to the onset. "
            "Without it, the runs are only listed.",
        ),
    ] = None,
    run: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="By default, the runs with plays held back, or the only one."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The corrected copy, by default NAME-paired.isor.")
    ] = None,
) -> None:
    """Settle plays that are held back, or correct a run's labels, in a copy of its experiment file."""
    from ...acquisition.journal.correcting import pair_again, summarise_runs
    from ...acquisition.sources.spec import check_timing

    if timing is None and (run or out):
        raise InputError("--run and --out need --timing: start, end, or the seconds from `played` to the onset.")
    if timing is not None:
        out = out or file.with_stem(f"{file.stem}-paired")
        pair_again(file, out, check_timing(timing), run)
        print(f"Wrote {out}. {file} is unchanged.")
    for name, plays, stored, held, lag_s, advice in (summaries := summarise_runs(out or file)):
        lag = "" if lag_s is None else f", with onsets {abs(lag_s):.3f} s {'before' if lag_s < 0 else 'after'} `played`"
        print(f"Run {name!r}: {plays:,} plays, {stored:,} stored{lag}, {held:,} held back. {advice}".strip())
    if not summaries:
        print(f"{file} has no plays that were paired with edges by their timing.")
