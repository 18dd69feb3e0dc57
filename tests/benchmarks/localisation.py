"""Accuracy and speed of sound localisation: python tests/benchmarks/localisation.py NAME

NAME is circle, accuracy, experiments, speed or hour.
The speech is ISORESPONSE_DATA/audio/speech-many, divided by its speakers.csv into 64 training and 20 test speakers.
"""

import os
import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from rooms import shoebox, sphere
from scipy import ndimage, signal
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins import localisation as loc
from isoresponse.plugins.audio import open_audio, sound_writer
from isoresponse.plugins.localisation.models.localiser import THESIS_METHODS
from isoresponse.plugins.localisation.models.thesis import COST_PER_EXAMPLE
from isoresponse.plugins.localisation.speech import split_speech

AUDIO = Path(os.environ["ISORESPONSE_DATA"], "audio")
SPEECH = AUDIO / "speech-many"
HEADS = {name: AUDIO / f"hrir-{name}" / "horizontal.sofa" for name in ("mit-kemar", "ku100")}


def conditions(head, other):
    """By name, what a talker at some azimuth sounds like."""
    near = head.resampled(16000).trimmed()

    def room(*shape):
        return lambda voice, azimuth: signal.fftconvolve(voice.samples[:, None], shoebox(near, azimuth, *shape).T)[
            :-8191
        ]

    def free(through, snr_db=None):
        return lambda voice, azimuth: loc.render(voice, azimuth, through, snr_db=snr_db).samples

    return {
        "clean": free(head),
        **{f"{snr_db} dB": free(head, snr_db) for snr_db in (20, 10, 0)},
        "booth": room((3.2, 2.8, 2.3), 0.12, 1.0),
        "office": room((5, 4, 2.7), 0.4, 1.5),
        "hall": room((12, 9, 4), 0.9, 3.0),
        "other head": free(other),
        "other head, 20 dB": free(other, 20),
        "sphere": free(sphere()),
    }


def scores(model, hear, voices, ear=None, count=90):
    """Percentages over the windows of 3 s of speech from each of `count` directions that lie on no grid."""
    rng, errors, confidences = np.random.default_rng(0), [], []
    for turn, azimuth in enumerate((np.arange(count) + rng.random(count)) * 360 / count - 180):
        start_s = rng.uniform(0, 7)
        ears = hear(voices[turn % len(voices)].read(start_s, start_s + 3), azimuth)
        found = loc.locate(model, Sound(ears, 16000), ear=ear)
        errors += list(np.abs((found.azimuth_deg - azimuth + 180) % 360 - 180))
        confidences += list(found.confidence)
    errors, confidences = np.array(errors), np.array(confidences)
    sure = confidences > 0.9
    shares = {"within 5°": np.mean(errors <= 5), "within 15°": np.mean(errors <= 15)}
    shares |= {"mean confidence": np.nan_to_num(confidences).mean(), "sure": sure.mean()}
    shares["sure, and wrong"] = np.mean(errors[sure] > 15) if sure.any() else np.nan
    return {name: round(100 * float(share), 1) for name, share in shares.items()}


def circle():
    speakers = pd.read_csv(SPEECH / "speakers.csv")
    train, test = (
        [SPEECH / file for file in speakers["file"][speakers["split"] == side]] for side in ("train", "test")
    )
    voices, heads = [open_audio(file) for file in test], [loc.read_head(path) for path in HEADS.values()]
    for name, (head, other) in zip(HEADS, (heads, heads[::-1]), strict=True):
        model, rows = loc.train(train, head), {}
        for condition, hear in conditions(head, other).items():
            rows[condition] = scores(model, hear, voices)
            if condition in ("clean", "20 dB", "office", "other head") and name == "mit-kemar":
                rows[f"{condition}, one ear"] = scores(model, hear, voices, "left")
        print(name, pd.DataFrame(rows).T.to_string(), sep="\n", flush=True)


def accuracy():
    sides = split_speech(SPEECH)
    for name, head in HEADS.items():
        print(name, percent(loc.sweep(*sides, head, snrs_db=[None, 20, 0], averaging_s=[1]), "snr_db"), sep="\n")


def experiments():
    sides = split_speech(SPEECH)
    print(percent(loc.sweep(*sides, snrs_db=[60, 50, 40, 30, 10], averaging_s=[1]), "snr_db"))
    print(percent(loc.sweep(*sides, snrs_db=[None]), "averaging_s"))
    angles = loc.audible_angles(*sides)
    print(loc.minimum_angles(angles), angles.groupby(["target_deg", "ear"])["accuracy"].mean().round(3), sep="\n")


def percent(results, by):
    return (100 * loc.accuracy_table(results).pivot(index=by, columns="method", values="accuracy")).round(1).to_string()


def plain():
    """The thesis's model on MIT KEMAR, clean, as one would first write it: the same speech, features and SVM."""
    speakers, head = pd.read_csv(SPEECH / "speakers.csv"), loc.read_head()
    responses = signal.resample_poly(head.ring(loc.circle(12)).responses[..., 20:], 160, 441, axis=-1)[..., :160]

    def examples(split, ear):
        sounds = [soundfile.read(SPEECH / file)[0] for file in speakers["file"][speakers["split"] == split]]
        pieces = [piece for sound in sounds for piece in np.array_split(sound / sound.std(), round(len(sound) / 48000))]
        rows = []
        for direction in range(12):
            heard = signal.fftconvolve(np.concatenate(pieces[direction::12]), responses[direction, ear])
            options = {"window": "hamming", "boundary": None, "padded": False}
            bands = signal.stft(heard / heard.std(), nperseg=512, noverlap=480, **options)[2][1:]
            modulations = signal.stft(np.log(np.abs(bands) ** 2 + 1e-20), nperseg=50, noverlap=25, **options)[2]
            patterns = np.log(np.abs(modulations[:, 2:11]) ** 2 + 1e-9).reshape(256 * 9, -1).T
            rows.append(ndimage.uniform_filter1d(patterns, 20, 0)[10:-9])
        return np.concatenate(rows), np.repeat(np.arange(12), [len(block) for block in rows])

    margins = []
    for ear in (0, 1):
        (x, y), (tested, truth), scaler = examples("train", ear), examples("test", ear), StandardScaler()
        svm = LinearSVC(C=COST_PER_EXAMPLE / len(x)).fit(scaler.fit_transform(x), y)
        margins.append(svm.decision_function(scaler.transform(tested)))
    margins.append(np.maximum(*margins))
    return {method: np.mean(found.argmax(1) == truth) for method, found in zip(THESIS_METHODS, margins, strict=True)}


def speed():
    runs = {
        "the thesis's model": lambda: loc.evaluate(SPEECH, methods=THESIS_METHODS).accuracy,
        "all six methods": lambda: loc.evaluate(SPEECH).accuracy,
        "plain scipy and LinearSVC": plain,
    }
    for name, run in runs.items():
        timed(name, lambda run=run: {method: round(float(share), 3) for method, share in run().items()})


def hour():
    model = timed("train", lambda: loc.train(SPEECH), lambda _: "")
    minute = loc.render(open_audio(min(SPEECH.glob("*.flac")), 44100).read(0, 10), 60).samples
    with tempfile.TemporaryDirectory() as folder:
        with sound_writer(Path(folder, "hour.wav"), 44100, 2) as append:
            for _ in range(360):
                append(minute)
        timed("locate an hour", lambda: loc.locate(model, Path(folder, "hour.wav")), lambda found: len(found.times_s))


def timed(name, run, shown=str):
    start, result = time.perf_counter(), run()
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name}: {time.perf_counter() - start:.1f} s, peak so far {peak_mb:.0f} MB {shown(result)}", flush=True)
    return result


if __name__ == "__main__":
    with threadpool_limits(1):
        {"circle": circle, "accuracy": accuracy, "experiments": experiments, "speed": speed, "hour": hour}[
            sys.argv[1]
        ]()
