import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from isoresponse.acquisition.errors import InputError
from isoresponse.acquisition.sounds import Sound
from isoresponse.plugins import localisation as loc
from isoresponse.plugins.audio import write_sound
from isoresponse.plugins.localisation import locating
from isoresponse.plugins.localisation.models.frames import sliding_mean
from isoresponse.plugins.localisation.speech import read_speech, split_speech


def test_modulation_spectra_are_two_plain_transforms(rng):
    samples, options = rng.normal(size=20000), {"window": "hamming", "boundary": None, "padded": False}
    bands = signal.stft(samples, nperseg=512, noverlap=480, **options)[2][1:]
    modulations = signal.stft(np.log(np.abs(bands) ** 2), nperseg=50, noverlap=25, **options)[2][:, 2:11]
    found = loc.modulation_spectra(samples)
    assert found.shape == (23, 256, 9)
    np.testing.assert_allclose(np.exp(found / 2), 0.54 * 50 * np.abs(modulations).transpose(2, 0, 1), atol=0.02)


def test_sliding_means_are_means(rng):
    for length, count, stride in rng.integers((30, 1, 1), (400, 30, 7), (10, 3)):
        rows = rng.normal(size=(length, 2, 3))
        expected = [rows[first : first + count].mean(0) for first in range(0, length - count + 1, stride)]
        np.testing.assert_allclose(sliding_mean(rows, count, stride), expected, atol=1e-12)


def test_training_and_test_never_share_a_speaker(speech):
    table = speech / "speakers.csv"
    with pytest.raises(InputError, match="not known"):
        split_speech(speech)
    table.write_text("File;Speaker\n" + "".join(f"v{n}.wav;{who}\n" for n, who in enumerate("aabcdA")))
    train, test = split_speech(speech, speech)
    assert (len(train.speakers), len(test.speakers), len(train.speakers | test.speakers)) == (3, 1, 4)
    with pytest.raises(InputError, match="both training and test: a"):
        split_speech(speech / "train", speech / "test")
    table.unlink()
    shutil.copy(speech / "train" / "v1.wav", speech / "test" / "renamed.wav")
    with pytest.raises(InputError, match="renamed"):
        split_speech(speech / "train", speech / "test")


def test_directions_get_different_speech_and_all_of_it(rng):
    speech = read_speech([Sound(rng.normal(size=16000 * 12), 16000) for _ in range(4)])
    streams = speech.dealt(4, 3)
    assert np.array_equal(np.sort(np.concatenate(streams)), np.sort(np.concatenate(speech.pieces)))
    with pytest.raises(InputError, match="at least 60 s"):
        speech.dealt(4, 60)


def test_evaluate_prints_each_methods_accuracy(cli, speech):
    folders = "--train", speech / "train", "--test", speech / "test"
    status, output, _ = cli("localize", "evaluate", *folders, "--directions", 4, "--json")
    accuracy = json.loads(output)
    assert (status, list(accuracy)) == (0, list(loc.METHODS))
    assert accuracy["winner-take-all"] > 0.5
    assert min(accuracy["best"], accuracy["better-left"], accuracy["better-right"]) > 0.95


def test_mirror_directions_with_no_spectral_cue_are_at_chance(voices, sofa):
    result = loc.evaluate(voices[:4], voices[4:], sofa(), directions=4, snr_db=10, methods=["best"])
    shares = result.confusions["best"]
    assert min(shares[1, 1], shares[3, 3], shares[0, [0, 2]].sum()) > 0.95
    assert (shares[0, 0] + shares[2, 2]) / 2 < 0.8


def test_the_experiments_write_their_tables(cli, speech, tmp_path, monkeypatch):
    monkeypatch.setattr("isoresponse.plugins.localisation.command.save_chart", lambda *_: None)
    common = "--train", speech / "train", "--test", speech / "test", "--out", tmp_path
    assert cli("localize", "angles", *common, "--step", 90, "--target", 0)[0] == 0
    angles = pd.read_csv(tmp_path / "angles.csv").set_index(["reference_deg", "ear"])["accuracy"]
    assert (len(angles), angles[-90, "right"] > 0.8) == (4, True)
    options = "--snr", "inf", "--snr", -10, "--averaging", 1, "--directions", 2, "--method", "better-left"
    assert cli("localize", "sweep", *common, *options)[0] == 0
    accuracy = pd.read_csv(tmp_path / "accuracy.csv").set_index("snr_db")["accuracy"]
    assert accuracy[np.inf] > accuracy[-10] + 0.1


def test_a_moving_source_is_followed_at_another_sample_rate(model, voices, monkeypatch):
    voice = voices[5].read().resampled(44100)
    parts = [loc.render(voice, -90).samples, np.zeros((88200, 2)), loc.render(voice, 0).samples]
    recording = Sound(np.concatenate(parts), 44100)
    found = loc.locate(model, recording)
    assert np.mean(abs(found.azimuth_deg[found.times_s < 3.7] + 90) < 5) > 0.9
    assert np.isnan(found.azimuth_deg[abs(found.times_s - 5) < 0.5]).all()
    assert np.mean(abs(found.azimuth_deg[found.times_s > 6.3]) < 5) > 0.8
    monkeypatch.setattr(locating, "_WINDOWS_AT_ONCE", 70)
    loud = (found.confidence > 0.9) & (abs(found.times_s - 5) > 1.3)
    np.testing.assert_allclose(loc.locate(model, recording).azimuth_deg[loud], found.azimuth_deg[loud], atol=1)
    assert "-90° (" in found.summary and " 0° (" in found.summary


def test_a_talker_is_found_between_the_trained_directions(model, voices):
    for azimuth in (-163.5, -47.3, 22.4, 140):
        found = loc.locate(model, loc.render(voices[4], azimuth, snr_db=30))
        assert np.mean((abs(found.azimuth_deg - azimuth) < 3) & (found.confidence > 0.7)) > 0.8


def test_rooms_and_other_heads_are_not_answered_wrongly_with_confidence(model, voices):
    made = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "rooms.py"))
    head, voice, wrong = loc.read_head().resampled(16000).trimmed(), voices[5].read(0, 2), []
    for azimuth in range(-170, 180, 35):
        room = made["shoebox"](head, azimuth, (6, 4, 3), 0.5, 1.8)
        echoing = Sound(signal.fftconvolve(voice.samples[:, None], room.T)[:32000], 16000)
        for recording in (echoing, loc.render(voice, azimuth, made["sphere"]())):
            found = loc.locate(model, recording)
            wrong += list(found.confidence[abs((found.azimuth_deg - azimuth + 180) % 360 - 180) > 15])
    assert len(wrong) > 50 and np.mean(np.array(wrong) > 0.9) < 0.02


def test_one_ear_needs_its_name_and_a_head(model, voices):
    right = Sound(loc.render(voices[4], 90).samples[:, 1], 16000)
    assert np.mean(abs(loc.locate(model, right, ear="right").azimuth_deg - 90) < 15) > 0.9
    plain = loc.locate(model, voices[4], ear="right")
    assert (np.isnan(plain.azimuth_deg).all(), "does not sound recorded through" in plain.remarks[0]) == (True, True)
    for sound, options, cause in (
        (right, {}, "which ear"),
        (right, {"ear": "right", "method": "best"}, "Unknown method"),
        (right.resampled(8000), {"ear": "left"}, "16 kHz"),
        (Sound(right.samples[:4000], 16000), {"ear": "left"}, "at least"),
        (Sound(np.zeros((16000, 2)), 16000), {}, "silent"),
        (Sound(right.samples[:, None] * [0, 1], 16000), {}, "no sound at one ear"),
    ):
        with pytest.raises(InputError, match=cause):
            loc.locate(model, sound, **options)


def test_a_saved_model_answers_as_before(cli, model, voices, tmp_path):
    model.save(tmp_path / "model.npz")
    write_sound(tmp_path / "ears.wav", recording := loc.render(voices[4], 90, snr_db=15))
    for method in ("best", "winner-take-all"):
        files = tmp_path / "model.npz", tmp_path / "ears.wav", "--out", tmp_path / "found.csv"
        assert cli("localize", "apply", *files, "--method", method)[0] == 0
        expected = loc.locate(model, recording, method=method).table()
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "found.csv"), expected, atol=1e-3)


def test_damaged_and_pickled_models_are_refused(model, tmp_path):
    model.save(path := tmp_path / "model.npz")
    with np.load(path) as file:
        whole = dict(file)
    for name, value, cause in (
        ("head", np.array([{}]), "cannot be read"),
        ("localiser_version", 3, "later release"),
        ("forms", whole["forms"][1:], "damaged"),
        ("azimuths_deg", 3.0, "damaged"),
        ("trust_best", [np.nan] * 3, "damaged"),
    ):
        np.savez(path, **(whole | {name: value}))
        with pytest.raises(InputError, match=cause):
            loc.Localiser.load(path)


def test_a_damaged_model_is_refused_or_can_be_applied(model, voices, tmp_path, fuzz_archive):
    model.save(path := tmp_path / "model.npz")
    ears = loc.render(voices[4].read(0, 1), 90)
    assert 0.3 < fuzz_archive(path, lambda path: loc.locate(loc.Localiser.load(path), ears).table()) < 1


def test_directions_are_never_written_over_the_recording(cli, model, voices, tmp_path):
    model.save(tmp_path / "model.npz")
    write_sound(take := tmp_path / "take.wav", loc.render(voices[4], 90))
    status, _, error = cli("localize", "apply", tmp_path / "model.npz", take, "--out", take)
    assert (status, "not a table" in error, take.read_bytes()[:4]) == (2, True, b"RIFF")


def test_real_speech_through_a_second_head(data):
    files = sorted((data / "audio" / "speech-many").glob("*.flac"))
    head = data / "audio" / "hrir-ku100" / "horizontal.sofa"
    assert (
        loc.evaluate(files[::8], files[1::28], head, directions=6, snr_db=20, methods=["best"]).accuracy["best"] > 0.95
    )
