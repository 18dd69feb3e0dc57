import json

import pytest

from isoresponse.acquisition import load


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "spikes.csv").write_text("unit,time_s\nu2,1.05\nu10,2.05\nu2,2.06\nu2,3.01\n")
    (tmp_path / "trials.csv").write_text("stimulus,onset_s\na,1\nb,2\na,3\n")
    (tmp_path / "stimuli.csv").write_text("stimulus,level\na,1\nb,2\nc,3\n")
    return tmp_path


def test_inspect_prints_counts_as_json_or_in_words(cli, folder):
    status, out, _ = cli("inspect", folder, "--json")
    assert (status, json.loads(out)) == (0, {"units": {"u2": 3, "u10": 1}, "events": {}, "trials": 3, "stimuli": 3})
    assert "Trials: 3, with 1 to 2 of each played stimulus" in cli("inspect", folder)[1]


def test_bad_input_exits_with_status_2_and_one_message(cli, folder):
    (folder / "trials.csv").write_text("stimulus,onset_s\nd,1\n")
    for arguments, message in ((folder / "gone",), "does not exist"), ((folder,), "Unknown stimulus 'd'"):
        status, out, errors = cli("inspect", *arguments)
        assert (status, out, errors.count("\n")) == (2, "", 1) and message in errors


def test_choices_are_saved_by_inspect_and_used_by_export(cli, data, tmp_path):
    source, saved = data / "formats/nwb-movieclips", tmp_path / "choices.json"
    assert "stimCategory: 0 (30), 1 (30), 2 (30)" in cli("inspect", source)[1]
    assert (
        cli("inspect", source, "--onset", "encoding_table", "--stimulus", "stimCategory", "--save-choices", saved)[0]
        == 0
    )
    assert cli("export", source, "--choices", saved, "--out", tmp_path / "out")[0] == 0
    assert (len(load(tmp_path / "out").trials), load(tmp_path / "out").stimuli.ids) == (90, ("0", "1", "2"))


def test_export_joins_recordings(cli, folder):
    assert cli("export", folder, "--out", folder / "copy")[0] == 0
    assert "Wrote 6 trials of 2 units" in cli("export", folder, "--join", folder / "copy", "--out", folder / "both")[1]
