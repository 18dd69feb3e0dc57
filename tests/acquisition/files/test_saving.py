import pandas as pd
import pytest

from isoresponse.acquisition import InputError
from isoresponse.acquisition.files.saving import atomic, write_csv


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(InputError, match="No space"), atomic(tmp_path / "a.txt") as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers(tmp_path):
    write_csv(pd.DataFrame({"=unit": ["=1+1", "-3", "@x"], "value": [-1.5, 2, 3]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "'=unit,value\n'=1+1,-1.5\n-3,2.0\n'@x,3.0\n"


def test_a_file_that_another_program_holds_is_named_and_kept(tmp_path, monkeypatch):
    def held(*_):
        raise PermissionError(13, "Access is denied")

    (path := tmp_path / "cells.csv").write_text("old")
    monkeypatch.setattr(type(path), "replace", held)
    with pytest.raises(InputError, match="Close the program"), atomic(path) as draft:
        draft.write_text("new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
