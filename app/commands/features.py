"""``isoresponse features``."""

from pathlib import Path
from typing import Annotated

import typer

from ...acquisition import InputError, load_stimuli
from ...acquisition.files.saving import write_csv
from ..terminal import progress_bar


def command(
    stimuli: Annotated[Path, typer.Argument(metavar="STIMULI", help="A stimulus table, or a folder of images.")],
    out: Annotated[Path, typer.Option(metavar="CSV", help="A new file, to give to --features.")],
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The network's model.safetensors; by default it is downloaded.")
    ] = None,
) -> None:
    """Write a pretrained network's features of images. They help with cells of higher visual areas."""
    import pandas as pd

    from ...analysis import network_features

    if out.exists() or out.suffix.lower() != ".csv":
        raise InputError(f"{out} exists already, or does not end in .csv. Give a new name such as features.csv.")
    images = load_stimuli(stimuli)
    with progress_bar() as progress:
        table = pd.DataFrame(network_features(images, weights, progress)).rename(columns=lambda n: f"network_{n + 1}")
    table.insert(0, "stimulus", list(images.ids))
    write_csv(table, out)
    typer.echo(f"Wrote {table.shape[1] - 1} features of {len(table)} images to {out}")
