"""The file stays whole when it is moved, copied or brought up to date."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from isoresponse.acquisition import InputError, Stimuli, Trial, load
from isoresponse.acquisition.journal import Journal, JournalReader

OLD = Path(__file__).with_name("version-1.isor")


def begun(path):
    journal = Journal(path)
    journal.save({}, journal.rows_for(Stimuli(("a",))))
    return journal


def add(journal, numbers):
    for number in numbers:
        journal.append(Trial.of_values("a", {"u": number}))


def numbers_in(path):
    return [int(trial.values[0]) for trial in load(path).trials]


MISHAPS = {
    "renamed": lambda file: file.rename(file.with_name("other.isor")),
    "deleted": lambda file: file.unlink(),
    "replaced": lambda file: shutil.copy(OLD, file.with_name("new")).replace(file),
    "log deleted": lambda file: Path(f"{file}-wal").unlink(),
    "folder renamed": lambda file: file.parent.rename(file.parent.with_name("elsewhere")),
    "folder deleted": lambda file: shutil.rmtree(file.parent),
}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows moves no open file")
@pytest.mark.parametrize("mishap", MISHAPS)
def test_a_run_whose_file_is_taken_away_goes_on_in_a_whole_copy(tmp_path, mishap):
    with begun(file := tmp_path / "rig" / "day.isor") as journal:
        add(journal, range(5))
        MISHAPS[mishap](file)
        add(journal, [5])
        assert journal.path.name == "day-continued.isor" and numbers_in(journal.path) == list(range(6))
        add(journal, [6])
    recording = load(journal.path)
    assert len(recording.trials) == 7 and not recording.remarks
    assert "goes on in" in next(entry.text for entry in recording.log if entry.kind == "warning")
    if mishap == "renamed":
        assert "day-continued.isor" in load(file.with_name("other.isor")).remarks[0]
    if mishap == "replaced":
        assert len(load(file).trials) == 3


def copy_alone(file, copy):
    """From another process, since closing a file here would drop this one's locks on it."""
    subprocess.run([sys.executable, "-c", "import shutil, sys; shutil.copy(*sys.argv[1:])", file, copy], check=True)
    return copy


def test_a_copy_of_the_file_alone_is_whole_or_says_that_it_may_not_be(tmp_path):
    with begun(file := tmp_path / "day.isor") as journal:
        with journal._lock:  # so that no checkpoint runs
            add(journal, range(5))
            early = copy_alone(file, tmp_path / "early.isor")
        assert numbers_in(early) == [] and "may lack the last trials" in load(early).remarks[0]
        assert not load(file).remarks
        give_up = time.monotonic() + 60
        while journal._checkpoints._due.is_set() and time.monotonic() < give_up:
            time.sleep(0.01)
        with journal._lock:
            assert numbers_in(copy_alone(file, tmp_path / "soon.isor")) == list(range(5))
    assert not load(shutil.copy(file, tmp_path / "late.isor")).remarks
    with Journal(early) as journal:
        add(journal, [9])
    assert "may lack the last trials" in load(early).remarks[0]


def test_reading_an_old_file_does_not_change_it(tmp_path):
    file = shutil.copy(OLD, tmp_path / "day.isor")
    assert len(load(file).trials) == 3 and file.read_bytes() == OLD.read_bytes()


def test_a_later_addition_that_must_not_be_overlooked_is_refused(tmp_path):
    with begun(file := tmp_path / "day.isor") as journal:
        journal.save({"needs": ["telepathy"]})
    with pytest.raises(InputError, match=r"telepathy.*newer isoresponse"):
        JournalReader(file)
