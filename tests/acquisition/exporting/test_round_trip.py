from dataclasses import replace

import numpy as np
import pytest

from isoresponse.acquisition import InputError, Recording, Sound, Stimuli, Subject, Trial, export, load
from isoresponse.acquisition.exporting import export_nwb
from isoresponse.acquisition.journal import Journal, LogEntry, write_recording
from isoresponse.analysis import Experiment, assess

UNITS = ("u10", "007", "=A1", 'NA, "é"', "silent")


@pytest.fixture(params=["tables", "out.nwb"])
def out(request, tmp_path):
    if request.param.endswith("nwb"):
        pytest.importorskip("pynwb")
    return tmp_path / "día 1" / request.param


def live(rng, spiking=True):
    """As an experiment file holds it: each trial has its own clock and units, and units appear late."""
    sounds = tuple(Sound(rng.normal(0, 0.1, 200).astype(np.float32), 8000) for _ in range(3))
    parameters = {"level/dB": np.array([1 / 3, np.nan, 3]), "id": np.array(["1", "2", "1"])}
    stimuli = Stimuli(("a/b", "A/B", "-con"), "sound", sounds, parameters, ("x", "", "y"))
    stimuli = stimuli.with_features("mine", [rng.random((frames, 2)) for frames in (3, 4, 5)])
    trials = []
    for number in range(12):
        name, units = stimuli.ids[number % 3], UNITS[number % 2 : 2 + number // 3]
        details = {"random": number == 4, "duration_s": 0.025 if number else None}
        details["conditions"] = {
            "block": number // 6,
            "laser, é": ("On", "on", "=1", None)[number % 4],
            "dose": number / 8,
        }
        if spiking:
            trains = {unit: rng.uniform(-0.2, 0.5, 0 if unit == "silent" else 6) for unit in units}
            trials.append(Trial.of_spikes(name, trains, observed_s=(-0.2, 0.5), **details))
        else:
            trials.append(Trial.of_values(name, {unit: rng.normal() for unit in units}, **details))
    log = (LogEntry(1.7e9, 3, "note", "Moved the electrode", "", random=False),)
    labels, settings = {"area": {"007": "A1"}}, {"window": (0.0, 0.1), "seed": 3}
    return Recording(
        stimuli, UNITS, trials, "run", labels, settings, frozenset({2}), frozenset({"007"}), ("Hm.",), log=log
    )


def responses(trial):
    recorded = [u for n, u in enumerate(trial.units) if trial.recorded is None or trial.recorded[n]]
    if trial.spikes is None:
        return {unit: [trial.values[trial.units.index(unit)]] for unit in recorded}
    spikes = trial.between(*trial.observed_s)
    return {unit: spikes.times_s[spikes.unit == trial.units.index(unit)] for unit in recorded}


def assert_same(found, expected, tolerance_s):
    for name in ("units", "name", "unit_labels", "settings", "excluded_trials", "excluded_units", "remarks", "log"):
        assert getattr(found, name) == getattr(expected, name), name
    for name in ("ids", "kind", "groups", "parameters", "features"):
        np.testing.assert_equal(getattr(found.stimuli, name), getattr(expected.stimuli, name))
    for ours, theirs in zip(found.trials, expected.trials, strict=True):
        for name in ("stimulus", "observed_s", "duration_s", "random", "conditions"):
            assert getattr(ours, name) == getattr(theirs, name), name
        assert theirs.onset_s in (ours.onset_s, ours.original_onset_s)
        original, other = responses(ours), responses(theirs)
        assert original.keys() == other.keys()
        for unit in original:
            np.testing.assert_allclose(original[unit], other[unit], rtol=0, atol=tolerance_s)


@pytest.mark.parametrize("spiking", [True, False])
def test_a_live_run_loads_back_equal(rng, out, spiking):
    recording = live(rng, spiking)
    export(recording, out)
    found = load(out)
    assert_same(found, recording, 0)
    for position in range(3):
        np.testing.assert_array_equal(found.stimuli.sound(position).samples, recording.stimuli.sound(position).samples)


def test_trials_that_were_moved_apart_keep_the_last_response_out_of_their_baseline(rng, out, tmp_path):
    def trial(at):  # 10 spikes/s throughout, and responses 0.2 s apart
        evoked_s = np.add.outer([-0.2, 0, 0.2], np.linspace(0.01, 0.09, 9)).ravel()
        spikes = {"u": at + np.r_[evoked_s, rng.uniform(-0.2, 0.3, 5)]}
        return Trial.of_spikes("a", spikes, onset_s=at, observed_s=(-0.2, 0.3))

    trials = [trial(1 + 0.2 * number) for number in range(200)]
    export(Recording(Stimuli(("a",)), ("u",), trials, settings={"window": (0.0, 0.1)}), out)
    cut = [trial.cropped(-0.2, 0.3) for trial in load(out).trials]
    write_recording(replace(load(out), trials=cut), copy := tmp_path / "copy.isor")
    for path in (out, copy):
        assert assess(Experiment.of(load(path)))[0].spontaneous_hz == pytest.approx(10, abs=3)


def test_an_experiment_file_loads_back_equal_with_spikes_beyond_the_observed_span(tmp_path, out):
    with Journal(path := tmp_path / "run.iso") as journal:
        journal.save({"settings": {"window": (0, 0.1)}}, journal.rows_for(Stimuli(("a", "b"))))
        journal.append(Trial.of_spikes("a", {"u2": [-3.0, 0.01]}, observed_s=(0.0, 0.1)))
        journal.append(Trial.of_spikes("b", {"u2": [], "u1": [0.0, 0.1, 5.0]}, observed_s=(0.0, 0.1)))
    export(load(path), out)
    assert_same(load(out), load(path), 1e-12)
    assert len(load(out).trials[0].spikes.times_s) == 5


def test_a_continuous_recording_loads_back_bit_for_bit(known, tmp_path, out):
    (known.write_tables(tmp_path) / "missing.csv").write_text("unit,trial\n2,5\n")
    recording = load(tmp_path)
    export(recording, out)
    assert_same(load(out), recording, 0)


def test_stored_features_stand_in_for_stimulus_files_that_are_absent(rng, out):
    recording = live(rng)
    descriptors = {"thumbnail": [rng.integers(255, size=(4, 4, 3), dtype=np.uint8) for _ in range(3)]}
    export(replace(recording, stimuli=replace(recording.stimuli, media=(None,) * 3, descriptors=descriptors)), out)
    stimuli = load(out).stimuli
    assert (stimuli.kind, stimuli.media, stimuli.descriptors["thumbnail"][0].dtype) == ("sound", (None,) * 3, np.uint8)
    np.testing.assert_equal(stimuli.descriptors, descriptors)


def test_spikes_on_the_edges_of_bins_stay_there_when_trials_are_moved_apart(out, rng):
    """Or an export would give other latencies."""
    times_ms = np.sort(rng.integers(-200, 300, (200, 5)))
    trials = [Trial.of_spikes("a", {"u": row / 1000}, observed_s=(-0.2, 0.3)) for row in times_ms]
    export(Recording(Stimuli(("a",)), ("u",), trials), out)
    found = load(out).trials
    assert found[-1].onset_s > 200
    assert np.array_equal([trial.between(-0.2, 0.3).times_s for trial in found], times_ms / 1000)


@pytest.mark.parametrize("name", ["Excluded", "file", "group"])
def test_a_parameter_that_a_table_would_misread_goes_only_into_nwb(name, tmp_path):
    stimuli = Stimuli(("a", "b"), parameters={name: np.array([0.0, 2.5])})
    recording = Recording(stimuli, ("u",), [Trial.of_spikes(played, {"u": [0.1]}) for played in stimuli.ids])
    with pytest.raises(InputError, match=f"reserves the column names {name}"):
        export(recording, tmp_path / "tables")
    export(recording, tmp_path / "a.nwb")
    assert load(tmp_path / "a.nwb").stimuli.parameters[name].tolist() == [0, 2.5]


def test_nothing_is_overwritten_and_a_failure_leaves_nothing(rng, out):
    def interrupt(share, text):
        if share >= 0.2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(live(rng), out, progress=interrupt)
    assert not list(out.parent.iterdir())
    export(live(rng), out)
    with pytest.raises(InputError, match="already exists"):
        export(live(rng), out)


def test_replacing_an_nwb_file_leaves_the_old_stimulus_files_alone(rng, tmp_path):
    pytest.importorskip("pynwb")
    for _ in range(2):
        export_nwb(recording := live(rng), tmp_path / "a.nwb", overwrite=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.nwb", "a_stimuli", "a_stimuli_2"]
    np.testing.assert_array_equal(load(tmp_path / "a.nwb").stimuli.sound(0).samples, recording.stimuli.sound(0).samples)


def test_tables_run_no_formulas(rng, tmp_path):
    export(live(rng), tmp_path / "out")
    cells = [
        cell
        for path in tmp_path.glob("out/*.csv")
        for line in path.read_text("utf-8").split()
        for cell in line.split(",")
    ]
    assert "'=A1" in cells and "=A1" not in cells


def test_the_nwb_file_is_valid_and_means_the_same_to_other_readers(rng, tmp_path):
    pynwb = pytest.importorskip("pynwb")
    recording = live(rng)
    export(recording, path := tmp_path / "out.nwb")
    assert not pynwb.validate(path=path)
    with pynwb.NWBHDF5IO(path) as reader:
        file = reader.read()
        onset_s, trains = file.trials["start_time"][7], file.units["spike_times"]
        found = trains[1][np.abs(trains[1] - onset_s) < 0.5] - onset_s
    np.testing.assert_allclose(found, responses(recording.trials[7])["007"])
    plain = load(path, onset="trials")
    assert [responses(trial).keys() for trial in plain.trials] == [responses(t).keys() for t in recording.trials]


@pytest.mark.parametrize("spiking", [True, False])
def test_an_nwb_file_with_a_subject_passes_the_archives_inspector(rng, tmp_path, spiking):
    from nwbinspector import inspect_nwbfile, load_config

    export(live(rng, spiking), path := tmp_path / "a.nwb", subject=Subject("m1", "Mus musculus", "F", "P90D"))
    found = {message.check_function_name for message in inspect_nwbfile(path, config=load_config("dandi"))}
    assert found == {"check_experimenter_exists", "check_institution"}  # suggestions that only the lab can follow
    with pytest.raises(InputError, match="age is '90 days'"):
        Subject("m1", "Mus musculus", "F", "90 days")
    with pytest.raises(InputError, match="Only an NWB file"):
        export(live(rng), tmp_path / "tables", subject=Subject("m1", "Mus musculus", "F", "P90D"))
