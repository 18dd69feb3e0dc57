"""The simulated inputs of `everything.py`. Each large one stresses one dimension, and keeps the others small."""

from pathlib import Path
from typing import NamedTuple

WINDOW = (0.0, 0.1)
RATE_HZ = 16_000


class Shape(NamedTuple):
    units: int
    stimuli: int
    trials: int
    pixels: int = 0
    """The side of an image. With 0, the stimuli are sounds of 100 ms."""


SHAPES = {
    "small": Shape(4, 50, 300),
    "usual": Shape(48, 1000, 3000),
    "units": Shape(2000, 50, 300),
    "stimuli": Shape(4, 20_000, 20_000),
    "trials": Shape(8, 200, 100_000),
    "pixels": Shape(4, 100, 500, 1000),
}
SPEECH_S = {"small": 20, "usual": 360, "hour": 3600}
VENDOR_SPIKES = {"small": 20_000, "usual": 2_000_000, "spikes": 20_000_000}
RECORDINGS = tuple(SHAPES)
LARGE = ("units", "stimuli", "trials", "pixels", "spikes", "hour")


class Inputs:
    """Where the inputs of one size are."""

    def __init__(self, folder, size):
        self.size, self.folder, self.shape = size, Path(folder, size), SHAPES.get(size)
        self.tables, self.experiment_file = self.folder / "tables", self.folder / "run.isor"
        self.vendor = self.folder / "vendor"
        self.long, self.damaged, self.ears = (self.folder / f"{name}.wav" for name in ("long", "damaged", "ears"))
        self.corpus, self.study = self.folder / "corpus", self.folder / "study.csv"
        self.train, self.test = self.folder / "train", self.folder / "test"

    def has(self, kind):
        return (self.folder / f"{kind}.done").exists()

    def make(self, kind):
        self.folder.mkdir(parents=True, exist_ok=True)
        {"recording": _recording, "speech": _speech, "vendor": _vendor}[kind](self)
        (self.folder / f"{kind}.done").touch()


def _recording(inputs):
    """Poisson cells, each tuned to one of a stimulus's two frequencies, as tables and as an experiment file."""
    from dataclasses import replace

    import numpy as np
    import pandas as pd

    from isoresponse.acquisition import load
    from isoresponse.acquisition.journal import write_recording
    from isoresponse.analysis import Experiment

    rng, (units, stimuli, trials, pixels), folder = np.random.default_rng(0), inputs.shape, inputs.tables
    (folder / "stimuli").mkdir(parents=True, exist_ok=True)
    octaves, best = rng.uniform(0, 3.5, (stimuli, 2)), rng.uniform(0, 3.5, units)
    for number, octave in enumerate(octaves):
        path = folder / "stimuli" / f"s{number}"
        _write_plaid(path, octave, pixels, rng) if pixels else _write_tones(path, octave)
    played, onsets_s = rng.permutation(trials) % stimuli, 1 + 0.4 * np.arange(trials)
    drive = 5 * np.exp(-(((octaves[:, :, None] - best) / 0.4) ** 2)).sum(1)
    evoked, resting = (
        np.repeat(np.arange(trials * units), counts.ravel())
        for counts in (rng.poisson(drive[played]), rng.poisson(2, (trials, units)))
    )
    trial, unit = np.divmod(np.r_[evoked, resting], units)
    times_s = onsets_s[trial] + np.r_[rng.normal(0.05, 0.015, len(evoked)), rng.uniform(-0.1, 0.3, len(resting))]
    order, names = np.argsort(times_s), [f"u{number}" for number in range(units)]
    spikes = pd.DataFrame({"unit": pd.Categorical.from_codes(unit[order], names), "time_s": times_s[order].round(5)})
    spikes.to_csv(folder / "spikes.csv", index=False)
    table = pd.DataFrame({"stimulus": [f"s{number}" for number in played], "onset_s": onsets_s, "duration_s": 0.1})
    table.round(5).to_csv(folder / "trials.csv", index=False)

    recording = Experiment.of(load(folder), window=WINDOW).recording()
    inputs.experiment_file.unlink(missing_ok=True)
    cropped = [trial.cropped(-0.1, 0.3) for trial in recording.trials]
    write_recording(replace(recording, trials=cropped), inputs.experiment_file)


def _write_tones(path, octaves):
    import numpy as np
    import soundfile

    time_s = np.arange(RATE_HZ // 10) / RATE_HZ
    samples = 0.2 * np.sin(2 * np.pi * 500 * 2 ** octaves[:, None] * time_s).sum(0) * np.hanning(len(time_s))
    soundfile.write(path.with_suffix(".wav"), samples, RATE_HZ)


def _write_plaid(path, octaves, pixels, rng):
    import numpy as np
    from PIL import Image

    across, down = 50 * np.sin(2 * np.pi * 2 ** octaves[:, None] * np.linspace(0, 1, pixels))
    plaid = (118 + across + down[:, None]).astype(np.uint8)[..., None]
    image = Image.fromarray(plaid + rng.integers(8, size=(pixels, pixels, 3), dtype=np.uint8))
    image.save(path.with_suffix(".png"), compress_level=1)


def _speech(inputs):
    """Six synthesised voices, repeated to the length: as one file, damaged, at two ears, and as a study's files."""
    import numpy as np
    import soundfile

    from isoresponse.acquisition import Sound
    from isoresponse.plugins.audio import example_speech
    from isoresponse.plugins.localisation import render
    from isoresponse.plugins.reconstruction import Degradation, degrade

    rng, length = np.random.default_rng(0), SPEECH_S[inputs.size] * RATE_HZ
    voices = [voice.read().samples for voice in example_speech(7, 20.0, RATE_HZ)]

    def write(path, samples, count):
        path.parent.mkdir(exist_ok=True)
        soundfile.write(
            path, np.resize(np.roll(samples, rng.integers(RATE_HZ), 0), (count, *samples.shape[1:])), RATE_HZ
        )

    write(inputs.long, voices[6], length)
    degrade(inputs.long, Degradation.quantisation(4), out=inputs.damaged)
    write(inputs.ears, render(Sound(voices[6], RATE_HZ), 60, snr_db=30).resampled(RATE_HZ).samples, length)
    for number, voice in enumerate(voices[:6]):
        write((inputs.train if number < 4 else inputs.test) / f"{number}.wav", voice, min(length // 2, len(voice)))
    rows, files = ["file,speaker,group"], max(8, SPEECH_S[inputs.size] // 30)
    for number in range(files):
        write(inputs.corpus / f"{number}.wav", voices[number % 6], max(length // files, 5 * RATE_HZ))
        rows.append(f"corpus/{number}.wav,p{number},{'ab'[number % 2]}")
    inputs.study.write_text("\n".join(rows))


def _vendor(inputs):
    from loading import write_files

    inputs.vendor.mkdir()
    write_files(inputs.vendor, VENDOR_SPIKES[inputs.size])
