"""Accuracy and speed of the prosody tool: python tests/benchmarks/prosody.py NAME

NAME is pitch, voices, noise, splits, emotion, turns, speed or hour.
Data comes from ISORESPONSE_DATA/audio. Praat, through praat-parselmouth, is only the peer that is measured alongside.
"""

import os
import resource
import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy import signal
from voices import KINDS, voice

from isoresponse.acquisition.sounds import Sound, read_sound
from isoresponse.plugins import prosody
from isoresponse.plugins.audio import open_audio
from isoresponse.plugins.prosody import statistics
from isoresponse.plugins.prosody.classification import classify, held_out_margins
from isoresponse.plugins.prosody.tracking.pitch import FRAME_S

AUDIO = Path(os.environ["ISORESPONSE_DATA"], "audio")


def pitch():
    import parselmouth

    rows = []
    for path in sorted((AUDIO / "pitch-fda").glob("*.flac")):
        times_s, true_hz = np.loadtxt(path.with_suffix(".f0.csv"), delimiter=",", skiprows=1).T
        ours = prosody.analyse(path).tracks.pitch_hz
        praat = parselmouth.Sound(str(path)).to_pitch(0.005)
        found = {
            "ours": ours[np.minimum(np.round(times_s / FRAME_S).astype(int), len(ours) - 1)],
            "Praat": [praat.get_value_at_time(at, interpolation="NEAREST") for at in times_s],
        }
        rows.append(pd.DataFrame({"sentence": int(path.stem[2:]), "true": true_hz, **found}).fillna(0))
    frames = pd.concat(rows)
    parts = {
        "1-25, tuned on": frames["sentence"] <= 25,
        "26-50": frames["sentence"] > 25,
        "all": frames["sentence"] > 0,
    }
    for (part, chosen), method in product(parts.items(), ("ours", "Praat")):
        true, found = frames["true"][chosen], frames[method][chosen]
        gross = (abs(found / true - 1) > 0.2)[(true > 0) & (found > 0)].mean()
        print(f"{part}, {method}: gross {gross:.2%}, voicing {((true > 0) != (found > 0)).mean():.2%}")


def voices():
    rng, rows = np.random.default_rng(2), []
    cases = (0.2, 2), (0.5, 6), (1, 3), (2, 8)
    for snr_db, rate_hz, kind, pitch_hz, amounts in product((50, 30), (16000, 44100), KINDS, (110, 165, 220), cases):
        samples, truth = voice(kind, rate_hz, pitch_hz, *amounts, rng, snr_db=snr_db)
        found = prosody.measure(Sound(samples, rate_hz)).iloc[0]
        errors = {name: 100 * abs(found[name] / true - 1) for name, true in truth.items()}
        rows.append({"snr_db": snr_db, "rate_hz": rate_hz, "jitter": amounts[0], **errors})
    errors = pd.DataFrame(rows)
    print("Relative errors in percent; unmeasured:", errors.isna().sum().sum())
    print(errors.drop(columns="jitter").groupby(["snr_db", "rate_hz"]).agg(["median", "max"]).round(1).to_string())
    print(errors.groupby(["snr_db", "jitter"])["jitter_pct"].max().round(1))


def emotion():
    labels = pd.read_csv(AUDIO / "emotion-emodb" / "labels.csv")
    segments = prosody.measure([AUDIO / "emotion-emodb" / file for file in labels["file"]])
    segments = segments.assign(speaker=labels["speaker"], group=labels["label"])
    print(classify(segments).round(3).to_string())
    two = segments[segments["group"].isin(["sad", "neutral"])]
    speaker, truth = pd.factorize(two["speaker"], sort=True)[0], (two["group"] == "sad").to_numpy(int)
    margins = held_out_margins(two[list(prosody.FEATURES)].to_numpy(), speaker, 2 * speaker + truth, truth[None])
    right = margins[0].argmax(0) == truth
    for name, chosen in (("tuned on", speaker % 2 == 0), ("not tuned on", speaker % 2 == 1)):
        print(f"Sad against neutral, five speakers {name}: {right[chosen].mean():.1%} of {chosen.sum()}")


def readers():
    """The 52 readers that the detector and the test for another voice were not tuned on."""
    table = pd.read_csv(AUDIO / "speech-many" / "speakers.csv")
    files = table["file"].drop(table.index[table["split"] == "train"][::2])
    return {file: soundfile.read(AUDIO / "speech-many" / file)[0] for file in files}


def noisy(samples, kind, snr_db, rng):
    hz = np.fft.rfftfreq(len(samples), 1 / 16000)
    if kind == "crowd":
        paths = sorted((AUDIO / "emotion-emodb").glob("*N?.flac"))
        talk = np.concatenate([soundfile.read(path)[0] for path in rng.permutation(paths)[:30]])
        added = sum(np.resize(np.roll(talk, rng.integers(len(talk))), len(samples)) for _ in range(8))
    else:
        gains = {"white": hz >= 0, "pink": (hz > 20) / np.sqrt(hz + 1), "fan": 1 / np.hypot(1, hz / 400)}[kind]
        added = np.fft.irfft(np.fft.rfft(rng.normal(size=len(samples))) * gains, len(samples))
    return Sound(samples + added / added.std() * samples.std() * 10 ** (-snr_db / 20), 16000)


def noise():
    """Timing features against their clean values, in clips of 14 s and in five segments of two minutes."""
    rng, names = np.random.default_rng(0), ["spoken_ratio", "utterance_s", "gap_s"]
    book = np.concatenate([soundfile.read(path)[0] for path in sorted((AUDIO / "speech-lj").glob("*.flac"))])
    for title, sounds in ("clips", list(readers().values())), ("segments", book[:9_600_000].reshape(5, -1)):
        clean = prosody.measure([Sound(samples, 16000) for samples in sounds])[names]
        print(title, clean.mean().round(2).tolist(), "empty", clean["spoken_ratio"].isna().sum())
        for kind, snr_db in [("pink", 20), *product(("pink", "white", "fan"), (10, 5)), ("crowd", 20), ("crowd", 10)]:
            found = prosody.measure([noisy(samples, kind, snr_db, rng) for samples in sounds])[names]
            errors = 100 * abs(found / clean - 1)
            shown = {
                "median": errors.median(),
                "worst": errors.max(),
                "in 10%": 100 * (errors < 10).sum() / errors.count(),
            }
            shown["bias"] = 100 * ((found - clean).mean() / clean.mean())
            lines = [f"{name} {values.round(1).tolist()}" for name, values in shown.items()]
            print(kind, snr_db, *lines, f"empty {found['spoken_ratio'].isna().mean():.0%}", flush=True)


def splits():
    """How often any feature differs, when a random half of 40 readers has pink noise added and is called a group."""
    rng = np.random.default_rng(0)
    sounds = list(readers().values())[::-1][:40]
    clean = prosody.measure([Sound(samples, 16000) for samples in sounds])
    for snr_db in (20, 10, 5):
        added, differ, told = prosody.measure([noisy(samples, "pink", snr_db, rng) for samples in sounds]), [], []
        for split in range(400):
            chosen = rng.permutation(40) < 20
            table = pd.concat([added[chosen].assign(group="noisy"), clean[~chosen].assign(group="clean")])
            table = table.assign(speaker=table.index.astype(str)).reset_index(drop=True)
            differ.append(statistics.group_tests(table)[0]["significant"].any())
            if split < 20:
                told.append(classify(table, 19)["p"][0] <= 0.05)
        print(f"{snr_db} dB: tests {np.mean(differ):.1%} of 400, classifier {np.mean(told):.1%} of 20", flush=True)


def turns():
    """Simulated interviews of two readers each, and readers who move away: quieter, duller and with more echo."""
    named, rng = readers(), np.random.default_rng(0)

    def left_out(first, second, below_db):
        second = second / second.std() * first.std() * 10 ** (-below_db / 20)
        samples = np.concatenate([first, np.zeros(8000), second])
        found = prosody.analyse(Sound(samples + first.std() * 0.003 * rng.standard_normal(len(samples)), 16000))
        spoken = [(t.stop_s - t.start_s, t.start_s > len(first) / 16000, t.who != "subject") for t in found.turns]
        length, late, dropped = np.array(spoken).T
        return length @ (late * dropped) / (length @ late + 1e-9), length @ ((1 - late) * dropped) / (
            length @ (1 - late)
        )

    def away(samples):
        room = np.r_[1, np.zeros(80), 0.03 * rng.normal(size=4800) * 10 ** -np.linspace(0, 3, 4800)]
        return signal.lfilter([1], [1, -0.5], signal.fftconvolve(samples, room))

    alone = prosody.measure([Sound(samples, 16000) for samples in named.values()])
    print("Readers alone in whom an interviewer is found:", (alone["interviewer_s"] > 0).sum(), "of", len(alone))
    pairs = [(name, other) for step in (3, 26) for name, other in zip(named, np.roll(list(named), step), strict=True)]
    for below_db in (12, 18):
        for same in (True, False):
            shares = [left_out(named[a], named[b][:96000], below_db) for a, b in pairs if (a[0] == b[0]) == same]
            out, lost = np.mean(shares, 0)
            print(f"{below_db} dB, same sex {same}, {len(shares)}: interviewer left out {out:.0%}, subject {lost:.1%}")
        for title, change in ("quieter", np.asarray), ("further", away):
            shares = [left_out(samples[:112000], change(samples[112000:]), below_db)[0] for samples in named.values()]
            print(f"{below_db} dB {title}: taken for an interviewer in {np.count_nonzero(shares)} of {len(shares)}")


def long_speech(rate_hz, files=20):
    sounds = [open_audio(path, rate_hz).read() for path in sorted((AUDIO / "speech-many").glob("*.flac"))[::4][:files]]
    return np.concatenate([sound.samples for sound in sounds]) * 0.5


def speed():
    import parselmouth
    from parselmouth.praat import call

    def praat(path):
        sound = parselmouth.Sound(str(path))
        pulses = call([sound, sound.to_pitch()], "To PointProcess (cc)")
        call(pulses, "Get jitter (ppq5)", 0, 0, 0.0001, 0.02, 1.3)
        call([sound, pulses], "Get shimmer (apq5)", 0, 0, 0.0001, 0.02, 1.3, 1.6)

    with tempfile.TemporaryDirectory() as folder:
        for rate_hz, files in product((16000, 44100), (1, 20)):
            soundfile.write(path := Path(folder, "speech.wav"), long_speech(rate_hz, files), rate_hz)
            minutes, costs = read_sound(path).duration_s / 60, np.empty((3, 2, 2))
            for repeat, (place, run) in product(range(3), enumerate((prosody.measure, praat))):
                start = np.array([time.perf_counter(), time.process_time()])
                run(path)
                costs[repeat, place] = ([time.perf_counter(), time.process_time()] - start) / minutes
            for clock, (ours, peer) in zip(("wall", "CPU"), costs.min(0).T, strict=True):
                print(
                    f"{rate_hz} Hz {minutes:.1f} min, {clock} s/min: {ours:.3f}, Praat {peer:.3f}, {peer / ours:.1f}×"
                )


def hour():
    with tempfile.TemporaryDirectory() as folder:
        samples = long_speech(44100, 4)
        with soundfile.SoundFile(path := Path(folder, "hour.wav"), "w", 44100, 1) as file:
            while file.frames < 3600 * 44100:
                file.write(samples)
        start, table = time.perf_counter(), prosody.measure(path)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{len(table)} segments in {time.perf_counter() - start:.1f} s and {peak_mb:.0f} MB")


if __name__ == "__main__":
    {run.__name__: run for run in (pitch, voices, noise, splits, emotion, turns, speed, hour)}[sys.argv[1]]()
