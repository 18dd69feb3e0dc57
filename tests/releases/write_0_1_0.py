"""Run with release 0.1.0 installed, this writes 0.1.0.zip: a small simulated file in each format that it stored.

    python write_0_1_0.py /tmp/lab

The folder must be new. The files name it, and the tests put their own folder in its place. Pages, figures and
results.npz, which nothing reads again, are left out.
"""

import json
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from isoresponse.acquisition import Choices, Sound, Stimuli, Trial, export, load, save_choices
from isoresponse.analysis import Experiment
from isoresponse.app.charts import Bars, Chart
from isoresponse.app.plugin import ReportSection
from isoresponse.app.report import write_report
from isoresponse.plugins import coherence, localisation, prosody, reconstruction
from isoresponse.plugins.audio import example_speech, synthesise_speech, write_sound

RIGHT = {}
"""What 0.1.0 itself made of each file."""


def write_day(folder, seed):
    """Eight tones, five times each. Unit 1 follows frequency, and unit 2 is missing from the last trial."""
    rng, folder = np.random.default_rng(seed), Path(folder)
    (folder / "stimuli").mkdir(parents=True)
    names, hz = [f"t{n}" for n in range(8)], 250 * 2 ** (np.arange(8) / 2)
    for name, frequency in zip(names, hz, strict=True):
        tone = 0.3 * np.hanning(400) * np.sin(2 * np.pi * frequency * np.arange(400) / 8000)
        write_sound(folder / "stimuli" / f"{name}.flac", Sound(tone, 8000))
    played, onsets_s = np.concatenate([rng.permutation(8) for _ in range(5)]), 1.0 + np.arange(40)
    first = np.concatenate([at + rng.uniform(0.01, 0.05, 1 + 2 * n) for at, n in zip(onsets_s, played, strict=True)])
    second = rng.uniform(0, 42, 400)
    tables = {
        "stimuli": {"stimulus": names, "file": [f"{n}.flac" for n in names], "hz": hz.round(), "group": [*"aaaabbbb"]},
        "trials": {"stimulus": np.array(names)[played], "onset_s": onsets_s, "excluded": 1 * (np.arange(40) == 3)},
        "spikes": {"unit": [1] * len(first) + [2] * 400, "time_s": np.r_[first, second].round(4)},
        "units": {"unit": [1, 2], "area": ["A1", "AAF"]},
        "missing": {"unit": [2], "trial": [40]},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
    np.save(folder / "features.npy", np.c_[np.arange(8), np.arange(8) % 2])
    np.savetxt(folder / "pulses.txt", np.r_[0.3, onsets_s] * 1000, "%d")
    np.savetxt(folder / "order.txt", np.array(names)[played], "%s")


def write_exports():
    recording = replace(load("day1"), settings={"window": (0.0, 0.1)}, excluded_units=frozenset({"2"}))
    export(recording, "exported")
    export(recording, "exported.nwb")
    stimuli = Stimuli(("a", "b"), parameters={"code": np.array(["007", "7"])})
    trials = [Trial.of_values("ab"[n % 2], {"x": n / 2, "y": np.nan if n == 1 else -n}) for n in range(6)]
    values = replace(recording, stimuli=stimuli, units=("x", "y"), trials=trials, unit_labels={}, settings={})
    export(values := replace(values, excluded_units=frozenset()), "values")
    export(values, "values.nwb")
    choices = Choices(
        events="day1/pulses.txt", playlist="day1/order.txt", time_unit="ms", skip_onsets=[1], duration=0.5
    )
    save_choices(choices, "day1", "choices.json")


def write_results():
    for command in (["compare", "--methods", "mahalanobis,svr-rbf"], ["analyze", "--sets", "2"]):
        arguments = ["day1", "day2", "--out", "batch", "--window", "0", "0.1", "--jobs", "1"]
        subprocess.run(["isoresponse", *command, *arguments], check=True)
    chart, table = Chart([Bars([1, 2], [3, 4])], x="Rank"), pd.DataFrame({"trials": [3, 4]})
    section = ReportSection("Tally", ["Counted by a plugin."], {"By rank": chart}, {"Counts": table})
    write_report(Experiment.of(load("day1"), window=(0, 0.1)), "report", sections=[section])


def write_preferences():
    from PyQt6.QtWidgets import QApplication

    from isoresponse.app.rig.setup import SetupDialog
    from isoresponse.app.window.main import MainWindow
    from isoresponse.app.window.preferences import Preferences

    application, preferences = QApplication([]), Preferences(theme="dark")
    preferences.remember(Path("day1"), {"duration": 0.5})
    window = MainWindow(preferences)
    window.resize(780, 590)
    window.pages.setCurrentWidget(window.workspace())
    window.show()
    for layout, closed in (("Recording", "next"), ("Analysis", "trust")):
        window.workspace().use(layout)
        window.workspace().docks[closed].hide()
        application.processEvents()
        RIGHT[layout] = sorted(name for name, dock in window.workspace().docks.items() if not dock.isHidden())
    window.close()
    dialog = SetupDialog()
    dialog.files.put(stimuli=Path("day1"), file=Path("run.isor"))
    dialog.model.put(own=True, start=10, stop=110, bin=20)
    dialog.server.put(port=5123, deadline=300)
    dialog.source.put(kind="open-ephys", port=5600, line=3, lead=0)
    dialog.accept()


def write_models():
    """The learned numbers are rounded before they are saved, so that the files pack small."""
    book = reconstruction.Codebook.of(synthesise_speech(6, 4000, seed=1))
    reconstruction.degrade(synthesise_speech(2, 4000, seed=2), reconstruction.Degradation.quantisation(3), "coarse.wav")
    reconstruction.restore("coarse.wav", book)
    for name, array in [("speech", book.speech.samples), *book.fits[0].arrays.items()]:
        array[:] = array if name == "trust" else np.round(array * 1024) / 1024
    reconstruction.save_codebook(book, "voice.codebook")
    reconstruction.restore("coarse.wav", reconstruction.load_codebook("voice.codebook"), out="restored.wav")

    model = localisation.train(example_speech(4, 4.0), directions=4, snrs_db=[None], averaging_s=0.5)
    for spectral in model.spectral:
        rounded = np.round(spectral.whiteners * 4) / 4
        rounded += np.eye(rounded.shape[1]) * (rounded == 0) * spectral.whiteners
        spectral.centres[:] = spectral.centres @ np.linalg.inv(spectral.whiteners) @ rounded
        spectral.whiteners[:] = rounded
    model.save("localiser.npz")

    settings = coherence.Settings(filters=4, passes=3, dimensions=20, channels_per_octave=2)
    short, long = coherence.sweep(example_speech(5, 3.0), [0.025, 0.25], settings)
    coherence.save_ensembles([long.corrected([1], "complex"), short], "filters.npz")
    RIGHT["shapes"] = [long.corrected([1], "complex").classes, short.classes]

    write_sound("talk.flac", synthesise_speech(3, 4000))
    corrected = prosody.analyse("talk.flac").relabelled(0.5, 1.25, "interviewer")
    corrected.save_turns()
    RIGHT["turns"] = corrected.turns


if __name__ == "__main__":
    assert version("isoresponse") == "0.1.0" and not hasattr(Experiment, "predict")
    archive, folder = Path(__file__).resolve().with_name("0.1.0.zip"), Path(sys.argv[1])
    folder.mkdir()
    os.chdir(folder)
    os.environ |= {"ISORESPONSE_HOME": "home", "QT_QPA_PLATFORM": "offscreen"}
    write_day("day1", 1)
    write_day("day2", 2)
    for write in (write_exports, write_preferences, write_models, write_results):
        write()
    Path("right.json").write_text(json.dumps(RIGHT))
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_LZMA) as packed:
        for path in sorted(Path().rglob("*")):
            if path.is_file() and not path.name.endswith((".html", ".pdf", ".svg", ".png", "results.npz", "talk.flac")):
                packed.write(path)
