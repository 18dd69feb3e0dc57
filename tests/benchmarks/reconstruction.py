"""Speech reconstruction: python tests/benchmarks/reconstruction.py NAME [METHOD...]

NAME is quality, voices, codebooks, blurred, speed or hour.
ISORESPONSE_DATA names the data. Minutes 1 to 10 of speech-lj are the codebook, and minute 11 is the test. Times are CPU
seconds on one thread, each measured in a new process; peak memory is read on Linux only.
"""

import csv
import io
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import soundfile
from scipy import signal
from scipy.stats import binom

from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins.audio import sound_writer, write_sound
from isoresponse.plugins.reconstruction import Codebook, Degradation, compare, restore, save_codebook, score
from isoresponse.plugins.reconstruction.experiments import Split
from isoresponse.plugins.reconstruction.methods import retrieval
from isoresponse.plugins.reconstruction.methods.search import nearest
from isoresponse.plugins.reconstruction.storage import open_codebook

AUDIO = Path(os.environ["ISORESPONSE_DATA"]) / "audio"


def quality(*methods):
    split = Split.of(AUDIO / "speech-lj")
    codebook = split.codebook(10)
    for method in methods or ["network"]:
        degradations = [
            Degradation.quantisation(bits) for bits in (range(1, 9) if method == "network" else range(3, 7))
        ]
        for degradation in degradations + [Degradation.clipping(level) for level in (0.05, 0.2) if method == "network"]:
            degraded = Sound(degradation.apply(split.test.samples), 16_000)
            result = restore(degraded, codebook, method=method).audio
            print(method, degradation, change(score(split.test, degraded), score(split.test, result)), flush=True)


def voices():
    """Speakers who are not in the codebook, each file restored and scored on its own."""
    with (AUDIO / "speech-many" / "speakers.csv").open() as file:
        splits = {AUDIO / "speech-many" / row["file"]: row["split"] for row in csv.DictReader(file)}
    tests = [path for path, split in splits.items() if split == "test"]
    codebook = Codebook.of([path for path in splits if path not in tests])
    for bits in (2, 4, 6, 8):
        results = [compare(path, codebook, Degradation.quantisation(bits)).scores for path in tests]
        table = np.array([[(scores.stoi, scores.fwsnr_db) for scores in result.values()] for result in results])
        better = (table[:, 1] > table[:, 0]).sum(0)
        print(f"{bits} bits, {len(tests)} speakers: {table.mean(0).round(4).tolist()}, better in {better}", flush=True)


def readers(side):
    with (AUDIO / "speech-many" / "speakers.csv").open() as file:
        paths = [AUDIO / "speech-many" / row["file"] for row in csv.DictReader(file) if row["split"] == side]
    return [samples / np.abs(samples).max() for samples in (soundfile.read(path)[0] for path in paths)]


def filtered(samples, order, *band):
    return signal.sosfilt(signal.butter(order, *band, fs=16_000, output="sos"), samples)


def codebooks():
    """The worst change in each score over five readers, with codebooks that are unfit in several ways."""
    rng, speech = np.random.default_rng(1), np.concatenate(readers("train")[40:44])
    seconds, echo = np.arange(len(speech)) / 16_000, rng.normal(size=16_000) * 10 ** -np.linspace(0, 3, 16_000)
    books = {
        "telephone": filtered(speech, 8, (300, 3400), "band"),
        "muffled": filtered(speech, 8, 800),
        "echoing": signal.fftconvolve(speech, echo),
        "noisy": speech + 0.3 * speech.std() * rng.normal(size=len(speech)),
        "chirps": signal.chirp(seconds % 0.4, 200, 0.4, 5000) * (seconds % 1.2 < 0.8),
        "six seconds": speech[:96_000],
    }
    damages = [*map(Degradation.quantisation, (2, 4, 7)), Degradation.clipping(0.1)]
    tests = [Sound(samples[:128_000], 16_000) for samples in readers("test")[::4]]
    for name, samples in books.items():
        codebook = Codebook.of(Sound(samples, 16_000))
        for damage in damages:
            results = [compare(test, codebook, damage) for test in tests]
            table = np.array([[(s.stoi, s.fwsnr_db) for s in result.scores.values()] for result in results])
            aside = sum("without them" in " ".join(result.notes) for result in results)
            print(name, damage, np.diff(table, axis=1).min(0).round(4)[0], f"set aside in {aside}", flush=True)


def blurred():
    """Twenty readers clipped at a fifth of their peak, and then changed again."""

    def mp3(samples):
        soundfile.write(content := io.BytesIO(), samples, 16_000, format="MP3")
        content.seek(0)
        return soundfile.read(content)[0][: len(samples)]

    changes = {
        "resampled": lambda samples: signal.resample_poly(signal.resample_poly(samples, 441, 320), 320, 441),
        "low-pass": lambda samples: filtered(samples, 4, 3400),
        "MP3": lambda samples: mp3(samples / 2) * 2,
        "high-pass": lambda samples: filtered(samples, 2, 70, "high"),
    }
    codebook, tests = Codebook.of([Sound(samples, 16_000) for samples in readers("train")[::4]]), readers("test")
    for name, alter in {**changes, "not clipped": None}.items():
        gains, refusals = [], []
        for samples in tests:
            clean, damaged = (alter(x) if alter else samples for x in (samples, samples.clip(-0.2, 0.2)))
            clean, damaged = Sound(clean, 16_000), Sound(damaged, 16_000)
            try:
                before, after = score(clean, damaged), score(clean, restore(damaged, codebook).audio)
                gains.append((after.stoi - before.stoi, after.fwsnr_db - before.fwsnr_db))
            except InputError as error:
                refusals.append("high-pass" in str(error))
        shown = f"mean {np.mean(gains, 0).round(4)}, least {np.min(gains, 0).round(4)}" if gains else ""
        print(f"{name}: {len(gains)} restored {shown}; {len(refusals)} refused, {sum(refusals)} as tilted", flush=True)


def change(before, after):
    return f"STOI {before.stoi:.4f} -> {after.stoi:.4f}, SNR {before.fwsnr_db:.1f} -> {after.fwsnr_db:.1f} dB"


def search_whole_patches(restorer, queries):
    """Exact search as it is usually done: float32 products of 875-dimensional keys."""

    def patches(frames):
        weights = np.sqrt(binom.pmf(np.arange(7), 6, 0.5)).astype(np.float32)
        return (np.lib.stride_tricks.sliding_window_view(frames, 7, 0) * weights).reshape(-1, 7 * frames.shape[1])

    if not hasattr(restorer, "patches"):
        restorer.patches = patches(restorer.keys)
    return nearest(patches(queries), restorer.patches, 1, 3)


def job(source, place, method):
    """Read the codebook, train if need be, restore and write."""
    if method == "whole patches":
        retrieval.ThesisRestorer._search, method = search_whole_patches, "thesis"
    start = time.process_time()
    restore(source, open_codebook(place), 4, method, source.with_name("out.wav"))
    seconds, status = time.process_time() - start, Path("/proc/self/status")
    peak = status.read_text().split("VmHWM:")[1].split()[0] if status.exists() else "nan"
    return seconds, float(peak) / 1000


def timings(minutes, runs):
    split = Split.of(AUDIO / "speech-lj")
    degraded = Degradation.quantisation(4).apply(split.test.samples)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for number, samples in enumerate(np.array_split(split.earlier, 90)):
            write_sound(folder / "folder" / f"{number:02}.flac", Sound(samples, 16_000))
        with sound_writer(folder / "in.wav", 16_000) as append:
            for _ in range(minutes):
                append(degraded)
        codebook = Codebook.of(folder / "folder")
        restore(Sound(degraded, 16_000), codebook)
        save_codebook(codebook, folder / "saved.codebook")
        for method, place in runs:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                seconds, peak_mb = pool.apply(job, (folder / "in.wav", folder / place, method))
            print(f"{minutes} min, {method}, {place}: {seconds:.2f} s, {peak_mb:.0f} MB", flush=True)


def speed(*methods):
    runs = [(method, "folder") for method in methods or ("whole patches", "thesis", "learned", "log-mmse")]
    timings(1, [*runs, *[("network", "folder"), ("network", "saved.codebook")] * 3])


def hour():
    timings(60, [("network", "folder")])


if __name__ == "__main__":
    {"quality": quality, "voices": voices, "codebooks": codebooks, "blurred": blurred, "speed": speed, "hour": hour}[
        sys.argv[1]
    ](*sys.argv[2:])
