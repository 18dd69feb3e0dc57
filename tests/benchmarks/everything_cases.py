"""The cases of `everything.py` that go through Python and the command line."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from everything_inputs import RECORDINGS, WINDOW
from everything_steps import case, extra, step, timed

MAIN = "from isoresponse.app.cli import main; main()"
COMMAND = [sys.executable, "-c", MAIN]
SPIKING = tuple(size for size in RECORDINGS if size != "pixels")


def command(name, *arguments):
    """Time one command, from the start of its interpreter."""
    stem = os.environ.get("PROFILE_STEM")
    code = f"import cProfile; cProfile.run({MAIN!r}, {f'{stem}-{name}.prof'!r})" if stem else MAIN
    with step(name):
        subprocess.run([sys.executable, "-c", code, *map(str, arguments)], check=True)


def imports_in(text):
    """The modules named in what PYTHONPROFILEIMPORTTIME writes."""
    return [line.rpartition("|")[2].strip() for line in text.splitlines() if line.startswith("import time:")]


@case("python/files", "recording", *SPIKING)
def files(inputs):
    with step("import"):
        import pandas  # noqa: F401 (so that the first step does not pay for it)
        import pynwb  # noqa: F401

        from isoresponse.acquisition import export, join, load

    tables = timed("load tables", load, inputs.tables)
    run = timed("load an experiment file", load, inputs.experiment_file)
    timed("export an experiment file as NWB", export, run, "run.nwb")
    if extra():
        timed("join two", join, [tables, tables])
        timed("export tables", export, tables, "tables")
        timed("load NWB", load, "run.nwb")


@case("python/values", "", "small", "usual", "units", "stimuli", "trials")
def values(inputs):
    """Counts in place of spikes, and the user's own features: 100 for each stimulus, or 4,096 for a few."""
    import numpy as np
    import pandas as pd

    from isoresponse.acquisition import export, load, read_features
    from isoresponse.analysis import Experiment

    rng, (units, stimuli, trials, _) = np.random.default_rng(0), inputs.shape
    trial, unit = np.divmod(np.arange(trials * units), units)
    table = {"unit": unit, "stimulus": trial % stimuli, "trial": trial, "value": rng.poisson(4, len(unit))}
    Path("counts").mkdir()
    pd.DataFrame(table).to_csv("counts/responses.csv", index=False)
    features = rng.normal(size=(stimuli, 4096 if inputs.size == "units" else 100)).clip(0).round(5)
    pd.DataFrame(features).add_prefix("f").to_csv("own.csv", index_label="stimulus", float_format="%g")
    recording = timed("load counts", load, "counts")
    timed("export them", export, recording, "copy")
    described = timed(f"read a table of {features.shape[1]} features", read_features, "own.csv", recording.stimuli)
    with step("add all trials, and take a snapshot"):
        Experiment.of(replace(recording, stimuli=described)).snapshot("0")


@case("python/formats", "vendor", "small", "usual", "spikes")
def formats(inputs):
    from isoresponse.acquisition import load

    for path in sorted(path for path in inputs.vendor.iterdir() if path.suffix != ".csv"):
        timed(f"load {path.name}", load, path, trials=inputs.vendor / "trials.csv")


@case("python/model", "recording", *RECORDINGS)
def model(inputs):
    from isoresponse.acquisition import load
    from isoresponse.acquisition.replay import Replay
    from isoresponse.analysis import GOALS, Experiment, assess, propose_window
    from isoresponse.analysis.protocols.cell_map import cell_map

    recording = load(inputs.tables)
    experiment = timed("add all trials", Experiment.of, recording, window=WINDOW, random_share=0)
    timed("first snapshot", experiment.snapshot, "u0", quick=True)
    timed("next snapshot", experiment.snapshot, "u1", quick=True)
    timed("make 20 stimuli for drive", experiment.create_stimuli, "drive", "u0", folder="made")
    if not extra():
        return
    timed("make 5 metamers", experiment.create_stimuli, "iso", "u0", 5, folder="made", reference="s0")
    timed("propose a test", experiment.propose_test, "u0")
    for goal in GOALS:
        timed(f"suggest for {goal}", experiment.suggest, goal, banned=["s0"], reference="s0")
    timed("suggest ten", experiment.suggest_batch, 10, "map")
    timed("snapshot of all cells as one", experiment.snapshot, list(experiment.units))
    timed("score four cells", assess, experiment, list(experiment.units[:4]))
    timed("map of cells", cell_map, experiment)
    timed("propose a window", propose_window, recording.trials)
    timed("refit to another window", experiment.rebuilt, window=(0, 0.2))
    replay, again = Replay(recording), Experiment(recording.stimuli, window=WINDOW)
    with step("replay 200 trials with guidance"):
        for _ in range(200):
            again.add(replay.trial(again.suggest(allowed=replay.available()).stimulus))


@case("python/audio", "speech", "small", "usual")
def audio(inputs):
    from isoresponse.plugins import coherence, localisation, prosody, reconstruction

    timed("prosody", lambda: prosody.analyse(inputs.long).table())
    codebook = timed("codebook", reconstruction.Codebook.of, inputs.train)
    timed("restore", reconstruction.restore, inputs.damaged, codebook, out="restored.wav")
    timed("learn filters", coherence.sweep, inputs.corpus, [0.25], coherence.Settings(filters=50))
    localiser = timed("train a localiser", localisation.train, inputs.train)
    timed("locate", localisation.locate, localiser, inputs.ears)


@case("command/start", "recording", "small")
def start(inputs):
    for arguments in (["--help"], ["inspect", inputs.tables]):
        command(arguments[0], *arguments)
        environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
        traced = subprocess.run([*COMMAND, *arguments], env=environment, capture_output=True, text=True, check=True)
        loaded = imports_in(traced.stderr)
        assert "typer" in loaded and not {"PyQt6", "sklearn"} & set(loaded), f"{arguments[0]} loads too much"
    for name in ("analyze", "compare", "serve", "reconstruct", "strf", "localize", "prosody"):
        command(f"{name} --help", name, "--help")


@case("command/files", "recording", *SPIKING)
def file_commands(inputs):
    command("inspect tables", "inspect", inputs.tables)
    command("inspect an experiment file", "inspect", inputs.experiment_file)
    command("export it as tables", "export", inputs.experiment_file, "--out", "tables")


@case("command/analyze", "recording", *RECORDINGS)
def analyze(inputs):
    command("every cell", "analyze", inputs.tables, "--out", "report", "--window", *WINDOW)


@case("command/compare", "recording", "small", "usual", "stimuli", "trials")
def compare(inputs):
    options = ("--units", "u0", "--out", "methods")
    command("all methods on one cell", "compare", inputs.experiment_file, *options)


@case("command/many", "recording", "small")
def many(inputs):
    from distributed import LocalCluster

    days = [shutil.copytree(inputs.tables, f"day{number}") for number in range(3)]
    for name in ("analyze three recordings", "resume when all are done"):
        command(name, "analyze", *days, "--out", "reports", "--window", *WINDOW)
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address=None, scheduler_kwargs=quiet) as cluster:
        where = ("--cluster", cluster.scheduler_address)
        command("the same on a local Dask cluster", "analyze", *days, "--out", "remote", "--window", *WINDOW, *where)


@case("command/features", "recording", "pixels")
def features(inputs):
    """It downloads the network's weights once."""
    command("a pretrained network's", "features", inputs.tables / "stimuli", "--out", "network.csv")


@case("command/demo", "", "usual")
def demo(inputs):
    command("headless, with its report", "demo", "--headless")


@case("command/prosody", "speech", "small", "usual", "hour")
def prosody(inputs):
    command("measure", "prosody", inputs.long, "--out", "features.csv")
    if extra():
        command("compare groups", "prosody", "groups", inputs.study, "--out", "groups")


@case("command/reconstruct", "speech", "small", "usual", "hour")
def reconstruct(inputs):
    command("train a codebook", "reconstruct", "codebook", inputs.train, "--bits", 4, "--out", "own.codebook")
    command("restore", "reconstruct", inputs.damaged, "--codebook", "own.codebook", "--out", "restored.wav")
    if extra():
        command("degrade", "reconstruct", "degrade", inputs.long, "--bits", 4, "--out", "damaged.wav")
        command("score", "reconstruct", "score", inputs.long, "restored.wav")


@case("command/strf", "speech", "small", "usual", "hour")
def strf(inputs):
    command("learn 50 filters", "strf", inputs.corpus, "--filters", 50, "--out", "filters.npz")


@case("command/localize", "speech", "small", "usual", "hour")
def localize(inputs):
    command("train", "localize", "train", inputs.train, "--out", "model.npz")
    command("apply", "localize", "apply", "model.npz", inputs.ears, "--out", "directions.csv")
    if inputs.size == "small" and extra():
        command("evaluate", "localize", "evaluate", "--train", inputs.train, "--test", inputs.test)
        command("render", "localize", "render", inputs.test, "--out", "rendered")


@case("command/sweeps", "speech", "usual")
def sweeps(inputs):
    speakers = ("--train", inputs.train, "--test", inputs.test)
    command("strf: seven intervals", "strf", inputs.corpus, "--filters", 50, "--sweep", "--out", "sweep.npz")
    command("reconstruct: codebook size by bits", "reconstruct", "sweep", inputs.corpus, "--out", "sizes")
    command("localize: noise by averaging", "localize", "sweep", *speakers, "--out", "noise")
    command("localize: audible angles", "localize", "angles", *speakers, "--out", "angles")
