"""`isoresponse compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...acquisition import load
from ...acquisition.progress import part
from ...acquisition.saving import atomic
from ...analysis.distances import DISTANCES
from ...analysis.methods import DEFAULT_PAIRS, METHODS
from ...analysis.protocols import PROTOCOLS, Comparison, Plan
from ..terminal import progress_bar
from .options import Bin, Segment, Source, Window, settings_of, with_import_options


def _option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


@with_import_options
def command(
    path: Source,
    out: Annotated[Path, _option("The folder for methods.csv, the other tables and the figures.", metavar="DIR")],
    units: Annotated[str | None, _option("Only these units.", metavar="ID,ID")] = None,
    methods: Annotated[str | None, _option(f"By default all of: {', '.join(METHODS)}.", metavar="NAME,NAME")] = None,
    distance: Annotated[
        str | None, _option(f"By default the first of: {', '.join(DISTANCES)}.", metavar="NAME")
    ] = None,
    protocol: Annotated[str, _option(f"One or more of: {', '.join(PROTOCOLS)}.", metavar="NAME,NAME")] = "folds",
    folds: Annotated[int, _option("How many folds to cross-validate on.")] = 5,
    splits: Annotated[
        int | None, _option("How many times to leave stimuli out: by default 20, or up to 64 for one.")
    ] = None,
    pairs: Annotated[int, _option("The most pairs of stimuli that a method learns from.")] = DEFAULT_PAIRS,
    selective: Annotated[float | None, _option("Drop cells that fail an ANOVA at this p value.", metavar="P")] = None,
    together: Annotated[bool, _option("Treat the units as one population.", "--together")] = False,
    group_by: Annotated[str | None, _option("Group the stimuli by this parameter.", metavar="NAME")] = None,
    label: Annotated[str | None, _option("Group the cells by this unit label, such as area.", metavar="NAME")] = None,
    seed: Annotated[int, _option("Draws the folds and the samples.")] = 0,
    jobs: Annotated[int | None, typer.Option(min=1, help="How many cores to use; by default all.")] = None,
    window: Window = None,
    bin_width: Bin = None,
    segment: Segment = None,
    *,
    choices: dict,
) -> None:
    """Score the methods side by side on your cells."""
    plan = Plan(
        methods=METHODS if methods is None else methods,
        protocols=protocol,
        distance=distance,
        units=units,
        together=together,
        selective=selective,
        folds=folds,
        splits=splits,
        most_pairs=pairs,
        group_by=group_by,
        label=label,
        seed=seed,
    )
    from ...analysis import Experiment
    from ...analysis.protocols import compare
    from ..compare.charts import write_comparison

    with progress_bar() as progress:
        recording = load(path, progress=part(progress, 0, 0.02), **choices)
        experiment = Experiment.of(recording, part(progress, 0.02, 0.05), **settings_of(window, bin_width, segment))
        _check_writable(out)
        comparison = compare(experiment, jobs=jobs or -1, progress=part(progress, 0.05, 0.95), **vars(plan))
        write_comparison(comparison, out, part(progress, 0.95, 1))
    _print(comparison, experiment.remarks)
    typer.echo(f"Wrote {out / 'methods.csv'}, with more tables and figures beside it.")


def _check_writable(folder: Path) -> None:
    """Find out now, not after minutes of work."""
    probe = folder / ".methods"
    with atomic(probe) as draft:
        draft.touch()
    probe.unlink()


def _print(comparison: Comparison, remarks: tuple[str, ...]) -> None:
    summary = comparison.tables["summary"]
    shown = ["method", "cells", "pair_score", "pair_score_sd", "row_score", "row_score_sd", "row_blind"]
    for _, rows in summary.groupby(["protocol", "cell_group"], sort=False):
        typer.echo(f"{PROTOCOLS[rows['protocol'].iloc[0]]}, {rows['cell_group'].iloc[0]}, {comparison.plan.distance}:")
        typer.echo(rows[shown].to_string(index=False, float_format="%.3f", na_rep="-") + "\n")
    for note in (*remarks, *comparison.notes):
        typer.echo(note)
