import json
from pathlib import Path

import pytest

from isoresponse.acquisition import InputError
from isoresponse.acquisition.files.names import distinct_file_names
from isoresponse.acquisition.files.result_folder import ResultFolder


def write(folder, files):
    with ResultFolder(folder, "test").writing() as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def held(folder):
    found = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in found.items() if name != ".isoresponse-test.json"}


def test_it_replaces_and_removes_only_its_own_unedited_files(tmp_path):
    write(tmp_path, {"a": "1", "in/stale": "1", "in/edited": "1"})
    (tmp_path / "in" / "edited").write_text("mine")
    (tmp_path / "other").write_text("mine")
    write(tmp_path, {"a": "2"})
    assert held(tmp_path) == {"a": "2", "in/edited": "mine", "other": "mine"}


@pytest.mark.parametrize("name", ["edited", "foreign"])
def test_it_refuses_to_write_over_a_users_file_and_changes_nothing(tmp_path, name):
    write(tmp_path, {"a": "1", "edited": "1"})
    (tmp_path / name).write_text("mine")
    before = held(tmp_path)
    with pytest.raises(InputError, match=name):
        write(tmp_path, {"a": "2", name: "2"})
    assert held(tmp_path) == before


@pytest.mark.parametrize("failing", range(1, 7))
def test_a_move_that_fails_as_on_a_file_open_in_windows_undoes_the_others(tmp_path, monkeypatch, failing):
    write(tmp_path, old := {"a": "1", "b": "1", "c": "1"})
    plain, moves = Path.replace, []

    def replace(source, target):
        moves.append(source)
        if len(moves) == failing + 1:
            raise PermissionError(13, "In use")
        return plain(source, target)

    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(InputError, match="Close any program"):
        write(tmp_path, new := {"a": "2", "b": "2", "d": "2"})
    assert held(tmp_path) == old
    write(tmp_path, new)
    assert held(tmp_path) == new


def test_a_record_cannot_make_it_remove_a_file_elsewhere(tmp_path):
    write(folder := tmp_path / "out", {"a": "1"})
    (outside := tmp_path / "thesis").write_text("1")
    record = json.loads((file := folder / ".isoresponse-test.json").read_text())
    record["files"] |= dict.fromkeys(("../thesis", str(outside)), record["files"]["a"])
    file.write_text(json.dumps(record))
    write(folder, {"a": "2"})
    assert outside.exists()


def test_file_names_are_distinct_and_safe_on_any_system():
    names = distinct_file_names(
        ["a/b", "a\\b", "A_B", "..", "NUL", "con.txt", "é" * 300, "", "cells.csv"], ["cells.csv"]
    )
    assert names[:6] == ["a_b", "a_b-2", "A_B-3", "_", "_NUL", "_con.txt"] and names[7:] == ["_-2", "cells.csv-2"]
    assert len(names[6].encode()) <= 100
