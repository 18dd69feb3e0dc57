import numpy as np
import pytest

from isoresponse.acquisition import InputError, NeedsChoices, load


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
