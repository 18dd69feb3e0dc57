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
LAB = {"small": Shape(4, 24, 400), "usual": Shape(24, 120, 2000), "tenfold": Shape(24, 1200, 20_000)}
"""Of tones with a frequency and a level, played with a laser on and off."""
SPACE_TRIALS = {"small": 60, "usual": 600, "tenfold": 6000}
PROBE_TRIALS = {"small": 60, "usual": 600, "tenfold": 6000}
TRIGGERS = {"onset": "bit 1", "stimulus": "lines 2-9"}
SPEECH_S = {"small": 20, "usual": 360, "hour": 3600}
VENDOR_SPIKES = {"small": 20_000, "usual": 2_000_000, "spikes": 20_000_000}
RECORDINGS = tuple(SHAPES)
LARGE = ("units", "stimuli", "trials", "pixels", "spikes", "hour", "tenfold")


class Inputs:
    """Where the inputs of one size are."""

    def __init__(self, folder, size):
        self.size, self.folder, self.shape = size, Path(folder, size), SHAPES.get(size)
        self.tables, self.experiment_file = self.folder / "tables", self.folder / "run.isor"
        self.vendor, self.probes = self.folder / "vendor", self.folder / "day_g0"
        self.lab, self.matlab_file, self.space_file = (self.folder / name for name in ("lab", "lab.mat", "space.isor"))
        self.long, self.damaged, self.ears = (self.folder / f"{name}.wav" for name in ("long", "damaged", "ears"))
        self.corpus, self.study = self.folder / "corpus", self.folder / "study.csv"
        self.train, self.test = self.folder / "train", self.folder / "test"

    def has(self, kind):
        return (self.folder / f"{kind}.done").exists()

    def make(self, kind):
        self.folder.mkdir(parents=True, exist_ok=True)
        makers = _recording, _lab, _space, _probes, _speech, _vendor
        {maker.__name__: maker for maker in makers}[f"_{kind}"](self)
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
    _spikes(drive[played], onsets_s, rng).to_csv(folder / "spikes.csv", index=False)
    table = pd.DataFrame({"stimulus": [f"s{number}" for number in played], "onset_s": onsets_s, "duration_s": 0.1})
    table.round(5).to_csv(folder / "trials.csv", index=False)

    recording = Experiment.of(load(folder), window=WINDOW).recording()
    inputs.experiment_file.unlink(missing_ok=True)
    cropped = [trial.cropped(-0.1, 0.3) for trial in recording.trials]
    write_recording(replace(recording, trials=cropped), inputs.experiment_file)


def _spikes(means, onsets_s, rng):
    """A table of Poisson spikes, from the (trial, unit) mean counts that are evoked."""
    import numpy as np
    import pandas as pd

    evoked, resting = (
        np.repeat(np.arange(means.size), counts.ravel()) for counts in (rng.poisson(means), rng.poisson(2, means.shape))
    )
    trial, unit = np.divmod(np.r_[evoked, resting], means.shape[1])
    times_s = onsets_s[trial] + np.r_[rng.normal(0.05, 0.015, len(evoked)), rng.uniform(-0.1, 0.3, len(resting))]
    order, names = np.argsort(times_s), [f"u{number}" for number in range(means.shape[1])]
    return pd.DataFrame({"unit": pd.Categorical.from_codes(unit[order], names), "time_s": times_s[order].round(5)})


def _lab(inputs):
    """Cells in two areas, of which a laser halves one's gain, as tables and as a lab's own MATLAB file."""
    import numpy as np
    import pandas as pd
    from scipy.io import savemat

    rng, (units, stimuli, trials, _), folder = np.random.default_rng(0), LAB[inputs.size], inputs.lab
    folder.mkdir(exist_ok=True)
    octaves, level_db = np.linspace(0, 5, stimuli // 4).repeat(4), np.tile([20, 40, 60, 80], stimuli // 4)
    played, onsets_s, laser = rng.permutation(trials) % stimuli, 1 + 0.4 * np.arange(trials), rng.random(trials) < 0.3
    drive = np.exp(-(((octaves[:, None] - rng.uniform(1, 4, units)) / 0.7) ** 2)) * level_db[:, None] / 10
    spikes = _spikes(drive[played] * (1 - 0.5 * np.outer(laser, np.arange(units) % 2)), onsets_s, rng)
    hz, ids, names = (500 * 2**octaves).round(1), np.char.add("s", np.arange(stimuli).astype(str)), spikes["unit"].cat
    tables = {
        "spikes": spikes,
        "stimuli": {"stimulus": ids, "frequency_hz": hz, "level_db": level_db},
        "trials": {"stimulus": ids[played], "onset_s": onsets_s.round(5), "laser": np.where(laser, "on", "off")},
        "units": {"unit": names.categories, "area": np.resize(["A1", "AAF"], units), "channel": range(units)},
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
    trains = np.fromiter((train.to_numpy() for _, train in spikes.groupby("unit")["time_s"]), object)
    savemat(inputs.matlab_file, {"spikes": trains, "onsets": onsets_s, "freq": hz[played], "level": level_db[played]})


def _space(inputs):
    """Twelve simulated cells at random points of a space of four parameters."""
    import numpy as np

    from isoresponse.acquisition import Parameter, Recording, Space, Stimuli
    from isoresponse.acquisition.journal import write_recording
    from isoresponse.acquisition.simulated.space_rig import RESPONSE_S, SpaceRig

    space, rng = Space([Parameter(name, 0, 1) for name in "abcd"]), np.random.default_rng(0)
    values = rng.random((SPACE_TRIALS[inputs.size], 4)).round(4).tolist()
    rig = SpaceRig.of(space)
    rig.stimuli = Stimuli.of_points(
        space, {f"p{k:04}": dict(zip("abcd", v, strict=True)) for k, v in enumerate(values)}
    )
    trials = [rig.trial(stimulus, (-0.1, 0.3)) for stimulus in rig.stimuli.ids]
    inputs.space_file.unlink(missing_ok=True)
    write_recording(Recording(rig.stimuli, rig.units, trials, settings={"window": RESPONSE_S}), inputs.space_file)


def _probes(inputs):
    """A SpikeGLX run of two probes with 100 sorted units each, which fire 5 spikes/s."""
    import numpy as np

    from isoresponse.acquisition.simulated.day import PROBES, SimulatedDay

    day, rng = SimulatedDay.of(PROBE_TRIALS[inputs.size]), np.random.default_rng(0)
    for unit in (f"{probe}/{cluster}" for probe in PROBES for cluster in range(4, 100)):
        day.trains_s[unit] = np.sort(rng.uniform(0.1, day.length_s - 0.1, int(5 * day.length_s)))
    day.write(inputs.folder)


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
