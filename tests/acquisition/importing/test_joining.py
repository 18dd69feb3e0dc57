import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from isoresponse.acquisition import InputError, NeedsChoices, join, load


def test_units_that_a_recording_lacks_are_missing_not_silent(known, tmp_path):
    first = known.write_tables(tmp_path / "a")
    known.trains[3] = known.trains.pop(10)
    second = known.write_tables(tmp_path / "b")
    recording = load([first, second])
    known.check(recording, trials=60)
    assert recording.units == ("1", "2", "3", "10")
    assert [list(recording.trials[n].recorded) for n in (29, 30)] == [[1, 1, 0, 1], [1, 1, 1, 0]]
    assert len({id(trial.spikes) for trial in recording.trials}) == 1
    for alone, joined in zip(load(second).trials, recording.trials[30:], strict=True):
        np.testing.assert_allclose(joined.between(*joined.observed_s).times_s, alone.between(*alone.observed_s).times_s)


def test_clusters_that_were_sorted_apart_are_not_merged_unasked(known, tmp_path):
    trials = (known.write_tables(tmp_path) / "trials.csv").read_text()
    for name in "ab":
        (known.write_phy(tmp_path / name) / "trials.csv").write_text(trials)
    with pytest.raises(NeedsChoices, match="--joined-units"):
        load(tmp_path / "a", join=tmp_path / "b")
    assert load(tmp_path / "a", join=tmp_path / "b", joined_units="separate").units[2:4] == ("a/10", "b/1")
    known.check(load(tmp_path / "a", join=tmp_path / "b", joined_units="same"), trials=60)


def test_one_id_must_be_one_stimulus_and_no_recording_counts_twice(known, tmp_path):
    first, second = (known.write_tables(tmp_path / name) for name in "ab")
    with pytest.raises(InputError, match="given twice"):
        load([first, first])
    table = second / "stimuli.csv"
    table.write_text(table.read_text() + "7,70\n")
    assert load([first, second]).stimuli.parameters["level"][-1] == 70
    table.write_text(table.read_text().replace("10.5", "11"))
    with pytest.raises(InputError, match="The stimuli 1 are not the same in b"):
        load([first, second])


def test_files_with_a_cell_each_are_not_taken_for_one_cell(rng, tmp_path):
    for name in "ab":
        savemat(tmp_path / f"{name}.mat", {"raster": rng.poisson(0.2, (3, 4, 50))})
    paths = [tmp_path / "a.mat", tmp_path / "b.mat"]
    with pytest.raises(NeedsChoices, match="only number its units"):
        load(paths, raster_bin=0.01)
    recordings = [load(path, raster_bin=0.01) for path in paths]
    with pytest.raises(NeedsChoices, match="same_units"):
        join(recordings)
    assert join(recordings, same_units=False).units == ("a/1", "b/1")


def test_one_id_in_two_areas_is_asked_about_and_conditions_are_kept(known, tmp_path):
    folders = [known.write_tables(tmp_path / name) for name in "ab"]
    for folder, area, drug in zip(folders, ("A1", "V1"), ("none", "muscimol"), strict=True):
        (folder / "units.csv").write_text(f"unit,area\n1,{area}\n")
        pd.read_csv(folder / "trials.csv").assign(drug=drug).to_csv(folder / "trials.csv", index=False)
    with pytest.raises(NeedsChoices, match="Unit 1 has another area in b"):
        load(folders)
    trials = load(folders, joined_units="same").trials
    assert [trial.conditions["drug"] for trial in trials] == ["none"] * 30 + ["muscimol"] * 30
    assert [trial.original_onset_s or trial.onset_s for trial in trials] == [*known.onsets_s] * 2
