import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from numpy.testing import assert_array_equal

from isoresponse.acquisition import InputError, Recording, Sound, Stimuli, Trial, load
from isoresponse.acquisition.journal import (
    CannotStore,
    InUse,
    Journal,
    JournalReader,
    LogEntry,
    is_journal,
    is_writable,
    read_recording,
    write_recording,
)
from isoresponse.acquisition.progress import Cancelled
from isoresponse.acquisition.sources.base import Play, TrialKey
from isoresponse.analysis import Experiment

TONES = Stimuli(
    ("a", "b", "ü"),
    parameters={"hz": np.array([100.0, np.nan, 400.0]), "shape": np.array(["sine", "", "saw"])},
    groups=("x", "x", "y"),
    features={"user": [np.arange(3, dtype=np.float32) + i for i in range(3)]},
)


def start(path, stimuli=TONES, **state):
    journal = Journal(path)
    journal.save(state, journal.rows_for(stimuli))
    return journal


def responses(trial):
    """Each recorded unit's spikes or value, whatever the order of the units."""
    found = {}
    for position, unit in enumerate(trial.units):
        if trial.recorded is None or trial.recorded[position]:
            spikes = trial.spikes
            found[unit] = spikes.times_s[spikes.unit == position].tolist() if spikes else trial.values[position]
    return found


@pytest.fixture
def file(tmp_path):
    return tmp_path / "day 1 #ü?.isor" if os.name != "nt" else tmp_path / "day 1 #ü.isor"


@pytest.fixture
def sounds(tmp_path, rng):
    (folder := tmp_path / "rig" / "sounds").mkdir(parents=True)
    for name in "ab":
        soundfile.write(folder / f"{name}.wav", rng.uniform(-0.5, 0.5, 800), 8000)
    descriptors = {"spectrogram": [rng.normal(size=(frames, 4)).astype(np.float32) for frames in (5, 7)]}
    return Stimuli(("a", "b"), "sound", (folder / "a.wav", folder / "b.wav"), descriptors=descriptors)


@pytest.mark.parametrize("kind", ["spikes", "values"])
def test_trials_come_back_exactly_with_units_absent_late_and_in_any_order(file, rng, kind):
    sent = []
    for number in range(40):
        units = [f"u{i}" for i in rng.permutation(3 + number // 4) if rng.random() < 0.8]
        details = {"onset_s": number * 1.5, "duration_s": 0.1, "random": number % 3 == 0, "observed_s": (-0.2, 0.4)}
        if kind == "spikes":
            sent.append(Trial.of_spikes("a", {unit: rng.random(rng.integers(4)) for unit in units}, **details))
        else:
            sent.append(Trial.of_values("b", {unit: rng.normal() for unit in units}, **details))
    for half in (sent[:20], sent[20:]):
        with Journal(file) as journal:
            for trial in half:
                assert responses(journal.append(trial)) == responses(trial)
    for trial, back in zip(sent, read_recording(file).trials, strict=True):
        assert responses(back) == responses(trial)
        for name in ("stimulus", "onset_s", "duration_s", "random", "observed_s"):
            assert getattr(back, name) == getattr(trial, name)


def test_it_holds_stimuli_settings_exclusions_and_the_log_in_one_file(file):
    with start(file, settings={"window": (0, 0.1)}, excluded_trials={0}, excluded_units={"u1"}) as journal:
        journal.jot("suggested", "why", "b", True)
        journal.append(Trial.of_spikes("a", {"u1": [0.01]}))
        journal.save({}, log=("note", "<b>'); DROP TABLE trials"))
    assert list(file.parent.iterdir()) == [file]
    recording = load(file)
    assert list(file.parent.iterdir()) == [file]
    stimuli = recording.stimuli
    assert (stimuli.ids, stimuli.groups, stimuli.kind) == (TONES.ids, TONES.groups, "parameters")
    for name, column in TONES.parameters.items():
        assert_array_equal(stimuli.parameters[name], column)
    assert_array_equal(stimuli.features["user"], TONES.features["user"])
    assert recording.settings == {"window": (0, 0.1)}
    assert (recording.excluded_trials, recording.excluded_units) == ({0}, {"u1"})
    assert [entry[1:] for entry in recording.log] == [
        (0, "suggested", "why", "b", True),
        (0, "played", "", "a", False),
        (1, "note", "<b>'); DROP TABLE trials", "", False),
    ]


def test_stimuli_and_features_can_be_added_later(file):
    more = Stimuli(("c",), parameters={"db": np.array([60.0])}, features={"user": [np.ones(3, np.float32)]})
    grown = TONES.extended(more).with_features("user", np.eye(4))
    with start(file) as journal:
        journal.save({}, journal.rows_for(grown))
    stimuli = read_recording(file).stimuli
    assert stimuli.ids == ("a", "b", "ü", "c")
    assert_array_equal(stimuli.parameters["db"], [np.nan] * 3 + [60])
    assert_array_equal(stimuli.features["user"], np.eye(4))


def test_sounds_without_files_are_kept_in_it(file, rng):
    sound = Sound(rng.random((50, 2)).astype(np.float32), 8000)
    start(file, Stimuli(("a",), "sound", (sound,))).close()
    back = read_recording(file).stimuli.sound(0)
    assert back.rate_hz == 8000
    assert_array_equal(back.samples, sound.samples)


def test_it_finds_its_stimuli_when_moved_with_them_and_opens_without_them(tmp_path, sounds):
    start(tmp_path / "rig" / "day.isor", sounds).close()
    moved = (tmp_path / "rig").rename(tmp_path / "desk")
    assert read_recording(moved / "day.isor").stimuli.media == (moved / "sounds/a.wav", moved / "sounds/b.wav")
    shutil.rmtree(moved / "sounds")
    recording = read_recording(moved / "day.isor")
    assert recording.stimuli.media == (None, None) and not recording.remarks
    assert_array_equal(recording.stimuli.descriptors["spectrogram"][1], sounds.descriptors["spectrogram"][1])


def test_a_changed_stimulus_file_is_reported_and_not_used_but_a_touched_one_is_fine(file, sounds):
    start(file, sounds).close()
    os.utime(sounds.media[0], (1, 1))
    soundfile.write(sounds.media[1], np.zeros(800), 8000)
    os.utime(sounds.media[1], (2, 2))
    recording = read_recording(file)
    assert recording.stimuli.media == (sounds.media[0], None)
    assert "have changed since they were played: b." in recording.remarks[0]


def test_a_second_writer_is_refused_here_and_in_another_process_and_readers_are_not(file):
    code = "import sys; from isoresponse.acquisition.journal import Journal; Journal(sys.argv[1])"
    with start(file) as journal, JournalReader(file) as reader:
        with pytest.raises(InUse, match="another isoresponse"):
            Journal(file)
        assert is_journal(file)
        assert b"InUse" in subprocess.run([sys.executable, "-c", code, file], capture_output=True).stderr
        journal.append(Trial.of_spikes("a", {"u1": [0.5]}))
        assert len(reader.trials()) == len(load(file).trials) == 1
    Journal(file).close()


def test_a_newer_format_and_other_files_are_refused_and_left_untouched(file, tmp_path):
    start(file).close()
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 99")
    with closing(sqlite3.connect(other := tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE mine (x)")
    (text := tmp_path / "notes.txt").write_text("three years of notes")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path, message in ((file, "version 99.*newer isoresponse"), (other, "not an exper"), (text, "not an exper")):
        for opener in (Journal, read_recording):
            with pytest.raises(InputError, match=message):
                opener(path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_full_disk_stores_nothing_of_that_trial_and_the_same_write_works_later(file, rng):
    big = Trial.of_spikes("a", {"u1": [0.1], "late": rng.random(5000)})
    with start(file) as journal:
        journal.append(Trial.of_spikes("a", {"u1": [0.1]}), TrialKey("", 1))
        journal.jot("suggested", "why", "a")
        journal._database.execute("PRAGMA max_page_count = 1")  # SQLite then fails as on a full disk
        with pytest.raises(CannotStore, match="disk is full"):
            journal.append(big, TrialKey("", 2))
        assert read_recording(file).units == journal.units == ("u1",)
        assert journal.find(TrialKey("", 2)) is None
        journal._database.execute("PRAGMA max_page_count = 100000")
        journal.append(big, TrialKey("", 2))
    recording = read_recording(file)
    assert responses(recording.trials[1]) == responses(big)
    assert [entry.kind for entry in recording.log] == ["played", "suggested", "played"]


def test_the_last_trials_of_a_file_moved_after_a_crash_are_not_written_over(file):
    Path(f"{file}-wal").write_bytes(b"trials")
    with pytest.raises(InputError, match="Move it along"):
        Journal(file)
    assert Path(f"{file}-wal").read_bytes() == b"trials"


def test_plays_stay_open_until_they_have_a_trial_or_a_reason(file):
    keys = [TrialKey("r", number) for number in (5, 6, 7)]
    with start(file) as journal:
        for key in keys:
            journal.announce(Play(key, "a", 0.0), False)
        journal.append(Trial.of_spikes("a", {}), keys[0], announced=True)
        journal.lose(keys[1], "a", "No trigger.")
    with Journal(file) as journal:
        assert journal.unclosed() == {keys[2]: "a"}
        assert (journal.lost_count(), journal.highest_id("r"), journal.highest_id("other")) == (1, 7, 0)


def test_a_damaged_file_gives_a_message_or_a_recording_and_never_another_error(file, tmp_path, rng):
    with start(file, TONES, settings={"window": (0, 0.1)}) as journal:
        for _ in range(6):
            journal.append(Trial.of_spikes("a", {"u1": rng.random(3), "u2": []}, observed_s=(0, 1)))
    whole, refused = np.fromfile(file, np.uint8), 0
    for attempt in range(150):
        damaged = whole[: rng.integers(100, len(whole))].copy() if attempt % 10 == 0 else whole.copy()
        damaged[rng.choice(np.flatnonzero(damaged), 3)] = rng.integers(256, size=3)
        damaged.tofile(copy := tmp_path / f"{attempt}.isor")
        try:
            read_recording(copy)
        except InputError:
            refused += 1
    assert refused > 30


def test_descriptors_added_after_a_resume_are_stored(file, sounds):
    start(file, sounds).close()
    with Journal(file) as journal:
        stimuli = replace(journal.stimuli(), descriptors={**sounds.descriptors, "newer": [np.ones(2), np.zeros(2)]})
        journal.save({}, journal.rows_for(stimuli))
    assert_array_equal(read_recording(file).stimuli.descriptors["newer"], [[1, 1], [0, 0]])


def test_a_version_1_file_opens_and_takes_more_trials(file):
    """The file is kept as it was written, from made-up trials. Every later release must pass this."""
    shutil.copy(Path(__file__).with_name("version-1.isor"), file)
    with Journal(file) as journal:
        assert journal.unclosed() == {TrialKey("r", 4): "s2"}
        assert responses(journal.find(TrialKey("r", 2))[0]) == {"u2": [0.05], "late": [0.02, 0.25]}
        journal.append(Trial.of_spikes("s2", {"u1": [0.07]}), TrialKey("r", 4))
    recording = load(file)
    assert (recording.name, recording.units) == ("version-1", ("u1", "u2", "late"))
    assert [trial.stimulus for trial in recording.trials] == ["s0", "s1", "s0", "s2"]
    assert responses(recording.trials[0]) == {"u1": [-0.05, 0.012, 0.031], "u2": []}
    assert recording.trials[0].observed_s == (-0.1, 0.3)
    assert (recording.excluded_trials, recording.excluded_units) == ({2}, {"u2"})
    assert recording.stimuli.parameters["shape"].tolist() == ["sine", "saw", "sine"]
    assert_array_equal(recording.stimuli.features["mine"], np.eye(3))
    assert [entry.text for entry in recording.log if entry.kind == "note"] == ["Made up for the tests"]
    experiment = Experiment.of(recording)
    assert experiment.settings.window == (0, 0.1) and experiment.predicted_distances("u1").shape == (3, 3)


def test_a_version_1_file_that_was_copied_during_its_run_says_so(file):
    shutil.copy(Path(__file__).with_name("version-1.isor"), file)
    assert not any("may lack" in remark for remark in load(file).remarks)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE log SET text = 'Started.' WHERE text = 'Stopped.'")
    assert any("may lack the last trials" in remark for remark in load(file).remarks)


def test_a_whole_recording_is_written_with_its_log_or_not_at_all(file):
    def cancel(share, text):
        if share:
            raise Cancelled

    trials = [Trial.of_spikes("a", {"u2": [0.1]}), Trial.of_spikes("b", {"u2": [], "u1": [0.2]})]
    log = (LogEntry(5.0, 1, "note", "Good cell"),)
    recording = Recording(TONES, ("u1", "u2", "mute"), trials, "day", {"area": {"u1": "A1"}}, {"seed": 3}, log=log)
    with pytest.raises(Cancelled):
        write_recording(recording, file, cancel)
    with pytest.raises(InputError, match="share the spikes"):
        write_recording(replace(recording, trials=trials[:1] * 2), file)
    assert not list(file.parent.iterdir())
    write_recording(recording, file)
    with pytest.raises(InputError, match="exists already"):
        write_recording(recording, file)
    assert list(file.parent.iterdir()) == [file]
    back = read_recording(file)
    for name in ("units", "name", "unit_labels", "settings", "log"):
        assert getattr(back, name) == getattr(recording, name)
    assert list(map(responses, back.trials)) == list(map(responses, trials))


def test_a_share_that_only_claims_to_be_writable_is_read_without_writing(file, monkeypatch):
    def denied(*_, **__):
        raise PermissionError(13, "Access is denied")

    with Journal(file) as journal:
        journal.append(Trial.of_values("a", {"u": 1.0}))
    assert is_writable(file)
    monkeypatch.setattr(Path, "touch", denied)
    with JournalReader(file) as reader:
        assert len(reader.trials()) == 1 and list(file.parent.iterdir()) == [file]
    assert not is_writable(file)
