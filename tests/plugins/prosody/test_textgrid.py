import pandas as pd
import pytest

from isoresponse.acquisition.errors import InputError
from isoresponse.plugins.prosody import Turn, analyse
from isoresponse.plugins.prosody.textgrid import added_tiers, read_turns, write_textgrid

TURNS = [Turn(0.0, 1.25), Turn(2.0, 3.0), Turn(3.0, 4.5, "interviewer")]
SHORT = """File type = "ooTextFile"
Object class = "TextGrid"
0 5 <exists> 2
"TextTier" "notes" 0 5 1  ! a comment with 3 and "this"
1.5 "a ""schwa"": ə 7"
"IntervalTier" "Turns" 0 5 2
0 2e0 " Subject "
2 5 ""
"""


def test_praat_reads_what_we_write_and_we_read_what_it_saves(tmp_path):
    parselmouth = pytest.importorskip("parselmouth")
    write_textgrid(path := tmp_path / "a.TextGrid", TURNS, 5.0)
    grid = parselmouth.read(str(path))
    assert parselmouth.praat.call(grid, "Get label of interval", 2, 2) == "gap"
    parselmouth.praat.call(grid, "Set interval text", 1, 2, "interviewer")
    for kind in ("TEXT", "SHORT_TEXT"):
        grid.save(str(path), kind)
        assert read_turns(path, 5.0) == [TURNS[0], Turn(1.25, 2.0, "interviewer"), *TURNS[1:]]


def test_the_users_own_tiers_survive_saving(tmp_path):
    (path := tmp_path / "a.TextGrid").write_text(SHORT, "utf-16")
    assert read_turns(path, 5.0) == [Turn(0, 2)]
    write_textgrid(path, TURNS, 5.0)
    assert (read_turns(path, 5.0), added_tiers(path)[0].marks) == (TURNS, [(1.5, 'a "schwa": ə 7')])
    with pytest.raises(InputError, match="recording of 5 s"):
        read_turns(path, 60.0)


def test_damaged_files_give_valid_turns_or_a_message(tmp_path, rng):
    path, refused = tmp_path / "a.TextGrid", 0
    for _ in range(300):
        words = SHORT.split(" ")
        words[rng.integers(len(words))] = rng.choice(["", '"', "1e999", "-4", "9" * 30, '"x"', "\0"])
        path.write_text(" ".join(words), "utf-8")
        try:
            assert all(0 <= turn.start_s < turn.stop_s <= 5 for turn in read_turns(path, 5.0))
        except InputError:
            refused += 1
    assert 100 < refused < 300


def test_a_correction_holds_in_later_runs_and_is_not_overwritten(cli, interview_file, tmp_path):
    arguments = "prosody", interview_file, "--out", tmp_path / "out.csv", "--textgrids"
    assert cli(*arguments, tmp_path / "grids")[0] == 0
    before = pd.read_csv(tmp_path / "out.csv").iloc[0]
    assert cli("prosody", "correct", interview_file, 2, 6, "interviewer")[0] == 0
    assert cli(*arguments, tmp_path)[0] == 0
    after = pd.read_csv(tmp_path / "out.csv").iloc[0]
    assert (after["spoken_ratio"] < before["spoken_ratio"] - 0.1, "corrected" in after["note"]) == (True, True)
    status, _, error = cli(*arguments, tmp_path / "grids")
    assert (status, "holds other turns" in error) == (2, True)


def test_a_file_made_elsewhere_is_used_but_never_replaced_or_removed(cli, interview_file):
    theirs = SHORT.replace("0 5", "0 14").replace("2 5", "2 14")
    (path := interview_file.with_suffix(".turns.TextGrid")).write_text(theirs, "utf-8")
    assert analyse(interview_file).turns == [Turn(0, 2)]
    with pytest.raises(InputError, match="not made by isoresponse"):
        analyse(interview_file).automatic().save_turns()
    assert cli("prosody", "correct", interview_file, 2, 6, "subject")[0] == 2
    assert cli("prosody", interview_file, "--out", path.with_name("out.csv"), "--textgrids", path.parent)[0] == 0
    assert cli("prosody", interview_file, "--out", path)[0] == 2
    assert path.read_text("utf-8") == theirs


def test_turns_that_were_changed_meanwhile_are_not_overwritten(interview_file):
    corrected = analyse(interview_file).relabelled(0, 1, "subject")
    path = corrected.save_turns()
    corrected.relabelled(1, 2, "subject").save_turns()
    write_textgrid(path, TURNS, 14.0)
    for version in (corrected, corrected.automatic()):
        with pytest.raises(InputError, match="changed in another program"):
            version.save_turns()
    assert read_turns(path, 14.0) == TURNS


def test_a_read_only_folder_gives_one_message(cli, interview_file, read_only):
    status, _, error = cli("prosody", "correct", interview_file, 2, 6, "subject")
    assert (status, "Permission denied. Copy the recording" in error) == (2, True)
