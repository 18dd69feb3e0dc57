"""Accuracy and speed of the prosody tool: python tests/benchmarks/prosody.py pitch|voices|emotion|turns|speed|hour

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
from voices import KINDS, voice

from isoresponse.acquisition.sounds import Sound, read_sound
from isoresponse.plugins import prosody
from isoresponse.plugins.audio import open_audio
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


def turns():
    """Interviews made of two readers each: three quarters subject, and an interviewer who is quieter."""
    paths, rng = sorted((AUDIO / "speech-many").glob("*.flac"))[1::2], np.random.default_rng(0)
    alone = [prosody.analyse(path) for path in paths]
    print(
        "Readers alone in whom an interviewer is found:",
        sum(any(t.who != "subject" for t in result.turns) for result in alone),
    )
    for below_db in (6, 12, 18):
        shares = []
        for pair in zip(alone[::2], alone[:0:-2], strict=True):
            subject, other = (result.tracks.audio.read().samples for result in pair)
            other = other[round(pair[1].turns[0].start_s * 16000) :][: len(subject) // 3]
            other = other / other.std() * subject.std() * 10 ** (-below_db / 20)
            samples = np.concatenate([other, np.zeros(8000), subject])
            found = prosody.analyse(Sound(samples + subject.std() * 0.003 * rng.standard_normal(len(samples)), 16000))
            spoken = np.array(
                [(t.stop_s - t.start_s, t.start_s < len(other) / 16000, t.who != "subject") for t in found.turns]
            )
            length, asked, dropped = spoken.T
            shares.append(
                [length @ (asked * dropped), length @ asked, length @ ((1 - asked) * dropped), length @ (1 - asked)]
            )
        out, asked, lost, answered = np.sum(shares, 0)
        print(f"{below_db} dB: interviewer left out {out / asked:.1%}, subject lost {lost / answered:.1%}")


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
    {run.__name__: run for run in (pitch, voices, emotion, turns, speed, hour)}[sys.argv[1]]()
