"""`isoresponse compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ...analysis import Settings
from ...analysis.methods import DEFAULT_PAIRS, METHODS
from ...analysis.protocols import PROTOCOLS, Comparison, Plan
from .many import Cluster, Distance, Jobs, Sources, run
from .options import Bin, Segment, Window, given_settings, with_import_options


def _option(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


@with_import_options
def command(
    paths: Sources,
    out: Annotated[Path, _option("The folder for methods.csv, the other tables and the figures.", metavar="DIR")],
    units: Annotated[str | None, _option("Only these units.", metavar="ID,ID")] = None,
    methods: Annotated[
        str | None, _option(f"Only these methods, out of: {', '.join(METHODS)}.", metavar="NAME,NAME")
    ] = None,
    distance: Distance = None,
    protocol: Annotated[
        str, _option(f"What to train and test on; one or more of: {', '.join(PROTOCOLS)}.", metavar="NAME,NAME")
    ] = "folds",
    folds: Annotated[int, _option("How many folds to cross-validate on.", metavar="N")] = 5,
    splits: Annotated[
        int | None, _option("How many times to leave stimuli out: by default 20, or up to 64 for one.", metavar="N")
    ] = None,
    pairs: Annotated[int, _option("The most pairs of stimuli that a method learns from.", metavar="N")] = DEFAULT_PAIRS,
    sample: Annotated[int, _option("The most stimuli, or segments, to use.", metavar="N")] = Plan.most_rows,
    selective: Annotated[float | None, _option("Drop cells that fail an ANOVA at this p value.", metavar="P")] = None,
    together: Annotated[bool, _option("Treat the units as one population.", "--together")] = False,
    group_by: Annotated[str | None, _option("Group the stimuli by this parameter.", metavar="NAME")] = None,
    label: Annotated[str | None, _option("Group the cells by this unit label, such as area.", metavar="NAME")] = None,
    seed: Annotated[int, _option("Another number draws other folds and samples.", metavar="N")] = 0,
    thesis_features: Annotated[
        bool, _option("Give the thesis's methods only the thesis's features.", "--thesis-features")
    ] = False,
    jobs: Jobs = None,
    cluster: Cluster = None,
    window: Window = None,
    bin_width: Bin = None,
    segment: Segment = None,
    *,
    choices: dict,
) -> None:
    """Score the methods side by side on your cells; for several recordings, also in one summary across them."""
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
        most_rows=sample,
        group_by=group_by,
        label=label,
        seed=seed,
        thesis_features=thesis_features,
    )
    from ..batch.tasks import Comparing, read_comparison

    Settings(**(settings := given_settings(window, bin_width, segment)))  # a bad value gets one message, not one each
    outcome = run(Comparing(choices, settings, plan), paths, out, jobs, cluster)
    if outcome and (written := read_comparison(out)):
        _print(written[0], outcome.remarks)
        typer.echo(f"Wrote {out / 'methods.csv'}, with more tables and figures beside it.")


def _print(comparison: Comparison, remarks: tuple[str, ...]) -> None:
    summary = comparison.tables["summary"]
    shown = ["method", "cells", "pair_score", "pair_score_sd", "row_score", "row_score_sd", "row_blind", "features"]
    for _, rows in summary.groupby(["protocol", "cell_group"], sort=False):
        typer.echo(f"{PROTOCOLS[rows['protocol'].iloc[0]]}, {rows['cell_group'].iloc[0]}, {comparison.plan.distance}:")
        typer.echo(rows[shown].to_string(index=False, float_format="%.3f", na_rep="-") + "\n")
    for note in (*remarks, *comparison.notes):
        typer.echo(note)
