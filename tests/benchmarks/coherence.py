"""Temporal coherence and the auditory spectrogram: speed beside peers, the paper's trends, and the finch recordings.

python tests/benchmarks/coherence.py passes
python tests/benchmarks/coherence.py spectrogram PYTHON    (the Python of an environment that has naplib)
python tests/benchmarks/coherence.py paper [--sweep] [--patches N] [--passes N]
python tests/benchmarks/coherence.py finch
"""

import os
import subprocess
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import typer
from threadpoolctl import threadpool_limits

from isoresponse.acquisition import load
from isoresponse.analysis import Experiment
from isoresponse.analysis.features.auditory import Cochlea
from isoresponse.analysis.responses.distances import raw_distances
from isoresponse.analysis.scores import pair_score
from isoresponse.plugins import coherence
from isoresponse.plugins.audio import find_sounds, open_audio
from isoresponse.plugins.coherence import ascent
from isoresponse.plugins.coherence.corpus import read_corpus
from isoresponse.plugins.coherence.objective import pair_weight
from isoresponse.plugins.coherence.settings import PATCH_FRAMES, lags_of
from isoresponse.plugins.coherence.whitening import whiten

DATA = Path(os.environ["ISORESPONSE_DATA"])
SPEECH = DATA / "audio" / "speech-many"
NAPLIB = """
import sys, time, numpy as np
from naplib.features import auditory_spectrogram
sounds, rate_hz, times = list(np.load(sys.argv[1]).values()), int(sys.argv[2]), []
for _ in range(2):
    start = time.perf_counter()
    frames = [auditory_spectrogram(one.astype(float), rate_hz, frame_len=5, tc=8) for one in sounds]
    times.append(time.perf_counter() - start)
print(min(times), frames[0].shape[1])
"""
app = typer.Typer(add_completion=False)


def seconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def plain_pass(patches, runs, weights, lags, literal):
    """One pass of the same ascent, with a numpy loop over lags.

    The literal loop adds up the gradient of equation 4 lag by lag. The other sums the lagged energies first.
    """
    gradient, total = np.zeros(weights.shape), pair_weight(runs, lags)
    for batch in ascent.batches_of(runs, 5000):
        for start, stop in batch:
            run = patches[start:stop]
            responses = run @ weights
            energy, around = responses**2, np.zeros_like(responses)
            for lag in range(1, lags + 1):
                alpha = 2 * (lags + 1 - lag) / total
                if literal:
                    gradient += alpha * run[lag:].T @ (responses[lag:] * energy[:-lag])
                    gradient += alpha * run[:-lag].T @ (responses[:-lag] * energy[lag:])
                else:
                    around[lag:] += alpha * energy[:-lag]
                    around[:-lag] += alpha * energy[lag:]
            if not literal:
                gradient += run.T @ (responses * around)
        weights = ascent.orthogonalised(weights + ascent.STEP * gradient)
    return weights


@app.command()
def passes():
    """Seconds for one pass at the paper's size."""
    settings = coherence.Settings()
    white = whiten(read_corpus(SPEECH, settings).training, PATCH_FRAMES, settings.kept_dimensions)
    start = ascent.orthogonalised(np.random.default_rng(0).standard_normal((len(white.basis), settings.filters)))
    doubles = white.patches.astype(float)
    for interval_s in (0.01, 0.05, 0.25, 2.5):
        lags = lags_of(interval_s)
        learning = ascent.ascend(white.patches, white.runs, start, lags, 4, 5000)
        plain = partial(plain_pass, doubles, white.runs, start, lags)
        assert np.abs(plain(False) - next(learning)[0]).max() < 0.01
        ours, summed = np.min([(seconds(learning.__next__), seconds(partial(plain, False))) for _ in range(3)], 0)
        line = f"{interval_s} s: ours {ours:.3f} s; summed loop {summed:.2f} s, {summed / ours:.1f}x"
        if interval_s < 1:
            line += f"; literal loop {(literal := seconds(partial(plain, True))):.2f} s, {literal / ours:.1f}x"
        print(line, flush=True)


@app.command()
def spectrogram(python: Path):
    """The auditory spectrogram beside naplib's: 128 channels from 180 Hz, 5 ms frames, 8 ms integration."""
    cochlea, files = Cochlea(180, 180 * 2 ** (128 / 24)), find_sounds(SPEECH)
    cases = {
        "one utterance": [open_audio(files[0]).read()],
        "50 sounds of 0.2 s": [open_audio(path).read(1, 1.2) for path in files[:50]],
    }
    cochlea.spectrogram(np.zeros(10), 16_000)
    for name, sounds in cases.items():
        first, again = (seconds(partial(cochlea.spectrograms, sounds), repeats) for repeats in (1, 2))
        with tempfile.TemporaryDirectory() as folder:
            np.savez(path := Path(folder, "sounds.npz"), *(sound.samples for sound in sounds))
            output = subprocess.run([python, "-c", NAPLIB, path, "16000"], capture_output=True, text=True, check=True)
        theirs, channels = map(float, output.stdout.split())
        assert channels == len(cochlea.centres_hz)
        print(
            f"{name} ({sum(sound.duration_s for sound in sounds):.1f} s): naplib {theirs:.3f} s; "
            f"ours {first:.3f} s at first ({theirs / first:.1f}x), then {again:.3f} s ({theirs / again:.1f}x)"
        )


@app.command()
def paper(sweep: bool = False, patches: int = 25_000, passes: int = 30):
    """Time, peak memory and the error of equation 6 at the paper's size; with --sweep, its trends."""
    import resource

    settings, start = coherence.Settings(patches=patches, passes=passes), time.perf_counter()
    ensembles = coherence.sweep(SPEECH, coherence.INTERVALS_S if sweep else [0.25], settings)
    print(f"{time.perf_counter() - start:.1f} s, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    print(coherence.summary(ensembles).T.round(3).to_string(header=False))
    last, products = ensembles[-1], 0
    columns = last.filters[:, ::-1].reshape(len(last), -1).T.astype(float)
    for frames in read_corpus(SPEECH, settings).training:
        run = np.array([frames[at : at + PATCH_FRAMES].ravel() for at in range(len(frames) - PATCH_FRAMES + 1)])
        responses = run @ columns - last.offsets
        products += responses.T @ responses / patches
    print(f"The largest error in equation 6 is {np.abs(products - np.eye(len(last))).max():.1e}")


def held_out_scores(whole, features, played):
    """Each cell's pair score among the segments of unplayed sounds, averaged over three folds of whole sounds."""
    stimuli = whole.stimuli if features is None else whole.stimuli.with_features("learned", features)
    order, scores = np.random.default_rng(0).permutation(len(stimuli)), []
    for fold in range(3):
        turned = np.roll(order, 10 * fold)
        training = {stimuli.ids[position] for position in turned[10 : 10 + played]}
        trials = tuple(trial for trial in whole.trials if trial.stimulus in training)
        experiment = Experiment.of(replace(whole.recording(), stimuli=stimuli, trials=trials))
        rows = np.flatnonzero(np.isin(whole.rows.stimulus, turned[:10]))
        for unit in whole.units:
            points = experiment.coordinates(unit)[rows]
            predicted = ((points[:, None] - points) ** 2).sum(-1)
            scores.append(pair_score(predicted, raw_distances("chi2", whole.responses(unit))[np.ix_(rows, rows)]))
    return np.reshape(scores, (3, -1)).mean(0)


@app.command()
def finch(speech_filters: Path | None = None):
    """Whether learned filters raise the pair score, beside the built-in features and random filters."""
    speech = coherence.load_ensembles(speech_filters)[0] if speech_filters else coherence.learn(SPEECH, 0.25)
    sounds = find_sounds(DATA / "neural" / "finch-mld")
    learned = coherence.learn(sounds, 0.05, coherence.Settings(filters=64, low_hz=250, high_hz=8000))
    random = replace(learned, filters=np.random.default_rng(0).standard_normal(learned.filters.shape, np.float32))
    for name in ("finch-mld", "finch-field-l"):
        whole = Experiment.of(load(DATA / "neural" / name))
        for played in (2, 20):
            usual = held_out_scores(whole, None, played)
            line = f"{name}, {len(usual)} cells, {played} sounds played: built-in {usual.mean():.3f}"
            for label, ensemble in {"speech": speech, "own sounds": learned, "random": random}.items():
                gain = held_out_scores(whole, ensemble.features(whole.stimuli), played) - usual
                line += f"; {label} {gain.mean():+.4f} ± {gain.std(ddof=1) / len(gain) ** 0.5:.4f}"
            print(line, flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        app()
