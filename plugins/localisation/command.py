"""`isoresponse localize`."""

import json
import math
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from ...acquisition.files.saving import write_csv
from ...app.charts import save_chart
from ...app.terminal import progress_bar
from ..audio import find_sounds
from ..audio.commands import Folder, command_group, print_notes
from ..audio.outputs import check_ending, check_table_name
from . import charts, experiments, locating, rendering
from .heads import circle
from .models import training
from .models.localiser import EARS, METHODS, Localiser
from .sofa import read_head

command = command_group("Render sounds from any direction, and find the direction of speech. +90° is on the right.")

Hrir = Annotated[Path | None, Option(metavar="SOFA", help="The head. By default the built-in MIT KEMAR.")]
Train = Annotated[Path, Option(metavar="DIR", help="Mono speech to train on.")]
Test = Annotated[Path | None, Option(metavar="DIR", help="Other speakers. By default some of --train are held out.")]
Snr = Annotated[
    float, Option(metavar="DB", help="The level of the source over diffuse pink noise.", show_default="none")
]
Snrs = Annotated[list[float] | None, Option("--snr", metavar="DB", help="Repeat for several; inf is no noise.")]
Averaging = Annotated[float, Option(metavar="S", help="How long each decision listens.")]
Directions = Annotated[int, Option(help="How many directions, evenly spaced all round.")]
Methods = Annotated[
    list[str] | None, Option("--method", metavar="NAME", help=f"Repeat to choose among {', '.join(METHODS)}.")
]
Seed = Annotated[int, Option(min=0, help="Fixes the noise, and how speech is dealt to directions.")]


@command.command()
def evaluate(
    train: Train,
    test: Test = None,
    hrir: Hrir = None,
    snr: Snr = math.inf,
    averaging: Averaging = 1.0,
    directions: Directions = 12,
    methods: Methods = None,
    as_json: Annotated[bool, Option("--json", help="Print {method: accuracy}, from 0 to 1.")] = False,
    out: Annotated[Path | None, Option(metavar="DIR", help="Also write the confusion matrices here.")] = None,
    seed: Seed = 0,
) -> None:
    """Train every method, and test it on other speakers."""
    with progress_bar() as progress:
        result = experiments.evaluate(
            train,
            test,
            hrir,
            snr_db=_noise(snr),
            averaging_s=averaging,
            directions=directions,
            methods=methods or METHODS,
            seed=seed,
            progress=progress,
        )
    lines = [f"{method:16} {accuracy:6.1%}" for method, accuracy in result.accuracy.items()]
    print(json.dumps(result.accuracy) if as_json else "\n".join(lines))
    if out:
        write_csv(result.table(), out / "confusions.csv")
        save_chart(charts.accuracy_chart(result), out / "accuracy.png")
        for method in result.confusions:
            save_chart(charts.confusion_chart(result, method), out / f"confusion-{method}.png")


@command.command()
def sweep(
    train: Train,
    out: Folder,
    test: Test = None,
    hrir: Hrir = None,
    snrs: Snrs = None,
    averaging: Annotated[list[float] | None, Option(metavar="S", help="Repeat for several.")] = None,
    directions: Directions = 12,
    methods: Methods = None,
    seed: Seed = 0,
) -> None:
    """Accuracy against SNR and averaging time."""
    snrs_db = [_noise(snr) for snr in snrs] if snrs else experiments.SWEEP_SNRS_DB
    times_s = averaging or experiments.SWEEP_AVERAGING_S
    with progress_bar() as progress:
        results = experiments.sweep(
            train,
            test,
            hrir,
            snrs_db=snrs_db,
            averaging_s=times_s,
            directions=directions,
            methods=methods or METHODS,
            seed=seed,
            progress=progress,
        )
    write_csv(experiments.accuracy_table(results), out / "accuracy.csv")
    for seconds in times_s:
        save_chart(charts.snr_chart(results, seconds), out / f"by-snr-at-{seconds:g}s.png")
    for snr_db in snrs_db:
        name = "clean" if snr_db is None else f"{snr_db:g}dB"
        save_chart(charts.averaging_chart(results, snr_db), out / f"by-averaging-at-{name}.png")
    print(f"Wrote accuracy.csv and its figures to {out}.")


@command.command()
def angles(
    train: Train,
    out: Folder,
    test: Test = None,
    hrir: Hrir = None,
    targets: Annotated[list[float] | None, Option("--target", metavar="DEG", help="Repeat for several.")] = None,
    step: Annotated[float, Option(metavar="DEG", help="The spacing of the references.")] = 5.0,
    snr: Snr = math.inf,
    averaging: Averaging = 1.0,
    seed: Seed = 0,
) -> None:
    """The minimum audible angle of the thesis's model, with polar plots."""
    with progress_bar() as progress:
        table = experiments.audible_angles(
            train,
            test,
            hrir,
            targets_deg=targets or experiments.TARGETS_DEG,
            step_deg=step,
            snr_db=_noise(snr),
            averaging_s=averaging,
            seed=seed,
            progress=progress,
        )
    least = experiments.minimum_angles(table)
    write_csv(table, out / "angles.csv")
    write_csv(least, out / "minimum-angles.csv")
    for target in table["target_deg"].unique():
        save_chart(charts.polar_chart(table, target), out / f"target{target:+g}.png", (4.0, 5.0))
    print(least.to_string(index=False, na_rep=""))


@command.command()
def render(
    sounds: Annotated[list[Path], Argument(help="Sound files or folders.")],
    out: Folder,
    hrir: Hrir = None,
    azimuths: Annotated[
        list[float] | None, Option("--azimuth", metavar="DEG", help="In place of --directions.")
    ] = None,
    directions: Directions = 12,
    elevation: Annotated[float, Option(metavar="DEG", help="Up is positive.")] = 0.0,
    snr: Snr = math.inf,
    seed: Seed = 0,
) -> None:
    """Write each sound from each direction, with a stimuli.csv that an experiment can start from."""
    with progress_bar() as progress:
        stimuli = rendering.render_stimuli(
            find_sounds(sounds),
            azimuths or circle(directions),
            read_head(hrir),
            elevation_deg=elevation,
            snr_db=_noise(snr),
            seed=seed,
            progress=progress,
        )
        rendering.write_stimuli(stimuli, out, progress)
    print(f"Wrote {len(stimuli)} stimuli to {out}.")


@command.command()
def head(out: Folder, hrir: Hrir = None) -> None:
    """Draw each ear's gain by direction and frequency."""
    measured = read_head(hrir)
    for ear, name in enumerate(EARS):
        save_chart(charts.head_chart(measured, ear), out / f"{name}-ear.png")
    print(f"{measured.name}: {len(measured.responses)} directions at {measured.rate_hz} Hz.")


@command.command()
def train(
    speech: Annotated[list[Path], Argument(help="Files or folders of mono speech.")],
    out: Annotated[Path, Option(metavar="NPZ", help="The model's file.")],
    hrir: Hrir = None,
    snrs: Snrs = None,
    averaging: Averaging = 1.0,
    directions: Directions = 12,
    seed: Seed = 0,
) -> None:
    """Train a model and save it."""
    check_ending(out, "a model", ".npz")
    snrs_db = [_noise(snr) for snr in snrs] if snrs else training.SNRS_DB
    with progress_bar() as progress:
        model = training.train(
            speech, hrir, directions=directions, averaging_s=averaging, snrs_db=snrs_db, seed=seed, progress=progress
        )
    model.save(out)
    print(f"Saved {out}.")


@command.command()
def apply(
    model: Annotated[Path, Argument(help="A file that train saved.")],
    recording: Annotated[Path, Argument(help="Made through the model's head. Stereo has the left ear first.")],
    out: Annotated[Path, Option(metavar="CSV", help="time_s, azimuth_deg and confidence.")],
    ear: Annotated[str | None, Option(help="left or right: which ear a mono recording is, or use one alone.")] = None,
    method: Annotated[str | None, Option(help="By default the best for these ears.")] = None,
    figure: Annotated[Path | None, Option(help="Also draw it, as PNG, SVG or PDF.")] = None,
) -> None:
    """The direction of a recording over time, with confidence."""
    check_table_name(out)
    with progress_bar() as progress:
        bearings = locating.locate(Localiser.load(model), recording, ear=ear, method=method, progress=progress)
    write_csv(bearings.table(), out)
    if figure:
        save_chart(charts.bearing_charts(bearings)[0], figure, (8.0, 3.5))
    print_notes(f"{recording.name}: {remark}." for remark in bearings.remarks)
    print(bearings.summary)
    print(f"Wrote {out}: {np.isfinite(bearings.confidence).mean():.0%} of the windows have a direction.")


def _noise(snr_db: float) -> float | None:
    return None if snr_db == math.inf else snr_db
