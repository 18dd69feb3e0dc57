"""The table format, and the checks that every format's trials pass through."""

from dataclasses import fields
from inspect import signature

import numpy as np
import pandas as pd
import pytest

from isoresponse.acquisition import Choices, InputError, NeedsChoices, inspect, load


@pytest.fixture
def folder(known, tmp_path):
    return known.write_tables(tmp_path / "día 1 (é)")


def append(path, text):
    path.write_text(path.read_text() + text)


def test_trials_share_spikes_and_units_in_natural_order(known, folder):
    recording = load(folder)
    known.check(recording)
    assert (recording.name, recording.units, len(recording.stimuli)) == ("día 1 (é)", ("1", "2", "10"), 6)
    assert all(t.spikes is recording.trials[0].spikes and t.units is recording.units for t in recording.trials)
    assert not recording.remarks


@pytest.mark.parametrize("by", ["shuffled", "stimulus"])
def test_the_order_of_rows_does_not_matter(known, folder, by):
    for name in ("spikes", "trials"):
        table = pd.read_csv(folder / f"{name}.csv")
        table = table.sample(frac=1, random_state=0) if by == "shuffled" else table.sort_values(list(table.columns))
        table.to_csv(folder / f"{name}.csv", index=False)
    recording = load(folder)
    known.check(recording)
    assert [trial.onset_s for trial in recording.trials] == list(known.onsets_s)


def test_a_silent_last_trial_is_usable_but_the_far_future_is_not_observed(known, folder):
    append(folder / "trials.csv", "6,32.5\n")
    last = load(folder).trials[-1]
    assert last.stimulus == "6" and not len(last.between(0, 1).times_s)
    assert last.observed_s[0] == -32.5 and 1 <= last.observed_s[1] < 3


def test_labels_empty_units_and_missing_trials(known, folder):
    (folder / "units.csv").write_text("unit,area,shank\n2,A1,01\n3,V1,\n")
    (folder / "missing.csv").write_text("unit,trial\n2,1\n10,30\n")
    recording = load(folder)
    assert recording.units == ("1", "2", "3", "10")
    assert recording.unit_labels == {"area": {"2": "A1", "3": "V1"}, "shank": {"2": "01"}}
    assert [list(recording.trials[n].recorded) for n in (0, 29)] == [[1, 0, 1, 1], [1, 1, 1, 0]]
    assert recording.trials[1].recorded is None


def test_missing_rows_keep_their_meaning_when_onsets_are_nan_or_minus_one(known, folder):
    known.onsets_s[[0, 4]] = np.nan, -1
    known.write_tables(folder)
    (folder / "missing.csv").write_text("unit,trial\n2,6\n")
    recording = load(folder)
    known.check(recording, trials=28)
    assert [trial.onset_s for trial in recording.trials if trial.recorded is not None] == [6]
    assert recording.remarks == ("Trials whose onset is empty, NaN or -1 were left out: 1, 5.",)


def test_other_tables_of_trials_and_stimuli_keep_the_folders_files_and_missing_units(known, folder, tmp_path):
    (folder / "missing.csv").write_text("unit,trial\n2,26\n")
    (folder / "stimuli").mkdir()
    (folder / "stimuli" / "a.wav").touch()
    (tmp_path / "list.csv").write_text("stimulus,file\n" + "".join(f"{n},a.wav\n" for n in range(1, 6)))
    pd.read_csv(folder / "trials.csv")[20:].to_csv(tmp_path / "late.csv")
    recording = load(folder, trials=tmp_path / "late.csv", stimuli=tmp_path / "list.csv")
    known.check(recording, trials=10)
    assert [trial.onset_s for trial in recording.trials if trial.recorded is not None] == [26]
    assert recording.stimuli.media[0] == folder / "stimuli" / "a.wav"


def test_unknown_and_stray_spike_times_are_left_out_but_negative_ones_stay(known, folder):
    append(folder / "spikes.csv", "2,-1\n2,\n2,4e9\n")
    recording = load(folder)
    assert "NaN or -1 were left out: 2" in recording.remarks[0] and "far outside" in recording.remarks[1]
    assert recording.trials[-1].observed_s[1] < 4
    append(folder / "spikes.csv", "2,-0.5\n")
    assert load(folder).trials[0].between(-1.6, -1.4).times_s.tolist() == [-1.5]


def test_a_spike_on_a_bin_edge_falls_in_the_later_bin(folder):
    (folder / "trials.csv").write_text("stimulus,onset_s\n" + "".join(f"1,{n + 0.1:.1f}\n" for n in range(200)))
    (folder / "spikes.csv").write_text("unit,time_s\n" + "".join(f"a,{n + 0.3:.1f}\n" for n in range(200)))
    for trial in load(folder).trials:
        assert (len(trial.between(0.1, 0.2).unit), len(trial.between(0.2, 0.3).unit)) == (0, 1)


@pytest.mark.parametrize(
    ("spikes", "onsets", "message", "fix"),
    [
        (1, 1e3, "overlap no spikes.*onsets look like milliseconds", {"time_unit": "ms"}),
        (1, 3e4, "onsets look like sample numbers", {"time_unit": "samples", "sample_rate": 3e4}),
        (1e3, 1, "spike times look like milliseconds", {"spike_unit": "ms"}),
        (1e3, 1e3, "1000 s apart", {"spike_unit": "ms", "time_unit": "ms"}),
    ],
)
def test_times_that_are_not_seconds_are_named_and_can_be_converted(known, folder, spikes, onsets, message, fix):
    known.write_tables(folder, spikes, onsets)
    with pytest.raises(NeedsChoices, match=message):
        load(folder)
    known.check(load(folder, **fix))


@pytest.mark.parametrize(("shift", "message"), [(5000, "overlap no spikes"), (15, "of 30 trials lie outside")])
def test_clocks_with_different_starts_are_named_and_can_be_aligned(known, folder, shift, message):
    known.onsets_s += shift
    known.write_tables(folder)
    with pytest.raises(NeedsChoices, match=f"{message}.*different starts"):
        load(folder)
    known.check(load(folder, offset=-shift))


def test_a_clock_that_resets_in_the_table_is_named(known, folder):
    known.onsets_s[15:] -= 14.8
    known.write_tables(folder)
    with pytest.raises(InputError, match=r"clock resets at trial 16, from 15 to 1\.2"):
        load(folder)


@pytest.mark.parametrize(
    ("name", "rows", "message"),
    [
        ("trials", "seven,31.5\n", "Unknown stimulus 'seven' in .*trials.csv"),
        ("trials", "6,3\n", "Trials 3 and 31 both start at 3 s"),
        ("trials", ",31\n", "line 32: stimulus has no value"),
        ("spikes", ",3\n", "unit has no value"),
    ],
)
def test_bad_rows_are_named(folder, name, rows, message):
    append(folder / f"{name}.csv", rows)
    with pytest.raises(InputError, match=message):
        load(folder)


def test_missing_files_and_wrong_keywords_are_named(folder):
    with pytest.raises(InputError, match="nowhere does not exist"):
        load(folder / "nowhere")
    with pytest.raises(InputError, match="Unknown import choice 'onsets'"):
        Choices.of({"onsets": "a"})
    with pytest.raises(InputError, match="-3 cannot be used as sample_rate"):
        load(folder, sample_rate=-3)
    (folder / "trials.csv").unlink()
    with pytest.raises(InputError, match=r"has no trials\.csv"):
        load(folder)
    (folder / "spikes.csv").unlink()
    with pytest.raises(InputError, match=r"no spikes\.csv and no responses\.csv"):
        load(folder)


def test_pickles_are_never_opened(tmp_path):
    (tmp_path / "block.pkl").write_bytes(b"cos\ngetcwd\n(tR.")
    with pytest.raises(InputError, match="not a recording that can be opened"):
        load(tmp_path / "block.pkl")


def test_values_become_trials_with_unrecorded_units_marked(tmp_path):
    (tmp_path / "stimuli.csv").write_text("stimulus,x\na,1\nb,2\nc,3\n")
    path = tmp_path / "responses.csv"
    path.write_text("unit,stimulus,trial,value\nu10,b,10,-4.5\nu2,a,2,1\nu10,a,2,0\nu2,b,2,\nu10,b,2,3\n")
    recording = load(tmp_path)
    assert (recording.units, [trial.stimulus for trial in recording.trials]) == (("u2", "u10"), ["a", "b", "b"])
    np.testing.assert_array_equal([trial.values for trial in recording.trials], [[1, 0], [np.nan, 3], [np.nan, -4.5]])
    assert recording.trials[0].recorded is None and list(recording.trials[1].recorded) == [False, True]
    append(path, "u2,a,2,7\n")
    with pytest.raises(InputError, match="line 3: this unit, stimulus and trial come again"):
        load(tmp_path)


@pytest.mark.parametrize("name", ["finch-mld", "retina-gratings", "macaque-it-shapes"])
def test_real_recordings_agree_with_plain_pandas(data, name):
    recording = load(folder := data / "neural" / name)
    if (folder / "responses.csv").exists():
        expected = pd.read_csv(folder / "responses.csv").groupby("unit")["value"].sum()
        found = np.nansum([trial.values for trial in recording.trials], 0)
    else:
        expected = pd.read_csv(folder / "spikes.csv.gz", dtype={"unit": str}).groupby("unit")["time_s"].sum()
        found = np.bincount(recording.trials[0].spikes.unit, recording.trials[0].spikes.times_s)
    np.testing.assert_allclose(found, expected[list(recording.units)])


def test_every_choice_is_a_documented_keyword():
    names = {choice.name for choice in fields(Choices)}
    assert signature(inspect).parameters.keys() == names | {"source", "choices"}
    assert signature(load).parameters.keys() == names | {"source", "choices", "progress"}
    headings = [line.partition(" : ")[0].strip() for line in load.__doc__.splitlines() if " : " in line]
    assert set(", ".join(headings).split(", ")) == signature(load).parameters.keys()
